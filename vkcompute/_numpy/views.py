"""Other arrangements of the same elements, and questions about them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided as host_strided
from numpy.typing import DTypeLike, NDArray

from .. import _array as xp
from .._array.axes import Axes, slice_along
from .._array.conversion import as_argument, holds_tensors
from .._array.diagonals import diagonal
from .._base.dtypes import DType
from .._base.layout import Layout, Shape, ShapeLike, as_integers, as_shape
from .._tensor.tensor import Tensor
from .operands import ArrayLike

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "diagonal",
    "dsplit",
    "fliplr",
    "flipud",
    "hsplit",
    "isscalar",
    "may_share_memory",
    "ndim",
    "promote_types",
    "ravel",
    "rollaxis",
    "rot90",
    "shape",
    "shares_memory",
    "size",
    "sliding_window_view",
    "split",
    "swapaxes",
    "transpose",
    "trim_zeros",
    "vsplit",
]


def shape(a: ArrayLike) -> Shape:
    """The size of each axis."""
    return as_argument(a).shape if isinstance(a, Tensor) or holds_tensors(a) else np.shape(a)


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: ArrayLike, axis: int | None = None) -> int:
    """The number of elements, or of those along an axis."""
    return math.prod(shape(a)) if axis is None else shape(a)[axis]


def isscalar(element: object) -> bool:
    """Whether it is a number, or a 0-d tensor, which stands in for NumPy's scalars."""
    return element.ndim == 0 if isinstance(element, Tensor) else np.isscalar(element)


def promote_types(type1: DTypeLike, type2: DTypeLike, /) -> DType:
    """`result_type` of two dtypes."""
    return xp.result_type(type1, type2)


def transpose(a: ArrayLike, axes: ShapeLike | None = None) -> Tensor:
    """A view with the axes in the given order, by default reversed."""
    return xp.asarray(a).T if axes is None else xp.permute_dims(a, as_integers(axes))


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Tensor:
    """A view with two axes swapped."""
    x = xp.asarray(a)
    first, second = normalize_axis_tuple((axis1, axis2), x.ndim, allow_duplicate=True)
    return xp.permute_dims(x, [{first: second, second: first}.get(i, i) for i in range(x.ndim)])


def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Tensor:
    """A view with one axis moved to just before the one at `start`."""
    x = xp.asarray(a)
    axis, start = normalize_axis_index(axis, x.ndim), start + x.ndim if start < 0 else start
    return xp.moveaxis(x, axis, normalize_axis_index(start - (axis < start), x.ndim))


def ravel(a: ArrayLike, order: str = "C") -> Tensor:
    """The elements along one axis: a view if they are in that order already, or else a copy."""
    x = xp.asarray(a)
    if order == "K":
        x, order = xp.permute_dims(x, x._layout.memory_order), "C"
    is_in_order = (x.T if order == "F" else x)._layout.is_contiguous
    return xp.reshape(x, -1, order, copy=not is_in_order)


def _with_axes(arrays: Sequence[ArrayLike], *added: tuple[int, ...]) -> Any:
    """`added` has the new axes for each rank that is too low."""
    tensors = map(xp.asarray, arrays)
    views = tuple(xp.expand_dims(x, added[x.ndim]) if x.ndim < len(added) else x for x in tensors)
    return views[0] if len(views) == 1 else views


def atleast_1d(*arys: ArrayLike) -> Any:
    """A view of each with at least one axis."""
    return _with_axes(arys, (0,))


def atleast_2d(*arys: ArrayLike) -> Any:
    """A view of each with at least two axes. A vector becomes a row."""
    return _with_axes(arys, (0, 1), (0,))


def atleast_3d(*arys: ArrayLike) -> Any:
    """A view of each with at least three axes. A matrix gets a last one."""
    return _with_axes(arys, (0, 1, 2), (0, 2), (2,))


def fliplr(m: ArrayLike) -> Tensor:
    """A view with the second axis reversed."""
    return xp.flip(m, 1)


def flipud(m: ArrayLike) -> Tensor:
    """A view with the first axis reversed."""
    return xp.flip(m, 0)


