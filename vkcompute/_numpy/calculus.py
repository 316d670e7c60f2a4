"""Running totals, differences, integrals and interpolation."""

from typing import Any

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .. import _array as xp
from .._array.axes import Axes, chosen_axes
from .._array.conversion import as_argument
from .._array.outputs import stored
from .._array.promotion import as_tensor
from .._base.dtypes import float32, int32
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, along, flat, inexact, vector

__all__ = ["cumprod", "cumsum", "ediff1d", "gradient", "interp", "trapezoid"]


@traced
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Tensor | None = None
) -> Tensor:
    """Running sums along an axis, by default of the flattened `a`."""
    return stored("cumsum", xp.cumulative_sum(flat(a) if axis is None else a, axis, dtype), out)


@traced
def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Tensor | None = None
) -> Tensor:
    """Running products along an axis, by default of the flattened `a`."""
    return stored("cumprod", xp.cumulative_prod(flat(a) if axis is None else a, axis, dtype), out)


@traced
def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> Tensor:
    """The differences of neighbours in the flattened `ary`, between two other runs of values."""
    x = flat(ary)
    pieces = [flat(part) for part in (to_begin, x[1:] - x[:-1], to_end) if part is not None]
    return xp.concat(pieces, out=record.uninitialized((sum(p.size for p in pieces),), x.dtype))


@traced
def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: float = 1.0, axis: int = -1) -> Tensor:
    """The integral along an axis by the trapezoidal rule, over the points `x` or steps of `dx`."""
    heights, dtype = inexact(y)
    axis = normalize_axis_index(axis, heights.ndim)
    widths: Any = dx
    if x is not None:
        points = as_tensor(x)
        from_end = axis - heights.ndim
        widths = _steps(points if points.ndim == 1 else xp.moveaxis(points, from_end, -1))
        dtype = xp.result_type(dtype, points)
    heights = xp.moveaxis(heights, axis, -1)
    return record.cast(xp.sum(widths * (heights[..., 1:] + heights[..., :-1]), -1) / 2, dtype)


def _steps(points: Tensor) -> Tensor:
    """Integers are subtracted before they are rounded, as times and positions can be large."""
    wide = as_tensor(points, "int64") if points.dtype.kind in "biu" else inexact(points)[0]
    return inexact(xp.diff(wide))[0]


@traced
def gradient(
    f: ArrayLike, *varargs: ArrayLike, axis: Axes | None = None, edge_order: int = 1
) -> Any:
    """Central differences along each axis, for a spacing or the coordinates of each."""
    values, dtype = inexact(f)
    axes = chosen_axes(values, axis)
    spacings = [as_tensor(spacing) for spacing in varargs or [1.0]]
    if len(spacings) == 1 and spacings[0].ndim == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: got {len(spacings)} spacings for {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ValueError(f"gradient: edge_order must be 1 or 2: got {edge_order}")
    slopes = tuple(
        record.cast(xp.moveaxis(_slopes(xp.moveaxis(values, a, 0), h, edge_order), 0, a), dtype)
        for a, h in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(f: Tensor, spacing: Tensor, edge_order: int) -> Tensor:
    """Along the first axis: those of the parabola through each point and its neighbours."""
    length = f.shape[0]
    if length <= edge_order:
        raise ValueError(f"gradient: an axis needs {edge_order + 1} or more points: got {length}")
    if spacing.shape not in ((), (length,)):
        raise ValueError(f"gradient: got coordinates of shape {spacing.shape} for {length} points")
    steps = _steps(spacing) if spacing.ndim else xp.broadcast_to(inexact(spacing)[0], length - 1)
    h = along(steps, 0, f.ndim)
    chords, spans = (f[1:] - f[:-1]) / h, h[1:] + h[:-1]
    if spacing.ndim:
        inner = (chords[1:] * h[:-1] + chords[:-1] * h[1:]) / spans
    else:  # so that a point's own value, which may be NaN, plays no part
        inner = (f[2:] - f[:-2]) / spans
    first, last = chords[:1], chords[-1:]
    if edge_order == 2:
        first = first - (chords[1:2] - first) * h[:1] / spans[:1]
        last = last + (last - chords[-2:-1]) * h[-1:] / spans[-1:]
    return xp.concat([first, inner, last])


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: float | None = None,
    right: float | None = None,
    period: float | None = None,
) -> Tensor:
    """At `x`, the straight lines through the values `fp` at the ascending points `xp`."""
    return _interp(as_argument(x), as_argument(xp), as_argument(fp), left, right, period)


@traced
def _interp(
    x: Any, points: Any, values: Any, left: Any, right: Any, period: float | None
) -> Tensor:
    knots, values = vector("interp", points), inexact(vector("interp", values))[0]
    if knots.size != values.size or knots.size == 0:
        raise ValueError(f"interp: got {values.size} values at {knots.size} points")
    x, knots = record.cast(x, float32), record.cast(knots, float32)
    if period is not None:
        if period == 0:
            raise ValueError("interp: the period must not be zero")
        period, left, right = abs(period), None, None
        order = xp.argsort(knots % period)
        x, knots, values = x % period, knots[order] % period, values[order]
        knots = xp.concat([knots[-1:] - period, knots, knots[:1] + period])
        values = xp.concat([values[-1:], values, values[:1]])
    found = record.cast(xp.searchsorted(knots, x, "right"), int32)
    ends = xp.maximum(found - 1, 0), xp.minimum(found, knots.size - 1)
    (x0, x1), (y0, y1) = ([record.gather(z, [end]) for end in ends] for z in (knots, values))
    line = y0 + (y1 - y0) * ((x - x0) / (x1 - x0))
    result = xp.where((x == x0) | (y0 == y1), y0, line)
    if left is not None:
        result = xp.where(x < knots[0], left, result)
    if right is not None:
        result = xp.where(x > knots[-1], right, result)
    return xp.where(xp.isnan(x), x, result)
