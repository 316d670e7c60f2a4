"""Convolution: a matrix product that reads its rows straight from the input's windows."""

import math
import operator
from collections.abc import Sequence

from .._array.linear_algebra import product
from .._array.manipulation import broadcast_to, moveaxis, reshape
from .._array.promotion import promote
from .._array.reductions import sum as total
from .._dtypes import float32
from .._fusion import record
from .._fusion.tracing import traced
from .._kernels.depthwise import MOST_TAPS, Depthwise
from .._kernels.work import ceil_divide
from .._layout import Shape
from .._tensor import Tensor
from ._padding import padded
from ._windows import Sizes, Slide, check_spatial_rank, each_axis, sizes, window_counts, windows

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

_VECTOR_BYTES = 16
# Zero channels are added to make loads a whole vector wide, unless the work grows more than this.
_MOST_CHANNEL_GROWTH = 3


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
    x, weight, bias = _operands(name, rank, x, weight, bias, groups, transposed=False)
    slides = _slides(name, weight.shape[2:], stride, padding, dilation)
    counts = window_counts(name, x.shape[-rank:], slides)
    filters = moveaxis(_split(weight, 0, groups), 2, -1)
    return _finish(_correlate(_grouped(x, rank, groups), filters, slides, counts), bias, x)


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
    if min(counts) < 1:
        raise ValueError(f"{name}: padding {padding} leaves an output of size {counts}")
    images, filters = _grouped(x, rank, groups), moveaxis(_split(weight, 0, groups), 1, -1)
    if any(slide.stride > 1 for slide in slides):
        return _finish(_spread(images, filters, slides, counts), bias, x)
    mirrored = filters[:, :, *[slice(None, None, -1)] * rank]
    slides = [slide._replace(before=slide.reach - 1 - slide.before) for slide in slides]
    return _finish(_correlate(images, mirrored, slides, counts), bias, x)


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
    if bias is None:
        x, weight = promote(x, weight)
    else:
        x, weight, bias = promote(x, weight, bias)
    if x.dtype.kind != "f":
        raise TypeError(f"{name} takes float16 or float32: got {x.dtype}")
    check_spatial_rank(name, x, rank)
    if weight.ndim != rank + 2 or 0 in weight.shape[2:]:
        raise ValueError(
            f"{name} takes a weight of {rank + 2} dimensions with a window that is not empty: "
            f"got shape {weight.shape}"
        )
    if operator.index(groups) < 1 or weight.shape[0] % groups:
        raise ValueError(
            f"{name}: groups must be positive and divide the first size of the weight, of shape "
            f"{weight.shape}: got {groups}"
        )
    channels, outputs = weight.shape[1] * groups, weight.shape[0]
    if transposed:
        channels, outputs = outputs, channels
    if x.shape[-rank - 1] != channels:
        raise ValueError(
            f"{name}: a weight of shape {weight.shape} with groups={groups} takes {channels} "
            f"channels: got an input of shape {x.shape}"
        )
    if bias is not None and bias.shape != (outputs,):
        raise ValueError(f"{name}: bias must have shape ({outputs},): got {bias.shape}")
    return x, weight, bias


