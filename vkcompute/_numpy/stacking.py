"""Joining tensors, and adding or removing slices."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .. import _array as xp
from .._array.axes import slice_along, with_length
from .._array.conversion import as_argument
from .._array.index_keys import as_index_array, checked_on_host
from .._array.promotion import as_tensor, filled
from .._base.dtypes import bool_, int64
from .._base.integers import ceil_divide
from .._base.layout import Shape, ShapeLike, as_shape
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, beside, counter, flat
from .views import atleast_1d, atleast_2d, atleast_3d

__all__ = [
    "append",
    "block",
    "column_stack",
    "delete",
    "dstack",
    "hstack",
    "insert",
    "resize",
    "vstack",
]


def hstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Tensor:
    """Joined along the second axis, or the only one."""
    pieces = list(map(atleast_1d, beside(*tup)))
    return xp.concat(pieces, int(any(x.ndim > 1 for x in pieces)), dtype=dtype)


def vstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Tensor:
    """Joined along the first axis. A vector is a row."""
    return xp.concat(list(map(atleast_2d, beside(*tup))), dtype=dtype)


def dstack(tup: Iterable[ArrayLike]) -> Tensor:
    """Joined along the third axis."""
    return xp.concat(list(map(atleast_3d, beside(*tup))), 2)


def column_stack(tup: Iterable[ArrayLike]) -> Tensor:
    """Joined along the second axis. A vector is a column."""
    return xp.concat([x if x.ndim > 1 else atleast_2d(x).T for x in beside(*tup)], 1)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Tensor:
    """The two joined along an axis, by default flattened."""
    return xp.concat([arr, values], axis)


@traced
def block(arrays: Any) -> Tensor:
    """Joined from nested lists of blocks: the innermost along the last axis, and so outwards."""
    return record.copy(_assembled(arrays)[0])


def _assembled(blocks: Any) -> tuple[Tensor, int]:
    """The tensor, and the depth of the lists."""
    if isinstance(blocks, tuple):
        raise TypeError("block: only lists arrange blocks: got a tuple")
    if not isinstance(blocks, list):
        return as_tensor(blocks), 0
    parts = list(map(_assembled, blocks))
    if len(depths := {depth + 1 for _, depth in parts}) != 1:
        raise ValueError("block: the lists must be equally deep, and not empty")
    (depth,) = depths
    rank = max(depth, *(x.ndim for x, _ in parts))
    return xp.concat([x[(None,) * (rank - x.ndim)] for x, _ in parts], -depth), depth


def resize(a: ArrayLike, new_shape: ShapeLike) -> Tensor:
    """The elements in another shape, repeated or cut short to fill it."""
    return _resize(as_argument(a), as_shape(new_shape))


@traced
def _resize(x: Any, shape: Shape) -> Tensor:
    result, elements = filled(shape, 0, x.dtype), flat(x)
    if x.size == 0:
        return result
    repeated = xp.tile(elements, ceil_divide(result.size, x.size))
    return xp.reshape(repeated[: result.size], shape, copy=True)


def _with_axis(a: ArrayLike, axis: int | None) -> tuple[Tensor, int]:
    x = xp.asarray(a)
    return (xp.reshape(x, -1), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Tensor:
    """A copy without some slices along an axis. Indices in a tensor are eager-only."""
    x, axis = _with_axis(arr, axis)
    length = x.shape[axis]
    if isinstance(obj, int | np.integer) and not isinstance(obj, bool):
        place = int(checked_on_host(np.array(obj), length)) % length
        return xp.concat(
            [slice_along(x, axis, 0, place), slice_along(x, axis, place + 1, None)], axis
        )
    key = obj if isinstance(obj, slice) else as_index_array(obj)
    keep: Any = (
        xp.ones(length, bool_, device=x.device)
        if isinstance(key, Tensor)
        else np.ones(length, bool)
    )
    keep[key] = False
    return x[(*[slice(None)] * axis, keep)]


def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Tensor:
    """A copy with `values` put before the given indices along an axis."""
    x, axis = _with_axis(arr, axis)
    length = x.shape[axis]
    places = np.arange(*obj.indices(length)) if isinstance(obj, slice) else as_index_array(obj)
    if places.dtype == bool_:
        (places,) = places.nonzero()
    if places.ndim > 1:
        raise ValueError(f"insert: the indices must be one or a vector: got shape {places.shape}")
    if isinstance(places, np.ndarray):
        checked_on_host(places[places != length], length)
    return _insert(x, places, as_argument(values, x.dtype), axis)


@traced
def _insert(x: Tensor, places: Any, values: Any, axis: int) -> Tensor:
    length, new = x.shape[axis], record.cast(values, x.dtype)
    new = new[(None,) * (x.ndim - new.ndim)]
    if places.ndim == 0:
        new = xp.moveaxis(new, 0, axis)
    count = new.shape[axis] if places.size == 1 else places.size
    places = xp.broadcast_to(record.cast(places, int64), (count,))
    places = xp.where(places < 0, places + length, places)
    places = xp.where(places < 0, length + count, places)  # stays out of range
    order = xp.argsort(places)
    places, old = places[order], counter(length)
    result = record.uninitialized(with_length(x.shape, axis, length + count), x.dtype)
    new = xp.broadcast_to(new, with_length(x.shape, axis, count))
    before = (slice(None),) * axis
    result[(*before, old + xp.searchsorted(places, old, "right"))] = x
    result[(*before, places + counter(count))] = xp.take(new, order, axis)
    return result
