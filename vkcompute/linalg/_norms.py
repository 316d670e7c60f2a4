"""Norms of vectors and matrices, and condition numbers."""

import math

from numpy.lib.array_utils import normalize_axis_tuple
from numpy.linalg import LinAlgError

from .. import _array as gpu
from .._array.axes import Axes, chosen_axes
from .._base.dtypes import float32
from .._base.sizes import pinned
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._elimination import solutions
from ._spectra import singular_values
from ._stacks import as_stack, identities, inexact, lengths, raises_at_once, rounded, widened

Order = float | str | None

_MATRIX_ORDERS = (None, "fro", "f", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _extreme(sizes: Tensor, axes: tuple[int, ...], order: float) -> Tensor:
    """The largest for a positive order, or else the smallest. The largest of none is 0."""
    if order < 0:
        return gpu.min(sizes, axis=axes, keepdims=True)
    return (gpu.max if sizes.size else gpu.sum)(sizes, axis=axes, keepdims=True)


def _vector_norms(x: Tensor, axes: tuple[int, ...], order: float) -> Tensor:
    sizes = gpu.abs(x)
    if order == 0:
        return gpu.sum(sizes != 0, axis=axes, dtype=float32, keepdims=True)
    if math.isinf(order):
        return _extreme(sizes, axes, order)
    if order == 1 or (x.size == 0 and order > 0):
        return gpu.sum(sizes, axis=axes, keepdims=True)
    if order == 2:
        return lengths(x, axes)
    unit = _extreme(sizes, axes, order) if x.size else record.constant(1, float32)
    unit = gpu.where(gpu.isfinite(unit) & (unit > 0), unit, 1)
    return unit * gpu.sum((sizes / unit) ** order, axis=axes, keepdims=True) ** (1 / order)


def _matrix_norms(stack: Tensor, order: Order) -> Tensor:
    """As (matrices,)."""
    if order not in _MATRIX_ORDERS:
        raise ValueError(f"a matrix norm's order must be one of {_MATRIX_ORDERS}: got {order!r}")
    if order == "nuc":
        return gpu.sum(singular_values(stack), axis=1)
    if order is None or isinstance(order, str):
        return _vector_norms(stack, (1, 2), 2)[:, 0, 0]
    if abs(order) == 2:
        return _extreme(singular_values(stack), (1,), order)[:, 0]
    return _extreme(gpu.sum(gpu.abs(stack), axis=1 if abs(order) == 1 else 2), (1,), order)[:, 0]


@traced
def vector_norm(
    x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)` along axes, by default all. No power overflows."""
    if isinstance(ord, str):
        raise ValueError(f"a vector norm's order must be a number: got {ord!r}")
    (x,) = inexact("vector_norm", x)
    axes = tuple(chosen_axes(x, axis))
    norms = _vector_norms(widened(x), axes, 2 if ord is None else pinned(ord))
    norms = norms if keepdims else gpu.squeeze(norms, axes)
    return rounded(norms, x.dtype)


@raises_at_once
@traced
def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: Order = "fro") -> Tensor:
    """A norm of each matrix: `"fro"`, `"nuc"`, or plus or minus 1, 2 or infinity."""
    stack, form = as_stack("matrix_norm", x)
    norms = form.restore(_matrix_norms(stack, pinned(ord)))
    return norms[..., None, None] if keepdims else norms


@raises_at_once
@traced
def norm(x: Tensor, ord: Order = None, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """`vector_norm` along one axis, or `matrix_norm` along two. By default, the 2-norm of all."""
    (x,) = inexact("norm", x)
    if axis is None and ord is None:
        return vector_norm(x, keepdims=keepdims)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)  # type: ignore[arg-type]
    if len(axes) != 2:
        raise ValueError(f"norm takes one axis or two: got {axes} of shape {x.shape}")
    norms = matrix_norm(gpu.moveaxis(x, axes, (-2, -1)), ord=ord)
    return gpu.expand_dims(norms, axes) if keepdims else norms


@raises_at_once
@traced
def cond(x: Tensor, p: Order = None) -> Tensor:
    """The norm of each matrix times that of its inverse, by default in the 2-norm."""
    by_values = p in (None, 2, -2)
    stack, form = as_stack("cond", x, square=not by_values)
    if 0 in stack.shape[1:]:
        raise LinAlgError(f"cond is not defined for an empty matrix: got {stack.shape[1:]}")
    if by_values:
        values = singular_values(stack)
        ratio = values[:, -1] / values[:, 0] if p == -2 else values[:, 0] / values[:, -1]
    else:
        inverse = solutions(stack, identities(stack.shape, stack.dtype), is_checked=False)
        is_regular = gpu.all(gpu.isfinite(inverse), axis=(1, 2))
        inverse = gpu.where(is_regular[:, None, None], inverse, 0)
        ratio = _matrix_norms(stack, pinned(p)) * _matrix_norms(inverse, pinned(p))
        ratio = gpu.where(is_regular, ratio, math.nan)
    is_singular = gpu.isnan(ratio) & ~gpu.any(gpu.isnan(stack), axis=(1, 2))
    return form.restore(gpu.where(is_singular, math.inf, ratio))
