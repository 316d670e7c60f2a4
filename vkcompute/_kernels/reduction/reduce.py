"""Planning reductions: `shaders/reduction/reduce.comp`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.layout import Span
from ..._base.sizes import coarsened
from ..._hooks.cursor import Axis
from ..._hooks.hook import Hook
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.states import State, pack, unpack
from ..._hooks.work import Work
from ..._nodes.node import Node
from .accumulators import Accumulator
from .rows import Rows, Segments, Sink, in_segments

_THREADS = 256
# How many loads a thread has in flight.
_VECTOR_CHUNKS = 4
_SCALAR_CHUNKS = 8
# A team grows until each of its threads has no more loads than this.
_PREFERRED_LOADS = 8
# A row that takes no more loads than this, such as a pooling window, is one thread's.
_SHORT_ROW = 16
# The most that one thread adds up in sequence. It bounds rounding errors, and loop iterations.
_MOST_LOADS = 1024
_MOST_INTERLEAVED_TEAMS = 32
# Rows are cut into segments until there are this many groups for each compute unit...
_GROUPS_PER_UNIT = 8
# ...unless a thread would have fewer loads than this, which would not pay for a second dispatch.
_FEWEST_SEGMENT_LOADS = 16


@dataclass(frozen=True)
class Reduce(Primitive):
    """Reduces the last `axes` axes of its operand."""

    label: str
    accumulator: Accumulator
    axes: int
    scratch_bindings = 1

    @property
    def name(self) -> str:
        return self.label

    def plan(self, work: Work, node: Node) -> None:
        rows = Rows.of(work, node.operands[0], self.axes, self.accumulator)
        _reduce(work, self.accumulator, rows)


class _Teams(NamedTuple):
    size: int
    interleaved: int


def _choose_teams(work: Work, rows: Rows, loads: int) -> _Teams:
    """For segments that take this many loads."""
    across = next_power_of_two(ceil_divide(rows.side_by_side, rows.row_lanes))
    interleaved = min(across, _MOST_INTERLEAVED_TEAMS)
    size = 1 if loads <= _SHORT_ROW else ceil_divide(loads, _PREFERRED_LOADS)
    if rows.column_lanes > 1:
        # Even a short row is spread over a few threads, so that their loads are neighbours.
        size = max(size, min(loads // 2, 8))
    size = min(next_power_of_two(size), work.threads(_THREADS) // interleaved)
    return _Teams(size, interleaved if size > 1 else 1)


def _segment_length(work: Work, rows: Rows) -> int:
    loads = ceil_divide(rows.length, rows.column_lanes)
    team = _choose_teams(work, rows, loads).size
    groups = ceil_divide(coarsened(rows.number), work.threads(_THREADS) // team * rows.row_lanes)
    wanted = max(work.compute_units * _GROUPS_PER_UNIT // groups, 1)
    own_loads = ceil_divide(loads, wanted * team * _VECTOR_CHUNKS) * _VECTOR_CHUNKS
    return min(max(own_loads, _FEWEST_SEGMENT_LOADS), _MOST_LOADS) * team * rows.column_lanes


def _reduce(work: Work, accumulator: Accumulator, rows: Rows) -> None:
    shorter_rows = None

    def plan(segments: Segments) -> None:
        nonlocal shorter_rows
        sink: Sink = accumulator.finish
        if segments.number > 1:
            totals, shorter_rows = segments.totals(work, rows, accumulator.words)
            sink = totals.write
        reduce_segments(work, accumulator, rows, segments, sink)

    in_segments(work, rows, _segment_length(work, rows), plan)
    if shorter_rows is not None:
        _reduce(work, accumulator, shorter_rows)


def reduce_segments(
    work: Work, accumulator: Accumulator, rows: Rows, segments: Segments, sink: Sink
) -> None:
    """Hand `sink` the total of each segment, in a hook whose axes are row and segment."""
    threads, lanes = work.threads(_THREADS), segments.column_lanes(rows.column_lanes)
    loads = ceil_divide(segments.length, lanes)
    team, interleaved = _choose_teams(work, rows, loads)
    most_chunks = _VECTOR_CHUNKS if lanes * rows.row_lanes > 1 else _SCALAR_CHUNKS
    is_short = lanes == segments.number == 1 and loads <= _SHORT_ROW
    if is_short and work.info.kind != "software":  # where long code is slow to compile
        most_chunks = _SHORT_ROW
    own_loads = ceil_divide(loads, team)
    chunks = ceil_divide(own_loads, ceil_divide(own_loads, most_chunks))

    def launch(stretch: Span, columns: Span, part: Span) -> None:
        launch = Launch(work, "reduce")
        accumulator.define_hooks(launch, rows.row_lanes)
        row_axis = Axis(rows.number, rows.row_lanes, part)
        hook = launch.hook("load", row_axis, Axis(rows.columns, lanes, columns))
        states = rows.read(hook)
        hook.returns(pack(hook, [_merge_lanes(hook, accumulator, states)] if lanes > 1 else states))
        hook = launch.hook("finish", row_axis, Axis(segments.number, part=stretch))
        sink(hook, unpack(hook, 2, accumulator.words, rows.row_lanes))
        launch.dispatch(
            ceil_divide(part.size, threads // team * rows.row_lanes) * stretch.size,
            constants={
                "THREADS": threads,
                "SHUFFLE_WIDTH": min(work.shuffle_width, threads),
                "TEAM": team,
                "ROW_LANES": rows.row_lanes,
                "COLUMN_LANES": lanes,
                "CHUNKS": chunks,
                "INTERLEAVED_TEAMS": interleaved,
                "CHUNKS_ARE_COLUMNS": is_short and chunks == loads,
            },
            push={
                "rows": part.size,
                "columns": columns.size,
                "segment_length": segments.length,
                "segments": stretch.size,
            },
            spent_flops=part.size * columns.size * work.flops_per_element,
        )

    for stretch, columns in segments.by_stretch():
        work.in_parts(rows.number, partial(launch, stretch, columns), multiple=rows.row_lanes)


def _merge_lanes(hook: Hook, accumulator: Accumulator, states: Sequence[State]) -> State:
    pairs = zip(hook.in_range, states, strict=True)
    states = [accumulator.identity_unless(hook, *pair) for pair in pairs]
    while len(states) > 1:
        neighbours = zip(states[::2], states[1::2], strict=True)
        states = [accumulator.merge(hook, a, b) for a, b in neighbours]
    return states[0]
