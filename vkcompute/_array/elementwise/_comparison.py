"""Element-wise comparisons. Integers meet other integers and any scalar exactly."""

import math
from typing import Any

import numpy as np

from ..._base.dtypes import bool_, int64, is_exact, is_floating
from ..._tensor.tensor import Tensor
from ..promotion import Operand, as_operand, filled
from ..ufuncs import binary
from ._ufuncs import apply_as

__all__ = ["equal", "greater", "greater_equal", "less", "less_equal", "not_equal"]


_MIRRORED: dict[np.ufunc, np.ufunc] = {
    np.less: np.greater,
    np.less_equal: np.greater_equal,
    np.greater: np.less,
    np.greater_equal: np.less_equal,
}


def _compare(ufunc: np.ufunc, x1: Any, x2: Any) -> Tensor:
    a, b = as_operand(x1), as_operand(x2)
    if isinstance(b, Tensor) and not isinstance(a, Tensor):
        return _compare(_MIRRORED.get(ufunc, ufunc), b, a)
    is_number = isinstance(b, int | float) or (isinstance(b, np.generic) and is_floating(b.dtype))
    if isinstance(a, Tensor) and is_exact(a.dtype) and is_number:
        b = b if isinstance(b, int) else float(b)
        limits = np.iinfo(int64 if a.dtype == bool_ else a.dtype)
        if not limits.min <= b <= limits.max:  # each element lies on the same side of it as zero
            return filled(a.shape, ufunc(0, 1 if b > 0 else -1 if b < 0 else math.nan))
        if isinstance(b, float):  # as float32, the elements would be rounded
            if ufunc not in _MIRRORED and not b.is_integer():
                return filled(a.shape, ufunc is np.not_equal)
            b = math.ceil(b) if ufunc in (np.less, np.greater_equal) else math.floor(b)
    return apply_as(ufunc, f"op_{ufunc.__name__}", a, b)


@binary
def equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 == x2`"""
    return _compare(np.equal, x1, x2)


@binary
def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 != x2`"""
    return _compare(np.not_equal, x1, x2)


@binary
def less(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 < x2`"""
    return _compare(np.less, x1, x2)


@binary
def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 <= x2`"""
    return _compare(np.less_equal, x1, x2)


@binary
def greater(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 > x2`"""
    return _compare(np.greater, x1, x2)


@binary
def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 >= x2`"""
    return _compare(np.greater_equal, x1, x2)
