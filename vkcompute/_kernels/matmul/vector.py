"""Products with a single row or column: the kernels of `teams.py`, and `vecmat.comp`."""

from ..._base.integers import ceil_divide
from ..._base.layout import Span
from ..._base.sizes import is_multiple, larger, smaller
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.work import Work
from .problem import Operand, Part, Problem
from .results import Results
from .teams import MOST_DOTS, Section, power_of_two, teams_for

_THREADS = 256
# Vector times matrix: how many threads lie along the columns. Large groups of short lines fill a
# GPU without a second dispatch.
_LINE = 16
_LARGEST_GROUP = 1024
_REGISTERS = 64  # for each of its threads
_ROWS_PER_THREAD = 8
# K is split until there are this many threads for each compute unit, or the parts get too short.
_THREADS_PER_UNIT = 1024
_SHORTEST_SPLIT_PER_THREAD = 32
_LONGEST_SPLIT_PER_THREAD = 1 << 11  # under `LOOP_LIMIT`, even if no loop is unrolled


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
    teams = teams_for(work, [matrix.view], batches.size)
    dots = teams.dots(work, count * part.size) if part.size >= MOST_DOTS else 1
    split_depth = depth
    if teams.may_split:
        split_depth = _split_depth(work, depth, teams.size, count * part.size * teams.size)

    launch = Launch(work, teams.shader)
    teams.define_matrix(launch, 0, matrix.view, batches, Axis(matrix.width, part=part))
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
    depth, lanes = matrix.depth, 4 if is_multiple(part.size, 4) else 1
    line = power_of_two(ceil_divide(part.size, lanes), _LINE)
    team = power_of_two(ceil_divide(depth, _ROWS_PER_THREAD), _LARGEST_GROUP // line)
    threads = work.threads(max(_THREADS, line * team), _REGISTERS)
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
