"""Operands as tensors, under NumPy's rules for dtypes, with float32 in the place of float64."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base.dtypes import DType, as_dtype, is_floating, narrowed
from .._base.layout import Shape
from .._base.sizes import step
from .._tensor.tensor import Tensor
from .._tracing import record
from .conversion import asarray

Scalar = bool | int | float
Operand = Tensor | Scalar
"""NumPy arrays, NumPy scalars and nested lists are taken too."""


def common_dtype(*operands: Any) -> DType:
    """Of tensors, dtypes and scalars. A Python scalar gives way to a dtype of its own kind."""
    kinds = (x.dtype if isinstance(x, Tensor) else x for x in operands)
    return narrowed(step(np.result_type, *kinds))


def as_operand(x: Any) -> Any:
    """A tensor, or a scalar as it is."""
    if isinstance(x, Tensor | bool | int | float | np.number | np.bool):
        return x
    if isinstance(x, list | tuple | range | np.ndarray):
        return asarray(x)
    advice = "; pass it through vkcompute.asarray" if hasattr(x, "__array__") else ""
    kind = f"{type(x).__module__}.{type(x).__name__}".removeprefix("builtins.")
    raise TypeError(f"expected a tensor, a NumPy array or a real number: got {kind}{advice}")


def as_tensor(x: Any, dtype: DTypeLike | None = None) -> Tensor:
    """Inside a traced function: `x` in that dtype, by default its own."""
    x = as_operand(x)
    dtype = common_dtype(x) if dtype is None else as_dtype(dtype)
    return record.cast(x, dtype) if isinstance(x, Tensor) else record.constant(x, dtype)


def as_floats(name: str, x: Any) -> Tensor:
    """Inside a traced function: `x`, for the function `name`, which takes only floats."""
    tensor = as_tensor(x)
    if not is_floating(tensor.dtype):
        raise TypeError(f"{name} takes float16 or float32: got {tensor.dtype}")
    return tensor


def filled(shape: Shape, value: Any, dtype: DTypeLike | None = None) -> Tensor:
    """Inside a traced function: a new tensor of `value`, which broadcasts."""
    filling = as_tensor(value, dtype)
    return record.copy(filling._view(filling._layout.broadcast_to(shape)))


def promote(*operands: Any) -> list[Tensor]:
    """Inside a traced function: the operands in their common dtype."""
    operands = tuple(map(as_operand, operands))
    dtype = common_dtype(*operands)
    return [as_tensor(x, dtype) for x in operands]
