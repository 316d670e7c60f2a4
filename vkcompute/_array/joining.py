"""Tensors made of copies of others."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

import vkcompute as vc

from .._fusion import record
from .._fusion.tracing import traced
from .._layout import Shape, ShapeLike, as_integers, as_shape
from .._runtime.info import Limits
from .._tensor import Tensor
from .axes import Axes, slice_along, with_length
from .conversion import as_argument, asarray, is_recorded, packed
from .elementwise import bitwise_or
from .indexing import take
from .manipulation import broadcast_to, expand_dims, reshape
from .ordering import check_positions
from .promotion import common_dtype

__all__ = ["concat", "repeat", "roll", "stack", "tile"]

# Up to this many pieces, each element tests every piece, which fuses with other work. Beyond it,
# each piece is written to its place.
_MOST_FUSED_PIECES = 8


def concat(arrays: Sequence[Tensor], /, axis: int | None = 0) -> Tensor:
    """The tensors joined along an axis that they have. With `axis=None` they are flattened."""
    return _concat([as_argument(x) for x in arrays], axis)


def stack(arrays: Sequence[Tensor], /, axis: int = 0) -> Tensor:
    """The tensors, which have one shape, joined along a new axis."""
    return _stack([as_argument(x) for x in arrays], axis)


@traced
def _stack(pieces: list[Any], axis: int) -> Tensor:
    if len(shapes := {x.shape for x in pieces}) > 1:
        raise ValueError(f"stack: all tensors must have the same shape: got {sorted(shapes)}")
    return _concat([expand_dims(x, axis) for x in pieces], axis)


@traced
def _concat(pieces: list[Any], axis: int | None) -> Tensor:
    if not pieces:
        raise ValueError("at least one tensor is needed to join")
    if axis is None:
        pieces, axis = [reshape(x, -1) for x in pieces], 0
    first = pieces[0]
    if first.ndim == 0:
        raise ValueError("concat: 0-d tensors have no axis to be joined along; use stack")
    axis = normalize_axis_index(axis, first.ndim)
    for x in pieces:
        if x.ndim != first.ndim or with_length(x.shape, axis, 0) != with_length(
            first.shape, axis, 0
        ):
            raise ValueError(
                f"concat: shapes {first.shape} and {x.shape} differ outside axis {axis}"
            )
    dtype = common_dtype(*dict.fromkeys(x.dtype for x in pieces))
    filled = [x for x in pieces if x.shape[axis]]
    *starts, length = itertools.accumulate((x.shape[axis] for x in filled), initial=0)
    shape = with_length(first.shape, axis, length)
    can_fuse = 0 < len(filled) <= _MOST_FUSED_PIECES and all(map(_fits_one_binding, filled))
    filled = [record.cast(x, dtype) for x in filled]
    if len(filled) == 1:
        joined = record.copy(filled[0])
    elif can_fuse:
        layers = [_placed(x, shape, axis, start) for x, start in zip(filled, starts, strict=True)]
        joined = record.bitcast(functools.reduce(bitwise_or, layers), dtype)
    else:
        joined = record.uninitialized(shape, dtype)
        for x, start in zip(filled, starts, strict=True):
            record.assign(slice_along(joined, axis, start, start + x.shape[axis]), x)
    is_uniform = len({(x.dtype, x.info.quantization) for x in pieces}) == 1
    return joined._quantized_like(first) if is_uniform else joined


def _fits_one_binding(piece: Tensor) -> bool:
    """A fused join binds each piece whole, while plain copies can be done in parts."""
    return len(piece._layout.span) * piece.dtype.itemsize <= Limits().binding_bytes


def _placed(piece: Tensor, shape: Shape, axis: int, start: int) -> Tensor:
    """The piece's bits at its place in `shape`, and zeros around it."""
    indices = [
        record.axis_coordinates(shape, i, offset=-start * (i == axis)) for i in range(len(shape))
    ]
    return record.bitcast(record.gather(piece, indices), np.dtype(f"u{piece.dtype.itemsize}"))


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


def tile(x: Tensor, repetitions: ShapeLike, /) -> Tensor:
    """All of `x`, repeated so many times along each axis."""
    return _tile(as_argument(x), as_shape(repetitions))


@traced
def _tile(x: Any, counts: Shape) -> Tensor:
    tiled = reshape(x, (1,) * (len(counts) - x.ndim) + x.shape)
    for axis, count in enumerate(counts, tiled.ndim - len(counts)):
        if count != 1:
            tiled = _repeat_blocks(tiled, axis, count, first_block_axis=axis)
    return packed(tiled)


def repeat(x: Tensor, repeats: int | Tensor, /, axis: int | None = None) -> Tensor:
    """Each slice along an axis, by default of the flattened `x`, repeated so many times.

    Counts in a tensor decide the shape of the result, so they are eager-only.
    """
    x, counts = asarray(x), as_argument(repeats)
    if axis is None:
        x, axis = reshape(x, -1), 0
    axis = normalize_axis_index(axis, x.ndim)
    if counts.dtype.kind not in "iu" and counts.size:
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
    return reshape(repeated, with_length(x.shape, axis, x.shape[axis] * count))


@traced
def _repeat_unevenly(x: Tensor, counts: Any, axis: int, total: int) -> Tensor:
    ends = vc.cumulative_sum(counts, dtype=vc.int64)
    return take(x, vc.searchsorted(ends, vc.arange(total), side="right"), axis)
