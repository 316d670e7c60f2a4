"""Questions about dtypes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._base.dtypes import DType, as_dtype, float_limits, is_bfloat16, numpy_dtype
from .._base.scalar_types import ScalarType
from .._tensor.tensor import Tensor
from .promotion import Scalar, common_dtype

__all__ = ["can_cast", "finfo", "iinfo", "isdtype", "result_type"]

Kind = DTypeLike | tuple[DTypeLike, ...]


class FloatLimits(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        return self.smallest_normal

    @property
    def precision(self) -> int:
        return int(float_limits(self.dtype).precision)

    @property
    def resolution(self) -> float:
        return float(float_limits(self.dtype).resolution)


class IntegerLimits(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> bool:
    """Whether NumPy's rules count a conversion between two dtypes as safe."""
    return bool(np.can_cast(_dtype_of(from_), _dtype_of(to)))


def finfo(type: DTypeLike | Tensor, /) -> FloatLimits:
    """The limits of a floating dtype: `bits`, `eps`, `max`, `min` and `smallest_normal`."""
    limits = float_limits(_dtype_of(type))
    values = (limits.eps, limits.max, limits.min, limits.smallest_normal)
    eps, largest, lowest, smallest_normal = map(float, values)
    return FloatLimits(limits.bits, eps, largest, lowest, smallest_normal, limits.dtype)


def iinfo(type: DTypeLike | Tensor, /) -> IntegerLimits:
    """The limits of an integer dtype: `bits`, `max` and `min`."""
    limits = np.iinfo(_dtype_of(type))
    return IntegerLimits(limits.bits, limits.max, limits.min, limits.dtype)


def isdtype(dtype: DTypeLike, kind: Kind) -> bool:
    """Whether a dtype is of a kind, such as `"integral"`, or of any in a tuple of kinds."""
    kinds = kind if isinstance(kind, tuple) else (kind,)
    return np.isdtype(_known_to_numpy(dtype), tuple(map(_known_to_numpy, kinds)))


def _known_to_numpy(kind: Any) -> Any:
    """It classifies only its own dtypes, so a float that no tensor has stands in for bfloat16."""
    kind = kind.dtype if type(kind) is ScalarType else kind
    is_dtype = isinstance(kind, np.dtype | type)
    return np.longdouble if is_dtype and is_bfloat16(np.dtype(kind)) else kind


def result_type(*arrays_and_dtypes: Tensor | DTypeLike | Scalar) -> DType:
    """The dtype that arithmetic on these tensors, dtypes and scalars gives."""
    return common_dtype(*arrays_and_dtypes)


def _dtype_of(x: Any) -> DType:
    if isinstance(x, Tensor | np.ndarray):
        return x.dtype
    return as_dtype(x) if x is float or x is complex else numpy_dtype(x)
