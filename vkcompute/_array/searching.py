"""Searching."""

import math
import operator
from typing import Any, Literal

import numpy as np

from .._base.dtypes import float32, int64, is_complex, is_floating, is_integer, uint32
from .._kernels.reduction.accumulators import FirstLargest
from .._kernels.sorting.search import SearchSorted
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .axes import chosen_axes
from .compaction import eager_input, nonzero_indices
from .elementwise import ceil, floor, where
from .indexing import take
from .ordering import check_positions, order_keys
from .outputs import stored
from .promotion import Operand, as_operand, as_real, as_tensor, common_dtype, filled, promote
from .reductions import check_not_empty, reduce_in_order

__all__ = ["argmax", "argmin", "nonzero", "searchsorted"]


def first_largest(name: str, keys: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    """Inside a traced function: the uint32 index of the first largest of `order_keys`."""
    axes = chosen_axes(keys, None if axis is None else operator.index(axis))
    check_not_empty(name, keys, axis)
    check_positions(name, math.prod(keys.shape[a] for a in axes))
    accumulator = FirstLargest(key_words=keys.dtype.itemsize // 4)
    return reduce_in_order(name, accumulator, uint32, keys, axes, keepdims)


@traced
def argmax(
    x: Tensor, /, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False
) -> Tensor:
    """The index of the first largest value, or of the first NaN. No axis means the flat index."""
    keys = order_keys(as_real("argmax", x))
    return stored("argmax", record.cast(first_largest("argmax", keys, axis, keepdims), int64), out)


@traced
def argmin(
    x: Tensor, /, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False
) -> Tensor:
    """The index of the first smallest value, or of the first NaN. No axis means the flat index."""
    keys = order_keys(as_real("argmin", x), "smallness")
    return stored("argmin", record.cast(first_largest("argmin", keys, axis, keepdims), int64), out)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """For each axis, the int64 indices of the elements that are not zero. Eager-only."""
    x = eager_input("nonzero", x)
    if x.ndim == 0:
        raise ValueError("nonzero needs at least 1 dimension: got shape ()")
    return nonzero_indices(x)


@traced
def searchsorted(
    x1: Tensor,
    x2: Operand,
    /,
    side: Literal["left", "right"] = "left",
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value of `x2` would go in the sorted vector `x1`, as int64 indices."""
    elements, queries = as_tensor(x1), as_operand(x2)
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
    if is_integer(elements.dtype) and not is_complex(common_dtype(queries)):
        return _search_integers(elements, queries, side == "right")
    elements, queries = promote(elements, as_tensor(queries))
    return _search(elements, queries, side == "right")


def _search(elements: Tensor, queries: Tensor, after_equals: bool) -> Tensor:
    if elements.size == 0:
        return filled(queries.shape, 0, int64)
    keys = order_keys(elements), order_keys(queries)
    counts = record.primitive(SearchSorted(after_equals), uint32, queries.shape, *keys)
    return record.cast(counts, int64)


def _search_integers(elements: Tensor, queries: Any, after_equals: bool) -> Tensor:
    """In the elements' own dtype, as a common one may be float32, which would round them."""
    limits = np.iinfo(elements.dtype)
    if not isinstance(queries, Tensor):
        number = queries.item() if isinstance(queries, np.generic) else queries
        if not limits.min <= number <= limits.max:
            return filled((), 0 if number < limits.min else elements.size, int64)
        whole = math.floor(number) if after_equals else math.ceil(number)
        return _search(elements, as_tensor(whole, elements.dtype), after_equals)
    if np.can_cast(queries.dtype, elements.dtype):
        return _search(elements, record.cast(queries, elements.dtype), after_equals)
    if is_floating(queries.dtype):
        queries = (floor if after_equals else ceil)(record.cast(queries, float32))
    counts = _search(elements, record.cast(queries, elements.dtype), after_equals)
    return where(queries < limits.min, 0, where(queries < limits.max + 1, counts, elements.size))
