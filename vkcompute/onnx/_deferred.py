"""Large constants, which a load holds on the host one at a time."""

import math
import mmap
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._base.layout import Shape

LARGEST_KEPT_BYTES = 16 << 10
"""A larger constant is deferred."""
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Deferred:
    """A constant that is read or computed whenever `np.asarray` asks for it, and is not kept."""

    shape: Shape
    dtype: np.dtype[Any]
    make: Callable[[], NDArray[Any]]
    source: Hashable
    """Constants with equal sources are views of the same values."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.make(), dtype, copy=copy)


def owner_of(array: NDArray[Any]) -> NDArray[Any]:
    """The array of which this one is a view, or else itself."""
    return owner_of(array.base) if isinstance(array.base, np.ndarray) else array


def without_repeats(array: NDArray[Any]) -> NDArray[Any]:
    """A broadcast's distinct elements."""
    return array[(*(slice(None if step else 1) for step in array.strides), ...)]


def detached(array: NDArray[Any]) -> NDArray[Any]:
    """The same values in the same order, keeping neither a file nor a larger array alive."""
    owner, distinct = owner_of(array), without_repeats(array)
    if owner.flags.owndata and owner.nbytes <= max(distinct.nbytes, LARGEST_KEPT_BYTES):
        return array
    return np.broadcast_to(distinct.copy("K"), array.shape)


def row_blocks(array: NDArray[Any]) -> Iterator[slice]:
    """Slices of the first axis. Of a mapped file, only the current one takes up memory."""
    mapping = getattr(owner_of(array).base, "obj", None)
    step = max(len(array) * _BLOCK_BYTES // max(array.nbytes, 1), 1)
    for start in range(0, len(array), step):
        yield slice(start, start + step)
        if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)


def pieces(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """The elements in memory order, for a pass that needs little memory."""
    flat = array.ravel("K")
    return (flat[rows] for rows in row_blocks(flat))


def copy_in_blocks(target: NDArray[Any], source: NDArray[Any]) -> NDArray[Any]:
    """Returns `target`."""
    to, origin = np.atleast_1d(target.squeeze(), source.squeeze())
    for rows in row_blocks(origin):
        to[rows] = origin[rows]
    return target
