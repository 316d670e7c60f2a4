"""Tensors from other data, and from tensors of other dtypes."""

from typing import Any

from numpy.typing import DTypeLike

from .._device import DeviceLike, as_device
from .._dtypes import as_dtype
from .._fusion import record
from .._fusion.graph import recording
from .._fusion.tracing import traced
from .._tensor import Tensor, host_array, upload

__all__ = ["asarray", "astype"]


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    *,
    copy: bool | None = None,
) -> Tensor:
    """A tensor with the values of an array, a list or a scalar. float64 becomes float32."""
    if isinstance(obj, Tensor):
        return astype(obj, obj.dtype if dtype is None else dtype, copy=bool(copy))
    array = host_array(obj, dtype)
    if (graph := recording.get()) is not None:
        return graph.embed(array)
    return upload(array, as_device(device))


def astype(x: Tensor, dtype: DTypeLike, /, *, copy: bool = True) -> Tensor:
    """Floats are truncated towards zero, and integers wrap."""
    if x.dtype != as_dtype(dtype):
        return _cast(x, as_dtype(dtype))
    return packed(x) if copy else x


_cast = traced(record.cast)
packed = traced(record.copy)
