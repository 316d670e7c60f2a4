"""Choosing an attention kernel, and tiles for it that fit the device."""

import itertools
import math
from typing import NamedTuple

from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.sizes import pinned, step
from ..._hooks.work import LOOP_LIMIT, Work
from ..._runtime.vendors import matrix_subgroup

# `shaders/attention/attention.comp`. The smallest tile fits in 16 KiB of shared memory.
_BLOCK_KEYS = 32
_GROUPS = ((128, 4), (256, 2), (128, 2), (256, 1), (128, 1))  # threads, and queries for each
_COLUMNS = (128, 96, 64, 32)
_DEPTHS = (64, 48, 32, 16)
_OTHER_REGISTERS = 32  # beside sums, scores and loads
_RAGGED_REGISTERS = 8  # more, if a row is no whole number of vectors


class _MatrixForm(NamedTuple):
    """Of `shaders/attention/attention_matrix.comp`."""

    subgroups: tuple[int, ...] = (4, 2, 1)
    rows: tuple[int, ...] = (32, 16)
    """Queries for each subgroup."""
    keys: int = 32
    most_columns: int = 128
    largest_head: int = 256


# By the registers that a thread has. The first that takes the head is used.
_MATRIX_FORMS = {
    256: (_MatrixForm(),),
    128: (
        _MatrixForm((16, 8), (8,), keys=32, most_columns=32, largest_head=64),
        _MatrixForm((16,), (8,), keys=16, most_columns=32, largest_head=128),
    ),
}
# A software driver takes many seconds to compile those.
_SOFTWARE_MATRIX_FORM = _MatrixForm(rows=(8,), keys=16)
# Registers for a subgroup's queries and sums. Only the fewest rows may take more. A subgroup of 64
# gets no more, since it may hold a copy of each factor for every 16 lanes.
_MATRIX_REGISTERS = 96 * 32
# A narrower head would leave most of a matrix empty, and float32 arithmetic is the more exact.
_MATRIX_SMALLEST_HEAD = 16

# `shaders/attention/attention_few.comp`
_FEW_QUERIES = 4
_FEW_THREADS = 512
_FEW_THREADS_ALONE = 256  # where no two teams share a subgroup, so that each needs shared memory
_FEW_REGISTERS = 128  # for each thread
_FEW_MOST_TEAMS = 32  # for a row
_FEW_MOST_ROWS = 8
_FEW_CHUNKS = 2
_FEW_WIDE_SCORES = 1024  # for each compute unit
_FEW_LARGEST_HEAD = 256
_FEW_MOST_KEYS = 1 << 18
_FEW_MOST_BLOCKS = 32  # in a segment: the bits of a word


class Problem(NamedTuple):
    heads: int
    """Of all batches together."""
    queries: int
    keys: int
    head_size: int
    value_size: int
    sharing_heads: int
    """How many neighbouring heads have the same keys and values."""
    masks_scores: bool
    """Whether there is a mask that differs between queries."""

    @property
    def has_few_queries(self) -> bool:
        """Then reading the keys and values is the cost, as in a step of decoding."""
        are_few = self.queries == 1 or (self.keys > self.queries and self.queries <= _FEW_QUERIES)
        widest = max(self.head_size, self.value_size)
        return are_few and self.keys <= _FEW_MOST_KEYS and widest <= _FEW_LARGEST_HEAD


class Tiles(NamedTuple):
    shader: str
    queries: int
    columns: int
    keys: int
    shared_bytes: int
    most_blocks: int
    """Of keys, for one group."""
    constants: dict[str, int]
    heads: int = 1

    @property
    def uses_matrices(self) -> bool:
        return self.shader == "attention_matrix"

    @property
    def is_for_few_queries(self) -> bool:
        return self.shader == "attention_few"

    def count(self, problem: Problem) -> int:
        rows = problem.heads // self.heads * ceil_divide(problem.queries, self.queries)
        return rows * ceil_divide(problem.value_size, self.columns)


