"""The sums of a convolution: a matrix product that reads its rows from the input's windows."""

import math
from collections.abc import Sequence

from .._array.linear_algebra import product
from .._array.manipulation import moveaxis, reshape
from .._base.dtypes import float32
from .._base.layout import Shape
from .._kernels.convolution.narrow_groups import MOST_PIXELS, NarrowGroups
from .._kernels.weight_layouts import filter_layout
from .._tensor.tensor import Tensor
from .._tracing import record
from ._padding import padded
from ._windows import Slide, windows


def correlate(images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
    """(batch, *lengths, groups, channels) with (groups, outputs, *window, channels)."""
    batch, *lengths, groups, channels = images.shape
    outputs, taps = filters.shape[1], math.prod(filters.shape[2:-1])
    pixels = batch * math.prod(counts)
    shape = (groups * outputs, channels, *filters.shape[2:-1])
    layout = filter_layout(shape, groups, images.dtype.itemsize)
    if layout.order[-1] == 0:  # the outputs are neighbours
        return _correlate_narrow_groups(images, filters, slides, counts)
    channels = layout.shape[1]
    images = moveaxis(with_channels_last(images, channels), -2, 0)
    if any(slide != Slide(1) for slide in slides) or counts != tuple(lengths):
        images = windows(reshape(images, (groups * batch, *lengths, channels)), slides, counts)
    rows = reshape(images, (groups, pixels, taps * channels))
    columns = reshape(with_channels_last(filters, channels), (groups, outputs, taps * channels))
    sums = product(rows, moveaxis(columns, 1, 2))
    return moveaxis(reshape(sums, (groups, batch, *counts, outputs)), 0, -2)


def _correlate_narrow_groups(
    images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape
) -> Tensor:
    batch, *lengths, groups, channels = images.shape
    outputs, rows, last = filters.shape[1], math.prod(filters.shape[2:-2]), slides[-1]
    places = (min(MOST_PIXELS, counts[-1]) - 1) * last.stride + last.reach
    merged = reshape(images, (batch, *lengths, groups * channels))
    strips = windows(
        with_channels_last(merged, groups * channels),
        [*slides[:-1], last._replace(size=places, dilation=1)],
        counts,
    )
    weights = moveaxis(reshape(filters, (groups * outputs, rows, last.size, channels)), 0, -1)
    return record.primitive(
        NarrowGroups(last.stride, last.dilation),
        float32,
        (batch, *counts, groups, outputs),
        reshape(strips, (batch * math.prod(counts), rows, places, groups * channels)),
        with_channels_last(weights, groups * outputs),
    )


def with_channels_last(x: Tensor, channels: int) -> Tensor:
    """`x` with this many channels, which are neighbours in memory along its last axis."""
    if channels > x.shape[-1]:
        return record.pack(padded(x, [(0, 0)] * (x.ndim - 1) + [(0, channels - x.shape[-1])]))
    return x if channels == 1 or x._layout.strides[-1] == 1 else record.pack(x)
