"""Element-wise functions whose result is one of their operands."""

from typing import Any, overload

import numpy as np

from ..._base.dtypes import bool_, is_integer
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..._tracing.calls import traced
from ..conversion import asarray
from ..moved_scales import mixed_from
from ..outputs import stored
from ..promotion import Operand, as_tensor, promote
from ..ufuncs import binary
from ._ufuncs import apply_as

__all__ = ["clip", "maximum", "minimum", "where"]


@binary
def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    """The larger of each pair, or NaN if either is."""
    return apply_as(np.maximum, "op_maximum", x1, x2)


@binary
def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    """The smaller of each pair, or NaN if either is."""
    return apply_as(np.minimum, "op_minimum", x1, x2)


@traced
def clip(
    x: Operand,
    /,
    min: Operand | None = None,
    max: Operand | None = None,
    out: Tensor | None = None,
    *,
    a_min: Operand | None = None,
    a_max: Operand | None = None,
) -> Tensor:
    """`minimum(maximum(x, min), max)`. A bound of `None` is no bound."""
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    return stored("clip", _clipped(as_tensor(x), low, high), out)


def _clipped(values: Tensor, min: Operand | None, max: Operand | None) -> Tensor:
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


@overload
def where(condition: Operand, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor: ...
def where(condition: Any, x1: Any = None, x2: Any = None, /) -> Any:
    """`x1` where the condition holds, and `x2` elsewhere. Without them, `nonzero(condition)`."""
    if x1 is not None and x2 is not None:
        return _where(condition, x1, x2)
    if x1 is not x2:
        raise ValueError("where takes both x1 and x2, or neither")
    return asarray(condition).nonzero()


@traced
def _where(condition: Operand, x1: Operand, x2: Operand) -> Tensor:
    a, b = promote(x1, x2)
    chosen = record.apply("op_where", a.dtype, as_tensor(condition, bool_), a, b)
    pieces = [given if isinstance(given, Tensor) else x for given, x in [(x1, a), (x2, b)]]
    return mixed_from("where", pieces, chosen)
