"""Products that are `matmul` or `multiply` with other axes."""

from numpy.typing import DTypeLike

from .. import _array as xp
from .. import linalg
from .._array.diagonals import diagonal
from .._array.outputs import stored
from .._array.padding import padded
from .._array.promotion import as_tensor
from .._base.dtypes import is_complex
from .._tensor.tensor import Tensor
from .._tracing.calls import traced
from .operands import ArrayLike, flat

__all__ = ["cross", "dot", "inner", "kron", "matvec", "outer", "trace", "vdot", "vecmat"]


@traced
def dot(a: ArrayLike, b: ArrayLike, out: Tensor | None = None) -> Tensor:
    """Sums of products over the last axis of `a` and the last but one, or only one, of `b`."""
    x, y = as_tensor(a), as_tensor(b)
    if x.ndim == 0 or y.ndim == 0:
        return stored("dot", x * y, out)
    if x.shape[-1] != y.shape[-min(y.ndim, 2)]:
        raise ValueError(f"dot: inner sizes differ: a is {x.shape}, b is {y.shape}")
    return stored("dot", x @ y if y.ndim <= 2 else xp.tensordot(x, y, ([-1], [-2])), out)


@traced
def vdot(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The dot product of all elements, with those of `a` conjugated."""
    return xp.vecdot(flat(a), flat(b))


@traced
def inner(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """Sums of products over the last axes of both."""
    x, y = as_tensor(a), as_tensor(b)
    return x * y if x.ndim == 0 or y.ndim == 0 else xp.tensordot(x, y, ([-1], [-1]))


@traced
def kron(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Kronecker's product: a block for each element of `a`, which is `b` times that element."""
    x, y = as_tensor(a), as_tensor(b)
    rank = max(x.ndim, y.ndim)
    x, y = (z[(None,) * (rank - z.ndim)] for z in (x, y))
    blocks = xp.tile(y, x.shape)
    for axis, size in enumerate(y.shape):
        x = xp.repeat(x, size, axis)
    return x * blocks


@traced
def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Tensor:
    """Cross products of vectors of 3 elements, or of 2. Of two with 2, only the third element."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = xp.moveaxis(as_tensor(a), axisa, -1), xp.moveaxis(as_tensor(b), axisb, -1)
    if x.shape[-1] == y.shape[-1] == 2:
        return x[..., 0] * y[..., 1] - x[..., 1] * y[..., 0]
    x, y = (padded(z, [(0, 0)] * (z.ndim - 1) + [(0, int(z.shape[-1] == 2))]) for z in (x, y))
    return xp.moveaxis(linalg.cross(x, y), -1, axisc)


@traced
def outer(a: ArrayLike, b: ArrayLike, out: Tensor | None = None) -> Tensor:
    """The product of each element of `a` with each of `b`, as a matrix."""
    return xp.multiply(flat(a)[:, None], flat(b), out)


@traced
def matvec(x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Matrices times vectors. The other axes broadcast."""
    matrices, vectors = _checked("matvec", x1, x2)
    return stored("matvec", (matrices @ vectors[..., None])[..., 0], out)


@traced
def vecmat(x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Vectors, conjugated, times matrices. The other axes broadcast."""
    matrices, vectors = _checked("vecmat", x2, x1)
    rows = xp.conj(vectors) if is_complex(vectors.dtype) else vectors
    return stored("vecmat", (rows[..., None, :] @ matrices)[..., 0, :], out)


def _checked(name: str, matrices: ArrayLike, vectors: ArrayLike) -> tuple[Tensor, Tensor]:
    a, b = as_tensor(matrices), as_tensor(vectors)
    if a.ndim < 2 or b.ndim < 1:
        raise ValueError(f"{name} takes matrices and vectors: got shapes {a.shape} and {b.shape}")
    return a, b


@traced
def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The sum along a diagonal."""
    return xp.sum(diagonal(as_tensor(a), offset, axis1, axis2), -1, dtype, out=out)
