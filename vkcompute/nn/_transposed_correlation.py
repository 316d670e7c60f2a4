"""The sums of a transposed convolution.

Along an axis, output `step * stride + phase` takes tap `back * stride + phase` of pixel
`step - back`.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._array.linear_algebra import product
from .._array.manipulation import moveaxis, reshape
from .._array.padding import padded
from .._array.promotion import filled
from .._array.reductions import sum as total
from .._base.dtypes import float32
from .._base.integers import ceil_divide
from .._base.layout import Shape
from .._tensor.tensor import Tensor
from .._tracing import record
from ._correlation import correlate, with_channels_last
from ._windows import Slide

Finish = Callable[[Tensor], Tensor]
"""From float32 sums, (..., groups, outputs), to results of the images' dtype."""


class _Phases(NamedTuple):
    """Neighbouring phases of one axis that have as many taps."""

    first: int
    number: int
    taps: int


def correlate_transposed(
    images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape, finish: Finish
) -> Tensor:
    """The operands and the result have the axes of `correlate`'s."""
    if all(slide.stride == 1 for slide in slides):
        mirrored = filters[:, :, *[slice(None, None, -1)] * len(slides)]
        return finish(correlate(images, mirrored, [_move(s, s.size) for s in slides], counts))
    if all(slide.stride == 1 or slide.dilation == 1 for slide in slides):
        return _by_phases(images, filters, slides, counts, finish)
    return finish(_spread(images, filters, slides, counts))


def _move(slide: Slide, taps: int) -> Slide:
    """Over the pixels, for a phase with this many taps."""
    move = Slide(taps, dilation=slide.dilation)
    return move._replace(before=move.reach - 1 - slide.before // slide.stride)


def _kinds_of_phases(slide: Slide) -> list[_Phases]:
    """Zeros in place of the taps that a phase lacks would spread an infinity or NaN."""
    taps, longer = divmod(slide.size, slide.stride)
    kinds = [_Phases(0, longer, taps + 1), _Phases(longer, slide.stride - longer, taps)]
    return [kind for kind in kinds if kind.number]


def _by_phases(
    images: Tensor, filters: Tensor, slides: Sequence[Slide], counts: Shape, finish: Finish
) -> Tensor:
    """Phases with as many taps are the outputs of one correlation, which stores them in place."""
    batch, (groups, outputs), rank = images.shape[0], filters.shape[:2], len(slides)
    firsts = [slide.before % slide.stride for slide in slides]
    ends = [first + count for first, count in zip(firsts, counts, strict=True)]
    steps = tuple(ceil_divide(end, s.stride) for end, s in zip(ends, slides, strict=True))
    lengths = [count * slide.stride for count, slide in zip(steps, slides, strict=True)]
    woven = record.uninitialized((batch, *lengths, groups, outputs), images.dtype)
    every = list(itertools.product(*map(_kinds_of_phases, slides)))
    for kinds, taps in [(kinds, _taps_of(filters, slides, kinds)) for kinds in every]:
        shape = (groups, batch, *steps, *(kind.number for kind in kinds), outputs)
        if taps.size:
            moves = [_move(slide, kind.taps) for slide, kind in zip(slides, kinds, strict=True)]
            sums = reshape(moveaxis(correlate(images, taps, moves, steps), -2, 0), shape)
        else:
            sums = filled(shape, 0, float32)
        places = [
            _coordinates(shape, {2 + axis: slide.stride, 2 + rank + axis: 1}, kind.first)
            for axis, (slide, kind) in enumerate(zip(slides, kinds, strict=True))
        ]
        batches, *channels = (record.axis_coordinates(shape, i) for i in (1, 0, len(shape) - 1))
        results = moveaxis(finish(moveaxis(sums, 0, -2)), -2, 0)
        record.scatter(woven, [batches, *places, *channels], results)
    return woven[:, *map(slice, firsts, ends)]


def _taps_of(filters: Tensor, slides: Sequence[Slide], kinds: Sequence[_Phases]) -> Tensor:
    """Mirrored, and with the phases as further outputs."""
    (groups, outputs, *_, channels), rank = filters.shape, len(slides)
    phases, window = [kind.number for kind in kinds], [kind.taps for kind in kinds]
    shape = (groups, *phases, outputs, *window, channels)
    places = [
        _coordinates(
            shape,
            {1 + axis: 1, 2 + rank + axis: -slide.stride},
            kind.first + (kind.taps - 1) * slide.stride,
        )
        for axis, (slide, kind) in enumerate(zip(slides, kinds, strict=True))
    ]
    group, output, channel = (
        record.axis_coordinates(shape, axis) for axis in (0, 1 + rank, len(shape) - 1)
    )
    taps = record.pack(record.gather(filters, [group, output, *places, channel]))
    return reshape(taps, (groups, math.prod(phases) * outputs, *window, channels))


def _coordinates(shape: Shape, strides: dict[int, int], offset: int) -> Tensor:
    return record.coordinates(shape, [strides.get(axis, 0) for axis in range(len(shape))], offset)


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
