"""Exponentials and logarithms."""

import numpy as np

from ..._tensor.tensor import Tensor
from ..promotion import Operand
from ..ufuncs import binary, unary
from ._ufuncs import apply_as

__all__ = ["exp", "expm1", "log", "log1p", "log2", "log10", "logaddexp"]


@unary
def exp(x: Operand, /) -> Tensor:
    """`e ** x`"""
    return apply_as(np.exp, "op_exp", x)


@unary
def expm1(x: Operand, /) -> Tensor:
    """`exp(x) - 1`, accurate near 0."""
    return apply_as(np.expm1, "op_expm1", x)


@unary
def log(x: Operand, /) -> Tensor:
    """The natural logarithm."""
    return apply_as(np.log, "op_log", x)


@unary
def log1p(x: Operand, /) -> Tensor:
    """`log(1 + x)`, accurate near 0."""
    return apply_as(np.log1p, "op_log1p", x)


@unary
def log2(x: Operand, /) -> Tensor:
    """The logarithm to base 2."""
    return apply_as(np.log2, "op_log2", x)


@unary
def log10(x: Operand, /) -> Tensor:
    """The logarithm to base 10."""
    return apply_as(np.log10, "op_log10", x)


@binary
def logaddexp(x1: Operand, x2: Operand, /) -> Tensor:
    """`log(exp(x1) + exp(x2))`, without overflow."""
    return apply_as(np.logaddexp, "op_logaddexp", x1, x2)
