"""Averages, medians and quantiles."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _array as xp
from .._array.axes import Axes, chosen_axes
from .._array.outputs import stored
from .._array.promotion import as_tensor, filled
from .._array.sorting import at_columns
from .._base.dtypes import float32, int32, is_floating
from .._base.layout import Shape
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, flat, inexact, is_known_false, merged_last

__all__ = [
    "average",
    "median",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "percentile",
    "ptp",
    "quantile",
]

# Where quantile `q` lies among `n` sorted values, in NumPy's or our functions `m`. These follow
# Hyndman and Fan, "Sample quantiles in statistical packages".
_Position = Callable[[Any, Any, Any], Any]
_BETWEEN_VALUES: dict[str, _Position] = {
    "averaged_inverted_cdf": lambda m, q, n: (m.ceil(n * q - 1) + m.floor(n * q)) / 2,
    "hazen": lambda m, q, n: n * q - 0.5,
    "interpolated_inverted_cdf": lambda m, q, n: n * q - 1,
    "linear": lambda m, q, n: (n - 1) * q,
    "median_unbiased": lambda m, q, n: (n + 1 / 3) * q - 2 / 3,
    "midpoint": lambda m, q, n: (m.floor((n - 1) * q) + m.ceil((n - 1) * q)) / 2,
    "normal_unbiased": lambda m, q, n: (n + 1 / 4) * q - 5 / 8,
    "weibull": lambda m, q, n: (n + 1) * q - 1,
}
_AT_VALUES: dict[str, _Position] = {
    "closest_observation": lambda m, q, n: m.round(n * q) - 1,
    "higher": lambda m, q, n: m.ceil((n - 1) * q),
    "inverted_cdf": lambda m, q, n: m.ceil(n * q - 1),
    "lower": lambda m, q, n: m.floor((n - 1) * q),
    "nearest": lambda m, q, n: m.round((n - 1) * q),
}
_METHODS = _BETWEEN_VALUES | _AT_VALUES


@traced
def ptp(
    a: ArrayLike, axis: Axes | None = None, out: Tensor | None = None, keepdims: bool = False
) -> Tensor:
    """The largest value less the smallest."""
    return xp.subtract(xp.max(a, axis, keepdims=keepdims), xp.min(a, axis, keepdims=keepdims), out)


def average(
    a: ArrayLike,
    axis: Axes | None = None,
    weights: ArrayLike = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The weighted mean, and with `returned` the sum of the weights."""
    mean, total = _average(a, axis, weights, keepdims)
    if weights is not None and is_known_false(total != 0):
        raise ZeroDivisionError("average: the weights sum to zero")
    return (mean, total) if returned else mean


@traced
def _average(a: Any, axis: Axes | None, weights: Any, keepdims: bool) -> tuple[Tensor, Tensor]:
    x, dtype = inexact(a)
    axes = chosen_axes(x, axis)
    if weights is None:
        mean = xp.mean(a, axis, keepdims=keepdims)
        return mean, filled(mean.shape, math.prod(x.shape[i] for i in axes), dtype)
    w, weights_dtype = inexact(weights)
    if w.shape != x.shape:
        if axis is None or w.shape != tuple(x.shape[i] for i in axes):
            error = TypeError if axis is None else ValueError
            raise error(f"average: weights of shape {w.shape} do not suit axis {axis} of {x.shape}")
        w = xp.moveaxis(w[(..., *[None] * (x.ndim - w.ndim))], range(w.ndim), axes)
    dtype = xp.result_type(dtype, weights_dtype)
    total = xp.sum(xp.broadcast_to(w, x.shape), axes, keepdims=keepdims)
    mean = xp.sum(x * w, axes, keepdims=keepdims) / total
    return record.cast(mean, dtype), record.cast(total, dtype)


class _Sorted:
    """Inside a traced function: the values over some axes, in order along the last one."""

    def __init__(self, a: ArrayLike, axis: Axes | None, keepdims: bool, skips_nan: bool) -> None:
        x = as_tensor(a)
        axes = chosen_axes(x, axis)
        self.shape = tuple(
            1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes
        )
        self.rows = xp.sort(merged_last(x, axes))
        self.skips_nan = skips_nan and is_floating(x.dtype)
        self.counts: Any = self.rows.shape[-1]
        if self.skips_nan:
            self.counts = xp.sum(~xp.isnan(self.rows), -1, int32, keepdims=True)

    def at(self, columns: Any) -> Tensor:
        """NaN for a row that has no value, or has a NaN that counts."""
        rows, index = self.rows, xp.maximum(as_tensor(columns, int32), 0)
        values = at_columns(
            rows, xp.broadcast_to(index, (*rows.shape[:-1], *(index.shape[-1:] or (1,))))
        )
        if rows.shape[-1] == 0:
            return filled(values.shape, math.nan, inexact(rows)[1])
        if self.skips_nan or not is_floating(rows.dtype):
            return values
        return xp.where(xp.isnan(rows[..., -1:]), math.nan, values)


