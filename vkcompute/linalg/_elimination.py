"""Gaussian elimination and Cholesky's factorization, a panel of columns at a time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from numpy.linalg import LinAlgError

from .. import _array as gpu
from .._array.diagonals import diagonal
from .._array.promotion import filled
from .._base.dtypes import int32, is_complex, uint32
from .._base.integers import ceil_divide
from .._base.layout import broadcast_shapes
from .._kernels.linalg.panels import NOTE, CholeskyPanel, FactorPanel, Substitute, padded_width
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._stacks import (
    Form,
    adjoint,
    as_stack,
    check_matrices,
    identities,
    inexact,
    panels,
    raises_at_once,
    rows_at,
    shift_to_one,
    shifted,
    shifted_far,
    widened,
)

_SAFE_FACTORS = 64  # the product of so many between 1 and 2 does not overflow


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class _Step(NamedTuple):
    """The elimination of the columns from `start` to `stop`, in the rows from `start` on."""

    start: int
    stop: int
    factors: Tensor
    """L below the diagonal, and U on and above it."""
    order: Tensor
    signs: Tensor

    @staticmethod
    def of(panel: Tensor, start: int) -> "_Step":
        count, rows, columns = panel.shape
        width = padded_width(columns)
        shape = (count, rows, width + NOTE)
        result = record.primitive(FactorPanel("lu_panel"), panel.dtype, shape, panel)
        order, signs = (gpu.real(result[:, :, width + i]) for i in range(2))
        order, signs = record.cast(order, uint32), signs[:, :columns]
        return _Step(start, start + columns, result[:, :, :columns], order, signs)

    @property
    def square(self) -> Tensor:
        return self.factors[:, : self.stop - self.start]

    def applied_to(self, x: Tensor, finished: Tensor) -> Tensor:
        """The rows that later steps work on. The others go to their place in `finished`."""
        width = self.stop - self.start
        top = rows_at(x, self.order[:, :width])
        top = record.primitive(Substitute(is_upper=False), x.dtype, top.shape, self.square, top)
        record.assign(finished[:, self.start : self.stop], top)
        return rows_at(x, self.order[:, width:]) - self.factors[:, width:] @ top


def _steps(a: Tensor, upper: Tensor) -> Iterator[_Step]:
    """U is written to the upper triangle of `upper`."""
    for start, stop in panels(a):
        step = _Step.of(a[:, :, : stop - start], start)
        record.assign(upper[:, start:stop, start:stop], step.square)
        a = step.applied_to(a[:, :, stop - start :], upper[:, :, stop:])
        yield step


def solutions(a: Tensor, sides: Tensor, *, is_checked: bool = True) -> Tensor:
    """Of stacks. Unless it `is_checked`, a singular matrix gives infinities or NaN."""
    upper, x = (record.uninitialized(y.shape, a.dtype) for y in (a, sides))
    for step in _steps(a, upper):
        sides = step.applied_to(sides, x)
    substitute = Substitute(is_upper=True, is_checked=is_checked)
    for start, stop in reversed(panels(a)):
        rows, above, columns = x[:, start:stop], x[:, :start], upper[:, :stop, start:stop]
        solved = record.primitive(substitute, a.dtype, rows.shape, columns[:, start:], rows)
        record.assign(above, above - columns[:, :start] @ solved)
        record.assign(rows, solved)
    return x


@raises_at_once
@traced
def solve(a: Tensor, b: Tensor) -> Tensor:
    """The x of `a @ x == b`. `b` is one vector, or matrices whose batch broadcasts with `a`'s."""
    a, b = inexact("solve", a, b)
    check_matrices("solve", a, square=True)
    sides = b[:, None] if b.ndim == 1 else b
    if b.ndim == 0 or sides.shape[-2] != a.shape[-1]:
        raise ValueError(
            f"solve: b must have a row for each of a's: a is {a.shape}, b is {b.shape}"
        )
    form = Form(broadcast_shapes(a.shape[:-2], sides.shape[:-2]), a.dtype)
    count, (size, columns) = math.prod(form.batch), sides.shape[-2:]

    def spread(x: Tensor) -> Tensor:
        x = gpu.broadcast_to(widened(x), (*form.batch, *x.shape[-2:]))
        return gpu.reshape(x, (count, *x.shape[-2:]))

    if a.ndim == 2 and b.ndim > 2:  # one factorization serves all
        joined = gpu.reshape(gpu.moveaxis(spread(sides), 0, 1), (1, size, count * columns))
        x = solutions(widened(a)[None], joined)
        x = gpu.moveaxis(gpu.reshape(x, (size, count, columns)), 0, 1)
    else:
        x = solutions(spread(a), spread(sides))
    return form.restore(x[:, :, 0] if b.ndim == 1 else x)


