"""Exact products of 8-bit integers that have zero points."""

import math

import numpy as np

from .._base.dtypes import DType, int8, int32, uint8
from .._base.layout import broadcast_shapes
from .._kernels.matmul.bytes import MOST_TERMS, ByteMatmul
from .._tensor.tensor import Tensor
from .._tracing import record
from . import reductions
from .levels import ZeroPoint
from .manipulation import broadcast_to
from .promotion import as_tensor, filled
from .tiny_products import are_many_and_tiny

BYTES = (int8, uint8)


def centred(x: Tensor, zero_point: ZeroPoint) -> Tensor:
    """Inside a traced function: `x - zero_point` in int32."""
    x = record.cast(x._quantized(None), int32)
    return x if is_number(zero_point, 0) else x - as_tensor(zero_point, int32)


def is_number(zero_point: ZeroPoint, number: int) -> bool:
    return not isinstance(zero_point, Tensor) and zero_point == number


def byte_product(
    a: Tensor, b: Tensor, a_zero: ZeroPoint, b_zero: ZeroPoint, filling: Tensor | None = None
) -> Tensor:
    """Inside a traced function: the int32 sums of `(a - a_zero) @ (b - b_zero)`.

    `a` is (..., M, K) and `b` is (..., K, N), each int8 or uint8, and their batches broadcast. The
    zero points broadcast to (..., M, 1) and (..., 1, N). `filling` has the shape of `a`, and holds
    one value in the places that a gather left zero. It is zero elsewhere.
    """
    a, b = a._quantized(None), b._quantized(None)
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    rows, depth, columns = *a.shape[-2:], b.shape[-1]
    if depth == 0:
        return filled((*batch, rows, columns), 0, int32)
    if 1 in (rows, columns) or are_many_and_tiny(a, b):  # memory sets the speed, and not arithmetic
        return _reduced(a if filling is None else a | filling, b, a_zero, b_zero)
    if depth > MOST_TERMS:
        middle = (depth // MOST_TERMS + 1) // 2 * MOST_TERMS
        first, second = (
            byte_product(a[..., k], b[..., k, :], a_zero, b_zero, _part(filling, k))
            for k in (slice(middle), slice(middle, None))
        )
        return first + second
    tensors = sum(isinstance(x, Tensor) for x in (a, b, a_zero, b_zero, filling))
    if a.device and tensors >= a.device._runtime.info.limits.bindings:  # the result needs one too
        return _with_fewer_buffers(a if filling is None else a | filling, b, a_zero, b_zero)
    if isinstance(b_zero, Tensor) and math.prod(b_zero.shape[:-2]) > 1:
        b = record.copy(broadcast_to(b, (*batch, depth, columns)))  # or batches may share all of it
    factors = [broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b, filling) if x is not None]
    zero_points = (
        broadcast_to(_signed(a_zero, a.dtype), (*batch, rows, 1)),
        broadcast_to(_signed(b_zero, b.dtype), (*batch, 1, columns)),
    )
    product = ByteMatmul(
        (not is_number(a_zero, _middle(a.dtype)), not is_number(b_zero, _middle(b.dtype)))
    )
    operands = (*factors[:2], *zero_points, *factors[2:])
    return record.primitive(product, int32, (*batch, rows, columns), *operands)


def _with_fewer_buffers(a: Tensor, b: Tensor, a_zero: ZeroPoint, b_zero: ZeroPoint) -> Tensor:
    totals = reductions.sum(centred(a, a_zero), axis=-1, dtype=int32, keepdims=True)
    return byte_product(a, b, a_zero, 0) - totals * as_tensor(b_zero, int32)


def _reduced(a: Tensor, b: Tensor, a_zero: ZeroPoint, b_zero: ZeroPoint) -> Tensor:
    """Each factor is spread before it is widened, so that no wide copy of it is ever stored."""
    a, b = a[..., :, None, :], b.mT[..., None, :, :]
    shape = broadcast_shapes(a.shape, b.shape)
    a_zero, b_zero = (x[..., None] if isinstance(x, Tensor) else x for x in (a_zero, b_zero))
    terms = centred(broadcast_to(a, shape), a_zero) * centred(broadcast_to(b, shape), b_zero)
    return reductions.sum(record.copy(terms), axis=-1, dtype=int32)


def _part(x: Tensor | None, k: slice) -> Tensor | None:
    return None if x is None else x[..., k]


def _middle(dtype: DType) -> int:
    """The value that the kernels take as zero."""
    return int(np.iinfo(dtype).min) + 128


def _signed(zero_point: ZeroPoint, dtype: DType) -> Tensor:
    if isinstance(zero_point, Tensor):
        return centred(zero_point, _middle(dtype))
    return record.constant(zero_point - _middle(dtype), int32)
