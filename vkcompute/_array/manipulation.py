"""The same elements in another arrangement. These are views wherever NumPy's are."""

import math
from collections.abc import Sequence

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._base.layout import Layout, ShapeLike, as_integers, as_shape, broadcast_shapes
from .._tensor.tensor import Tensor
from .axes import Axes, chosen_axes
from .conversion import asarray, packed

__all__ = [
    "broadcast_arrays",
    "broadcast_to",
    "expand_dims",
    "flip",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "reshape",
    "squeeze",
    "unstack",
]


def broadcast_to(x: Tensor, /, shape: ShapeLike) -> Tensor:
    """A read-only view that repeats `x`."""
    x = asarray(x)
    return x._view(x._layout.broadcast_to(as_shape(shape)))


def broadcast_arrays(*arrays: Tensor) -> list[Tensor]:
    """Views of the tensors, all broadcast to one shape."""
    device = next((x.device for x in arrays if isinstance(x, Tensor)), None)
    tensors = [x if isinstance(x, Tensor) else asarray(x, device=device) for x in arrays]
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return [broadcast_to(x, shape) for x in tensors]


def expand_dims(x: Tensor, /, axis: Axes = 0) -> Tensor:
    """A view with new axes of size 1, at these positions of the result."""
    x = asarray(x)
    rank = x.ndim + (len(as_integers(axis)))
    added, sizes = normalize_axis_tuple(axis, rank), iter(x.shape)
    return reshape(x, [1 if place in added else next(sizes) for place in range(rank)])


def squeeze(x: Tensor, /, axis: Axes | None = None) -> Tensor:
    """A view without the given axes of size 1, by default without all of them."""
    x = asarray(x)
    units = [place for place, size in enumerate(x.shape) if size == 1]
    dropped = units if axis is None else chosen_axes(x, axis)
    if not set(dropped) <= set(units):
        raise ValueError(f"squeeze: axis {axis} of shape {x.shape} does not have size 1")
    return x._view(x._layout.permute([place for place in range(x.ndim) if place not in dropped]))


def flip(x: Tensor, /, axis: Axes | None = None) -> Tensor:
    """A view with the given axes reversed, by default all of them."""
    x = asarray(x)
    layout = x._layout
    for place in chosen_axes(x, axis):
        layout = layout.slice_axis(place, slice(None, None, -1))
    return x._view(layout)


def unstack(x: Tensor, /, axis: int = 0) -> tuple[Tensor, ...]:
    """One view for each position along an axis."""
    x = asarray(x)
    return tuple(moveaxis(x, normalize_axis_index(axis, x.ndim), 0))


def permute_dims(x: Tensor, /, axes: Sequence[int]) -> Tensor:
    """A view with the axes in the given order."""
    x = asarray(x)
    if len(axes) != x.ndim:
        raise ValueError(f"permute_dims: axes {tuple(axes)} do not match shape {x.shape}")
    return x._view(x._layout.permute(normalize_axis_tuple(tuple(axes), x.ndim, "axes")))


def matrix_transpose(x: Tensor, /) -> Tensor:
    """A view with the last two axes swapped."""
    x = asarray(x)
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose needs at least 2 dimensions: got shape {x.shape}")
    return x._view(x._layout.permute((*range(x.ndim - 2), -1, -2)))


def moveaxis(x: Tensor, /, source: Axes, destination: Axes) -> Tensor:
    """A view with some axes moved, and the others in their old order."""
    x = asarray(x)
    sources = normalize_axis_tuple(source, x.ndim, "source")
    destinations = normalize_axis_tuple(destination, x.ndim, "destination")
    if len(sources) != len(destinations):
        raise ValueError(f"moveaxis: {source} and {destination} name unequally many axes")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(place, axis)
    return x._view(x._layout.permute(order))


def as_rows(x: Tensor, axis: int) -> Tensor:
    """A view with `axis` last. A 0-d tensor counts as one row of one element."""
    x = reshape(x, x.shape or (1,))
    return moveaxis(x, normalize_axis_index(axis, x.ndim), -1)


def is_column_major(order: str) -> bool:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F': got {order!r}")
    return order == "F"


def reshape(
    x: Tensor, /, shape: ShapeLike, order: str = "C", *, copy: bool | None = None
) -> Tensor:
    """A view if the strides allow one, or else a copy. One size may be -1."""
    x = asarray(x)
    wanted = as_integers(shape)
    if is_column_major(order):
        return reshape(x.T, wanted[::-1], copy=copy).T
    known = math.prod(size for size in wanted if size != -1)
    sizes = tuple(x.size // known if size == -1 and known else size for size in wanted)
    if wanted.count(-1) > 1 or any(size < 0 for size in sizes) or math.prod(sizes) != x.size:
        raise ValueError(f"cannot reshape a tensor of shape {x.shape} into shape {wanted}")
    layout = None if copy else x._layout.reshape(sizes)
    if layout is not None:
        return x._view(layout)
    if copy is False:
        raise ValueError(f"reshape: strides {x._layout.strides} allow no view of shape {sizes}")
    return packed(x)._view(Layout.contiguous(sizes))
