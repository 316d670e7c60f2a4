"""Joining tensors, below `asarray`, which stacks a list of them."""

import functools
import itertools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._base.dtypes import narrowed, result_type
from .._base.layout import Shape
from .._kernels.assembly import Assemble
from .._runtime.info import Limits
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .axes import with_length
from .moved_scales import joined_from

# Up to this many pieces, each element tests every piece, which fuses with other work. Beyond it,
# or if the planner finds it better, each piece is written to its place.
_MOST_FUSED_PIECES = 8


@traced
def stacked(pieces: list[Any], axis: int) -> Tensor:
    if any(x.shape != pieces[0].shape for x in pieces):
        shapes = sorted({x.shape for x in pieces})
        raise ValueError(f"stack: all tensors must have the same shape: got {shapes}")
    axis = normalize_axis_index(axis, pieces[0].ndim + 1) if pieces else 0
    return concatenated([x[(*[slice(None)] * axis, None)] for x in pieces], axis)


@traced
def concatenated(pieces: list[Any], axis: int | None) -> Tensor:
    if not pieces:
        raise ValueError("at least one tensor is needed to join")
    if axis is None:
        pieces, axis = [x.reshape(-1) for x in pieces], 0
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
    dtype = narrowed(result_type(*dict.fromkeys(x.dtype for x in pieces)))
    filled = [x for x in pieces if x.shape[axis]]
    sources, filled = filled or pieces, [record.cast(x, dtype) for x in filled]
    if len(filled) > 1 or len(filled) == len(pieces):
        joined = _row_major(filled, axis)
    else:
        joined = record.copy(filled[0]) if filled else record.uninitialized(first.shape, dtype)
    return joined_from(sources, joined, axis)


def _row_major(pieces: list[Tensor], axis: int) -> Tensor:
    *starts, length = itertools.accumulate((x.shape[axis] for x in pieces), initial=0)
    shape, dtype = with_length(pieces[0].shape, axis, length), pieces[0].dtype
    if len(pieces) > _MOST_FUSED_PIECES or not all(map(_fits_one_binding, pieces)):
        return record.primitive(Assemble(axis), dtype, shape, *pieces)
    layers = [_placed(x, shape, axis, start) for x, start in zip(pieces, starts, strict=True)]
    return record.concatenation(functools.reduce(operator.or_, layers), dtype, axis)


def _fits_one_binding(piece: Tensor) -> bool:
    """A fused join binds each piece whole, while plain copies can be done in parts."""
    return piece._layout.span.size * piece.dtype.itemsize <= Limits().binding_bytes


def _placed(piece: Tensor, shape: Shape, axis: int, start: int) -> Tensor:
    """The piece's bits at its place in `shape`, and zeros around it."""
    indices = [
        record.axis_coordinates(shape, i, offset=-start * (i == axis)) for i in range(len(shape))
    ]
    return record.bitcast(record.gather(piece, indices), np.dtype(f"u{piece.dtype.itemsize}"))
