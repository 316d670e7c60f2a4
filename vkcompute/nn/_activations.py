"""Activation functions. float16 is computed in float32, and rounded once."""

import math
from typing import Literal

from numpy.lib.array_utils import normalize_axis_index

from .._array import elementwise
from .._array.axes import slice_along
from .._array.levels import is_quantized, levels_of, real_values
from .._array.manipulation import reshape
from .._array.promotion import as_floats, as_tensor, common_dtype
from .._base.dtypes import float32, is_floating
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced

__all__ = [
    "celu",
    "elu",
    "erf",
    "gelu",
    "glu",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "leaky_relu",
    "logsigmoid",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "silu",
    "softplus",
    "softshrink",
    "softsign",
    "tanh",
    "tanhshrink",
    "threshold",
]

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805


def _promoted(input: Tensor) -> Tensor:
    """For the functions that turn integers into float32, as PyTorch's do."""
    x = real_values(as_tensor(input))
    return x if is_floating(x.dtype) else record.cast(x, float32)


def _activate(name: str, input: Tensor, *parameters: float | Tensor, op: str = "") -> Tensor:
    """The library's `op`, by default `op_<name>`. The parameters reach it in float32."""
    x = as_floats(name, input)
    return record.apply(
        op or f"op_{name}", x.dtype, x, *(as_tensor(p, float32) for p in parameters)
    )


def _delivered(result: Tensor, input: Tensor, inplace: bool) -> Tensor:
    if not inplace:
        return result
    if not isinstance(input, Tensor):
        raise TypeError(f"inplace=True needs a tensor: got {type(input).__name__}")
    is_real = is_quantized(input) and is_floating(result.dtype)
    record.assign(input, levels_of(input, result) if is_real else result)
    return input


@traced
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(x, 0)`"""
    x = as_tensor(input)
    if is_quantized(x):
        return _delivered(_clamped_levels(x, 0, math.inf), input, inplace)
    result = _activate("relu", x) if is_floating(x.dtype) else elementwise.maximum(x, False)
    return _delivered(result, input, inplace)


@traced
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`x` clipped to the range from `min_val` to `max_val`."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} is greater than max_val {max_val}")
    x = as_tensor(input)
    if is_quantized(x):
        return _delivered(_clamped_levels(x, min_val, max_val), input, inplace)
    number = float if is_floating(x.dtype) else int
    return _delivered(elementwise.clip(x, number(min_val), number(max_val)), input, inplace)


def _clamped_levels(x: Tensor, low: float, high: float) -> Tensor:
    bounds = levels_of(x, low), levels_of(x, high)
    return record.apply("op_clip", x.dtype, x, *bounds)._quantized(x._quantization)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`min(max(x, 0), 6)`"""
    return hardtanh(input, 0, 6, inplace)


@traced
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`x` where it is above the threshold, and `value` elsewhere."""
    x = as_tensor(input)
    is_low = elementwise.less_equal(_widened(real_values(x)), threshold)
    low = levels_of(x, value) if is_quantized(x) else as_tensor(value, x.dtype)
    result = elementwise.where(is_low, low, x._quantized(None))
    return _delivered(result._quantized(x._quantization), input, inplace)


def _widened(x: Tensor) -> Tensor:
    return record.cast(x, float32) if is_floating(x.dtype) else x


@traced
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`x` above zero, and `negative_slope * x` elsewhere."""
    return _delivered(_activate("leaky_relu", input, negative_slope), input, inplace)


@traced
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with one slope, or with one for each channel (axis 1)."""
    x, slopes = as_floats("prelu", input), as_floats("prelu", weight)
    channels = x.shape[1] if x.ndim > 1 else 1
    if slopes.ndim > 1 or slopes.size not in (1, channels):
        raise ValueError(
            f"prelu takes one weight, or one for each of {channels} channels: "
            f"got shape {slopes.shape}"
        )
    slopes = reshape(slopes, (slopes.size, *[1] * (x.ndim - 2)) if x.ndim > 1 else ())
    return record.apply("op_leaky_relu", common_dtype(x, slopes), x, slopes)


@traced
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` above zero, and `alpha * (exp(x) - 1)` elsewhere."""
    return _delivered(_activate("elu", input, 1.0, alpha, 1.0), input, inplace)


@traced
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu` with the constants that make a network self-normalizing."""
    result = _activate("selu", input, _SELU_SCALE, _SELU_SCALE * _SELU_ALPHA, 1.0, op="op_elu")
    return _delivered(result, input, inplace)


@traced
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` above zero, and `alpha * (exp(x / alpha) - 1)` elsewhere."""
    if alpha == 0:
        raise ValueError("celu: alpha must not be 0")
    return _delivered(_activate("celu", input, 1.0, alpha, 1 / alpha, op="op_elu"), input, inplace)


@traced
def gelu(input: Tensor, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """`x` times the normal distribution function of `x`, or its approximation by `tanh`."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"gelu: approximate must be 'none' or 'tanh': got {approximate!r}")
    return _activate("gelu", input, op="op_gelu_tanh" if approximate == "tanh" else "op_gelu")


@traced
def erf(input: Tensor) -> Tensor:
    """The error function."""
    return _activate("erf", _promoted(input))


@traced
def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-x))`"""
    return _activate("sigmoid", _promoted(input))


@traced
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return _activate("tanh", _promoted(input))


@traced
def logsigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(x))`"""
    return _activate("logsigmoid", input)


@traced
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * sigmoid(x)`"""
    return _delivered(_activate("silu", input), input, inplace)


@traced
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * tanh(softplus(x))`"""
    return _delivered(_activate("mish", input), input, inplace)


@traced
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """`relu6(x + 3) / 6`"""
    return _delivered(_activate("hardsigmoid", input), input, inplace)


@traced
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * hardsigmoid(x)`"""
    return _delivered(_activate("hardswish", input), input, inplace)


@traced
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above the threshold."""
    return _activate("softplus", input, beta, threshold)


@traced
def softsign(input: Tensor) -> Tensor:
    """`x / (1 + abs(x))`"""
    return _activate("softsign", _promoted(input))


@traced
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`x` moved towards zero by `lambd`, but not past it."""
    if not lambd >= 0:
        raise ValueError(f"softshrink: lambd must be at least 0: got {lambd}")
    return _activate("softshrink", input, lambd)


@traced
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`x` where `abs(x)` is above `lambd`, and 0 elsewhere."""
    return _activate("hardshrink", input, lambd)


@traced
def tanhshrink(input: Tensor) -> Tensor:
    """`x - tanh(x)`"""
    return _activate("tanhshrink", _promoted(input))


@traced
def glu(input: Tensor, axis: int = -1) -> Tensor:
    """`a * sigmoid(b)`, where `a` and `b` are the two halves along an axis."""
    x = as_floats("glu", input)
    axis = normalize_axis_index(axis, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ValueError(f"glu halves axis {axis}, so its length must be even: got {x.shape}")
    values, gates = (slice_along(x, axis, i, i + half) for i in (0, half))
    return record.apply("op_multiply", x.dtype, values, sigmoid(_widened(gates)))
