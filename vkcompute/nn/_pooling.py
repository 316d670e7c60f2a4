"""Pooling: reductions over the input's windows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._array import reductions
from .._array.elementwise import isnan, maximum, minimum, where
from .._array.levels import is_quantized
from .._array.manipulation import moveaxis, reshape
from .._array.padding import all_true
from .._array.promotion import as_tensor
from .._base.dtypes import float32, int32, int64, is_floating, is_integer
from .._base.layout import Layout, Shape
from .._base.sizes import step
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._quantized_layers import check_scales_are_kept, keeping_levels
from ._windows import (
    Sizes,
    Slide,
    check_spatial_rank,
    each_axis,
    output_sizes,
    sizes,
    window_counts,
    windows,
)

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
]

_MOST_TAPS_IN_ONE_PASS = 16


@traced
def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window of (N, C, L), and on request its flat index."""
    slides = _slides("max_pool1d", 1, kernel_size, stride, padding, dilation)
    return _max_pool(as_tensor(input), slides, ceil_mode, return_indices)


@traced
def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window of (N, C, H, W), and on request its flat index."""
    slides = _slides("max_pool2d", 2, kernel_size, stride, padding, dilation)
    return _max_pool(as_tensor(input), slides, ceil_mode, return_indices)


@traced
def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window of (N, C, D, H, W), and on request its flat index."""
    slides = _slides("max_pool3d", 3, kernel_size, stride, padding, dilation)
    return _max_pool(as_tensor(input), slides, ceil_mode, return_indices)


@traced
def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of (N, C, L)."""
    slides = _slides("avg_pool1d", 1, kernel_size, stride, padding)
    return _avg_pool(as_tensor(input), slides, ceil_mode, count_include_pad)


@traced
def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (N, C, H, W)."""
    slides = _slides("avg_pool2d", 2, kernel_size, stride, padding)
    return _avg_pool(as_tensor(input), slides, ceil_mode, count_include_pad, divisor_override)


@traced
def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (N, C, D, H, W)."""
    slides = _slides("avg_pool3d", 3, kernel_size, stride, padding)
    return _avg_pool(as_tensor(input), slides, ceil_mode, count_include_pad, divisor_override)


@traced
def adaptive_avg_pool1d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of windows that cut (N, C, L) into `output_size` parts."""
    return _adaptive_avg_pool(1, as_tensor(input), output_size)


@traced
def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of windows that cut (N, C, H, W) into `output_size` parts."""
    return _adaptive_avg_pool(2, as_tensor(input), output_size)


@traced
def adaptive_avg_pool3d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of windows that cut (N, C, D, H, W) into `output_size` parts."""
    return _adaptive_avg_pool(3, as_tensor(input), output_size)


def _max_pool(
    x: Tensor, slides: Sequence[Slide], ceil_mode: bool, return_indices: bool
) -> Tensor | tuple[Tensor, Tensor]:
    name, rank = f"max_pool{len(slides)}d", len(slides)
    _check_input(name, x, rank, integers=True)
    counts = window_counts(name, x.shape[-rank:], slides, ceil_mode)
    check_scales_are_kept(name, x, rank)
    planes = _planes(x._quantized(None), rank)
    largest = _pool(_largest_in_windows, planes, slides, counts)
    result = _like_input(largest, x)._quantized(x._quantization)
    if not return_indices:
        return result
    values = _flat_windows(planes, slides, counts)
    inside = _flat_windows(all_true(planes.shape), slides, counts)
    numbers = record.coordinates(planes.shape, (0, *Layout.contiguous(x.shape[-rank:]).strides, 0))
    numbers = _flat_windows(numbers, slides, counts)
    # As in PyTorch, the last NaN wins, or else the first of the largest elements.
    ranks = where(inside & (values == largest[..., None, :]), -1 - numbers, np.iinfo(int32).min)
    best = reductions.max(where(isnan(values), numbers, ranks), axis=-2)
    return result, _like_input(record.cast(where(best < 0, -1 - best, best), int64), x)


