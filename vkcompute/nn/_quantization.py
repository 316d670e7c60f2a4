"""Affine quantization: an integer `q` stands for `scale * (q - zero_point)`."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .._array import elementwise
from .._array.manipulation import reshape
from .._array.promotion import Operand, as_floats, as_operand, as_tensor, common_dtype
from .._base.dtypes import DType, as_dtype, float32, int32, int64, is_floating, is_integer, uint8
from .._tensor.info import Quantization, TensorInfo
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced

__all__ = ["dequantize", "quantize"]


def _working_dtype(name: str, dtype: DType) -> DType:
    """One that holds the difference of any two quantized values."""
    if not is_integer(dtype) or dtype.itemsize == 8:
        raise TypeError(f"{name}: quantized values are integers of 8, 16 or 32 bits: got {dtype}")
    return int64 if dtype.itemsize == 4 else int32


def _check_parameters(name: str, scale: Any, zero_point: Any, dtype: DType) -> None:
    """The values of tensors are not checked, as that would need a wait."""
    limits = np.finfo(float32)
    if not isinstance(scale, Tensor) and not float(limits.tiny) <= scale <= float(limits.max):
        raise ValueError(f"{name}: scale must be a positive, finite float32: got {scale}")
    if not is_integer(common_dtype(zero_point)):
        raise TypeError(f"{name}: zero_point must be an integer: got {common_dtype(zero_point)}")
    integers = np.iinfo(dtype)
    if not isinstance(zero_point, Tensor) and not integers.min <= zero_point <= integers.max:
        raise ValueError(f"{name}: zero_point {zero_point} is out of range for {dtype}")


def _along(name: str, parameter: Tensor, x: Tensor, axis: int | None) -> Tensor:
    """The parameter in the shape that broadcasts along that axis of `x`."""
    if axis is not None:
        axis = normalize_axis_index(axis, x.ndim)
    if parameter.size == 1:
        return reshape(parameter, ())
    if axis is None or parameter.shape != (x.shape[axis],):
        raise ValueError(
            f"{name} takes one scale and zero point, or one for each position along `axis`: "
            f"got shape {parameter.shape} for axis {axis} of {x.shape}"
        )
    return reshape(parameter, (parameter.size, *[1] * (x.ndim - 1 - axis)))


@traced
def quantize(
    input: Tensor,
    scale: Operand,
    zero_point: Operand = 0,
    dtype: DTypeLike = uint8,
    *,
    axis: int | None = None,
) -> Tensor:
    """`round(x / scale) + zero_point`, with ties to even, saturated to the integer dtype.

    NaN gives the zero point. With `axis`, the parameters have one value for each position along
    it. When both are plain numbers, the result's `info.quantization` holds them.
    """
    x, dtype = as_floats("quantize", input), as_dtype(dtype)
    working = _working_dtype("quantize", dtype)
    scale, zero_point = as_operand(scale), as_operand(zero_point)
    _check_parameters("quantize", scale, zero_point, dtype)
    step = _along("quantize", as_tensor(scale, float32), x, axis)
    offset = _along("quantize", as_tensor(zero_point, working), x, axis)

    reach, limits = 2.0 ** (8 * dtype.itemsize), np.iinfo(dtype)
    steps = elementwise.clip(elementwise.round(elementwise.divide(x, step)), -reach, reach)
    levels = elementwise.add(record.cast(steps, working), offset)
    result = record.cast(elementwise.clip(levels, limits.min, limits.max), dtype)
    if isinstance(scale, Tensor) or isinstance(zero_point, Tensor):
        return result
    info = TensorInfo(x.shape, dtype, quantization=Quantization(float(scale), int(zero_point)))
    return Tensor._create(result._storage, result._layout, dtype, info)


@traced
def dequantize(
    input: Tensor,
    scale: Operand | None = None,
    zero_point: Operand | None = None,
    dtype: DTypeLike = float32,
    *,
    axis: int | None = None,
) -> Tensor:
    """`scale * (q - zero_point)`. The parameters default to those of `input.info.quantization`."""
    x, dtype = as_tensor(input), as_dtype(dtype)
    if not is_floating(dtype):
        raise TypeError(f"dequantize makes float16 or float32: got dtype {dtype}")
    working, own = _working_dtype("dequantize", x.dtype), x.info.quantization
    if scale is None:
        if own is None:
            raise ValueError("dequantize needs a scale: the tensor's info has no quantization")
        scale = own.scale
    if zero_point is None:
        zero_point = 0 if own is None else own.zero_point
    scale, zero_point = as_operand(scale), as_operand(zero_point)
    _check_parameters("dequantize", scale, zero_point, x.dtype)
    step = _along("dequantize", as_tensor(scale, float32), x, axis)
    offset = _along("dequantize", as_tensor(zero_point, working), x, axis)

    steps = elementwise.subtract(record.cast(x, working), offset)
    return record.cast(elementwise.multiply(record.cast(steps, float32), step), dtype)
