"""Resizing images and signals, one axis at a time."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._array import reductions
from .._array.levels import is_quantized
from .._array.manipulation import permute_dims, reshape
from .._array.promotion import as_tensor
from .._base.dtypes import float32, int32, is_floating
from .._base.sizes import step
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._pooling import adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d
from ._quantized_layers import check_scales_are_kept, keeping_levels
from ._windows import Sizes, each_axis, output_sizes

__all__ = ["interpolate"]

_NEAREST_MODES = ("nearest", "nearest-exact")
_SPATIAL_RANK_OF_MODE = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2}
_MODES = (*_NEAREST_MODES, "area", *_SPATIAL_RANK_OF_MODE)
_MOST_UNROLLED_TAPS = 4


@traced
def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the axes after (N, C), to `size` or by `scale_factor`.

    `mode` is "nearest" or "nearest-exact", for any dtype, or "linear", "bilinear", "trilinear",
    "bicubic" or "area". With `antialias`, "bilinear" and "bicubic" blur what they shrink.
    """
    x = as_tensor(input)
    if is_quantized(x):
        options = (size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
        if mode not in _NEAREST_MODES:
            return keeping_levels("interpolate", x, x.ndim - 2, lambda y: interpolate(y, *options))
        check_scales_are_kept("interpolate", x, x.ndim - 2)
        return interpolate(x._quantized(None), *options)._quantized(x._quantization)
    _check_mode(x, mode, align_corners)
    if antialias and mode not in ("bilinear", "bicubic"):
        raise ValueError(f"interpolate: antialias is for bilinear and bicubic: got mode {mode!r}")
    lengths = x.shape[2:]
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate takes either size or scale_factor")
    factors: Sequence[float | None] = [None] * len(lengths)
    if size is None:
        given = each_axis("interpolate", "scale_factor", scale_factor, len(lengths))
        if not all(0 < factor < math.inf for factor in given):
            raise ValueError(f"interpolate: scale_factor must be positive: got {scale_factor}")
        size = [_scaled(n, float(f)) for n, f in zip(lengths, given, strict=True)]
        factors = factors if recompute_scale_factor else given
    counts = output_sizes("interpolate", size, len(lengths))
    if mode == "area":
        pool = (adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d)[len(lengths) - 1]
        return pool(x, counts)
    order = x._layout.memory_order
    result = source = permute_dims(x, order)
    for axis in reversed(range(len(lengths))):
        length, count, factor = lengths[axis], counts[axis], factors[axis]
        place = order.index(axis + 2)
        if mode in _NEAREST_MODES:
            indices = record.table((1, count), int32, _nearest, length, count, factor, mode)
            result = resampled(result, place, indices)
        elif count != length or (mode == "bicubic" and factor and not antialias):
            numbers = (length, count, factor, bool(align_corners), mode == "bicubic", antialias)
            shape = (step(_taps, *numbers) if antialias else 4 if mode == "bicubic" else 2, count)
            indices = record.table(shape, int32, _neighbours, *numbers)
            shares = record.table(shape, float32, _shares, *numbers)
            result = resampled(result, place, indices, shares)
    result = record.bitcast(result, x.dtype) if result is source else record.cast(result, x.dtype)
    return permute_dims(result, [order.index(axis) for axis in range(x.ndim)])


def _check_mode(x: Tensor, mode: str, align_corners: bool | None) -> None:
    if not 3 <= x.ndim <= 5 or 0 in x.shape[2:]:
        raise ValueError(
            "interpolate takes a batch, channels and 1 to 3 axes that are not empty: got shape "
            f"{x.shape}"
        )
    if mode not in _MODES:
        raise ValueError(f"interpolate: mode must be one of {', '.join(_MODES)}: got {mode!r}")
    if mode not in _SPATIAL_RANK_OF_MODE:
        if align_corners is not None:
            raise ValueError(f"interpolate: mode {mode!r} takes no align_corners")
    elif x.ndim != (ndim := _SPATIAL_RANK_OF_MODE[mode] + 2):
        raise ValueError(f"interpolate: mode {mode!r} takes {ndim} dimensions: got shape {x.shape}")
    if mode not in _NEAREST_MODES and not is_floating(x.dtype):
        raise TypeError(f"interpolate: mode {mode!r} takes float16 or float32: got {x.dtype}")


def _scaled(length: int, factor: float) -> int:
    return length * int(factor) if factor.is_integer() else math.floor(length * factor)


def _spacing(length: int, count: int, factor: float | None) -> np.float32:
    return np.float32(1 / factor) if factor else np.float32(length) / np.float32(count)


def _nearest(length: int, count: int, factor: float | None, mode: str) -> NDArray[Any]:
    """PyTorch's choice of elements, which depends on how float32 rounds."""
    centres = np.arange(count, dtype=float32) + np.float32(0.5 * (mode == "nearest-exact"))
    chosen = (centres * _spacing(length, count, factor)).astype(np.int64)
    return np.atleast_2d(np.minimum(chosen, length - 1))


def _filter(
    length: int,
    count: int,
    factor: float | None,
    align_corners: bool,
    is_cubic: bool,
    antialias: bool,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each tap and output, the element that it takes and its weight. -1 takes none."""
    spacing = _filter_spacing(length, count, factor, align_corners)
    positions = (np.arange(count) + 0.5) * spacing - 0.5
    if align_corners and not antialias:
        positions = np.linspace(0, length - 1, count)
    elif not (is_cubic or antialias):
        positions = np.clip(positions, 0, length - 1)
    blur = max(spacing, 1) if antialias else 1
    radius = _taps(length, count, factor, align_corners, is_cubic, antialias) // 2
    samples = np.floor(positions) + np.arange(1 - radius, radius + 1)[:, None]
    distances = np.abs(samples - positions) / blur
    weights = np.maximum(1 - distances, 0)
    if is_cubic:
        weights = cubic_weights(np, distances, -0.5 if antialias else -0.75)
    if not antialias:
        return np.clip(samples, 0, length - 1), weights
    weights *= (samples >= 0) & (samples < length)
    return np.where(weights == 0, -1, samples), weights / weights.sum(axis=0)


def _filter_spacing(length: int, count: int, factor: float | None, align_corners: bool) -> float:
    if align_corners:
        return (length - 1) / (count - 1) if count > 1 else 0
    return float(_spacing(length, count, factor))


def _taps(*numbers: Any) -> int:
    """Of the `_filter` with these arguments."""
    *geometry, is_cubic, antialias = numbers
    blur = max(_filter_spacing(*geometry), 1) if antialias else 1
    return 2 * math.ceil(blur * (2 if is_cubic else 1))


def _neighbours(*numbers: Any) -> NDArray[Any]:
    return _filter(*numbers)[0]


def _shares(*numbers: Any) -> NDArray[Any]:
    return _filter(*numbers)[1]


def cubic_weights(xp: Any, distance: Any, a: float) -> Any:
    """Keys' cubic convolution kernel, in the array namespace `xp`."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return xp.where(distance <= 1, near, xp.where(distance < 2, far, 0))


def resampled(x: Tensor, axis: int, indices: Tensor, weights: Tensor | None = None) -> Tensor:
    """Inside a traced function: `sum(weights * x[indices])` along an axis, row-major in float32.

    Both tables have the shape (taps, outputs), and an index out of range takes a zero. Without
    weights there is one tap, and the dtype is kept.
    """
    taps, count = indices.shape
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    others = [record.axis_coordinates(shape, i) for i in range(x.ndim)]
    spread = (taps, *[1] * axis, count, *[1] * (x.ndim - axis - 1))

    def terms(tap: int | slice) -> Tensor:
        key = [*others[:axis], reshape(indices, spread)[tap], *others[axis + 1 :]]
        values = record.gather(x, key)
        if weights is None:
            return values
        return record.cast(values, float32) * reshape(weights, spread)[tap]

    if taps > _MOST_UNROLLED_TAPS:
        return reductions.sum(terms(slice(None)), axis=0)
    return functools.reduce(operator.add, map(terms, range(taps)))
