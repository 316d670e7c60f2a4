"""The dtypes that a tensor can have. They are NumPy's, and the bfloat16 of `ml_dtypes`."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .scalar_types import ScalarType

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
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

DTYPES = (bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, float32)
"""All but bfloat16 and complex64."""
_CANONICAL: dict[tuple[str, int], DType] = {
    (dtype.kind, dtype.itemsize): dtype for dtype in (*DTYPES, complex64)
}


@functools.cache
def load_bfloat16() -> DType:
    """Not before it is needed: `ml_dtypes` takes longer to import than all the rest."""
    import ml_dtypes

    dtype: DType = np.dtype(ml_dtypes.bfloat16)
    return dtype


def is_bfloat16(dtype: DType) -> bool:
    return dtype.type.__name__ == "bfloat16"


def numpy_dtype(dtype: DTypeLike) -> DType:
    """`numpy.dtype`, which knows the name of bfloat16 only once that is loaded."""
    if type(dtype) is ScalarType:
        return dtype.dtype
    return load_bfloat16() if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype)


def as_dtype(dtype: DTypeLike) -> DType:
    """The supported dtype that was asked for. Python's `float` and `complex` have 32-bit parts."""
    requested = float32 if dtype is float else complex64 if dtype is complex else numpy_dtype(dtype)
    if is_bfloat16(requested):
        return load_bfloat16()
    try:
        return _CANONICAL[requested.kind, requested.itemsize]
    except KeyError:
        names = ", ".join(dtype.name for dtype in _CANONICAL.values())
        advice = f". Ask for {narrowed(requested)}" if requested.kind in "fc" else ""
        raise TypeError(
            f"{requested} is not supported: the dtypes are {names}, bfloat16{advice}"
        ) from None


def is_numpy_number(value: object) -> bool:
    """A scalar of bfloat16 is no `numpy.number`."""
    return isinstance(value, np.number | np.bool) or (
        isinstance(value, np.generic) and is_bfloat16(value.dtype)
    )


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def is_floating(dtype: DType) -> bool:
    """Real, not complex."""
    return dtype.kind == "f" or is_bfloat16(dtype)


def is_narrow_float(dtype: DType) -> bool:
    """float16 or bfloat16: only stored as that, and computed on as float32."""
    return dtype.itemsize == 2 and is_floating(dtype)


def float_limits(dtype: DType) -> np.finfo[Any]:
    if is_bfloat16(dtype):
        import ml_dtypes

        return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return np.finfo(dtype)


def is_integer(dtype: DType) -> bool:
    """Signed or unsigned, but not bool."""
    return dtype.kind in "iu"


def is_exact(dtype: DType) -> bool:
    """An integer or bool."""
    return dtype.kind in "biu"


def result_type(*kinds: Any) -> DType:
    """NumPy's, of dtypes and scalars. bfloat16 follows float16, and together they make float32.

    Only some releases of `ml_dtypes` teach NumPy those rules.
    """
    dtypes = [getattr(kind, "dtype", kind) for kind in kinds]
    are_narrow = [isinstance(dtype, np.dtype) and is_bfloat16(dtype) for dtype in dtypes]
    if not any(are_narrow):
        return np.result_type(*kinds)
    others = [kind for kind, is_narrow in zip(dtypes, are_narrow, strict=True) if not is_narrow]
    has_half = any(isinstance(dtype, np.dtype) and dtype == float16 for dtype in others)
    found = np.result_type(float32 if has_half else float16, *others)
    return load_bfloat16() if found == float16 else found


def narrowed(dtype: DType) -> DType:
    """The dtype that values of `dtype` get on a device: wider floats become float32."""
    if is_complex(dtype):
        return complex64
    return float32 if is_floating(dtype) and dtype.itemsize > 4 else as_dtype(dtype)


def compute_type(dtype: DType) -> str:
    """The name in the shader library (`to_<name>`) of the type that `dtype` is computed in."""
    name = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}[_kind(dtype)]
    return f"{name}64" if dtype.itemsize == 8 else name


def widened(dtype: DType, itemsize: int = 4) -> DType:
    """The dtype of its kind with at least that many bytes. That of bool is unsigned."""
    return _CANONICAL["u" if dtype == bool_ else _kind(dtype), max(dtype.itemsize, itemsize)]


def _kind(dtype: DType) -> str:
    return "f" if is_bfloat16(dtype) else dtype.kind
