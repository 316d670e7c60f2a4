"""Recording a function of the shader library under the type rules of a NumPy ufunc."""

from typing import Any

import numpy as np

from ..._base.dtypes import DType, narrowed
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..promotion import as_operand, as_tensor


def _type_of(operand: Any) -> DType | type:
    """A Python int or float is weak, which NumPy is told by its type."""
    if isinstance(operand, Tensor | np.generic):
        return operand.dtype
    if isinstance(operand, bool):
        return np.dtype(bool)
    return int if isinstance(operand, int) else float


def resolve(ufunc: np.ufunc, *operands: Any) -> tuple[list[Tensor], DType]:
    """The operands in the dtypes that `ufunc` computes with, and the dtype of its result."""
    operands = tuple(map(as_operand, operands))
    *inputs, output = map(narrowed, ufunc.resolve_dtypes((*map(_type_of, operands), None)))
    return [as_tensor(x, dtype) for x, dtype in zip(operands, inputs, strict=True)], output


def apply_as(ufunc: np.ufunc, function: str, *operands: Any, costly: bool = False) -> Tensor:
    """`function` on each element. It promotes, and refuses dtypes, as `ufunc` does."""
    tensors, dtype = resolve(ufunc, *operands)
    return record.apply(function, dtype, *tensors, costly=costly)
