"""Evenly spaced values, and grids."""

import functools
import math
import numbers
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import DTypeLike

from ..._base.dtypes import (
    DType,
    bool_,
    complex64,
    float32,
    int64,
    is_complex,
    is_exact,
    uint32,
    uint64,
)
from ..._base.errors import complex_refusal
from ..._base.sizes import as_index, is_tracked
from ..._device.device import DeviceLike
from ..._hooks.index import INDEX_LIMIT
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..._tracing.calls import traced
from ..axes import with_length
from ..complex_numbers import from_parts
from ..conversion import asarray, check_recorded_device, packed
from ..elementwise import floor, where
from ..manipulation import broadcast_to, reshape
from ..promotion import as_operand, as_tensor, common_dtype
from ._filled import dtype_or

__all__ = ["arange", "linspace", "meshgrid"]

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """The values from `start` up to, but not including, `stop`: int64 or float32 by default."""
    start, stop, step = map(_number, (0, start, step) if stop is None else (start, stop, step))
    if step == 0:
        raise ZeroDivisionError("arange: step must not be zero")
    if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
        count, dtype = -((start - stop) // step), dtype_or(dtype, int64)
    elif abs(steps := (stop - start) / step) < math.inf:
        count, dtype = math.ceil(steps), dtype_or(dtype, float32)
    else:
        raise ValueError(f"arange: cannot count from {start} to {stop} in steps of {step}")
    return _arange(start, step, max(count, 0), dtype, device=device)


@traced
def _arange(
    start: float, step: float, count: int, dtype: DType, *, device: DeviceLike | None
) -> Tensor:
    check_recorded_device(device)
    if not is_exact(dtype):
        if abs(step) * (count - 1) > _LARGEST_FLOAT:
            raise OverflowError(f"arange: {count - 1} steps of {step} are too long for float32")
        return record.cast(_ramp(start, step, _counter(count)), dtype)
    if dtype == bool_:
        raise TypeError("arange: the dtype must be numeric: got bool")
    first, stride = math.trunc(start), math.trunc(start + step) - math.trunc(start)  # as in NumPy
    last, limits = first + (count - 1) * stride, np.iinfo(dtype)
    if count and not limits.min <= min(first, last) <= max(first, last) <= limits.max:
        raise OverflowError(f"arange: the values from {first} to {last} do not fit {dtype}")
    word = uint64 if dtype.itemsize == 8 else uint32
    modulus = 1 << 8 * word.itemsize
    values = record.cast(_counter(count), word) * (stride % modulus) + first % modulus
    return record.cast(values, dtype)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`, float32 or complex64 by default.

    Ends that are arrays broadcast, after the new axis. `retstep` asks for the spacing too.
    """
    start, stop = as_operand(start), as_operand(stop)
    has_complex_end = is_complex(common_dtype(start)) or is_complex(common_dtype(stop))
    num, dtype = as_index(num), dtype_or(dtype, complex64 if has_complex_end else float32)
    if num < 0:
        raise ValueError(f"linspace: num must not be negative: got {num}")
    if retstep:
        spacing = (stop - start) / (num - bool(endpoint)) if num > bool(endpoint) else math.nan
        return linspace(start, stop, num, endpoint, dtype=dtype, device=device), spacing
    if getattr(start, "ndim", 0) or getattr(stop, "ndim", 0):
        return asarray(_lines(start, stop, num, num - bool(endpoint), dtype), device=device)
    if is_complex(dtype):
        a, b = complex(start), complex(stop)
        part = functools.partial(linspace, num=num, device=device, endpoint=endpoint)
        return from_parts(part(a.real, b.real), part(a.imag, b.imag))
    if has_complex_end:
        raise complex_refusal(f"linspace in {dtype}")
    start, stop = float(start.real), float(stop.real)
    if not (abs(start) <= _LARGEST_FLOAT and abs(stop) <= _LARGEST_FLOAT):
        raise ValueError(f"linspace: the ends must be finite in float32: got {start} and {stop}")
    if is_exact(dtype):  # a table, as float32 would round some values across a whole number
        return asarray(np.linspace(start, stop, num, endpoint, dtype=dtype), device=device)
    if not endpoint:
        return linspace(start, stop, num + 1, dtype=dtype, device=device)[:-1]
    return _linspace(start, stop, (stop - start) / max(num - 1, 1), num, dtype, device=device)


@traced
def _linspace(
    first: float, last: float, step: float, count: int, dtype: DType, *, device: DeviceLike | None
) -> Tensor:
    """Each half counts from its own end, so that both ends are exact.

    So are their neighbours, one of which is the last value where the endpoint is left out.
    """
    check_recorded_device(device)
    counter = _counter(count)
    rising, falling = (
        where(steps == 1, end + stride, _ramp(end, stride, steps))
        for end, stride, steps in ((first, step, counter), (last, -step, counter[::-1]))
    )
    return record.cast(where(counter < (count + 1) // 2, rising, falling), dtype)


@traced
def _lines(start: Any, stop: Any, count: int, steps: int, dtype: DType) -> Tensor:
    first, last = (
        as_tensor(end, complex64 if is_complex(dtype) else float32) for end in (start, stop)
    )
    counter = _counter(count)[(..., *[None] * max(first.ndim, last.ndim))]
    values = where(counter == max(steps, 1), last, first + counter * (last - first) / max(steps, 1))
    return record.cast(floor(values) if is_exact(dtype) else values, dtype)


@traced
def meshgrid(
    *arrays: Tensor, indexing: Literal["xy", "ij"] = "xy", sparse: bool = False, copy: bool = True
) -> list[Tensor]:
    """Coordinate grids from one vector for each axis. With `"xy"` the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij': got {indexing!r}")
    vectors, axes = [as_tensor(x) for x in arrays], list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [vectors[axis].size for axis in axes]
    grids = [
        reshape(x, with_length((1,) * len(axes), axis, x.size))
        for x, axis in zip(vectors, axes, strict=True)
    ]
    grids = grids if sparse else [broadcast_to(x, shape) for x in grids]
    return list(map(packed, grids)) if copy else grids


def _number(value: object) -> float:
    if isinstance(value, Tensor | np.ndarray | np.generic):
        value = value.item()
    if is_tracked(value):
        return cast(float, value)
    if not isinstance(value, numbers.Real):
        raise TypeError(f"expected a real number: got {type(value).__name__}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def _counter(count: int) -> Tensor:
    if count >= INDEX_LIMIT:
        raise ValueError(f"a range must have fewer than 2**31 values: got {count:,}")
    return record.coordinates((count,), (1,))


def _ramp(start: float, step: float, counter: Tensor) -> Tensor:
    step = min(max(step, -_LARGEST_FLOAT), _LARGEST_FLOAT)  # zero steps of infinity would be NaN
    return record.cast(counter, float32) * (step * 1.0) + start * 1.0
