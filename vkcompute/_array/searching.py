"""Searching."""

import math
import operator

from .._dtypes import int64, uint32
from .._fusion import record
from .._fusion.tracing import traced
from .._kernels.accumulators import FirstLargest
from .._tensor import Tensor
from .ordering import check_positions, order_keys
from .promotion import as_tensor
from .reductions import check_not_empty, chosen_axes, reduce_in_order

__all__ = ["argmax", "argmin"]


def _first_largest(name: str, keys: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    axes = chosen_axes(keys, None if axis is None else operator.index(axis))
    check_not_empty(name, keys, axis)
    check_positions(name, math.prod(keys.shape[a] for a in axes))
    accumulator = FirstLargest(key_words=keys.dtype.itemsize // 4)
    return record.cast(reduce_in_order(name, accumulator, uint32, keys, axes, keepdims), int64)


@traced
def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first largest value, or of the first NaN. No axis means the flat index."""
    return _first_largest("argmax", order_keys(as_tensor(x)), axis, keepdims)


@traced
def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first smallest value, or of the first NaN. No axis means the flat index."""
    return _first_largest("argmin", order_keys(as_tensor(x), "smallness"), axis, keepdims)
