"""How the threads of one group of `fourier.comp` share its rows."""

import math
from typing import NamedTuple

from ..._base.dtypes import complex64
from ..._base.integers import ceil_divide, round_up
from ..._hooks.work import Work
from .factors import LARGEST_RADIX, radices

_STAGES = 5
_MOST_POINTS = 4096  # of one group
_THREADS = 128
_MOST_THREADS = 512
_WIDE_WAVE = 64  # with the largest butterflies, shared memory holds one of these for each SIMD
_BANKS = 16
"""Of shared memory, for elements of 8 bytes. As many of those fill a cache line."""


class Group(NamedTuple):
    stages: list[int]
    """The radix of each."""
    rows: int
    team: int

    @property
    def length(self) -> int:
        return math.prod(self.stages)

    @property
    def row_stride(self) -> int:
        """Room for the shader's gaps. The rows start in different banks."""
        if len(self.stages) == 1:
            return self.length | 1
        return round_up(self.length + self.length // _BANKS, _BANKS) + ceil_divide(
            _BANKS, self.rows
        )

    @property
    def constants(self) -> dict[str, int]:
        stages = self.stages
        padded = stages + [1] * (_STAGES - len(stages))
        return {
            "THREADS": self.rows * self.team,
            "ROWS": self.rows,
            "HELD": max(round_up(self.length, radix * self.team) for radix in stages) // self.team,
            "ROW_STRIDE": self.row_stride,
            **{f"RADIX_{stage}": radix for stage, radix in enumerate(padded)},
        }


def _stages(work: Work, length: int) -> list[int]:
    """Smaller butterflies give the same points, and so the same shared memory, to more threads."""
    small = radices(length, LARGEST_RADIX // 2)
    if work.info.limits.smallest_subgroup >= _WIDE_WAVE and len(small) <= _STAGES:
        return small
    return radices(length, LARGEST_RADIX)


def _fits(work: Work, group: Group) -> bool:
    size = group.rows * group.row_stride * complex64.itemsize
    return size <= work.info.limits.shared_memory_bytes


def most_points(work: Work) -> int:
    """The length of the longest row that a group can take."""
    points = _MOST_POINTS
    while not _fits(work, Group(_stages(work, points), 1, 1)):
        points //= 2
    return points


def choose_group(work: Work, length: int, is_across: bool) -> Group:
    """Rows that lie side by side in memory are taken a cache line at a time, if they fit."""
    stages = _stages(work, length)
    butterflies = length // max(stages)
    rows = max(work.threads(_THREADS) // butterflies, _BANKS if is_across else 1)
    rows = 1 << rows.bit_length() - 1
    while rows * length > _MOST_POINTS or not _fits(work, Group(stages, rows, 1)):
        rows //= 2
    turns = ceil_divide(butterflies, work.threads(_MOST_THREADS) // rows)
    return Group(stages, rows, ceil_divide(butterflies, turns))
