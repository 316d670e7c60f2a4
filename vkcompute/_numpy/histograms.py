"""Counting values in bins."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _array as xp
from .._array.compaction import eager_input
from .._array.conversion import as_argument
from .._array.download import download
from .._array.promotion import as_tensor
from .._base.dtypes import float32, int32, int64, is_exact
from .._base.sizes import as_index
from .._hooks.index import INDEX_LIMIT
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, along, beside, counter, flat, inexact, is_known_false, vector
from .statistics import percentile
from .totals import counts, totals
from .views import isscalar

__all__ = ["bincount", "digitize", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]

_Range = tuple[ArrayLike, ArrayLike] | None

# The width of a bin, from the values and their spread.
_WIDTHS: dict[str, Callable[[Tensor, float], float]] = {
    "auto": lambda x, spread: min(
        max(_WIDTHS["fd"](x, spread), _WIDTHS["sqrt"](x, spread) / 2), _WIDTHS["sturges"](x, spread)
    ),
    "fd": lambda x, _: 2 * xp.diff(percentile(x, [25, 75])).item() / math.cbrt(x.size),
    "rice": lambda x, spread: spread / (2 * x.size ** (1 / 3)),
    "scott": lambda x, _: math.cbrt(24 * math.sqrt(math.pi) / x.size) * float(xp.std(x)),
    "sqrt": lambda x, spread: spread / math.sqrt(x.size),
    "sturges": lambda x, spread: spread / (math.log2(x.size) + 1),
}


def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> Tensor:
    """How often each integer from 0 up occurs, or the sum of its weights. Eager-only."""
    labels, bins = eager_input("bincount", x), as_index(minlength)
    if labels.ndim != 1 or bins < 0:
        raise ValueError(
            f"bincount takes a vector, and a minlength of 0 or more: got {labels.shape}, {bins}"
        )
    if labels.size:
        if not is_exact(labels.dtype):
            raise TypeError(f"bincount takes integers: got {labels.dtype}")
        if (largest := _largest_unsigned(labels).item()) >= INDEX_LIMIT:
            raise ValueError("bincount: the values must not be negative, and must be below 2**31")
        bins = max(bins, largest + 1)
    return _bincount(labels, None if weights is None else as_argument(weights), bins)


@traced
def _largest_unsigned(labels: Tensor) -> Tensor:
    """One pass finds the negative ones too."""
    return xp.max(as_tensor(record.cast(labels, int64), "uint64"))


@traced
def _bincount(labels: Tensor, weights: Any, bins: int) -> Tensor:
    if weights is not None and weights.shape != labels.shape:
        raise ValueError(f"bincount: got weights of shape {weights.shape} for {labels.size} values")
    weights = None if weights is None else record.cast(weights, float32)
    return _tallied(record.cast(labels, int32), weights, bins)


def _tallied(positions: Tensor, weights: Tensor | None, bins: int) -> Tensor:
    if weights is None:
        return counts(positions, bins)
    return record.cast(totals(positions, flat(weights)[:, None], bins)[:, 0], weights.dtype)


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Tensor:
    """For each value, the number of its bin among edges that rise or fall."""
    found, is_monotonic = _digitize(as_argument(x), as_argument(bins), bool(right))
    if is_known_false(is_monotonic):
        raise ValueError("digitize: the bins must rise or fall monotonically")
    return found


@traced
def _digitize(x: Any, bins: Any, right: bool) -> tuple[Tensor, Tensor]:
    edges = vector("digitize", bins)
    falls = xp.any(edges[:1] > edges[-1:])
    rising = xp.where(falls, edges[::-1], edges)
    found = xp.searchsorted(rising, x, "left" if right else "right")
    return xp.where(falls, edges.size - found, found), ~xp.any(rising[1:] < rising[:-1])


def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: _Range = None, weights: ArrayLike = None
) -> Tensor:
    """The edges that `histogram` uses."""
    x = xp.asarray(a)
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError("histogram: the number of bins cannot be estimated with weights")
        bins = _estimated_bins(eager_input(f"histogram with bins={bins!r}", x), bins, range)
    if not isscalar(bins):
        _, edges = beside(x, bins)
        if edges.ndim != 1 or edges.size < 2 or is_known_false(edges[:-1] <= edges[1:]):
            raise ValueError("histogram: the edges must be a vector of 2 or more that rise")
        return edges
    if (bins := as_index(bins)) < 1:
        raise ValueError(f"histogram: there must be at least one bin: got {bins}")
    if range is not None and not any(isinstance(end, Tensor) for end in range):
        low, high = map(float, range)
        if not -math.inf < low <= high < math.inf:
            raise ValueError(f"histogram: the range must be finite and rise: got {range}")
        margin = 0.5 * (low == high)
        return beside(x, np.linspace(low - margin, high + margin, bins + 1))[1]
    edges = _even_edges(x, bins, None if range is None else tuple(range))
    if is_known_false(edges[:-1] <= edges[1:]):
        raise ValueError("histogram: the range of the values must be finite, and a given one rise")
    return edges


def _estimated_bins(x: Tensor, rule: str, limits: _Range) -> int:
    if rule not in _WIDTHS:
        raise ValueError(f"histogram: the rules for bins are {', '.join(_WIDTHS)}: got {rule!r}")
    low, high = histogram_bin_edges(x, 1, limits).tolist()
    x = xp.reshape(x, -1) if limits is None else x[(x >= low) & (x <= high)]
    if x.size == 0:
        return 1
    least, most = map(float, download([xp.min(x), xp.max(x)]))
    width = _WIDTHS[rule](x, most - least)
    return math.ceil((high - low) / max(width, is_exact(x.dtype))) if width else 1


@traced
def _even_edges(x: Tensor, bins: int, limits: _Range) -> Tensor:
    ends = limits or ((xp.min(x), xp.max(x)) if x.size else (0, 1))
    low, high = (as_tensor(end, float32) for end in ends)
    margin = xp.where(low == high, 0.5, 0)
    low, high, steps = low - margin, high + margin, record.cast(counter(bins + 1), float32)
    # An edge that is a whole number must not be rounded past the integers that lie on it.
    rises = steps * (high - low) / bins if is_exact(x.dtype) else steps * ((high - low) / bins)
    return xp.where(steps == bins, high, rises + low)


@traced
def _histogram(samples: list[Any], edges: list[Tensor], weights: Any, density: bool) -> Tensor:
    shape = tuple(axis.size - 1 for axis in edges)
    if math.prod(shape) >= INDEX_LIMIT:
        raise ValueError(f"a histogram has fewer than 2**31 bins: got shape {shape}")
    if any(x.shape != samples[0].shape for x in (*samples, weights) if x is not None):
        raise ValueError("histogram: the coordinates and the weights must have one shape")
    positions, is_inside = as_tensor(0, int32), as_tensor(True)
    for x, axis, bins in zip(map(flat, samples), edges, shape, strict=True):
        found = record.cast(xp.searchsorted(axis[1:-1], x, "right"), int32)
        positions, is_inside = (
            positions * bins + found,
            is_inside & (x >= axis[0]) & (x <= axis[-1]),
        )
    result = xp.reshape(
        _tallied(xp.where(is_inside, positions, -1), weights, math.prod(shape)), shape
    )
    if density:
        result = result / xp.sum(result)
        for place, axis in enumerate(edges):
            result = result / along(xp.diff(inexact(axis)[0]), place, len(shape))
    return result


def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: _Range = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[Tensor, Tensor]:
    """The count in each bin, and the bins' edges. Only the last bin includes its right edge."""
    x = xp.asarray(a)
    edges = histogram_bin_edges(x, bins, range, weights)
    weights = None if weights is None else as_argument(weights)
    return _histogram([x], [edges], weights, bool(density)), edges


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[Tensor, list[Tensor]]:
    """`histogram`, as floats, of points: the rows of a matrix, or a list of their coordinates."""
    if getattr(sample, "ndim", 0) == 2:
        sample = xp.asarray(sample).T
    samples = [xp.asarray(sample)] if isscalar(sample[0]) else beside(*sample)
    each = [bins] * len(samples) if isscalar(bins) else list(bins)
    limits = [None] * len(samples) if range is None else list(range)
    if not len(each) == len(limits) == len(samples):
        raise ValueError(
            f"histogramdd: bins and range need an entry for each of {len(samples)} axes"
        )
    edges = list(map(histogram_bin_edges, samples, each, limits))
    weights = None if weights is None else as_argument(weights, float32)
    return xp.asarray(_histogram(samples, edges, weights, bool(density)), float32), edges


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`histogramdd` of two coordinates, and the edges of each."""
    are_shared_edges = not isscalar(bins) and len(bins) > 2
    result, edges = histogramdd(
        beside(x, y), [bins] * 2 if are_shared_edges else bins, range, density, weights
    )
    return result, edges[0], edges[1]
