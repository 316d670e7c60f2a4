"""Operands as tensors, under NumPy's rules for dtypes, with float32 in the place of float64."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base.dtypes import DType, as_dtype, is_complex, is_floating, narrowed, result_type
from .._base.errors import complex_refusal
from .._base.layout import Shape
from .._base.sizes import step
from .._tensor.tensor import Tensor
from .._tracing import record
from .conversion import asarray
from .levels import real_values

Scalar = bool | int | float | complex
Operand = Tensor | Scalar
"""NumPy arrays, NumPy scalars and nested lists are taken too."""


def common_dtype(*operands: Any) -> DType:
    """Of tensors, dtypes and scalars. A Python scalar gives way to a dtype of its own kind."""
    kinds = (x.dtype if isinstance(x, Tensor) else x for x in operands)
    return narrowed(step(result_type, *kinds))


def as_operand(x: Any) -> Any:
    """A tensor, or a scalar as it is."""
    if isinstance(x, Tensor | bool | int | float | complex | np.number | np.bool):
        return x
    if isinstance(x, list | tuple | range | np.ndarray):
        return asarray(x)
    advice = "; pass it through vkcompute.asarray" if hasattr(x, "__array__") else ""
    kind = f"{type(x).__module__}.{type(x).__name__}".removeprefix("builtins.")
    raise TypeError(f"expected a tensor, a NumPy array or a number: got {kind}{advice}")


def as_tensor(x: Any, dtype: DTypeLike | None = None) -> Tensor:
    """Inside a traced function: `x` in that dtype, by default its own."""
    x = as_operand(x)
    dtype = common_dtype(x) if dtype is None else as_dtype(dtype)
    if isinstance(x, np.complexfloating) and not is_complex(dtype):  # NumPy would drop a part
        x = record.constant(x, narrowed(x.dtype))
    return record.cast(x, dtype) if isinstance(x, Tensor) else record.constant(x, dtype)


def as_floats(name: str, x: Any) -> Tensor:
    """Inside a traced function: `x`, for the function `name`, which takes only floats.

    A quantized tensor gives the float32 values that it stands for.
    """
    tensor = real_values(as_tensor(x))
    if not is_floating(tensor.dtype):
        raise TypeError(f"{name} takes float16 or float32: got {tensor.dtype}")
    return tensor


def as_real(name: str, x: Any) -> Tensor:
    """Inside a traced function: `x`, for the function `name`, which takes no complex numbers."""
    tensor = as_tensor(x)
    if is_complex(tensor.dtype):
        raise complex_refusal(name)
    return tensor


def warn_if_quantized(
    name: str, *operands: Any, instead: str = "call vkcompute.nn.dequantize first"
) -> None:
    """Inside a traced function: for arithmetic that takes no notice of a quantization."""
    if any(isinstance(x, Tensor) and x._quantization for x in operands):
        record.warn(
            f"{name} works on the stored integers of a quantized tensor, and ignores its scale "
            f"and zero point: {instead}, or astype to another dtype if you mean the integers"
        )


def filled(shape: Shape, value: Any, dtype: DTypeLike | None = None) -> Tensor:
    """Inside a traced function: a new tensor of `value`, which broadcasts."""
    filling = as_tensor(value, dtype)
    return record.copy(filling._view(filling._layout.broadcast_to(shape)))


def promote(*operands: Any) -> list[Tensor]:
    """Inside a traced function: the operands in their common dtype."""
    operands = tuple(map(as_operand, operands))
    dtype = common_dtype(*operands)
    return [as_tensor(x, dtype) for x in operands]
