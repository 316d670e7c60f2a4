"""What rests on dropping small singular values: rank, the pseudo-inverse and least squares."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from .. import _array as gpu
from .._array.conversion import is_recorded
from .._array.promotion import Operand, as_tensor, filled
from .._base.dtypes import DType, float32, float_limits, int32, int64, is_complex
from .._base.sizes import larger, pinned
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._spectra import decomposed, from_lower_triangle, singular_values
from ._stacks import Form, adjoint, as_stack, inexact, lengths, raises_at_once, widened

_EPSILON = float(np.finfo(float32).eps)
_LEAST_RELIABLE = 1e-12  # as a share of the largest singular value
_NOT_GIVEN: Any = "not given"


class _Inverse(NamedTuple):
    """The pseudo-inverse of a stack, as `v * reciprocals @ uh`."""

    v: Tensor
    reciprocals: Tensor
    uh: Tensor
    values: Tensor
    rank: Tensor

    @staticmethod
    def of(a: Tensor, cutoff: Operand) -> "_Inverse":
        """It drops the values up to `cutoff` times the largest, and those that rounding made."""
        count, rows, columns = a.shape
        if rows < columns:
            u, reciprocals, vh, values, rank = _Inverse.of(adjoint(a), cutoff)
            return _Inverse(adjoint(vh), reciprocals, adjoint(u), values, rank)
        if a.size == 0:
            v, values = record.uninitialized((count, columns, columns), a.dtype), singular_values(a)
            return _Inverse(v, values, a.mT, values, filled((count,), 0, int32))
        q_times, left, values, right = decomposed(a)
        # Each column is rounded in proportion to its own length. So a value is as uncertain as
        # the columns that its vector combines are long, however long the others are.
        uncertainty = _EPSILON * lengths(right * lengths(a, axis=1), axis=2)[:, :, 0]
        is_kept = values > uncertainty * (4 + 2 * math.sqrt(pinned(columns)))
        is_kept &= values > gpu.maximum(cutoff, _LEAST_RELIABLE) * values[:, :1]
        reciprocals = gpu.where(is_kept, 1 / values, 0)
        rank = gpu.sum(is_kept, axis=1, dtype=int32)
        return _Inverse(adjoint(right), reciprocals, adjoint(q_times(left)), values, rank)

    def times(self, b: Tensor) -> Tensor:
        return self.v @ (self.reciprocals[:, :, None] * (self.uh @ b))


def _for_each(threshold: Operand, form: Form) -> Tensor:
    """As a column, with a row for each matrix."""
    spread = gpu.broadcast_to(as_tensor(threshold, float32), form.batch)
    return gpu.reshape(spread, (math.prod(form.batch), 1))


def _standard_tolerance(stack: Tensor, dtype: DType) -> float:
    epsilon = _EPSILON if is_complex(dtype) else float(float_limits(dtype).eps)
    return larger(*stack.shape[1:]) * epsilon


@raises_at_once
@traced
def matrix_rank(
    A: Tensor,
    tol: Operand | None = None,
    hermitian: bool = False,
    *,
    rtol: Operand | None = None,
) -> Tensor:
    """How many singular values are above `tol`, or above `rtol` times the largest.

    By default `rtol` is the dtype's epsilon times the number of rows or columns, if those are more.
    """
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank takes tol or rtol, but not both")
    if (matrices := as_tensor(A)).ndim < 2:
        return record.cast(gpu.any(matrices != 0), int64)
    stack, form = as_stack("matrix_rank", matrices, square=hermitian)
    values = singular_values(from_lower_triangle(stack) if hermitian else stack)
    if tol is None:
        share = _standard_tolerance(stack, form.dtype) if rtol is None else rtol
        threshold = _for_each(share, form) * values[:, :1]
    else:
        threshold = _for_each(tol, form)
    return gpu.reshape(gpu.count_nonzero(values > threshold, axis=1), form.batch)


@raises_at_once
@traced
def pinv(
    a: Tensor,
    rcond: Operand | None = None,
    hermitian: bool = False,
    *,
    rtol: Operand | None = _NOT_GIVEN,
) -> Tensor:
    """The pseudo-inverse of each matrix.

    Singular values count as zero up to `rcond` or `rtol` times the largest, and wherever rounding
    could explain them. `rtol=None` means the default of `matrix_rank`.
    """
    stack, form = as_stack("pinv", a, square=hermitian)
    if isinstance(rtol, str):
        rtol = 0.0 if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("pinv takes rcond or rtol, but not both")
    cutoff = _for_each(_standard_tolerance(stack, form.dtype) if rtol is None else rtol, form)
    inverse = _Inverse.of(from_lower_triangle(stack) if hermitian else stack, cutoff)
    return form.restore(inverse.v * inverse.reciprocals[:, None] @ inverse.uh)


def lstsq(
    a: Tensor, b: Tensor, rcond: float | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`(x, residuals, rank, singular values)`, with the shortest x that minimizes `|a @ x - b|`.

    Singular values count as zero as in `pinv`. The residuals are sums of squares. They are empty
    unless `a` is tall and, in an eager call, of full rank.
    """
    x, residuals, rank, values = _lstsq(a, b, rcond or 0.0)
    if not is_recorded(rank) and rank.item() < x.shape[0]:  # the read also raises a fault
        residuals = residuals[:0]
    return x, residuals, rank, values


@traced
def _lstsq(a: Tensor, b: Tensor, cutoff: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    a, b = inexact("lstsq", a, b)
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise LinAlgError(
            "lstsq needs a matrix, and a vector or matrix with as many rows: "
            f"a is {a.shape}, b is {b.shape}"
        )
    form = Form((), a.dtype)
    stack, sides = widened(a)[None], widened(b[:, None] if b.ndim == 1 else b)[None]
    inverse = _Inverse.of(stack, cutoff)
    x = inverse.times(sides)
    # One step of refinement takes out the error that columns of unlike lengths leave.
    x = x + inverse.times(sides - stack @ x)
    residuals = gpu.sum(gpu.square(gpu.abs(sides - stack @ x)), axis=1)
    return (
        form.restore(x[:, :, 0] if b.ndim == 1 else x),
        form.restore(residuals if a.shape[0] > a.shape[1] else residuals[:, :0]),
        inverse.rank[0],
        form.restore(inverse.values),
    )
