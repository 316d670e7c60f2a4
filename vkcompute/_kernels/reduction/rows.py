"""The rows that reductions and scans go along, and how they are cut into segments."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..._base.integers import ceil_divide
from ..._base.layout import Span
from ..._base.sizes import coarsened, common_divisor
from ..._hooks.cursor import VECTOR_BYTES
from ..._hooks.hook import Hook
from ..._hooks.states import VECTOR_WORDS, State, StateBuffer
from ..._hooks.work import Work, coarse_length, cut, halvings
from ..._nodes.node import View
from .accumulators import Accumulator

_MOST_LANES = 8
# Below this many elements, single loads are as fast and compile sooner.
_VECTORS_FROM = 1024

Sink = Callable[[Hook, Sequence[State]], None]
"""Takes the state of each lane at the hook's coordinates."""


class Rows(NamedTuple):
    number: int
    columns: int
    read: Callable[[Hook], list[State]]
    side_by_side: int = 1
    """How many neighbouring rows are closer together in memory than a row's own elements."""
    row_lanes: int = 1
    column_lanes: int = 1
    """How many rows, or else columns, one wide load covers."""
    are_totals: bool = False
    """They come from an earlier dispatch, so a binding reaches any one of them."""

    @property
    def length(self) -> int:
        """At least `columns`: what choices are made for."""
        columns = coarsened(self.columns)
        return coarse_length(coarsened(self.number), columns) or columns

    @staticmethod
    def of(work: Work, source: View, axes: int, accumulator: Accumulator) -> Rows:
        """A row is the view's last `axes` axes."""
        split = len(source.shape) - axes
        kept, reduced = source.shape[:split], source.shape[split:]
        count, columns = math.prod(kept), math.prod(reduced)
        location = work.locate(source, 0)
        itemsize = (location.node if location else source).dtype.itemsize
        lanes = min(VECTOR_BYTES // itemsize, _MOST_LANES)
        if count * columns < _VECTORS_FROM:
            lanes = 1
        rows = Rows(count, columns, lambda hook: accumulator.start(hook, source))
        column_step = work.memory_step(source, 1) if columns > 1 else 0
        row_step = work.memory_step(source, columns) if count > 1 else 0
        if 0 < row_step < (column_step or math.inf):
            run = _even_run(work, source, kept, columns)
            lanes = common_divisor(
                lanes, VECTOR_WORDS // accumulator.words, run if row_step == 1 else 1
            )
            return rows._replace(side_by_side=run, row_lanes=lanes)
        run = _even_run(work, source, reduced, 1) if column_step == 1 else 1
        is_one_run = run == count * columns  # then a last, partial vector misaligns nothing
        return rows._replace(column_lanes=lanes if is_one_run else common_divisor(lanes, run))


def _even_run(work: Work, source: View, sizes: Sequence[int], spacing: int) -> int:
    """How many elements, `spacing` apart along the last of some axes, are evenly spaced."""
    step, run = work.memory_step(source, spacing), 1
    for size in reversed(sizes):
        if size > 1 and work.memory_step(source, spacing * run) != step * run:
            break
        run *= size
    return run


class Segments(NamedTuple):
    """Rows of `columns` elements, cut every `length`."""

    columns: int
    length: int
    stretches: int
    """How many dispatches share a row, because no binding reaches all of it."""

    @property
    def number(self) -> int:
        return ceil_divide(self.columns, self.length)

    def column_lanes(self, most: int) -> int:
        return most if self.number == 1 else common_divisor(most, self.length)

    def by_stretch(self) -> Iterator[tuple[Span, Span]]:
        """The segments of each stretch, and its columns."""
        for stretch in cut(self.number, ceil_divide(self.number, self.stretches)):
            stop = self.columns if stretch.stop == self.number else stretch.stop * self.length
            yield stretch, Span(stretch.start * self.length, stop)

    def totals(self, work: Work, rows: Rows, words: int) -> tuple[StateBuffer, Rows]:
        """Room for a state from each segment, and those states as shorter rows."""
        buffer = StateBuffer(work, rows.number * self.number, words)
        return buffer, Rows(rows.number, self.number, buffer.read, are_totals=True)


def in_segments(work: Work, rows: Rows, length: int, plan: Callable[[Segments], None]) -> None:
    """Call `plan` with segments of `length`, or with shorter ones if bindings require that."""

    def plan_in(stretches: int, longest: int) -> None:
        if stretches > 1 and longest > _MOST_LANES:
            longest -= longest % _MOST_LANES
        plan(
            Segments(
                rows.columns, min(length, longest if stretches > 1 else rows.length), stretches
            )
        )

    ways = [(1, rows.columns)] if rows.are_totals else halvings(rows.columns)
    work.first_that_fits(partial(plan_in, *way) for way in ways)
