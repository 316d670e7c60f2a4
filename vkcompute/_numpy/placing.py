"""Choosing elements, and writing them in place."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _array as xp
from .._array.conversion import as_argument
from .._array.diagonals import diagonal
from .._array.index_keys import as_index_array, checked_on_host
from .._array.indexing import brought_in_range
from .._array.outputs import stored
from .._array.promotion import as_tensor, common_dtype, promote
from .._base.dtypes import bool_, int64, is_exact
from .._tensor.tensor import Tensor
from .._tracing.calls import traced
from .operands import ArrayLike, along, counter, flat
from .positions import flatnonzero, in_range, unravel_index
from .stacking import resize

__all__ = [
    "choose",
    "compress",
    "copyto",
    "extract",
    "fill_diagonal",
    "place",
    "put",
    "put_along_axis",
    "putmask",
    "select",
]


def _comparison(function: Callable[..., Tensor]) -> Any:
    return lambda self, other: function(self[:], other[:] if isinstance(other, Flat) else other)


class Flat:
    """`x.flat`"""

    __eq__, __ne__ = _comparison(xp.equal), _comparison(xp.not_equal)
    __lt__, __le__ = _comparison(xp.less), _comparison(xp.less_equal)
    __gt__, __ge__ = _comparison(xp.greater), _comparison(xp.greater_equal)

    def __init__(self, x: Tensor) -> None:
        self._x = x
        self._rest: Iterator[Tensor] | None = None

    def __len__(self) -> int:
        return self._x.size

    def __iter__(self) -> Iterator[Tensor]:
        return self

    def __next__(self) -> Tensor:
        if self._rest is None:
            self._rest = iter(self[:])
        return next(self._rest)

    def copy(self) -> Tensor:
        return self[:]

    def __getitem__(self, key: Any) -> Tensor:
        return xp.reshape(self._x, -1)[key].copy()

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        if isinstance(key, slice):
            key = xp.arange(*key.indices(self._x.size), device=self._x.device)
        indices = as_index_array(key)
        put(self._x, indices.nonzero()[0] if indices.dtype == bool_ else indices, values)


@traced
def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: Any = 0
) -> Tensor:
    """For each element, the choice of the first condition that holds."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(f"select: got {len(choicelist)} choices for {len(condlist)} conditions")
    result, *choices = promote(default, *choicelist)
    for condition, choice in reversed([*zip(map(as_tensor, condlist), choices, strict=True)]):
        if condition.dtype != bool_:
            raise TypeError(f"select: the conditions must be bools: got {condition.dtype}")
        result = xp.where(condition, choice, result)
    return result


@traced
def choose(
    a: ArrayLike, choices: ArrayLike, out: Tensor | None = None, mode: str = "raise"
) -> Tensor:
    """For each element, the choice that `a` names."""
    index = as_tensor(a)
    if not is_exact(index.dtype):
        raise TypeError(f"choose: a must hold integers: got {index.dtype}")
    if not isinstance(choices, Tensor):
        choices = xp.stack(xp.broadcast_arrays(*promote(*choices)))
    index = in_range(brought_in_range(index, len(choices), mode), len(choices))
    rank = max(index.ndim + 1, choices.ndim)
    table = choices[(slice(None), *[None] * (rank - choices.ndim))]
    return stored(
        "choose", xp.take_along_axis(table, index[(None,) * (rank - index.ndim)], 0)[0], out
    )


def compress(
    condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Tensor | None = None
) -> Tensor:
    """The slices along an axis where a vector is true. With that in a tensor, it is eager-only."""
    mask = as_argument(condition)
    if mask.ndim != 1:
        raise ValueError(f"compress: the condition must be a vector: got shape {mask.shape}")
    indices: Any = flatnonzero(mask) if isinstance(mask, Tensor) else np.flatnonzero(mask)
    return xp.take(a, indices, axis, out)


