"""NumPy's `out=`."""

from typing import Any

import numpy as np

from .._base.dtypes import bool_
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .promotion import Operand, as_tensor


def stored(
    name: str, result: Tensor, out: Tensor | None, casting: str = "same_kind", where: Operand = True
) -> Tensor:
    """The result of the function `name`, or `out` once that holds it."""
    if out is None:
        return result
    _store(name, result, out, casting, where)
    return out


@traced
def _store(name: str, result: Tensor, out: Tensor, casting: Any, where: Operand) -> None:
    if not isinstance(out, Tensor):
        raise TypeError(f"{name}: out must be a tensor: got {type(out).__name__}")
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(
            f"{name}: cannot store a {result.dtype} result in place in a {out.dtype} tensor, "
            f"under the casting rule {casting!r}"
        )
    if result.shape != out.shape:
        raise ValueError(
            f"{name}: cannot store a result of shape {result.shape} in place in a tensor of "
            f"shape {out.shape}"
        )
    values = record.cast(result, out.dtype)
    if where is not True:
        values = record.apply("op_where", out.dtype, as_tensor(where, bool_), values, out)
    record.assign(out, values)
