"""Logical and bitwise functions."""

import numpy as np

from ..._base.dtypes import bool_
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..promotion import Operand, as_tensor
from ..ufuncs import binary, unary
from ._ufuncs import apply_as

__all__ = [
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
]


@binary
def logical_and(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether both are nonzero."""
    return record.apply("op_logical_and", bool_, as_tensor(x1, bool_), as_tensor(x2, bool_))


@binary
def logical_or(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether either is nonzero."""
    return record.apply("op_logical_or", bool_, as_tensor(x1, bool_), as_tensor(x2, bool_))


@binary
def logical_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether exactly one is nonzero."""
    return record.apply("op_logical_xor", bool_, as_tensor(x1, bool_), as_tensor(x2, bool_))


@unary
def logical_not(x: Operand, /) -> Tensor:
    """Whether each element is zero."""
    return record.apply("op_logical_not", bool_, as_tensor(x, bool_))


@binary
def bitwise_and(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 & x2`"""
    return apply_as(np.bitwise_and, "op_bitwise_and", x1, x2)


@binary
def bitwise_or(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 | x2`"""
    return apply_as(np.bitwise_or, "op_bitwise_or", x1, x2)


@binary
def bitwise_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 ^ x2`"""
    return apply_as(np.bitwise_xor, "op_bitwise_xor", x1, x2)


@unary
def bitwise_invert(x: Operand, /) -> Tensor:
    """`~x`"""
    return apply_as(np.bitwise_invert, "op_bitwise_invert", x)


@binary
def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 << x2`. A count that is negative, or the dtype's width or more, gives 0."""
    return apply_as(np.bitwise_left_shift, "op_bitwise_left_shift", x1, x2)


@binary
def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 >> x2`, which keeps the sign."""
    return apply_as(np.bitwise_right_shift, "op_bitwise_right_shift", x1, x2)
