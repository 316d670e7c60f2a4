"""Rounding to whole numbers. Integers keep their dtype and values."""

from ..._base.dtypes import bool_, float16, is_exact
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..._tracing.calls import traced
from ..promotion import Operand, as_tensor

__all__ = ["ceil", "floor", "round", "trunc"]


def _rounded(function: str, x: Operand) -> Tensor:
    values = as_tensor(x)
    if is_exact(values.dtype):
        return record.copy(values)
    return record.apply(function, values.dtype, values)


@traced
def floor(x: Operand, /) -> Tensor:
    """Round down."""
    return _rounded("op_floor", x)


@traced
def ceil(x: Operand, /) -> Tensor:
    """Round up."""
    return _rounded("op_ceil", x)


@traced
def trunc(x: Operand, /) -> Tensor:
    """Round towards zero."""
    return _rounded("op_trunc", x)


@traced
def round(x: Operand, /) -> Tensor:
    """Round to the nearest whole number, and a tie to the even one."""
    values = as_tensor(x)
    return record.cast(values, float16) if values.dtype == bool_ else _rounded("op_round", values)
