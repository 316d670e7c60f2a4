"""Planning softmax along the last axis: `shaders/softmax.comp` and `softmax_long.comp`."""

import math
from dataclasses import dataclass

from .._dtypes import float32
from .hook import Axis
from .launch import Launch
from .nodes import Node, Primitive, View
from .work import Work, ceil_divide, next_power_of_two

_THREADS = 256
_SMALLEST_TEAM = 8
_LARGEST_TEAM = 1024
# How much of the input a thread holds: what it aims for, and what still fits in registers.
_PREFERRED_BYTES = 64
_MOST_ELEMENTS = 52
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
        rows = node.size // columns
        lanes = math.gcd(columns, 4) if work.memory_step(source, 1) == 1 else 1
        fits = columns <= work.threads(_LARGEST_TEAM) * _MOST_ELEMENTS
        plan = self._plan_in_registers if fits else self._plan_long
        work.in_parts(rows, lambda part: plan(work, source, Axis(rows, part=part), lanes))

    def _constants(self, work: Work, threads: int, team: int, lanes: int) -> dict[str, int]:
        return {
            "THREADS": threads,
            "SHUFFLE_WIDTH": min(work.shuffle_width, threads),
            "TEAM": team,
            "LANES": lanes,
            "LOGARITHM": self.logarithm,
            "BETA_SIGN": 0 if abs(self.beta) < 2.0**-126 else -1 if self.beta < 0 else 1,
        }

    def _plan_in_registers(self, work: Work, source: View, rows: Axis, lanes: int) -> None:
        columns = source.shape[-1]
        chunks = ceil_divide(columns, lanes)
        # Even a short row is spread over a few threads, so that their loads are neighbours.
        size = columns * source.dtype.itemsize
        team = max(ceil_divide(size, _PREFERRED_BYTES), min(chunks // 2, _SMALLEST_TEAM), 1)
        team = work.threads(min(next_power_of_two(team), _LARGEST_TEAM))
        threads = max(team, work.threads(_THREADS))
        launch = work.launch("softmax")
        launch.reader("read", source, rows, Axis(columns, lanes))
        launch.writer("write", rows, Axis(columns, lanes))
        launch.dispatch(
            ceil_divide(len(rows.covered), threads // team),
            self._constants(work, threads, team, lanes)
            | {"CHUNKS": ceil_divide(chunks, team), "WHOLE_CHUNKS": chunks // team},
            {"beta_magnitude": abs(self.beta), "rows": len(rows.covered), "columns": columns},
        )

    def _plan_long(self, work: Work, source: View, rows: Axis, lanes: int) -> None:
        columns, threads = source.shape[-1], work.threads(_LONG_THREADS)
        stride = threads * _LONG_ELEMENTS
        wanted = max(
            work.compute_units * _GROUPS_PER_UNIT // len(rows.covered),
            ceil_divide(columns, _LONGEST_SEGMENT),
        )
        length = ceil_divide(columns, min(wanted, threads) * stride) * stride
        segments = ceil_divide(columns, length)
        summaries = work.scratch((len(rows.covered), segments, 2), float32)

        def summary_hook(launch: Launch, writes: bool) -> None:
            name = "write_summary" if writes else "read_summary"
            hook = launch.hook(name, Axis(len(rows.covered)), Axis(segments))
            places = [hook.index.plus(hook.index).shifted(i) for i in range(2)]
            if not writes:
                values = [hook.read(summaries.whole(), place).values[0] for place in places]
                hook.returns(hook.vector(values, "vec2"))
                return
            for i, place in enumerate(places):
                value = hook.body.step("extract", hook.argument(2), detail=i)
                hook.store(summaries, place, hook.results(float32, [value]))

        for measures, writes in [(True, True)] if segments == 1 else [(True, False), (False, True)]:
            launch = work.launch("softmax_long")
            launch.reader("read", source, rows, Axis(columns, lanes))
            if writes:
                launch.writer("write", rows, Axis(columns, lanes))
            if segments > 1:
                summary_hook(launch, writes=measures)
            launch.dispatch(
                len(rows.covered) * segments,
                self._constants(work, threads, threads, lanes)
                | {"CHUNKS": _LONG_ELEMENTS // lanes, "WHOLE_CHUNKS": 0}
                | {"MEASURES": measures, "WRITES": writes},
                {
                    "beta_magnitude": abs(self.beta),
                    "rows": len(rows.covered),
                    "columns": columns,
                    "segment_length": length,
                    "segments": segments,
                },
            )
