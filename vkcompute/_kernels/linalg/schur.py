"""Planning the QR iteration for general matrices: `shaders/linalg/schur.comp`."""

from dataclasses import dataclass

from ..._base.errors import Fault
from ..._base.integers import ceil_divide
from ..._base.sizes import pinned
from ..._hooks.launch import Launch
from ..._hooks.work import LOOP_LIMIT, Work
from ..._nodes.node import Node
from .iterating import Iteration
from .panels import define_check

_FEW_THREADS, _MANY_THREADS = 32, 256
_SWEEPS_PER_ROW = 8  # about 2 are usual
_SPARE_SWEEPS = 100
# A loop waits for memory, for about as long as the whole device would take for so many.
_FLOPS_PER_LOOP = 1 << 23


@dataclass(frozen=True)
class Schur(Iteration):
    """For complex64 squares whose largest elements are about 1, alone or above two identities.

    A square becomes upper triangular, and the product of the other two its eigenvectors.
    """

    def iterate(self, work: Work, state: Node) -> None:
        count, height, size = state.shape[0], state.shape[1], pinned(state.shape[2])
        threads = work.threads(_FEW_THREADS if size <= _FEW_THREADS else _MANY_THREADS)
        loops = (size + 4) * (3 * ceil_divide(size, threads) + 4)  # in one sweep
        if loops > LOOP_LIMIT:
            work.exceed(
                f"eig and eigvals of {size:,} rows would pass the limit of {LOOP_LIMIT:,} loop "
                f"iterations for a thread on {work.info.name}"
            )
            return
        launch, at_once = Launch(work, "schur"), LOOP_LIMIT // loops
        define_check(launch, Fault.NOT_CONVERGED)
        phases = (
            size - 2,
            _SWEEPS_PER_ROW * size + _SPARE_SWEEPS,
            size - 1 if height > size else 0,
        )
        for phase, sweeps in enumerate(phases):
            for first in range(0, sweeps, at_once):
                end = min(first + at_once, sweeps)
                launch.dispatch(
                    count,
                    {"THREADS": threads},
                    {
                        "matrices": count,
                        "height": height,
                        "size": size,
                        "phase": phase,
                        "first_sweep": first,
                        "end_sweep": end,
                        "last_sweep": sweeps - 1,
                    },
                    buffers={"state": state},
                    guessed_flops=(end - first) * loops * _FLOPS_PER_LOOP,
                )
