"""Element-wise functions whose result is one of their operands."""

import numpy as np

from ..._base.dtypes import bool_, is_integer
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..._tracing.calls import traced
from ..promotion import Operand, as_tensor, promote
from ._ufuncs import apply_as

__all__ = ["clip", "maximum", "minimum", "where"]


@traced
def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    """The larger of each pair, or NaN if either is."""
    return apply_as(np.maximum, "op_maximum", x1, x2)


@traced
def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    """The smaller of each pair, or NaN if either is."""
    return apply_as(np.minimum, "op_minimum", x1, x2)


@traced
def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """`minimum(maximum(x, min), max)`. A bound of `None` is no bound."""
    values = as_tensor(x)
    if is_integer(values.dtype):
        limits = np.iinfo(values.dtype)
        min = None if isinstance(min, int) and min <= limits.min else min
        max = None if isinstance(max, int) and max >= limits.max else max
    if min is None:
        return record.copy(values) if max is None else minimum(values, max)
    if max is None:
        return maximum(values, min)
    operands = promote(values, min, max)
    return record.apply("op_clip", operands[0].dtype, *operands)


@traced
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor:
    """`x1` where the condition holds, and `x2` elsewhere."""
    a, b = promote(x1, x2)
    return record.apply("op_where", a.dtype, as_tensor(condition, bool_), a, b)
