"""New tensors."""

import math

from numpy.typing import DTypeLike

from .._device import DeviceLike, as_device
from .._dtypes import as_dtype, float32
from .._fusion import record
from .._fusion.graph import recording
from .._fusion.tracing import traced
from .._layout import Layout, ShapeLike, as_shape, check_rank
from .._tensor import Tensor
from .._tensor_info import TensorInfo
from .manipulation import broadcast_to
from .promotion import Scalar, as_tensor

__all__ = ["allocate", "empty", "full", "zeros"]


def allocate(info: TensorInfo, device: DeviceLike | None = None) -> Tensor:
    """A tensor as `info` describes it, padding included. Its values are unspecified."""
    if not isinstance(info, TensorInfo):
        raise TypeError(f"allocate takes a TensorInfo: got {type(info).__name__}")
    check_rank(info.shape)
    dtype = as_dtype(info.dtype)
    size = math.prod(info.shape[:-1]) * (math.prod(info.shape[-1:]) + info.padding)
    if recording.get() is not None:
        storage = record.uninitialized((size,), dtype)._storage
    else:
        storage = as_device(device)._allocate(size * dtype.itemsize)
    described = info if info.padding or info.quantization else None
    return Tensor._create(storage, Layout.contiguous(info.shape, info.padding), dtype, described)


def empty(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor with unspecified values, float32 by default."""
    return allocate(TensorInfo(shape, float32 if dtype is None else as_dtype(dtype)), device)


@traced
def full(
    shape: ShapeLike,
    fill_value: Scalar,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of one value."""
    value = as_tensor(fill_value, None if dtype is None else as_dtype(dtype))
    return record.copy(broadcast_to(value, as_shape(shape)))


def zeros(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of zeros, float32 by default."""
    return full(shape, 0, float32 if dtype is None else dtype, device=device)
