"""Planning a stable merge sort: `shaders/sort_tiles.comp`, `sort_splits.comp`, `sort_merge.comp`.

Tiles are sorted in shared memory. Each later pass merges pairs of runs, between two buffers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from .._dtypes import uint32
from .accumulators import keys_with_columns
from .hook import Axis, Hook
from .launch import Launch
from .nodes import Node, Primitive, View
from .states import State, StateBuffer, unpack
from .work import Work, ceil_divide, next_power_of_two

_THREADS = 256
# How many records a thread holds, if shared memory allows. All must be odd.
_ITEMS = 11
_SHORT_ROW_ITEMS = 3
_SOFTWARE_ITEMS = 3  # more take seconds to compile there
_LONGEST_SHORT_ROW = 192
_MOST_SHARED_BYTES = 30 << 10  # so that a compute unit holds at least two groups


@dataclass(frozen=True)
class Argsort(Primitive):
    """The columns, as uint32, that sort each row of unsigned keys. A row is the last axis."""

    scratch_bindings = 2

    def plan(self, work: Work, node: Node) -> None:
        keys, rows = node.operands[0], node.size // node.shape[-1]
        work.in_parts(rows, lambda part: _Sort(work, keys, Axis(rows, part=part)).plan())


def _choose_items(work: Work, columns: int, bytes_per_item: int) -> int:
    wanted = _SOFTWARE_ITEMS if work.info.kind == "software" else _ITEMS
    if columns <= _LONGEST_SHORT_ROW:
        wanted = _SHORT_ROW_ITEMS
    room = (min(work.info.limits.shared_memory_bytes, _MOST_SHARED_BYTES) - 1) // bytes_per_item
    return min(wanted, room if room % 2 else room - 1)


class _Records(NamedTuple):
    """Where a pass finds its records."""

    rows: Axis
    read: Callable[[Hook], list[State]]


class _Sort:
    def __init__(self, work: Work, keys: View, rows: Axis) -> None:
        self._work, self._keys, self._rows = work, keys, rows
        self._columns = keys.shape[-1]
        self._words = 1 + keys.dtype.itemsize // 4
        self._threads = work.threads(_THREADS)
        self._items = _choose_items(work, self._columns, 4 * self._words * self._threads)
        self._tile = self._threads * self._items
        self._constants = {
            "THREADS": self._threads,
            "WIDE_KEYS": self._words == 3,
            "ITEMS": self._items,
        }
        self._push = {"rows": len(rows.covered), "columns": self._columns}

    def plan(self) -> None:
        records, run_length = self._sort_tiles(), self._tile
        while records is not None:
            records = self._merge(records, run_length)
            run_length *= 2

    def _sort_tiles(self) -> _Records | None:
        team = min(next_power_of_two(ceil_divide(self._columns, self._items)), self._threads)
        teams = len(self._rows.covered) * ceil_divide(self._columns, self._tile)
        keys = _Records(self._rows, lambda hook: keys_with_columns(hook, self._keys))
        launch = self._launch("sort_tiles", keys)
        written = self._define_write(launch, self._tile)
        groups = ceil_divide(teams, self._threads // team)
        launch.dispatch(groups, self._constants | {"TEAM": team}, self._push)
        return written

    def _merge(self, records: _Records, run_length: int) -> _Records | None:
        tiles = len(self._rows.covered) * ceil_divide(self._columns, self._tile)
        buffers = {"splits": self._work.scratch((tiles,), uint32)}
        push = self._push | {"run_length": run_length}
        launch = self._launch("sort_splits", records)
        launch.dispatch(ceil_divide(tiles, self._threads), self._constants, push, buffers=buffers)
        launch = self._launch("sort_merge", records)
        written = self._define_write(launch, 2 * run_length)
        launch.dispatch(tiles, self._constants, push, buffers=buffers)
        return written

    def _launch(self, shader: str, records: _Records) -> Launch:
        launch = self._work.launch(shader)
        hook = launch.hook("read", records.rows, Axis(self._columns))
        hook.returns(hook.vector(records.read(hook)[0], "uvec3"))
        return launch

    def _define_write(self, launch: Launch, run_length: int) -> _Records | None:
        """For a pass that leaves runs of this length. `None` if that ends the sort."""
        if run_length >= self._columns:
            hook = launch.hook("write", self._rows, Axis(self._columns))
            hook.finish(hook.components(hook.argument(2)))
            return None
        rows = Axis(len(self._rows.covered))
        buffer = StateBuffer(self._work, rows.size * self._columns, self._words)
        hook = launch.hook("write", rows, Axis(self._columns))
        buffer.write(hook, unpack(hook, 2, self._words))
        return _Records(rows, buffer.read)
