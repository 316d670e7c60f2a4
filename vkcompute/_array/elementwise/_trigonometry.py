"""Trigonometric and hyperbolic functions. Angles are in radians."""

import numpy as np

from ..._tensor.tensor import Tensor
from ..promotion import Operand
from ..ufuncs import binary, unary
from ._ufuncs import apply_as

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "hypot",
    "sin",
    "sinh",
    "tan",
    "tanh",
]


@unary
def sin(x: Operand, /) -> Tensor:
    """The sine, accurate for angles of any size."""
    return apply_as(np.sin, "op_sin", x, costly=True)


@unary
def cos(x: Operand, /) -> Tensor:
    """The cosine, accurate for angles of any size."""
    return apply_as(np.cos, "op_cos", x, costly=True)


@unary
def tan(x: Operand, /) -> Tensor:
    """The tangent, accurate for angles of any size."""
    return apply_as(np.tan, "op_tan", x, costly=True)


@unary
def asin(x: Operand, /) -> Tensor:
    """The inverse sine, from -pi/2 to pi/2."""
    return apply_as(np.asin, "op_asin", x)


@unary
def acos(x: Operand, /) -> Tensor:
    """The inverse cosine, from 0 to pi."""
    return apply_as(np.acos, "op_acos", x)


@unary
def atan(x: Operand, /) -> Tensor:
    """The inverse tangent, from -pi/2 to pi/2."""
    return apply_as(np.atan, "op_atan", x)


@binary
def atan2(x1: Operand, x2: Operand, /) -> Tensor:
    """The angle of the point with y = `x1` and x = `x2`, from -pi to pi."""
    return apply_as(np.atan2, "op_atan2", x1, x2)


@binary
def hypot(x1: Operand, x2: Operand, /) -> Tensor:
    """`sqrt(x1**2 + x2**2)`, without overflow or underflow on the way."""
    return apply_as(np.hypot, "op_hypot", x1, x2)


@unary
def sinh(x: Operand, /) -> Tensor:
    """The hyperbolic sine."""
    return apply_as(np.sinh, "op_sinh", x)


@unary
def cosh(x: Operand, /) -> Tensor:
    """The hyperbolic cosine."""
    return apply_as(np.cosh, "op_cosh", x)


@unary
def tanh(x: Operand, /) -> Tensor:
    """The hyperbolic tangent."""
    return apply_as(np.tanh, "op_tanh", x)


@unary
def asinh(x: Operand, /) -> Tensor:
    """The inverse hyperbolic sine."""
    return apply_as(np.asinh, "op_asinh", x)


@unary
def acosh(x: Operand, /) -> Tensor:
    """The inverse hyperbolic cosine."""
    return apply_as(np.acosh, "op_acosh", x)


@unary
def atanh(x: Operand, /) -> Tensor:
    """The inverse hyperbolic tangent."""
    return apply_as(np.atanh, "op_atanh", x)
