"""`Tensor`: its description, and its conversions to Python's types."""

from __future__ import annotations

import math
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.dtypes import DType, is_integer
from .._base.layout import Layout, Shape, check_rank
from .._device.device import Device, Storage
from .channels import LOST_SCALES, ChannelQuantization
from .info import Quantization, TensorInfo
from .methods import ArrayMethods


class Symbolic:
    """Stands in for a `Storage` while operations are recorded instead of run."""

    __slots__ = ("__weakref__",)

    @property
    def device(self) -> Device | None:
        raise NotImplementedError


inspected: ContextVar[set[Storage | Symbolic] | None] = ContextVar("inspected", default=None)
"""While a function is traced: the storages of the tensors whose shape or dtype it has read."""


class Tensor(ArrayMethods):
    """A strided array on a device. Make one with `vkcompute.asarray`, `zeros` or `allocate`."""

    __slots__ = ("__weakref__", "_dtype", "_info", "_layout", "_origin", "_storage")
    _storage: Storage | Symbolic
    _layout: Layout
    _dtype: DType
    _info: TensorInfo | None
    """Only where there is quantization or padding."""
    _origin: Any
    """Only in a copy that NumPy would give as a view: see `_array/picks.py`."""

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
        tensor._origin = None
        return tensor

    def _view(self, layout: Layout) -> Tensor:
        check_rank(layout.shape)
        view = Tensor._create(self._storage, layout, self._dtype)
        if self._info is None:
            return view
        if channels := self._info.channel_quantization:
            return view._quantized(channels.in_view(self._layout, layout))
        return view._quantized(self._info.quantization)

    @property
    def _quantization(self) -> Quantization | ChannelQuantization | None:
        info = self._inspect()._info
        return None if info is None else info.quantization or info.channel_quantization

    def _quantized(self, quantization: Quantization | ChannelQuantization | None) -> Tensor:
        """The same integers with this quantization, or with none."""
        info = None
        if isinstance(quantization, ChannelQuantization) and len(quantization.scales) == 1:
            quantization = Quantization(*quantization.scales, *quantization.zero_points)
        if isinstance(quantization, Quantization):
            info = TensorInfo(self.shape, self._dtype, quantization=quantization)
        elif quantization is not None:
            info = TensorInfo(self.shape, self._dtype, channel_quantization=quantization)
        elif self._info is None or self._quantization is None:
            return self
        return Tensor._create(self._storage, self._layout, self._dtype, info)

    def _quantized_like(self, source: Tensor) -> Tensor:
        """This tensor, which holds elements of `source` in any order, with their one scale."""
        if source._info is None or not source._info._is_quantized:
            return self
        return self._quantized(source._info.quantization or LOST_SCALES)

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
    def itemsize(self) -> int:
        """The number of bytes of one element."""
        return self.dtype.itemsize

    @property
    def strides(self) -> Shape:
        """For each axis, the bytes from one element to the next."""
        return tuple(stride * self.itemsize for stride in self._layout.strides)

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

    def tolist(self) -> Any:
        """The values as nested lists of Python scalars."""
        return self.numpy().tolist()

    def item(self, *index: Any) -> Any:
        """The only element, or the one at a flat or a full index, as a Python scalar."""
        if index:
            key = index[0] if len(index) == 1 else index
            return (self if isinstance(key, tuple) else self.flat)[key].item()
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

    def __trunc__(self) -> int:
        return math.trunc(self.item())  # type: ignore[no-any-return]

    def __floor__(self) -> int:
        """Without this, `math.floor` would round a large integer to a float."""
        return math.floor(self.item())  # type: ignore[no-any-return]

    def __ceil__(self) -> int:
        return math.ceil(self.item())  # type: ignore[no-any-return]

    def __index__(self) -> int:
        if self.ndim or not is_integer(self._dtype):
            raise TypeError(
                f"only a 0-d integer tensor is an index: got {self._dtype} of shape {self.shape}"
            )
        return int(self)

    def __format__(self, specification: str) -> str:
        if specification and self.ndim == 0:
            return format(self.numpy(), specification)
        return super().__format__(specification)