def _slides(
    name: str, window: Shape, stride: Sizes, padding: Padding | str, dilation: Sizes
) -> list[Slide]:
    rank = len(window)
    steps = sizes(name, "stride", stride, rank), sizes(name, "dilation", dilation, rank)
    slides = [Slide(*numbers) for numbers in zip(window, *steps, strict=True)]
    if padding == "valid":
        return slides
    if padding == "same":
        if any(slide.stride > 1 for slide in slides):
            raise ValueError(f"{name}: padding='same' needs a stride of 1: got {stride}")
        return [s._replace(before=(s.reach - 1) // 2, after=s.reach // 2) for s in slides]
    if isinstance(padding, str):
        raise ValueError(f"{name}: padding must be 'same', 'valid' or numbers: got {padding!r}")
    margins = [sizes(name, "padding", p, 2, 0) for p in each_axis(name, "padding", padding, rank)]
    return [s._replace(before=m[0], after=m[1]) for s, m in zip(slides, margins, strict=True)]


def _split(x: Tensor, axis: int, groups: int) -> Tensor:
    return reshape(x, (*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :]))


def _grouped(x: Tensor, rank: int, groups: int) -> Tensor:
    """The input as (batch, *lengths, groups, channels)."""
    return _split(moveaxis(x if x.ndim == rank + 2 else x[None], 1, -1), rank + 1, groups)


def _finish(sums: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """From float32 (batch, *counts, groups, outputs) to the result for the input `x`."""
    if bias is not None:
        sums = sums + reshape(record.cast(bias, float32), sums.shape[-2:])
    merged = reshape(record.cast(sums, x.dtype), (*sums.shape[:-2], math.prod(sums.shape[-2:])))
    result = moveaxis(merged, -1, 1)
    return result if result.ndim == x.ndim else result[0]


def _correlate(images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
    """(batch, *lengths, groups, channels) with (groups, outputs, *window, channels)."""
    batch, *lengths, groups, channels = images.shape
    outputs, taps = filters.shape[1], math.prod(filters.shape[2:-1])
    pixels = batch * math.prod(counts)
    if channels == 1 and groups > 1 and taps <= MOST_TAPS:
        return _correlate_depthwise(images, filters, slides, counts)
    lanes = _VECTOR_BYTES // images.dtype.itemsize
    if channels + -channels % lanes <= channels * _MOST_CHANNEL_GROWTH:
        channels += -channels % lanes
    images = moveaxis(_with_channels_last(images, channels), -2, 0)
    if any(slide != Slide(1) for slide in slides) or counts != tuple(lengths):
        images = windows(reshape(images, (groups * batch, *lengths, channels)), slides, counts)
    rows = reshape(images, (groups, pixels, taps * channels))
    columns = reshape(_with_channels_last(filters, channels), (groups, outputs, taps * channels))
    sums = product(rows, moveaxis(columns, 1, 2))
    return moveaxis(reshape(sums, (groups, batch, *counts, outputs)), 0, -2)


def _correlate_depthwise(
    images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape
) -> Tensor:
    batch, (groups, outputs), taps = images.shape[0], filters.shape[:2], filters.shape[2:-1]
    shape = (batch * math.prod(counts), math.prod(taps), groups, outputs)
    patches = windows(_with_channels_last(images[..., 0], groups), slides, counts)
    patches = broadcast_to(reshape(patches, (*shape[:-1], 1)), shape)
    weights = moveaxis(reshape(filters, (groups * outputs, shape[1])), 0, 1)
    weights = _with_channels_last(weights, groups * outputs)
    return record.primitive(
        Depthwise(), float32, (batch, *counts, groups, outputs), patches, weights
    )


def _with_channels_last(x: Tensor, channels: int) -> Tensor:
    """`x` with this many channels, which are neighbours in memory along its last axis."""
    if channels > x.shape[-1]:
        return record.pack(padded(x, [(0, 0)] * (x.ndim - 1) + [(0, channels - x.shape[-1])]))
    return x if channels == 1 or x._layout.strides[-1] == 1 else record.pack(x)


def _spread(images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
    """A transposed convolution: each pixel times every filter, then the overlaps summed."""
    batch, *lengths, groups, channels = images.shape
    outputs, window = filters.shape[1], filters.shape[2:-1]
    rows = reshape(
        _with_channels_last(images, channels), (batch * math.prod(lengths), groups, channels)
    )
    columns = reshape(moveaxis(filters, 1, -2), (groups, math.prod(window) * outputs, channels))
    sums = product(moveaxis(rows, 1, 0), moveaxis(record.pack(columns), 1, 2))
    for axis, (slide, count) in enumerate(zip(slides, counts, strict=True)):
        outer = groups * batch * math.prod(counts[:axis])
        between, inner = math.prod(lengths[axis + 1 :]), math.prod(window[axis + 1 :]) * outputs
        patches = reshape(sums, (outer, lengths[axis], between, slide.size, inner))
        sums = _overlap_add(patches, slide, count)
    return moveaxis(reshape(sums, (groups, batch, *counts, outputs)), 0, -2)


def _overlap_add(patches: Tensor, slide: Slide, count: int) -> Tensor:
    """(outer, pixels, between, taps, inner) summed into (outer, count, between, inner)."""
    outer, pixels, between, _, inner = patches.shape
    if slide.dilation > 1:
        spaced = padded(patches[..., None, :], [(0, 0)] * 4 + [(0, slide.dilation - 1), (0, 0)])
        patches = reshape(spaced, (outer, pixels, between, slide.size * slide.dilation, inner))
    # Output `step * stride + phase` takes tap `back * stride + phase` of pixel `step - back`.
    stride = slide.stride
    steps = ceil_divide(slide.before + count, stride)
    shape = (outer, steps, stride, between, ceil_divide(slide.reach, stride), inner)
    indices = [
        record.axis_coordinates(shape, 0),
        record.coordinates(shape, (0, 1, 0, 0, -1, 0)),
        record.axis_coordinates(shape, 3),
        record.coordinates(shape, (0, 0, 1, 0, stride, 0)),
        record.axis_coordinates(shape, 5),
    ]
    terms = record.gather(patches, indices)
    sums = terms if shape[4] == 1 else total(terms, axis=4)
    sums = reshape(sums, (outer, steps * stride, between, inner))
    return sums[:, slide.before : slide.before + count]
