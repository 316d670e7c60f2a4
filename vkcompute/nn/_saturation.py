"""Integer arithmetic that stops at the dtype's limits."""

import numpy as np

from .._array.elementwise import clip
from .._array.promotion import Operand, promote
from .._base.dtypes import int32, int64, is_integer, widened
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced

__all__ = ["saturating_add", "saturating_multiply", "saturating_subtract"]


@traced
def saturating_add(input: Operand, other: Operand) -> Tensor:
    """The sum of integers, or the nearest that their common dtype holds."""
    return _saturating("add", input, other)


@traced
def saturating_subtract(input: Operand, other: Operand) -> Tensor:
    """The difference of integers, or the nearest that their common dtype holds."""
    return _saturating("subtract", input, other)


@traced
def saturating_multiply(input: Operand, other: Operand) -> Tensor:
    """The product of integers, or the nearest that their common dtype holds."""
    return _saturating("multiply", input, other)


def _saturating(function: str, *operands: Operand) -> Tensor:
    name, (a, b) = f"saturating_{function}", promote(*operands)
    if not is_integer(a.dtype) or a.dtype.itemsize == 8:
        raise TypeError(f"{name} takes integers of 8, 16 or 32 bits: got {a.dtype}")
    if any(isinstance(x, Tensor) and x._quantization for x in operands):
        raise TypeError(f"{name} applies no scale: use nn.dequantize, and nn.quantize saturates")
    wide = int64 if a.dtype.itemsize == 4 else int32
    if function == "multiply":  # an unsigned product needs the sign's bit too
        wide = widened(a.dtype, wide.itemsize)
    exact = record.apply(f"op_{function}", wide, record.cast(a, wide), record.cast(b, wide))
    return record.cast(clip(exact, np.iinfo(a.dtype).min, np.iinfo(a.dtype).max), a.dtype)
