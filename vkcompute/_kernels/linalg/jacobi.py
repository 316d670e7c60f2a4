"""Planning the block Jacobi method: `shaders/linalg/jacobi.glsl`."""

from dataclasses import dataclass
from typing import NamedTuple

from ..._base.dtypes import is_complex, uint32
from ..._base.errors import Fault
from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.sizes import pinned
from ..._hooks.launch import Launch
from ..._hooks.work import LOOP_LIMIT, Work
from ..._nodes.node import Node
from .iterating import Iteration
from .panels import define_check

_SIDE = 32
_SMALLEST_SIDE = 4
_FEWEST_THREADS = 64
_INNER_SWEEPS_OF_ONE_PAIR = 12


class _Thresholds(NamedTuple):
    """An element off the diagonal is rotated away if it is above both."""

    tolerance: float
    """As a share of the geometric mean of its two diagonal elements."""
    negligible: float


# By whether it is two-sided. Products of rows have rounding errors that no rotation removes.
_WANTED = {True: _Thresholds(2.0**-23, 1e-13), False: _Thresholds(2.0**-20, 1e-26)}
# What the last sweep may find without a fault.
_ACCEPTED = {True: _Thresholds(2.0**-18, 1e-6), False: _Thresholds(2.0**-16, 1e-12)}


def padded_size(size: int) -> int:
    """How many rows the operand must have. Those of zeros are never rotated."""
    if size > _SIDE:
        return pinned(ceil_divide(size, _SIDE)) * _SIDE
    return max(pinned(next_power_of_two(size)), _SMALLEST_SIDE)


@dataclass(frozen=True)
class Jacobi(Iteration):
    """Q^H times (matrices, size, a multiple of size), whose largest elements are about 1.

    The unitary Q makes the rows of the first square orthogonal. If `is_two_sided`, that square is
    Hermitian, is also multiplied by Q, and becomes diagonal.
    """

    is_two_sided: bool

    def iterate(self, work: Work, state: Node) -> None:
        count, size, width = state.shape
        side = min(size, _side_that_fits(work, state))
        pairs, team = size // side, (side // 2) ** 2
        threads = max(team, _FEWEST_THREADS)
        if 2 * size > LOOP_LIMIT:
            work.exceed(
                f"a matrix of {size:,} rows would pass the limit of {LOOP_LIMIT:,} loop iterations "
                "for a thread"
            )
        constants = {
            "THREADS": threads,
            "IS_COMPLEX": is_complex(state.dtype),
            "SIDE": side,
            "IS_TWO_SIDED": self.is_two_sided,
        }
        buffers = {
            "state": state,
            "rotations": work.scratch((count, pairs, side, side), state.dtype),
            "activity": work.scratch((count, 1 + pairs), uint32),
        }
        find, apply = Launch(work, "jacobi_rotations"), Launch(work, "jacobi_apply")
        define_check(find, Fault.NOT_CONVERGED)
        sweeps, rounds = self._most_sweeps(pairs), 2 * pairs - 1
        for number in range(sweeps * rounds):
            if work.excess:
                return
            is_last_sweep = number >= (sweeps - 1) * rounds
            push = (_ACCEPTED if is_last_sweep else _WANTED)[self.is_two_sided]._asdict() | {
                "must_be_done": is_last_sweep,
                "inner_sweeps": _INNER_SWEEPS_OF_ONE_PAIR if pairs == 1 else 1,
                "matrices": count,
                "size": size,
                "width": width,
                "round_number": number,
            }
            for launch, tiles in ((find, 1), (apply, width // side))[: 1 if is_last_sweep else 2]:
                groups = ceil_divide(count * pairs * tiles, threads // team)
                launch.dispatch(groups, constants, push, buffers=buffers, flops=state.size * side)

    def _most_sweeps(self, pairs: int) -> int:
        if pairs == 1:
            return 3 if self.is_two_sided else 7
        return 18 + 2 * pairs.bit_length()


def _side_that_fits(work: Work, state: Node) -> int:
    limits = work.info.limits
    shared_bytes = 2 * _SIDE * (_SIDE + 2) * state.dtype.itemsize
    fits = limits.threads >= (_SIDE // 2) ** 2 and limits.shared_memory_bytes >= shared_bytes
    return _SIDE if fits else _SIDE // 2
