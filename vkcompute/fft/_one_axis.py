"""The transforms along one axis that all the others are made of. For traced functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._array.axes import slice_along, with_length
from .._array.complex_numbers import from_parts
from .._array.elementwise import conj, imag, real, where
from .._array.manipulation import reshape
from .._base.dtypes import complex64, is_complex
from .._base.errors import DeviceError
from .._base.integers import ceil_divide, next_power_of_two
from .._kernels.fourier.factors import is_smooth
from .._kernels.fourier.transform import Fourier
from .._tensor.tensor import Tensor
from .._tracing import record


def spectrum(x: Tensor, axis: int, n: int, kept: int, is_inverse: bool, scale: float) -> Tensor:
    """The first `kept` frequencies of `x`, cut or padded to `n`, times `scale`."""
    if not is_complex(x.dtype):
        z = spectrum(record.cast(x, complex64), axis, n, kept, is_inverse, scale)
        return _with_real_ends(z, axis, n)
    x = _resized(x, axis, n)
    if n == 1:
        return record.copy(x)
    if not is_smooth(n):
        return _by_convolution(x, axis, n, kept, is_inverse, scale)
    shape = with_length(x.shape, axis, kept)
    return record.primitive(Fourier(axis, n, is_inverse, scale), complex64, shape, x)


def real_spectrum(half: Tensor, axis: int, n: int, is_inverse: bool, scale: float) -> Tensor:
    """The transform of the `n` points that start with `half`, and go on with its conjugates."""
    half = record.cast(slice_along(half, axis, 0, n // 2 + 1), complex64)
    mirrored = conj(_along(half, axis, n, first=n, step=-1))
    whole = where(
        _frequencies(half, axis, n) > n // 2, mirrored, _along(half, axis, n, first=0, step=1)
    )
    z = spectrum(_with_real_ends(whole, axis, n), axis, n, n, is_inverse, scale)
    return record.copy(real(z))  # a view would keep the imaginary parts


def _frequencies(x: Tensor, axis: int, count: int) -> Tensor:
    return record.axis_coordinates(with_length((1,) * x.ndim, axis, count), axis)


def _with_real_ends(z: Tensor, axis: int, n: int) -> Tensor:
    """In a real signal's spectrum, frequencies 0 and `n / 2` are their own conjugates."""
    k = _frequencies(z, axis, z.shape[axis])
    has_partner = (k != 0) & (k != (0 if n % 2 else n // 2))
    return from_parts(real(z), where(has_partner, imag(z), 0))


def _along(x: Tensor, axis: int, count: int, first: int, step: int) -> Tensor:
    """Evenly spaced elements on an axis, and zeros where there are none."""
    shape = with_length(x.shape, axis, count)
    indices = [record.axis_coordinates(shape, other) for other in range(x.ndim)]
    indices[axis] = record.axis_coordinates(shape, axis, step, first)
    return record.gather(x, indices)


def _resized(x: Tensor, axis: int, n: int) -> Tensor:
    return slice_along(x, axis, 0, n) if x.shape[axis] >= n else _along(x, axis, n, first=0, step=1)


def _by_convolution(
    x: Tensor, axis: int, n: int, kept: int, is_inverse: bool, scale: float
) -> Tensor:
    """Bluestein's method. As `2jk = j**2 + k**2 - (k - j)**2`, a transform is a convolution with
    a chirp, and that can be done by transforms of a longer, smooth length.
    """
    padded = min(odd * next_power_of_two(ceil_divide(n + kept - 1, odd)) for odd in (1, 3, 5))
    _check_fits(n, padded)

    def table(make: Callable[..., NDArray[Any]], length: int, *more: int) -> Tensor:
        values = record.table((length,), complex64, make, n, is_inverse, *more)
        return reshape(values, with_length((1,) * x.ndim, axis, length))

    chirp = table(_chirp, n)
    product = spectrum(x * chirp, axis, padded, padded, False, 1.0)
    product = product * table(_filter_spectrum, padded, kept, padded)
    convolved = spectrum(product, axis, padded, kept, True, scale / padded)
    return convolved * slice_along(chirp, axis, 0, kept)


def _check_fits(n: int, padded: int) -> None:
    """Planning would refuse it too, but only after the tables had been made."""
    device, size = record.current_graph().device, padded * complex64.itemsize
    if device is not None and size > (limit := device._runtime.info.limits.binding_bytes):
        raise DeviceError(
            f"a transform of {n:,} points needs {size:,} bytes at once, but "
            f"maxStorageBufferRange allows {limit:,} on {device.info.name}"
        )


def _chirp(n: int, is_inverse: bool) -> NDArray[Any]:
    half_turns = np.arange(n, dtype=np.int64) ** 2 % (2 * n) / n
    chirp: NDArray[Any] = np.exp(half_turns * (1j * np.pi if is_inverse else -1j * np.pi))
    return chirp


def _filter_spectrum(n: int, is_inverse: bool, kept: int, padded: int) -> NDArray[Any]:
    chirp = _chirp(n, not is_inverse)
    return np.fft.fft(np.concatenate([chirp[:kept], np.zeros(padded - kept - n + 1), chirp[:0:-1]]))
