"""The QR factorization, by Householder's reflections, a panel of columns at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _array as gpu
from .._base.integers import ceil_divide
from .._base.sizes import larger, smaller
from .._kernels.linalg.panels import FactorPanel, padded_width
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._stacks import (
    adjoint,
    as_stack,
    identities,
    largest,
    padded,
    panels,
    past_diagonal,
    shift_to_one,
    shifted,
)

# One team of threads factors a panel, so a matrix that is both long and narrow is cut into slices.
_MOST_UNSLICED_ROWS = 4096
_SLICE_ROWS = 1024
_LEAST_SLICE_ASPECT = 4


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class Factored(NamedTuple):
    r: Tensor
    """With as many rows as the stack has rows or columns, whichever are fewer."""
    q_times: Callable[[Tensor], Tensor]
    """Multiplies by the first columns of Q."""


def factored(a: Tensor, *, needs_all_of_q: bool = False) -> Factored:
    """Of a stack that is not empty."""
    shift = shift_to_one(largest(a, axis=1))
    r, q_times = (_by_panels if needs_all_of_q else _by_slices)(shifted(a, shift))
    return Factored(shifted(r, -shift), q_times)


def _by_slices(a: Tensor) -> Factored:
    """Factors the slices as a batch, and then the stack of their triangles."""
    count, rows, columns = a.shape
    if rows <= _MOST_UNSLICED_ROWS or rows <= 2 * _LEAST_SLICE_ASPECT * columns:
        return _by_panels(a)
    slices = ceil_divide(rows, larger(_SLICE_ROWS, _LEAST_SLICE_ASPECT * columns))
    height = ceil_divide(rows, slices)
    # Rows are dealt out in turn. So zeros pad only a slice's last row, where Q gets zeros too.
    dealt = gpu.reshape(padded(a, height * slices, columns), (count, height, slices, columns))
    each = _by_panels(gpu.reshape(gpu.moveaxis(dealt, 1, 2), (count * slices, height, columns)))
    joint = _by_slices(gpu.reshape(each.r, (count, slices * columns, columns)))

    def q_times(x: Tensor) -> Tensor:
        width = x.shape[2]
        x = each.q_times(gpu.reshape(joint.q_times(x), (count * slices, columns, width)))
        x = gpu.moveaxis(gpu.reshape(x, (count, slices, height, width)), 1, 2)
        return gpu.reshape(x, (count, height * slices, width))[:, :rows]

    return Factored(joint.r, q_times)


def _by_panels(a: Tensor) -> Factored:
    """The reflections of a panel multiply to `I - weighted @ adjoint(vectors)`."""
    count, rows, columns = a.shape
    rank, work = smaller(rows, columns), record.copy(a)
    vectors, weighted = (record.uninitialized((count, rows, rank), a.dtype) for _ in range(2))
    r = record.uninitialized((count, rank, columns), a.dtype)
    for start, stop in panels(a):
        v, w = vectors[:, start:, start:stop], weighted[:, start:, start:stop]
        packed, t = _factored_panel(work[:, start:, start:stop])
        past = past_diagonal(packed)
        record.assign(v, gpu.where(past < 0, packed, past == 0))
        record.assign(w, v @ t)
        record.assign(r[:, start:stop, start:stop], packed[:, : stop - start])
        if stop < columns:
            rest = work[:, start:, stop:]
            record.assign(rest, rest - v @ (adjoint(w) @ rest))
            record.assign(r[:, start:stop, stop:], rest[:, : stop - start])

    def q_times(x: Tensor) -> Tensor:
        x = padded(x, rows, x.shape[2])
        for start, stop in reversed(panels(a)):
            v, w, rest = (
                vectors[:, start:, start:stop],
                weighted[:, start:, start:stop],
                x[:, start:],
            )
            record.assign(rest, rest - w @ (adjoint(v) @ rest))
        return x

    return Factored(gpu.triu(r), q_times)


def _factored_panel(panel: Tensor) -> tuple[Tensor, Tensor]:
    """R with the vectors V below it, and the T of `I - V @ T @ adjoint(V)`."""
    count, rows, columns = panel.shape
    width = padded_width(columns)
    result = record.primitive(FactorPanel("qr_panel"), panel.dtype, (count, rows, 2 * width), panel)
    return result[:, :, :columns], result[:, :columns, width : width + columns]


@traced
def qr(a: Tensor, mode: str = "reduced") -> Any:
    """`(Q, R)` with orthonormal columns in Q, R upper triangular, and `a == Q @ R`.

    `mode="complete"` makes Q square, and `mode="r"` gives only R.
    """
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr: mode must be 'reduced', 'complete' or 'r': got {mode!r}")
    stack, form = as_stack("qr", a)
    count, rows, columns = stack.shape
    inner = rows if mode == "complete" else smaller(rows, columns)
    if stack.size == 0:
        q, r = record.copy(identities((count, rows, inner), stack.dtype)), stack[:, :inner]
    else:
        r, q_times = factored(stack, needs_all_of_q=mode == "complete")
        q = q_times(identities((count, inner, inner), stack.dtype))
    r = form.restore(padded(r, inner, columns))
    return r if mode == "r" else QRResult(form.restore(q), r)