@raises_at_once
@traced
def inv(a: Tensor) -> Tensor:
    """The inverse of each matrix. `solve` is faster and more accurate than a product with it."""
    stack, form = as_stack("inv", a, square=True)
    return form.restore(solutions(stack, identities(stack.shape, stack.dtype)))


def _signed_pivots(a: Tensor) -> Tensor:
    """(matrices, rows), whose products are the determinants."""
    pivots = record.uninitialized(a.shape[:2], a.dtype)
    for step in _steps(a, upper=record.uninitialized(a.shape, a.dtype)):
        record.assign(
            pivots[:, step.start : step.stop], diagonal(step.square, 0, 1, 2) * step.signs
        )
    return pivots


@traced
def det(a: Tensor) -> Tensor:
    """The determinant of each matrix. It overflows or vanishes only if the result must."""
    stack, form = as_stack("det", a, square=True)
    factors, count = _signed_pivots(stack), stack.shape[0]
    exponent = filled((count,), 0, int32)
    while True:
        shift = shift_to_one(gpu.abs(factors))
        factors, exponent = shifted(factors, shift), exponent - gpu.sum(shift, axis=1, dtype=int32)
        if factors.shape[1] <= _SAFE_FACTORS:
            break
        groups = ceil_divide(factors.shape[1], _SAFE_FACTORS)
        ones = filled((count, groups * _SAFE_FACTORS - factors.shape[1]), 1, factors.dtype)
        grouped = gpu.reshape(gpu.concat([factors, ones], axis=1), (count, groups, _SAFE_FACTORS))
        factors = gpu.prod(grouped, axis=2)
    product = gpu.prod(factors, axis=1)
    return form.restore(gpu.where(product == 0, 0, shifted_far(product, exponent)))


@traced
def slogdet(a: Tensor) -> SlogdetResult:
    """The sign of each determinant and the logarithm of its size: 0 and `-inf` if it is zero."""
    stack, form = as_stack("slogdet", a, square=True)
    pivots = _signed_pivots(stack)
    sign = gpu.prod(gpu.sign(pivots), axis=1)
    sign = gpu.sign(sign) if is_complex(sign.dtype) else sign + 0  # which makes -0.0 plain
    logarithm = gpu.sum(gpu.log(gpu.abs(pivots)), axis=1)
    return SlogdetResult(form.restore(sign), form.restore(logarithm))


@raises_at_once
@traced
def cholesky(a: Tensor, /, *, upper: bool = False) -> Tensor:
    """The lower triangular L of `a == L @ L.T`, or `L.T` if `upper`. Only that triangle is read."""
    stack, form = as_stack("cholesky", a, square=True)
    stack = adjoint(stack) if upper else stack
    lower = filled(stack.shape, 0, stack.dtype)
    for start, stop in panels(stack):
        panel = stack[:, start:, start:stop]
        if start:
            panel = panel - lower[:, start:, :start] @ adjoint(lower[:, start:stop, :start])
        factored = record.primitive(CholeskyPanel(), stack.dtype, panel.shape, panel)
        record.assign(lower[:, start:, start:stop], factored)
    return form.restore(adjoint(lower) if upper else lower)


@raises_at_once
@traced
def tensorsolve(a: Tensor, b: Tensor, axes: tuple[int, ...] | None = None) -> Tensor:
    """The x of `tensordot(a, x, x.ndim) == b`, after `axes` of `a` are moved to its end."""
    a, b = inexact("tensorsolve", a, b)
    if axes:
        a = gpu.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    shape = a.shape[b.ndim :]
    size = math.prod(shape)
    if a.size != size * size:
        raise LinAlgError(f"tensorsolve: a of shape {a.shape} is not square for b of {b.shape}")
    return gpu.reshape(solve(gpu.reshape(a, (size, size)), gpu.reshape(b, -1)), shape)


@raises_at_once
@traced
def tensorinv(a: Tensor, ind: int = 2) -> Tensor:
    """The inverse for `tensordot(..., ind)`: the first `ind` axes count as rows."""
    if ind <= 0:
        raise ValueError(f"tensorinv: ind must be positive: got {ind}")
    (a,) = inexact("tensorinv", a)
    rows, columns = a.shape[:ind], a.shape[ind:]
    inverse = inv(gpu.reshape(a, (math.prod(rows), math.prod(columns))))
    return gpu.reshape(inverse, (*columns, *rows))
