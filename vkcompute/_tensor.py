"""`Tensor`, and its ways to and from the host."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

import vkcompute as vc

from . import _pickling, _printing
from ._device import Device, DeviceLike, Storage
from ._dtypes import DType, as_dtype, narrowed
from ._kernels.index import OverLimit
from ._layout import Layout, Shape, check_rank
from ._runtime.interface import Download
from ._tensor_info import TensorInfo
from ._tensor_methods import ArrayMethods

DLPACK_CPU = 1
_DLPACK_VULKAN = 7


class Symbolic:
    """Stands in for a `Storage` while operations are recorded instead of run."""

    __slots__ = ()

    @property
    def device(self) -> Device | None:
        raise NotImplementedError


inspected: ContextVar[set[Storage | Symbolic] | None] = ContextVar("inspected", default=None)
"""While a function is traced: the storages of the tensors whose shape or dtype it has read."""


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

    def _quantized_like(self, source: Tensor) -> Tensor:
        """This tensor, which holds elements of `source`, with their quantization."""
        if source._info is None or source._info.quantization is None:
            return self
        info = TensorInfo(self.shape, self._dtype, quantization=source._info.quantization)
        return Tensor._create(self._storage, self._layout, self._dtype, info)

    def _inspect(self) -> Tensor:
        if (storages := inspected.get()) is not None:
            storages.add(self._storage)
        return self

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._inspect()._layout.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._inspect()._layout.size

    @property
    def nbytes(self) -> int:
        """The number of bytes that a copy of the elements takes."""
        return self.size * self._dtype.itemsize

    @property
    def dtype(self) -> DType:
        """The type of the elements, a NumPy dtype."""
        return self._inspect()._dtype

    @property
    def device(self) -> Device:
        """Where the elements are. For a sketch's placeholder, `None`."""
        return self._storage.device  # type: ignore[return-value]

    @property
    def info(self) -> TensorInfo:
        """The shape, dtype, quantization and padding."""
        return self._inspect()._info or TensorInfo(self.shape, self._dtype)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. Waits for the work that it depends on."""
        return download([self])[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a tensor on a device cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def tolist(self) -> Any:
        """The values as nested lists of Python scalars."""
        return self.numpy().tolist()

    def item(self) -> Any:
        """The only element, as a Python scalar."""
        return self._single().item()

    def _single(self) -> NDArray[Any]:
        """For conversions to a scalar. NumPy refuses any other size, so that is not fetched."""
        if self.size == 1:
            return self.numpy()
        return np.broadcast_to(np.zeros((), self._dtype), self.shape)

    def __bool__(self) -> bool:
        return bool(self._single())

    def __int__(self) -> int:
        return int(self._single())

    def __float__(self) -> float:
        return float(self._single())

    def __complex__(self) -> complex:
        return complex(self._single())

    def __round__(self, ndigits: int | None = None) -> Any:
        """A 0-d tensor stands in for NumPy's scalars, as in `round(x.mean(), 3)`."""
        return round(self.item(), ndigits)

    def __index__(self) -> int:
        if self.ndim or self._dtype.kind not in "iu":
            raise TypeError(
                f"only a 0-d integer tensor is an index: got {self._dtype} of shape {self.shape}"
            )
        return int(self)

    def __repr__(self) -> str:
        return _printing.describe(self)

    def __str__(self) -> str:
        return _printing.values_text(self)

    def __format__(self, specification: str) -> str:
        if specification and self.ndim == 0:
            return format(self.numpy(), specification)
        return super().__format__(specification)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _pickling.reduce_tensor(self, int(protocol))

    def to_device(self, device: DeviceLike, /, stream: None = None) -> Tensor:
        """A copy on another device, or the tensor itself if it is there already."""
        _refuse_stream(stream)
        return vc.asarray(self, device=device)

    def __dlpack_device__(self) -> tuple[int, int]:
        vc._fusion.graph.check_readable(self)
        return _DLPACK_VULKAN, self.device.info.index

    def __dlpack__(
        self,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        _refuse_stream(stream)
        if dl_device != (DLPACK_CPU, 0) or copy is False:
            raise BufferError(
                "a tensor is exported only as a copy on the host: pass device='cpu' to "
                "from_dlpack, or call `numpy()`"
            )
        return self.numpy().__dlpack__(max_version=max_version)


def _refuse_stream(stream: object) -> None:
    if stream is not None:
        raise ValueError(f"a device has no streams: got stream={stream!r}")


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
    try:
        return _download_packed(tensors)
    except OverLimit:  # no binding reaches a whole transpose, but a transfer in memory order works
        orders = [tensor._layout.memory_order for tensor in tensors]
    arrays = _download_packed(list(map(vc.permute_dims, tensors, orders)))
    pairs = zip(arrays, orders, strict=True)
    return [np.asarray(array.transpose(np.argsort(order)), order="C") for array, order in pairs]


def _download_packed(tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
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
