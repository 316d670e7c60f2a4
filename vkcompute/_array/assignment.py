"""Writing into a tensor: `x[key] = values` and `x += y`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.dtypes import bool_, uint32
from .._base.layout import Layout, Shape
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .conversion import as_argument
from .elementwise import where
from .index_keys import select
from .index_positions import element_indices, merge_indexed_axes
from .manipulation import reshape
from .moved_scales import warn_if_scales_differ
from .outputs import stored
from .promotion import as_tensor, filled
from .sorting import argsort

# Duplicate indices are settled in a table with an entry for each position, unless that is both
# large and much larger than the indices. Then they are sorted.
_SMALL_TABLE = 1 << 18
_TABLE_ENTRIES_PER_INDEX = 16


def set_item(x: Tensor, key: Any, values: Any) -> None:
    """`x[key] = values`. Of several values for one element, the last stays."""
    selection = select(x, key)
    view, arrays, axis = selection
    if not isinstance(values, int | float | complex | np.number | np.bool):
        values = as_argument(values, x.dtype)
    if not arrays:
        # `x[key] += y` ends by assigning a view to itself.
        if not (isinstance(values, Tensor) and _is_same_view(view, values)):
            assign(view, values)
        return
    if selection.has_only_a_mask:
        from_end, shape = view.ndim - axis - arrays[0].ndim + 1, getattr(values, "shape", ())
        if len(shape) < from_end or shape[-from_end] == 1:
            _fill_where(view, arrays[0], axis, values)
            return
    _scatter(view, selection.indices(), axis, values, selection.has_only_a_mask)


@traced
def assign(target: Tensor, values: Any) -> None:
    """`target[...] = values`"""
    record.assign(target, _fitted(values, target, target.shape))


@traced
def update(function: Callable[..., Tensor], target: Tensor, operand: Any) -> None:
    """`target[...] = function(target, operand)`, under NumPy's rules for in-place operators."""
    stored(function.__name__, function(target, operand), target)


@traced
def _fill_where(view: Tensor, mask: Any, axis: int, values: Any) -> None:
    """Every element that the mask selects gets the same values, so their number is not needed."""
    before, after = view.shape[:axis], view.shape[axis + mask.ndim :]
    values = _fitted(values, view, (*before, 1, *after))
    values = reshape(values, (*before, *[1] * mask.ndim, *after))
    record.assign(view, where(mask[(..., *[None] * len(after))], values, view))


@traced
def _scatter(view: Tensor, indices: list[Any], axis: int, values: Any, is_unique: bool) -> None:
    record.check_writable(view)
    target, positions = merge_indexed_axes(view, indices, axis)
    extent = target.shape[axis]
    values = _fitted(
        values, view, (*target.shape[:axis], *positions.shape, *target.shape[axis + 1 :])
    )
    differ = values._layout.permute(range(axis, axis + positions.ndim)).span
    may_conflict = not is_unique and differ.size > 1 and values.size > 0 and extent > 0
    if may_conflict:
        positions = reshape(_last_occurrences(reshape(positions, -1), extent), positions.shape)
    indices = element_indices(target, positions, axis)
    record.scatter(target, indices, values, checked=not may_conflict)


def _last_occurrences(positions: Tensor, extent: int) -> Tensor:
    """The positions, with each that occurs again later put out of range. It checks them too."""
    count = positions.size
    numbers = record.cast(record.coordinates((count,), (1,)), uint32)
    if extent <= max(_SMALL_TABLE, _TABLE_ENTRIES_PER_INDEX * count):
        latest = filled((extent,), 0, uint32)
        record.scatter(latest, [positions], numbers, checked=True, atomic="maximum")
        is_last = record.gather(latest, [positions]) == numbers
    else:
        # Counted from 1, so that the zero that `gather` gives past the end equals no valid key.
        keys = record.gather(record.coordinates((extent,), (1,), 1), [positions], checked=True)
        order = record.cast(argsort(keys, stable=True), uint32)
        ordered = record.gather(keys, [order])
        following = record.gather(ordered, [record.coordinates((count,), (1,), 1)])
        is_last = record.uninitialized((count,), bool_)
        record.scatter(is_last, [order], ordered != following)
    return record.apply("position_if", uint32, is_last, positions)


def _fitted(values: Any, target: Tensor, shape: Shape) -> Tensor:
    """The values in the target's dtype and the selected shape. Leading axes of size 1 may go."""
    warn_if_scales_differ(target, values)
    tensor = as_tensor(values, target.dtype)
    sizes, strides, offset = tensor._layout
    while len(sizes) > len(shape) and sizes[0] == 1:
        sizes, strides = sizes[1:], strides[1:]
    return tensor._view(Layout(sizes, strides, offset).broadcast_to(shape))


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    return a._storage is b._storage and a._layout == b._layout and a._dtype == b._dtype
