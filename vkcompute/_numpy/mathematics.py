"""More element-wise functions."""

import math

import numpy as np

from .. import _array as xp
from .._array.elementwise._ufuncs import resolve
from .._array.promotion import Operand, as_tensor
from .._array.ufuncs import binary, unary
from .._base.dtypes import bool_, float32, is_floating, uint64
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import in_float32, inexact

__all__ = [
    "cbrt",
    "deg2rad",
    "divmod",
    "exp2",
    "fabs",
    "float_power",
    "fmax",
    "fmin",
    "fmod",
    "gcd",
    "heaviside",
    "i0",
    "lcm",
    "logaddexp2",
    "rad2deg",
    "rint",
    "sinc",
]

# Below this, the power series of `i0` converges within float32, and above it the asymptotic one.
_I0_SWITCH = 10
_I0_SERIES_TERMS, _I0_ASYMPTOTIC_TERMS = 18, 9


@unary
def deg2rad(x: Operand, /) -> Tensor:
    """Degrees to radians."""
    (degrees,), dtype = in_float32(np.deg2rad, x)
    return record.cast(degrees * (math.pi / 180), dtype)


@unary
def rad2deg(x: Operand, /) -> Tensor:
    """Radians to degrees."""
    (radians,), dtype = in_float32(np.rad2deg, x)
    return record.cast(radians * (180 / math.pi), dtype)


@unary
def fabs(x: Operand, /) -> Tensor:
    """The absolute value, as a float."""
    return xp.abs(resolve(np.fabs, x)[0][0])


@unary
def rint(x: Operand, /) -> Tensor:
    """The nearest whole number, as a float."""
    return xp.round(resolve(np.rint, x)[0][0])


@unary
def exp2(x: Operand, /) -> Tensor:
    """`2 ** x`"""
    return xp.pow(2, resolve(np.exp2, x)[0][0])


@unary
def cbrt(x: Operand, /) -> Tensor:
    """The cube root."""
    (cube,), dtype = in_float32(np.cbrt, x)
    rough = xp.copysign(abs(cube) ** (1 / 3), cube)
    refined = rough - (rough - cube / (rough * rough)) / 3  # as a third is no float
    return record.cast(xp.where(xp.isfinite(refined), refined, rough), dtype)


@binary
def float_power(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 ** x2`, in float32."""
    return xp.pow(*resolve(np.float_power, x1, x2)[0])


@binary
def logaddexp2(x1: Operand, x2: Operand, /) -> Tensor:
    """`log2(2**x1 + 2**x2)`, without overflow."""
    (a, b), dtype = in_float32(np.logaddexp2, x1, x2)
    gap = xp.where(a == b, 0, abs(a - b))
    return record.cast(xp.maximum(a, b) + xp.log1p(exp2(-gap)) / math.log(2), dtype)


@binary
def fmax(x1: Operand, x2: Operand, /) -> Tensor:
    """The larger of each pair, or the other if one is NaN."""
    (a, b), _ = resolve(np.fmax, x1, x2)
    return xp.where((a >= b) | (b != b), a, b)


@binary
def fmin(x1: Operand, x2: Operand, /) -> Tensor:
    """The smaller of each pair, or the other if one is NaN."""
    (a, b), _ = resolve(np.fmin, x1, x2)
    return xp.where((a <= b) | (b != b), a, b)


@binary
def fmod(x1: Operand, x2: Operand, /) -> Tensor:
    """The remainder with the sign of `x1`, as in C."""
    (a, b), dtype = resolve(np.fmod, x1, x2)
    if is_floating(dtype):
        return xp.copysign(abs(a) % abs(b), a)
    rest = a % b
    return xp.where((rest != 0) & ((rest < 0) != (a < 0)), rest - b, rest)


@traced
def divmod(x1: Operand, x2: Operand, /) -> tuple[Tensor, Tensor]:
    """`x1 // x2` and `x1 % x2`."""
    return xp.floor_divide(x1, x2), xp.remainder(x1, x2)


@binary
def heaviside(x1: Operand, x2: Operand, /) -> Tensor:
    """0 below zero, 1 above it, and `x2` at it."""
    (x, at_zero), _ = resolve(np.heaviside, x1, x2)
    return xp.where(x == 0, at_zero, xp.maximum(xp.sign(x), 0))


def magnitude(x: Tensor) -> Tensor:
    """Of integers, as unsigned ones, which hold that of the most negative too."""
    return x if x.dtype == bool_ else record.bitcast(abs(x), np.dtype(f"u{x.dtype.itemsize}"))


def _common_divisor(a: Tensor, b: Tensor) -> Tensor:
    wide = (record.cast(x, uint64) for x in (a, b))
    return record.cast(record.apply("op_gcd", uint64, *wide, costly=True), a.dtype)


@binary
def gcd(x1: Operand, x2: Operand, /) -> Tensor:
    """The greatest common divisor."""
    operands, dtype = resolve(np.gcd, x1, x2)
    return record.cast(_common_divisor(*map(magnitude, operands)), dtype)


@binary
def lcm(x1: Operand, x2: Operand, /) -> Tensor:
    """The least common multiple."""
    operands, dtype = resolve(np.lcm, x1, x2)
    a, b = map(magnitude, operands)
    return record.cast(a // _common_divisor(a, b) * b, dtype)


@traced
def sinc(x: Operand) -> Tensor:
    """`sin(pi * x) / (pi * x)`, and 1 at zero."""
    values, dtype = inexact(x)
    angle = values * math.pi
    return record.cast(xp.where(angle == 0, 1, xp.sin(angle) / angle), dtype)


@traced
def i0(x: Operand) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    values, dtype = inexact(x)
    size = abs(record.cast(values, float32))
    root = xp.exp(size / 2)  # as the whole power overflows before the result does
    return record.cast(xp.where(xp.isinf(size), size, root * scaled_i0(size) * root), dtype)


def scaled_i0(x: Tensor) -> Tensor:
    """Inside a traced function: `i0(x) / exp(x)`, for `x` that is not negative."""
    series = tail = as_tensor(1.0)
    quarter_square, inverse = x * x * 0.25, 1 / x
    for k in range(_I0_SERIES_TERMS, 0, -1):
        series = 1 + series * quarter_square * (1 / k**2)
    for k in range(_I0_ASYMPTOTIC_TERMS, 0, -1):
        tail = 1 + tail * inverse * ((2 * k - 1) ** 2 / (8 * k))
    return xp.where(x < _I0_SWITCH, series * xp.exp(-x), tail * xp.sqrt(inverse / math.tau))
