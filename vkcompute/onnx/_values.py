"""`OrtValue`."""

from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray

from .. import _array as gpu
from .._base.errors import ValidationError
from .._device.device import Device, DeviceLike, as_device
from .._tensor.tensor import Tensor
from ._operators.registry import DTYPES

_GPU_NAMES = ("vulkan", "gpu", "cuda", "dml", "webgpu")
_ELEMENT_TYPES = {dtype: code for code, dtype in DTYPES.items()}


class OrtValue:
    """An input or output that may stay on the device, as onnxruntime's class of this name.

    It shares the memory of the NumPy array or tensor that it is made from.
    """

    __slots__ = ("_data", "_is_shared")

    def __init__(self, data: NDArray[Any] | Tensor, /) -> None:
        if type(data) is not Tensor:
            if not isinstance(data, np.ndarray):
                raise TypeError(
                    f"an OrtValue holds an array or a tensor: got {type(data).__name__}"
                )
            _dtype_for(data.dtype, None)
        self._data = data
        self._is_shared = True
        """Whether its memory can be reached without it. If not, a run may give it other memory."""

    @classmethod
    def _owning(cls, data: NDArray[Any] | Tensor) -> Self:
        value = object.__new__(cls)
        value._data, value._is_shared = data, type(data) is not Tensor
        return value

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        /,
        device_type: str = "cpu",
        device_id: DeviceLike = 0,
        vendor_id: int = -1,
    ) -> Self:
        """The array itself for `"cpu"`, or a copy on the device for `"vulkan"`."""
        value, device = cls(numpy_obj), device_named(device_type, device_id)
        if device is None:
            return value
        return cls._owning(
            gpu.asarray(numpy_obj, _dtype_for(numpy_obj.dtype, device), device, copy=True)
        )

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: DeviceLike = 0,
        vendor_id: int = -1,
    ) -> Self:
        """Zeros, of a NumPy dtype or an ONNX element type."""
        device = device_named(device_type, device_id)
        dtype = _dtype_for(element_type, device)
        if device is None:
            return cls(np.zeros(tuple(shape), dtype))
        return cls._owning(gpu.zeros(tuple(shape), dtype=dtype, device=device))

    def numpy(self) -> NDArray[Any]:
        """The array of a value on the host, or a copy of one on the device."""
        return np.asarray(self._data)

    def tensor(self) -> Tensor:
        """The tensor of a value on the device, or a copy of one on the host."""
        self._is_shared = True
        return gpu.asarray(self._data)

    def shape(self) -> list[int]:
        """The size of each axis."""
        return list(self._data.shape)

    def data_type(self) -> str:
        """Such as `"tensor(float)"`."""
        return type_name(self.element_type())

    def element_type(self) -> int:
        """Such as `onnx.TensorProto.FLOAT`."""
        return _ELEMENT_TYPES[self._data.dtype.newbyteorder("=")]

    def device_name(self) -> str:
        """`"cpu"` or `"vulkan"`."""
        return "vulkan" if isinstance(self._data, Tensor) else "cpu"

    def tensor_size_in_bytes(self) -> int:
        """The size of the elements."""
        return self._data.nbytes

    def is_tensor(self) -> bool:
        """`True`: there are no sequences or sparse tensors."""
        return True

    def has_value(self) -> bool:
        """`True`: there are no optionals."""
        return True

    def update_inplace(self, data: "NDArray[Any] | Tensor | OrtValue") -> None:
        """Overwrite the elements with as many others of the same type."""
        source = data if isinstance(data, OrtValue) else OrtValue(data)
        if source.element_type() != self.element_type() or source._data.size != self._data.size:
            raise ValidationError(f"{self!r} cannot be updated with {source!r}")
        values = source._data
        if isinstance(values, Tensor) and isinstance(self._data, Tensor):
            values = gpu.asarray(values, device=self._data.device)
            self._data[...] = gpu.reshape(values, self._data.shape)
        else:
            self._data[...] = source.numpy().reshape(self._data.shape)

    def data_ptr(self) -> NoReturn:
        """Refused: Vulkan's buffers have no pointers."""
        refuse_pointer("data_ptr")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._data, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<OrtValue {self.data_type()} of shape {self.shape()} on {self.device_name()}>"


def type_name(element_type: int) -> str:
    return f"tensor({onnx.TensorProto.DataType.Name(element_type).lower()})"


def is_gpu(device_type: str) -> bool:
    """onnxruntime's names for a GPU are taken too, so that its programs run as they are."""
    name = device_type.lower() if isinstance(device_type, str) else device_type
    if name != "cpu" and name not in _GPU_NAMES:
        raise ValueError(f"device_type is 'cpu' or one of {_GPU_NAMES}: got {device_type!r}")
    return name != "cpu"


def device_named(device_type: str, device_id: DeviceLike) -> Device | None:
    """`None` is the host. As elsewhere, GPU 0 is the default one, whatever its Vulkan index."""
    return as_device(device_id or None) if is_gpu(device_type) else None


def refuse_pointer(method: str) -> NoReturn:
    raise NotImplementedError(
        f"{method}: vkcompute has no raw pointers to memory. Pass an OrtValue to "
        "bind_ortvalue_input or bind_ortvalue_output"
    )


def _dtype_for(element_type: DTypeLike | int, device: Device | None) -> np.dtype[Any]:
    if isinstance(element_type, int):
        dtype = DTYPES.get(element_type)
    else:
        element_type = dtype = np.dtype(element_type).newbyteorder("=")
    if dtype is None or dtype not in _ELEMENT_TYPES or (device and dtype == np.float64):
        where = " on the device" if device else ""
        raise TypeError(f"an OrtValue{where} cannot have the element type {element_type}")
    return dtype
