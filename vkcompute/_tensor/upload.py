"""From the host to a device."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._base.dtypes import as_dtype, narrowed
from .._base.errors import warn
from .._base.layout import Layout
from .._device.device import Device
from .dlpack import imported
from .tensor import Tensor


def host_array(values: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """The values as a device holds them: row-major, in native byte order and a supported dtype."""
    if isinstance(values, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask: pass `array.filled(...)` instead")
    if _is_foreign_bfloat16(values):
        values = imported(values)
    target = None if dtype is None else as_dtype(dtype)
    if target is None:
        values = np.asarray(values)
        target = narrowed(values.dtype)
    try:
        with np.errstate(over="raise" if target.char in "fF" else "ignore"):
            array = np.asarray(values, target, order="C")
    except FloatingPointError:
        warn(f"a value overflows to infinity as it becomes {target} on the device", RuntimeWarning)
        with np.errstate(over="ignore"):
            array = np.asarray(values, target, order="C")
    return array


def _is_foreign_bfloat16(values: Any) -> bool:
    """As PyTorch's, which refuses to become a NumPy array."""
    is_foreign = not isinstance(values, np.ndarray | Tensor) and hasattr(values, "__dlpack__")
    return is_foreign and str(getattr(values, "dtype", "")).endswith(".bfloat16")


def upload(array: NDArray[Any], device: Device) -> Tensor:
    """`array` comes from `host_array`."""
    return Tensor._create(
        device._upload(array), Layout.contiguous(array.shape), as_dtype(array.dtype)
    )
