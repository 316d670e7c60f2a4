"""Products with a single row or column: `shaders/matmul/matvec.comp` and `vecmat.comp`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.layout import Span
from ..._base.sizes import is_tracked, larger, pinned, smaller
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.work import Work
from ..normalization.normalize import Normalize
from .problem import Operand, Part, Problem
from .results import Results

MOST_SECTIONS = MOST_MATRICES = 3
MOST_DOTS = 4
"""For one team."""
LONGEST_UNSPLIT = 1 << 13
"""Up to this depth, one team sums all of a row."""

_THREADS = 256
# Matrix times vector: a team grows until each of its threads has about this many elements. It takes
# several rows if that leaves this many threads for each compute unit.
_ELEMENTS_PER_THREAD = 32
_SHORT_ROW_TEAM = 64  # up to this size it is twice as large, as a short row is bound by latency
_FEWEST_THREADS_PER_UNIT = 256
_LOADS_IN_FLIGHT = 20
_LOADS_IN_SOFTWARE = 4  # where long code is slow to compile
# Vector times matrix: how many threads lie along the columns. Large groups of short lines fill a
# GPU without a second dispatch.
_LINE = 16
_LARGEST_GROUP = 1024
_ROWS_PER_THREAD = 8
# K is split until there are this many threads for each compute unit, or the parts get too short.
_THREADS_PER_UNIT = 1024
_SHORTEST_SPLIT_PER_THREAD = 32
_LONGEST_SPLIT_PER_THREAD = 1 << 11  # under `LOOP_LIMIT`, even if no loop is unrolled


class Section(NamedTuple):
    """A share of a `matvec.comp` dispatch that has its own hooks."""

    size: int
    elements: int
    """For each team."""
    matrices: Sequence[int]
    """Which one each of a team's dot products reads."""


