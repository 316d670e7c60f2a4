"""Matrix products and determinants."""

from ... import _array as gpu
from ... import linalg, nn
from ..._array import einstein
from ..._base.dtypes import float16, is_floating
from .._graph import Array, OnnxNode
from .registry import Call, translates


@translates("MatMul", halved_dtype=float16)
def matmul(op: Call, a: Array, b: Array) -> Array:
    return gpu.matmul(a, b)


def oriented(node: OnnxNode, *operands: Array) -> list[Array]:
    """The factors of a `MatMul`, or of a `FusedMatMul`, which may transpose them first."""
    factors = []
    for side, x in zip("AB", operands, strict=True):
        if x.ndim > 1:
            x = gpu.moveaxis(x, 0, -2) if node.attributes.get(f"transBatch{side}") else x
            x = x.mT if node.attributes.get(f"trans{side}") else x
        factors.append(x)
    return factors


@translates("Gemm", halved_dtype=float16)
def gemm(op: Call, a: Array, b: Array, c: Array = None) -> Array:
    a, b = a.mT if op["transA"] and a.ndim > 1 else a, b.T if op["transB"] else b
    alpha, beta = op["alpha"], op["beta"]
    if alpha == beta == 1 and is_floating(a.dtype) and (c is None or c.shape == b.shape[1:]):
        return nn.linear(a, b.T, c)
    result = _scaled(gpu.matmul(op.widened(a), op.widened(b)), alpha)
    if c is not None and beta != 0:
        result = result + _scaled(op.widened(c), beta)
    return op.cast(result, a.dtype)


def _scaled(x: Array, factor: float) -> Array:
    """Integers stay exact if the factor is whole."""
    return (
        x
        if factor == 1
        else x * (int(factor) if factor.is_integer() and not is_floating(x.dtype) else factor)
    )


@translates("Einsum", halved_dtype=float16)
def einsum(op: Call, *operands: Array) -> Array:
    return einstein.einsum(op["equation"], *operands)


@translates("Det")
def det(op: Call, x: Array) -> Array:
    return linalg.det(x)
