"""The 8-bit operators that onnxruntime's quantizers and optimizers write."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ... import _array as gpu
from ... import nn
from ..._array import levels
from ..._base.dtypes import float32, is_integer
from .._graph import Array, is_known
from .._weights import on_gpu
from .activations import softmax
from .integer_products import convolve_quantized, matmul_integer, per_row, requantized
from .microsoft_attention import MASKING, attention_of_projections
from .microsoft_layers import embed_layer_norm
from .pooling import average_pool, global_average_pool, max_pool
from .quantization import dequantize, quantize, quantize_dynamically
from .recurrent import recurrent
from .registry import TRANSLATIONS, Call, translates
from .shapes import in_shared_order
from .signatures import Signature

_UNARY = "X X_scale X_zero_point? Y_scale Y_zero_point?"
_BINARY = "A A_scale A_zero_point? B B_scale B_zero_point? C_scale C_zero_point?"


def _defines(name: str, signature: Signature, **traits: Any) -> Callable[[Any], Any]:
    return translates(f"com.microsoft.{name}", signature=signature, halved_dtype=float32, **traits)


_defines("QuantizeLinear", Signature("x y_scale y_zero_point?", {"axis": 1}), folds=True)(quantize)
_defines("DequantizeLinear", Signature("x x_scale x_zero_point?", {"axis": 1}), folds=True)(
    dequantize
)


def _filled_up(inputs: tuple[Array, ...], count: int) -> tuple[Array, ...]:
    """With the optional ones that were left off the end."""
    return (*inputs, *[None] * (count - len(inputs)))


def _one(parameter: Array) -> Array:
    if parameter is not None and parameter.size != 1:
        raise ValueError(f"it takes one scale and zero point for a tensor: got {parameter.shape}")
    return 0 if parameter is None else gpu.reshape(parameter, ())


def _real(x: Array, scale: Array, zero_point: Array) -> Array:
    if not is_integer(x.dtype):
        raise TypeError(f"it takes quantized integers: got {x.dtype}")
    return levels.dequantized(x, _one(scale), _one(zero_point))


def _like(x: Array, values: Array, scale: Array, zero_point: Array = None) -> Array:
    """The values, quantized to the dtype of `x`."""
    return levels.quantized(values, _one(scale), _one(zero_point), x.dtype)


def _channels_first(function: Callable[[Array], Array], x: Array, are_last: bool) -> Array:
    return gpu.moveaxis(function(gpu.moveaxis(x, -1, 1)), 1, -1) if are_last else function(x)


def _unary(name: str, signature: Signature, function: Callable[[Call, Array], Array]) -> None:
    @_defines(name, signature)
    def translate(op: Call, x: Array, scale: Array, zero_point: Array, *output: Array) -> Array:
        values = _real(x, scale, zero_point)
        result = _channels_first(partial(function, op), values, op.get("channels_last"))
        return _like(x, result, *output)


def _mean(op: Call, x: Array) -> Array:
    return gpu.mean(x, axis=tuple(op["axes"]) or None, keepdims=bool(op["keepdims"]))


_POOLING = {"auto_pad": "NOTSET", "ceil_mode": 0, "channels_last": 0, "count_include_pad": 0}
_WINDOW = {"kernel_shape": [1]}, {"pads": [0], "strides": [1]}
_unary("QLinearAveragePool", Signature(_UNARY, _POOLING, *_WINDOW), average_pool)
_unary("QLinearGlobalAveragePool", Signature(_UNARY, {"channels_last": 0}), global_average_pool)
_unary(
    "QLinearLeakyRelu",
    Signature(_UNARY, {"alpha": 0.01}),
    lambda op, x: nn.leaky_relu(x, op["alpha"]),
)
_unary("QLinearReduceMean", Signature(_UNARY, required={"axes": [0], "keepdims": 1}), _mean)
_unary("QLinearSigmoid", Signature(_UNARY), lambda op, x: nn.sigmoid(x))


@_defines(
    "QLinearSoftmax", Signature(_UNARY, {"axis": -1}, required={"opset": 13}), prefers_known=(3,)
)
def softmax_of_levels(op: Call, x: Array, *inputs: Array) -> Array:
    """onnxruntime gives a probability of 1 a whole number of steps, rounded down."""
    x_scale, x_zero, scale, zero_point = _filled_up(inputs, 4)
    plain = replace(op, node=replace(op.node, op_type="Softmax", opset=op["opset"]))
    steps = _one(on_gpu(np.floor(1 / scale)) if is_known(scale) else gpu.floor(1 / scale))
    shares = softmax(plain, _real(x, x_scale, x_zero))
    return levels.nearest_levels(shares * steps, _one(zero_point), x.dtype)


_WINDOW_OPTIONS = {name: [1] for name in ("dilations", "pads", "strides")}


@_defines(
    "NhwcMaxPool",
    Signature("x", {"auto_pad": "NOTSET", "ceil_mode": 0}, {"kernel_shape": [1]}, _WINDOW_OPTIONS),
)
def max_pool_channels_last(op: Call, x: Array) -> Array:
    return _channels_first(lambda images: max_pool(op, images)[0], x, are_last=True)


@_defines(
    "QLinearConv",
    Signature(
        "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B?",
        {"auto_pad": "NOTSET", "channels_last": 0, "group": 1},
        optional=_WINDOW_OPTIONS | {"kernel_shape": [1]},
    ),
    prefers_known=(2, 5),
)
def convolve(op: Call, x: Array, *inputs: Array) -> Array:
    return _channels_first(
        lambda images: convolve_quantized(op, images, *inputs), x, op["channels_last"]
    )


# Sums and products go in onnxruntime's order. With the scales that its quantizer gives a GELU,
# every result is a tie, and so depends on that.


@_defines("QLinearAdd", Signature(_BINARY))
def add(op: Call, *inputs: Array) -> Array:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero_point = _filled_up(inputs, 8)
    a_ratio, b_ratio = (levels.in_steps(_one(x), _one(scale), a.dtype) for x in (a_scale, b_scale))
    start = _float(zero_point) - (a_ratio * _float(a_zero) + b_ratio * _float(b_zero))
    total = _real(a, a_ratio, None) + (_real(b, b_ratio, None) + start)
    return levels.nearest_levels(total, 0, a.dtype)


@_defines("QLinearMul", Signature(_BINARY))
def multiply(op: Call, *inputs: Array) -> Array:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero_point = _filled_up(inputs, 8)
    ratio = levels.in_steps(_one(a_scale) * _one(b_scale), _one(scale), a.dtype)
    product = levels.dequantized(a, 1.0, _one(a_zero)) * levels.dequantized(b, 1.0, _one(b_zero))
    return levels.nearest_levels(product * ratio + _float(zero_point), 0, a.dtype)


def _float(zero_point: Array) -> Array:
    return levels.operand(_one(zero_point), float32)


@_defines(
    "QLinearWhere",
    Signature("condition X x_scale x_zero_point Y y_scale y_zero_point z_scale z_zero_point"),
)
def where(op: Call, condition: Array, *inputs: Array) -> Array:
    chosen = gpu.where(condition, _real(*inputs[:3]), _real(*inputs[3:6]))
    return _like(inputs[0], chosen, *inputs[6:])


@_defines("QLinearConcat", Signature("Y_scale Y_zero_point inputs*", required={"axis": 0}))
def concatenate(op: Call, scale: Array, zero_point: Array, *inputs: Array) -> Array:
    if len(inputs) % 3 or any(x is None for x in inputs):
        raise ValueError("each of its tensors needs a scale and a zero point")
    parts = [_real(*inputs[start : start + 3]) for start in range(0, len(inputs), 3)]
    return in_shared_order(op, [_like(zero_point, x, scale, zero_point) for x in parts])


@_defines(
    "QGemm",
    Signature(
        "A a_scale a_zero_point B b_scale b_zero_point C? y_scale? y_zero_point?",
        {"alpha": 1.0, "transA": 0, "transB": 0},
    ),
    prefers_known=(2, 5),
)
def gemm(op: Call, *inputs: Array) -> Array:
    a, a_scale, a_zero, b, b_scale, b_zero, c, y_scale, y_zero = _filled_up(inputs, 9)
    if a.ndim != 2 or b.ndim != 2 or (y_scale is None) != (y_zero is None):
        raise ValueError("it takes two matrices, and y_scale together with y_zero_point")
    sums = matmul_integer(
        op, a.T if op["transA"] else a, b.T if op["transB"] else b, a_zero, b_zero
    )
    sums = sums if c is None else sums + gpu.broadcast_to(c, sums.shape)
    scale = _one(a_scale) * op["alpha"] * b_scale
    if y_scale is None:
        return gpu.astype(sums, float32) * scale
    return requantized(sums, scale, y_scale, y_zero)


@_defines(
    "MatMulIntegerToFloat",
    Signature("A B a_scale b_scale a_zero_point? b_zero_point? bias?"),
    prefers_known=(4, 5),
)
def matmul_to_float(op: Call, a: Array, b: Array, *inputs: Array) -> Array:
    a_scale, b_scale, a_zero, b_zero, bias = _filled_up(inputs, 5)
    sums = matmul_integer(op, a, b, a_zero, b_zero)
    scale = per_row(a_scale, a) * b_scale
    result = gpu.astype(sums, float32) * (gpu.reshape(scale, ()) if scale.size == 1 else scale)
    return result if bias is None else result + bias


@_defines("DynamicQuantizeMatMul", Signature("A B b_scale b_zero_point? bias?"), prefers_known=(3,))
def matmul_dynamically(op: Call, x: Array, b: Array, b_scale: Array, *inputs: Array) -> Array:
    a, a_scale, a_zero = quantize_dynamically(op, x)
    return matmul_to_float(op, a, b, a_scale, b_scale, a_zero, *inputs)


@_defines(
    "QAttention",
    Signature(
        "input weight bias input_scale weight_scale mask_index? input_zero_point? "
        "weight_zero_point? past?",
        MASKING,
        required={"num_heads": 0},
        fixed={"do_rotary": 0, "past_present_share_buffer": 0},
        outputs="output present?",
    ),
    prefers_known=(6, 7),
)
def attention(op: Call, x: Array, weight: Array, bias: Array, *inputs: Array) -> list[Array]:
    x_scale, scale, mask, x_zero, zero_point, past = _filled_up(inputs, 6)
    projected = matmul_to_float(op, x, weight, x_scale, scale, x_zero, zero_point, bias)
    return attention_of_projections(op, projected, mask, past)


@_defines(
    "QEmbedLayerNormalization",
    Signature(
        "input_ids segment_ids? word_embedding_quant position_embedding_quant segment_embedding? "
        "gamma_quant beta_quant mask? word_embedding_scale position_embedding_scale "
        "segment_embedding_scale? gamma_scale beta_scale word_embedding_zero_point "
        "position_embedding_zero_point segment_embedding_zero_point? gamma_zero_point "
        "beta_zero_point",
        {"epsilon": 1e-12},
        outputs="layernorm_out mask_index_out",
    ),
)
def embed_quantized(op: Call, tokens: Array, segments: Array, *inputs: Array) -> list[Array]:
    parts = zip(inputs[:5], inputs[6:11], inputs[11:], strict=True)
    words, positions, kinds, gamma, beta = (None if x[0] is None else _real(*x) for x in parts)
    return embed_layer_norm(op, tokens, segments, words, positions, kinds, gamma, beta, inputs[5])


@_defines(
    "DynamicQuantizeLSTM",
    Signature(
        "X W R B? sequence_lens? initial_h? initial_c? P? "
        "W_scale W_zero_point R_scale R_zero_point",
        {"direction": "forward", "input_forget": 0},
        optional={"activations": [""], "activation_alpha": [0.0], "activation_beta": [0.0]}
        | {"clip": 0.0, "hidden_size": 0},
        outputs="Y? Y_h? Y_c?",
    ),
    refuses=TRANSLATIONS["LSTM"].refuses,
)
def lstm(op: Call, x: Array, weights: Array, recurrences: Array, *inputs: Array) -> list[Array]:
    """Inputs and states stay float32, where onnxruntime rounds them to bytes for each product."""

    def real_matrices(matrices: Array, *parameters: Array) -> Array:
        scale, zero_point = (gpu.reshape(x, (matrices.shape[0], -1, 1)) for x in parameters)
        return levels.dequantized(matrices.mT, scale, zero_point)

    matrices = real_matrices(weights, *inputs[5:7]), real_matrices(recurrences, *inputs[7:])
    return recurrent(replace(op, node=replace(op.node, op_type="LSTM")), x, *matrices, *inputs[:5])
