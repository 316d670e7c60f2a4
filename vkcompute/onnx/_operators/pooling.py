"""Pooling."""

import dataclasses
import math

from ... import _array as gpu
from ..._base.dtypes import float32, is_floating
from ..._base.integers import ceil_divide
from .._graph import Array
from .registry import Call, on_axis, translates
from .windows import Sizes, Window, function_for, spatially_padded

_LIMITS = "1 to 3 spatial axes"


def _window(op: Call, x: Array) -> Window:
    return Window.of(op, x.shape[2:], op["kernel_shape"])


def _covering(op: Call, x: Array, window: Window) -> Window:
    """The window with the padding at the end that `ceil_mode` implies."""
    if not op.get("ceil_mode") or op["auto_pad"] != "NOTSET":
        return window
    after = []
    for size, extent, stride, first, last in zip(
        x.shape[2:], window.extents, window.strides, window.before, window.after, strict=True
    ):
        # No window may start in the padding at the end.
        steps = min(ceil_divide(first + size + last - extent, stride), (first + size - 1) // stride)
        after.append(max(steps * stride + extent - first - size, 0))
    return dataclasses.replace(window, after=tuple(after))


def _has_plain_padding(window: Window) -> bool:
    """Whether `nn`'s pooling takes it."""
    is_small = all(2 * pad <= taps for pad, taps in zip(window.before, window.kernel, strict=True))
    return is_small and window.before == window.after


@translates("MaxPool", limits=_LIMITS)
def max_pool(op: Call, x: Array) -> list[Array]:
    window = _covering(op, x, _window(op, x))
    source, lowest = x, -math.inf if is_floating(x.dtype) else gpu.iinfo(x.dtype).min
    padding, shift = window.before, (0,) * len(window.before)
    if not _has_plain_padding(window):
        if op.wants(1):  # so that no padding ties with an element
            source, lowest = x if is_floating(x.dtype) else gpu.astype(x, float32), -math.inf
        source = spatially_padded(op, source, window.before, window.after, lowest)
        padding, shift = shift, padding
    pooled = function_for("max_pool", x)(
        source, window.kernel, window.strides, padding, window.dilations, return_indices=op.wants(1)
    )
    if not op.wants(1):
        return [op.cast(pooled, x.dtype)]
    values, places = pooled
    # `nn` counts within one padded plane, and ONNX through the whole input.
    sizes = x.shape[2:]
    planes = gpu.arange(math.prod(x.shape[:2])) * math.prod(sizes)
    indices = gpu.reshape(planes, x.shape[:2] + (1,) * len(sizes))
    for axis in range(len(sizes)):
        coordinate = places // math.prod(source.shape[axis + 3 :]) % source.shape[axis + 2]
        step = math.prod(sizes[:axis] if op["storage_order"] else sizes[axis + 1 :])
        indices = indices + gpu.maximum(coordinate - shift[axis], 0) * step
    return [op.cast(values, x.dtype), indices]


def _without_overhang(window: Window, sizes: Sizes) -> Window:
    """An axis's only window loses its taps past the end. EfficientNet's has 1,280 for 7 pixels."""
    kernel, strides, after = list(window.kernel), list(window.strides), list(window.after)
    for axis, (size, extent) in enumerate(zip(sizes, window.extents, strict=True)):
        end = window.before[axis] + size
        if 0 < end < extent and 0 <= end + after[axis] - extent < strides[axis]:
            kernel[axis] = ceil_divide(end, window.dilations[axis])
            strides[axis], after[axis] = end, 0
    return Window(tuple(kernel), tuple(strides), window.dilations, window.before, tuple(after))


def window_sums(op: Call, x: Array, window: Window) -> Array:
    """The sum of each window, by a convolution of each channel with ones."""
    channels, window = x.shape[1], _without_overhang(window, x.shape[2:])
    ones = gpu.ones((channels, 1, *window.kernel), dtype=x.dtype)
    x = spatially_padded(op, x, window.before, window.after)
    return function_for("conv", x)(x, ones, None, window.strides, 0, window.dilations, channels)


@translates("AveragePool", limits=_LIMITS)
def average_pool(op: Call, x: Array) -> Array:
    declared = _window(op, x)
    window, counts_padding = _covering(op, x, declared), bool(op["count_include_pad"])
    if window == declared and _has_plain_padding(window) and max(window.dilations) == 1:
        return function_for("avg_pool", x)(
            x, window.kernel, window.strides, window.before, count_include_pad=counts_padding
        )
    result = window_sums(op, op.widened(x), window)
    # What `ceil_mode` adds counts as padding only in a node without `pads`, as in ONNX's reference.
    counted = (declared if op.get("pads") else window).after
    for axis, size in enumerate(x.shape[2:]):
        starts = gpu.arange(result.shape[axis + 2]) * window.strides[axis] - window.before[axis]
        low, high = (-window.before[axis], size + counted[axis]) if counts_padding else (0, size)
        first, last = (  # the number of taps below each bound
            gpu.clip(-((starts - bound) // window.dilations[axis]), 0, window.kernel[axis])
            for bound in (low, high)
        )
        result = result / on_axis(gpu.maximum(last - first, 1), axis + 2, x.ndim)
    return op.cast(result, x.dtype)


@translates("LpPool", limits=_LIMITS)
def lp_pool(op: Call, x: Array) -> Array:
    sums = window_sums(op, abs(op.widened(x)) ** op["p"], _covering(op, x, _window(op, x)))
    return op.cast(sums ** (1 / op["p"]), x.dtype)


@translates("GlobalAveragePool")
def global_average_pool(op: Call, x: Array) -> Array:
    return gpu.mean(x, axis=tuple(range(2, x.ndim)), keepdims=True)


@translates("GlobalMaxPool")
def global_max_pool(op: Call, x: Array) -> Array:
    return gpu.max(x, axis=tuple(range(2, x.ndim)), keepdims=True)


@translates("GlobalLpPool")
def global_lp_pool(op: Call, x: Array) -> Array:
    sums = gpu.sum(abs(op.widened(x)) ** op["p"], axis=tuple(range(2, x.ndim)), keepdims=True)
    return op.cast(sums ** (1 / op["p"]), x.dtype)


@translates("MaxUnpool", static=(2,))
def max_unpool(op: Call, x: Array, indices: Array, output_shape: Array = None) -> Array:
    rank = x.ndim - 2
    strides, pads = op.get("strides") or [1] * rank, op.get("pads") or [0] * 2 * rank
    sizes = [
        (size - 1) * strides[axis] + op["kernel_shape"][axis] - pads[axis] - pads[axis + rank]
        for axis, size in enumerate(x.shape[2:])
    ]
    shape = tuple(op.integers("output_shape", output_shape) or (*x.shape[:2], *sizes))
    result = gpu.zeros(math.prod(shape), dtype=x.dtype)
    result[indices] = x
    return gpu.reshape(result, shape)
