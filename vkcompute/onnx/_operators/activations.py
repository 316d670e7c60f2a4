"""Activations that older opsets have no function body for, or whose body is slow or overflows."""

import math
from collections.abc import Callable

from ... import _array as gpu
from ... import nn
from ..._base.dtypes import float32
from ..._tensor.tensor import Tensor
from .._graph import Array
from .registry import Call, checked_axis, on_axis, translates


@translates("Relu", folds=True)
def relu(op: Call, x: Array) -> Array:
    return op.xp.maximum(x, 0)


@translates("Sigmoid")
def sigmoid(op: Call, x: Array) -> Array:
    return nn.sigmoid(x)


@translates("Gelu")
def gelu(op: Call, x: Array) -> Array:
    return nn.gelu(x, approximate=op["approximate"])


@translates("Softplus")
def softplus(op: Call, x: Array) -> Array:
    return gpu.logaddexp(x, 0)


@translates("Softsign")
def softsign(op: Call, x: Array) -> Array:
    return x / (1 + abs(x))


@translates("LeakyRelu", "PRelu")
def leaky_relu(op: Call, x: Array, slope: Array = None) -> Array:
    return gpu.where(x < 0, x * op.get("alpha", slope), x)


@translates("Elu", "Selu")
def elu(op: Call, x: Array) -> Array:
    result = nn.elu(x, op["alpha"])
    return result * op["gamma"] if op.node.op_type == "Selu" else result


@translates("HardSigmoid")
def hard_sigmoid(op: Call, x: Array) -> Array:
    return op.cast(gpu.clip(op.widened(x) * op["alpha"] + op["beta"], 0, 1), x.dtype)


@translates("ThresholdedRelu")
def thresholded_relu(op: Call, x: Array) -> Array:
    return gpu.where(x > op["alpha"], x, 0)


@translates("Shrink")
def shrink(op: Call, x: Array) -> Array:
    above = gpu.where(x > op["lambd"], x - op["bias"], 0)
    return op.cast(gpu.where(x < -op["lambd"], x + op["bias"], above), x.dtype)


@translates("Softmax", "LogSoftmax", "Hardmax")
def softmax(op: Call, x: Array) -> Array:
    functions: dict[str, Callable[[Array, int], Array]]
    functions = {"Softmax": nn.softmax, "LogSoftmax": log_softmax, "Hardmax": _hardmax}
    axis, rows = checked_axis(op["axis"], x.ndim), x
    if op.node.opset < 13:  # all axes from `axis` on count as one
        rows = gpu.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))
    return gpu.reshape(functions[op.node.op_type](rows, axis), x.shape)


def log_softmax(x: Tensor, axis: int) -> Tensor:
    """ONNX asks for relative accuracy near zero, which the logarithm of a sum near one lacks."""
    logs = nn.log_softmax(x, axis, dtype=float32)
    dominates = logs > math.log(0.9)
    others = gpu.sum(gpu.where(dominates, 0, gpu.exp(logs)), axis=axis, keepdims=True)
    return gpu.astype(gpu.where(dominates, gpu.log1p(-others), logs), x.dtype, copy=False)


def _hardmax(x: Array, axis: int) -> Array:
    if x.size == 0:
        return x
    positions = on_axis(gpu.arange(x.shape[axis]), axis, x.ndim)
    return gpu.astype(positions == gpu.argmax(x, axis=axis, keepdims=True), x.dtype)
