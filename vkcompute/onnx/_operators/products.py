"""Matrix products."""

import math
import string
from collections import Counter

from ... import _array as gpu
from ... import nn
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
    """Contracts the operands from left to right, each pair by one batched product."""
    terms, wanted = _parse(op["equation"], [x.ndim for x in operands])
    result, labels = _without_repeats(operands[0], terms[0])
    for position in range(1, len(operands)):
        needed = wanted + "".join(terms[position + 1 :])
        other = _without_repeats(operands[position], terms[position])
        result, labels = _contract(result, labels, *other, needed)
    result, labels = _summed_to(result, labels, wanted)
    return _arranged(result, labels, wanted)


def _parse(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with digits for the axes of an ellipsis."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms, most = [], 0
    for term, rank in zip(left.split(","), ranks, strict=True):
        count = rank - len(term.replace("...", ""))
        if count < 0 or (count and "..." not in term):
            raise ValueError(f"{term!r} does not describe {rank} axes")
        terms.append(term.replace("...", string.digits[:count][::-1]))
        most = max(most, count)
    if not arrow:
        counts = Counter(filter(str.isalpha, left))
        right = "..." + "".join(sorted(label for label in counts if counts[label] == 1))
    return terms, right.replace("...", string.digits[:most][::-1])


def _without_repeats(x: Array, labels: str) -> tuple[Array, str]:
    """The diagonal, wherever a label repeats."""
    unique = "".join(dict.fromkeys(labels))
    if unique == labels:
        return x, labels
    sizes = dict(zip(labels, x.shape, strict=True))
    grids = gpu.meshgrid(*(gpu.arange(sizes[label]) for label in unique), indexing="ij")
    return x[tuple(grids[unique.index(label)] for label in labels)], unique


def _summed_to(x: Array, labels: str, needed: str) -> tuple[Array, str]:
    axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    kept = "".join(label for label in labels if label in needed)
    return gpu.sum(x, axis=axes, dtype=x.dtype) if axes else x, kept


def _arranged(x: Array, labels: str, order: str) -> Array:
    return gpu.permute_dims(x, [labels.index(label) for label in order])


def _contract(a: Array, a_labels: str, b: Array, b_labels: str, needed: str) -> tuple[Array, str]:
    a, a_labels = _summed_to(a, a_labels, needed + b_labels)
    b, b_labels = _summed_to(b, b_labels, needed + a_labels)
    batch = "".join(x for x in a_labels if x in b_labels and x in needed)
    inner = "".join(x for x in a_labels if x in b_labels and x not in needed)
    rows = "".join(x for x in a_labels if x not in b_labels)
    columns = "".join(x for x in b_labels if x not in a_labels)
    sizes = dict(zip(a_labels, a.shape, strict=True))
    sizes |= {x: n for x, n in zip(b_labels, b.shape, strict=True) if sizes.get(x, 1) == 1}

    def as_matrices(x: Array, labels: str, *groups: str) -> Array:
        order = "".join(groups)
        x = gpu.broadcast_to(_arranged(x, labels, order), tuple(sizes[label] for label in order))
        return gpu.reshape(x, tuple(math.prod(sizes[label] for label in group) for group in groups))

    product = as_matrices(a, a_labels, batch, rows, inner) @ as_matrices(
        b, b_labels, batch, inner, columns
    )
    labels = batch + rows + columns
    return gpu.reshape(product, tuple(sizes[label] for label in labels)), labels
