"""Element-wise comparisons. Between integers they are exact, whatever the dtypes."""

from typing import Any

import numpy as np

from ..._dtypes import int64
from ..._fusion import record
from ..._fusion.tracing import traced
from ..._tensor import Tensor
from ..manipulation import broadcast_to
from ..promotion import Operand, as_operand, as_tensor
from ._ufuncs import apply_as

__all__ = ["equal", "greater", "greater_equal", "less", "less_equal", "not_equal"]


def _is_beyond(number: Any, other: Any) -> bool:
    """Whether `number` is a Python int that the integer dtype of `other` cannot hold."""
    if not isinstance(number, int) or not isinstance(other, Tensor) or other.dtype.kind == "f":
        return False
    limits = np.iinfo(int64 if other.dtype.kind == "b" else other.dtype)
    return not limits.min <= number <= limits.max


def _compare(ufunc: np.ufunc, x1: Any, x2: Any) -> Tensor:
    a, b = as_operand(x1), as_operand(x2)
    if _is_beyond(a, b) or _is_beyond(b, a):
        # Every element lies on the same side of the number as zero does.
        answer = ufunc(*(0 if isinstance(x, Tensor) else (x > 0) - (x < 0) for x in (a, b)))
        shape = (a if isinstance(a, Tensor) else b).shape
        return record.copy(broadcast_to(as_tensor(answer), shape))
    return apply_as(ufunc, f"op_{ufunc.__name__}", a, b)


@traced
def equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 == x2`"""
    return _compare(np.equal, x1, x2)


@traced
def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 != x2`"""
    return _compare(np.not_equal, x1, x2)


@traced
def less(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 < x2`"""
    return _compare(np.less, x1, x2)


@traced
def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 <= x2`"""
    return _compare(np.less_equal, x1, x2)


@traced
def greater(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 > x2`"""
    return _compare(np.greater, x1, x2)


@traced
def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 >= x2`"""
    return _compare(np.greater_equal, x1, x2)
