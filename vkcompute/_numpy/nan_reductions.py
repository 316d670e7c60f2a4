"""Reductions that leave out NaN. Each takes the arguments of the one that it is named after."""

import math
from collections.abc import Callable
from typing import Any

from .. import _array as xp
from .._array.axes import Axes
from .._array.outputs import stored
from .._array.promotion import as_tensor
from .._array.searching import argmax, argmin
from .._base.dtypes import is_exact
from .._tensor.tensor import Tensor
from .._tracing.calls import traced
from .calculus import cumprod, cumsum
from .operands import ArrayLike, is_known_false

__all__ = [
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]

_Reduction = Callable[..., Tensor]


def _named(function: _Reduction, original: _Reduction) -> _Reduction:
    function.__name__ = function.__qualname__ = f"nan{original.__name__}"
    function.__doc__ = f"`{original.__name__}`, which leaves out NaN."
    return function


def _replaced(a: ArrayLike, neutral: float) -> Tensor:
    x = as_tensor(a)
    return x if is_exact(x.dtype) else xp.where(xp.isnan(x), neutral, x)


def _with_neutral(reduce: _Reduction, neutral: float) -> _Reduction:
    def function(a: ArrayLike, axis: Axes | None = None, *args: Any, **options: Any) -> Tensor:
        return reduce(_replaced(a, neutral), axis, *args, **options)

    return traced(_named(function, reduce))


def _with_mask(reduce: _Reduction) -> _Reduction:
    def function(
        a: ArrayLike, axis: Axes | None = None, *args: Any, where: ArrayLike = True, **options: Any
    ) -> Tensor:
        return reduce(a, axis, *args, where=xp.logical_and(~xp.isnan(a), where), **options)

    return traced(_named(function, reduce))


def _extreme(reduce: _Reduction, neutral: float) -> _Reduction:
    def function(
        a: ArrayLike,
        axis: Axes | None = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        **options: Any,
    ) -> Tensor:
        found = reduce(_replaced(a, neutral), axis, keepdims=keepdims, **options)
        if not is_exact(found.dtype) and options.get("initial") is None:
            found = xp.where(xp.all(xp.isnan(a), axis, keepdims=keepdims), math.nan, found)
        return stored(function.__name__, found, out)

    return traced(_named(function, reduce))


def _index_of_extreme(find: _Reduction, neutral: float) -> _Reduction:
    @traced
    def search(a: ArrayLike, axis: int | None, keepdims: bool) -> tuple[Tensor, Tensor]:
        return find(_replaced(a, neutral), axis, keepdims=keepdims), xp.any(~xp.isnan(a), axis)

    def function(
        a: ArrayLike, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False
    ) -> Tensor:
        index, has_number = search(a, axis, keepdims)
        if is_known_false(has_number):
            raise ValueError(f"{function.__name__}: a slice holds only NaN")
        return stored(function.__name__, index, out)

    return _named(function, find)


nansum, nancumsum = _with_neutral(xp.sum, 0), _with_neutral(cumsum, 0)
nanprod, nancumprod = _with_neutral(xp.prod, 1), _with_neutral(cumprod, 1)
nanmean, nanvar, nanstd = _with_mask(xp.mean), _with_mask(xp.var), _with_mask(xp.std)
nanmax, nanargmax = _extreme(xp.max, -math.inf), _index_of_extreme(argmax, -math.inf)
nanmin, nanargmin = _extreme(xp.min, math.inf), _index_of_extreme(argmin, math.inf)
