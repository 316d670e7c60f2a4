"""Element-wise arithmetic. Integers wrap."""

import numpy as np

from ..._base.dtypes import is_exact, widened
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..promotion import Operand, filled
from ..ufuncs import binary, unary
from ._comparison import equal
from ._signs import abs
from ._ufuncs import apply_as, resolve

__all__ = [
    "add",
    "divide",
    "floor_divide",
    "multiply",
    "negative",
    "positive",
    "pow",
    "reciprocal",
    "remainder",
    "sqrt",
    "square",
    "subtract",
]


@binary
def add(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 + x2`"""
    return apply_as(np.add, "op_add", x1, x2)


@binary
def subtract(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 - x2`"""
    return apply_as(np.subtract, "op_subtract", x1, x2)


@binary
def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 * x2`"""
    return apply_as(np.multiply, "op_multiply", x1, x2)


@binary
def divide(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 / x2`. Integers give float32."""
    return apply_as(np.divide, "op_divide", x1, x2)


@binary
def floor_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 // x2`, rounded down. An integer divided by zero gives 0."""
    return apply_as(np.floor_divide, "op_floor_divide", x1, x2, costly=True)


@binary
def remainder(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 % x2`, exact and with the sign of `x2`. An integer modulo zero gives 0."""
    return apply_as(np.remainder, "op_remainder", x1, x2, costly=True)


@unary
def negative(x: Operand, /) -> Tensor:
    """`-x`"""
    return apply_as(np.negative, "op_negative", x)


@unary
def positive(x: Operand, /) -> Tensor:
    """`+x`: a copy."""
    (values,), _ = resolve(np.positive, x)
    return record.copy(values)


@unary
def square(x: Operand, /) -> Tensor:
    """`x * x`"""
    return apply_as(np.square, "op_square", x)


@unary
def sqrt(x: Operand, /) -> Tensor:
    """The square root."""
    return apply_as(np.sqrt, "op_sqrt", x)


@unary
def reciprocal(x: Operand, /) -> Tensor:
    """`1 / x`. An integer keeps its dtype, as in NumPy, so all but 1 and -1 give 0."""
    (values,), dtype = resolve(np.reciprocal, x)
    if not is_exact(dtype):
        return record.apply("op_reciprocal", dtype, values)
    return multiply(values, equal(abs(values), 1))


def _whole_power(x: Tensor, exponent: int) -> Tensor:
    """By repeated squaring, which for integers is exact."""
    if exponent < 2:
        return record.copy(x) if exponent else filled(x.shape, 1, x.dtype)
    even_part = square(_whole_power(x, exponent // 2))
    return multiply(even_part, x) if exponent % 2 else even_part


@binary
def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 ** x2`. An integer to a negative power in a tensor gives the result's whole part."""
    (base, exponent), dtype = resolve(np.power, x1, x2)
    if isinstance(x2, int | float | np.integer | np.floating):
        if is_exact(dtype):
            if x2 < 0:
                raise ValueError(f"integers to negative integer powers are not allowed: got {x2}")
            return _whole_power(base, int(x2))
        if x2 in (0, 1, 2, 3):
            return record.cast(_whole_power(record.cast(base, widened(dtype)), int(x2)), dtype)
    return record.apply("op_pow", dtype, base, exponent, costly=True)
