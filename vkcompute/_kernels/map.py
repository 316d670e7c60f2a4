"""Planning element-wise work: `shaders/map.comp`."""

import math
from typing import NamedTuple

from .._base.integers import ceil_divide
from .._base.layout import Span
from .._hooks.cursor import VECTOR_BYTES, Axis
from .._hooks.launch import Launch
from .._hooks.work import Work
from .._nodes.node import View
from .._nodes.operations import CostlyApply, Update

_THREADS = 256
# Below this size, one element for each thread spreads the work best and compiles soonest.
_VECTORS_FROM = 1024
# Each lane repeats every fused operation, and long shaders are slow to compile.
_MOST_CALLS = 512
_MOST_COSTLY_IN_SOFTWARE = 2
_CACHE_LINE_BYTES = 128
_SECTOR_BYTES = 32
_TILE_ROWS = 64


class _Tiling(NamedTuple):
    rows: int
    tile_rows: int = 1
    interleaved_rows: int = 1


_FLAT = _Tiling(rows=1)


def plan_map(work: Work) -> None:
    views = [n.operands[1] if isinstance(n.operation, Update) else n.whole() for n in work.stored]
    size, lanes, tiling = views[0].layout.size, 1, _FLAT
    if size >= _VECTORS_FROM:
        lanes, tiling = _choose_lanes(work, views), _choose_tiling(work, views[0])
    columns = size // tiling.rows

    def plan(rows: Span, part: Span) -> None:
        launch = Launch(work, "map")
        launch.hook("compute", Axis(tiling.rows, part=rows), Axis(columns, lanes, part)).finish()
        launch_map(launch, rows.size, part.size, lanes, tiling, work.flops_per_element)

    if tiling is _FLAT:
        work.in_parts(columns, lambda part: plan(Span(0, 1), part), multiple=lanes)
    else:
        work.in_parts(tiling.rows, lambda rows: plan(rows, Span(0, columns)))


def launch_map(
    launch: Launch,
    rows: int,
    columns: int,
    lanes: int,
    tiling: _Tiling = _FLAT,
    flops_per_element: int = 0,
) -> None:
    threads = launch.work.threads(_THREADS)
    tile_columns = threads // tiling.tile_rows * lanes
    launch.dispatch(
        ceil_divide(rows, tiling.tile_rows) * ceil_divide(columns, tile_columns),
        constants={
            "THREADS": threads,
            "LANES": lanes,
            "TILE_ROWS": tiling.tile_rows,
            "INTERLEAVED_ROWS": tiling.interleaved_rows,
        },
        push={"rows": rows, "columns": columns},
        spent_flops=rows * columns * flops_per_element,
    )


def _choose_lanes(work: Work, views: list[View]) -> int:
    """As many as fill one vector of the widest type that is streamed."""
    costly = sum(isinstance(n.operation, CostlyApply) for n in work.computed)
    if work.info.kind == "software" and costly > _MOST_COSTLY_IN_SOFTWARE:
        return 1
    loads = [location.node for view in views if (location := work.locate(view, 0))]
    itemsize = max(node.dtype.itemsize for node in (*work.stored, *loads))
    lanes = VECTOR_BYTES // itemsize
    while lanes > 4 and lanes * len(work.computed) > _MOST_CALLS:
        lanes //= 2
    return lanes


def _choose_tiling(work: Work, view: View) -> _Tiling:
    """Tiles, if the input's short contiguous runs continue along an outer axis of the output."""
    shape = [size for size in view.shape if size > 1]
    steps = [work.memory_step(view, math.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    run = 1
    while steps and steps[-1] == run:
        run *= shape[len(steps) - 1]
        steps.pop()
    run_bytes = run * view.dtype.itemsize
    if run_bytes >= _CACHE_LINE_BYTES or run not in steps or steps[-1] == 0:
        return _FLAT
    rows = math.prod(shape[: steps.index(run) + 1])
    if min(rows, view.layout.size // rows) < _TILE_ROWS:
        return _FLAT
    return _Tiling(rows, _TILE_ROWS, 1 << max(_SECTOR_BYTES // run_bytes, 1).bit_length() - 1)