def _avg_pool(
    x: Tensor,
    slides: Sequence[Slide],
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Tensor:
    name, rank = f"avg_pool{len(slides)}d", len(slides)
    if is_quantized(x):
        options = (slides, ceil_mode, count_include_pad, divisor)
        return keeping_levels(name, x, rank, lambda steps: _avg_pool(steps, *options))
    _check_input(name, x, rank)
    if divisor == 0:
        raise ValueError(f"{name}: divisor_override must not be zero")
    counts = window_counts(name, x.shape[-rank:], slides, ceil_mode)
    axes = zip(slides, x.shape[-rank:], counts, strict=True)
    divisors = [_taps_inside(*axis, count_include_pad) for axis in axes]
    sums = _pool(_sum_of_windows, _planes(x, rank), slides, counts)
    means = sums / (_outer_product(divisors) if divisor is None else divisor)
    return _like_input(record.cast(means, x.dtype), x)


def _pool(
    fold: Callable[[Tensor, Sequence[Slide], Shape], Tensor],
    planes: Tensor,
    slides: Sequence[Slide],
    counts: Shape,
) -> Tensor:
    """Large windows that overlap are folded one axis at a time, which takes fewer loads."""
    overlap = sum(slide.size > slide.stride for slide in slides) > 1
    if not overlap or math.prod(slide.size for slide in slides) <= _MOST_TAPS_IN_ONE_PASS:
        return fold(planes, slides, counts)
    for axis, slide in enumerate(slides):
        alone = [slide if other == axis else Slide(1) for other in range(len(slides))]
        planes = fold(planes, alone, (*counts[: axis + 1], *planes.shape[axis + 2 : -1]))
    return planes


def _largest_in_windows(planes: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
    values = _flat_windows(planes, slides, counts)
    axes = zip(slides, counts, planes.shape[1:-1], strict=True)
    if any(s.before or (count - 1) * s.stride + s.reach > length for s, count, length in axes):
        lowest = -math.inf if is_floating(planes.dtype) else np.iinfo(planes.dtype).min
        values = where(_flat_windows(all_true(planes.shape), slides, counts), values, lowest)
    return reductions.max(values, axis=-2)


def _sum_of_windows(planes: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
    values = record.cast(_flat_windows(planes, slides, counts), float32)
    return reductions.sum(values, axis=-2)


def _adaptive_avg_pool(rank: int, x: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    name, lengths = f"adaptive_avg_pool{rank}d", x.shape[-rank:]
    if is_quantized(x):
        return keeping_levels(name, x, rank, lambda y: _adaptive_avg_pool(rank, y, output_size))
    _check_input(name, x, rank)
    wanted = zip(each_axis(name, "output_size", output_size, rank), lengths, strict=True)
    counts = output_sizes(name, [n if c is None else c for c, n in wanted], rank, least=0)
    if 0 in counts:
        return record.uninitialized((*x.shape[:-rank], *counts), x.dtype)
    axes = list(zip(lengths, counts, strict=True))
    if all(length % count == 0 for length, count in axes):
        return _avg_pool(x, [Slide(length // count, length // count) for length, count in axes])
    sums, divisors = _planes(x, rank), []
    for axis, (length, count) in enumerate(axes, 1):
        sums = _sum_stretches(sums, axis, count)
        divisors.append(record.table((count,), int32, _stretch_lengths, length, count))
    return _like_input(record.cast(sums / _outer_product(divisors), x.dtype), x)


def _stretches(length: int, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    edges = np.arange(count + 1) * length
    return edges[:-1] // count, -(-edges[1:] // count)


def _stretch_lengths(length: int, count: int) -> Any:
    starts, stops = _stretches(length, count)
    return stops - starts


def _longest_stretch(length: int, count: int) -> int:
    return int(_stretch_lengths(length, count).max())


def _stretch_indices(length: int, count: int) -> NDArray[Any]:
    """A row for each stretch, filled up with -1."""
    starts, stops = _stretches(length, count)
    table = starts[:, None] + np.arange((stops - starts).max())
    return np.where(table < stops[:, None], table, -1)


def _sum_stretches(x: Tensor, axis: int, count: int) -> Tensor:
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    shape = (outer, count, step(_longest_stretch, x.shape[axis], count), inner)
    indices = [
        record.axis_coordinates(shape, 0),
        record.table(shape[1:3], int32, _stretch_indices, x.shape[axis], count)[..., None],
        record.axis_coordinates(shape, 3),
    ]
    terms = record.gather(reshape(x, (outer, x.shape[axis], inner)), indices)
    sums = reductions.sum(record.cast(terms, float32), axis=2)
    return reshape(sums, (*x.shape[:axis], count, *x.shape[axis + 1 :]))


def _slides(
    name: str, rank: int, size: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes = 1
) -> list[Slide]:
    margins = sizes(name, "padding", padding, rank, least=0)
    numbers = (
        sizes(name, "kernel_size", size, rank),
        sizes(name, "stride", size if stride is None or np.size(stride) == 0 else stride, rank),
        sizes(name, "dilation", dilation, rank),
    )
    slides = [Slide(*axis) for axis in zip(*numbers, margins, margins, strict=True)]
    if any(slide.before > slide.size // 2 for slide in slides):
        raise ValueError(f"{name}: padding must be at most half of the size {size}: got {padding}")
    return slides


def _check_input(name: str, x: Tensor, rank: int, integers: bool = False) -> None:
    if not (is_floating(x.dtype) or (integers and is_integer(x.dtype))):
        kinds = "floats or integers" if integers else "float16 or float32"
        raise TypeError(f"{name} takes {kinds}: got {x.dtype}")
    check_spatial_rank(name, x, rank)
    if 0 in x.shape[-rank:]:
        raise ValueError(f"{name}: a pooled axis must not be empty: got shape {x.shape}")


def _is_channels_last(x: Tensor, rank: int) -> bool:
    return x.shape[-rank - 1] > 1 and x._layout.strides[-rank - 1] == 1


def _planes(x: Tensor, rank: int) -> Tensor:
    """(outer, *lengths, inner), with the channels on the side where they are in memory."""
    if _is_channels_last(x, rank):
        return moveaxis(x if x.ndim == rank + 2 else x[None], 1, -1)
    return reshape(x, (math.prod(x.shape[:-rank]), *x.shape[-rank:], 1))


def _like_input(planes: Tensor, x: Tensor) -> Tensor:
    """The inverse of `_planes`, for a result."""
    counts = planes.shape[1:-1]
    return reshape(moveaxis(planes, -1, 1), (*x.shape[: -len(counts)], *counts))


def _flat_windows(planes: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
    """(outer, *counts, taps, inner)"""
    taps = math.prod(slide.size for slide in slides)
    shape = (planes.shape[0], *counts, taps, planes.shape[-1])
    return reshape(windows(planes, slides, counts), shape)


def _taps_inside(slide: Slide, length: int, count: int, count_include_pad: bool) -> Tensor | int:
    """For each window along an axis, how many of its elements count."""
    low, high = (-slide.before, length + slide.after) if count_include_pad else (0, length)
    if low <= -slide.before and (count - 1) * slide.stride - slide.before + slide.size <= high:
        return slide.size
    starts = record.coordinates((count,), (slide.stride,), -slide.before)
    return minimum(starts + slide.size, high) - maximum(starts, low)


def _outer_product(factors: Sequence[Tensor | int]) -> Any:
    """Broadcasts against (outer, *counts, inner)."""
    return math.prod(
        x[(..., *[None] * (len(factors) - axis))] if isinstance(x, Tensor) else x
        for axis, x in enumerate(factors)
    )
