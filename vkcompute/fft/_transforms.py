"""The transforms. Each cuts its input or pads it with zeros to the lengths `n` or `s`."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal

from numpy.lib.array_utils import normalize_axis_tuple

from .._array.conversion import as_argument
from .._array.manipulation import permute_dims
from .._array.outputs import stored
from .._array.promotion import as_real, as_tensor, warn_if_quantized
from .._base.dtypes import complex64
from .._base.layout import ShapeLike, as_integers
from .._hooks.index import INDEX_LIMIT
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._one_axis import real_spectrum, spectrum

__all__ = [
    "fft",
    "fft2",
    "fftn",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftn",
]

Norm = Literal["backward", "ortho", "forward"] | None
Integers = Sequence[int] | None
Out = Tensor | None
_Side = Literal["input", "output"] | None

_LONGEST = INDEX_LIMIT // 4  # so that Bluestein's longer transform has positions too


def _lengths(
    name: str, x: Tensor, s: Integers, axes: Integers, is_half: bool
) -> list[tuple[int, int]]:
    """Each axis with its length. `is_half` if the last one holds half of a spectrum."""
    if axes is None:
        axes = range(-(x.ndim if s is None else len(s)), 0)
    axes = normalize_axis_tuple(tuple(axes), x.ndim, allow_duplicate=True)
    if s is None:
        lengths = [x.shape[axis] for axis in axes]
        if is_half:
            lengths[-1:] = [2 * (n - 1) for n in lengths[-1:]]
    elif len(s) != len(axes):
        raise ValueError(f"{name}: s and axes must be equally long: got {s} and {axes}")
    else:  # -1 stands for the whole axis, except as `n`
        has_s = name.endswith(("2", "n"))
        lengths = [x.shape[a] if has_s and n == -1 else n for a, n in zip(axes, s, strict=True)]
    for n in lengths:
        if not 1 <= n <= _LONGEST:
            raise ValueError(f"{name} takes 1 to 2**29 points along an axis: got {n}")
    return list(zip(axes, map(operator.index, lengths), strict=True))


def _scale(n: int, norm: Norm, is_inverse: bool) -> float:
    if norm == "ortho":
        return 1 / math.sqrt(n)
    return 1 / n if is_inverse != (norm == "forward") else 1.0


def _transform(
    name: str,
    a: Tensor,
    s: ShapeLike | None,
    axes: ShapeLike | None,
    norm: Norm,
    out: Out,
    *,
    is_inverse: bool = False,
    real_side: _Side = None,
) -> Tensor:
    """Lengths are often worked out in arrays, which a traced function could not read."""
    s, axes = (None if numbers is None else as_integers(numbers) for numbers in (s, axes))
    result = _traced_transform(name, as_argument(a), s, axes, norm, is_inverse, real_side)
    return stored(name, result, out)


@traced
def _traced_transform(
    name: str, x: Any, s: Integers, axes: Integers, norm: Norm, is_inverse: bool, real_side: _Side
) -> Tensor:
    """The other side of a real one has only the lower half of the last axis's frequencies."""
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"{name}: norm must be 'backward', 'ortho' or 'forward': got {norm!r}")
    warn_if_quantized(name, x)
    x = as_real(name, x) if real_side == "input" else as_tensor(x)
    steps = _lengths(name, x, s, axes, is_half=real_side == "output")
    if not steps:
        if real_side:
            raise ValueError(f"{name} needs an axis: got shape {x.shape} and axes {axes}")
        return record.copy(record.cast(x, complex64))
    order = x._layout.memory_order
    x, last = permute_dims(x, order), len(steps) - 1
    for number in range(last + 1) if real_side == "output" else range(last, -1, -1):
        axis, n = steps[number]
        scale, side = _scale(n, norm, is_inverse), real_side if number == last else None
        if side == "output":
            x = real_spectrum(x, order.index(axis), n, is_inverse, scale)
        else:
            x = spectrum(x, order.index(axis), n, n // 2 + 1 if side else n, is_inverse, scale)
    return permute_dims(x, [order.index(axis) for axis in range(x.ndim)])


def fft(
    a: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """The discrete Fourier transform along an axis."""
    return _transform("fft", a, n, axis, norm, out)


def ifft(
    a: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """The inverse of `fft`."""
    return _transform("ifft", a, n, axis, norm, out, is_inverse=True)


def rfft(
    a: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """The `n // 2 + 1` frequencies of real input that are not negative."""
    return _transform("rfft", a, n, axis, norm, out, real_side="input")


def irfft(
    a: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """The inverse of `rfft`. By default `n` is even."""
    return _transform("irfft", a, n, axis, norm, out, is_inverse=True, real_side="output")


def hfft(
    a: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """The real transform of a signal with Hermitian symmetry, from its first half."""
    return _transform("hfft", a, n, axis, norm, out, real_side="output")


def ihfft(
    a: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """The inverse of `hfft`."""
    return _transform("ihfft", a, n, axis, norm, out, is_inverse=True, real_side="input")


def fftn(
    a: Tensor, s: Integers = None, axes: Integers = None, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """`fft` along several axes, by default all."""
    return _transform("fftn", a, s, axes, norm, out)


def ifftn(
    a: Tensor, s: Integers = None, axes: Integers = None, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """The inverse of `fftn`."""
    return _transform("ifftn", a, s, axes, norm, out, is_inverse=True)


def rfftn(
    a: Tensor, s: Integers = None, axes: Integers = None, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    return _transform("rfftn", a, s, axes, norm, out, real_side="input")


def irfftn(
    a: Tensor, s: Integers = None, axes: Integers = None, norm: Norm = "backward", out: Out = None
) -> Tensor:
    """The inverse of `rfftn`."""
    return _transform("irfftn", a, s, axes, norm, out, is_inverse=True, real_side="output")


def fft2(
    a: Tensor,
    s: Integers = None,
    axes: Integers = (-2, -1),
    norm: Norm = "backward",
    out: Out = None,
) -> Tensor:
    """`fft` along two axes."""
    return _transform("fft2", a, s, axes, norm, out)


def ifft2(
    a: Tensor,
    s: Integers = None,
    axes: Integers = (-2, -1),
    norm: Norm = "backward",
    out: Out = None,
) -> Tensor:
    """The inverse of `fft2`."""
    return _transform("ifft2", a, s, axes, norm, out, is_inverse=True)


def rfft2(
    a: Tensor,
    s: Integers = None,
    axes: Integers = (-2, -1),
    norm: Norm = "backward",
    out: Out = None,
) -> Tensor:
    """`rfft` along the last of `axes`, and `fft` along the other."""
    return _transform("rfft2", a, s, axes, norm, out, real_side="input")


def irfft2(
    a: Tensor,
    s: Integers = None,
    axes: Integers = (-2, -1),
    norm: Norm = "backward",
    out: Out = None,
) -> Tensor:
    """The inverse of `rfft2`."""
    return _transform("irfft2", a, s, axes, norm, out, is_inverse=True, real_side="output")
