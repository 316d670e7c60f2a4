"""Tensors made of copies of others."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from .._base.dtypes import int64, is_integer
from .._base.layout import Shape, ShapeLike, as_integers, as_shape
from .._tensor.tensor import Tensor
from .._tracing.calls import traced
from .axes import Axes, slice_along, with_length
from .concatenation import concatenated, stacked
from .conversion import as_argument, asarray, is_recorded, packed
from .creation import arange
from .indexing import take
from .manipulation import broadcast_to, reshape
from .moved_scales import repeated_from
from .ordering import check_positions
from .outputs import stored
from .scans import cumulative_sum
from .searching import searchsorted

__all__ = ["concat", "repeat", "roll", "stack", "tile"]


def concat(
    arrays: Sequence[Tensor],
    /,
    axis: int | None = 0,
    out: Tensor | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The tensors joined along an axis that they have. With `axis=None` they are flattened."""
    joined = concatenated([as_argument(x) for x in arrays], axis)
    return joined if out is dtype is None else stored("concat", asarray(joined, dtype), out)


def stack(
    arrays: Sequence[Tensor],
    /,
    axis: int = 0,
    out: Tensor | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The tensors, which have one shape, joined along a new axis."""
    joined = stacked([as_argument(x) for x in arrays], axis)
    return joined if out is dtype is None else stored("stack", asarray(joined, dtype), out)


def roll(x: Tensor, /, shift: int | Sequence[int], axis: Axes | None = None) -> Tensor:
    """`x` shifted along axes, by default as if flattened. What leaves one end enters the other."""
    return _roll(as_argument(x), as_integers(shift), None if axis is None else as_integers(axis))


@traced
def _roll(x: Any, shift: tuple[int, ...], axis: Axes | None) -> Tensor:
    if axis is None:
        return reshape(_roll(reshape(x, -1), shift, 0), x.shape)
    totals = [0] * x.ndim
    for distance, place in np.broadcast(shift, normalize_axis_tuple(axis, x.ndim, None, True)):
        totals[place] += int(distance)
    for place, total in enumerate(totals):
        if x.size and (cut := -total % x.shape[place]):
            x = concat([slice_along(x, place, cut, None), slice_along(x, place, 0, cut)], place)
    return packed(x)


def tile(x: Tensor, /, reps: ShapeLike) -> Tensor:
    """All of `x`, repeated so many times along each axis."""
    return _tile(as_argument(x), as_shape(reps))


@traced
def _tile(x: Any, counts: Shape) -> Tensor:
    tiled = reshape(x, (1,) * (len(counts) - x.ndim) + x.shape)
    for axis, count in enumerate(counts, tiled.ndim - len(counts)):
        if count != 1:
            tiled = _repeat_blocks(tiled, axis, count, first_block_axis=axis)
    return packed(tiled)


def repeat(x: Tensor, /, repeats: int | Tensor, axis: int | None = None) -> Tensor:
    """Each slice along an axis, by default of the flattened `x`, repeated so many times.

    Counts in a tensor decide the shape of the result, so they are eager-only.
    """
    x, counts = asarray(x), as_argument(repeats)
    if axis is None:
        x, axis = reshape(x, -1), 0
    axis = normalize_axis_index(axis, x.ndim)
    if not is_integer(counts.dtype) and counts.size:
        raise TypeError(f"repeat: the counts must be integers: got {counts.dtype}")
    if counts.shape not in ((), (1,), (x.shape[axis],)):
        raise ValueError(
            f"repeat: counts of shape {counts.shape} do not match axis {axis} of shape {x.shape}"
        )
    if isinstance(counts, Tensor) and is_recorded(x, counts):
        raise TypeError(
            "repeat: counts in a tensor decide the result's shape, so they are eager-only: inside "
            "vkcompute.compile and in a sketch, pass an integer or a list"
        )
    if counts.size and int(counts.min()) < 0:
        raise ValueError("repeat: the counts must not be negative")
    if counts.size <= 1:
        return _repeat_blocks(x, axis, counts.item() if counts.size else 0, axis + 1)
    check_positions("repeat", int(counts.max()))  # so that their sum cannot wrap
    return _repeat_unevenly(x, counts, axis, int(counts.sum()))


@traced
def _repeat_blocks(x: Tensor, axis: int, count: int, first_block_axis: int) -> Tensor:
    """Each block of the last axes `count` times in a row, which lengthens `axis`."""
    blocks, block = math.prod(x.shape[:first_block_axis]), math.prod(x.shape[first_block_axis:])
    repeated = packed(broadcast_to(reshape(x, (blocks, 1, block)), (blocks, count, block)))
    result = reshape(repeated, with_length(x.shape, axis, x.shape[axis] * count))
    return repeated_from(x, result, axis, count, are_tiles=first_block_axis == axis)


@traced
def _repeat_unevenly(x: Tensor, counts: Any, axis: int, total: int) -> Tensor:
    ends = cumulative_sum(counts, dtype=int64)
    return take(x, searchsorted(ends, arange(total), side="right"), axis)
