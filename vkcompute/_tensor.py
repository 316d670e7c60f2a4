"""`Tensor`, and its ways to and from the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import vkcompute as vc

from ._device import Device, Storage
from ._dtypes import DType, as_dtype, narrowed
from ._layout import Layout, Shape, check_rank
from ._runtime.interface import Download
from ._tensor_info import TensorInfo
from ._tensor_methods import ArrayMethods


class Symbolic:
    """Stands in for a `Storage` while operations are recorded instead of run."""

    __slots__ = ()

    @property
    def device(self) -> Device | None:
        raise NotImplementedError


class Tensor(ArrayMethods):
    """A strided array on a device. Make one with `vkcompute.asarray`, `zeros` or `allocate`."""

    __slots__ = ("__weakref__", "_dtype", "_info", "_layout", "_storage")
    _storage: Storage | Symbolic
    _layout: Layout
    _dtype: DType
    _info: TensorInfo | None
    """Only where there is quantization or padding."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("make a tensor with vkcompute.asarray, zeros, empty or allocate")

    @staticmethod
    def _create(
        storage: Storage | Symbolic, layout: Layout, dtype: DType, info: TensorInfo | None = None
    ) -> Tensor:
        tensor = object.__new__(Tensor)
        tensor._storage = storage
        tensor._layout = layout
        tensor._dtype = dtype
        tensor._info = info
        return tensor

    def _view(self, layout: Layout) -> Tensor:
        check_rank(layout.shape)
        info = None
        if self._info is not None and self._info.quantization is not None:
            info = TensorInfo(layout.shape, self._dtype, quantization=self._info.quantization)
        return Tensor._create(self._storage, layout, self._dtype, info)

    @property
    def shape(self) -> Shape:
        return self._layout.shape

    @property
    def ndim(self) -> int:
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        return self._layout.size

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def device(self) -> Device:
        """For a sketch's placeholder this is `None`, which every `device=` accepts."""
        return self._storage.device  # type: ignore[return-value]

    @property
    def info(self) -> TensorInfo:
        return self._info or TensorInfo(self.shape, self._dtype)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. Waits for the work that it depends on."""
        return download([self])[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a tensor on a device cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)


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


def download(tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
    """Row-major host copies of tensors on one device, for the price of one wait."""
    for tensor in tensors:
        vc._fusion.graph.check_readable(tensor)
    packed = [t if t._layout.is_contiguous else vc._array.conversion.packed(t) for t in tensors]
    arrays = [np.empty(tensor.shape, tensor.dtype) for tensor in packed]
    requests = []
    for tensor, array in zip(packed, arrays, strict=True):
        assert isinstance(tensor._storage, Storage)
        start = tensor._layout.offset * array.itemsize
        requests.append(Download(tensor._storage.buffer, start, array.reshape(-1).view(np.uint8)))
    if packed:
        packed[0].device._download(requests)
    return arrays
