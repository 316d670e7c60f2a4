"""Planning the QR iteration for general matrices: `shaders/linalg/schur.comp`."""

import enum
from dataclasses import dataclass

from ..._base.errors import Fault
from ..._base.integers import ceil_divide
from ..._hooks.launch import Launch
from ..._hooks.work import LOOP_LIMIT, Work, cut
from ..._nodes.node import Node
from .iterating import Iteration
from .panels import define_check

_FEW_THREADS, _MANY_THREADS = 32, 256
_SWEEPS_PER_ROW = 8  # about 2 are usual
_SPARE_SWEEPS = 100
_BALANCING_SWEEPS = 32
# A loop waits for memory, for about as long as the whole device would take for so many.
_FLOPS_PER_LOOP = 1 << 23


class _Phase(enum.IntEnum):
    TO_HESSENBERG = 0
    TO_TRIANGLE = 1
    TO_VECTORS = 2
    TO_BALANCE = 3


@dataclass(frozen=True)
class Balance(Iteration):
    """For complex64 squares above a row of zeros, which becomes the exponents of a diagonal D.

    A square A becomes `inv(D) @ A @ D`, with the same eigenvalues and smaller elements.
    """

    def iterate(self, work: Work, state: Node) -> None:
        _sweep(work, state, _Phase.TO_BALANCE, _BALANCING_SWEEPS)


@dataclass(frozen=True)
class Schur(Iteration):
    """For complex64 squares whose largest elements are about 1, alone or above two identities.

    A square becomes upper triangular, and the product of the other two its eigenvectors.
    """

    def iterate(self, work: Work, state: Node) -> None:
        _, height, size = state.shape
        _sweep(work, state, _Phase.TO_HESSENBERG, size - 2)
        _sweep(work, state, _Phase.TO_TRIANGLE, _SWEEPS_PER_ROW * size + _SPARE_SWEEPS)
        if height > size:
            _sweep(work, state, _Phase.TO_VECTORS, size - 1)


def _sweep(work: Work, state: Node, phase: _Phase, sweeps: int) -> None:
    count, height, size = state.shape
    threads = work.threads(_FEW_THREADS if size <= _FEW_THREADS else _MANY_THREADS)
    loops = (size + 4) * (3 * ceil_divide(size, threads) + 4)  # in one sweep
    if loops > LOOP_LIMIT:
        work.exceed(
            f"eig and eigvals of {size:,} rows would pass the limit of {LOOP_LIMIT:,} loop "
            f"iterations for a thread on {work.info.name}"
        )
        return
    launch = Launch(work, "schur")
    define_check(launch, Fault.NOT_CONVERGED)
    for part in cut(sweeps, LOOP_LIMIT // loops) if sweeps > 0 else ():
        launch.dispatch(
            count,
            {"THREADS": threads},
            {
                "matrices": count,
                "height": height,
                "size": size,
                "phase": phase.value,
                "first_sweep": part.start,
                "end_sweep": part.stop,
                "last_sweep": sweeps - 1,
            },
            buffers={"state": state},
            guessed_flops=part.size * loops * _FLOPS_PER_LOOP,
        )
