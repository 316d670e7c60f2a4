"""What is built on sorting: partitions, orders by several keys, and sets."""

import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from .. import _array as xp
from .._array.compaction import Tally, eager_input
from .._array.padding import padded
from .._array.promotion import as_tensor, filled
from .._array.sets import describe_runs
from .._array.sorting import at_columns, sorting_columns
from .._base.dtypes import bool_, int32, int64
from .._base.layout import ShapeLike, as_integers
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, beside, counter, flat
from .views import shape

__all__ = [
    "argpartition",
    "intersect1d",
    "isin",
    "lexsort",
    "partition",
    "setdiff1d",
    "setxor1d",
    "union1d",
    "unique",
]


def partition(a: ArrayLike, kth: ShapeLike, axis: int | None = -1) -> Tensor:
    """A copy with element `kth` in its sorted place, and no larger one before it. It sorts all."""
    _check_ranks(a, kth, axis)
    return xp.sort(a, axis)


def argpartition(a: ArrayLike, kth: ShapeLike, axis: int | None = -1) -> Tensor:
    """The indices that `partition` takes its elements from."""
    _check_ranks(a, kth, axis)
    return xp.argsort(a, axis)


def _check_ranks(a: ArrayLike, kth: ShapeLike, axis: int | None) -> None:
    sizes = shape(a)
    length = math.prod(sizes) if axis is None else sizes[normalize_axis_index(axis, len(sizes))]
    if length and not all(-length <= k < length for k in as_integers(kth)):
        raise ValueError(f"kth must be among the axis's {length} positions: got {kth}")


@traced
def lexsort(keys: ArrayLike, axis: int = -1) -> Tensor:
    """The indices that sort by the last key, then by the one before it, and so on."""
    tensors = [as_tensor(key) for key in keys]
    if not tensors or any(x.shape != tensors[0].shape for x in tensors):
        raise ValueError(f"lexsort takes keys of one shape: got {[x.shape for x in tensors]}")
    order = xp.argsort(tensors[0], axis)
    for key in tensors[1:]:
        order = xp.take_along_axis(
            order, xp.argsort(xp.take_along_axis(key, order, axis), axis), axis
        )
    return order


@traced
def _ranks(rows: Tensor) -> Tensor:
    """Of a matrix: for each row, an integer that orders it among the others.

    Each round ranks the pairs of neighbouring columns, which halves their number.
    """
    ranks = _column_ranks(rows)
    while ranks.shape[1] > 1:
        pairs = padded(ranks, [(0, 0), (0, ranks.shape[1] % 2)])
        ranks = _column_ranks(record.cast(pairs[:, ::2], int64) << 32 | pairs[:, 1::2])
    return ranks[:, 0]


def _column_ranks(rows: Tensor) -> Tensor:
    columns = rows.T
    order = xp.argsort(columns)
    ordered = xp.take_along_axis(columns, order)
    ranks = xp.cumulative_sum(_starts_run(ordered, equal_nan=True), -1, int32)
    result = record.uninitialized(columns.shape, int32)
    key = [record.axis_coordinates(columns.shape, 0), record.cast(order, int32)]
    record.scatter(result, key, ranks)
    return result.T


def _starts_run(ordered: Tensor, equal_nan: bool) -> Tensor:
    previous = xp.roll(ordered, 1, -1)
    differs = ordered != previous
    if equal_nan:
        differs = differs & ~(xp.isnan(ordered) & xp.isnan(previous))
    return differs | (counter(ordered.shape[-1]) == 0)


@traced
def _runs(x: Tensor, by_rows: bool, equal_nan: bool) -> tuple[Tensor, Tensor, Tensor]:
    """As `describe_runs` takes them. As in NumPy, a row with a NaN equals no other."""
    keys = flat(x)
    if by_rows:
        rows = xp.reshape(x, (x.shape[0], math.prod(x.shape[1:])))
        keys = _ranks(rows) if rows.size else filled(x.shape[:1], 0, int32)
    origins = sorting_columns(keys)
    values = at_columns(keys, origins)
    starts = _starts_run(values, equal_nan)
    return values, origins, starts | xp.any(xp.isnan(rows), 1)[origins] if by_rows else starts


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct values, or slices along an axis, in ascending order. Eager-only.

    It can also give where each is first, which one each element is, and their counts.
    """
    x = eager_input("unique", ar)
    if axis is not None and x.ndim == 1:
        axis = normalize_axis_index(axis, 1) or None
    wanted = {"indices": return_index, "inverse_indices": return_inverse, "counts": return_counts}
    fields = ("values" if axis is None else "indices", *(name for name in wanted if wanted[name]))
    values, origins, starts = _runs(
        xp.moveaxis(x, axis, 0) if axis else x, axis is not None, equal_nan
    )
    shape = x.shape if axis is None else values.shape
    first, *rest = describe_runs(values, origins, Tally.of(starts), shape, fields)
    distinct = first if axis is None else xp.take(x, first, axis)
    return (distinct, *rest) if rest else distinct


@traced
def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    """Whether each element is among `test_elements`."""
    x, members = as_tensor(element), xp.sort(flat(test_elements))
    if members.size == 0:
        return filled(x.shape, invert, bool_)
    nearest = members[xp.minimum(xp.searchsorted(members, x), members.size - 1)]
    return nearest != x if invert else nearest == x


def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct values that both have, and if asked where each is first in both. Eager-only."""
    (a, in_a), (b, in_b) = (unique(x, return_index=True) for x in beside(ar1, ar2))
    (shared,) = xp.nonzero(isin(a, b))
    values = xp.asarray(a[shared], xp.result_type(a, b))
    return (values, in_a[shared], in_b[xp.searchsorted(b, values)]) if return_indices else values


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Any:
    """The distinct values that either has. Eager-only."""
    return unique(xp.concat([ar1, ar2], None))


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Tensor:
    """The distinct values of `ar1` that `ar2` lacks. Eager-only."""
    a, b = beside(ar1, ar2)
    a = xp.reshape(a, -1) if assume_unique else unique(a)
    return a[isin(a, b, invert=True)]


def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Tensor:
    """The distinct values that only one of the two has. Eager-only."""
    return xp.sort(xp.concat([setdiff1d(ar1, ar2), setdiff1d(ar2, ar1)]))
