"""Tensors of indices."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _array as xp
from .._array.compaction import eager_input
from .._array.conversion import as_argument
from .._array.indexing import brought_in_range
from .._array.promotion import as_tensor
from .._base.dtypes import int64, is_exact
from .._base.layout import Shape, ShapeLike, as_shape
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, counter
from .views import shape

__all__ = [
    "argwhere",
    "diag_indices",
    "diag_indices_from",
    "flatnonzero",
    "mask_indices",
    "ravel_multi_index",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unravel_index",
]


def argwhere(a: ArrayLike) -> Tensor:
    """One row of indices for each element that is not zero. Eager-only."""
    x = eager_input("argwhere", a)
    return xp.stack(xp.nonzero(x), 1) if x.ndim else argwhere(x[None])[:, :0]


def flatnonzero(a: ArrayLike) -> Tensor:
    """The flat indices of the elements that are not zero. Eager-only."""
    return xp.nonzero(xp.reshape(eager_input("flatnonzero", a), -1))[0]


def unravel_index(indices: ArrayLike, shape: ShapeLike, order: str = "C") -> tuple[Tensor, ...]:
    """Flat indices as one index for each axis of a shape."""
    sizes, step = as_shape(shape), _direction(order)
    return _unravel(_as_indices(indices, math.prod(sizes)), sizes[::step])[::step]


@traced
def _unravel(indices: Any, sizes: Shape) -> tuple[Tensor, ...]:
    rest, found = in_range(indices, math.prod(sizes)), []
    for size in sizes[::-1]:
        rest, index = divmod(rest, size)
        found.append(record.cast(index, int64))
    return tuple(found[::-1])


def ravel_multi_index(
    multi_index: ArrayLike, dims: ShapeLike, mode: str | Sequence[str] = "raise", order: str = "C"
) -> Tensor:
    """One index for each axis of a shape as flat indices."""
    sizes, step = as_shape(dims), _direction(order)
    modes = [mode] * len(sizes) if isinstance(mode, str) else mode
    if not len(multi_index) == len(sizes) == len(modes):
        raise ValueError(f"ravel_multi_index needs an index and a mode for each axis of {sizes}")
    indices = list(map(_as_indices, multi_index, sizes, modes))
    return _ravel(indices[::step], sizes[::step])


@traced
def _ravel(indices: list[Any], sizes: Shape) -> Tensor:
    position = as_tensor(0)
    for index, size in zip(indices, sizes, strict=True):
        position = position * size + in_range(index, size)
    return position


def _direction(order: str) -> int:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F': got {order!r}")
    return 1 if order == "C" else -1


def _as_indices(given: ArrayLike, extent: int, mode: str = "raise") -> Any:
    indices = as_argument(given)
    if not is_exact(indices.dtype):
        raise TypeError(f"indices must be integers: got {indices.dtype}")
    indices = brought_in_range(indices, extent, mode)
    if not isinstance(indices, Tensor) and np.any((indices < 0) | (indices >= extent)):
        raise ValueError(f"an index is out of bounds for a size of {extent}")
    return indices


def in_range(indices: Any, extent: int) -> Tensor:
    """Inside a traced function: the indices. One that is negative or too large is reported."""
    indices = as_tensor(indices, int64)
    return counter(extent)[xp.where(indices < 0, extent, indices)]


def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    """The indices of the main diagonal of `ndim` axes of size `n`."""
    return (xp.arange(n),) * ndim


def diag_indices_from(arr: ArrayLike) -> tuple[Tensor, ...]:
    """`diag_indices` for the shape of `arr`."""
    sizes = shape(arr)
    if len(sizes) < 2 or any(size != sizes[0] for size in sizes):
        raise ValueError(f"diag_indices_from needs 2 or more axes of one size: got shape {sizes}")
    return diag_indices(sizes[0], len(sizes))


def mask_indices(
    n: int, mask_func: Callable[[Tensor, int], Tensor], k: int = 0
) -> tuple[Tensor, ...]:
    """The indices that a function such as `triu` keeps of a square matrix. Eager-only."""
    return xp.nonzero(mask_func(xp.ones((n, n), int64), k))


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, Tensor]:
    """The rows and columns of the lower triangle of an `n` by `m` matrix."""
    stops = np.clip(np.arange(n) + k + 1, 0, n if m is None else m)
    return _row_ranges(np.zeros_like(stops), stops, int(stops.sum()))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, Tensor]:
    """The rows and columns of the upper triangle of an `n` by `m` matrix."""
    columns = n if m is None else m
    starts = np.clip(np.arange(n) + k, 0, columns)
    return _row_ranges(starts, columns - starts, int((columns - starts).sum()))


@traced
def _row_ranges(starts: Any, lengths: Any, total: int) -> tuple[Tensor, Tensor]:
    return ranges(starts, lengths, total)


def ranges(starts: Tensor, lengths: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """Inside a traced function: of ranges laid end to end, each element's range and value."""
    ends = xp.cumulative_sum(lengths)
    owners = xp.searchsorted(ends, counter(total), "right")
    return owners, counter(total) + (starts + lengths - ends)[owners]


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, Tensor]:
    """`tril_indices` for the shape of a matrix."""
    rows, columns = _matrix_shape(arr)
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, Tensor]:
    """`triu_indices` for the shape of a matrix."""
    rows, columns = _matrix_shape(arr)
    return triu_indices(rows, k, columns)


def _matrix_shape(arr: ArrayLike) -> Shape:
    if len(sizes := shape(arr)) != 2:
        raise ValueError(f"a triangle is one of a matrix: got shape {sizes}")
    return sizes
