"""Tiled products: `shaders/matmul/matmul.comp` and `matmul_matrix.comp`."""

import math
from collections.abc import Sequence
from functools import partial

from ..._base.dtypes import float16
from ..._base.integers import ceil_divide
from ..._base.layout import Span
from ..._base.sizes import is_multiple, is_tracked, larger, smaller
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch, reads_vectors
from ..._hooks.work import Work
from ..._nodes.operations import Dequantize
from ..map import launch_map
from . import tiles
from .packed import PackedMatrix
from .problem import Operand, Part, Problem, tile_vector
from .results import Results

# An operand that cannot be read 16 bytes at a time is first copied to padded rows, if each of its
# elements is used in this many multiplications, and the product is worth an extra dispatch.
_REPACK_FROM_USES = 256
_REPACK_FROM_FLOPS = 1 << 28
_MATRIX_SPEEDUP = 8
PART_MULTIPLE = 128  # of rows or columns: whole tiles


def plan_tiled(work: Work, problem: Problem) -> None:
    batches, a, b, depth = problem
    sizes = (batches, a.width, b.width, depth)
    is_half, along_k = a.view.dtype == float16, (a.along_k, b.along_k)
    spares = work.facts.has_few_registers and _writes_parts_of_words(work, problem)
    choice = tiles.choose(work.info, work.compute_units, sizes, is_half, along_k, spares)
    a, b = (_with_wide_loads(work, problem, operand, choice) for operand in (a, b))
    problem.in_parts(work, partial(_plan_part, work, problem, (a, b), choice), PART_MULTIPLE)


def _writes_parts_of_words(work: Work, problem: Problem) -> bool:
    """Each result then goes into its word by atomic operations, which take many registers."""
    is_narrow = any(node.dtype.itemsize < 4 for node in work.stored)
    is_packed = is_narrow and "narrow_storage" not in work.info.features
    return is_packed and not is_multiple(problem.b.width, 4)


def _unrolls(work: Work) -> bool:
    return work.info.kind != "software"


def _is_roomy(work: Work) -> bool:
    return _unrolls(work) and not work.facts.has_few_registers


