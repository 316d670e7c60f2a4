"""The sums of a convolution: a matrix product that reads its rows from the input's windows."""

import math
from collections.abc import Sequence

from .._array.byte_products import byte_product, is_number
from .._array.elementwise import where
from .._array.levels import ZeroPoint, dequantized, operand
from .._array.linear_algebra import product
from .._array.manipulation import moveaxis, reshape
from .._array.padding import all_true, padded
from .._base.dtypes import float32, int32
from .._base.layout import Shape
from .._kernels.convolution.narrow_groups import MOST_PIXELS, NarrowGroups
from .._kernels.weight_layouts import filter_layout
from .._tensor.tensor import Tensor
from .._tracing import record
from ._windows import Slide, windows


def correlate(
    images: Tensor,
    filters: Tensor,
    slides: Sequence[Slide],
    counts: Shape,
    zero_points: tuple[ZeroPoint, ZeroPoint] | None = None,
) -> Tensor:
    """(batch, *lengths, groups, channels) with (groups, outputs, *window, channels).

    With `zero_points` both hold bytes, and the sums are int32. The images have one zero point, and
    the filters' broadcast to (groups, outputs).
    """
    batch, *lengths, groups, channels = images.shape
    outputs, taps = filters.shape[1], math.prod(filters.shape[2:-1])
    pixels = batch * math.prod(counts)
    shape = (groups * outputs, channels, *filters.shape[2:-1])
    layout = filter_layout(shape, groups, images.dtype.itemsize)
    if layout.order[-1] == 0:  # the outputs are neighbours
        return _correlate_narrow_groups(images, filters, slides, counts, zero_points)
    channels, zero = layout.shape[1], zero_points[0] if zero_points else 0
    images, filling = moveaxis(with_channels_last(images, channels, zero), -2, 0), None
    shape = (groups, pixels, taps * channels)
    if any(slide != Slide(1) for slide in slides) or counts != tuple(lengths):
        planes = reshape(images, (groups * batch, *lengths, channels))
        images = windows(planes, slides, counts)
        if not is_number(zero, 0) and any(slide.before or slide.after for slide in slides):
            inside = windows(all_true(planes.shape), slides, counts)
            filling = reshape(where(inside, 0, operand(zero, images.dtype)), shape)
    rows = reshape(images, shape)
    columns = reshape(with_channels_last(filters, channels), (groups, outputs, taps * channels))
    if zero_points is None:
        sums = product(rows, columns.mT)
    else:
        own = zero_points[1][:, None] if isinstance(zero_points[1], Tensor) else zero_points[1]
        sums = byte_product(rows, columns.mT, zero, own, filling)
    return moveaxis(reshape(sums, (groups, batch, *counts, outputs)), 0, -2)


def _correlate_narrow_groups(
    images: Tensor,
    filters: Tensor,
    slides: Sequence[Slide],
    counts: Shape,
    zero_points: tuple[ZeroPoint, ZeroPoint] | None,
) -> Tensor:
    """Bytes are widened as they are read. Their sums are so short that float32 holds them."""
    batch, *lengths, groups, channels = images.shape
    outputs, rows, last = filters.shape[1], math.prod(filters.shape[2:-2]), slides[-1]
    places = (min(MOST_PIXELS, counts[-1]) - 1) * last.stride + last.reach
    merged = reshape(images, (batch, *lengths, groups * channels))
    slides = [*slides[:-1], last._replace(size=places, dilation=1)]
    strips = windows(with_channels_last(merged, groups * channels), slides, counts)
    weights = moveaxis(reshape(filters, (groups * outputs, rows, last.size, channels)), 0, -1)
    weights = with_channels_last(weights, groups * outputs)
    if zero_points is not None:
        zero, own = zero_points
        inside = windows(all_true(merged.shape), slides, counts)
        strips = where(inside, dequantized(strips, 1.0, zero), 0)
        weights = dequantized(weights, 1.0, reshape(own, -1) if isinstance(own, Tensor) else own)
    sums = record.primitive(
        NarrowGroups(last.stride, last.dilation, widens=zero_points is not None),
        float32,
        (batch, *counts, groups, outputs),
        reshape(strips, (batch * math.prod(counts), rows, places, groups * channels)),
        weights,
    )
    return sums if zero_points is None else record.cast(sums, int32)


def with_channels_last(x: Tensor, channels: int, zero: ZeroPoint = 0) -> Tensor:
    """`x` with this many channels, which are neighbours in memory along its last axis."""
    if channels > x.shape[-1]:
        margins = [(0, 0)] * (x.ndim - 1) + [(0, channels - x.shape[-1])]
        return record.pack(padded(x, margins, value=None if is_number(zero, 0) else zero))
    return x if channels == 1 or x._layout.strides[-1] == 1 else record.pack(x)
