"""Arithmetic, comparisons, logic and casts."""

import functools
import math
from typing import Any

import numpy as np

import vkcompute as vc
from vkcompute import nn

from .._graph import Value, is_known
from .._weights import as_tensor
from .registry import DTYPES, Call, operator

_SAME_IN_LOWER_CASE = (
    "Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Expm1 Floor IsNaN Log Log1p Reciprocal "
    "Round Sign Sin Sinh Sqrt Tan Tanh Where"
)
_COMPARISONS = {
    "Equal": "equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "Less": "less",
    "LessOrEqual": "less_equal",
}
_FUNCTIONS = {
    **{name: name.lower() for name in _SAME_IN_LOWER_CASE.split()},
    **_COMPARISONS,
    "And": "logical_and",
    "BitwiseAnd": "bitwise_and",
    "BitwiseNot": "bitwise_invert",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "Mul": "multiply",
    "Neg": "negative",
    "Not": "logical_not",
    "Or": "logical_or",
    "Sub": "subtract",
    "Xor": "logical_xor",
}
_VARIADIC = {"Max": "maximum", "Min": "minimum", "Sum": "add"}


@operator(*_COMPARISONS, folds=True, halved_dtype=vc.float32)
@operator(*_FUNCTIONS.keys() - _COMPARISONS, folds=True)
def same_function(op: Call, *operands: Value) -> Value:
    return getattr(op.xp, _FUNCTIONS[op.node.op_type])(*operands)


@operator(*_VARIADIC, folds=True)
def variadic(op: Call, *operands: Value) -> Value:
    return functools.reduce(getattr(op.xp, _VARIADIC[op.node.op_type]), operands)


@operator("Mean", folds=True)
def mean(op: Call, *operands: Value) -> Value:
    total = functools.reduce(op.xp.add, map(op.widened, operands))
    return op.cast(total / len(operands), operands[0].dtype)


@operator("Exp", folds=True, halved_dtype=vc.float32)
def exp(op: Call, x: Value) -> Value:
    return op.xp.exp(x)


@operator("Erf")
def erf(op: Call, x: Value) -> Value:
    return op.cast(nn.erf(x), x.dtype)


@operator("Div", folds=True, keeps_weights=True)
def divide(op: Call, a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        return a / b
    return (a - _truncated_remainder(op, a, b)) // b


@operator("Mod", folds=True, halved_dtype=vc.float32)
def modulo(op: Call, a: Value, b: Value) -> Value:
    return _truncated_remainder(op, a, b) if op["fmod"] else a % b


def _truncated_remainder(op: Call, a: Value, b: Value) -> Value:
    """C's remainder, which has the sign of `a`."""
    if a.dtype.kind == "f":
        return op.xp.copysign(abs(a) % abs(b), a)
    floored = a % b
    return op.xp.where((floored != 0) & ((a < 0) != (b < 0)), floored - b, floored)


@operator("Pow", folds=True, prefers_known=(1,), halved_dtype=vc.float32)
def power(op: Call, base: Value, exponent: Value) -> Value:
    if is_known(exponent) and exponent.shape == () and exponent.item() in (2, 3):
        x = op.widened(base)
        return op.cast(x * x if exponent == 2 else x * x * x, base.dtype)
    if op.xp is vc:
        exponent = as_tensor(exponent)
    if exponent.dtype.kind != "f":
        return op.cast(_whole_power(op, op.widened(base), exponent), base.dtype)
    if base.dtype.kind == "f":
        x = op.widened(base)
        return op.cast(op.xp.pow(x, op.cast(exponent, x.dtype)), base.dtype)
    # Whole powers of integers are exact, which float32 is not.
    is_whole = (exponent == op.xp.floor(exponent)) & (exponent >= 0)
    whole = op.xp.pow(base, op.cast(op.xp.where(is_whole, exponent, 0), base.dtype))
    return op.xp.where(is_whole, whole, op.cast(op.xp.pow(base, exponent), base.dtype))


def _whole_power(op: Call, base: Value, exponent: Value) -> Value:
    parity = exponent & 1
    if base.dtype.kind == "f":  # float32 rounds a large odd exponent to an even one
        size = op.xp.pow(abs(base), op.cast(exponent, base.dtype))
        return op.xp.where(parity == 1, op.xp.copysign(size, base), size)
    # NumPy refuses a negative exponent. Such a power's whole part is 0, but for 1 and -1.
    result = op.xp.pow(base, op.cast(op.xp.where(exponent < 0, parity, exponent), base.dtype))
    return op.xp.where((exponent < 0) & (abs(base) != 1), 0, result)


@operator("BitShift", folds=True)
def bit_shift(op: Call, x: Value, count: Value) -> Value:
    return x << count if op["direction"] == "LEFT" else x >> count


@operator("IsInf", folds=True)
def is_infinite(op: Call, x: Value) -> Value:
    positive = (x == math.inf) & bool(op["detect_positive"])
    return positive | ((x == -math.inf) & bool(op["detect_negative"]))


@operator("Clip", folds=True)
def clip(op: Call, x: Value, low: Value = None, high: Value = None) -> Value:
    if op.node.opset < 11:
        low, high = op["min"], op["max"]
    if low is not None:
        x = op.xp.maximum(x, low)
    return x if high is None else op.xp.minimum(x, high)


@operator("Cast", folds=True)
def cast(op: Call, x: Value) -> Value:
    return _cast(op, x, DTYPES[op["to"]])


@operator("CastLike", folds=True, inspects=(1,))
def cast_like(op: Call, x: Value, like: Value) -> Value:
    stands_for_float32 = op.half and like.dtype == np.float16
    return _cast(op, x, vc.float32 if stands_for_float32 else like.dtype)


def _cast(op: Call, x: Value, dtype: np.dtype[Any]) -> Value:
    if op.half and x.dtype == np.float16 and dtype == np.float32:
        return x
    return op.cast(x, dtype)


@operator("Identity", folds=True)
def identity(op: Call, x: Value) -> Value:
    return x


@operator("Dropout", static=(1, 2), limits="inference only")
def dropout(op: Call, x: Value, ratio: Value = None, is_training: Value = None) -> list[Value]:
    if is_training and (ratio is None or ratio != 0):
        raise NotImplementedError("training mode is not supported")
    return [x, np.broadcast_to(np.ones((), bool if op.node.opset > 9 else x.dtype), x.shape)]