def choose_tiles(work: Work, problem: Problem, is_half: bool) -> Tiles:
    """The largest tiles that keep every compute unit busy, or else the smallest."""
    fitting = _matrix_tiles(work, problem) if is_half else []
    # Matrix units win when there are several queries for each of many heads.
    if problem.has_few_queries and not (
        fitting and problem.queries > 1 and 2 * problem.heads > work.compute_units
    ):
        return _few_tiles(work, problem)
    fitting = fitting or _scalar_tiles(work, problem)
    smallest = min(fitting, key=lambda tiles: tiles.queries)
    if work.info.kind == "software":  # which compiles larger ones slowly
        return smallest
    across = problem.heads * ceil_divide(problem.value_size, smallest.columns)
    heights = tuple(tiles.queries for tiles in fitting)
    height = pinned(step(_tile_height, heights, problem.queries, across, work.compute_units))
    return fitting[heights.index(height)]


def _tile_height(heights: tuple[int, ...], queries: int, across: int, units: int) -> int:
    filling = (n for n in heights if n < 2 * queries and across * ceil_divide(queries, n) >= units)
    return next(filling, min(heights))


def _few_tiles(work: Work, problem: Problem) -> Tiles:
    """They take under 16 KiB of shared memory."""
    vectors = pinned(next_power_of_two(ceil_divide(max(problem.head_size, problem.value_size), 4)))
    # Wide teams finish soonest, and narrow ones spend the least on shuffles.
    most_scores = work.compute_units * _FEW_WIDE_SCORES
    is_wide = vectors <= work.shuffle_width and problem.heads * problem.keys <= most_scores
    chunks = 1 if is_wide else min(_FEW_CHUNKS, vectors)
    team = vectors // chunks
    wanted = _FEW_THREADS if work.shuffle_width > team else _FEW_THREADS_ALONE
    most_threads = work.threads(wanted, _FEW_REGISTERS)
    queries = 1 if problem.queries == 1 else _FEW_QUERIES
    most_heads = min(_FEW_MOST_ROWS, most_threads // team) // queries
    heads = max(n for n in range(1, most_heads + 1) if problem.sharing_heads % n == 0)
    row_threads = min(most_threads // next_power_of_two(heads * queries), _FEW_MOST_TEAMS * team)
    constants = {
        "THREADS": heads * queries * row_threads,
        "SHUFFLE_WIDTH": min(work.shuffle_width, row_threads),
        "TEAM": team,
        "CHUNKS": chunks,
    }
    keys = 4 * row_threads // team
    return Tiles("attention_few", queries, 4 * vectors, keys, 0, _FEW_MOST_BLOCKS, constants, heads)


def _scalar_tiles(work: Work, problem: Problem) -> list[Tiles]:
    """Those that the device runs well, or else the one that it comes nearest to holding."""
    limits, facts = work.info.limits, work.facts
    widths = [n for n in _COLUMNS if n - _COLUMNS[-1] < problem.value_size]
    unit = 32 if facts.drops_padding else _DEPTHS[-1]  # rows are swizzled in eights of vectors
    depths = [n for n in _DEPTHS if n % unit == 0 and n - unit < problem.head_size]
    every = [
        _scalar_tile(work, problem, threads, rows, columns, depth)
        for columns, (threads, rows), depth in itertools.product(widths, _GROUPS, depths)
        if threads <= limits.threads and _BLOCK_KEYS * depth % (4 * threads) == 0
    ]
    fitting = [tiles for tiles in every if tiles.shared_bytes <= limits.shared_memory_bytes]
    # Narrower tiles would each compute the scores again.
    fitting = [tiles for tiles in fitting if tiles.columns == fitting[0].columns]

    is_ragged = problem.head_size % 4 or problem.value_size % 4
    registers = facts.registers - (_RAGGED_REGISTERS if is_ragged else 0)

    def runs_well(tiles: Tiles) -> bool:
        share = facts.shared_bytes_per_thread or limits.shared_memory_bytes
        needed = tiles.shared_bytes // tiles.constants["THREADS"]
        return _registers(tiles) <= registers and needed <= share

    return list(filter(runs_well, fitting)) or [min(fitting, key=_registers)]


def _registers(tiles: Tiles) -> int:
    """Roughly, for each thread. A row has its sums, and 12 for scores, weights and a query."""
    threads, rows, depth = (tiles.constants[name] for name in ("THREADS", "ROWS", "DEPTH"))
    loads = _BLOCK_KEYS * max(depth, tiles.columns) // threads
    return rows * (4 * tiles.columns // _BLOCK_KEYS + 12) + loads + _OTHER_REGISTERS


def _scalar_tile(
    work: Work, problem: Problem, threads: int, rows: int, columns: int, depth: int
) -> Tiles:
    team, shuffle_width = _BLOCK_KEYS // 4, min(work.shuffle_width, threads)
    queries, swizzles = threads // team * rows, work.facts.drops_padding
    spare = 0 if swizzles else 1
    vectors = queries * (depth // 4 + team + 2 * spare) + threads // shuffle_width
    vectors += _BLOCK_KEYS * (max(depth, columns) // 4 + spare)
    # Each loop counts once more for its last test. The short ones are unrolled.
    steps = ceil_divide(problem.head_size, depth) * (depth // 4 + rows * depth // 32 + 4)
    constants = {
        "THREADS": threads,
        "SHUFFLE_WIDTH": shuffle_width,
        "ROWS": rows,
        "DEPTH": depth,
        # Unrolled, each swizzled address would take a register.
        "KEEPS_LOOPS": work.facts.spills_when_unrolled or swizzles,
        "SWIZZLES": swizzles,
    }
    most_blocks = LOOP_LIMIT // (steps + team + 4)
    return Tiles("attention", queries, columns, _BLOCK_KEYS, 16 * vectors, most_blocks, constants)


def _matrix_tiles(work: Work, problem: Problem) -> list[Tiles]:
    if "cooperative_matrix" not in work.info.features:
        return []
    forms = _MATRIX_FORMS.get(work.facts.registers, ())
    for form in [_SOFTWARE_MATRIX_FORM] if work.info.kind == "software" else forms:
        if _MATRIX_SMALLEST_HEAD <= problem.head_size <= form.largest_head:
            return _tiles_of_form(work, problem, form)
    return []


def _tiles_of_form(work: Work, problem: Problem, form: _MatrixForm) -> list[Tiles]:
    limits, keys = work.info.limits, form.keys
    shapes = [
        (m, n, k)
        for m, n, k in limits.matrix_shapes
        if form.rows[-1] % m == keys % n == keys % k == m % 4 == n % 8 == k % 8 == 0
        and (n == k or "matrix_conversions" not in work.info.features)
    ]
    if not shapes:
        return []
    (m, n, k), lanes = max(shapes, key=math.prod), matrix_subgroup(work.info)
    depth = ceil_divide(problem.head_size, k) * k
    columns = min(ceil_divide(problem.value_size, n) * n, form.most_columns)
    candidates: list[Tiles] = []
    for rows, subgroups in itertools.product(form.rows, form.subgroups):
        queries = rows * subgroups
        spills = rows * (depth // 2 + columns) > _MATRIX_REGISTERS
        if spills and rows > form.rows[-1]:
            continue
        # A group with few threads fetches a block slowly, and spends many registers on it.
        too_few = candidates and subgroups < form.subgroups[0]
        if subgroups * lanes > limits.threads or too_few:
            continue
        desk_bytes = max(2 * keys + 16, 4 * (keys if problem.masks_scores else n) + 32)
        fixed_bytes = queries * (desk_bytes + 16) + 4 * n
        stage_bytes = 2 * keys * (depth + 8 + columns + 8 + 2)
        stages = min((limits.shared_memory_bytes - fixed_bytes) // stage_bytes, 2)
        if stages < 1:
            continue
        shared_bytes = fixed_bytes + stages * stage_bytes
        constants = {"THREADS": subgroups * lanes, "SUBGROUP": lanes, "STAGES": stages}
        constants |= {"ROWS": rows, "DEPTH": depth, "M": m, "N": n, "K": k}
        constants["SKIPS_BARRIERS"] = work.info.kind != "software"
        candidates.append(
            Tiles(
                "attention_matrix", queries, columns, keys, shared_bytes, LOOP_LIMIT // 4, constants
            )
        )
    return candidates
