"""New tensors of one value, or of none yet."""

import math
import sys

from numpy.typing import DTypeLike

from ..._base.dtypes import DType, as_dtype, float32
from ..._base.layout import Layout, Shape, ShapeLike, as_shape, check_rank
from ..._device.device import DeviceLike, as_device
from ..._tensor.info import TensorInfo
from ..._tensor.tensor import Symbolic, Tensor
from ..._tracing import record
from ..._tracing.calls import traced
from ..._tracing.graph import recording
from ..conversion import asarray, check_recorded_device
from ..manipulation import is_column_major
from ..promotion import Scalar, filled

__all__ = [
    "allocate",
    "empty",
    "empty_like",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


def allocate(info: TensorInfo, device: DeviceLike | None = None) -> Tensor:
    """A tensor as `info` describes it, padding included. Its values are unspecified."""
    if not isinstance(info, TensorInfo):
        raise TypeError(f"allocate takes a TensorInfo: got {type(info).__name__}")
    check_rank(info.shape)
    dtype = as_dtype(info.dtype)
    size = math.prod(info.shape[:-1]) * (math.prod(info.shape[-1:]) + info.padding)
    if recording.get() is not None:
        check_recorded_device(device)
        storage = record.uninitialized((size,), dtype)._storage
    else:
        storage = as_device(device)._allocate(size * dtype.itemsize)
    described = info if info.padding or info._is_quantized else None
    return Tensor._create(storage, Layout.contiguous(info.shape, info.padding), dtype, described)


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor with unspecified values, float32 by default."""
    if is_column_major(order):
        return empty(as_shape(shape)[::-1], dtype, device=device).T
    return allocate(TensorInfo(shape, dtype_or(dtype, float32)), device)


def full(
    shape: ShapeLike,
    fill_value: Scalar,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of one value."""
    if isinstance(fill_value, Tensor) and device is not None:
        fill_value = fill_value.to_device(device)
    return _full(as_shape(shape), fill_value, dtype, device=device)


@traced
def _full(
    shape: Shape, value: Scalar, dtype: DTypeLike | None, *, device: DeviceLike | None
) -> Tensor:
    check_recorded_device(device)
    if math.prod(shape) > sys.maxsize:
        raise ValueError(f"a tensor of shape {shape} is too big to be addressed")
    return filled(shape, value, dtype)


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of zeros, float32 by default."""
    if is_column_major(order):
        return zeros(as_shape(shape)[::-1], dtype, device=device).T
    return full(shape, 0, dtype_or(dtype, float32), device=device)


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of ones, float32 by default."""
    if is_column_major(order):
        return ones(as_shape(shape)[::-1], dtype, device=device).T
    return full(shape, 1, dtype_or(dtype, float32), device=device)


def empty_like(
    x: Tensor, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor with the shape, dtype and device of `x`, and unspecified values."""
    x = asarray(x)
    if isinstance(x._storage, Symbolic):
        return zeros_like(x, dtype, device=device)
    return empty(x.shape, dtype_or(dtype, x.dtype), device=x.device if device is None else device)


def full_like(
    x: Tensor,
    /,
    fill_value: Scalar,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of one value, with the shape, dtype and device of `x`."""
    x = asarray(x)
    dtype = dtype_or(dtype, x.dtype)
    if device is None or isinstance(x._storage, Symbolic):
        return _full_beside(x, fill_value, dtype, device)
    return full(x.shape, fill_value, dtype, device=device)


@traced
def _full_beside(x: Tensor, value: Scalar, dtype: DType, device: DeviceLike | None) -> Tensor:
    """As an argument, `x` brings along its device, or the sketch that it belongs to."""
    return full(x.shape, value, dtype, device=device)


def zeros_like(
    x: Tensor, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of zeros, with the shape, dtype and device of `x`."""
    return full_like(x, 0, dtype, device=device)


def ones_like(
    x: Tensor, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of ones, with the shape, dtype and device of `x`."""
    return full_like(x, 1, dtype, device=device)


def dtype_or(dtype: DTypeLike | None, default: DType) -> DType:
    return default if dtype is None else as_dtype(dtype)
