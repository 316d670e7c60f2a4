"""The sums of a transposed convolution.

Along an axis, output `step * stride + phase` takes tap `back * stride + phase` of pixel
`step - back`.
"""

import math
from collections.abc import Sequence

from .._array.linear_algebra import product
from .._array.manipulation import moveaxis, reshape
from .._array.padding import padded
from .._array.reductions import sum as total
from .._base.integers import ceil_divide
from .._base.layout import Shape
from .._tensor.tensor import Tensor
from .._tracing import record
from ._correlation import correlate, with_channels_last
from ._windows import Slide


def correlate_transposed(
    images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape
) -> Tensor:
    """The operands and the result have the axes of `correlate`'s."""
    if all(s.stride == 1 or (s.dilation == 1 and s.size % s.stride == 0) for s in slides):
        return _correlate_phases(images, filters, slides, counts)
    # Filling the window up with zeros would spread an infinity or NaN beyond it.
    return _spread(images, filters, slides, counts)


def _correlate_phases(
    images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape
) -> Tensor:
    """Every phase has as many taps, so they are the channels of one ordinary correlation."""
    strided = [axis for axis, slide in enumerate(slides) if slide.stride > 1]
    filters = filters[:, :, *[slice(None, None, -1)] * len(slides)]
    for axis in reversed(strided):
        filters = _phases_as_outputs(filters, axis, slides[axis].stride)
    moves, steps = [], []
    for slide, count in zip(slides, counts, strict=True):
        skipped, phase = divmod(slide.before, slide.stride)
        move = Slide(slide.size // slide.stride, dilation=slide.dilation)
        moves.append(move._replace(before=move.reach - 1 - skipped))
        steps.append(ceil_divide(phase + count, slide.stride))
    sums = correlate(images, record.pack(filters) if strided else filters, moves, tuple(steps))
    for axis in strided:
        sums = _outputs_as_phases(sums, axis, slides[axis], counts[axis])
    return sums


def _phases_as_outputs(mirrored: Tensor, axis: int, stride: int) -> Tensor:
    groups, outputs, *rest = mirrored.shape
    rest[axis] //= stride
    before, after = math.prod(rest[: axis + 1]), math.prod(rest[axis + 1 :])
    phases = reshape(mirrored, (groups, outputs, before, stride, after))[..., ::-1, :]
    return reshape(moveaxis(phases, 3, 1), (groups, stride * outputs, *rest))


def _outputs_as_phases(sums: Tensor, axis: int, slide: Slide, count: int) -> Tensor:
    outer, (steps, *between, outputs) = sums.shape[: axis + 1], sums.shape[axis + 1 :]
    stride, first = slide.stride, slide.before % slide.stride
    split = (math.prod(outer), steps, math.prod(between), stride, outputs // stride)
    merged = (*outer, steps * stride, *between, outputs // stride)
    woven = reshape(moveaxis(reshape(sums, split), 3, 2), merged)
    return woven[*[slice(None)] * len(outer), first : first + count]


def _spread(images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
    """Each pixel times every filter, then the overlaps summed."""
    batch, *lengths, groups, channels = images.shape
    outputs, window = filters.shape[1], filters.shape[2:-1]
    rows = reshape(
        with_channels_last(images, channels), (batch * math.prod(lengths), groups, channels)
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
