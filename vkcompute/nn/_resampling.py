"""Resizing images and signals, one axis at a time."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._array.manipulation import permute_dims, reshape
from .._array.promotion import as_tensor
from .._base.dtypes import float32, int32, is_floating
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._windows import Sizes, each_axis, output_sizes

__all__ = ["interpolate"]

_NEAREST_MODES = ("nearest", "nearest-exact")
_SPATIAL_RANK_OF_MODE = {"linear": 1, "bilinear": 2, "trilinear": 3}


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

    `mode` is "nearest" or "nearest-exact", for any dtype, or "linear", "bilinear" or "trilinear".
    """
    x = as_tensor(input)
    _check_mode(x, mode, align_corners)
    if antialias:
        raise ValueError("interpolate: antialias is not supported")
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
    result = x
    for axis in reversed(range(len(lengths))):
        length, count, factor = lengths[axis], counts[axis], factors[axis]
        if mode in _NEAREST_MODES:
            indices = record.table((1, count), int32, _nearest, length, count, factor, mode)
            result = _resample(result, axis + 2, indices)
        elif count != length:
            numbers = (length, count, factor, bool(align_corners))
            indices = record.table((2, count), int32, _neighbours, *numbers)
            shares = record.table((2, count), float32, _shares, *numbers)
            result = _resample(result, axis + 2, indices, shares)
    return record.bitcast(x, x.dtype) if result is x else record.cast(result, x.dtype)


def _check_mode(x: Tensor, mode: str, align_corners: bool | None) -> None:
    if not 3 <= x.ndim <= 5 or 0 in x.shape[2:]:
        raise ValueError(
            "interpolate takes a batch, channels and 1 to 3 axes that are not empty: got shape "
            f"{x.shape}"
        )
    if mode in _NEAREST_MODES:
        if align_corners is not None:
            raise ValueError(f"interpolate: mode {mode!r} takes no align_corners")
    elif mode not in _SPATIAL_RANK_OF_MODE:
        modes = ", ".join([*_NEAREST_MODES, *_SPATIAL_RANK_OF_MODE])
        raise ValueError(f"interpolate: mode must be one of {modes}: got {mode!r}")
    elif x.ndim != (ndim := _SPATIAL_RANK_OF_MODE[mode] + 2):
        raise ValueError(f"interpolate: mode {mode!r} takes {ndim} dimensions: got shape {x.shape}")
    elif not is_floating(x.dtype):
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


def _positions(length: int, count: int, factor: float | None, align_corners: bool) -> NDArray[Any]:
    if align_corners:
        return np.linspace(0, length - 1, count)
    return np.clip((np.arange(count) + 0.5) * _spacing(length, count, factor) - 0.5, 0, length - 1)


def _neighbours(length: int, *others: Any) -> NDArray[Any]:
    lower = np.floor(_positions(length, *others))
    return np.stack([lower, np.minimum(lower + 1, length - 1)])


def _shares(*numbers: Any) -> NDArray[Any]:
    fractions = np.modf(_positions(*numbers))[0]
    return np.stack([1 - fractions, fractions])


def _resample(x: Tensor, axis: int, indices: Tensor, weights: Tensor | None = None) -> Tensor:
    """`sum(weights * x[indices])` along an axis, in float32.

    Both tables have the shape (taps, outputs). Without weights there is one tap, and the dtype is
    kept. The result is laid out like `x`.
    """
    order = x._layout.memory_order
    source, place = permute_dims(x, order), order.index(axis)
    shape = (*source.shape[:place], indices.shape[1], *source.shape[place + 1 :])
    table_shape = (*indices.shape, *[1] * (x.ndim - place - 1))
    table = reshape(indices, table_shape)
    others = [record.axis_coordinates(shape, i) for i in range(x.ndim)]
    taps = [
        record.gather(source, [*others[:place], table[tap], *others[place + 1 :]])
        for tap in range(len(indices))
    ]
    if weights is not None:
        shares = reshape(weights, table_shape)
        taps = [record.cast(tap, float32) * shares[i] for i, tap in enumerate(taps)]
    result = functools.reduce(operator.add, taps)
    return permute_dims(result, [order.index(i) for i in range(x.ndim)])
