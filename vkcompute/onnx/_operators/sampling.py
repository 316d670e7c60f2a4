"""Sampling an image at positions that are data."""

import itertools
import math

import numpy as np

import vkcompute as vc

from .._graph import Value
from .registry import Call, check_table, integers, on_axis, operator
from .resize import cubic_weights


@operator("AffineGrid", static=(1,), halved_dtype=vc.float32)
def affine_grid(op: Call, theta: Value, size: Value) -> Value:
    """Its function body fails on a batch of one, and on an axis of one with `align_corners`."""
    batch, _, *sizes = integers(size)
    rank = len(sizes)
    if theta.shape != (batch, rank, rank + 1):
        raise ValueError(f"a size of {integers(size)} needs theta of {(batch, rank, rank + 1)}")
    columns = op.widened(theta)[(slice(None), *[None] * rank)]
    grid = columns[..., rank]
    for axis, count in enumerate(sizes):
        check_table(count)
        reach = 1 if op["align_corners"] or not count else 1 - 1 / count
        places = vc.asarray(np.linspace(reach, -reach, count)[::-1])  # a single one is the last
        grid = grid + on_axis(places, axis + 1, rank + 2) * columns[..., rank - 1 - axis]
    return op.cast(grid, theta.dtype)


@operator("GridSample", halved_dtype=vc.float32)
def grid_sample(op: Call, x: Value, grid: Value) -> Value:
    (batch, channels, *sizes), counts = x.shape, grid.shape[1:-1]
    points = math.prod(counts)
    grid = vc.reshape(op.widened(grid), (batch, 1, points, len(sizes)))
    planes = vc.reshape(x, (batch, channels, math.prod(sizes)))
    taps = [_taps(op, grid[..., -1 - axis], size) for axis, size in enumerate(sizes)]
    total: Value = 0
    for corner in itertools.product(*taps):
        places: Value = sum(
            index * math.prod(sizes[axis + 1 :]) for axis, (index, _) in enumerate(corner)
        )
        samples = vc.take_along_axis(
            planes, vc.broadcast_to(places, (batch, channels, points)), axis=2
        )
        weight = math.prod(weight for _, weight in corner)
        total = total + vc.where(weight == 0, 0, samples * weight)
    return vc.reshape(op.cast(total, x.dtype), (batch, channels, *counts))


def _taps(op: Call, coordinates: Value, size: int) -> list[tuple[Value, Value]]:
    """The indices and weights along one axis, for coordinates from -1 to 1."""
    low, high = (0, size - 1) if op["align_corners"] else (-0.5, size - 0.5)
    positions = low + (coordinates + 1) * ((high - low) / 2)
    if op["mode"] == "nearest":
        taps = [(vc.round(positions), vc.ones_like(positions))]
    elif op["mode"].endswith("linear"):
        first = vc.floor(positions)
        taps = [(first, 1 - (positions - first)), (first + 1, positions - first)]
    else:
        indices = [vc.floor(positions) + step for step in range(-1, 3)]
        taps = [(index, cubic_weights(vc, abs(index - positions), -0.75)) for index in indices]
    bounded = []
    for index, weight in taps:
        if op["padding_mode"] == "zeros":
            weight = vc.where((index >= 0) & (index < size), weight, 0)
        elif op["padding_mode"] == "reflection" and high > low:
            index = high - abs((index - low) % (2 * (high - low)) - (high - low))
        bounded.append((vc.clip(vc.astype(vc.clip(index, 0, size), vc.int32), 0, size - 1), weight))
    return bounded
