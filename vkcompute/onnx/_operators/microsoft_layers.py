"""The fused layers that onnxruntime's optimizers write."""

from dataclasses import replace
from typing import Any

from ... import _array as gpu
from ... import nn
from ..._base.dtypes import float16, int32
from .._graph import Array, OnnxNode
from .convolution import convolve
from .products import gemm, oriented
from .registry import TRANSLATIONS, Call, translates
from .signatures import Signature

_EPSILON = {"epsilon": 1e-12}
_ACTIVATIONS: dict[str, dict[str, float]] = {
    "Clip": {"min": -3.4028235e38, "max": 3.4028235e38},
    "Elu": {"alpha": 1},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "LeakyRelu": {"alpha": 0.01},
    "Selu": {"alpha": 1.6732632, "gamma": 1.050701},
    "ThresholdedRelu": {"alpha": 1},
    **{name: {} for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")},
}
"""The attributes of each, in the order of `activation_params`, and their defaults."""


def _as(op: Call, op_type: str, **attributes: Any) -> Call:
    return replace(op, node=replace(op.node, op_type=op_type, attributes=attributes))


def _biased(op: Call, x: Array, bias: Array) -> Array:
    return op.widened(x) if bias is None else op.widened(x) + bias


@translates("com.microsoft.Gelu", signature=Signature("X"))
@translates("com.microsoft.BiasGelu", signature=Signature("A B"))
@translates("com.microsoft.FastGelu", signature=Signature("X bias?"))
def gelu(op: Call, x: Array, bias: Array = None) -> Array:
    approximate: Any = "tanh" if op.node.op_type.endswith("FastGelu") else "none"
    return op.cast(nn.gelu(_biased(op, x, bias), approximate=approximate), x.dtype)


@translates("com.microsoft.QuickGelu", signature=Signature("X", {"alpha": 1.702}))
def quick_gelu(op: Call, x: Array) -> Array:
    wide = op.widened(x)
    return op.cast(wide * nn.sigmoid(wide * op["alpha"]), x.dtype)


_SKIP_OUTPUTS = "output mean! inv_std_var! input_skip_bias_sum?"


@translates(
    "com.microsoft.SkipLayerNormalization",
    signature=Signature("input skip gamma beta? bias?", _EPSILON, outputs=_SKIP_OUTPUTS),
)
def skip_layer_norm(
    op: Call, x: Array, skip: Array, gamma: Array, beta: Array = None, bias: Array = None
) -> list[Array]:
    total = op.cast(_biased(op, x, bias) + skip, x.dtype)
    return [_normalized(op, total, gamma, beta), None, None, total]


@translates(
    "com.microsoft.SkipSimplifiedLayerNormalization",
    signature=Signature("input skip gamma bias?", _EPSILON, outputs=_SKIP_OUTPUTS),
)
def skip_rms_norm(op: Call, x: Array, skip: Array, gamma: Array, bias: Array = None) -> list[Array]:
    total = op.cast(_biased(op, x, bias) + skip, x.dtype)
    return [nn.rms_norm(total, total.shape[-1:], gamma, op["epsilon"]), None, None, total]


def _normalized(op: Call, x: Array, gamma: Array, beta: Array) -> Array:
    return nn.layer_norm(x, x.shape[-1:], gamma, beta, op["epsilon"])


@translates(
    "com.microsoft.EmbedLayerNormalization",
    signature=Signature(
        "input_ids segment_ids? word_embedding position_embedding segment_embedding? gamma beta "
        "mask? position_ids?",
        _EPSILON,
        optional={"mask_index_type": 0},
        outputs="output mask_index? embedding_sum?",
    ),
)
def embed_layer_norm(
    op: Call,
    tokens: Array,
    segments: Array,
    word_table: Array,
    position_table: Array,
    segment_table: Array,
    gamma: Array,
    beta: Array,
    mask: Array = None,
    positions: Array = None,
) -> list[Array]:
    if tokens.ndim != 2 or (segments is None) != (segment_table is None):
        raise ValueError("it takes a matrix of tokens, and segments together with their embedding")
    positions = gpu.arange(tokens.shape[1], dtype=int32) if positions is None else positions
    total = op.widened(nn.embedding(tokens, word_table)) + nn.embedding(positions, position_table)
    total = total if segments is None else total + nn.embedding(segments, segment_table)
    lengths = gpu.sum(gpu.zeros_like(tokens) if mask is None else mask == 1, axis=1, dtype=int32)
    total = op.cast(total, gamma.dtype)
    return [_normalized(op, total, gamma, beta), lengths, total]


_TRANSPOSES = dict.fromkeys(["transA", "transB", "transBatchA", "transBatchB"], 0)


@translates(
    "com.microsoft.FusedMatMul",
    halved_dtype=float16,
    signature=Signature("A B", {"alpha": 1.0, **_TRANSPOSES}),
)
def fused_matmul(op: Call, a: Array, b: Array) -> Array:
    """It scales before it rounds, as only the scaled product may fit in float16."""
    a, b = oriented(op.node, a, b)
    if op["alpha"] == 1:
        return a @ b
    return op.cast(op.widened(a) @ op.widened(b) * op["alpha"], a.dtype)


def _refuse_activation(node: OnnxNode) -> str | None:
    name = node.attributes.get("activation")
    return None if name in (None, *_ACTIVATIONS) else f"the activation {name}"


def _activated(op: Call, x: Array) -> Array:
    if (name := op.get("activation")) is None:
        return x
    parameters = {key: op.get(f"activation_{key}", v) for key, v in _ACTIVATIONS[name].items()}
    if "activation_params" in op.node.attributes:
        parameters = dict(zip(parameters, op["activation_params"], strict=True))
    return TRANSLATIONS[name].translate(_as(op, name, **parameters), x)


@translates(
    "com.microsoft.FusedConv",
    halved_dtype=float16,
    refuses=_refuse_activation,
    signature=Signature(
        "X W B? Z?",
        {"auto_pad": "NOTSET", "group": 1},
        optional={"activation": "", "activation_params": [0.0]}
        | {name: [1] for name in ("dilations", "kernel_shape", "pads", "strides")},
    ),
)
def fused_convolution(
    op: Call, x: Array, weight: Array, bias: Array = None, addend: Array = None
) -> Array:
    result = convolve(op, x, weight, bias)
    return _activated(op, result if addend is None else result + addend)


@translates(
    "com.microsoft.FusedGemm",
    halved_dtype=float16,
    refuses=_refuse_activation,
    signature=Signature(
        "A B C?",
        {"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0},
        optional={"activation": ""} | {f"activation_{x}": 0.0 for x in ("alpha", "beta", "gamma")},
    ),
)
def fused_gemm(op: Call, a: Array, b: Array, c: Array = None) -> Array:
    return _activated(op, gemm(op, a, b, c))
