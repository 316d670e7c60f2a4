"""Where the scales of quantized tensors go when their elements are gathered or joined."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.dtypes import is_integer
from .._tensor.channels import LOST_SCALES, ChannelQuantization
from .._tensor.tensor import Tensor
from .._tracing import record


def _channels(x: Tensor) -> ChannelQuantization | None:
    found = x._quantization
    return found if isinstance(found, ChannelQuantization) and found != LOST_SCALES else None


def _described(x: Tensor) -> Any:
    """Equal for tensors whose scales meet when they are broadcast together."""
    channels = _channels(x)
    return replace(channels, axis=channels.axis - x.ndim) if channels else x._quantization


def warn_if_scales_differ(target: Tensor, values: object) -> None:
    """Inside a traced function that writes the values into the target."""
    if not (isinstance(values, Tensor) and values._quantization and target._quantization):
        return
    if _described(values) != _described(target):
        record.warn(
            "an assignment copies the stored integers of a quantized tensor into one with other "
            "scales or zero points: dequantize the values, and quantize them as the target is"
        )


def gathered_from(x: Tensor, result: Tensor, indices: Sequence[Any], axis: int) -> Tensor:
    """`result`, which is `x` with index arrays from `axis` on, with the scales of its elements."""
    channels = _channels(x)
    if channels is None:
        return result._quantized_like(x)
    if channels.axis < axis:
        return result._quantized(channels)
    if channels.axis >= axis + len(indices):
        return result._quantized(replace(channels, axis=channels.axis + result.ndim - x.ndim))
    index, *others = indices
    if not others and isinstance(index, np.ndarray) and index.ndim <= 1:
        return result._quantized(channels.taken(index.ravel().tolist(), axis))
    return result._quantized(LOST_SCALES)


def repeated_from(x: Tensor, result: Tensor, axis: int, count: int, are_tiles: bool) -> Tensor:
    """`result`, which has `count` of each slice of `x` along `axis`, or of all in their order."""
    channels = _channels(x)
    if channels is None or channels.axis != axis:
        return reordered_from(x, result, axis)
    order = (np.tile if are_tiles else np.repeat)(np.arange(len(channels.scales)), count)
    return result._quantized(channels.taken(order.tolist(), axis))


def reordered_from(x: Tensor, result: Tensor, axis: int) -> Tensor:
    """`result`, whose lines along `axis` each hold elements of that line of `x`."""
    channels = _channels(x)
    if channels and channels.axis != axis:
        return result._quantized(channels)
    return result._quantized_like(x)


def mixed_from(name: str, pieces: Sequence[Tensor], result: Tensor) -> Tensor:
    """Inside a traced function: `result`, each of whose elements is that of one of the pieces."""
    if not any(x._quantization for x in pieces):
        return result
    if not is_integer(result.dtype):
        record.warn(
            f"{name} puts the stored integers of a quantized tensor among floats, and ignores its "
            "scale and zero point: call vkcompute.nn.dequantize first"
        )
        return result
    first = pieces[0]
    if any(_described(x) != _described(first) for x in pieces):
        return result._quantized(LOST_SCALES)
    if channels := _channels(first):
        return result._quantized(replace(channels, axis=channels.axis + result.ndim - first.ndim))
    return result._quantized_like(first)


def joined_from(pieces: Sequence[Tensor], result: Tensor, axis: int) -> Tensor:
    """Inside a traced function: `result`, which is the pieces one after another along `axis`."""
    axes = {channels.axis for channels in map(_channels, pieces) if channels}
    if axes != {axis} or any(x._quantization in (None, LOST_SCALES) for x in pieces):
        return mixed_from("concat", pieces, result)
    scales: list[float] = []
    zero_points: list[int] = []
    for x in pieces:
        if channels := _channels(x):
            scales += channels.scales
            zero_points += channels.zero_points
        elif shared := x.info.quantization:
            scales += [shared.scale] * x.shape[axis]
            zero_points += [shared.zero_point] * x.shape[axis]
    return result._quantized(ChannelQuantization(tuple(scales), tuple(zero_points), axis))
