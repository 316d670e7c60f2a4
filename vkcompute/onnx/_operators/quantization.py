"""Quantization, and products of quantized values."""

import math
from collections.abc import Callable

import numpy as np

import vkcompute as vc

from .._graph import Value
from .convolution import convolve
from .registry import DTYPES, Call, along, on_axis, operator

_EXACT_IN_FLOAT32 = 1 << 24
_LARGEST_BYTE = 255


def _spread(op: Call, parameter: Value, x: Value) -> Value:
    """A scale or zero point for the whole tensor, an axis or blocks, to broadcast against `x`."""
    if parameter.size == 1:
        return op.xp.reshape(parameter, ())
    axis = op.get("axis", 1)
    if block := op.get("block_size"):
        return along(op.xp.repeat(parameter, block, axis=axis), axis, slice(x.shape[axis]))
    return on_axis(parameter, axis, x.ndim)


def _saturated(op: Call, scaled: Value, zero_point: Value, dtype: np.dtype[np.integer]) -> Value:
    limits = np.iinfo(dtype)
    return op.cast(op.xp.clip(op.xp.round(scaled) + zero_point, limits.min, limits.max), dtype)


@operator("QuantizeLinear", folds=True, halved_dtype=vc.float32)
def quantize(op: Call, x: Value, scale: Value, zero_point: Value = None) -> Value:
    precision = DTYPES.get(op.get("precision"), scale.dtype)
    scaled = op.cast(x, precision) / op.cast(_spread(op, scale, x), precision)
    scaled = op.cast(scaled, np.float32)
    if zero_point is None:
        return _saturated(op, scaled, 0, DTYPES.get(op.get("output_dtype"), vc.uint8))
    return _saturated(op, scaled, op.cast(_spread(op, zero_point, x), np.float32), zero_point.dtype)


@operator("DequantizeLinear", folds=True, halved_dtype=vc.float32)
def dequantize(op: Call, x: Value, scale: Value, zero_point: Value = None) -> Value:
    centred = _centred(op, x, None if zero_point is None else _spread(op, zero_point, x))
    result = centred * op.widened(_spread(op, scale, x))
    return op.cast(result, DTYPES.get(op.get("output_dtype"), scale.dtype))


def _centred(op: Call, x: Value, zero_point: Value) -> Value:
    x = op.cast(x, np.float32)
    return x if zero_point is None else x - op.cast(zero_point, np.float32)


def _exact_product(
    multiply: Callable[[Value, Value], Value], a: Value, b: Value, depth: int
) -> Value:
    """int32 sums of `depth` products of whole floats up to 255, from the float32 kernels.

    Where a sum could round, `b` is taken a few bits at a time.
    """
    largest_digit = _EXACT_IN_FLOAT32 // (_LARGEST_BYTE * max(depth, 1))
    if largest_digit == 0:
        raise NotImplementedError(f"its sums of {depth:,} terms are too long to be exact")
    if largest_digit >= _LARGEST_BYTE:
        return vc.astype(multiply(a, b), vc.int32)
    bits = (largest_digit + 1).bit_length() - 1
    total: Value = 0
    for shift in range(0, 8, bits):
        digits = vc.sign(b) * ((vc.astype(abs(b), vc.int32) >> shift) & ((1 << bits) - 1))
        total += vc.astype(multiply(a, vc.astype(digits, vc.float32)), vc.int32) << shift
    return total


def _per_row(parameter: Value) -> Value:
    return parameter[:, None] if parameter is not None and parameter.ndim == 1 else parameter


@operator("MatMulInteger")
def matmul_integer(
    op: Call, a: Value, b: Value, a_zero: Value = None, b_zero: Value = None
) -> Value:
    a_zero = _per_row(a_zero) if a.ndim > 1 else a_zero
    return _exact_product(vc.matmul, _centred(op, a, a_zero), _centred(op, b, b_zero), a.shape[-1])


@operator("ConvInteger", limits="1 to 3 spatial axes")
def convolve_integer(
    op: Call, x: Value, w: Value, x_zero: Value = None, w_zero: Value = None
) -> Value:
    if w_zero is not None and w_zero.ndim:
        w_zero = on_axis(w_zero, 0, w.ndim)
    x, w = _centred(op, x, x_zero), _centred(op, w, w_zero)
    return _exact_product(lambda a, b: convolve(op, a, b), x, w, math.prod(w.shape[1:]))


def _requantized(op: Call, sums: Value, scale: Value, y_scale: Value, y_zero: Value) -> Value:
    scaled = op.cast(sums, np.float32) * (scale / op.widened(y_scale))
    return _saturated(op, scaled, op.cast(y_zero, np.float32), y_zero.dtype)


@operator("QLinearMatMul", halved_dtype=vc.float32)
def matmul_quantized(op: Call, *inputs: Value) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = inputs
    scale = op.widened(_per_row(a_scale) if a.ndim > 1 else a_scale) * op.widened(b_scale)
    return _requantized(op, matmul_integer(op, a, b, a_zero, b_zero), scale, y_scale, y_zero)


@operator("QLinearConv", halved_dtype=vc.float32, limits="1 to 3 spatial axes")
def convolve_quantized(op: Call, *inputs: Value) -> Value:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias = inputs
    sums = convolve_integer(op, x, w, x_zero, w_zero)
    if bias and bias[0] is not None:
        sums = sums + on_axis(bias[0], 1, x.ndim)
    return _requantized(op, sums, x_scale * _spread(op, w_scale, x), y_scale, y_zero)
