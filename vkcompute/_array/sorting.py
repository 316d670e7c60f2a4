"""Sorting. It is always stable, NaN is the largest value, and -0.0 equals 0.0."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._base.dtypes import int64, uint32
from .._kernels.sorting.sort import Argsort
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .manipulation import as_rows, moveaxis, reshape
from .moved_scales import reordered_from
from .ordering import check_positions, order_keys
from .promotion import as_tensor

__all__ = ["argsort", "sort"]

_KINDS = ("quicksort", "mergesort", "heapsort", "stable")  # a stable sort will do for each


def _keys(rows: Tensor, descending: bool) -> Tensor:
    check_positions("a sort", rows.shape[-1])
    return order_keys(rows, "descending" if descending else "ascending")


def sorting_columns(rows: Tensor, descending: bool = False, first: int | None = None) -> Tensor:
    """Inside a traced function: the uint32 indices that sort along the last axis, or the first."""
    shape = rows.shape if first is None else (*rows.shape[:-1], first)
    return record.primitive(Argsort(), uint32, shape, _keys(rows, descending))


def _sorted(rows: Tensor, descending: bool) -> Tensor:
    """A value that fits in a word travels with its key, which saves gathering it from afar."""
    if rows.dtype.itemsize > 4:
        return at_columns(rows, sorting_columns(rows, descending))
    bits = np.dtype(f"u{rows.dtype.itemsize}")
    words = record.cast(record.bitcast(rows, bits), uint32)
    ordered = record.primitive(Argsort(), uint32, rows.shape, _keys(rows, descending), words)
    return record.bitcast(record.cast(ordered, bits), rows.dtype)


def at_columns(rows: Tensor, columns: Tensor) -> Tensor:
    """Inside a traced function: from each row, the elements at its own columns."""
    leading = [record.axis_coordinates(columns.shape, axis) for axis in range(rows.ndim - 1)]
    return record.gather(rows, [*leading, columns])


def _flattened_unless(x: Tensor, axis: int | None, kind: str | None) -> tuple[Tensor, int]:
    if kind not in (None, *_KINDS):
        raise ValueError(f"a sort's kind must be one of {', '.join(_KINDS)}: got {kind!r}")
    return (reshape(as_tensor(x), -1), 0) if axis is None else (as_tensor(x), axis)


@traced
def argsort(
    x: Tensor,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> Tensor:
    """The int64 indices that sort along an axis. Equal elements keep their order."""
    x, axis = _flattened_unless(x, axis, kind)
    columns = sorting_columns(as_rows(x, axis), descending)
    return moveaxis(record.cast(columns, int64), -1, axis)


@traced
def sort(
    x: Tensor,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> Tensor:
    """A copy that is sorted along an axis. NaN comes last, or first when descending."""
    x, axis = _flattened_unless(x, axis, kind)
    rows = moveaxis(x, normalize_axis_index(axis, x.ndim), -1)
    ordered = _sorted(rows, descending)
    return moveaxis(reordered_from(rows, ordered, rows.ndim - 1), -1, axis)
