"""Comparing within a tolerance, and comparing whole tensors."""

from typing import Any

from .. import _array as xp
from .._array.conversion import as_argument, is_recorded
from .._array.promotion import as_tensor, promote
from .._base.dtypes import int64, is_exact, uint64
from .._base.layout import broadcast_shapes
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, inexact

__all__ = ["allclose", "array_equal", "array_equiv", "isclose"]


@traced
def isclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`."""
    x, y = as_tensor(a), as_tensor(b)
    if is_exact(x.dtype) and is_exact(y.dtype):  # as floats, large ones would be rounded
        difference = record.cast(x, int64) - record.cast(y, int64)
        distance = record.cast(xp.where(x < y, -difference, difference), uint64)
    else:
        x, y = (inexact(z)[0] for z in promote(a, b))
        distance = abs(x - y)
    is_close = (distance <= atol + rtol * abs(inexact(y)[0])) & xp.isfinite(y) | (x == y)
    return is_close | (xp.isnan(x) & xp.isnan(y)) if equal_nan else is_close


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    """Whether `isclose` holds everywhere: a bool, or a 0-d tensor in a compiled function."""
    return _verdict(isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Any:
    """Whether shapes and values are equal: a bool, or a 0-d tensor in a compiled function."""
    a, b = as_argument(a1), as_argument(a2)
    return a.shape == b.shape and _verdict(_are_equal(a, b, equal_nan))


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> Any:
    """`array_equal`, after broadcasting."""
    a, b = as_argument(a1), as_argument(a2)
    try:
        broadcast_shapes(a.shape, b.shape)
    except ValueError:
        return False
    return _verdict(_are_equal(a, b, False))


@traced
def _are_equal(a: Any, b: Any, equal_nan: bool) -> Tensor:
    return xp.equal(a, b) | (xp.isnan(a) & xp.isnan(b)) if equal_nan else xp.equal(a, b)


def _verdict(tests: Tensor) -> Tensor | bool:
    return xp.all(tests) if is_recorded(tests) else bool(xp.all(tests))
