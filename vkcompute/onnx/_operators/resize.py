"""Resizing, one axis at a time. Which samples make each output follows from the shapes alone."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _array as gpu
from ..._base.dtypes import float32, is_integer
from .._graph import Array
from .limits import Steps, check_table
from .registry import Call, checked_axis, integers, on_axis, translates

Table = NDArray[Any]

_LARGEST_DENOMINATOR = 1000
_ROUNDINGS: dict[str, Callable[[Table], Table]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class _Axis(NamedTuple):
    length: int
    resized: int
    scale: float
    region: tuple[float, float]


@translates("Upsample", static=(1,))
def upsample(op: Call, x: Array, scales: Array) -> Array:
    return resize(op, x, scales)


@translates("Resize", static=(1, 2, 3))
def resize(
    op: Call, x: Array, roi: Array = None, scales: Array = None, sizes: Array = None
) -> Array:
    if op.node.opset < 11:
        roi, scales = None, roi
    chosen = [checked_axis(axis, x.ndim) for axis in op.get("axes") or range(x.ndim)]
    axes = _axes(op, [x.shape[axis] for axis in chosen], roi, scales, sizes)
    shape = list(x.shape)
    for place, axis in zip(chosen, axes, strict=True):
        shape[place] = axis.resized
        taps = 1 if op["mode"] == "nearest" else 2 * _radius(op, axis)
        check_table(axis.resized * taps)
        Steps().take(taps)
    op.check_fits(shape, x.dtype)
    # Convolutions give and take images channels-last.
    order = [0, 2, 3, 1] if x.ndim == 4 else list(range(x.ndim))
    result, outside = gpu.permute_dims(x, order), []
    for place, axis in zip(map(order.index, chosen), axes, strict=True):
        positions = _positions(op, axis)
        if axis.resized != axis.length or np.any(positions != np.arange(axis.length)):
            result = _sampled(op, result, place, positions, axis)
        if op.get("coordinate_transformation_mode") == "tf_crop_and_resize":
            is_outside = (positions < 0) | (positions > axis.length - 1)
            outside.append(on_axis(gpu.asarray(is_outside), place, x.ndim))
    for mask in outside:
        result = gpu.where(mask, op["extrapolation_value"], result)
    if is_integer(x.dtype) and result.dtype != x.dtype:
        result = gpu.clip(gpu.round(result), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return gpu.permute_dims(op.cast(result, x.dtype), [order.index(a) for a in range(x.ndim)])


def _axes(op: Call, lengths: list[int], roi: Array, scales: Array, sizes: Array) -> list[_Axis]:
    regions = [(0.0, 1.0)] * len(lengths)
    if op.get("coordinate_transformation_mode") == "tf_crop_and_resize" and roi is not None:
        regions = [(start, end) for start, end in roi.reshape(2, -1).T.tolist()]
    if sizes is not None and sizes.size:
        resized = integers(sizes)
        factors = [new / old if old else 1.0 for new, old in zip(resized, lengths, strict=True)]
        if (policy := op.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            factors = [min(factors) if policy == "not_larger" else max(factors)] * len(factors)
            resized = [int(length * factors[0] + 0.5) for length in lengths]
    elif scales is not None and scales.size:
        if not np.all((scales > 0) & np.isfinite(scales)):
            raise ValueError(f"its scales must be positive: got {scales.tolist()}")
        factors = [_as_meant(scale) for scale in scales]
        resized = integers(np.array(lengths, np.float32) * scales)
    else:
        raise ValueError("it has neither scales nor sizes")
    return [_Axis(*axis) for axis in zip(lengths, resized, factors, regions, strict=True)]


def _as_meant(scale: np.float32) -> float:
    """The ratio that was rounded to this. With 6 / 5, output 6 must lie at 5 and not below."""
    ratio = float(Fraction(float(scale)).limit_denominator(_LARGEST_DENOMINATOR))
    return ratio if np.float32(ratio) == scale else float(scale)


def _positions(op: Call, axis: _Axis) -> Table:
    """Where each output lies in the input."""
    length, resized, scale, (start, end) = axis
    outputs = np.arange(resized, dtype=np.float64)
    centres = (outputs + 0.5) / scale
    match op.get("coordinate_transformation_mode", "asymmetric"):
        case "asymmetric":
            return outputs / scale
        case "half_pixel":
            return centres - 0.5
        case "half_pixel_symmetric":
            return centres - 0.5 + (length - resized / scale) / 2
        case "pytorch_half_pixel":
            return centres - 0.5 if resized > 1 else outputs
        case "tf_half_pixel_for_nn":
            return centres
        case "align_corners":
            return outputs * (length - 1) / max(resized - 1, 1)
        case "tf_crop_and_resize":
            shares = outputs / (resized - 1) if resized > 1 else outputs + 0.5
            return (start + shares * (end - start)) * (length - 1)
        case mode:
            raise ValueError(f"unknown coordinate_transformation_mode {mode!r}")


def _sharpness(op: Call, axis: _Axis) -> float:
    return min(axis.scale, 1) if op.get("antialias") and axis.resized else 1


def _radius(op: Call, axis: _Axis) -> int:
    return math.ceil((2 if op["mode"] == "cubic" else 1) / _sharpness(op, axis))


def _sampled(op: Call, x: Array, place: int, positions: Table, axis: _Axis) -> Array:
    def take(indices: Table) -> Array:
        inside = np.clip(indices, 0, axis.length - 1).astype(np.int32)
        return gpu.take(x, gpu.asarray(inside), axis=place)

    if op["mode"] == "nearest":
        rounding = op.get("nearest_mode", "floor" if axis.scale >= 1 else "ceil")
        # A position that is a tie but for the rounding of the scale must count as one.
        return take(_ROUNDINGS[rounding](np.round(positions, 9)))
    radius = _radius(op, axis)
    indices = np.floor(positions) + np.arange(1 - radius, radius + 1)[:, None]
    distances = np.abs(indices - positions) * _sharpness(op, axis)
    if op["mode"] == "cubic":
        weights = cubic_weights(np, distances, op["cubic_coeff_a"])
    else:
        weights = np.maximum(1 - distances, 0)
    if op.get("exclude_outside"):
        weights *= (indices >= 0) & (indices < axis.length)
    shares = gpu.asarray((weights / weights.sum(axis=0)).astype(np.float32))
    return sum(
        op.cast(take(row), float32) * on_axis(shares[tap], place, x.ndim)
        for tap, row in enumerate(indices)
    )


def cubic_weights(xp: Any, distance: Array, a: float) -> Array:
    """Keys' cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return xp.where(distance <= 1, near, xp.where(distance < 2, far, 0))
