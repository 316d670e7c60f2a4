"""Operators that rearrange elements. Most of them give views."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _array as gpu
from ..._base.integers import ceil_divide
from ..._base.layout import as_shape, broadcast_shapes
from .._graph import Array, is_known
from .._weights import on_gpu
from .limits import check_table
from .registry import Call, along, checked_axis, integers, number, on_axis, translates


@translates("Reshape", folds=True, static=(1,), takes_measures=True)
def reshape(op: Call, x: Array, shape: Array) -> Array:
    sizes = integers(shape)
    if not op.get("allowzero"):
        sizes = [size or x.shape[axis] for axis, size in enumerate(sizes)]
    return op.xp.reshape(x, tuple(sizes))


@translates("Flatten", folds=True)
def flatten(op: Call, x: Array) -> Array:
    return op.xp.reshape(x, (math.prod(x.shape[: op["axis"]]), math.prod(x.shape[op["axis"] :])))


@translates("Squeeze", folds=True, static=(1,))
def squeeze(op: Call, x: Array, axes: Array = None) -> Array:
    chosen = op.integers("axes", axes)
    if chosen is None:
        chosen = [axis for axis, size in enumerate(x.shape) if size == 1]
    return op.xp.squeeze(x, axis=tuple(chosen))


@translates("Unsqueeze", folds=True, static=(1,))
def unsqueeze(op: Call, x: Array, axes: Array = None) -> Array:
    chosen = op.integers("axes", axes) or []
    for axis in sorted(checked_axis(axis, x.ndim + len(chosen)) for axis in chosen):
        x = op.xp.expand_dims(x, axis=axis)
    return x


@translates("Transpose", folds=True)
def transpose(op: Call, x: Array) -> Array:
    return op.xp.permute_dims(x, tuple(op.get("perm") or reversed(range(x.ndim))))


@translates("Expand", folds=True, static=(1,), takes_measures=True)
def expand(op: Call, x: Array, shape: Array) -> Array:
    return op.xp.broadcast_to(x, broadcast_shapes(x.shape, as_shape(integers(shape))))


@translates("Tile", folds=True, static=(1,), takes_measures=True)
def tile(op: Call, x: Array, repeats: Array) -> Array:
    counts = integers(repeats)
    sizes = itertools.zip_longest(x.shape[::-1], counts[::-1], fillvalue=1)
    op.will_build([size * count for size, count in sizes][::-1], x.dtype)
    return op.xp.tile(x, tuple(counts))


@translates("Concat", folds=True)
def concat(op: Call, *parts: Array) -> Array:
    filled = [part for part in parts if part.shape != (0,)] or parts[:1]
    if len(filled) == 1:
        return filled[0]
    shape, axis = list(filled[0].shape), checked_axis(op["axis"], filled[0].ndim)
    shape[axis] = sum(part.shape[axis] for part in filled)
    op.will_build(shape, filled[0].dtype)
    return in_shared_order(op, filled)


def in_shared_order(op: Call, parts: Sequence[Array]) -> Array:
    """Their concatenation, which is channels-last, say, if all of them are."""
    axis = checked_axis(op["axis"], parts[0].ndim)
    orders = {None if is_known(x) else x._layout.memory_order for x in parts}
    if len(orders) > 1 or (order := orders.pop()) is None:
        return op.xp.concat(parts, axis=axis)
    joined = gpu.concat([gpu.permute_dims(x, order) for x in parts], axis=order.index(axis))
    return gpu.permute_dims(joined, [order.index(a) for a in range(len(order))])


@translates("Split", folds=True, static=(1,), takes_measures=True)
def split(op: Call, x: Array, lengths: Array = None) -> list[Array]:
    total, count = x.shape[op["axis"]], len(op.node.outputs)
    sizes = op.integers("split", lengths)
    if sizes is None:
        most = ceil_divide(total, count)
        sizes = [max(min(most, total - part * most), 0) for part in range(count)]
    if sum(sizes) != total or len(sizes) != count or any(size < 0 for size in sizes):
        raise ValueError(f"cannot split {total} elements into {count} parts of {sizes}")
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [along(x, op["axis"], slice(start, stop)) for start, stop in bounds]


@translates("Slice", folds=True, static=(1, 2, 3, 4), takes_measures=True)
def slice_(
    op: Call,
    x: Array,
    starts: Array = None,
    ends: Array = None,
    axes: Array = None,
    steps: Array = None,
) -> Array:
    firsts = op.integers("starts", starts) or []
    for start, end, axis, step in zip(
        firsts,
        op.integers("ends", ends) or [],
        op.integers("axes", axes) or range(len(firsts)),
        op.integers("steps", steps) or [1] * len(firsts),
        strict=True,
    ):
        # Going backwards from before the first element, Python takes nothing and ONNX takes it.
        x = along(x, axis, slice(max(start, -x.shape[axis]) if start < 0 else start, end, step))
    return x


@translates("Pad", folds=True, static=(1, 3), takes_measures=True)
def pad(op: Call, x: Array, pads: Array = None, fill: Array = None, axes: Array = None) -> Array:
    amounts = op.integers("pads", pads) or []
    chosen = op.integers("axes", axes) or range(x.ndim)
    fill = op.get("value", 0) if fill is None or fill.size == 0 else op.xp.reshape(fill, ())
    sides = list(zip(chosen, amounts[: len(chosen)], amounts[len(chosen) :], strict=True))
    shape = list(x.shape)
    for axis, before, after in sides:
        shape[axis] += before + after
        if op["mode"] != "constant" and (before or after):
            check_table(max(before, 0) + x.shape[axis] + max(after, 0))
    op.check_fits(shape, x.dtype)
    # What is cropped goes first, so that no step is larger than the input or the result.
    for axis, before, after in sorted(sides, key=lambda side: side[1] + side[2] > 0):
        if op["mode"] == "constant":
            x = padded(op, x, axis, before, after, fill)
        elif before or after:
            numbers = (x.shape[axis], before, after, op["mode"])
            sources = op.table((before + x.shape[axis] + after,), np.int32, _sources, *numbers)
            x = op.xp.take(x, sources, axis=axis)
    return x


def _sources(length: int, before: int, after: int, mode: Any) -> Array:
    kept = np.arange(length, dtype=np.int32)[max(-before, 0) : length + min(after, 0)]
    return np.pad(kept, (max(before, 0), max(after, 0)), mode).reshape(before + length + after)


def padded(op: Call, x: Array, axis: int, before: int, after: int, fill: Array = 0) -> Array:
    """`x` with `fill` around it on one axis. A negative amount crops."""
    xp, axis = op.xp, checked_axis(axis, x.ndim)
    length = x.shape[axis] + before + after
    if length < 0:
        raise ValueError(f"cannot crop {-before - after} of {x.shape[axis]} elements")
    x = along(x, axis, slice(max(-before, 0), max(x.shape[axis] + min(after, 0), 0)))
    if x.shape[axis] == length:
        return x
    before = min(max(before, 0), length)
    if isinstance(fill, int | float):
        fill = xp.full((), fill, dtype=x.dtype)
    first, last = (
        xp.broadcast_to(fill, (*x.shape[:axis], amount, *x.shape[axis + 1 :]))
        for amount in (before, length - before - x.shape[axis])
    )
    return xp.concat([first, x, last], axis=axis)


@translates("Trilu", folds=True, static=(1,), takes_measures=True)
def triangle(op: Call, x: Array, k: Array = None) -> Array:
    return (op.xp.triu if op["upper"] else op.xp.tril)(x, k=0 if k is None else number(k))


@translates("DepthToSpace", folds=True)
def depth_to_space(op: Call, x: Array) -> Array:
    (batch, channels, height, width), block = x.shape, op["blocksize"]
    channels //= block * block
    if op.get("mode", "DCR") == "DCR":
        parts, order = (block, block, channels), (0, 3, 4, 1, 5, 2)
    else:
        parts, order = (channels, block, block), (0, 1, 4, 2, 5, 3)
    x = op.xp.permute_dims(op.xp.reshape(x, (batch, *parts, height, width)), order)
    return op.xp.reshape(x, (batch, channels, height * block, width * block))


@translates("SpaceToDepth", folds=True)
def space_to_depth(op: Call, x: Array) -> Array:
    (batch, channels, height, width), block = x.shape, op["blocksize"]
    height, width = height // block, width // block
    order = (0, 3, 5, 1, 2, 4) if op.get("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4)
    x = op.xp.permute_dims(op.xp.reshape(x, (batch, channels, height, block, width, block)), order)
    return op.xp.reshape(x, (batch, channels * block * block, height, width))


@translates("ReverseSequence")
def reverse_sequence(op: Call, x: Array, lengths: Array) -> Array:
    return reversed_sequences(x, lengths, op["time_axis"], op["batch_axis"])


def reversed_sequences(x: Array, lengths: Array, time_axis: int, batch_axis: int) -> Array:
    steps = on_axis(gpu.arange(x.shape[time_axis]), time_axis, x.ndim)
    lengths = on_axis(on_gpu(lengths), batch_axis, x.ndim)
    sources = gpu.where(steps < lengths, lengths - 1 - steps, steps)
    return gpu.take_along_axis(x, gpu.broadcast_to(sources, x.shape), axis=time_axis)
