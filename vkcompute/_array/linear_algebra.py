"""Matrix products."""

import math
import operator
from collections.abc import Sequence

from numpy.lib.array_utils import normalize_axis_tuple

from .._base.dtypes import DType, bool_, float16, float32, int32, is_complex, is_floating
from .._base.layout import MAX_RANK, broadcast_shapes
from .._device.device import as_device
from .._kernels.matmul import Matmul
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from . import reductions
from .byte_products import BYTES, byte_product
from .complex_numbers import from_parts
from .elementwise import conj, imag, negative, real
from .manipulation import broadcast_to, matrix_transpose, moveaxis, permute_dims, reshape
from .outputs import stored
from .promotion import filled, promote, warn_if_quantized
from .tiny_products import are_many_and_tiny

__all__ = ["matmul", "tensordot", "vecdot"]

_BYTE_TILES_FROM_TERMS = 1 << 20
_QUANTIZED_PRODUCTS = "call vkcompute.nn.linear or vkcompute.ops.GemmLowp"


def product(a: Tensor, b: Tensor, precision: str = "highest") -> Tensor:
    """Inside a traced function: the float32 sums of (..., M, K) times (..., K, N).

    The operands have one float dtype, and their batches broadcast.
    """
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-1])
    if a.shape[-1] == 0:
        return filled(shape, 0, float32)
    if are_many_and_tiny(a, b):
        return _sum_of_terms(a, b, float32)
    wants_parts = precision == "high" and a.dtype == float32 and min(shape[-2:]) > 1
    if wants_parts and "cooperative_matrix" in as_device(a.device)._runtime.info.features:
        return _product_of_half_parts(a, b)
    operands = (broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b))
    return record.primitive(Matmul(), float32, shape, *operands)


def _product_of_half_parts(a: Tensor, b: Tensor) -> Tensor:
    """float32 on the matrix units: (high + low) times (high + low), without low times low.

    The three products are laid end to end along K, the small ones first, so one kernel sums them.
    """
    a_parts, a_shifts = _half_parts(a, axis=a.ndim - 1, low_in=0)
    b_parts, b_shifts = _half_parts(b, axis=b.ndim - 2, low_in=1)
    sums = product(a_parts, b_parts)
    return record.apply("op_scale_by", float32, sums, negative(a_shifts + b_shifts))


def _half_parts(x: Tensor, axis: int, low_in: int) -> tuple[Tensor, Tensor]:
    """`x` three times as long on `axis`, in float16, and the exponents that it was scaled by."""
    largest = reductions.max(
        record.apply("op_finite_magnitude", float32, x), axis=axis, keepdims=True
    )
    shifts = record.apply("op_half_shift", int32, largest)
    before, (depth, *after) = x.shape[:axis], x.shape[axis:]
    tripled = (*before, 3, depth, *after)
    # Broadcast first: then the scaling is fused into the split, with no tensor between.
    spread, exponents = (
        broadcast_to(reshape(y, (*y.shape[:axis], 1, *y.shape[axis:])), tripled)
        for y in (x, shifts)
    )
    scaled = record.apply("op_scale_by", float32, spread, exponents)
    which = record.axis_coordinates(tripled, axis)
    parts = record.apply("op_half_part", float16, scaled, which, record.constant(low_in, int32))
    return reshape(record.pack(parts), (*before, 3 * depth, *after)), shifts


def _contract(a: Tensor, b: Tensor) -> Tensor:
    """(..., M, K) times (..., K, N), in their dtype."""
    if is_floating(a.dtype):
        return record.cast(product(a, b), a.dtype)
    if is_complex(a.dtype):
        (p, q), (r, s) = ((real(x), imag(x)) for x in (a, b))
        return from_parts(product(p, r) - product(q, s), product(p, s) + product(q, r))
    is_tiled = a.dtype in BYTES and max(a.ndim, b.ndim) < MAX_RANK
    if is_tiled and a.size * b.shape[-1] >= _BYTE_TILES_FROM_TERMS:
        return record.cast(byte_product(a, b, 0, 0), a.dtype)
    return _sum_of_terms(a, b, a.dtype)


