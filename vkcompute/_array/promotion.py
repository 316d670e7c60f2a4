"""NumPy's rules for the dtype of a result, with float32 in the place of float64."""

from typing import Any

import numpy as np

from .._dtypes import DType, as_dtype, narrowed
from .._fusion import record
from .._tensor import Tensor
from .conversion import asarray

Scalar = bool | int | float
Operand = Tensor | Scalar
"""NumPy arrays, NumPy scalars and nested lists are taken too."""


def common_dtype(*operands: Any) -> DType:
    """Of tensors, dtypes and scalars. A Python scalar gives way to a dtype of its own kind."""
    return narrowed(np.result_type(*(x.dtype if isinstance(x, Tensor) else x for x in operands)))


def as_operand(x: Any) -> Any:
    """A tensor, or a scalar as it is."""
    if isinstance(x, Tensor | bool | int | float | np.number | np.bool):
        return x
    if isinstance(x, list | tuple | range | np.ndarray):
        return asarray(x)
    raise TypeError(f"expected a tensor, an array or a real number: got {type(x).__name__}")


def as_tensor(x: Any, dtype: DType | None = None) -> Tensor:
    """Inside a traced function: `x` in that dtype, by default its own."""
    x = as_operand(x)
    dtype = common_dtype(x) if dtype is None else as_dtype(dtype)
    return record.cast(x, dtype) if isinstance(x, Tensor) else record.constant(x, dtype)


def promote(*operands: Any) -> list[Tensor]:
    """Inside a traced function: the operands in their common dtype."""
    operands = tuple(map(as_operand, operands))
    dtype = common_dtype(*operands)
    return [as_tensor(x, dtype) for x in operands]
