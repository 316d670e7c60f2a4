"""Convolving vectors, unwrapping phases, and windows."""

import math
from collections.abc import Callable

from numpy.lib.array_utils import normalize_axis_index

from .. import _array as xp
from .._array.axes import slice_along
from .._array.padding import padded
from .._array.promotion import as_real, as_tensor
from .._base.dtypes import is_complex, is_integer
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .mathematics import scaled_i0
from .operands import ArrayLike, inexact, vector
from .views import sliding_window_view

__all__ = [
    "bartlett",
    "blackman",
    "convolve",
    "correlate",
    "hamming",
    "hanning",
    "kaiser",
    "unwrap",
]


@traced
def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Tensor:
    """The convolution of two vectors. `mode` is "full", "same" or "valid"."""
    x, y = vector("convolve", a), vector("convolve", v)
    signal, kernel = (y, x) if y.size > x.size else (x, y)
    return _slid(signal, kernel[::-1], mode)


@traced
def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Tensor:
    """The cross-correlation of two vectors. `mode` is "full", "same" or "valid"."""
    x, y = vector("correlate", a), vector("correlate", v)
    y = xp.conj(y) if is_complex(y.dtype) else y
    return record.copy(_slid(y, x, mode)[::-1]) if y.size > x.size else _slid(x, y, mode)


def _slid(signal: Tensor, kernel: Tensor, mode: str) -> Tensor:
    """The product of the kernel with each window of the signal, which is no shorter."""
    taps = kernel.size
    margins = {"full": (taps - 1, taps - 1), "same": (taps // 2, (taps - 1) // 2), "valid": (0, 0)}
    if mode not in margins:
        raise ValueError(f"mode must be 'full', 'same' or 'valid': got {mode!r}")
    if taps == 0:
        raise ValueError("a vector that is convolved or correlated must not be empty")
    return sliding_window_view(padded(signal, [margins[mode]]), taps) @ kernel


@traced
def unwrap(
    p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = math.tau
) -> Tensor:
    """With whole periods added, so that no step between neighbours is over half a period."""
    given = as_real("unwrap", p)
    axis = normalize_axis_index(axis, given.ndim)
    is_whole = is_integer(given.dtype) and isinstance(period, int)
    phases, dtype = (given, given.dtype) if is_whole else inexact(given)
    steps = xp.diff(phases, axis=axis, prepend=slice_along(phases, axis, 0, 1))
    half = period / 2
    # Turns are whole numbers, so their sum gathers no rounding error.
    turns = xp.ceil((abs(steps) - half) / period) * xp.sign(steps)
    turns = xp.where(abs(steps) < (half if discont is None else discont), 0, turns)
    return record.cast(
        phases - record.cast(xp.cumulative_sum(turns, axis), phases.dtype) * period, dtype
    )


def _window(points: int, curve: Callable[[Tensor], Tensor]) -> Tensor:
    """`curve` gets each point's distance from the middle, where the ends have 1."""
    if points <= 1:
        return xp.ones(max(points, 0))
    return curve(abs(xp.arange(1 - points, points, 2)) / (points - 1))


@traced
def bartlett(M: int) -> Tensor:
    """The triangular window of `M` points."""
    return _window(M, lambda r: 1 - r)


@traced
def blackman(M: int) -> Tensor:
    """The Blackman window of `M` points."""
    return _window(M, lambda r: 0.42 + 0.5 * xp.cos(math.pi * r) + 0.08 * xp.cos(math.tau * r))


@traced
def hamming(M: int) -> Tensor:
    """The Hamming window of `M` points."""
    return _window(M, lambda r: 0.54 + 0.46 * xp.cos(math.pi * r))


@traced
def hanning(M: int) -> Tensor:
    """The Hann window of `M` points."""
    return _window(M, lambda r: 0.5 + 0.5 * xp.cos(math.pi * r))


@traced
def kaiser(M: int, beta: float) -> Tensor:
    """The Kaiser window of `M` points. A larger `beta` narrows it."""

    def curve(r: Tensor) -> Tensor:
        peak = abs(as_tensor(beta, float))
        x = peak * xp.sqrt((1 - r) * (1 + r))
        return scaled_i0(x) / scaled_i0(peak) * xp.exp(x - peak)

    return _window(M, curve)
