"""Inside a traced function: between real numbers and levels, the integers that stand for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.dtypes import DType, float32, int32, int64, is_integer
from .._base.errors import ValidationError
from .._tensor.channels import LOST_SCALES, ChannelQuantization
from .._tensor.info import Quantization
from .._tensor.tensor import Tensor
from .._tracing import record

Scale = Tensor | float
ZeroPoint = Tensor | int


def is_quantized(x: object) -> bool:
    return isinstance(x, Tensor) and is_integer(x.dtype) and x._quantization is not None


def _known_quantization(x: Tensor) -> Quantization | ChannelQuantization | None:
    if x._quantization == LOST_SCALES:
        raise ValidationError(
            f"this quantized tensor of shape {x.shape} needs a scale: its own were lost when "
            "elements with different scales were rearranged or joined. Call "
            "vkcompute.nn.dequantize before that, or now with a scale and a zero point"
        )
    return x._quantization


def channel_axis(x: Tensor) -> int | None:
    """The one along which its scales differ."""
    quantization = _known_quantization(x)
    return quantization.axis if isinstance(quantization, ChannelQuantization) else None


def parameters_of(x: Tensor) -> tuple[Scale, ZeroPoint]:
    """A quantized tensor's scale and zero point: numbers, or else tensors of its rank."""
    quantization = _known_quantization(x)
    assert quantization is not None
    if not isinstance(quantization, ChannelQuantization):
        return quantization.scale, quantization.zero_point
    shape = [-1 if axis == quantization.axis else 1 for axis in range(x.ndim)]

    def spread(values: Sequence[Any], dtype: DType) -> Any:
        if len(set(values)) == 1:
            return values[0]
        return record.current_graph().embed(np.array(values, dtype).reshape(shape))

    return spread(quantization.scales, float32), spread(quantization.zero_points, x.dtype)


def dequantized(levels: Tensor, scale: Scale, zero_point: ZeroPoint) -> Tensor:
    """`scale * (levels - zero_point)` in float32."""
    scale = operand(scale, float32)
    if levels.dtype.itemsize < 4:
        return record.apply("op_dequantize", float32, levels, operand(zero_point, int32), scale)
    steps = record.cast(levels._quantized(None), int64) - operand(zero_point, int64)
    return record.cast(steps, float32) * scale


def nearest_levels(steps: Tensor, zero_point: ZeroPoint, dtype: DType) -> Tensor:
    """`round(steps) + zero_point`, with ties to even, saturated. NaN gives the zero point."""
    if dtype.itemsize < 4:
        return record.apply(f"op_quantize_{dtype.name}", dtype, steps, operand(zero_point, int32))
    limits, whole = np.iinfo(dtype), record.apply("op_round", float32, steps)
    levels = record.cast(_clipped(whole, -(2.0**32), 2.0**32), int64) + operand(zero_point, int64)
    return record.cast(_clipped(levels, limits.min, limits.max), dtype)


def quantized(values: Tensor, scale: Scale, zero_point: ZeroPoint, dtype: DType) -> Tensor:
    return nearest_levels(in_steps(values, scale, dtype), zero_point, dtype)


def in_steps(values: Tensor, scale: Scale, dtype: DType) -> Tensor:
    """`values / scale` in float32, as exactly as the levels of `dtype` need."""
    function = "op_steps" if dtype.itemsize < 4 else "op_divide"
    return record.apply(function, float32, values, operand(scale, float32))


def real_values(x: Tensor) -> Tensor:
    """What a quantized tensor stands for, in float32. Any other is left as it is."""
    return dequantized(x, *parameters_of(x)) if is_quantized(x) else x


def levels_of(like: Tensor, values: Tensor | float) -> Tensor:
    """Real values as the plain integers that would stand for them in a quantized tensor."""
    return quantized(operand(values, float32), *parameters_of(like), like.dtype)


def operand(x: Tensor | float, dtype: DType) -> Tensor:
    if isinstance(x, Tensor):
        return record.cast(x._quantized(None), dtype)
    return record.constant(x, dtype)


def _clipped(x: Tensor, low: float, high: float) -> Tensor:
    return record.apply("op_clip", x.dtype, x, operand(low, x.dtype), operand(high, x.dtype))
