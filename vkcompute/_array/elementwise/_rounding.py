"""Rounding to whole numbers. Integers keep their dtype and values."""

import operator

import numpy as np

from ..._base.dtypes import bool_, float16, float32, is_exact, is_narrow_float
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..._tracing.calls import traced
from ..outputs import stored
from ..promotion import Operand, as_tensor, filled
from ..ufuncs import unary
from ._selection import where
from ._signs import isinf

__all__ = ["ceil", "floor", "round", "trunc"]

_MOST_DECIMALS = 38  # a higher power of ten is no float32


def _rounded(function: str, x: Operand) -> Tensor:
    values = as_tensor(x)
    if is_exact(values.dtype):
        return record.copy(values)
    return record.apply(function, values.dtype, values)


@unary
def floor(x: Operand, /) -> Tensor:
    """Round down."""
    return _rounded("op_floor", x)


@unary
def ceil(x: Operand, /) -> Tensor:
    """Round up."""
    return _rounded("op_ceil", x)


@unary
def trunc(x: Operand, /) -> Tensor:
    """Round towards zero."""
    return _rounded("op_trunc", x)


@traced
def round(x: Operand, /, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Round to so many decimal places, and a tie to the even digit."""
    values, decimals = as_tensor(x), operator.index(decimals)
    if values.dtype == bool_:
        values = record.cast(values, float16)
    if is_exact(values.dtype) and decimals < 0:
        return stored("round", _nearest_multiple(values, 10 ** min(-decimals, 20)), out)
    if is_exact(values.dtype) or decimals == 0:
        return stored("round", _rounded("op_round", values), out)
    wide = record.cast(values, float32) if is_narrow_float(values.dtype) else values
    scale = 10.0 ** min(abs(decimals), _MOST_DECIMALS)
    if decimals < 0:
        rounded = _rounded("op_round", wide / scale) * scale
    else:  # what overflows has no digits that far to the right
        scaled = wide * scale
        rounded = where(isinf(scaled), wide, _rounded("op_round", scaled) / scale)
    return stored("round", record.cast(rounded, values.dtype), out)


def _nearest_multiple(x: Tensor, unit: int) -> Tensor:
    if unit > np.iinfo(x.dtype).max:
        return filled(x.shape, 0, x.dtype)
    units, rest = divmod(x, unit)
    return (units + (rest + (units & 1) > unit // 2)) * unit
