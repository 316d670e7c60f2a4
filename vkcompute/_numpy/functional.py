"""Applying a caller's function to parts of a tensor."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _array as xp
from .._array.axes import Axes
from .._base.layout import as_integers
from .._tensor.tensor import Tensor
from .operands import ArrayLike, beside

__all__ = ["apply_along_axis", "apply_over_axes", "ndenumerate", "piecewise"]


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Tensor:
    """`func1d` of each line along an axis, whose place the result's axes take. One call a line."""
    lines = xp.moveaxis(arr, axis, -1)
    axis, others = normalize_axis_index(axis, lines.ndim), lines.shape[:-1]
    if 0 in others:
        raise ValueError(f"apply_along_axis: there is no line along axis {axis}")
    _, *results = beside(lines, *(func1d(lines[i], *args, **kwargs) for i in np.ndindex(others)))
    joined = xp.reshape(xp.stack(results), (*others, *results[0].shape))
    added = range(results[0].ndim)
    return xp.moveaxis(joined, [len(others) + i for i in added], [axis + i for i in added])


def apply_over_axes(func: Callable[[Tensor, int], Tensor], a: ArrayLike, axes: Axes) -> Tensor:
    """`func(a, axis)` for each axis in turn. An axis that it drops is put back."""
    x = xp.asarray(a)
    for axis in as_integers(axes):
        result = func(x, normalize_axis_index(axis, x.ndim))
        if x.ndim - result.ndim not in (0, 1):
            raise ValueError(f"apply_over_axes: func made shape {result.shape} of {x.shape}")
        x = result if result.ndim == x.ndim else xp.expand_dims(result, axis)
    return x


def ndenumerate(arr: ArrayLike) -> Iterator[tuple[tuple[int, ...], Tensor]]:
    """Each element's indices, and the element."""
    x = xp.asarray(arr)
    return ((index, x[index]) for index in np.ndindex(x.shape))


def piecewise(
    x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kwargs: Any
) -> Tensor:
    """Each function or number where its condition holds, and one more where none does.

    A function gets all of `x`, so it must work on each element by itself.
    """
    values = xp.asarray(x)
    is_single = not isinstance(condlist, list | tuple) and np.ndim(condlist) <= values.ndim
    conditions = [condlist] if is_single else list(condlist)
    if len(funclist) - len(conditions) not in (0, 1):
        raise ValueError(
            f"piecewise: got {len(funclist)} functions for {len(conditions)} conditions"
        )
    pieces = [f(values, *args, **kwargs) if callable(f) else f for f in funclist]
    result = xp.full_like(values, pieces.pop() if len(pieces) > len(conditions) else 0)
    for condition, piece in zip(conditions, pieces, strict=True):
        result = xp.where(condition, xp.full_like(values, piece), result)
    return result