class Teams(NamedTuple):
    """How `matvec.comp` goes along rows of one length. This fixes the order of its additions."""

    depth: int
    lanes: int
    size: int
    threads: int

    @staticmethod
    def of(work: Work, depth: int) -> "Teams":
        lanes, threads = 4 if depth % 4 == 0 else 1, work.threads(_THREADS)
        size = ceil_divide(depth, _ELEMENTS_PER_THREAD)
        size = larger(smaller(2 * size, _SHORT_ROW_TEAM), size)
        size = larger(smaller(depth // lanes, 8), size)
        return Teams(depth, lanes, _power_of_two(size, threads), threads)

    def dots(self, work: Work, rows: int) -> int:
        """How many of so many rows one team should take."""
        fewest = work.compute_units * _FEWEST_THREADS_PER_UNIT
        return next((n for n in (MOST_DOTS, 2) if rows * self.size >= n * fewest), 1)

    def dispatch(
        self,
        launch: Launch,
        sections: Sequence[Section],
        *,
        flops: int,
        batches: int = 1,
        split_depth: int | None = None,
        norm: Normalize | None = None,
    ) -> None:
        work, split_depth = launch.work, self.depth if split_depth is None else split_depth
        splits = ceil_divide(self.depth, split_depth)
        most_loads = _LOADS_IN_SOFTWARE if work.info.kind == "software" else _LOADS_IN_FLIGHT
        most_loads //= max(2, *(len(section.matrices) for section in sections))
        loads = ceil_divide(split_depth, self.size * self.lanes)
        loads = most_loads if is_tracked(loads) else loads  # it changes no sum
        teams = (batches * splits * ceil_divide(s.size, s.elements) for s in sections)
        sizes = [section.size for section in sections] + [0] * (MOST_SECTIONS - len(sections))
        launch.dispatch(
            sum(ceil_divide(count, self.threads // self.size) for count in teams),
            {
                "THREADS": self.threads,
                "SHUFFLE_WIDTH": min(work.shuffle_width, self.threads),
                "TEAM": self.size,
                "LANES": self.lanes,
                "LOADS_IN_FLIGHT": ceil_divide(loads, ceil_divide(loads, most_loads)),
                "NORM": 0 if norm is None else 2 if norm.centres else 1,
                "SECTIONS": len(sections),
                "ELEMENTS": _packed((section.elements for section in sections), bits=8),
                "DOTS": _packed((len(section.matrices) for section in sections), bits=8),
                "MATRICES": _packed((_packed(s.matrices, bits=2) for s in sections), bits=8),
            },
            {
                "epsilon": 0.0 if norm is None else norm.epsilon,
                **{f"size_{number}": size for number, size in enumerate(sizes)},
                "depth": self.depth,
                "split_depth": split_depth,
                "splits": splits,
                "layers": batches * splits,
            },
            flops=flops,
        )


def _power_of_two(wanted: int, most: int) -> int:
    return pinned(next_power_of_two(smaller(wanted, most)))


def _packed(fields: Iterable[int], bits: int) -> int:
    return sum(field << bits * place for place, field in enumerate(fields))


def plan_vector(work: Work, problem: Problem) -> None:
    a_is_vector = problem.a.width == 1
    matrix, vector = (problem.b, problem.a) if a_is_vector else (problem.a, problem.b)
    launch = _launch_matvec if matrix.along_k else _launch_vecmat

    def plan(part: Part) -> None:
        batches = Axis(problem.batches, part=part.batches)
        launch(work, matrix, vector, batches, part.columns if a_is_vector else part.rows)

    problem.in_parts(work, plan, multiple=4)


def _split_depth(work: Work, depth: int, team: int, all_threads: int) -> int:
    splits = smaller(
        work.compute_units * _THREADS_PER_UNIT // all_threads,
        depth // (team * _SHORTEST_SPLIT_PER_THREAD),
    )
    splits = larger(splits, ceil_divide(depth, team * _LONGEST_SPLIT_PER_THREAD))
    return ceil_divide(depth, splits * 4) * 4


def _launch_matvec(work: Work, matrix: Operand, vector: Operand, batches: Axis, part: Span) -> None:
    depth, count = matrix.depth, batches.covered.size
    teams = Teams.of(work, depth)
    dots = teams.dots(work, count * part.size) if part.size >= MOST_DOTS else 1
    split_depth = depth
    if depth > LONGEST_UNSPLIT:
        split_depth = _split_depth(work, depth, teams.size, count * part.size * teams.size)

    launch = Launch(work, "matvec")
    launch.reader("read_matrix_0", matrix.view, *matrix.axes(batches, part, teams.lanes))
    launch.reader("read_vector", vector.view, batches, Axis(depth, teams.lanes))
    splits = ceil_divide(depth, split_depth)
    results = Results(work, batches, splits, [Axis(matrix.width, dots, part)])
    results.define_write(launch)
    teams.dispatch(
        launch,
        [Section(part.size, dots, [0] * dots)],
        flops=2 * count * part.size * depth,
        batches=count,
        split_depth=split_depth,
    )
    results.add_up()


def _launch_vecmat(work: Work, matrix: Operand, vector: Operand, batches: Axis, part: Span) -> None:
    depth, lanes = matrix.depth, 4 if part.size % 4 == 0 else 1
    line = _power_of_two(ceil_divide(part.size, lanes), _LINE)
    team = _power_of_two(ceil_divide(depth, _ROWS_PER_THREAD), _LARGEST_GROUP // line)
    threads = work.threads(max(_THREADS, line * team))
    team = min(team, threads // line)
    groups = batches.covered.size * ceil_divide(part.size, threads // team * lanes)
    split_depth = _split_depth(work, depth, team, groups * threads)
    splits = ceil_divide(depth, split_depth)

    launch = Launch(work, "vecmat")
    launch.reader("read_matrix", matrix.view, *matrix.axes(batches, part, lanes))
    launch.reader("read_vector", vector.view, batches, Axis(depth))
    results = Results(work, batches, splits, [Axis(matrix.width, lanes, part)])
    results.define_write(launch)
    launch.dispatch(
        groups * splits,
        {"THREADS": threads, "TEAM": team, "LANES": lanes},
        {
            "columns": part.size,
            "depth": depth,
            "split_depth": split_depth,
            "splits": splits,
            "layers": results.layers,
        },
        flops=2 * batches.covered.size * part.size * depth,
    )
    results.add_up()