def _sum_of_terms(a: Tensor, b: Tensor, dtype: DType) -> Tensor:
    """The product as a reduction. The terms are fused into it, and take no memory."""
    if max(a.ndim, b.ndim) == MAX_RANK:  # the terms need one more axis
        batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (
            reshape(broadcast_to(x, (*batch, *x.shape[-2:])), (math.prod(batch), *x.shape[-2:]))
            for x in (a, b)
        )
        return reshape(_sum_of_terms(a, b, dtype), (*batch, a.shape[-2], b.shape[-1]))
    a, b = (record.cast(x, dtype)._quantized(None) for x in (a, b))
    terms = record.copy(a[..., :, None, :] * matrix_transpose(b)[..., None, :, :])  # row-major
    return (
        reductions.any(terms, axis=-1)
        if dtype == bool_
        else reductions.sum(terms, axis=-1, dtype=dtype)
    )


@traced
def matmul(x1: Tensor, x2: Tensor, /, out: Tensor | None = None) -> Tensor:
    """The matrix product, with NumPy's rules for vectors and batches. Floats sum in float32."""
    warn_if_quantized("matmul", x1, x2, instead=_QUANTIZED_PRODUCTS)
    a, b = promote(x1, x2)
    shapes = f"x1 is {a.shape}, x2 is {b.shape}"
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError(f"matmul: an operand has no dimensions: {shapes}")
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    if left.shape[-1] != right.shape[-2]:
        raise ValueError(f"matmul: inner sizes differ: {shapes}")
    try:
        batch = broadcast_shapes(left.shape[:-2], right.shape[:-2])
    except ValueError:
        raise ValueError(f"matmul: batch sizes do not broadcast: {shapes}") from None
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()
    return stored("matmul", reshape(_contract(left, right), (*batch, *rows, *columns)), out)


@traced
def tensordot(
    x1: Tensor, x2: Tensor, /, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Tensor:
    """Sums of products over pairs of axes: by default the last of `x1` and the first of `x2`."""
    warn_if_quantized("tensordot", x1, x2, instead=_QUANTIZED_PRODUCTS)
    a, b = promote(x1, x2)
    if not isinstance(axes, Sequence):
        if not 0 <= operator.index(axes) <= min(a.ndim, b.ndim):
            raise ValueError(f"tensordot: cannot sum {axes} axes of {a.shape} and {b.shape}")
        axes = (range(a.ndim - axes, a.ndim), range(axes))
    if len(axes) != 2:
        raise ValueError(f"tensordot: axes must be a number or a pair: got {axes}")
    summed_a, summed_b = (
        normalize_axis_tuple(n, x.ndim) for n, x in zip(axes, (a, b), strict=True)
    )
    sizes = [a.shape[axis] for axis in summed_a]
    if sizes != [b.shape[axis] for axis in summed_b]:
        raise ValueError(f"tensordot: axes {axes} of {a.shape} and {b.shape} differ in size")
    kept_a = [axis for axis in range(a.ndim) if axis not in summed_a]
    kept_b = [axis for axis in range(b.ndim) if axis not in summed_b]
    rows, columns = [a.shape[axis] for axis in kept_a], [b.shape[axis] for axis in kept_b]
    left = reshape(permute_dims(a, (*kept_a, *summed_a)), (math.prod(rows), math.prod(sizes)))
    right = reshape(permute_dims(b, (*summed_b, *kept_b)), (math.prod(sizes), math.prod(columns)))
    return reshape(_contract(left, right), (*rows, *columns))


@traced
def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Dot products along one axis. The other axes broadcast, and `x1` is conjugated."""
    warn_if_quantized("vecdot", x1, x2, instead=_QUANTIZED_PRODUCTS)
    a, b = (moveaxis(x, axis, -1)._quantized(None) for x in promote(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot: vectors of sizes {a.shape[-1]} and {b.shape[-1]} differ")
    return inner_products(conj(a) if is_complex(a.dtype) else a, b)


def inner_products(a: Tensor, b: Tensor) -> Tensor:
    """Inside a traced function: sums of products along the last axis, of one dtype."""
    if a.dtype == bool_:
        return reductions.any(a * b, axis=-1)
    wide = float32 if is_floating(a.dtype) else a.dtype
    terms = record.cast(a, wide) * record.cast(b, wide)
    return record.cast(reductions.sum(terms, axis=-1, dtype=wide), a.dtype)