@traced
def _median(a: Any, axis: Axes | None, keepdims: bool, skips_nan: bool) -> Tensor:
    ordered = _Sorted(a, axis, keepdims, skips_nan)
    (low, dtype), (high, _) = (inexact(ordered.at((ordered.counts - i) // 2)) for i in (1, 0))
    middle = xp.where(low == high, low, low / 2 + high / 2)
    return xp.reshape(record.cast(middle, dtype), ordered.shape)


def median(
    a: ArrayLike,
    axis: Axes | None = None,
    out: Tensor | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    """The middle value over axes, or the mean of the middle two."""
    return stored("median", _median(a, axis, keepdims, False), out)


def nanmedian(
    a: ArrayLike,
    axis: Axes | None = None,
    out: Tensor | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    """`median`, which leaves out NaN."""
    return stored("nanmedian", _median(a, axis, keepdims, True), out)


def _position(m: Any, method: str, q: Any, n: Any) -> Any:
    return m.maximum(m.minimum(_METHODS[method](m, q, n), n - 1), 0)


def _host_positions(method: str, part: int, n: int, *q: float) -> Any:
    """Their whole parts, or their fractions. In a long row, float32 would miss by some places."""
    return np.divmod(_position(np, method, np.array(q), n), 1)[part]


@traced
def _quantiles(
    a: Any, q: Any, q_shape: Shape, axis: Axes | None, method: str, keepdims: bool, skips_nan: bool
) -> Tensor:
    ordered = _Sorted(a, axis, keepdims, skips_nan)
    if isinstance(q, Tensor) or ordered.skips_nan:
        position = _position(xp, method, flat(as_tensor(q, float32)), ordered.counts)
        whole, fraction = xp.minimum(record.cast(position, int32), ordered.counts - 1), position % 1
    else:
        whole, fraction = (
            record.table(
                (len(q),),
                dtype,
                functools.partial(_host_positions, method, part),
                ordered.counts,
                *q,
            )
            for part, dtype in enumerate((int32, float32))
        )
    result = ordered.at(whole)
    if method in _BETWEEN_VALUES:
        (low, dtype), high = inexact(result), inexact(ordered.at(whole + (fraction > 0)))[0]
        gap = high - low
        between = xp.where(fraction < 0.5, low + gap * fraction, high - gap * (1 - fraction))
        result = record.cast(xp.where(low == high, low, between), low.dtype if q_shape else dtype)
    return xp.reshape(xp.moveaxis(result, -1, 0), (*q_shape, *ordered.shape))


def _quantile_function(name: str, whole: int, skips_nan: bool) -> Callable[..., Tensor]:
    def function(
        a: ArrayLike,
        q: ArrayLike,
        axis: Axes | None = None,
        out: Tensor | None = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Tensor:
        if method not in _METHODS:
            raise ValueError(f"{name}: method must be one of {', '.join(_METHODS)}: got {method!r}")
        shares = (q if isinstance(q, Tensor) else np.asarray(q, np.float64)) / whole
        is_valid = (shares >= 0) & (shares <= 1)
        if is_known_false(is_valid) if isinstance(is_valid, Tensor) else not is_valid.all():
            raise ValueError(f"{name}: q must be from 0 to {whole}")
        given = shares if isinstance(q, Tensor) else tuple(shares.reshape(-1).tolist())
        return stored(
            name, _quantiles(a, given, shares.shape, axis, method, keepdims, skips_nan), out
        )

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The values below which `q` in {whole} of the elements lie over axes" + (
        ", leaving out NaN." if skips_nan else "."
    )
    return function


quantile = _quantile_function("quantile", 1, skips_nan=False)
percentile = _quantile_function("percentile", 100, skips_nan=False)
nanquantile = _quantile_function("nanquantile", 1, skips_nan=True)
nanpercentile = _quantile_function("nanpercentile", 100, skips_nan=True)
