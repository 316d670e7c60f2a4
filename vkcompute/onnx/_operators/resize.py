"""Resizing, one axis at a time. Which samples make each output follows from the shapes alone."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _array as gpu
from ..._base.dtypes import is_integer
from ..._base.sizes import step
from ...nn._resampling import cubic_weights, resampled
from .._graph import Array
from .._measures import as_items, as_pinned
from .limits import check_table
from .registry import Call, checked_axis, integers, on_axis, translates

Table = NDArray[Any]

_LARGEST_DENOMINATOR = 1000
_LARGEST_EXACT = 1 << 24  # in float32
_ROUNDINGS: dict[str, Callable[[Table], Table]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class _Options(NamedTuple):
    """The attributes that decide which samples are taken."""

    mode: str
    coordinate_transformation_mode: str = "asymmetric"
    nearest_mode: str | None = None
    antialias: int = 0
    cubic_coeff_a: float = 0
    exclude_outside: int = 0


class _Axis(NamedTuple):
    options: _Options
    length: int
    resized: int
    scale: float
    region: tuple[float, float]


@translates("Upsample", static=(1,), takes_measures=True)
def upsample(op: Call, x: Array, scales: Array) -> Array:
    return resize(op, x, scales)


@translates("Resize", static=(1, 2, 3), takes_measures=True)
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
        check_table(axis.resized * _taps(axis))
    op.check_fits(shape, x.dtype)
    # Convolutions give and take images channels-last.
    order = [0, 2, 3, 1] if x.ndim == 4 else list(range(x.ndim))
    result, outside = gpu.permute_dims(x, order), []
    for place, axis in zip(map(order.index, chosen), axes, strict=True):
        if axis.resized != axis.length or step(_table_of, _moves, *axis):
            result = _sampled(op, result, place, axis)
        if op.get("coordinate_transformation_mode") == "tf_crop_and_resize":
            is_outside = op.table((axis.resized,), bool, _table_of, _is_outside, *axis)
            outside.append(on_axis(is_outside, place, x.ndim))
    for mask in outside:
        result = gpu.where(mask, op["extrapolation_value"], result)
    if is_integer(x.dtype) and result.dtype != x.dtype:
        result = gpu.clip(gpu.round(result), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return gpu.permute_dims(op.cast(result, x.dtype), [order.index(a) for a in range(x.ndim)])


def _axes(op: Call, lengths: list[int], roi: Array, scales: Array, sizes: Array) -> list[_Axis]:
    regions = [(0.0, 1.0)] * len(lengths)
    if op.get("coordinate_transformation_mode") == "tf_crop_and_resize" and roi is not None:
        regions = [(start, end) for start, end in as_pinned(roi).reshape(2, -1).T.tolist()]
    if sizes is not None and sizes.size:
        resized = integers(sizes)
        factors = [new / old if old else 1.0 for new, old in zip(resized, lengths, strict=True)]
        if (policy := op.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            factors = [min(factors) if policy == "not_larger" else max(factors)] * len(factors)
            resized = [math.floor(length * factors[0] + 0.5) for length in lengths]
    elif scales is not None and scales.size:
        given = list(as_items(scales).flat)
        if not all(0 < scale < math.inf for scale in given):
            raise ValueError(f"its scales must be positive: got {given}")
        factors = [step(_as_meant, scale) for scale in given]
        resized = [_scaled(*pair) for pair in zip(lengths, given, strict=True)]
    else:
        raise ValueError("it has neither scales nor sizes")
    options = _Options(**{name: op[name] for name in _Options._fields if op.get(name) is not None})
    return [_Axis(options, *axis) for axis in zip(lengths, resized, factors, regions, strict=True)]


def _scaled(length: int, scale: float) -> int:
    """As float32 rounds it. A product of whole numbers shows a planner what divides it."""
    if scale % 1 == 0 and length * math.floor(scale) <= _LARGEST_EXACT:
        return length * math.floor(scale)
    return step(_scaled_in_float32, length, scale)


def _scaled_in_float32(length: int, scale: float) -> int:
    return int(np.float32(length) * np.float32(scale))


def _as_meant(scale: float) -> float:
    """The ratio that was rounded to this. With 6 / 5, output 6 must lie at 5 and not below."""
    ratio = float(Fraction(float(scale)).limit_denominator(_LARGEST_DENOMINATOR))
    return ratio if np.float32(ratio) == scale else float(scale)


def _positions(axis: _Axis) -> Table:
    """Where each output lies in the input."""
    options, length, resized, scale, (start, end) = axis
    outputs = np.arange(resized, dtype=np.float64)
    centres = (outputs + 0.5) / scale
    match options.coordinate_transformation_mode:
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


def _sharpness(axis: _Axis) -> float:
    return min(axis.scale, 1) if axis.options.antialias and axis.resized else 1


def _taps(axis: _Axis) -> int:
    if axis.options.mode == "nearest":
        return 1
    return 2 * math.ceil((2 if axis.options.mode == "cubic" else 1) / _sharpness(axis))


def _sampled(op: Call, x: Array, place: int, axis: _Axis) -> Array:
    if axis.length == 0 < axis.resized:
        raise ValueError("it cannot enlarge an empty axis")
    shape = (_taps(axis), axis.resized)
    indices = op.table(shape, np.int32, _table_of, _indices, *axis)
    if axis.options.mode == "nearest":
        return resampled(x, place, indices)
    return resampled(x, place, indices, op.table(shape, np.float32, _table_of, _shares, *axis))


def _table_of(function: Callable[[_Axis], Any], *fields: Any) -> Any:
    """A tape takes an axis's numbers one by one."""
    return function(_Axis(*fields))


def _moves(axis: _Axis) -> bool:
    return bool(np.any(_positions(axis) != np.arange(axis.length)))


def _is_outside(axis: _Axis) -> Table:
    positions = _positions(axis)
    return (positions < 0) | (positions > axis.length - 1)


def _samples(axis: _Axis) -> Table:
    """For each tap and output, the element that it takes, which may lie outside."""
    if axis.options.mode != "nearest":
        radius = _taps(axis) // 2
        return np.floor(_positions(axis)) + np.arange(1 - radius, radius + 1)[:, None]
    rounding = axis.options.nearest_mode or ("floor" if axis.scale >= 1 else "ceil")
    # A position that is a tie but for the rounding of the scale must count as one.
    return _ROUNDINGS[rounding](np.round(_positions(axis), 9))[None]


def _indices(axis: _Axis) -> Table:
    return np.clip(_samples(axis), 0, axis.length - 1)


def _shares(axis: _Axis) -> Table:
    options, samples = axis.options, _samples(axis)
    distances = np.abs(samples - _positions(axis)) * _sharpness(axis)
    if options.mode == "cubic":
        weights = cubic_weights(np, distances, options.cubic_coeff_a)
    else:
        weights = np.maximum(1 - distances, 0)
    if options.exclude_outside:
        weights *= (samples >= 0) & (samples < axis.length)
    return weights / weights.sum(axis=0)  # type: ignore[no-any-return]
