"""Sampling an image at positions that are data."""

import itertools
import math

import numpy as np

from ... import _array as gpu
from ... import nn
from ..._base.dtypes import float32, int32
from ..._kernels.detection.regions import Pooling
from ...nn._regions import aligned_regions
from ...nn._resampling import cubic_weights
from .._graph import Array
from .limits import check_table
from .registry import Call, integers, on_axis, translates


@translates("AffineGrid", static=(1,), halved_dtype=float32)
def affine_grid(op: Call, theta: Array, size: Array) -> Array:
    """Its function body fails on a batch of one, and on an axis of one with `align_corners`."""
    batch, _, *sizes = integers(size)
    rank = len(sizes)
    if theta.shape != (batch, rank, rank + 1):
        raise ValueError(f"a size of {integers(size)} needs theta of {(batch, rank, rank + 1)}")
    check_table(max(sizes, default=0))
    op.check_fits((batch, *sizes, rank), theta.dtype)
    columns = op.widened(theta)[(slice(None), *[None] * rank)]
    grid = columns[..., rank]
    for axis, count in enumerate(sizes):
        reach = 1 if op["align_corners"] or not count else 1 - 1 / count
        places = gpu.asarray(np.linspace(reach, -reach, count)[::-1])  # a single one is the last
        grid = grid + on_axis(places, axis + 1, rank + 2) * columns[..., rank - 1 - axis]
    return op.cast(grid, theta.dtype)


@translates("GridSample", halved_dtype=float32)
def grid_sample(op: Call, x: Array, grid: Array) -> Array:
    (batch, channels, *sizes), counts = x.shape, grid.shape[1:-1]
    points = math.prod(counts)
    grid = gpu.reshape(op.widened(grid), (batch, 1, points, len(sizes)))
    planes = gpu.reshape(x, (batch, channels, math.prod(sizes)))
    taps = [_taps(op, grid[..., -1 - axis], size) for axis, size in enumerate(sizes)]
    total: Array = 0
    for corner in itertools.product(*taps):
        places: Array = sum(
            index * math.prod(sizes[axis + 1 :]) for axis, (index, _) in enumerate(corner)
        )
        samples = gpu.take_along_axis(
            planes, gpu.broadcast_to(places, (batch, channels, points)), axis=2
        )
        weight = math.prod(weight for _, weight in corner)
        total = total + gpu.where(weight == 0, 0, samples * weight)
    return gpu.reshape(op.cast(total, x.dtype), (batch, channels, *counts))


def _taps(op: Call, coordinates: Array, size: int) -> list[tuple[Array, Array]]:
    """The indices and weights along one axis, for coordinates from -1 to 1."""
    low, high = (0, size - 1) if op["align_corners"] else (-0.5, size - 0.5)
    positions = low + (coordinates + 1) * ((high - low) / 2)
    if op["mode"] == "nearest":
        taps = [(gpu.round(positions), gpu.ones_like(positions))]
    elif op["mode"].endswith("linear"):
        first = gpu.floor(positions)
        taps = [(first, 1 - (positions - first)), (first + 1, positions - first)]
    else:
        indices = [gpu.floor(positions) + step for step in range(-1, 3)]
        taps = [(index, cubic_weights(gpu, abs(index - positions), -0.75)) for index in indices]
    bounded = []
    for index, weight in taps:
        if op["padding_mode"] == "zeros":
            weight = gpu.where((index >= 0) & (index < size), weight, 0)
        elif op["padding_mode"] == "reflection" and high > low:
            index = high - abs((index - low) % (2 * (high - low)) - (high - low))
        bounded.append((gpu.clip(gpu.astype(gpu.clip(index, 0, size), int32), 0, size - 1), weight))
    return bounded


@translates("RoiAlign", halved_dtype=float32)
def roi_align(op: Call, x: Array, boxes: Array, images: Array) -> Array:
    """Its "max" is that of the weighted pixels around each sample, and not of the samples."""
    origin = op.get("coordinate_transformation_mode", "output_half_pixel")
    pooling = Pooling.MEAN if op["mode"] == "avg" else Pooling.LARGEST_TERM
    shape, is_aligned = (op["output_height"], op["output_width"]), origin == "half_pixel"
    corners = op.widened(boxes) * op["spatial_scale"]
    return aligned_regions(x, images, corners, shape, op["sampling_ratio"], is_aligned, pooling)


@translates("MaxRoiPool", halved_dtype=float32)
def max_roi_pool(op: Call, x: Array, boxes: Array) -> Array:
    return nn.roi_pool(x, boxes, op["pooled_shape"], op["spatial_scale"])
