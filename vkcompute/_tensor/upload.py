"""From the host to a device."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._base.dtypes import as_dtype, narrowed
from .._base.layout import Layout, check_rank
from .._device.device import Device
from .tensor import Tensor


def host_array(values: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """The values as a device holds them: row-major, in native byte order and a supported dtype."""
    if isinstance(values, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask: pass `array.filled(...)` instead")
    target = None if dtype is None else as_dtype(dtype)
    if target is None:
        values = np.asarray(values)
        target = narrowed(values.dtype)
    with np.errstate(over="ignore"):
        array = np.asarray(values, target, order="C")
    check_rank(array.shape)
    return array


def upload(array: NDArray[Any], device: Device) -> Tensor:
    """`array` comes from `host_array`."""
    return Tensor._create(
        device._upload(array), Layout.contiguous(array.shape), as_dtype(array.dtype)
    )
