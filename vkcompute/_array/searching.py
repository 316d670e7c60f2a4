"""Searching."""

import math
import operator
from typing import Literal

from .._dtypes import int64, uint32
from .._fusion import record
from .._fusion.tracing import traced
from .._kernels.accumulators import FirstLargest
from .._kernels.search import SearchSorted
from .._layout import Shape
from .._tensor import Tensor
from .compaction import Tally, eager_input
from .creation import zeros
from .elementwise import floor_divide, remainder
from .indexing import take
from .ordering import check_positions, order_keys
from .promotion import Operand, as_tensor, promote
from .reductions import check_not_empty, chosen_axes, reduce_in_order

__all__ = ["argmax", "argmin", "nonzero", "searchsorted"]


def first_largest(name: str, keys: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    """Inside a traced function: the uint32 index of the first largest of `order_keys`."""
    axes = chosen_axes(keys, None if axis is None else operator.index(axis))
    check_not_empty(name, keys, axis)
    check_positions(name, math.prod(keys.shape[a] for a in axes))
    accumulator = FirstLargest(key_words=keys.dtype.itemsize // 4)
    return reduce_in_order(name, accumulator, uint32, keys, axes, keepdims)


@traced
def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first largest value, or of the first NaN. No axis means the flat index."""
    keys = order_keys(as_tensor(x))
    return record.cast(first_largest("argmax", keys, axis, keepdims), int64)


@traced
def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first smallest value, or of the first NaN. No axis means the flat index."""
    keys = order_keys(as_tensor(x), "smallness")
    return record.cast(first_largest("argmin", keys, axis, keepdims), int64)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """For each axis, the int64 indices of the elements that are not zero. Eager-only."""
    x = eager_input("nonzero", x)
    if x.ndim == 0:
        raise ValueError("nonzero needs at least 1 dimension: got shape ()")
    return _indices(Tally.of(x), x.shape)


@traced
def _indices(tally: Tally, shape: Shape) -> tuple[Tensor, ...]:
    rest, indices = tally.positions(), []
    for size in reversed(shape[1:]):
        indices.append(remainder(rest, size))
        rest = floor_divide(rest, size)
    return tuple(record.cast(index, int64) for index in (rest, *reversed(indices)))


@traced
def searchsorted(
    x1: Tensor,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value of `x2` would go in the sorted vector `x1`, as int64 indices."""
    x1 = as_tensor(x1)
    # A Python scalar keeps its own width: it need not be a value of the elements' dtype.
    elements, queries = promote(x1, x2 if x1.dtype.itemsize == 8 else as_tensor(x2))
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: side must be 'left' or 'right': got {side!r}")
    if elements.ndim != 1:
        raise ValueError(f"searchsorted searches a vector: got shape {elements.shape}")
    check_positions("searchsorted", elements.size)
    if sorter is not None:
        sorter = as_tensor(sorter)
        if sorter.shape != elements.shape:
            raise ValueError(
                f"searchsorted: sorter must have shape {elements.shape}: got {sorter.shape}"
            )
        elements = take(elements, sorter)
    if elements.size == 0:
        return zeros(queries.shape, int64)
    keys = order_keys(elements), order_keys(queries)
    counts = record.primitive(SearchSorted(side == "right"), uint32, queries.shape, *keys)
    return record.cast(counts, int64)
