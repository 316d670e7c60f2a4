"""A matrix product as the kernels see it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ..._base.layout import Span
from ..._base.sizes import smaller
from ..._hooks.body import Value
from ..._hooks.cursor import Axis
from ..._hooks.hook import Hook
from ..._hooks.lanes import Lanes
from ..._hooks.work import Work
from ..._nodes.node import View


class Operand(NamedTuple):
    """A or B, with the axis that is contiguous in memory last."""

    view: View
    width: int
    """M for A, N for B."""
    depth: int
    along_k: bool

    @staticmethod
    def of(work: Work, view: View) -> Operand:
        """`view` is (..., width, K)."""
        width, depth = view.shape[-2:]
        if depth == 1 or width == 1:
            along_k = width == 1
        else:
            k_step, width_step = work.memory_step(view, 1), work.memory_step(view, depth)
            along_k = not 0 < width_step < k_step
        return Operand(view if along_k else transposed(view), width, depth, along_k)

    def axes(
        self, batches: Axis, part: Span, lanes: int, terms: Span | None = None
    ) -> tuple[Axis, Axis, Axis]:
        """`terms` is a stretch of K, which may reach past the end."""
        if terms is not None:
            terms = Span(terms.start, smaller(terms.stop, self.depth))
        if self.along_k:
            return batches, Axis(self.width, part=part), Axis(self.depth, lanes, terms)
        return batches, Axis(self.depth, part=terms), Axis(self.width, lanes, part)


def tile_vector(hook: Hook, lanes: Lanes) -> Value:
    """As the tiled kernels take them: four floats, or for matrix units eight halves."""
    return hook.vector(lanes.values) if lanes.count == 4 else hook.vector(lanes.words, "uvec4")


def transposed(view: View) -> View:
    rank = len(view.shape)
    return View(view.node, view.layout.permute([*range(rank - 2), rank - 1, rank - 2]))


class Part(NamedTuple):
    """The share of the result that one dispatch computes."""

    batches: Span
    rows: Span
    columns: Span


class Problem(NamedTuple):
    batches: int
    a: Operand
    b: Operand
    depth: int

    @staticmethod
    def of(work: Work, a_view: View, b_view: View) -> Problem:
        a, b = Operand.of(work, a_view), Operand.of(work, transposed(b_view))
        *batch_shape, _, depth = a_view.shape
        batches = math.prod(batch_shape)
        b_strides = b_view.layout.strides[:-2]
        b_is_shared = all(s == 0 or n == 1 for n, s in zip(batch_shape, b_strides, strict=True))
        if b_is_shared and a.along_k:
            # One tall product fills its tiles better than many short ones.
            return Problem(1, a._replace(width=batches * a.width), b, depth)
        return Problem(batches, a, b, depth)

    def in_parts(self, work: Work, plan: Callable[[Part], None], multiple: int) -> None:
        """Plan it whole if the device can. Else cut the batches, or each one's result."""
        rows, columns = Span(0, self.a.width), Span(0, self.b.width)

        def plan_batches(batches: Span) -> None:
            def by_rows() -> None:
                work.in_parts(rows.size, lambda part: plan(Part(batches, part, columns)), multiple)

            def by_columns(rows: Span = rows) -> None:
                work.in_parts(columns.size, lambda part: plan(Part(batches, rows, part)), multiple)

            def by_both() -> None:
                work.in_parts(rows.size, by_columns, multiple)

            if batches.size > 1:
                plan(Part(batches, rows, columns))
            else:
                work.first_that_fits([by_rows, by_columns, by_both])

        work.in_parts(self.batches, plan_batches)