def extract(condition: ArrayLike, arr: ArrayLike) -> Tensor:
    """`compress`, with both flattened."""
    return compress(as_argument(condition).reshape(-1), arr)


def _target(name: str, a: Any) -> Tensor:
    if not isinstance(a, Tensor):
        raise TypeError(f"{name} writes into a tensor: got {type(a).__name__}")
    return a


@traced
def copyto(
    dst: Tensor, src: ArrayLike, casting: str = "same_kind", where: ArrayLike = True
) -> None:
    """Write `src` into `dst`, where `where` holds."""
    is_weak = isinstance(src, int | float)
    values = as_tensor(src, common_dtype(_target("copyto", dst), src) if is_weak else None)
    stored("copyto", xp.broadcast_to(values, dst.shape), dst, casting, where)


def put(a: Tensor, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    """`a.flat[ind] = v`, with the values repeated if they are too few."""
    indices = brought_in_range(as_index_array(ind), _target("put", a).size, mode)
    _put(a, checked_on_host(indices, a.size), as_argument(v, a.dtype))


@traced
def _put(x: Tensor, indices: Any, values: Any) -> None:
    if values.size:
        positions = as_tensor(flat(indices), int64)
        elements = x if x.ndim else x[None]
        key = unravel_index(xp.where(positions < 0, positions + x.size, positions), elements.shape)
        elements[key] = values.reshape(()) if values.size == 1 else resize(values, positions.size)


@traced
def put_along_axis(arr: Tensor, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Write to the elements that `take_along_axis` reads."""
    x, index = _target("put_along_axis", arr), as_tensor(indices)
    if index.ndim != (1 if axis is None else x.ndim):
        raise ValueError(f"put_along_axis: indices of shape {index.shape} do not suit {x.shape}")
    if axis is None:
        return put(x, index, xp.broadcast_to(as_tensor(values, x.dtype), index.shape))
    key = [along(counter(size), place, x.ndim) for place, size in enumerate(x.shape)]
    key[normalize_axis_index(axis, x.ndim)] = index
    x[tuple(key)] = values
    return None


def _mask_for(name: str, x: Tensor, mask: ArrayLike) -> Tensor:
    bools = as_tensor(mask, bool_)
    if bools.size != _target(name, x).size:
        raise ValueError(f"{name}: a mask of shape {bools.shape} does not suit shape {x.shape}")
    return xp.reshape(bools, x.shape)


@traced
def putmask(a: Tensor, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Where the mask holds, write what `values`, repeated to the size of `a`, has there."""
    bools, new = _mask_for("putmask", a, mask), as_tensor(values, a.dtype)
    if new.size:
        stored("putmask", resize(new, a.shape), a, where=bools)


@traced
def place(arr: Tensor, mask: ArrayLike, vals: ArrayLike) -> None:
    """Where the mask holds, write one value after another, starting again when they run out."""
    bools, new = _mask_for("place", arr, mask), flat(as_tensor(vals, arr.dtype))
    if new.size == 0:
        raise ValueError("place: there are no values")
    turns = (xp.cumulative_sum(flat(bools)) - 1) % new.size
    stored("place", xp.reshape(new[turns], arr.shape), arr, where=bools)


@traced
def fill_diagonal(a: Tensor, val: ArrayLike, wrap: bool = False) -> None:
    """Write to the main diagonal, with the values repeated if they are too few."""
    line, values = _target("fill_diagonal", a), as_tensor(val, a.dtype)
    if a.ndim < 2 or (a.ndim > 2 and any(size != a.shape[0] for size in a.shape)):
        raise ValueError(f"fill_diagonal takes a matrix, or axes of one size: got shape {a.shape}")
    if wrap and a.ndim == 2:
        Flat(a)[:: a.shape[1] + 1] = values
    elif values.size:
        while line.ndim > 1:
            line = diagonal(line)
        line[...] = resize(values, line.size)
