"""Check a result, then time it beside the peer's."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _array as gpu
from .._base.dtypes import is_complex, is_floating
from .._device.device import default_device
from .peers import Peer

# The call that is checked must take the path that is timed: a recording, where there is one.
CALLS_UNTIL_REPLAY = 4
_ROUNDS = 5
_ROUND_SECONDS = 0.02
_WARM_UP_SECONDS = 0.5  # an idle GPU lowers its clocks
_CHECKED_ELEMENTS = 1 << 20
# A prime, so that no two rows of a repeated pool are alike.
_POOL_SIZE = 4_194_301


@cache
def _pool(dtype: np.dtype[Any], seed: int) -> NDArray[Any]:
    rng = np.random.default_rng(seed)
    if is_complex(dtype):
        return rng.standard_normal(2 * _POOL_SIZE, np.float32).view(dtype)
    if is_floating(dtype):
        return rng.standard_normal(_POOL_SIZE, np.float32).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, _POOL_SIZE, dtype, endpoint=True)


def random(shape: Sequence[int], dtype: DTypeLike = np.float32, seed: int = 0) -> NDArray[Any]:
    """Normal floats, or integers from the whole range."""
    return np.resize(_pool(np.dtype(dtype), seed), shape)


@dataclass(frozen=True)
class Case:
    """`ours` and `theirs` take the inputs as their own library's tensors."""

    name: str
    inputs: Callable[[], Sequence[NDArray[Any]]]
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    tolerance: float = 0.0
    """The error allowed, relative to the norm of the peer's result."""
    reference: Callable[..., Any] | None = None
    """Checks the result in the place of `theirs`, where that computes something else."""
    updates_inputs: bool = False


class Result(NamedTuple):
    name: str
    seconds: float
    peer_seconds: float
    error: float

    @property
    def ratio(self) -> float:
        """Above 1, we are faster."""
        return self.peer_seconds / self.seconds

    def __str__(self) -> str:
        times = f"{self.seconds * 1e6:10.1f} {self.peer_seconds * 1e6:10.1f}"
        return f"{self.name:<52} {times} {self.ratio:7.2f} {self.error:8.1e}"


HEADING = f"{'':<52} {'ours, us':>10} {'peer, us':>10} {'speed':>7} {'error':>8}"


def relative_error(result: NDArray[Any], expected: NDArray[Any]) -> float:
    """Over a million elements that are spread over the whole result, and the last ones."""
    if result.shape != expected.shape:
        return math.inf
    spread = np.linspace(0, result.size - 1, min(result.size, _CHECKED_ELEMENTS)).astype(np.int64)
    places = np.append(spread, np.arange(max(result.size - 64, 0), result.size))
    ours, theirs = (array.flat[places].astype(np.complex128) for array in (result, expected))
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def seconds_per_call(
    call: Callable[[], object], synchronize: Callable[[], None], warms_up: bool = False
) -> float:
    """The median of a few rounds of calls, by the wall clock, each ending when the device does."""

    def run(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        synchronize()
        return (time.perf_counter() - start) / calls

    run(2)
    calls = math.ceil(_ROUND_SECONDS / run(2))
    calls = math.ceil(_ROUND_SECONDS / run(calls))
    end = time.perf_counter() + _WARM_UP_SECONDS * warms_up
    while time.perf_counter() < end:
        run(calls)
    return statistics.median(run(calls) for _ in range(_ROUNDS))


def measure(case: Case, peer: Peer) -> Result:
    arrays = case.inputs()
    ours, theirs = [gpu.asarray(x) for x in arrays], [peer.upload(x) for x in arrays]
    expected = (case.reference or case.theirs)(*theirs)
    expected = expected if isinstance(expected, np.ndarray) else peer.download(expected)
    for _ in range(0 if case.updates_inputs else CALLS_UNTIL_REPLAY):
        case.ours(*ours)
    error = relative_error(np.asarray(case.ours(*ours)), expected)
    if not error <= case.tolerance:
        raise ArithmeticError(f"{case.name}: the result is off by {error:.2g} of its norm")
    return Result(
        case.name,
        seconds_per_call(lambda: case.ours(*ours), default_device().synchronize),
        seconds_per_call(lambda: case.theirs(*theirs), peer.synchronize),
        error,
    )