def _write_constants(work: Work, choice: tiles.Choice, lanes: int) -> dict[str, int]:
    """How many pieces of `lanes` sums the hook takes at once. Each is a copy of it to compile."""
    tile, threads, _, matrix_shape = choice
    if matrix_shape is None:
        return {"PIECES": 4 if _unrolls(work) else 1}
    most = 8 if _is_roomy(work) else 4 if _unrolls(work) else 1
    width, rows = threads // tile.blocks, tiles.strip_rows(tile, matrix_shape)
    lanes_down = max(width * lanes // tile.block_columns, 1)
    return {"PIECES": min(rows // lanes_down, most), "STRIP_ROWS": rows, "RESULT_LANES": lanes}


def repays_repacking(flops: int, uses: int) -> bool:
    return flops >= _REPACK_FROM_FLOPS and uses >= _REPACK_FROM_USES


def _with_wide_loads(
    work: Work, problem: Problem, operand: Operand, choice: tiles.Choice
) -> Operand:
    """The operand, or a copy that zeros pad to whole cache lines and whole slices."""
    if isinstance(operand.view.node.operation, Dequantize):
        return operand
    batches, lanes, dtype = problem.batches, choice.lanes, operand.view.dtype
    axes = operand.axes(Axis(batches), Span(0, operand.width), lanes)
    uses = (problem.b if operand is problem.a else problem.a).width
    flops = 2 * batches * operand.width * uses * problem.depth

    is_worth_it = partial(repays_repacking, flops, uses)

    # Asking for the size is quicker, but of a tracked one it would make a guard for nothing.
    if not (is_tracked(flops) or is_worth_it()) or reads_vectors(work, operand.view, *axes):
        return operand
    depth = ceil_divide(operand.depth, choice.tile.depth) * choice.tile.depth
    width = operand.width if operand.along_k else ceil_divide(operand.width, 64) * 64
    shape = (batches, width, depth) if operand.along_k else (batches, depth, width)
    too_large = math.prod(shape) * dtype.itemsize > work.info.limits.binding_bytes
    if too_large or not is_worth_it():
        return operand
    copy = work.scratch(shape, dtype)
    launch = Launch(work, "map")
    hook = launch.hook("compute", Axis(1), Axis(copy.size, lanes))
    rest, fast = hook.indexer.divmod(hook.index, shape[2])
    batch, slow = hook.indexer.divmod(rest, shape[1])
    element, inside = hook.within([batch, slow, fast], [axis.size for axis in axes])
    hook.store(copy, hook.index, hook.read(operand.view, element, only_if=inside))
    launch_map(launch, 1, copy.size, lanes)
    return Operand(copy.whole(), width, depth, operand.along_k)


def _define_read(launch: Launch, name: str, operand: Operand, axes: tuple[Axis, ...]) -> None:
    hook = launch.hook(name, *axes)
    lanes = hook.read(operand.view)
    if operand.along_k:  # rows and columns past the end only reach results that are dropped
        lanes = lanes.zeroed_unless(hook.in_range)
    hook.returns(tile_vector(hook, lanes))


def _plan_part(
    work: Work,
    problem: Problem,
    operands: tuple[Operand, Operand],
    choice: tiles.Choice,
    part: Part,
) -> None:
    (a, b), lanes = operands, choice.lanes
    batches = Axis(problem.batches, part=part.batches)
    results = results_of(work, problem, choice, part, problem.depth)
    packed = PackedMatrix.of(work, b.view) if b.along_k else None
    packed = packed if packed and packed.packing.chunk >= lanes else None
    constants = tile_constants(work, choice, (a.along_k, b.along_k), (a.depth, b.depth))
    constants["B_IS_PACKED"] = packed is not None

    def launch(splits: Span | None = None) -> None:
        terms, depth = None, problem.depth
        if splits is not None:
            terms = Span(splits.start * choice.split_depth, splits.stop * choice.split_depth)
            depth = smaller(terms.stop, depth) - terms.start
        launch = Launch(work, "matmul_matrix" if choice.matrix_shape else "matmul")
        a_axes = a.axes(batches, _reach(a, part.rows, lanes), lanes, terms)
        b_axes = b.axes(batches, _reach(b, part.columns, lanes), lanes, terms)
        _define_read(launch, "read_a", a, a_axes)
        if packed:
            packed.define_tile_reads(launch, b_axes[:2], lanes)
        else:
            _define_read(launch, "read_b", b, b_axes)
        dispatch_tiles(launch, results, choice, part, constants, {"depth": depth}, splits)

    # Where the result can be cut no further, the splits of K can still take turns.
    if problem.depth > tiles.LONGEST_SPLIT and _is_smallest(part) and not packed:
        work.in_parts(results.splits, launch)
    else:
        launch()
    results.add_up()


def _is_smallest(part: Part) -> bool:
    return part.batches.size == 1 and larger(part.rows.size, part.columns.size) <= PART_MULTIPLE


def results_of(
    work: Work, problem: Problem, choice: tiles.Choice, part: Part, depth: int
) -> Results:
    """`depth` counts the kernel's elements."""
    lanes = 1 if choice.matrix_shape and not is_multiple(problem.b.width, 4) else 4
    axes = [Axis(problem.a.width, part=part.rows), Axis(problem.b.width, lanes, part.columns)]
    splits = ceil_divide(depth, choice.split_depth)
    return Results(work, Axis(problem.batches, part=part.batches), splits, axes)


def dispatch_tiles(
    launch: Launch,
    results: Results,
    choice: tiles.Choice,
    part: Part,
    constants: dict[str, int],
    push: dict[str, int],
    splits: Span | None = None,
    slowness: int = 1,
) -> None:
    """Finish a launch whose reads are defined, for all splits of K or for some of one batch's.

    `push` holds their depth in the kernel's elements, and their `terms` if those are not the same.
    """
    tile, _, split_depth, matrix_shape = choice
    constants = constants | _write_constants(launch.work, choice, results.lanes)
    results.define_write_of_pieces(launch, constants["PIECES"], splits)
    batches, rows, columns = (span.size for span in part)
    split_count = results.splits if splits is None else splits.size
    count = batches * ceil_divide(rows, tile.rows) * ceil_divide(columns, tile.columns)
    flops_each = 2 * push.get("terms", push["depth"])
    spent_flops = count * tile.rows * tile.columns * flops_each
    launch.dispatch(
        count * split_count,
        constants,
        push
        | {
            "rows": rows,
            "columns": columns,
            "split_depth": split_depth,
            "splits": split_count,
            "layers": batches * split_count,
        },
        flops=batches * rows * columns * flops_each,
        spent_flops=spent_flops // _MATRIX_SPEEDUP if matrix_shape else spent_flops * slowness,
        pin_subgroup_size=matrix_shape is not None,
    )


def tile_constants(
    work: Work, choice: tiles.Choice, along_k: tuple[bool, bool], depths: Sequence[int]
) -> dict[str, int]:
    tile, threads, _, matrix_shape = choice
    shared = {
        "THREADS": threads,
        "TILE_ROWS": tile.rows,
        "TILE_COLUMNS": tile.columns,
        "TILE_DEPTH": tile.depth,
        "A_ALONG_K": along_k[0],
        "B_ALONG_K": along_k[1],
        "EVEN_DEPTH": all(is_multiple(depth, tile.depth) for depth in depths),
        "REPEATS_ARITHMETIC": matrix_shape is not None and _is_roomy(work),
        "B_IS_PACKED": False,
    }
    if matrix_shape is None:
        return shared | {
            "BLOCKS_DOWN": tile.block_rows // 4,
            "BLOCKS_ACROSS": tile.block_columns // 4,
            "KEEPS_LOOPS": work.facts.spills_when_unrolled or not _unrolls(work),
        }
    rows, columns, depth = matrix_shape
    return shared | {
        "MATRIX_ROWS": rows,
        "MATRIX_COLUMNS": columns,
        "MATRIX_TERMS": depth,
        "SUBGROUP_SIZE": threads // tile.blocks,
        "BLOCK_ROWS": tile.block_rows,
        "BLOCK_COLUMNS": tile.block_columns,
        "SHARED_VECTORS": tiles.matrix_shared_vectors(tile, matrix_shape, along_k),
    }


def _reach(operand: Operand, part: Span, lanes: int) -> Span:
    """The part, with the padding after it if the operand has any."""
    if part.stop == operand.width:
        return part
    return Span(part.start, smaller(ceil_divide(part.stop, lanes) * lanes, operand.width))
