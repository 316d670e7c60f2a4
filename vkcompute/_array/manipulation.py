"""The same elements in another arrangement. These are views wherever NumPy's are."""

import math
import operator
from collections.abc import Iterable, Sequence

from numpy.lib.array_utils import normalize_axis_tuple

from .._layout import Layout, ShapeLike, as_shape
from .._tensor import Tensor
from .conversion import asarray, packed

__all__ = ["broadcast_to", "matrix_transpose", "moveaxis", "permute_dims", "reshape"]


def broadcast_to(x: Tensor, /, shape: ShapeLike) -> Tensor:
    """A read-only view that repeats `x`."""
    x = asarray(x)
    return x._view(x._layout.broadcast_to(as_shape(shape)))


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
    return moveaxis(x, -1, -2)


def moveaxis(x: Tensor, source: int | Sequence[int], destination: int | Sequence[int], /) -> Tensor:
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


def reshape(x: Tensor, /, shape: ShapeLike, *, copy: bool | None = None) -> Tensor:
    """A view if the strides allow one, or else a copy. One size may be -1."""
    x = asarray(x)
    wanted = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    known = math.prod(size for size in wanted if size != -1)
    sizes = tuple(x.size // known if size == -1 and known else size for size in wanted)
    if wanted.count(-1) > 1 or min(sizes, default=0) < 0 or math.prod(sizes) != x.size:
        raise ValueError(f"cannot reshape a tensor of shape {x.shape} into shape {wanted}")
    layout = None if copy else x._layout.reshape(sizes)
    if layout is not None:
        return x._view(layout)
    if copy is False:
        raise ValueError(f"reshape: strides {x._layout.strides} allow no view of shape {sizes}")
    return packed(x)._view(Layout.contiguous(sizes))
