"""Planning layer and RMS normalization of rows that fit in registers: `normalize.comp`."""

from dataclasses import dataclass

from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.layout import Span
from ..._base.sizes import coarsened, is_coarse, is_multiple, smaller, step
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import Work
from ..._nodes.node import Node

LONGEST_ROW = 1 << 14
"""Longer rows would not fit in one group's registers."""

_THREADS = 256
_LARGEST_TEAM = 1024
_REGISTERS = 64  # for each thread of the largest team
_PREFERRED_ELEMENTS = 16  # for each thread


@dataclass(frozen=True)
class Normalize(Primitive):
    """Each `columns` elements in a row are divided by the root of their mean square."""

    columns: int
    epsilon: float
    centres: bool
    """Their mean is subtracted first."""

    @property
    def name(self) -> str:
        return "layer_norm" if self.centres else "rms_norm"

    def plan(self, work: Work, node: Node) -> None:
        (source,) = node.operands
        columns, rows = self.columns, node.size // self.columns
        lanes = 4 if is_multiple(columns, 4) and work.memory_step(source, 1) == 1 else 1
        length = smaller(coarsened(columns), LONGEST_ROW)
        largest_team = work.threads(_LARGEST_TEAM, _REGISTERS)
        team, chunks = step(_team_and_chunks, length, lanes, largest_team)
        threads = max(team, work.threads(_THREADS))

        def launch(part: Span) -> None:
            launch = Launch(work, "normalize")
            launch.reader("read", source, Axis(rows, part=part), Axis(columns, lanes))
            launch.writer("write", Axis(rows, part=part), Axis(columns, lanes))
            launch.dispatch(
                ceil_divide(part.size, threads // team),
                constants={
                    "THREADS": threads,
                    "SHUFFLE_WIDTH": min(work.shuffle_width, threads),
                    "TEAM": team,
                    "LANES": lanes,
                    "CHUNKS": chunks,
                    "WHOLE_CHUNKS": 0 if is_coarse(columns) else chunks - 4 // lanes,
                    "CENTRES": self.centres,
                },
                push={"epsilon": self.epsilon, "rows": part.size, "columns": columns},
            )

        work.in_parts(rows, launch)


def _team_and_chunks(columns: int, lanes: int, most_threads: int) -> tuple[int, int]:
    chunks = columns // lanes
    # Even a short row is spread over a few threads, so that their loads are neighbours.
    team = max(ceil_divide(columns, _PREFERRED_ELEMENTS), min(chunks // 2, 8), 1)
    team = min(next_power_of_two(team), most_threads)
    # Each holds a multiple of four elements, which leaves few pipelines for lengths that change.
    return team, ceil_divide(columns, 4 * team) * (4 // lanes)
