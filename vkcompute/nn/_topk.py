"""The largest or smallest elements along an axis."""

from typing import Any, NamedTuple

from .._array.conversion import as_argument
from .._array.levels import channel_axis, is_quantized, real_values
from .._array.manipulation import as_rows, moveaxis
from .._array.ordering import order_keys
from .._array.searching import first_largest
from .._array.sorting import at_columns, sorting_columns
from .._base.dtypes import int64
from .._base.sizes import as_index
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced

__all__ = ["topk"]


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def topk(input: Tensor, k: int, axis: int = -1, largest: bool = True, sorted: bool = True) -> TopK:
    """The `k` largest or smallest values along an axis, in order, and their int64 indices.

    NaN is the largest value. Of equal values the earliest come first.
    """
    return _topk(as_argument(input), as_index(k), axis, largest)


@traced
def _topk(x: Any, k: int, axis: int, largest: bool) -> TopK:
    rows = as_rows(real_values(x) if is_quantized(x) and channel_axis(x) is not None else x, axis)
    if not 0 <= k <= rows.shape[-1]:
        raise ValueError(f"topk: k must be from 0 to {rows.shape[-1]}, the axis's size: got {k}")
    if k == 1:
        keys = order_keys(rows, "ascending" if largest else "descending")
        columns = first_largest("topk", keys, -1, keepdims=True)
    else:
        columns = sorting_columns(rows, descending=largest, first=k)
    results = at_columns(rows, columns)._quantized_like(rows), record.cast(columns, int64)
    return TopK(*(moveaxis(r, -1, axis) if x.ndim or not k else r[0] for r in results))
