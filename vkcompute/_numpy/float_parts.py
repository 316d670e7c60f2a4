"""The parts of floats, and those that are no numbers."""

import numpy as np

from .. import _array as xp
from .._array.complex_numbers import from_parts
from .._array.elementwise._ufuncs import resolve
from .._array.outputs import stored
from .._array.promotion import Operand, as_tensor
from .._array.ufuncs import binary, unary
from .._base.dtypes import float32, float_limits, int32, is_complex, is_exact, uint32
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import in_float32

__all__ = ["frexp", "isneginf", "isposinf", "ldexp", "modf", "nan_to_num", "spacing"]

_FRACTION_BITS, _BIAS = 23, 127
_WIDEST_SHIFT = 300  # takes every float32 to zero or infinity


@traced
def isposinf(x: Operand, out: Tensor | None = None) -> Tensor:
    """Whether each element is positive infinity."""
    return stored("isposinf", as_tensor(x, float32) == np.inf, out)


@traced
def isneginf(x: Operand, out: Tensor | None = None) -> Tensor:
    """Whether each element is negative infinity."""
    return stored("isneginf", as_tensor(x, float32) == -np.inf, out)


@traced
def nan_to_num(
    x: Operand,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """With numbers for NaN and the infinities: by default zero and the dtype's limits."""
    values = as_tensor(x)
    if is_exact(values.dtype):
        return record.copy(values) if copy else values
    if is_complex(values.dtype):
        parts = (nan_to_num(part(values), True, nan, posinf, neginf) for part in (xp.real, xp.imag))
        return stored("nan_to_num", from_parts(*parts), None if copy else values)
    largest = float(float_limits(values.dtype).max)
    result = values
    for is_replaced, number in (
        (xp.isnan(values), nan),
        (isposinf(values), largest if posinf is None else posinf),
        (isneginf(values), -largest if neginf is None else neginf),
    ):
        result = xp.where(is_replaced, as_tensor(number, values.dtype), result)
    return stored("nan_to_num", result, None if copy else values)


@traced
def modf(x: Operand, /) -> tuple[Tensor, Tensor]:
    """The fractional and the whole part, each with the sign of `x`."""
    (values,), _ = resolve(np.fabs, x)
    whole = xp.trunc(values)
    return xp.copysign(xp.where(xp.isinf(values), 0, values - whole), values), whole


@traced
def frexp(x: Operand, /) -> tuple[Tensor, Tensor]:
    """The mantissa, from 0.5 to 1 in size, and the int32 exponent."""
    (values,), dtype = in_float32(np.fabs, x)
    field = record.cast(record.bitcast(abs(values), uint32) >> _FRACTION_BITS, int32)
    exponent = xp.where((field > 0) & xp.isfinite(values), field - (_BIAS - 1), 0)
    return record.cast(ldexp(values, -exponent), dtype), exponent


@binary
def ldexp(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 * 2**x2`, for integers `x2`."""
    (values,), dtype = in_float32(np.fabs, x1)
    if not is_exact(as_tensor(x2).dtype):
        raise TypeError(f"ldexp: the exponents must be integers: got {as_tensor(x2).dtype}")
    rest = record.cast(xp.clip(x2, -_WIDEST_SHIFT, _WIDEST_SHIFT), int32)
    for _ in range(3):  # as no float is so large a power of two
        shift = xp.clip(rest, 1 - _BIAS, _BIAS)
        values = values * record.bitcast((shift + _BIAS) << _FRACTION_BITS, float32)
        rest = rest - shift
    return record.cast(values, dtype)


@unary
def spacing(x: Operand, /) -> Tensor:
    """The step from `x` to the next float away from zero."""
    (values,), dtype = resolve(np.spacing, x)
    away = xp.where(values < 0, as_tensor(-np.inf, dtype), np.inf)
    return xp.nextafter(values, away) - values
