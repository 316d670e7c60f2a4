"""Affine quantization: an integer `q` stands for `scale * (q - zero_point)`."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike, NDArray

from .._array import levels
from .._array.manipulation import reshape
from .._array.promotion import Operand, as_floats, as_operand, as_tensor, common_dtype
from .._base.dtypes import DType, as_dtype, float32, is_floating, is_integer, uint8
from .._base.errors import ValidationError
from .._base.sizes import is_tracked
from .._tensor.channels import ChannelQuantization
from .._tensor.info import Quantization
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._packing import PackedWeight, unpacked

__all__ = ["dequantize", "quantize"]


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
    it. Unless one of them is a tensor on the device, the result's `info` holds them.
    """
    result = _quantize(input, scale, zero_point, dtype, axis)
    parameters = (scale, zero_point)
    if result._quantization or any(isinstance(x, Tensor) or is_tracked(x) for x in parameters):
        return result
    scales, zero_points = np.broadcast_arrays(*map(np.ravel, parameters))
    return result._quantized(_described(scales, zero_points, result, axis))


def _described(
    scales: NDArray[Any], zero_points: NDArray[Any], result: Tensor, axis: int | None
) -> ChannelQuantization | None:
    if scales.size == 0:
        return None
    for extreme in (np.min, np.max):
        _check_parameters("quantize", extreme(scales), int(extreme(zero_points)), result.dtype)
    return ChannelQuantization(
        tuple(map(float, scales)), tuple(map(int, zero_points)), (axis or 0) % (result.ndim or 1)
    )


@traced
def _quantize(
    input: Tensor, scale: Operand, zero_point: Operand, dtype: DTypeLike, axis: int | None
) -> Tensor:
    x, dtype = as_floats("quantize", input), as_dtype(dtype)
    scale, zero_point = as_operand(scale), as_operand(zero_point)
    _check_parameters("quantize", scale, zero_point, dtype)
    step, offset = (_along("quantize", parameter, x, axis) for parameter in (scale, zero_point))
    result = levels.quantized(x, step, offset, dtype)
    if isinstance(scale, Tensor) or isinstance(zero_point, Tensor):
        return result
    return result._quantized(Quantization(float(scale), int(zero_point)))


@traced
def dequantize(
    input: Tensor | PackedWeight,
    scale: Operand | None = None,
    zero_point: Operand | None = None,
    dtype: DTypeLike = float32,
    *,
    axis: int | None = None,
) -> Tensor:
    """`scale * (q - zero_point)`. The parameters default to those in `input.info`."""
    dtype = as_dtype(dtype)
    if not is_floating(dtype):
        raise TypeError(f"dequantize makes float16 or float32: got dtype {dtype}")
    if isinstance(input, PackedWeight):
        if not (scale is zero_point is axis is None):
            raise ValidationError("dequantize: a packed weight has its own scales and zero point")
        return unpacked(input, dtype)
    x = as_tensor(input)
    _check_dtype("dequantize", x.dtype)
    if scale is None and x._quantization is None:
        raise ValueError("dequantize needs a scale: the tensor's info has no quantization")
    needs_own = x._quantization and (scale is None or zero_point is None)
    own: tuple[Any, Any] = levels.parameters_of(x) if needs_own else (1.0, 0)
    step, offset = (
        default if given is None else _along("dequantize", as_operand(given), x, axis)
        for given, default in zip((scale, zero_point), own, strict=True)
    )
    _check_parameters("dequantize", step, offset, x.dtype)
    return record.cast(levels.dequantized(x, step, offset), dtype)


def _check_dtype(name: str, dtype: DType) -> None:
    if not is_integer(dtype) or dtype.itemsize == 8:
        raise TypeError(f"{name}: quantized values are integers of 8, 16 or 32 bits: got {dtype}")


def _check_parameters(name: str, scale: Any, zero_point: Any, dtype: DType) -> None:
    """The values of tensors are not checked, as that would need a wait."""
    _check_dtype(name, dtype)
    limits = np.finfo(float32)
    if not isinstance(scale, Tensor) and not float(limits.tiny) <= scale <= float(limits.max):
        raise ValidationError(f"{name}: scale must be a positive, finite float32: got {scale}")
    if not is_integer(common_dtype(zero_point)):
        raise TypeError(f"{name}: zero_point must be an integer: got {common_dtype(zero_point)}")
    integers = np.iinfo(dtype)
    if not isinstance(zero_point, Tensor) and not integers.min <= zero_point <= integers.max:
        raise ValidationError(f"{name}: zero_point {zero_point} is out of range for {dtype}")


def _along(name: str, parameter: Any, x: Tensor, axis: int | None) -> Any:
    """A number as it is, and a tensor in the shape that broadcasts along that axis of `x`."""
    if axis is not None:
        axis = normalize_axis_index(axis, x.ndim)
    if not isinstance(parameter, Tensor):
        return parameter
    if parameter.size == 1:
        return reshape(parameter, ())
    if axis is None or parameter.shape != (x.shape[axis],):
        raise ValidationError(
            f"{name} takes one scale and zero point, or one for each position along `axis`: "
            f"got shape {parameter.shape} for axis {axis} of {x.shape}"
        )
    return reshape(parameter, (parameter.size, *[1] * (x.ndim - 1 - axis)))
