"""New tensors."""

import math
import numbers
import operator
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from .._device import DeviceLike, as_device
from .._dtypes import DType, as_dtype, float32, int64, uint32, uint64
from .._fusion import record
from .._fusion.graph import recording
from .._fusion.tracing import traced
from .._kernels.index import INDEX_LIMIT
from .._layout import Layout, Shape, ShapeLike, as_shape, check_rank
from .._tensor import Symbolic, Tensor
from .._tensor_info import TensorInfo
from .conversion import asarray, check_recorded_device, packed
from .elementwise import where
from .manipulation import broadcast_to, reshape
from .promotion import Scalar, as_tensor

__all__ = [
    "allocate",
    "arange",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def allocate(info: TensorInfo, device: DeviceLike | None = None) -> Tensor:
    """A tensor as `info` describes it, padding included. Its values are unspecified."""
    if not isinstance(info, TensorInfo):
        raise TypeError(f"allocate takes a TensorInfo: got {type(info).__name__}")
    check_rank(info.shape)
    dtype = as_dtype(info.dtype)
    size = math.prod(info.shape[:-1]) * (math.prod(info.shape[-1:]) + info.padding)
    if recording.get() is not None:
        check_recorded_device(device)
        storage = record.uninitialized((size,), dtype)._storage
    else:
        storage = as_device(device)._allocate(size * dtype.itemsize)
    described = info if info.padding or info.quantization else None
    return Tensor._create(storage, Layout.contiguous(info.shape, info.padding), dtype, described)


def empty(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor with unspecified values, float32 by default."""
    return allocate(TensorInfo(shape, _dtype_or(dtype, float32)), device)


def full(
    shape: ShapeLike,
    fill_value: Scalar,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of one value."""
    if isinstance(fill_value, Tensor) and device is not None:
        fill_value = fill_value.to_device(device)
    return _full(as_shape(shape), fill_value, dtype, device=device)


@traced
def _full(
    shape: Shape, value: Scalar, dtype: DTypeLike | None, *, device: DeviceLike | None
) -> Tensor:
    check_recorded_device(device)
    filling = as_tensor(value, None if dtype is None else as_dtype(dtype))
    return record.copy(broadcast_to(filling, shape))


def zeros(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of zeros, float32 by default."""
    return full(shape, 0, _dtype_or(dtype, float32), device=device)


def ones(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of ones, float32 by default."""
    return full(shape, 1, _dtype_or(dtype, float32), device=device)


def empty_like(
    x: Tensor, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor with the shape, dtype and device of `x`, and unspecified values."""
    x = asarray(x)
    if isinstance(x._storage, Symbolic):
        return zeros_like(x, dtype, device=device)
    return empty(x.shape, _dtype_or(dtype, x.dtype), device=x.device if device is None else device)


def full_like(
    x: Tensor,
    /,
    fill_value: Scalar,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of one value, with the shape, dtype and device of `x`."""
    x = asarray(x)
    dtype = _dtype_or(dtype, x.dtype)
    if device is None or isinstance(x._storage, Symbolic):
        return _full_beside(x, fill_value, dtype, device)
    return full(x.shape, fill_value, dtype, device=device)


@traced
def _full_beside(x: Tensor, value: Scalar, dtype: DType, device: DeviceLike | None) -> Tensor:
    """As an argument, `x` brings along its device, or the sketch that it belongs to."""
    return full(x.shape, value, dtype, device=device)


def zeros_like(
    x: Tensor, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of zeros, with the shape, dtype and device of `x`."""
    return full_like(x, 0, dtype, device=device)


def ones_like(
    x: Tensor, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of ones, with the shape, dtype and device of `x`."""
    return full_like(x, 1, dtype, device=device)


def arange(
    start: float,
    /,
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
        count, dtype = -((start - stop) // step), _dtype_or(dtype, int64)
    elif math.isfinite(steps := (stop - start) / step):
        count, dtype = math.ceil(steps), _dtype_or(dtype, float32)
    else:
        raise ValueError(f"arange: cannot count from {start} to {stop} in steps of {step}")
    return _arange(start, step, max(count, 0), dtype, device=device)


@traced
def _arange(
    start: float, step: float, count: int, dtype: DType, *, device: DeviceLike | None
) -> Tensor:
    check_recorded_device(device)
    if dtype.kind == "f":
        if abs(step) * (count - 1) > _LARGEST_FLOAT:
            raise OverflowError(f"arange: {count - 1} steps of {step} are too long for float32")
        return record.cast(_ramp(start, step, _counter(count)), dtype)
    if dtype.kind == "b":
        raise TypeError("arange: the dtype must be numeric: got bool")
    first, stride = int(start), int(start + step) - int(start)  # NumPy's rule for fractions
    last, limits = first + (count - 1) * stride, np.iinfo(dtype)
    if count and not limits.min <= min(first, last) <= max(first, last) <= limits.max:
        raise OverflowError(f"arange: the values from {first} to {last} do not fit {dtype}")
    word = uint64 if dtype.itemsize == 8 else uint32
    modulus = 1 << 8 * word.itemsize
    values = record.cast(_counter(count), word) * (stride % modulus) + first % modulus
    return record.cast(values, dtype)


def linspace(
    start: float,
    stop: float,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, float32 by default."""
    num, dtype = operator.index(num), _dtype_or(dtype, float32)
    if num < 0:
        raise ValueError(f"linspace: num must not be negative: got {num}")
    if dtype.kind != "f":
        raise TypeError(f"linspace: the dtype must be float16 or float32: got {dtype}")
    start, stop = float(start), float(stop)
    if not (abs(start) <= _LARGEST_FLOAT and abs(stop) <= _LARGEST_FLOAT):
        raise ValueError(f"linspace: the ends must be finite in float32: got {start} and {stop}")
    step = (stop - start) / max(num - bool(endpoint), 1)
    return _linspace(start, stop if endpoint else stop - step, step, num, dtype, device=device)


@traced
def _linspace(
    first: float, last: float, step: float, count: int, dtype: DType, *, device: DeviceLike | None
) -> Tensor:
    """Each half counts from its own end, so that both ends are exact."""
    check_recorded_device(device)
    counter = _counter(count)
    rising, falling = _ramp(first, step, counter), _ramp(last, -step, counter[::-1])
    return record.cast(where(counter < (count + 1) // 2, rising, falling), dtype)


@traced
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A matrix with ones on diagonal `k` and zeros elsewhere, float32 by default."""
    check_recorded_device(device)
    shape = as_shape((n_rows, n_rows if n_cols is None else n_cols))
    return record.cast(_past_diagonal(shape, k) == 0, _dtype_or(dtype, float32))


@traced
def tril(x: Tensor, /, k: int = 0) -> Tensor:
    """Each matrix of `x`, with zeros above diagonal `k`."""
    x = asarray(x)
    return where(_past_diagonal(x.shape, k) <= 0, x, record.constant(0, x.dtype))


@traced
def triu(x: Tensor, /, k: int = 0) -> Tensor:
    """Each matrix of `x`, with zeros below diagonal `k`."""
    x = asarray(x)
    return where(_past_diagonal(x.shape, k) >= 0, x, record.constant(0, x.dtype))


@traced
def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> list[Tensor]:
    """Coordinate grids from one vector for each axis. With `"xy"` the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij': got {indexing!r}")
    vectors, axes = [asarray(x) for x in arrays], list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [vectors[axis].size for axis in axes]
    return [
        packed(broadcast_to(reshape(x, [x.size] + [1] * (len(axes) - axis - 1)), shape))
        for x, axis in zip(vectors, axes, strict=True)
    ]


def _dtype_or(dtype: DTypeLike | None, default: DType) -> DType:
    return default if dtype is None else as_dtype(dtype)


def _number(value: object) -> float:
    if isinstance(value, Tensor | np.ndarray):
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise TypeError(f"expected a real number: got {type(value).__name__}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def _counter(count: int) -> Tensor:
    if count >= INDEX_LIMIT:
        raise ValueError(f"a range must have fewer than 2**31 values: got {count:,}")
    return record.coordinates((count,), (1,))


def _ramp(start: float, step: float, counter: Tensor) -> Tensor:
    step = min(max(step, -_LARGEST_FLOAT), _LARGEST_FLOAT)  # zero steps of infinity would be NaN
    return record.cast(counter, float32) * float(step) + float(start)


def _past_diagonal(shape: Shape, k: int) -> Tensor:
    """For each element of a matrix, how many columns it lies to the right of diagonal `k`."""
    if len(shape) < 2:
        raise ValueError(f"a diagonal needs at least 2 dimensions: got shape {shape}")
    rows, columns = shape[-2:]
    if rows + columns >= INDEX_LIMIT:
        raise ValueError(f"rows and columns together must be fewer than 2**31: got shape {shape}")
    return record.coordinates(
        (rows, columns), (-1, 1), -min(max(operator.index(k), -rows), columns)
    )
