"""Element-wise arithmetic."""

from ..._fusion import record
from ..._fusion.tracing import traced
from ..._tensor import Tensor
from ..promotion import Operand, promote

__all__ = ["add", "multiply"]


@traced
def add(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 + x2`"""
    a, b = promote(x1, x2)
    return record.apply("op_add", a.dtype, a, b)


@traced
def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 * x2`"""
    a, b = promote(x1, x2)
    return record.apply("op_multiply", a.dtype, a, b)
