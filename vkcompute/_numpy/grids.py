"""Grids of coordinates, and tensors that are spelt with slices."""

import math
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from .. import _array as xp
from .._array.conversion import as_argument
from .._base.dtypes import bool_, int64
from .._base.layout import ShapeLike, as_shape
from .._tensor.tensor import Tensor
from .operands import ArrayLike, beside
from .stacking import column_stack
from .views import atleast_1d

__all__ = ["c_", "fromfunction", "indices", "ix_", "mgrid", "ogrid", "r_"]


def indices(dimensions: ShapeLike, dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """The coordinates of each element of a shape: stacked, or as vectors that broadcast."""
    ranges = [xp.arange(size, dtype=dtype) for size in as_shape(dimensions)]
    if not ranges:
        return () if sparse else xp.empty(0, dtype)
    return _grid(ranges, sparse)


def fromfunction(
    function: Callable[..., Any], shape: ShapeLike, *, dtype: DTypeLike = float, **kwargs: Any
) -> Any:
    """`function` of the coordinates of each element."""
    return function(*indices(shape, dtype), **kwargs)


def ix_(*args: ArrayLike) -> tuple[Tensor, ...]:
    """Indices that select every combination of one from each vector."""
    vectors = beside(*args)
    if any(x.ndim != 1 for x in vectors):
        raise ValueError(f"ix_ takes vectors: got shapes {[x.shape for x in vectors]}")
    vectors = [xp.nonzero(x)[0] if x.dtype == bool_ else x for x in vectors]
    return tuple(_grid([x if x.size else x.astype(int64) for x in vectors], sparse=True))


def _grid(vectors: list[Tensor], sparse: bool) -> Any:
    grids = xp.meshgrid(*vectors, indexing="ij", sparse=sparse, copy=sparse)
    return tuple(grids) if sparse else xp.stack(grids)


def _range(key: slice) -> Tensor:
    """An imaginary step is a number of points, the last of which is the stop."""
    start, step = key.start or 0, 1 if key.step is None else key.step
    if isinstance(step, complex):
        return xp.linspace(start, key.stop, math.floor(abs(step)))  # type: ignore[no-any-return]
    return xp.arange(start, key.stop, step)


class _Grid:
    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            return _range(key)
        ranges = list(map(_range, key))
        dtype = xp.result_type(*ranges)
        return _grid([xp.asarray(x, dtype) for x in ranges], self._sparse)


class _Joiner:
    def __init__(self, join: Callable[[list[Tensor]], Tensor]) -> None:
        self._join = join

    def __getitem__(self, key: Any) -> Tensor:
        items = key if isinstance(key, tuple) else (key,)
        if any(isinstance(item, str) for item in items):
            raise TypeError("r_ and c_ take no directive in a string: use concatenate or stack")
        pieces = [_range(x) if isinstance(x, slice) else x for x in items]
        pieces = [x if isinstance(x, int | float) else as_argument(x) for x in pieces]
        dtype = xp.result_type(*pieces)
        return self._join(beside(*(as_argument(x, dtype) for x in pieces)))


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)
r_ = _Joiner(lambda pieces: xp.concat(list(map(atleast_1d, pieces))))
c_ = _Joiner(lambda pieces: xp.concat([x if x.ndim > 1 else column_stack([x]) for x in pieces], -1))
