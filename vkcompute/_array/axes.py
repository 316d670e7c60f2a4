"""What functions that work along axes share."""

from collections.abc import Sequence

from numpy.lib.array_utils import normalize_axis_tuple

from .._base.layout import Shape
from .._tensor.tensor import Symbolic, Tensor

Axes = int | Sequence[int]


def chosen_axes(x: Tensor, axis: Axes | None) -> tuple[int, ...]:
    """Counted from the front. `None` means all of them."""
    if isinstance(axis, Tensor) and isinstance(axis._storage, Symbolic):
        raise TypeError("axis must be an integer or a tuple of them: got a tensor or an array")
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    """The shape with another size on one axis."""
    sizes = list(shape)
    sizes[axis] = length
    return tuple(sizes)


def slice_along(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return x._view(x._layout.slice_axis(axis, slice(start, stop)))
