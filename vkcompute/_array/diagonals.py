"""The diagonals of matrices, as views."""

from numpy.lib.array_utils import normalize_axis_tuple

from .._base.layout import Layout
from .._base.sizes import as_index, larger, smaller
from .._tensor.tensor import Tensor
from .conversion import asarray


def diagonal(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A view of the diagonal of two axes, which takes their place as the last axis."""
    x, offset = asarray(a), as_index(offset)
    if x.ndim < 2:
        raise ValueError(f"a diagonal needs at least 2 dimensions: got shape {x.shape}")
    pair = normalize_axis_tuple((axis1, axis2), x.ndim)
    layout = x._layout.permute([*(axis for axis in range(x.ndim) if axis not in pair), *pair])
    layout = layout.slice_axis(-1 if offset > 0 else -2, slice(larger(offset, -offset), None))
    (*shape, rows, columns), (*strides, down, right), start = layout
    return x._view(Layout((*shape, smaller(rows, columns)), (*strides, down + right), start))
