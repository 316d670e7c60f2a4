"""`pad`."""

from typing import Any

import numpy as np

from .. import _array as xp
from .._array.axes import slice_along, with_length
from .._array.conversion import as_argument
from .._array.padding import padded
from .._array.promotion import as_tensor
from .._base.dtypes import float32, is_exact
from .._base.sizes import as_index
from .._hooks.index import INDEX_LIMIT
from .._tensor.channels import LOST_SCALES
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, along, counter, inexact
from .statistics import median

__all__ = ["pad"]

_GATHERED = {
    "edge": "replicate",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "wrap": "circular",
}
_STATISTICS: dict[str, Any] = {
    "maximum": xp.max,
    "mean": xp.mean,
    "median": median,
    "minimum": xp.min,
}
_OPTIONS = {
    **dict.fromkeys((*_GATHERED, "empty")),
    **dict.fromkeys(_STATISTICS, "stat_length"),
    "constant": "constant_values",
    "linear_ramp": "end_values",
}


def pad(array: ArrayLike, pad_width: Any, mode: str = "constant", **kwargs: Any) -> Tensor:
    """With margins: one width, a (before, after) pair, or a pair for each axis.

    It has NumPy's modes, and their options `constant_values`, `end_values` and `stat_length`.
    """
    x = as_argument(array)
    if mode not in _OPTIONS:
        raise ValueError(f"pad: mode must be one of {', '.join(_OPTIONS)}: got {mode!r}")
    option = kwargs.pop(_OPTIONS[mode] or "", None)
    if kwargs not in ({}, {"reflect_type": "even"}):
        raise ValueError(f"pad: mode {mode!r} does not take {kwargs}")
    margins = [(as_index(a), as_index(b)) for a, b in _pairs("pad_width", pad_width, x.ndim)]
    result = _pad(x, margins, mode, _pairs(_OPTIONS[mode], option, x.ndim))
    if not (isinstance(x, Tensor) and x._quantization):
        return result
    return result._quantized_like(x) if mode in _GATHERED else result._quantized(LOST_SCALES)


def _pairs(name: str | None, given: Any, rank: int) -> list[tuple[Any, Any]]:
    """(before, after) for each axis, from whatever broadcasts to that."""

    def spread(items: Any, count: int) -> list[Any]:
        is_sequence = isinstance(items, list | tuple) or getattr(items, "ndim", 0) > 0
        listed = list(items) if is_sequence else [items]
        if len(listed) not in (1, count):
            raise ValueError(f"pad: {name} must broadcast to shape ({rank}, 2): got {given}")
        return listed * count if len(listed) == 1 else listed

    given = given.tolist() if isinstance(given, np.ndarray) else given
    is_nested = isinstance(given, list | tuple) and all(np.ndim(item) for item in given)
    rows = spread(given if is_nested or getattr(given, "ndim", 0) == 2 else [given], rank)
    return [tuple(spread(row, 2)) for row in rows]


@traced
def _pad(
    x: Any, margins: list[tuple[int, int]], mode: str, options: list[tuple[Any, Any]]
) -> Tensor:
    for length, margin in zip(x.shape, margins, strict=True):
        if min(margin) < 0 or sum(margin, length) >= INDEX_LIMIT // 2:
            raise ValueError(f"pad: widths must be from 0 to less than 2**30 in all: got {margin}")
        if length == 0 and max(margin) > 0 and mode not in ("constant", "empty"):
            raise ValueError(f"pad: mode {mode!r} cannot extend an empty axis")
    if mode in _GATHERED:
        return padded(x, margins, _GATHERED[mode])
    values = [value for pair in options for value in pair]
    if mode in ("constant", "empty") and all(value is values[0] for value in values):
        return padded(x, margins, value=values[0] if values else None)
    for axis, (widths, option) in enumerate(zip(margins, options, strict=True)):
        if max(widths) > 0:
            before = _margin(x, axis, widths[0], mode, option[0])
            after = _margin(xp.flip(x, axis), axis, widths[1], mode, option[1])
            x = xp.concat([before, x, xp.flip(after, axis)], axis)
    return record.copy(x)


def _margin(x: Tensor, axis: int, width: int, mode: str, option: Any) -> Tensor:
    """What goes before `x` along an axis."""
    if mode in _STATISTICS:
        values = _STATISTICS[mode](slice_along(x, axis, 0, option), axis, keepdims=True)
        values = xp.round(values) if is_exact(x.dtype) else values
    elif mode == "linear_ramp":
        edge, end = inexact(slice_along(x, axis, 0, 1))[0], 0 if option is None else option
        values = (
            end + (edge - end) * along(record.cast(counter(width), float32), axis, x.ndim) / width
        )
        values = xp.floor(values) if is_exact(x.dtype) else values
    else:
        values = option
    return xp.broadcast_to(as_tensor(values, x.dtype), with_length(x.shape, axis, width))
