"""The sums of a convolution: a matrix product that reads its rows from the input's windows."""

import math
from collections.abc import Sequence

from .._array.linear_algebra import product
from .._array.manipulation import broadcast_to, moveaxis, reshape
from .._array.reductions import sum as total
from .._dtypes import float32
from .._fusion import record
from .._integers import ceil_divide
from .._kernels.depthwise import MOST_TAPS, Depthwise
from .._kernels.hook import VECTOR_BYTES
from .._layout import Shape
from .._tensor import Tensor
from ._padding import padded
from ._windows import Slide, windows

# Zero channels are added to make loads a whole vector wide, unless the work grows more than this.
_MOST_CHANNEL_GROWTH = 3


def correlate(images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
    """(batch, *lengths, groups, channels) with (groups, outputs, *window, channels)."""
    batch, *lengths, groups, channels = images.shape
    outputs, taps = filters.shape[1], math.prod(filters.shape[2:-1])
    pixels = batch * math.prod(counts)
    if channels == 1 and groups > 1 and taps <= MOST_TAPS:
        return _correlate_depthwise(images, filters, slides, counts)
    lanes = VECTOR_BYTES // images.dtype.itemsize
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


def spread(images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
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
