"""Choosing a tile and how far to split K: a pure function of the sizes and the device."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from ..._base.integers import ceil_divide, next_power_of_two, round_up
from ..._base.sizes import coarsened, step
from ..._runtime.info import DeviceInfo, Limits
from ..._runtime.vendors import FACTS, matrix_subgroup

MatrixShape = tuple[int, int, int]


class Tile(NamedTuple):
    rows: int
    columns: int
    depth: int
    block_rows: int
    """The share of one thread, or on matrix units of one subgroup."""
    block_columns: int
    speed: float
    """On a large product, relative to the best tile of its kind."""

    @property
    def blocks(self) -> int:
        return self.rows // self.block_rows * (self.columns // self.block_columns)


# By the registers that a thread has. With 256, speeds and costs were fitted on an H100 or H200, and
# each further tile would give a model whose sizes change more plans and pipelines. The other tiles
# are the largest that Mesa's compilers hold in fewer, and their speeds are estimates.
REGISTER_TILES = {
    256: (
        Tile(128, 128, 32, 8, 8, speed=1.0),
        Tile(128, 128, 16, 8, 8, speed=0.92),
        Tile(64, 128, 16, 8, 8, speed=0.96),
        Tile(64, 64, 32, 8, 4, speed=0.82),
        Tile(64, 64, 16, 8, 4, speed=0.8),
        Tile(32, 64, 32, 4, 4, speed=0.62),
        Tile(32, 32, 16, 4, 4, speed=0.55),
    ),
    128: (
        Tile(128, 128, 8, 8, 8, speed=1.0),
        Tile(64, 128, 16, 8, 4, speed=0.85),
        Tile(64, 64, 16, 8, 4, speed=0.8),
        Tile(32, 64, 16, 4, 4, speed=0.6),
        Tile(32, 32, 16, 4, 4, speed=0.55),
    ),
    64: (
        Tile(64, 64, 16, 4, 4, speed=1.0),
        Tile(32, 32, 8, 4, 4, speed=0.8),
    ),
}
MATRIX_TILES = {
    256: (
        Tile(128, 128, 64, 64, 64, speed=1.0),
        Tile(96, 128, 64, 48, 64, speed=0.95),
        Tile(128, 128, 32, 64, 64, speed=0.8),
        Tile(256, 64, 32, 64, 64, speed=0.84),
        Tile(64, 64, 64, 32, 32, speed=0.68),
        Tile(256, 32, 32, 64, 32, speed=0.57),
        Tile(64, 64, 32, 32, 32, speed=0.55),
        # Small products wait for memory once in each slice.
        Tile(32, 32, 128, 16, 16, speed=0.36),
        Tile(32, 32, 256, 16, 16, speed=0.32),
    ),
    128: (
        Tile(128, 128, 32, 32, 16, speed=1.0),
        Tile(128, 64, 32, 32, 16, speed=0.9),
        Tile(64, 64, 32, 16, 16, speed=0.7),
        Tile(32, 32, 32, 16, 16, speed=0.5),
    ),
}
# A software driver takes many seconds to compile larger ones.
SOFTWARE_REGISTER_TILES = (Tile(64, 64, 8, 8, 8, speed=1.0), Tile(32, 32, 8, 4, 4, speed=0.45))
SOFTWARE_MATRIX_TILES = (Tile(32, 32, 8, 16, 16, speed=1.0),)

LONGEST_SPLIT = 1 << 15  # keeps a thread under `LOOP_LIMIT`
_SHORTEST_SPLIT = 64
_STRIP_SUMS = 1024  # eight vectors for each of 32 lanes
_ZERO_POINT_BYTES = 2560  # of shared memory, for the largest tile
_INT8_MATRIX_FEATURES = {"cooperative_matrix", "native_int8", "packed_dot"}
_SIZE_STEP = 32  # no tile is smaller
# The partial sums may take this share of the larger operand's memory.
_PARTIAL_SUMS_SHARE = 1 / 3


class Costs(NamedTuple):
    """In the time that one compute unit takes for one multiply-add of its best tile."""

    tile_overhead: int
    """Starting a group and writing its results, for each element of the tile."""
    slice_latency: int
    """The wait in each step along K that no other group's work hides."""
    second_dispatch: int
    partial_sum: float
    """Writing one and reading it back, with the device to itself."""


REGISTER_COSTS = Costs(16, 25_000, 550_000, 0.7)
MATRIX_COSTS = Costs(100, 325_000, 3_600_000, 3.3)


