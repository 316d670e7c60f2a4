"""The dtypes that a tensor can have. They are NumPy's."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

DType = np.dtype[Any]

bool_: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")

DTYPES = (bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, float32)
_CANONICAL = {(dtype.kind, dtype.itemsize): dtype for dtype in DTYPES}


def as_dtype(dtype: DTypeLike) -> DType:
    """The supported dtype that was asked for. Python's `float` means float32."""
    requested = float32 if dtype is float else np.dtype(dtype)
    try:
        return _CANONICAL[requested.kind, requested.itemsize]
    except KeyError:
        names = ", ".join(dtype.name for dtype in DTYPES)
        raise TypeError(f"{requested} is not supported: the dtypes are {names}") from None


def is_floating(dtype: DType) -> bool:
    return dtype.kind == "f"


def is_integer(dtype: DType) -> bool:
    """Signed or unsigned, but not bool."""
    return dtype.kind in "iu"


def is_exact(dtype: DType) -> bool:
    """An integer or bool."""
    return dtype.kind in "biu"


def narrowed(dtype: DType) -> DType:
    """The dtype that values of `dtype` get on a device: wider floats become float32."""
    return float32 if is_floating(dtype) and dtype.itemsize > 4 else as_dtype(dtype)


def compute_type(dtype: DType) -> str:
    """The name in the shader library (`to_<name>`) of the type that `dtype` is computed in."""
    name = {"b": "bool", "i": "int", "u": "uint", "f": "float"}[dtype.kind]
    return f"{name}64" if dtype.itemsize == 8 else name


def widened(dtype: DType, itemsize: int = 4) -> DType:
    """The dtype of its kind with at least that many bytes. That of bool is unsigned."""
    return _CANONICAL["u" if dtype == bool_ else dtype.kind, max(dtype.itemsize, itemsize)]
