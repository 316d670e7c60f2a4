"""Normalization layers. All compute in float32, and round once to the input's dtype."""

import math
import operator

import numpy as np

from .._array.axes import Axes
from .._array.levels import real_values
from .._array.manipulation import reshape
from .._array.promotion import as_floats, as_tensor
from .._array.reductions import float32_mean, fold
from .._base.dtypes import DType, bool_, float32, is_floating
from .._base.layout import Shape, ShapeLike, as_shape
from .._base.sizes import step
from .._kernels.normalization.normalize import LONGEST_ROW, Normalize
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "normalize", "rms_norm"]

_ROUGH_MEAN_COLUMNS = 1024


def _apply(function: str, *operands: Tensor | float) -> Tensor:
    """float16 operands need no cast: they are computed on as float32."""
    tensors = [x if isinstance(x, Tensor) else record.constant(x, float32) for x in operands]
    return record.apply(f"op_{function}", float32, *tensors)


def _float_input(name: str, input: Tensor, least_rank: int = 0) -> Tensor:
    x = as_floats(name, input)
    if x.ndim < least_rank:
        raise ValueError(f"{name} needs at least {least_rank} dimensions: got shape {x.shape}")
    return x


def _parameters(
    name: str, shape: Shape, spread: int, **given: Tensor | None
) -> list[Tensor | None]:
    """Each checked to have `shape`, then made to broadcast over `spread` later axes."""
    parameters: list[Tensor | None] = []
    for label, value in given.items():
        if value is not None:
            value = real_values(as_tensor(value))
            if value.shape != shape:
                raise ValueError(f"{name}: {label} must have shape {shape}: got {value.shape}")
            value = value if is_floating(value.dtype) else record.cast(value, float32)
            value = reshape(value, shape + (1,) * spread)
        parameters.append(value)
    return parameters


def _channel_parameters(name: str, x: Tensor, **given: Tensor | None) -> list[Tensor | None]:
    return _parameters(name, x.shape[1:2], x.ndim - 2, **given)


def _affine(x: Tensor, dtype: DType, weight: Tensor | None, bias: Tensor | None = None) -> Tensor:
    x = x if weight is None else _apply("multiply", x, weight)
    return record.cast(x if bias is None else _apply("add", x, bias), dtype)


def _scaled(deviations: Tensor, variance: Tensor, eps: float) -> Tensor:
    scale = record.apply("inverse_root", float32, _apply("add", variance, eps))
    return _apply("multiply", deviations, scale)


def _standardized(x: Tensor, columns: int, eps: float, centres: bool = True) -> Tensor:
    """In float32: each `columns` elements, in row-major order, scaled to unit variance."""
    if columns <= LONGEST_ROW or x.size == 0:
        return record.primitive(Normalize(columns, step(float, eps), centres), float32, x.shape, x)
    rows = reshape(x, (-1, columns))

    def row_mean(terms: Tensor) -> Tensor:
        return float32_mean(terms, 1, keepdims=True)

    if not centres:
        return reshape(_scaled(rows, row_mean(_apply("square", rows)), eps), x.shape)
    # The mean is kept in two parts, so that a large one costs the deviations no accuracy.
    rough = row_mean(rows[:, :_ROUGH_MEAN_COLUMNS])
    correction = row_mean(_apply("subtract", rows, rough))
    variance = row_mean(record.apply("squared_deviation", float32, rows, rough, correction))
    deviations = record.apply("deviation", float32, rows, rough, correction)
    return reshape(_scaled(deviations, variance, eps), x.shape)


