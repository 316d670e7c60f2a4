"""Convolution and its transpose: their arguments, and the layout of their results."""

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._array.levels import ZeroPoint, parameters_of
from .._array.manipulation import moveaxis, reshape
from .._array.promotion import promote
from .._base.dtypes import DType, float32, is_floating
from .._base.errors import ValidationError
from .._base.layout import Shape
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._correlation import correlate
from ._quantized_layers import multiply_as_bytes, real_operands, scaled_sums
from ._transposed_correlation import correlate_transposed
from ._windows import Sizes, Slide, check_spatial_rank, each_axis, sizes, window_counts

__all__ = [
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
]

Padding = int | Sequence[int | Sequence[int]]
"""For each spatial axis, one amount for both ends or (before, after)."""


@traced
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate (N, C, L) with weights of shape (O, C / groups, K)."""
    return _convolution(1, input, weight, bias, stride, padding, dilation, groups)


@traced
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate (N, C, H, W) with weights of shape (O, C / groups, KH, KW).

    `padding` is "same", "valid", a number, or for each axis a number or (before, after). The
    result is channels-last in memory, and operands that are so already are read in place.
    """
    return _convolution(2, input, weight, bias, stride, padding, dilation, groups)


@traced
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate (N, C, D, H, W) with weights of shape (O, C / groups, KD, KH, KW)."""
    return _convolution(3, input, weight, bias, stride, padding, dilation, groups)


@traced
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv1d`, with weights of shape (C, O / groups, K)."""
    return _transposed(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


@traced
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv2d`, with weights of shape (C, O / groups, KH, KW)."""
    return _transposed(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


@traced
def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv3d`, with weights of shape (C, O / groups, KD, KH, KW)."""
    return _transposed(3, input, weight, bias, stride, padding, output_padding, groups, dilation)


def _convolution(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Padding | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    name = f"conv{rank}d"
    real_x, real_weight, bias = _operands(name, rank, x, weight, bias, groups, transposed=False)
    slides = _slides(name, real_weight.shape[2:], stride, padding, dilation)
    if multiply_as_bytes(x, weight):
        (x_scale, x_zero), (scales, zero_points) = parameters_of(x), parameters_of(weight)
        sums = _sums(x, weight, slides, groups, (x_zero, _by_group(zero_points, groups)))
        sums = scaled_sums(sums, x_scale, _by_group(scales, groups))
    else:
        sums = _sums(real_x, real_weight, slides, groups)
    return _like_input(_biased(sums, bias, real_x.dtype), real_x)


def convolve_bytes(
    x: Tensor,
    weight: Tensor,
    zero_points: tuple[ZeroPoint, ZeroPoint],
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    """Inside a traced function: the int32 sums. Each output may have a zero point of its own."""
    rank = weight.ndim - 2
    _check_shapes(f"conv{rank}d", rank, x, weight, None, groups, transposed=False)
    slides = _slides(f"conv{rank}d", weight.shape[2:], stride, padding, dilation)
    zero_points = zero_points[0], _by_group(zero_points[1], groups)
    return _like_input(_sums(x, weight, slides, groups, zero_points), x)


def _sums(
    x: Tensor,
    weight: Tensor,
    slides: Sequence[Slide],
    groups: int,
    zero_points: tuple[ZeroPoint, ZeroPoint] | None = None,
) -> Tensor:
    rank = len(slides)
    counts = window_counts(f"conv{rank}d", x.shape[-rank:], slides)
    filters = moveaxis(_split(weight._quantized(None), 0, groups), 2, -1)
    images = _grouped(x._quantized(None), rank, groups)
    return correlate(images, filters, slides, counts, zero_points)


def _by_group(parameter: Any, groups: int) -> Any:
    """A number, or a tensor with a value for each output as (groups, outputs)."""
    if not isinstance(parameter, Tensor):
        return parameter
    return reshape(parameter, (1, 1) if parameter.size == 1 else (groups, parameter.size // groups))


def _transposed(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Padding,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Tensor:
    name = f"conv_transpose{rank}d"
    x, weight, bias = _operands(name, rank, x, weight, bias, groups, transposed=True)
    if isinstance(padding, str):
        raise TypeError(f"{name}: padding must be numbers: got {padding!r}")
    slides = _slides(name, weight.shape[2:], stride, padding, dilation)
    extras = sizes(name, "output_padding", output_padding, rank, least=0)
    if any(extra >= max(s.stride, s.dilation) for extra, s in zip(extras, slides, strict=True)):
        raise ValueError(
            f"{name}: output_padding must be less than stride or dilation: got {output_padding}"
        )
    counts = tuple(
        (length - 1) * s.stride + s.reach - s.before - s.after + extra
        for length, s, extra in zip(x.shape[-rank:], slides, extras, strict=True)
    )
    if any(count < 1 for count in counts):
        raise ValueError(f"{name}: padding {padding} leaves an output of size {counts}")
    images, filters = _grouped(x, rank, groups), moveaxis(_split(weight, 0, groups), 1, -1)
    finish = partial(_biased, bias=bias, dtype=x.dtype)
    return _like_input(correlate_transposed(images, filters, slides, counts, finish), x)


def _operands(
    name: str,
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    groups: int,
    *,
    transposed: bool,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The operands, checked and in their common dtype."""
    x, weight, bias = real_operands(name, x, weight, bias)
    if bias is None:
        x, weight = promote(x, weight)
    else:
        x, weight, bias = promote(x, weight, bias)
    if not is_floating(x.dtype):
        raise TypeError(f"{name} takes float16 or float32: got {x.dtype}")
    _check_shapes(name, rank, x, weight, bias, groups, transposed=transposed)
    return x, weight, bias


def _check_shapes(
    name: str,
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    groups: int,
    *,
    transposed: bool,
) -> None:
    check_spatial_rank(name, x, rank)
    if weight.ndim != rank + 2 or 0 in weight.shape[2:]:
        raise ValidationError(
            f"{name} takes a weight of {rank + 2} dimensions with a window that is not empty: "
            f"got shape {weight.shape}"
        )
    if operator.index(groups) < 1 or weight.shape[0] % groups:
        raise ValidationError(
            f"{name}: groups must be positive and divide the first size of the weight, of shape "
            f"{weight.shape}: got {groups}"
        )
    channels, outputs = weight.shape[1] * groups, weight.shape[0]
    if transposed:
        channels, outputs = outputs, channels
    if x.shape[-rank - 1] != channels:
        raise ValidationError(
            f"{name}: a weight of shape {weight.shape} with groups={groups} takes {channels} "
            f"channels: got an input of shape {x.shape}"
        )
    if bias is not None and bias.shape != (outputs,):
        raise ValidationError(f"{name}: bias must have shape ({outputs},): got {bias.shape}")


def _slides(
    name: str, window: Shape, stride: Sizes, padding: Padding | str, dilation: Sizes
) -> list[Slide]:
    rank = len(window)
    steps = sizes(name, "stride", stride, rank), sizes(name, "dilation", dilation, rank)
    slides = [Slide(*numbers) for numbers in zip(window, *steps, strict=True)]
    if not isinstance(padding, str):
        ends = [sizes(name, "padding", p, 2, 0) for p in each_axis(name, "padding", padding, rank)]
        return [s._replace(before=e[0], after=e[1]) for s, e in zip(slides, ends, strict=True)]
    if padding == "valid":
        return slides
    if padding != "same":
        raise ValueError(f"{name}: padding must be 'same', 'valid' or numbers: got {padding!r}")
    if any(slide.stride > 1 for slide in slides):
        raise ValueError(f"{name}: padding='same' needs a stride of 1: got {stride}")
    return [s._replace(before=(s.reach - 1) // 2, after=s.reach // 2) for s in slides]


def _split(x: Tensor, axis: int, groups: int) -> Tensor:
    return reshape(x, (*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :]))


def _grouped(x: Tensor, rank: int, groups: int) -> Tensor:
    """The input as (batch, *lengths, groups, channels)."""
    return _split(moveaxis(x if x.ndim == rank + 2 else x[None], 1, -1), rank + 1, groups)


def _biased(sums: Tensor, bias: Tensor | None, dtype: DType) -> Tensor:
    """From float32 (..., groups, outputs) to the results."""
    if bias is not None:
        sums = sums + reshape(record.cast(bias, float32), sums.shape[-2:])
    return record.cast(sums, dtype)


def _like_input(sums: Tensor, x: Tensor) -> Tensor:
    merged = reshape(sums, (*sums.shape[:-2], math.prod(sums.shape[-2:])))
    result = moveaxis(merged, -1, 1)
    return result if result.ndim == x.ndim else result[0]
