"""Planning softmax along the last axis: `softmax.comp` and `softmax_long.comp`."""

from dataclasses import dataclass
from functools import partial

from ..._base.dtypes import float32
from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.layout import Span
from ..._base.sizes import common_divisor
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch, reads_vectors
from ..._hooks.primitive import Primitive
from ..._hooks.work import Work, coarse_length
from ..._nodes.node import Node, View

_THREADS = 256
# Even a short row is spread over a few threads, so that their loads are neighbours.
_SMALLEST_TEAM = 8
_LARGEST_TEAM = 1024
_REGISTERS = 64  # for each thread of the largest team
# How much of the input a thread holds: what it aims for, and what still fits in registers.
_PREFERRED_BYTES = 64
_MOST_ELEMENTS = 52
_MOST_IN_FEW_REGISTERS = 48
_MOST_STRIDED_IN_FEW_REGISTERS = 32  # each load needs an address of its own
# From this length on, an odd row is worth handling as aligned vectors with loose ends.
_LOOSE_ENDS_FROM = 1024
_COARSE_UP_TO = 512
_LONG_THREADS = 512
_LONG_ELEMENTS = 16
# Long rows are cut into segments until there are this many groups for each compute unit.
_GROUPS_PER_UNIT = 4
_LONGEST_SEGMENT = 1 << 21  # far below `LOOP_LIMIT` iterations, at any group size


@dataclass(frozen=True)
class Softmax(Primitive):
    beta: float
    logarithm: bool
    scratch_bindings = 1

    @property
    def name(self) -> str:
        return "log_softmax" if self.logarithm else "softmax"

    def plan(self, work: Work, node: Node) -> None:
        (source,) = node.operands
        columns = node.shape[-1]
        coarse = coarse_length(node.size // columns, columns) if columns <= _COARSE_UP_TO else None
        is_wide = not coarse and work.memory_step(source, 1) == 1
        lanes = common_divisor(columns, 4) if is_wide else 1
        fits = columns <= _largest_team(work) * _most_elements(work, is_wide)
        plan = partial(self._plan_in_registers, coarse=coarse) if fits else self._plan_long
        # Parts of four rows start on a whole vector, whatever the rows' length.
        work.in_parts(
            node.size // columns,
            lambda rows: plan(work, source, rows, lanes),
            multiple=4 // lanes if fits else 1,
        )

    def _constants(self, work: Work, threads: int, team: int, lanes: int) -> dict[str, int]:
        return {
            "THREADS": threads,
            "SHUFFLE_WIDTH": min(work.shuffle_width, threads),
            "TEAM": team,
            "LANES": lanes,
            "LOGARITHM": self.logarithm,
            "BETA_SIGN": 0 if abs(self.beta) < 2.0**-126 else -1 if self.beta < 0 else 1,
        }

    def _plan_in_registers(
        self, work: Work, source: View, rows: Span, lanes: int, coarse: int | None
    ) -> None:
        size, columns = source.layout.size, source.shape[-1]
        launch = Launch(work, "softmax")
        axes = [Axis(size // columns, part=rows), Axis(columns, lanes)]
        flat = Axis(size, part=Span(rows.start * columns, rows.stop * columns))
        # The kernel asks only for whole vectors, so the hooks need not know of a ragged end.
        vectors = Axis(size, 4, Span(flat.covered.start, flat.covered.stop - flat.covered.size % 4))
        has_loose_ends = (
            lanes < 4 and columns >= _LOOSE_ENDS_FROM and reads_vectors(work, source, vectors)
        )
        if has_loose_ends:
            lanes, axes = 4, [Axis(1), vectors]
            launch.reader("read_loose", source, flat)
            launch.writer("write_loose", flat)
        launch.reader("read", source, *axes)
        launch.writer("write", *axes)

        chunks = coarse or columns // lanes
        wanted = ceil_divide((coarse or columns) * source.dtype.itemsize, _PREFERRED_BYTES)
        team = next_power_of_two(max(wanted, min(chunks // 2, _SMALLEST_TEAM)))
        team = min(team, _largest_team(work))
        threads = max(team, work.threads(_THREADS))
        constants = self._constants(work, threads, team, lanes) | {
            "CHUNKS": ceil_divide(chunks, team),
            "WHOLE_CHUNKS": 0 if coarse else (chunks - has_loose_ends) // team,
            "LOOSE_ENDS": has_loose_ends,
        }
        push = {"beta_magnitude": abs(self.beta), "rows": rows.size, "columns": columns}
        launch.dispatch(ceil_divide(rows.size, threads // team), constants, push)

    def _plan_long(self, work: Work, source: View, rows: Span, lanes: int) -> None:
        columns, threads = source.shape[-1], work.threads(_LONG_THREADS)
        axes = [Axis(source.layout.size // columns, part=rows), Axis(columns, lanes)]
        stride = threads * _LONG_ELEMENTS
        wanted = max(
            work.compute_units * _GROUPS_PER_UNIT // rows.size,
            ceil_divide(columns, _LONGEST_SEGMENT),
        )
        length = ceil_divide(columns, min(wanted, threads) * stride) * stride
        segments = ceil_divide(columns, length)
        summaries = work.scratch((rows.size, segments, 2), float32)
        push = {
            "beta_magnitude": abs(self.beta),
            "rows": rows.size,
            "columns": columns,
            "segment_length": length,
            "segments": segments,
        }
        for measures, writes in [(True, True)] if segments == 1 else [(True, False), (False, True)]:
            launch = Launch(work, "softmax_long")
            launch.reader("read", source, *axes)
            if writes:
                launch.writer("write", *axes)
            if segments > 1:
                _define_summary_hook(launch, summaries, writes=measures)
            constants = self._constants(work, threads, threads, lanes) | {
                "CHUNKS": _LONG_ELEMENTS // lanes,
                "WHOLE_CHUNKS": 0,
                "MEASURES": measures,
                "WRITES": writes,
            }
            launch.dispatch(rows.size * segments, constants, push)


def _largest_team(work: Work) -> int:
    return work.threads(_LARGEST_TEAM, _REGISTERS)


def _most_elements(work: Work, is_wide: bool) -> int:
    if not work.facts.has_few_registers:
        return _MOST_ELEMENTS
    return _MOST_IN_FEW_REGISTERS if is_wide else _MOST_STRIDED_IN_FEW_REGISTERS


def _define_summary_hook(launch: Launch, summaries: Node, writes: bool) -> None:
    hook = launch.hook(
        "write_summary" if writes else "read_summary", *map(Axis, summaries.shape[:2])
    )
    places = [hook.index.plus(hook.index).shifted(i) for i in range(2)]
    if writes:
        for i, place in enumerate(places):
            value = hook.body.emit("extract", hook.argument(2), detail=i)
            hook.store(summaries, place, hook.results(float32, [value]))
    else:
        values = [hook.read(summaries.whole(), place).values[0] for place in places]
        hook.returns(hook.vector(values, "vec2"))
