"""Tensors from other data, and from tensors of other dtypes or on other devices."""

from typing import Any

import numpy as np
from numpy.exceptions import ComplexWarning
from numpy.typing import DTypeLike, NDArray

from .._base.dtypes import DType, as_dtype, bool_, float32, is_complex
from .._device.device import DeviceLike, as_device, check_same_device
from .._tensor.dlpack import imported
from .._tensor.tensor import Symbolic, Tensor
from .._tensor.upload import host_array, upload
from .._tracing import record
from .._tracing.calls import traced
from .._tracing.graph import recording
from .concatenation import stacked

__all__ = ["asarray", "astype", "from_dlpack"]


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    *,
    copy: bool | None = None,
) -> Tensor:
    """A tensor with the values of an array, a list or a scalar. float64 becomes float32.

    A tensor is returned as it is, unless `dtype`, `device` or `copy` asks for another. With
    `copy=False`, whatever needs a copy raises `ValueError`; data on the host always does.
    """
    if type(obj) is Tensor:
        if dtype is None and device is None and not copy:
            return obj
        dtype = obj.dtype if dtype is None else as_dtype(dtype)
        if copy is False and (dtype != obj.dtype or _must_move(obj, device)):
            raise ValueError("asarray: another dtype or device needs a copy, but copy is False")
        return astype(obj, dtype, copy=bool(copy), device=device)
    if copy is False:
        raise ValueError(
            f"asarray: a {type(obj).__name__} must be copied to the device, but copy is False"
        )
    if holds_tensors(obj):
        return asarray(_stacked(obj, dtype), device=device)
    array = host_array(obj, dtype)
    if (graph := recording.get()) is not None:
        check_recorded_device(device)
        return graph.embed(array)
    return upload(array, as_device(device))


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike | None = None
) -> Tensor:
    """`x` in another dtype. Floats are truncated towards zero, and integers wrap."""
    if not isinstance(x, Tensor):
        return asarray(x, dtype, device)
    dtype, must_move = as_dtype(dtype), _must_move(x, device)
    if x.dtype != dtype:
        x = _cast(x, dtype)
    elif copy and not must_move:
        x = packed(x)
    return upload(x.numpy(), as_device(device))._quantized(x._quantization) if must_move else x


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Tensor:
    """A tensor with the values of another library's array, copied through the host."""
    if isinstance(x, Tensor):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError("from_dlpack: another library's array must be copied, but copy is False")
    if not isinstance(x, np.ndarray):  # NumPy refuses to export some arrays, such as big-endian
        x = imported(x)
    return asarray(x, device=device)


@traced
def _cast(x: Tensor, dtype: DType) -> Tensor:
    if is_complex(x.dtype) and dtype != bool_:
        record.warn("a cast to a real dtype discards the imaginary part", ComplexWarning)
        x = record.apply("op_real", float32, x)
    return record.cast(x, dtype)


@traced
def packed(x: Tensor) -> Tensor:
    """A row-major copy."""
    return record.copy(x)._quantized(x._quantization)


def as_argument(obj: Any, dtype: DType | None = None) -> Tensor | NDArray[Any]:
    """For a traced function, which puts host data on the device of its other arguments."""
    if isinstance(obj, Tensor):
        return obj
    return _stacked(obj, dtype) if holds_tensors(obj) else host_array(obj, dtype)


def is_recorded(*tensors: Tensor) -> bool:
    """Whether a call on these tensors is recorded, so that it cannot depend on their values."""
    return recording.get() is not None or any(isinstance(x._storage, Symbolic) for x in tensors)


def check_recorded_device(device: DeviceLike | None) -> None:
    """All that one compiled call makes is on one device."""
    graph = recording.get()
    if device is not None and graph is not None and graph.device is not None:
        advice = "a compiled function stays on one, so call `to_device` outside it"
        check_same_device(graph.device, as_device(device), advice)


def _must_move(x: Tensor, device: DeviceLike | None) -> bool:
    if device is None:
        return False
    check_recorded_device(device)
    return not isinstance(x._storage, Symbolic) and as_device(device) is not x.device


def is_text(obj: Any) -> bool:
    """Strings have no dtype on a device, so what only holds or picks them leaves them to NumPy."""
    while isinstance(obj, list | tuple) and obj:
        obj = obj[0]
    return isinstance(obj, str) or (isinstance(obj, np.ndarray) and obj.dtype.kind in "STU")


def holds_tensors(obj: Any) -> bool:
    if not isinstance(obj, list | tuple):
        return False
    kinds = set(map(type, obj))
    return Tensor in kinds or (bool(kinds & {list, tuple}) and any(map(holds_tensors, obj)))


def _stacked(items: Any, dtype: DTypeLike | None) -> Tensor:
    target = None if dtype is None else as_dtype(dtype)
    rows = [as_argument(item, target) for item in items]
    if target is not None:
        rows = [asarray(row, target) if isinstance(row, Tensor) else row for row in rows]
    return stacked(rows, 0)
