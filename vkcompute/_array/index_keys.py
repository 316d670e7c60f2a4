"""What the key in `x[key]` selects."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.dtypes import bool_, is_exact
from .._base.layout import Layout, Shape, broadcast_shapes, sliced
from .._base.sizes import as_index
from .._tensor.tensor import Tensor
from .compaction import eager_input, nonzero_indices
from .conversion import as_argument, is_recorded

IndexArray = Tensor | NDArray[Any]
_Item = int | slice | EllipsisType | IndexArray | None
_BASIC_TYPES = frozenset({int, slice, EllipsisType, type(None)})


class Selection(NamedTuple):
    """A key, with its integers, slices and new axes already applied to `view`.

    The arrays index neighbouring axes of the view, from `axis` on. In the result, their broadcast
    shape takes the place of those axes.
    """

    view: Tensor
    arrays: Sequence[IndexArray] = ()
    axis: int = 0

    @property
    def has_only_a_mask(self) -> bool:
        return len(self.arrays) == 1 and self.arrays[0].dtype == bool_

    def indices(self) -> list[IndexArray]:
        """One array of integers for each indexed axis. Those on the host are checked."""
        indices = [i for a in self.arrays for i in (self._nonzero(a) if _is_mask(a) else [a])]
        if 0 in common_shape(indices):
            return [np.zeros(index.shape, np.int32) for index in indices]
        return [
            checked_on_host(index, extent)
            for index, extent in zip(indices, self.view.shape[self.axis :], strict=False)
        ]

    def _nonzero(self, mask: IndexArray) -> Sequence[IndexArray]:
        if isinstance(mask, np.ndarray):
            return np.nonzero(mask)
        if is_recorded(self.view, mask):
            raise TypeError(
                "the shape that a boolean mask selects depends on its values, so it is eager-only: "
                "inside vkcompute.compile and in a sketch, use vkcompute.where or x[mask] = scalar"
            )
        return nonzero_indices(eager_input("nonzero", mask))


def select(x: Tensor, key: Any) -> Selection:
    """NumPy's reading of a key."""
    items = [_as_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    spare = x.ndim - sum(map(_axes_taken, items))
    if spare < 0:
        raise IndexError(f"too many indices: {x.ndim - spare} for a tensor of shape {x.shape}")
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")

    old_axes, offset = zip(x.shape, x._layout.strides, strict=True), x._layout.offset
    axes: list[tuple[int, int]] = []  # sizes and strides
    arrays: list[IndexArray] = []
    indexed: list[int] = []
    for item in items:
        if item is None:
            axes.append((1, 0))
        elif item is Ellipsis:
            axes += [next(old_axes) for _ in range(spare)]
        elif isinstance(item, int):
            size, stride = next(old_axes)
            _check_bounds(item, size)
            offset += (item + size if item < 0 else item) * stride
        elif isinstance(item, slice):
            size, stride = next(old_axes)
            first, count, step = sliced(size, item)
            offset += first * stride if count else 0
            axes.append((count, stride * step if step != 1 and count > 1 else stride))
        else:
            taken = [next(old_axes) for _ in range(_axes_taken(item))]
            if not taken:  # a 0-d mask selects from a new axis
                taken, item = [(1, 0)], item[None]
            if _is_mask(item):
                taken = _under_mask(taken, item.shape)
            arrays.append(item)
            indexed += range(len(axes), len(axes) + len(taken))
            axes += taken
    axes += old_axes
    layout = Layout(tuple([size for size, _ in axes]), tuple([step for _, step in axes]), offset)
    if not arrays:
        return Selection(x._view(layout))

    # Arrays and integers that stand apart in the key put their axes first.
    places = [i for i, item in enumerate(items) if isinstance(item, int | Tensor | np.ndarray)]
    if places[-1] - places[0] < len(places):
        return Selection(x._view(layout), arrays, indexed[0])
    order = [*indexed, *(axis for axis in range(len(axes)) if axis not in indexed)]
    return Selection(x._view(layout.permute(order)), arrays)


def as_index_array(indices: Any) -> IndexArray:
    """Integers or booleans. Those on the host stay there, where they can be checked at once."""
    try:
        array = indices if type(indices) is np.ndarray else as_argument(indices)
    except TypeError as error:
        raise IndexError(f"a {type(indices).__name__} is no valid index: {error}") from None
    if isinstance(indices, list | tuple | range) and array.size == 0:
        return np.zeros(array.shape, np.int64)
    if not is_exact(array.dtype):
        raise IndexError(
            "only integers, slices, `...`, `None` and arrays of integers or booleans are valid "
            f"indices: got {type(indices).__name__} ({array.dtype})"
        )
    return array


def checked_on_host(index: IndexArray, extent: int) -> IndexArray:
    if isinstance(index, np.ndarray) and index.size:
        _check_bounds(int(index.min()), extent)
        _check_bounds(int(index.max()), extent)
    return index


def common_shape(indices: Sequence[IndexArray]) -> Shape:
    try:
        return broadcast_shapes(*(index.shape for index in indices))
    except ValueError:
        shapes = " ".join(str(index.shape) for index in indices)
        raise IndexError(f"index arrays of shapes {shapes} cannot be broadcast together") from None


def _as_item(item: Any) -> _Item:
    if type(item) in _BASIC_TYPES:
        return item  # type: ignore[no-any-return]
    if hasattr(item, "__index__") and not hasattr(item, "__len__") and not isinstance(item, bool):
        return as_index(item)
    return as_index_array(item)


def _is_mask(array: IndexArray) -> bool:
    return array.dtype == bool_


def _under_mask(axes: list[tuple[int, int]], shape: Shape) -> list[tuple[int, int]]:
    """A mask's size of 0 matches any axis, and selects none of it."""
    sizes = tuple(size for size, _ in axes)
    if any(given not in (size, 0) for given, size in zip(shape, sizes, strict=True)):
        raise IndexError(f"a mask of shape {shape} does not match axes of {sizes}")
    return [(given, stride) for given, (_, stride) in zip(shape, axes, strict=True)]


def _axes_taken(item: _Item) -> int:
    if item is None or item is Ellipsis:
        return 0
    return 1 if isinstance(item, int | slice) or not _is_mask(item) else item.ndim


def _check_bounds(index: int, extent: int) -> None:
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of bounds for an axis of size {extent}")
