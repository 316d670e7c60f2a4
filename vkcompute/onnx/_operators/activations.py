"""Activations that older opsets have no function body for, or whose body is slow or overflows."""

import math
from collections.abc import Callable

import vkcompute as vc
from vkcompute import nn

from .._graph import Value
from .registry import Call, checked_axis, on_axis, operator


@operator("Relu", folds=True)
def relu(op: Call, x: Value) -> Value:
    return op.xp.maximum(x, 0)


@operator("Sigmoid")
def sigmoid(op: Call, x: Value) -> Value:
    return nn.sigmoid(x)


@operator("Gelu")
def gelu(op: Call, x: Value) -> Value:
    return nn.gelu(x, approximate=op["approximate"])


@operator("Softplus")
def softplus(op: Call, x: Value) -> Value:
    return vc.logaddexp(x, 0)


@operator("Softsign")
def softsign(op: Call, x: Value) -> Value:
    return x / (1 + abs(x))


@operator("LeakyRelu", "PRelu")
def leaky_relu(op: Call, x: Value, slope: Value = None) -> Value:
    return vc.where(x < 0, x * op.get("alpha", slope), x)


@operator("Elu", "Selu")
def elu(op: Call, x: Value) -> Value:
    result = nn.elu(x, op["alpha"])
    return result * op["gamma"] if op.node.op_type == "Selu" else result


@operator("HardSigmoid")
def hard_sigmoid(op: Call, x: Value) -> Value:
    return op.cast(vc.clip(op.widened(x) * op["alpha"] + op["beta"], 0, 1), x.dtype)


@operator("ThresholdedRelu")
def thresholded_relu(op: Call, x: Value) -> Value:
    return vc.where(x > op["alpha"], x, 0)


@operator("Shrink")
def shrink(op: Call, x: Value) -> Value:
    above = vc.where(x > op["lambd"], x - op["bias"], 0)
    return op.cast(vc.where(x < -op["lambd"], x + op["bias"], above), x.dtype)


@operator("Softmax", "LogSoftmax", "Hardmax")
def softmax(op: Call, x: Value) -> Value:
    functions: dict[str, Callable[[Value, int], Value]]
    functions = {"Softmax": nn.softmax, "LogSoftmax": log_softmax, "Hardmax": _hardmax}
    axis, rows = checked_axis(op["axis"], x.ndim), x
    if op.node.opset < 13:  # all axes from `axis` on count as one
        rows = vc.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))
    return vc.reshape(functions[op.node.op_type](rows, axis), x.shape)


def log_softmax(x: vc.Tensor, axis: int) -> vc.Tensor:
    """ONNX asks for relative accuracy near zero, which the logarithm of a sum near one lacks."""
    logs = nn.log_softmax(x, axis, dtype=vc.float32)
    dominates = logs > math.log(0.9)
    others = vc.sum(vc.where(dominates, 0, vc.exp(logs)), axis=axis, keepdims=True)
    return vc.astype(vc.where(dominates, vc.log1p(-others), logs), x.dtype, copy=False)


def _hardmax(x: Value, axis: int) -> Value:
    if x.size == 0:
        return x
    positions = on_axis(vc.arange(x.shape[axis]), axis, x.ndim)
    return vc.astype(positions == vc.argmax(x, axis=axis, keepdims=True), x.dtype)
