"""Planning running totals: `shaders/reduction/scan.comp`.

Rows that are cut into segments take three steps: each segment is reduced, those totals are
scanned, and each segment is scanned from the total before it.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.layout import Layout, Span
from ..._hooks.cursor import Axis
from ..._hooks.hook import Hook
from ..._hooks.index import Index, Term, row_major
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.states import VECTOR_WORDS, State, StateBuffer, pack, unpack
from ..._hooks.work import Work
from ..._nodes.node import Node, View
from .accumulators import Accumulator
from .reduce import reduce_segments
from .rows import Rows, Segments, Sink, in_segments

_THREADS = 256
_CHUNKS = 4  # how many loads a thread has in flight
# With at least this many rows side by side in memory, each thread takes rows of its own.
_OWN_ROWS_FROM = 8
# The most that one thread adds up in sequence. It bounds rounding errors, and loop iterations.
_MOST_LOADS = 256
# Rows are cut into segments until there are this many groups for each compute unit...
_GROUPS_PER_UNIT = 8
# ...if that makes at least this many segments, which pays for reading twice...
_FEWEST_SEGMENTS = 4
# ...and leaves each thread this many loads.
_FEWEST_SEGMENT_LOADS = 8


@dataclass(frozen=True)
class Scan(Primitive):
    """Each element becomes the total of those up to it along `axis`."""

    label: str
    accumulator: Accumulator
    axis: int
    scratch_bindings = 1

    @property
    def name(self) -> str:
        return self.label

    def plan(self, work: Work, node: Node) -> None:
        (source,) = node.operands
        accumulator = self.accumulator
        axis_last = sorted(range(len(node.shape)), key=lambda axis: axis == self.axis)
        rows = Rows.of(work, View(source.node, source.layout.permute(axis_last)), 1, accumulator)
        target = Layout.contiguous(node.shape).permute(axis_last)

        def finish(hook: Hook, states: Sequence[State]) -> None:
            results = [accumulator.result(hook, state) for state in states]
            hook.finish(results, hook.indexer.locate(target, hook.index))

        lanes = min(rows.column_lanes, VECTOR_WORDS // accumulator.words)
        _scan(work, accumulator, rows._replace(column_lanes=lanes), finish)


def _choose_team(work: Work, rows: Rows, loads: int) -> int:
    if rows.side_by_side >= _OWN_ROWS_FROM:
        return 1
    team = max(ceil_divide(loads, _CHUNKS), min(loads // 2, 8))
    return min(next_power_of_two(team), work.threads(_THREADS))


def _segment_length(work: Work, rows: Rows) -> int:
    loads = ceil_divide(rows.length, rows.column_lanes)
    team = _choose_team(work, rows, loads)
    busy_threads = ceil_divide(rows.number, rows.row_lanes) * team
    wanted = work.compute_units * _GROUPS_PER_UNIT * work.threads(_THREADS) // busy_threads
    if min(wanted, loads // (team * _FEWEST_SEGMENT_LOADS)) < _FEWEST_SEGMENTS:
        wanted = 1
    own_loads = ceil_divide(loads, wanted * team * _CHUNKS) * _CHUNKS
    return min(max(own_loads, _FEWEST_SEGMENT_LOADS), _MOST_LOADS) * team * rows.column_lanes


def _scan(work: Work, accumulator: Accumulator, rows: Rows, sink: Sink) -> None:
    def plan(segments: Segments) -> None:
        running = None
        if segments.number > 1:
            totals, shorter_rows = segments.totals(work, rows, accumulator.words)
            running, _ = segments.totals(work, rows, accumulator.words)
            reduce_segments(work, accumulator, rows, segments, totals.write)
            _scan(work, accumulator, shorter_rows, running.write)
        _scan_segments(work, accumulator, rows, segments, running, sink)

    in_segments(work, rows, _segment_length(work, rows), plan)


def _scan_segments(
    work: Work,
    accumulator: Accumulator,
    rows: Rows,
    segments: Segments,
    running: StateBuffer | None,
    sink: Sink,
) -> None:
    """`running` holds each row's total up to the end of each segment, if there are several."""
    threads, lanes = work.threads(_THREADS), segments.column_lanes(rows.column_lanes)
    loads, words = ceil_divide(segments.length, lanes), accumulator.words
    team = _choose_team(work, rows, loads)

    def launch(stretch: Span, columns: Span, part: Span) -> None:
        launch = Launch(work, "scan")
        row_axis = Axis(rows.number, rows.row_lanes, part)
        column_axis = Axis(rows.columns, lanes, columns)
        accumulator.define_hooks(launch, rows.row_lanes)
        _define_total_before(launch, accumulator, running, row_axis, segments.number, stretch)

        hook = launch.hook("load", row_axis, column_axis)
        states = rows.read(hook)
        if lanes > 1:
            states = list(itertools.accumulate(states, partial(accumulator.merge, hook)))
        hook.returns(pack(hook, states))
        if lanes > 1:
            hook = launch.hook("last_of")
            hook.returns(pack(hook, unpack(hook, 0, words, lanes)[-1:]))

        hook = launch.hook("finish", row_axis, column_axis)
        before = unpack(hook, 2, words, rows.row_lanes) * lanes
        pairs = zip(before, unpack(hook, 3, words, hook.lanes), strict=True)
        sink(hook, [accumulator.merge(hook, *pair) for pair in pairs])
        launch.dispatch(
            ceil_divide(ceil_divide(part.size, rows.row_lanes) * stretch.size, threads // team),
            constants={
                "THREADS": threads,
                "SHUFFLE_WIDTH": min(work.shuffle_width, threads),
                "TEAM": team,
                "ROW_LANES": rows.row_lanes,
                "COLUMN_LANES": lanes,
                "CHUNKS": min(ceil_divide(loads, team), _CHUNKS),
            },
            push={
                "rows": part.size,
                "columns": columns.size,
                "segment_length": segments.length,
                "segments": stretch.size,
            },
        )

    for stretch, columns in segments.by_stretch():
        work.in_parts(rows.number, partial(launch, stretch, columns), multiple=rows.row_lanes)


def _define_total_before(
    launch: Launch,
    accumulator: Accumulator,
    running: StateBuffer | None,
    row_axis: Axis,
    segments: int,
    stretch: Span,
) -> None:
    hook = launch.hook("total_before", row_axis, Axis(segments, part=stretch))
    body = hook.body
    states: list[State] = [list(map(body.literal, accumulator.identity))] * hook.lanes
    if running is not None:
        row, segment = hook.coordinates
        number = hook.indexer.value(segment, 0)
        has_earlier = body.emit("less", body.literal(0), number)
        earlier = body.call("bits_or_zero", has_earlier, body.emit("add", number, body.literal(-1)))
        index = row_major([row, Index.of(Term([earlier], segments))], [row_axis.size, segments])
        states = [
            accumulator.identity_unless(hook, has_earlier, state)
            for state in running.read(hook, index)
        ]
    hook.returns(pack(hook, states))
