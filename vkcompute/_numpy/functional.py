"""Applying a caller's function to parts of a tensor."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .. import _array as xp
from .._array.axes import Axes
from .._base.dtypes import narrowed, numpy_dtype
from .._base.layout import as_integers
from .._tensor.tensor import Tensor
from .operands import ArrayLike, beside

__all__ = ["apply_along_axis", "apply_over_axes", "ndenumerate", "piecewise", "vectorize"]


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


def vectorize(
    pyfunc: Callable[..., Any], otypes: Sequence[DTypeLike] | None = None
) -> Callable[..., Any]:
    """`pyfunc` of each element, as a 0-d tensor. One call an element, so `where` is far quicker.

    The results have the dtypes `otypes`, or else those of the first call's.
    """

    @functools.wraps(pyfunc)
    def vectorized(*args: ArrayLike, **kwargs: ArrayLike) -> Any:
        # Copies, as `x += 1` in the function must not reach the caller's tensor.
        operands = [x.copy() for x in xp.broadcast_arrays(*args, *kwargs.values())]
        shape, device = operands[0].shape, operands[0].device
        results = [xp.empty(shape, narrowed(numpy_dtype(t)), device=device) for t in otypes or ()]
        if 0 in shape and not results:
            raise ValueError(f"vectorize needs otypes for no elements: got shape {shape}")
        for index in np.ndindex(shape):
            elements = (x[index] for x in operands)
            positional = [next(elements) for _ in args]
            returned = pyfunc(*positional, **dict(zip(kwargs, elements, strict=True)))
            values = returned if isinstance(returned, tuple) else (returned,)
            results = results or [xp.empty(shape, xp.result_type(v), device=device) for v in values]
            for result, value in zip(results, values, strict=True):
                result[index] = value
        return results[0] if len(results) == 1 else tuple(results)

    return vectorized
