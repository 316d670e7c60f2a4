"""Eigenvalues of Hermitian matrices and singular values, by Jacobi's rotations."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _array as gpu
from .._array.diagonals import diagonal
from .._array.sorting import at_columns, sorting_columns
from .._base.dtypes import float32
from .._base.sizes import smaller
from .._kernels.linalg.jacobi import Jacobi, padded_size
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._householder import factored
from ._stacks import (
    adjoint,
    as_stack,
    identities,
    largest,
    lengths,
    padded,
    past_diagonal,
    raises_at_once,
    rows_at,
    shift_to_one,
    shifted,
)


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def _rotated(a: Tensor, *, is_two_sided: bool, needs_rotation: bool) -> tuple[Tensor, Tensor]:
    """A square stack after Jacobi's method, and the rotation's adjoint, or else no columns."""
    count, size, _ = a.shape
    full = padded_size(size)
    state = padded(a, full, full)
    if needs_rotation:
        state = gpu.concat([state, identities((count, full, full), a.dtype)], axis=2)
    state = record.primitive(Jacobi(is_two_sided), a.dtype, state.shape, state)
    return state[:, :size, :size], state[:, :size, full : full + size]


def from_lower_triangle(a: Tensor) -> Tensor:
    """The matrices that have this lower triangle."""
    past = past_diagonal(a)
    return gpu.where(past < 0, a, gpu.where(past == 0, gpu.real(a), adjoint(a)))


def _eigen(name: str, a: Tensor, triangle: str, *, needs_vectors: bool) -> EighResult:
    if triangle.upper() not in ("L", "U"):
        raise ValueError(f"{name}: UPLO must be 'L' or 'U': got {triangle!r}")
    stack, form = as_stack(name, a, square=True)
    if stack.size == 0:
        values, vectors = record.uninitialized(stack.shape[:2], float32), record.copy(stack)
    else:
        stack = from_lower_triangle(stack if triangle.upper() == "L" else adjoint(stack))
        shift = shift_to_one(largest(stack, axis=(1, 2)))
        stack = shifted(stack, shift)
        stack, rotation = _rotated(stack, is_two_sided=True, needs_rotation=needs_vectors)
        values = shifted(gpu.real(diagonal(stack, 0, 1, 2)), -shift[:, 0])
        order = sorting_columns(values)
        values, vectors = at_columns(values, order), adjoint(rows_at(rotation, order))
    return EighResult(form.restore(values), form.restore(vectors))


@raises_at_once
@traced
def eigh(a: Tensor, UPLO: str = "L") -> EighResult:
    """The ascending eigenvalues of each Hermitian matrix, and its eigenvectors as columns.

    Only the lower triangle is read, or with `UPLO="U"` the upper one.
    """
    return _eigen("eigh", a, UPLO, needs_vectors=True)


@raises_at_once
@traced
def eigvalsh(a: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of `eigh`."""
    return _eigen("eigvalsh", a, UPLO, needs_vectors=False).eigenvalues


class Singular(NamedTuple):
    """A tall stack as `q_times(left) * values @ right`."""

    q_times: Callable[[Tensor], Tensor]
    left: Tensor
    values: Tensor
    right: Tensor
    """Rows of unit length. That of a value which is mere rounding may point anywhere, or be 0."""


def decomposed(a: Tensor, *, needs_vectors: bool = True, needs_all_of_q: bool = False) -> Singular:
    """Of a stack that is neither wide nor empty.

    With the largest columns first, R's rows tend to shrink, and then take few sweeps.
    """
    sizes = largest(a, axis=1)
    shift = shift_to_one(gpu.max(sizes, axis=2, keepdims=True))
    by_size = sorting_columns(sizes[:, 0], descending=True)
    r, q_times = factored(shifted(rows_at(a.mT, by_size).mT, shift), needs_all_of_q=needs_all_of_q)
    r = rows_at(r.mT, sorting_columns(by_size)).mT
    rows, rotation = _rotated(r, is_two_sided=False, needs_rotation=needs_vectors)
    values = lengths(rows, axis=2)[:, :, 0]
    order = sorting_columns(values, descending=True)
    values = at_columns(values, order)
    right = rows_at(rows, order) / gpu.where(values == 0, 1, values)[:, :, None]
    left = adjoint(rows_at(rotation, order))
    return Singular(q_times, left, shifted(values, -shift[:, 0]), right)


def singular_values(a: Tensor) -> Tensor:
    """Of any stack."""
    count, rows, columns = a.shape
    if a.size == 0:
        return record.uninitialized((count, smaller(rows, columns)), float32)
    return decomposed(a.mT if rows < columns else a, needs_vectors=False).values


def _orthonormal(rows: Tensor) -> Tensor:
    """Rows that are orthonormal already stay, and later ones are made so."""
    r, q_times = factored(adjoint(rows))
    signs = gpu.where(gpu.real(diagonal(r, 0, 1, 2)) < 0, -1.0, 1.0)
    return adjoint(q_times(identities(rows.shape, rows.dtype) * signs[:, None]))


def _svd(a: Tensor, is_full: bool) -> SVDResult:
    count, rows, columns = a.shape
    if rows < columns:
        v, s, uh = _svd(adjoint(a), is_full)
        return SVDResult(adjoint(uh), s, adjoint(v))
    inner = rows if is_full else columns
    if a.size == 0:
        u, vh = (
            identities((count, *shape), a.dtype) for shape in ((rows, inner), (columns, columns))
        )
        return SVDResult(record.copy(u), singular_values(a), record.copy(vh))
    q_times, left, values, right = decomposed(a, needs_all_of_q=inner > columns)
    if inner > columns:
        is_added = record.axis_coordinates((inner, inner), 0) >= columns
        left = gpu.where(is_added, gpu.eye(inner), padded(left, inner, inner))
    return SVDResult(q_times(left), values, _orthonormal(right))


@raises_at_once
@traced
def svd(
    a: Tensor, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """`(U, S, Vh)` with `a == U * S @ Vh`, orthonormal vectors, and descending S.

    U and Vh are square if `full_matrices`. Without `compute_uv`, it gives only S. If `hermitian`,
    only the lower triangle is read.
    """
    stack, form = as_stack("svd", a, square=hermitian)
    stack = from_lower_triangle(stack) if hermitian else stack
    if not compute_uv:
        return form.restore(singular_values(stack))
    return SVDResult(*map(form.restore, _svd(stack, full_matrices)))


@raises_at_once
@traced
def svdvals(x: Tensor, /) -> Tensor:
    """The singular values of each matrix, in descending order."""
    stack, form = as_stack("svdvals", x)
    return form.restore(singular_values(stack))
