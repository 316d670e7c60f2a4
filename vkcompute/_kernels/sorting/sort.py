"""Planning a stable sort: the kernels in `shaders/sorting/`.

Tiles are sorted in shared memory. Each later pass merges pairs of runs, between two buffers. A row
that would need many passes is sorted by radix instead, in one pass for each byte of the key.
If only the first few of a row are wanted, the first few of each tile form a shorter row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..._base.dtypes import uint32
from ..._base.integers import ceil_divide, next_power_of_two
from ..._hooks.cursor import Axis
from ..._hooks.hook import Hook
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.states import State, StateBuffer, unpack
from ..._hooks.work import Work
from ..._nodes.node import Node
from ..reduction.accumulators import keys_with_columns

_THREADS = 256
# How many records a thread holds, if shared memory allows. All must be odd.
_ITEMS = 11
_SHORT_ROW_ITEMS = 3
_SOFTWARE_ITEMS = 3  # more take seconds to compile there
_LONGEST_SHORT_ROW = 192
# A row is only shortened if that makes it at least this many times shorter.
_LEAST_SHORTENING = 4
_DIGITS = 256
_RADIX_ITEMS = 16
_MERGES_FOR_A_RADIX_PASS = 1.5  # which take as long, on an H200
_MOST_SHARED_BYTES = 30 << 10  # so that a compute unit holds at least two groups


@dataclass(frozen=True)
class Argsort(Primitive):
    """The columns, as uint32, that sort each row of unsigned keys. A row is the last axis.

    The result's rows may be shorter: they then hold the columns of the smallest keys. A second
    operand of uint32 takes the columns' place.
    """

    scratch_bindings = 2

    def plan(self, work: Work, node: Node) -> None:
        wanted = node.shape[-1]
        rows = node.size // wanted
        work.in_parts(rows, lambda part: _Sort(work, node, Axis(rows, part=part)).plan())


def _choose_items(work: Work, columns: int, bytes_per_item: int) -> int:
    wanted = _SOFTWARE_ITEMS if work.info.kind == "software" else _ITEMS
    if columns <= _LONGEST_SHORT_ROW:
        wanted = _SHORT_ROW_ITEMS
    room = (min(work.info.limits.shared_memory_bytes, _MOST_SHARED_BYTES) - 1) // bytes_per_item
    return min(wanted, room if room % 2 else room - 1)


class _Records(NamedTuple):
    """What a pass reads."""

    rows: Axis
    columns: int
    read: Callable[[Hook], list[State]]


class _Sort:
    def __init__(self, work: Work, node: Node, rows: Axis) -> None:
        keys, *self._carried = node.operands
        self._work, self._keys, self._rows, self._wanted = work, keys, rows, node.shape[-1]
        self._words = 1 + keys.dtype.itemsize // 4
        self._threads = work.threads(_THREADS)
        self._items = _choose_items(work, keys.shape[-1], 4 * self._words * self._threads)
        self._tile = self._threads * self._items
        self._constants = {
            "THREADS": self._threads,
            "WIDE_KEYS": self._words == 3,
            "ITEMS": self._items,
        }

    def plan(self) -> None:
        keys, tile, wanted = self._keys, self._tile, self._wanted
        records = _Records(self._rows, keys.shape[-1], self._first_records)
        while records.columns > tile >= wanted * _LEAST_SHORTENING:
            records = self._sort_tiles(records, kept=wanted)
        key_bytes = keys.dtype.itemsize
        if records.columns > tile << int(key_bytes * _MERGES_FOR_A_RADIX_PASS):
            for byte in range(key_bytes):
                records = self._order_by_byte(records, byte, is_last=byte == key_bytes - 1)
            return
        records = self._sort_tiles(records, kept=tile if records.columns > tile else wanted)
        run_length = tile
        while run_length < records.columns:
            records = self._merge(records, run_length)
            run_length *= 2

    def _first_records(self, hook: Hook) -> list[State]:
        ((column, *key),) = keys_with_columns(hook, self._keys)
        return [[hook.read(self._carried[0]).bits[0] if self._carried else column, *key]]

    def _sort_tiles(self, records: _Records, kept: int) -> _Records:
        rows, columns = self._rows.covered.size, records.columns
        team = min(next_power_of_two(ceil_divide(columns, self._items)), self._threads)
        full_tiles, rest = divmod(columns, self._tile)
        launch = self._launch("sort_tiles", records)
        written = self._define_write(
            launch, full_tiles * kept + min(rest, kept), is_last=columns <= self._tile
        )
        launch.dispatch(
            ceil_divide(rows * ceil_divide(columns, self._tile), self._threads // team),
            self._constants | {"TEAM": team},
            {"rows": rows, "columns": columns, "kept": kept},
        )
        return written

    def _merge(self, records: _Records, run_length: int) -> _Records:
        rows, columns = self._rows.covered.size, records.columns
        tiles, is_last = rows * ceil_divide(columns, self._tile), 2 * run_length >= columns
        kept = self._wanted if is_last else columns
        buffers = {"splits": self._work.scratch((tiles,), uint32)}
        push = {"rows": rows, "columns": columns, "run_length": run_length, "kept": kept}
        launch = self._launch("sort_splits", records)
        launch.dispatch(ceil_divide(tiles, self._threads), self._constants, push, buffers=buffers)
        launch = self._launch("sort_merge", records)
        written = self._define_write(launch, kept, is_last)
        launch.dispatch(tiles, self._constants, push, buffers=buffers)
        return written

    def _order_by_byte(self, records: _Records, byte: int, is_last: bool) -> _Records:
        work, rows, columns = self._work, self._rows.covered.size, records.columns
        is_roomy = work.info.kind != "software" and not work.facts.has_few_registers
        items = _RADIX_ITEMS if is_roomy else _RADIX_ITEMS // 2
        tiles = ceil_divide(columns, self._threads * items)
        kept = self._wanted if is_last else columns
        constants = self._constants | {"ITEMS": items}
        push = {"rows": rows, "columns": columns, "tiles": tiles, "shift": 8 * byte, "kept": kept}
        buffers = {"counts": work.scratch((rows, _DIGITS, tiles + 1), uint32)}
        launch = self._launch("radix_count", records)
        launch.dispatch(rows * tiles, constants, push, buffers=buffers)
        Launch(work, "radix_scan").dispatch(rows * _DIGITS, constants, push, buffers=buffers)
        launch = self._launch("radix_move", records)
        written = self._define_write(launch, kept, is_last)
        launch.dispatch(rows * tiles, constants, push, buffers=buffers)
        return written

    def _launch(self, shader: str, records: _Records) -> Launch:
        launch = Launch(self._work, shader)
        hook = launch.hook("read", records.rows, Axis(records.columns))
        hook.returns(hook.vector(records.read(hook)[0], "uvec3"))
        return launch

    def _define_write(self, launch: Launch, columns: int, is_last: bool) -> _Records:
        """The last pass writes the result, and leaves no records."""
        if is_last:
            hook = launch.hook("write", self._rows, Axis(columns))
            hook.finish(hook.components(hook.argument(2)))
            return _Records(self._rows, 0, lambda hook: [])
        rows = Axis(self._rows.covered.size)
        buffer = StateBuffer(self._work, rows.size * columns, self._words)
        hook = launch.hook("write", rows, Axis(columns))
        buffer.write(hook, unpack(hook, 2, self._words))
        return _Records(rows, columns, buffer.read)