def rot90(m: ArrayLike, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Tensor:
    """A view that is turned `k` quarter turns, from the first of two axes towards the second."""
    x = xp.asarray(m)
    first, second = normalize_axis_tuple(axes, x.ndim)
    flipped = xp.flip(x, [(), (second,), (first, second), (first,)][k % 4])
    return swapaxes(flipped, first, second) if k % 2 else flipped


def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Views between the given indices, or so many views whose sizes differ by at most one."""
    x, numbers = xp.asarray(ary), indices_or_sections
    axis = normalize_axis_index(axis, x.ndim)
    cuts = numbers.tolist() if isinstance(numbers, Tensor) else numbers
    if isscalar(cuts):
        if (count := int(cuts)) <= 0:
            raise ValueError(f"the number of sections must be positive: got {count}")
        length, longer = divmod(x.shape[axis], count)
        cuts = [i * length + min(i, longer) for i in range(1, count)]
    ends = [0, *as_integers(cuts), None]
    return [slice_along(x, axis, *pair) for pair in itertools.pairwise(ends)]


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Views between the given indices, or so many views of one size."""
    pieces = array_split(ary, indices_or_sections, axis)
    if isscalar(indices_or_sections) and pieces[0].shape != pieces[-1].shape:
        raise ValueError(
            f"split: axis {axis} of shape {shape(ary)} has no equal division into {len(pieces)}"
        )
    return pieces


def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the second axis, or the only one."""
    return split(ary, indices_or_sections, int(ndim(ary) > 1))


def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the first of at least two axes."""
    if ndim(ary) < 2:
        raise ValueError(f"vsplit needs at least 2 dimensions: got shape {shape(ary)}")
    return split(ary, indices_or_sections, 0)


def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the third axis."""
    return split(ary, indices_or_sections, 2)


def sliding_window_view(x: ArrayLike, window_shape: ShapeLike, axis: Axes | None = None) -> Tensor:
    """A view of every window, whose axes come last. It is for reading, as the windows overlap."""
    tensor, window = xp.asarray(x), as_shape(window_shape)
    sizes, strides, offset = list(tensor.shape), *tensor._layout[1:]
    axes = range(len(sizes)) if axis is None else normalize_axis_tuple(axis, len(sizes), None, True)
    if len(axes) != len(window):
        raise ValueError(f"a window of shape {window} needs as many axes: got {tuple(axes)}")
    for place, length in zip(axes, window, strict=True):
        if length > sizes[place]:
            raise ValueError(f"a window of shape {window} does not fit in shape {tensor.shape}")
        sizes[place] -= length - 1
    return tensor._view(Layout((*sizes, *window), (*strides, *(strides[a] for a in axes)), offset))


def as_strided(
    x: ArrayLike,
    shape: ShapeLike | None = None,
    strides: ShapeLike | None = None,
    *,
    writeable: bool = True,
) -> Tensor:
    """A view with any strides, in bytes, that stays within the memory that `x` spans."""
    tensor = xp.asarray(x)
    sizes = tensor.shape if shape is None else as_shape(shape)
    steps = tensor.strides if strides is None else as_integers(strides)
    if len(steps) != len(sizes) or any(step % tensor.itemsize for step in steps):
        raise ValueError(f"as_strided: strides {steps} do not suit {tensor.dtype} of shape {sizes}")
    layout = Layout(sizes, tuple(step // tensor.itemsize for step in steps), tensor._layout.offset)
    reach, room = layout.span, tensor._layout.span
    if layout.size and (reach.start < room.start or reach.stop > room.stop):
        raise ValueError(f"as_strided: shape {sizes} with strides {steps} reaches outside x")
    return tensor._view(layout)


def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: Axes | None = None) -> Tensor:
    """A view without the zeros at the front, the back, or both. Eager-only."""
    x, trim = xp.asarray(filt), trim.lower()
    if trim not in ("f", "b", "fb", "bf"):
        raise ValueError(f"trim_zeros: trim must be 'f', 'b' or 'fb': got {trim!r}")
    indices = xp.nonzero(x)
    for place in range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim):
        found = indices[place]
        start = int(found.min()) if found.size and "f" in trim else 0
        stop = 0 if not found.size else int(found.max()) + 1 if "b" in trim else None
        x = slice_along(x, place, start, stop)
    return x


def may_share_memory(a: ArrayLike, b: ArrayLike, /) -> bool:
    """Whether the stretches of memory that two tensors span overlap."""
    return _have_one_storage(a, b) and np.may_share_memory(*_outlines(a, b))


def shares_memory(a: ArrayLike, b: ArrayLike, /) -> bool:
    """Whether two tensors have an element in common."""
    return _have_one_storage(a, b) and np.shares_memory(*_outlines(a, b))


def _have_one_storage(a: ArrayLike, b: ArrayLike) -> bool:
    return isinstance(a, Tensor) and isinstance(b, Tensor) and a._storage is b._storage


def _outlines(a: Tensor, b: Tensor) -> tuple[NDArray[Any], NDArray[Any]]:
    """Arrays of bytes with the tensors' layouts. They have no memory, and must not be read."""
    starts = [x._layout.offset * x.itemsize for x in (a, b)]
    line = host_strided(np.zeros(1, np.uint8), (max(starts) + 1,), (1,))
    one, other = (
        host_strided(line[start:], (*x.shape, x.itemsize), (*x.strides, 1))
        for x, start in zip((a, b), starts, strict=True)
    )
    return one, other
