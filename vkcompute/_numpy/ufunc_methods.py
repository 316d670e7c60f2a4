"""The methods of an element-wise function of two operands, such as `add.at`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .. import _array as xp
from .._array.axes import Axes
from .._array.combining import COMBINATIONS, combine_into, scattered
from .._array.conversion import as_argument
from .._array.index_keys import common_shape, select
from .._array.index_positions import merge_indexed_axes
from .._array.outputs import stored
from .._array.promotion import as_tensor, common_dtype, filled
from .._array.reductions import arithmetic_input
from .._array.scans import scan
from .._base.dtypes import bool_, float32, is_exact, is_integer, is_narrow_float
from .._hooks.index import INDEX_LIMIT
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, flat
from .pairwise import ASSOCIATIVE, accumulated, reduced
from .positions import ranges
from .totals import totals

_Ufunc = Callable[..., Tensor]
# For each function that has the methods: its reduction, and what scatters call it.
_FOLDS: dict[_Ufunc, tuple[_Ufunc, str]] = {
    xp.add: (xp.sum, "sum"),
    xp.logical_and: (xp.all, "amin"),
    xp.logical_or: (xp.any, "amax"),
    xp.maximum: (xp.max, "amax"),
    xp.minimum: (xp.min, "amin"),
    xp.multiply: (xp.prod, "prod"),
}
# A table of sums passes over all of the target. Beyond this, sorting the values is less work.
_SMALL_TARGET = 1 << 16
_TARGET_ELEMENTS_PER_VALUE = 16


def _fold_of(ufunc: _Ufunc, method: str) -> tuple[_Ufunc, str]:
    if ufunc not in _FOLDS:
        others = ASSOCIATIVE if method in ("reduce", "accumulate") else ()
        names = ", ".join([*(function.__name__ for function in _FOLDS), *others])
        raise TypeError(f"{ufunc.__name__}.{method} is not supported: only {names} have {method}")
    return _FOLDS[ufunc]


def _terms(ufunc: _Ufunc, array: ArrayLike, dtype: DTypeLike | None) -> Tensor:
    """Inside a traced function: the elements, in the dtype of their fold."""
    if ufunc in (xp.add, xp.multiply):
        return record.cast(*arithmetic_input(array, dtype))
    return as_tensor(array, bool_ if ufunc in (xp.logical_and, xp.logical_or) else dtype)


@traced
def outer(ufunc: _Ufunc, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Tensor:
    x, y = as_tensor(a), as_tensor(b)
    return ufunc(x[(..., *[None] * y.ndim)], y, **options)


@traced
def reduce(
    ufunc: _Ufunc,
    array: ArrayLike,
    axis: Axes | None = 0,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    **options: Any,
) -> Tensor:
    if ufunc.__name__ in ASSOCIATIVE:
        return stored("reduce", reduced(ufunc, as_tensor(array, dtype), axis, **options), out)
    reduction, terms = _fold_of(ufunc, "reduce")[0], _terms(ufunc, array, dtype)
    return stored("reduce", record.cast(reduction(terms, axis, **options), terms.dtype), out)


@traced
def accumulate(
    ufunc: _Ufunc,
    array: ArrayLike,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    if ufunc.__name__ in ASSOCIATIVE:
        return stored("accumulate", accumulated(ufunc, as_tensor(array, dtype), axis), out)
    function, terms = COMBINATIONS[_fold_of(ufunc, "accumulate")[1]], _terms(ufunc, array, dtype)
    if function == "add" and terms.dtype == bool_:
        function = "maximum"
    axis = normalize_axis_index(axis, terms.ndim)
    return stored("accumulate", scan("accumulate", function, terms.dtype, terms, axis), out)


def reduceat(
    ufunc: _Ufunc,
    array: ArrayLike,
    indices: ArrayLike,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """How many elements it reads depends on the indices, so in a tensor they are eager-only."""
    x, starts = as_argument(array), as_argument(indices)
    length, m = (
        x.shape[normalize_axis_index(axis, x.ndim)],
        xp if isinstance(starts, Tensor) else np,
    )
    if starts.ndim != 1 or (starts.size and not is_exact(starts.dtype)):
        raise TypeError(
            f"reduceat takes a vector of integers: got {starts.dtype} of {starts.shape}"
        )
    starts = starts.astype(np.int64)
    if ((starts < 0) | (starts >= length)).any():
        raise IndexError(f"reduceat: an index is out of bounds for an axis of size {length}")
    lengths = m.maximum(m.diff(starts, append=length), 1)
    return stored(
        "reduceat", _reduceat(ufunc, x, starts, lengths, int(lengths.sum()), axis, dtype), out
    )


@traced
def _reduceat(
    ufunc: _Ufunc, x: Any, starts: Any, lengths: Any, total: int, axis: int, dtype: DTypeLike | None
) -> Tensor:
    combination, terms = (
        _fold_of(ufunc, "reduceat")[1],
        xp.moveaxis(_terms(ufunc, x, dtype), axis, 0),
    )
    segments, sources = ranges(starts, lengths, total)
    blank = filled((starts.size, *terms.shape[1:]), 0, terms.dtype)
    return xp.moveaxis(scattered(blank, [segments], terms[sources], combination, False), 0, axis)


def at(ufunc: _Ufunc, a: Tensor, indices: Any, b: ArrayLike, /) -> None:
    """`a[indices] = ufunc(a[indices], b)`, once for each time that an element is named."""
    if not isinstance(a, Tensor):
        raise TypeError(f"{ufunc.__name__}.at writes into a tensor: got {type(a).__name__}")
    if ufunc is not xp.subtract:
        _fold_of(ufunc, "at")
    selection = select(a, indices)
    values = b if isinstance(b, int | float) else as_argument(b)
    if selection.arrays:
        _at(ufunc, selection.view, selection.indices(), selection.axis, values)
    else:
        ufunc(selection.view, values, selection.view)


@traced
def _at(ufunc: _Ufunc, view: Tensor, indices: list[Any], axis: int, b: Any) -> None:
    record.check_writable(view)
    dtype = view.dtype
    wraps_alike = ufunc in (xp.add, xp.subtract, xp.multiply) and is_integer(dtype)
    computed = common_dtype(view, b)
    if not (
        np.can_cast(computed, dtype, "same_kind") or (wraps_alike and is_exact(common_dtype(b)))
    ):
        raise TypeError(f"{ufunc.__name__}.at cannot store {computed} in {dtype}")
    values = as_tensor(b, float32 if is_narrow_float(dtype) else dtype)
    if ufunc is xp.subtract:
        ufunc, values = xp.add, -values
    if ufunc in (xp.logical_and, xp.logical_or) and dtype != bool_:
        raise TypeError(f"{ufunc.__name__}.at writes into bools: got {dtype}")
    named, stop = common_shape(indices), axis + len(indices)
    values = xp.broadcast_to(values, (*view.shape[:axis], *named, *view.shape[stop:]))
    if values.size == 0:
        return
    values = xp.moveaxis(values, range(axis, axis + len(named)), range(len(named)))
    target = xp.moveaxis(view, range(axis, stop), range(len(indices)))
    most = min(max(_SMALL_TARGET, _TARGET_ELEMENTS_PER_VALUE * values.size), INDEX_LIMIT // 8)
    if ufunc is xp.add and 0 < target.size <= most:
        _add_totals(target, indices, values)
    else:
        combine_into(*merge_indexed_axes(target, indices, 0), values, _FOLDS[ufunc][1])


def _add_totals(target: Tensor, indices: list[Tensor], values: Tensor) -> None:
    """The bins are numbered as in a row-major copy of the target, which has no gaps."""
    bins, positions = merge_indexed_axes(record.uninitialized(target.shape, bool_), indices, 0)
    rows = xp.reshape(values, (positions.size, -1))
    sums = xp.reshape(totals(flat(positions), rows, bins.shape[0], checked=True), target.shape)
    sums = record.cast(sums, target.dtype) if is_exact(target.dtype) else sums
    record.assign(target, xp.where(sums == 0, target, record.cast(target + sums, target.dtype)))
