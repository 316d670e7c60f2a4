"""Products with a single row or column: `shaders/matmul/matvec.comp` and `vecmat.comp`."""

from ..._base.integers import ceil_divide, next_power_of_two
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.work import Work
from .problem import Operand, Part, Problem
from .results import Results

_THREADS = 256
# Matrix times vector: a team grows until each of its threads has about this many elements.
_ELEMENTS_PER_THREAD = 32
# Vector times matrix: how many threads lie along the columns. Large groups of short lines fill a
# GPU without a second dispatch.
_LINE = 16
_LARGEST_GROUP = 1024
_ROWS_PER_THREAD = 8
# K is split until there are this many threads for each compute unit, or the parts get too short.
_THREADS_PER_UNIT = 1024
_SHORTEST_SPLIT_PER_THREAD = 32
_LONGEST_SPLIT_PER_THREAD = 1 << 13  # under `LOOP_LIMIT`, even if no loop is unrolled


def plan_vector(work: Work, problem: Problem) -> None:
    a_is_vector = problem.a.width == 1
    matrix, vector = (problem.b, problem.a) if a_is_vector else (problem.a, problem.b)

    def plan(part: Part) -> None:
        batches = Axis(problem.batches, part=part.batches)
        _launch(work, matrix, vector, batches, part.columns if a_is_vector else part.rows)

    problem.in_parts(work, plan, multiple=4)


def _launch(work: Work, matrix: Operand, vector: Operand, batches: Axis, part: range) -> None:
    depth, threads = matrix.depth, work.threads(_THREADS)
    lanes = 4 if (depth if matrix.along_k else len(part)) % 4 == 0 else 1
    if matrix.along_k:
        team = min(next_power_of_two(ceil_divide(depth, _ELEMENTS_PER_THREAD)), threads)
        team = max(team, min(next_power_of_two(depth // lanes), 8))
        per_group = threads // team
    else:
        line = min(next_power_of_two(ceil_divide(len(part), lanes)), _LINE)
        team = next_power_of_two(ceil_divide(depth, _ROWS_PER_THREAD))
        threads = max(threads, work.threads(min(line * team, _LARGEST_GROUP)))
        team = min(team, threads // line)
        per_group = threads // team * lanes
    groups = len(batches.covered) * ceil_divide(len(part), per_group)
    splits = min(
        work.compute_units * _THREADS_PER_UNIT // (groups * threads),
        depth // (team * _SHORTEST_SPLIT_PER_THREAD),
    )
    splits = max(splits, ceil_divide(depth, team * _LONGEST_SPLIT_PER_THREAD))
    split_depth = ceil_divide(depth, splits * 4) * 4
    splits = ceil_divide(depth, split_depth)

    launch = Launch(work, "matvec" if matrix.along_k else "vecmat")
    launch.reader("read_matrix", matrix.view, *matrix.axes(batches, part, lanes))
    launch.reader("read_vector", vector.view, batches, Axis(depth, lanes if matrix.along_k else 1))
    results = Results(
        work, batches, splits, [Axis(matrix.width, 1 if matrix.along_k else lanes, part)]
    )
    results.define_write(launch)
    launch.dispatch(
        ceil_divide(results.layers * len(part), per_group) if matrix.along_k else groups * splits,
        {
            "THREADS": threads,
            "SHUFFLE_WIDTH": min(work.shuffle_width, threads),
            "TEAM": team,
            "LANES": lanes,
        },
        {
            "rows" if matrix.along_k else "columns": len(part),
            "depth": depth,
            "split_depth": split_depth,
            "splits": splits,
            "layers": results.layers,
        },
        flops=2 * len(batches.covered) * len(part) * depth,
    )
    results.add_up()
