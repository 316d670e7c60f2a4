"""From index arrays to the positions that `record.gather` and `record.scatter` take."""

import math
from collections.abc import Sequence

from .._base.dtypes import int32, uint32
from .._base.integers import ceil_divide
from .._base.layout import Layout
from .._base.sizes import step
from .._hooks.index import INDEX_LIMIT
from .._tensor.tensor import Tensor
from .._tracing import record


def positions_along(index: Tensor, extent: int) -> Tensor:
    """Inside a traced function: indices as uint32 that stay out of range if they are."""
    if extent > INDEX_LIMIT:
        raise IndexError(f"an array indexes at most 2**31 positions: got {extent:,}")
    return record.apply("wrap_index", uint32, index, record.constant(extent, uint32))


def merge_indexed_axes(view: Tensor, indices: Sequence[Tensor], axis: int) -> tuple[Tensor, Tensor]:
    """Inside a traced function: a view with one axis for all indexed ones, and positions along it.

    However many arrays a key has, the kernel that moves the data then needs one buffer for them.
    """
    shape, strides, offset = view._layout
    stop = axis + len(indices)
    if len(indices) == 1:
        return view, positions_along(indices[0], shape[axis])
    # The new axis steps through all the memory that the indexed ones reach.
    reached = Layout(shape[axis:stop], strides[axis:stop])
    unit = step(math.gcd, *(stride for _, stride in reached.modes)) or 1
    extent = ceil_divide(reached.span.size, unit)
    if extent > INDEX_LIMIT:
        raise IndexError(f"arrays index at most 2**31 positions: these axes span {extent:,}")
    positions = record.constant(-reached.span.start // unit, uint32)
    for index, size, stride in zip(indices, reached.shape, reached.strides, strict=True):
        distance = record.constant(stride // unit if size > 1 else 0, int32)
        wrapped = positions_along(index, size)
        positions = record.apply("advance_position", uint32, positions, wrapped, distance)
    merged = Layout(
        (*shape[:axis], extent, *shape[stop:]),
        (*strides[:axis], unit, *strides[stop:]),
        offset + reached.span.start,
    )
    return view._view(merged), positions


def element_indices(view: Tensor, positions: Tensor, axis: int) -> list[Tensor]:
    """`view[:, ..., :, positions]` as one index for each axis, as `record.gather` takes them."""
    before, after = view.shape[:axis], view.shape[axis + 1 :]
    shape = (*before, *positions.shape, *after)
    return [
        *(record.axis_coordinates(shape, i) for i in range(axis)),
        positions[(..., *[None] * len(after))],
        *(record.axis_coordinates(shape, i) for i in range(axis + positions.ndim, len(shape))),
    ]
