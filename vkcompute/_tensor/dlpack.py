"""DLPack on the host. NumPy's has no bfloat16, so that passes through it labelled as uint16."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.dtypes import is_bfloat16, load_bfloat16, uint16

DLPACK_CPU = 1
_UNSIGNED, _BRAIN_FLOAT = 1, 4


class _Description(ctypes.Structure):
    """The start of a `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("description", _Description),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _description_in(capsule: object) -> Any:
    name = _name_of(capsule)
    address = _address_in(capsule, name)
    if name == b"dltensor_versioned":
        return _Versioned.from_address(address).description
    return _Description.from_address(address)


class _Relabelled:
    def __init__(self, exporter: Any) -> None:
        self._exporter = exporter
        self.was_bfloat16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._exporter.__dlpack__(**options)
        description = _description_in(capsule)
        self.was_bfloat16 = (description.type_code, description.bits) == (_BRAIN_FLOAT, 16)
        if self.was_bfloat16:
            description.type_code = _UNSIGNED
        return capsule


def imported(exporter: Any) -> NDArray[Any]:
    """Another library's array on the host."""
    source = _Relabelled(exporter)
    is_on_host = exporter.__dlpack_device__()[0] == DLPACK_CPU
    array = np.from_dlpack(source) if is_on_host else np.from_dlpack(source, device="cpu")
    return array.view(load_bfloat16()) if source.was_bfloat16 else array


def exported(array: NDArray[Any], max_version: tuple[int, int] | None) -> Any:
    """The array's capsule."""
    if not is_bfloat16(array.dtype):
        return array.__dlpack__(max_version=max_version)
    capsule = array.view(uint16).__dlpack__(max_version=max_version)
    _description_in(capsule).type_code = _BRAIN_FLOAT
    return capsule