class Choice(NamedTuple):
    tile: Tile
    threads: int
    split_depth: int
    matrix_shape: MatrixShape | None

    @property
    def element_bytes(self) -> int:
        """Of the unit that depths count, as it lies in shared memory."""
        return 2 if self.matrix_shape else 4

    @property
    def lanes(self) -> int:
        """The elements in one fetch."""
        return _matrix_lanes(self.matrix_shape) if self.matrix_shape else 4


Candidates = list[tuple[Tile, int, MatrixShape | None]]


def _matrix_lanes(shape: MatrixShape) -> int:
    return min(shape[2], 8)


def strip_rows(tile: Tile, shape: MatrixShape) -> int:
    """How much of a block goes to the hook together, in about the shared memory of the slices."""
    sums = min(tile.depth * (tile.rows + tile.columns) // (2 * tile.blocks), _STRIP_SUMS)
    return max(math.gcd(tile.block_rows, sums // tile.block_columns), shape[0])


def matrix_shared_vectors(tile: Tile, shape: MatrixShape, along_k: tuple[bool, bool]) -> int:
    """The 16-byte vectors of shared memory that `matmul_units.glsl` needs."""
    lanes = _matrix_lanes(shape)
    slices = sum(
        width * (tile.depth // lanes + 1) if k_is_fast else tile.depth * (width // lanes + 1)
        for width, k_is_fast in zip((tile.rows, tile.columns), along_k, strict=True)
    )
    return max(slices, tile.blocks * strip_rows(tile, shape) * (tile.block_columns // 4 + 2))


def _fits(limits: Limits, tile: Tile, threads: int, lanes: int, shared_vectors: int) -> bool:
    whole_fetches = min(tile.rows, tile.columns) * tile.depth % (lanes * threads) == 0
    return (
        whole_fetches
        and threads <= limits.threads
        and 16 * shared_vectors <= limits.shared_memory_bytes
    )


def _held(info: DeviceInfo, by_registers: dict[int, tuple[Tile, ...]]) -> tuple[Tile, ...]:
    return by_registers.get(FACTS[info.architecture].registers, ())


def _matrix_tiles(info: DeviceInfo, shape: MatrixShape, along_k: tuple[bool, bool]) -> Candidates:
    (m, n, k), width = shape, matrix_subgroup(info)
    return [
        (tile, tile.blocks * width, shape)
        for tile in (
            SOFTWARE_MATRIX_TILES if info.kind == "software" else _held(info, MATRIX_TILES)
        )
        if not (tile.block_rows % m or tile.block_columns % n or tile.depth % k)
        and not (m % 8 or n % 8 or m * tile.block_columns // 4 % width)
        and (along_k[0] or tile.blocks * width * _matrix_lanes(shape) % tile.rows == 0)
        and _fits(
            info.limits,
            tile,
            tile.blocks * width,
            _matrix_lanes(shape),
            matrix_shared_vectors(tile, shape, along_k),
        )
    ]


def _register_tiles(info: DeviceInfo) -> Candidates:
    listed = SOFTWARE_REGISTER_TILES if info.kind == "software" else _held(info, REGISTER_TILES)
    return [
        (tile, tile.blocks, None)
        for tile in listed
        if _fits(
            info.limits, tile, tile.blocks, 4, tile.depth * (tile.rows + tile.columns) // 4 + 16
        )
    ]


def usable_tiles(info: DeviceInfo, is_half: bool, along_k: tuple[bool, bool]) -> Candidates:
    """Each with its thread count and, on matrix units, their shape."""
    if is_half and "cooperative_matrix" in info.features:
        shape = max(info.limits.matrix_shapes)
        if shape[2] % 8 == 0 and (found := _matrix_tiles(info, shape, along_k)):
            return found
    return _register_tiles(info)


def usable_byte_tiles(info: DeviceInfo) -> Candidates:
    """The same for products of bytes. Depths count the elements that those are packed in."""
    room = info.limits.shared_memory_bytes - _ZERO_POINT_BYTES
    info = replace(info, limits=replace(info.limits, shared_memory_bytes=room))
    if info.limits.int8_matrix_shapes and info.features >= _INT8_MATRIX_FEATURES:
        m, n, k = max(info.limits.int8_matrix_shapes)
        is_usable = k == 8 or k % 16 == 0
        found = _matrix_tiles(info, (m, n, k // 2), (True, True)) if is_usable else []
        if found := _with_registers_to_spare(info, found):
            return found
    return _with_registers_to_spare(info, _register_tiles(info))


def _with_registers_to_spare(info: DeviceInfo, candidates: Candidates) -> Candidates:
    """Smaller blocks, which leave room for the masks and totals of bytes, or a costly write."""
    facts = FACTS[info.architecture]
    if not facts.has_few_registers:
        return candidates
    for_subgroup, for_thread = 2 * facts.registers, facts.registers // 4
    return [
        (tile, threads, shape)
        for tile, threads, shape in candidates
        if tile.block_rows * tile.block_columns <= (for_subgroup if shape else for_thread)
    ]


def _split_depths(depth: int, multiple: int, wanted: int, most: int) -> Iterator[int]:
    fewest = ceil_divide(depth, LONGEST_SPLIT)
    for splits in sorted(
        {fewest, 2, 3, 4, 6, 8, wanted // 2, wanted, 2 * wanted, 4 * wanted, most}
    ):
        if splits == fewest or fewest < splits <= most:
            yield ceil_divide(depth, splits * multiple) * multiple


def choose(
    info: DeviceInfo,
    units: int,
    sizes: tuple[int, int, int, int],
    is_half: bool,
    along_k: tuple[bool, bool],
    spares_registers: bool = False,
) -> Choice:
    """The choice that the busiest of `units` compute units finishes soonest.

    `sizes` are batches, M, N and K. They count as rounded up, so that few choices are ever made.
    """
    return _chosen(_chooser(info, units, is_half, along_k, spares_registers), *sizes)


def choose_for_bytes(info: DeviceInfo, units: int, sizes: tuple[int, int, int, int]) -> Choice:
    """The same for a product of bytes, which never splits K."""
    chooser, element_bytes = _byte_chooser(info, units)
    return _chosen(chooser, *sizes[:3], ceil_divide(sizes[3], element_bytes))


def _chosen(chooser: Callable[..., Choice], *sizes: int) -> Choice:
    (batches, rows, *others), depth = map(coarsened, sizes), sizes[-1]
    rounded = (step(_rounded_rows, rows), *(round_up(n, _SIZE_STEP) for n in others))
    choice = step(chooser, batches, *rounded)
    return choice._replace(split_depth=choice.split_depth or round_up(depth, choice.tile.depth))


def _rounded_rows(rows: int) -> int:
    """To one of four sizes in each octave. By the costs here, that loses 2% on average."""
    return round_up(rows, max(next_power_of_two(rows) // 8, _SIZE_STEP))


@lru_cache(64)
def _chooser(
    info: DeviceInfo, units: int, is_half: bool, along_k: tuple[bool, bool], spares_registers: bool
) -> Callable[..., Choice]:
    """A plan's guard calls this on each new shape, so it remembers its answers."""
    candidates = usable_tiles(info, is_half, along_k)
    if spares_registers:
        candidates = _with_registers_to_spare(info, candidates)
    return lru_cache(4096)(partial(_cheapest, candidates, units, 2 if is_half else 4))


@lru_cache(64)
def _byte_chooser(info: DeviceInfo, units: int) -> tuple[Callable[..., Choice], int]:
    candidates = usable_byte_tiles(info)
    chooser = lru_cache(4096)(partial(_cheapest, candidates, units, 0))
    return chooser, 2 if candidates[0][2] else 4


def _cheapest(candidates: Candidates, units: int, itemsize: int, *sizes: int) -> Choice:
    """Its `split_depth` is 0 if K is not split, so that the choice is the same for any K.

    The operands' `itemsize` sets the room for partial sums: 0 leaves none.
    """
    batches, rows, columns, depth = sizes
    room = _PARTIAL_SUMS_SHARE * max(rows, columns) * depth * itemsize
    most_splits = min(depth // _SHORTEST_SPLIT, int(room / (4 * rows * columns)))
    estimates = []
    for tile, threads, matrix_shape in candidates:
        costs = MATRIX_COSTS if matrix_shape else REGISTER_COSTS
        tiles = batches * ceil_divide(rows, tile.rows) * ceil_divide(columns, tile.columns)
        for split_depth in _split_depths(depth, tile.depth, units // tiles, most_splits):
            splits = ceil_divide(depth, split_depth)
            groups = ceil_divide(tiles * splits, units)
            work = (
                groups * tile.rows * tile.columns * (split_depth + tile.depth + costs.tile_overhead)
            )
            time = work / tile.speed + split_depth // tile.depth * costs.slice_latency
            if splits > 1:
                time += (
                    costs.second_dispatch + costs.partial_sum * batches * rows * columns * splits
                )
            estimates.append(
                (time, Choice(tile, threads, split_depth * (splits > 1), matrix_shape))
            )
    return min(estimates, key=lambda estimate: estimate[0])[1]
