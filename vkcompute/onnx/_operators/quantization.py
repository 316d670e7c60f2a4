"""Quantizing and dequantizing."""

import numpy as np

from ... import _array as gpu
from ..._array import levels
from ..._array.reductions import reduce_in_order
from ..._base.dtypes import DType, float16, float32, uint8, uint64
from ..._base.integers import ceil_divide
from ..._kernels.reduction.accumulators import RangeAroundZero
from ..._tracing import record
from .._graph import Array
from .packed_weights import in_blocks
from .registry import DTYPES, Call, along, on_axis, translates


def _spread(op: Call, parameter: Array, x: Array) -> Array:
    """A scale or zero point for the whole tensor, an axis or blocks, to broadcast against `x`."""
    if parameter.size == 1:
        return op.xp.reshape(parameter, ())
    axis = op.get("axis", 1)
    if block := op.get("block_size"):
        blocks = list(x.shape)
        blocks[axis] = ceil_divide(x.shape[axis], block)
        if list(parameter.shape) != blocks:
            raise ValueError(f"blocks of {block} need parameters of shape {tuple(blocks)}")
        spread = op.xp.repeat(parameter, min(block, x.shape[axis]), axis=axis)
        return along(spread, axis, slice(x.shape[axis]))
    spread = on_axis(parameter, axis, x.ndim)
    op.will_broadcast(x, spread, dtype=float32)
    return spread


def _saturated(op: Call, steps: Array, zero_point: Array, dtype: DType) -> Array:
    """NaN gives the zero point, as in `nn.quantize`."""
    if op.xp is gpu:
        return levels.nearest_levels(steps, zero_point, dtype)
    limits, whole = np.iinfo(dtype), np.round(np.where(np.isnan(steps), 0, steps))
    return op.cast(np.clip(whole + np.float32(zero_point), limits.min, limits.max), dtype)


@translates("QuantizeLinear", folds=True, halved_dtype=float32)
def quantize(op: Call, x: Array, scale: Array, zero_point: Array = None) -> Array:
    precision = DTYPES.get(op.get("precision"), scale.dtype)
    dtype = DTYPES.get(op.get("output_dtype"), uint8) if zero_point is None else zero_point.dtype
    zero_point = 0 if zero_point is None else _spread(op, zero_point, x)
    x, scale = op.cast(x, precision), op.cast(_spread(op, scale, x), precision)
    if op.xp is gpu and precision == float32:
        return levels.quantized(x, scale, zero_point, dtype)
    return _saturated(op, op.cast(x / scale, np.float32), zero_point, dtype)


@translates("DynamicQuantizeLinear", halved_dtype=float32)
def quantize_dynamically(op: Call, x: Array) -> list[Array]:
    """Its function body lets one NaN into the scale of all elements."""
    numbers = (x if x.ndim else x[None]) if x.size else gpu.zeros(1, dtype=float32)
    order = numbers._layout.memory_order
    reach = reduce_in_order("range", RangeAroundZero(), uint64, numbers, order, keepdims=False)
    scale = record.apply("op_scale_of_range", float32, reach)
    zero_point = record.apply("op_zero_point_of_range", uint8, reach, scale)
    return [levels.quantized(x, scale, zero_point, uint8), scale, zero_point]


@translates("DequantizeLinear", folds=True, halved_dtype=float32)
def dequantize(op: Call, x: Array, scale: Array, zero_point: Array = None) -> Array:
    dtype = DTYPES.get(op.get("output_dtype"), scale.dtype)
    if op.xp is gpu and op.get("is_weight"):
        is_only_stored = dtype == scale.dtype == float16  # operators pass float32 on
        return _weight(op, x, scale, zero_point, float32 if is_only_stored else dtype)
    zero_point = 0 if zero_point is None else _spread(op, zero_point, x)
    factor = op.widened(_spread(op, scale, x))
    if op.xp is gpu:
        result = levels.dequantized(x, factor, zero_point)
    else:
        result = (op.cast(x, np.float32) - np.float32(zero_point)) * factor
    return op.cast(result, dtype)


def _weight(op: Call, codes: Array, scale: Array, zero_point: Array, dtype: DType) -> Array:
    """It takes no memory: each kernel that reads it dequantizes it."""
    if zero_point is None:
        zero_point = record.constant(0, codes.dtype)
    zero_point, scale = (gpu.reshape(x, ()) if x.size == 1 else x for x in (zero_point, scale))
    if block := op.get("block_size"):
        return in_blocks(codes, zero_point, scale, op.get("axis", 1), block, dtype)
    return record.dequantize(
        codes, _spread(op, zero_point, codes), _spread(op, scale, codes), dtype
    )
