"""Quantization, and products of quantized values."""

import math
from collections.abc import Callable

import numpy as np

from ... import _array as gpu
from ..._base.dtypes import float32, int32, uint8
from ..._base.integers import ceil_divide
from .._graph import Array
from .convolution import convolve
from .registry import DTYPES, Call, along, on_axis, translates

_EXACT_IN_FLOAT32 = 1 << 24
_LARGEST_BYTE = 255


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


def _without_nan(op: Call, x: Array) -> Array:
    return op.xp.where(op.xp.isnan(x), 0, x)


def _saturated(op: Call, scaled: Array, zero_point: Array, dtype: np.dtype[np.integer]) -> Array:
    """NaN gives the zero point, as in `nn.quantize`."""
    limits, steps = np.iinfo(dtype), op.xp.round(_without_nan(op, scaled))
    return op.cast(op.xp.clip(steps + zero_point, limits.min, limits.max), dtype)


@translates("QuantizeLinear", folds=True, halved_dtype=float32)
def quantize(op: Call, x: Array, scale: Array, zero_point: Array = None) -> Array:
    precision = DTYPES.get(op.get("precision"), scale.dtype)
    scaled = op.cast(x, precision) / op.cast(_spread(op, scale, x), precision)
    scaled = op.cast(scaled, np.float32)
    if zero_point is None:
        return _saturated(op, scaled, 0, DTYPES.get(op.get("output_dtype"), uint8))
    return _saturated(op, scaled, op.cast(_spread(op, zero_point, x), np.float32), zero_point.dtype)


@translates("DynamicQuantizeLinear", halved_dtype=float32)
def quantize_dynamically(op: Call, x: Array) -> list[Array]:
    """Its function body lets one NaN into the scale of all elements."""
    numbers = _without_nan(op, x) if x.size else gpu.zeros(1, dtype=float32)
    low, high = gpu.minimum(gpu.min(numbers), 0), gpu.maximum(gpu.max(numbers), 0)
    scale = gpu.where(high == low, 1, (high - low) / _LARGEST_BYTE)
    zero_point = _saturated(op, -low / scale, 0, uint8)
    return [quantize(op, x, scale, zero_point), scale, zero_point]


@translates("DequantizeLinear", folds=True, halved_dtype=float32)
def dequantize(op: Call, x: Array, scale: Array, zero_point: Array = None) -> Array:
    result = _centred(op, x, None if zero_point is None else _spread(op, zero_point, x))
    result = result * op.widened(_spread(op, scale, x))
    return op.cast(result, DTYPES.get(op.get("output_dtype"), scale.dtype))


def _centred(op: Call, x: Array, zero_point: Array) -> Array:
    x = op.cast(x, np.float32)
    return x if zero_point is None else x - op.cast(zero_point, np.float32)


def _exact_product(
    multiply: Callable[[Array, Array], Array], a: Array, b: Array, depth: int
) -> Array:
    """int32 sums of `depth` products of whole floats up to 255, from the float32 kernels.

    Where a sum could round, `b` is taken a few bits at a time.
    """
    largest_digit = _EXACT_IN_FLOAT32 // (_LARGEST_BYTE * max(depth, 1))
    if largest_digit == 0:
        raise NotImplementedError(f"its sums of {depth:,} terms are too long to be exact")
    if largest_digit >= _LARGEST_BYTE:
        return gpu.astype(multiply(a, b), int32)
    bits = (largest_digit + 1).bit_length() - 1
    total: Array = 0
    for shift in range(0, 8, bits):
        digits = gpu.sign(b) * ((gpu.astype(abs(b), int32) >> shift) & ((1 << bits) - 1))
        total += gpu.astype(multiply(a, gpu.astype(digits, float32)), int32) << shift
    return total


def _per_row(parameter: Array) -> Array:
    return parameter[:, None] if parameter is not None and parameter.ndim == 1 else parameter


@translates("MatMulInteger")
def matmul_integer(
    op: Call, a: Array, b: Array, a_zero: Array = None, b_zero: Array = None
) -> Array:
    a_zero = _per_row(a_zero) if a.ndim > 1 else a_zero
    return _exact_product(gpu.matmul, _centred(op, a, a_zero), _centred(op, b, b_zero), a.shape[-1])


@translates("ConvInteger", limits="1 to 3 spatial axes")
def convolve_integer(
    op: Call, x: Array, w: Array, x_zero: Array = None, w_zero: Array = None
) -> Array:
    if w_zero is not None and w_zero.ndim:
        w_zero = on_axis(w_zero, 0, w.ndim)
    x, w = _centred(op, x, x_zero), _centred(op, w, w_zero)
    return _exact_product(lambda a, b: convolve(op, a, b), x, w, math.prod(w.shape[1:]))


def _requantized(op: Call, sums: Array, scale: Array, y_scale: Array, y_zero: Array) -> Array:
    scaled = op.cast(sums, np.float32) * (scale / op.widened(y_scale))
    return _saturated(op, scaled, op.cast(y_zero, np.float32), y_zero.dtype)


@translates("QLinearMatMul", halved_dtype=float32)
def matmul_quantized(op: Call, *inputs: Array) -> Array:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = inputs
    scale = op.widened(_per_row(a_scale) if a.ndim > 1 else a_scale) * op.widened(b_scale)
    return _requantized(op, matmul_integer(op, a, b, a_zero, b_zero), scale, y_scale, y_zero)


@translates("QLinearConv", halved_dtype=float32, limits="1 to 3 spatial axes")
def convolve_quantized(op: Call, *inputs: Array) -> Array:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias = inputs
    sums = convolve_integer(op, x, w, x_zero, w_zero)
    if bias and bias[0] is not None:
        sums = sums + on_axis(bias[0], 1, x.ndim)
    return _requantized(op, sums, x_scale * _spread(op, w_scale, x), y_scale, y_zero)
