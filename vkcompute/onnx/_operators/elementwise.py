"""Arithmetic, comparisons, logic and casts."""

import functools
import math
from typing import Any

import numpy as np

from ... import _array as gpu
from ... import nn
from ..._base.dtypes import float32, is_floating
from ..._tracing import record
from .._graph import Array, is_known
from .._weights import on_gpu
from .registry import DTYPES, Call, refuse_double, translates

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


@translates(*_COMPARISONS, folds=True, halved_dtype=float32)
@translates(*_FUNCTIONS.keys() - _COMPARISONS, folds=True)
def same_function(op: Call, *operands: Array) -> Array:
    op.will_broadcast(*operands, dtype=bool if op.node.op_type in _COMPARISONS else None)
    return getattr(op.xp, _FUNCTIONS[op.node.op_type])(*operands)


@translates(*_VARIADIC, folds=True)
def variadic(op: Call, *operands: Array) -> Array:
    op.will_broadcast(*operands)
    return functools.reduce(getattr(op.xp, _VARIADIC[op.node.op_type]), operands)


@translates("Mean", folds=True)
def mean(op: Call, *operands: Array) -> Array:
    op.will_broadcast(*operands)
    total = functools.reduce(op.xp.add, map(op.widened, operands))
    return op.cast(total / len(operands), operands[0].dtype)


@translates("Exp", folds=True, halved_dtype=float32)
def exp(op: Call, x: Array) -> Array:
    return op.xp.exp(x)


@translates("Erf")
def erf(op: Call, x: Array) -> Array:
    return op.cast(nn.erf(x), x.dtype)


@translates("Div", folds=True, keeps_weights=True)
def divide(op: Call, a: Array, b: Array) -> Array:
    op.will_broadcast(a, b)
    if is_floating(a.dtype):
        return a / b
    return (a - _truncated_remainder(op, a, b)) // b


@translates("Mod", folds=True, halved_dtype=float32)
def modulo(op: Call, a: Array, b: Array) -> Array:
    op.will_broadcast(a, b)
    return _truncated_remainder(op, a, b) if op["fmod"] else a % b


def _truncated_remainder(op: Call, a: Array, b: Array) -> Array:
    """C's remainder, which has the sign of `a`."""
    if is_floating(a.dtype):
        return op.xp.copysign(abs(a) % abs(b), a)
    floored = a % b
    return op.xp.where((floored != 0) & ((a < 0) != (b < 0)), floored - b, floored)


@translates("Pow", folds=True, prefers_known=(1,), halved_dtype=float32)
def power(op: Call, base: Array, exponent: Array) -> Array:
    op.will_broadcast(base, exponent, dtype=base.dtype)
    if is_known(exponent) and exponent.shape == () and exponent.item() in (2, 3):
        x = op.widened(base)
        return op.cast(x * x if exponent == 2 else x * x * x, base.dtype)
    if op.xp is gpu:
        exponent = on_gpu(exponent)
    if not is_floating(exponent.dtype):
        return op.cast(_whole_power(op, op.widened(base), exponent), base.dtype)
    if is_floating(base.dtype):
        x = op.widened(base)
        return op.cast(op.xp.pow(x, op.cast(exponent, x.dtype)), base.dtype)
    # Whole powers of integers are exact, which float32 is not.
    is_whole = (exponent == op.xp.floor(exponent)) & (exponent >= 0)
    whole = op.xp.pow(base, op.cast(op.xp.where(is_whole, exponent, 0), base.dtype))
    return op.xp.where(is_whole, whole, op.cast(op.xp.pow(base, exponent), base.dtype))


def _whole_power(op: Call, base: Array, exponent: Array) -> Array:
    parity = exponent & 1
    if is_floating(base.dtype):  # float32 rounds a large odd exponent to an even one
        size = op.xp.pow(abs(base), op.cast(exponent, base.dtype))
        return op.xp.where(parity == 1, op.xp.copysign(size, base), size)
    # NumPy refuses a negative exponent. Such a power's whole part is 0, but for 1 and -1.
    result = op.xp.pow(base, op.cast(op.xp.where(exponent < 0, parity, exponent), base.dtype))
    return op.xp.where((exponent < 0) & (abs(base) != 1), 0, result)


@translates("BitShift", folds=True)
def bit_shift(op: Call, x: Array, count: Array) -> Array:
    op.will_broadcast(x, count)
    return x << count if op["direction"] == "LEFT" else x >> count


@translates("IsInf", folds=True)
def is_infinite(op: Call, x: Array) -> Array:
    positive = (x == math.inf) & bool(op["detect_positive"])
    return positive | ((x == -math.inf) & bool(op["detect_negative"]))


@translates("Clip", folds=True)
def clip(op: Call, x: Array, low: Array = None, high: Array = None) -> Array:
    op.will_broadcast(*(value for value in (x, low, high) if value is not None))
    if op.node.opset < 11:
        low, high = op["min"], op["max"]
    if low is not None:
        x = op.xp.maximum(x, low)
    return x if high is None else op.xp.minimum(x, high)


@translates("Cast", folds=True)
def cast(op: Call, x: Array) -> Array:
    return _cast(op, x, DTYPES[op["to"]])


@translates("CastLike", folds=True, inspects=(1,))
def cast_like(op: Call, x: Array, like: Array) -> Array:
    stands_for_float32 = op.half and like.dtype == np.float16
    return _cast(op, x, float32 if stands_for_float32 else like.dtype)


def _cast(op: Call, x: Array, dtype: np.dtype[Any]) -> Array:
    if op.xp is gpu and dtype == np.float64:  # see `Doubles`
        dtype = float32
    if op.half and op.xp is gpu and x.dtype == np.float16 and dtype == np.float32:
        return x
    return op.cast(x, dtype)


@translates("BitCast", refuses=refuse_double, keeps_weights=True)
def bit_cast(op: Call, x: Array) -> Array:
    dtype = DTYPES[op["to"]]
    if op.half and x.dtype in (np.float16, float32):  # either may stand for the other
        x = op.cast(x, np.float16 if dtype.itemsize == 2 else float32)
    if x.dtype.itemsize != dtype.itemsize:
        raise ValueError(f"{x.dtype} and {dtype} differ in size")
    return op.cast(x, dtype) if dtype == np.bool else record.bitcast(x, dtype)


@translates("Identity", folds=True)
def identity(op: Call, x: Array) -> Array:
    return x


@translates("Dropout", static=(1, 2), limits="inference only")
def dropout(op: Call, x: Array, ratio: Array = None, is_training: Array = None) -> list[Array]:
    if is_training and (ratio is None or ratio != 0):
        raise NotImplementedError("training mode is not supported")
    return [x, gpu.ones(x.shape, dtype=bool if op.node.opset > 9 else x.dtype)]