def _trailing_shape(name: str, x: Tensor, normalized_shape: ShapeLike) -> Shape:
    shape = as_shape(normalized_shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(
            f"{name}: normalized_shape must be the last sizes of shape {x.shape}: got {shape}"
        )
    return shape


@traced
def layer_norm(
    input: Tensor,
    normalized_shape: ShapeLike,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axes."""
    x = _float_input("layer_norm", input)
    shape = _trailing_shape("layer_norm", x, normalized_shape)
    weight, bias = _parameters("layer_norm", shape, 0, weight=weight, bias=bias)
    return _affine(_standardized(x, math.prod(shape), eps), x.dtype, weight, bias)


@traced
def rms_norm(
    input: Tensor,
    normalized_shape: ShapeLike,
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """`x / sqrt(mean(x**2) + eps) * weight`, over the last axes.

    `eps` defaults to the machine epsilon of float32, in which the mean is computed.
    """
    x = _float_input("rms_norm", input)
    shape = _trailing_shape("rms_norm", x, normalized_shape)
    (weight,) = _parameters("rms_norm", shape, 0, weight=weight)
    eps = float(np.finfo(np.float32).eps) if eps is None else eps
    return _affine(_standardized(x, math.prod(shape), eps, centres=False), x.dtype, weight)


@traced
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardize each group of channels of each sample, then scale and shift each channel."""
    x, groups = _float_input("group_norm", input, least_rank=2), operator.index(num_groups)
    if groups < 1 or x.shape[1] % groups:
        raise ValueError(f"group_norm: {x.shape[1]} channels do not make {groups} equal groups")
    weight, bias = _channel_parameters("group_norm", x, weight=weight, bias=bias)
    return _affine(_standardized(x, math.prod(x.shape[1:]) // groups, eps), x.dtype, weight, bias)


def _by_running_statistics(
    name: str, x: Tensor, mean: Tensor | None, variance: Tensor | None, eps: float
) -> Tensor:
    mean, variance = _channel_parameters(name, x, running_mean=mean, running_var=variance)
    if mean is None or variance is None:
        raise ValueError(f"{name} needs both running_mean and running_var")
    return _scaled(_apply("subtract", x, mean), variance, eps)


@traced
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardize each channel of each sample, then scale and shift it.

    Running statistics are never updated, so they go with `use_input_stats=False` only.
    """
    x = _float_input("instance_norm", input, least_rank=3)
    weight, bias = _channel_parameters("instance_norm", x, weight=weight, bias=bias)
    if not use_input_stats:
        scaled = _by_running_statistics("instance_norm", x, running_mean, running_var, eps)
    elif running_mean is None and running_var is None:
        scaled = _standardized(x, math.prod(x.shape[2:]), eps)
    else:
        raise ValueError(
            "instance_norm does not update running statistics: leave them out, or pass "
            "use_input_stats=False"
        )
    return _affine(scaled, x.dtype, weight, bias)


@traced
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`(x - running_mean) / sqrt(running_var + eps) * weight + bias` by channel. Inference only."""
    x = _float_input("batch_norm", input, least_rank=2)
    if training:
        raise ValueError("batch_norm is for inference: training must be False")
    weight, bias = _channel_parameters("batch_norm", x, weight=weight, bias=bias)
    scaled = _by_running_statistics("batch_norm", x, running_mean, running_var, eps)
    return _affine(scaled, x.dtype, weight, bias)


def _norm(x: Tensor, p: float, axis: Axes | None) -> Tensor:
    def total(function: str, terms: Tensor) -> Tensor:
        return fold("norm", function, float32, terms, axis, keepdims=True)

    if p == 2:
        return _apply("sqrt", total("add", _apply("square", x)))
    if p == 0:
        return total("add", record.cast(x, bool_))
    magnitudes = _apply("abs", x)
    if p == 1 or math.isinf(p):
        return total("add" if p == 1 else "maximum" if p > 0 else "minimum", magnitudes)
    return _apply("pow", total("add", _apply("pow", magnitudes, p)), 1 / p)


@traced
def normalize(input: Tensor, p: float = 2.0, axis: Axes | None = 1, eps: float = 1e-12) -> Tensor:
    """`x / max(norm, eps)`, with the `p`-norm over axes."""
    x = _float_input("normalize", input)
    return record.cast(_apply("divide", x, _apply("maximum", _norm(x, p, axis), eps)), x.dtype)
