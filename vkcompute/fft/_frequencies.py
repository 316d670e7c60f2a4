"""Which frequency each element of a spectrum has, and putting them in order."""

from numpy.typing import DTypeLike

from .._array.axes import Axes, chosen_axes
from .._array.creation import arange
from .._array.elementwise import where
from .._array.joining import roll
from .._array.promotion import as_tensor
from .._base.dtypes import as_dtype, float32, int32, is_floating
from .._base.sizes import as_index
from .._device.device import DeviceLike
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced

__all__ = ["fftfreq", "fftshift", "ifftshift", "rfftfreq"]


def _frequencies(name: str, cycles: Tensor, n: int, d: float, dtype: DTypeLike | None) -> Tensor:
    dtype = float32 if dtype is None else as_dtype(dtype)
    if not is_floating(dtype):
        raise TypeError(f"{name} makes float16 or float32: got dtype {dtype}")
    if n < 1:
        raise ValueError(f"{name}: n must be at least 1: got {n}")
    return record.cast(record.cast(cycles, float32) / (n * d), dtype)


@traced
def fftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """The frequencies that `fft` gives for `n` samples that are `d` apart."""
    k = arange(as_index(n), dtype=int32, device=device)
    return _frequencies("fftfreq", where(k < (n + 1) // 2, k, k - n), n, d, dtype)


@traced
def rfftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """The frequencies that `rfft` gives for `n` samples that are `d` apart."""
    k = arange(as_index(n) // 2 + 1, dtype=int32, device=device)
    return _frequencies("rfftfreq", k, n, d, dtype)


def _rolled_by_halves(x: Tensor, axes: Axes | None, sign: int) -> Tensor:
    x = as_tensor(x)
    axes = chosen_axes(x, axes)
    return roll(x, tuple(sign * (x.shape[axis] // 2) for axis in axes), axis=axes)


@traced
def fftshift(x: Tensor, axes: Axes | None = None) -> Tensor:
    """Move frequency zero to the middle of these axes, by default all."""
    return _rolled_by_halves(x, axes, 1)


@traced
def ifftshift(x: Tensor, axes: Axes | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _rolled_by_halves(x, axes, -1)
