"""Operators that work on an image's patches as columns."""

import itertools
import math

from ... import _array as gpu
from ..._base.dtypes import float32, int32
from ..._base.integers import ceil_divide
from ..._tracing import record
from .._graph import Array
from .registry import Call, along, integers, on_axis, translates
from .windows import Window


@translates("Col2Im", static=(1, 2), takes_measures=True)
def columns_to_image(op: Call, x: Array, image_shape: Array, block_shape: Array) -> Array:
    """One axis at a time, each pixel sums its values from the windows that reach it."""
    sizes = integers(image_shape)
    window = Window.of(op, sizes, integers(block_shape))
    counts, taps = window.counts(sizes), math.prod(window.kernel)
    if x.ndim != 3 or x.shape[1] % taps or x.shape[2] != math.prod(counts):
        raise ValueError(f"it takes {math.prod(counts)} columns, of {taps} rows for each channel")
    shape, rank = (x.shape[0], x.shape[1] // taps, *sizes), len(sizes)
    op.check_fits(shape, x.dtype)
    planes = gpu.reshape(op.widened(x), (math.prod(shape[:2]), *window.kernel, *counts))
    for axis, (size, stride, dilation) in enumerate(
        zip(sizes, window.strides, window.dilations, strict=True)
    ):
        # The axes are now the planes, the remaining taps, and the pixels or windows of each axis.
        reach = ceil_divide(window.extents[axis], stride)
        others = planes.shape[2 : rank + 1], planes.shape[rank + 2 :]
        terms = (planes.shape[0], *others[0], size, *others[1], reach)
        key = [record.axis_coordinates(terms, i) for i in range(len(terms))]
        pixels = key[rank] + window.before[axis]
        key[rank] = pixels // stride - key.pop()
        offsets = pixels - key[rank] * stride
        key.insert(1, gpu.where(offsets % dilation == 0, offsets // dilation, -1))
        planes = gpu.sum(record.gather(planes, key), axis=-1, dtype=planes.dtype)
    return op.cast(gpu.reshape(planes, shape), x.dtype)


@translates("DeformConv", halved_dtype=float32)
def deformable_convolution(
    op: Call, x: Array, weight: Array, offsets: Array, bias: Array = None, mask: Array = None
) -> Array:
    """A product with the columns of bilinear samples. Outside the image are zeros."""
    (batch, channels, *sizes), groups, sets = x.shape, op["group"], op["offset_group"]
    window, rank = Window.of(op, sizes, weight.shape[2:]), len(sizes)
    counts, taps = window.counts(sizes), math.prod(window.kernel)
    if channels != weight.shape[1] * groups or channels % sets or weight.shape[0] % groups:
        raise ValueError(f"its channels do not make {groups} groups and {sets} offset groups")
    for name, value, each in (("offset", offsets, rank), ("mask", mask, 1)):
        if value is not None and value.shape != (shape := (batch, sets * taps * each, *counts)):
            raise ValueError(f"{name} must have shape {shape}")
    grid = (batch, sets, 1, *window.kernel, *counts)
    offsets = gpu.reshape(op.widened(offsets), (*grid[:-rank], rank, *counts))
    images = gpu.reshape(x, (batch, sets, channels // sets, *sizes))
    planes = [record.axis_coordinates((*images.shape[:3], *grid[3:]), i) for i in range(3)]
    neighbours = []
    for axis, size in enumerate(sizes):
        steps = [0] * len(grid)
        steps[3 + axis], steps[3 + rank + axis] = window.dilations[axis], window.strides[axis]
        starts = record.coordinates(grid, steps, -window.before[axis])
        positions = gpu.clip(starts + along(offsets, 3 + rank, axis), -1, size)
        low = gpu.floor(positions)
        index, share = op.cast(low, int32), positions - low
        neighbours.append([(index, 1 - share), (index + 1, share)])
    samples: Array = 0
    for corner in itertools.product(*neighbours):
        indices, shares = zip(*corner, strict=True)
        samples = samples + record.gather(images, [*planes, *indices]) * math.prod(shares)
    samples = samples if mask is None else samples * gpu.reshape(mask, grid)
    depth = weight.shape[1] * taps
    filters = gpu.reshape(op.widened(weight), (groups, weight.shape[0] // groups, depth))
    product = filters @ gpu.reshape(samples, (batch, groups, depth, math.prod(counts)))
    result = gpu.reshape(product, (batch, weight.shape[0], *counts))
    return op.cast(result if bias is None else result + on_axis(bias, 1, x.ndim), x.dtype)
