"""Drawing from given elements, and drawing vectors."""

import itertools
import math
from collections.abc import MutableSequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _array as xp
from .. import linalg
from .._array.conversion import as_argument, is_recorded, is_text
from .._array.diagonals import diagonal
from .._array.outputs import stored
from .._array.padding import padded
from .._array.promotion import as_tensor
from .._base.dtypes import bool_, float32, int64, is_exact, uint64
from .._base.errors import warn
from .._base.integers import next_power_of_two
from .._base.layout import Shape
from .._device.device import DeviceLike
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from . import _draws
from ._streams import (
    COUNTABLE,
    NOT_NEGATIVE,
    PROBABILITY,
    Parameter,
    Size,
    Streams,
    as_size,
    checked,
)
from ._variates import Variates

_SUM_TOLERANCE = math.sqrt(np.finfo(float32).eps)
# Of `2 * count + _SPARE_DRAWS` draws from `_SPARSE` times as many values, fewer than `count` are
# distinct less than once in 2**64 times.
_SPARE_DRAWS, _SPARSE = 64, 16


class Sampling(Streams):
    def permutation(
        self, x: Parameter, axis: int = 0, *, device: DeviceLike | None = None
    ) -> Tensor:
        """A copy with the slices along an axis in random order. An integer stands for its range."""
        pool = _pool("permutation", x)
        order = _orders(self._state(device, pool), (_length(pool, axis),))
        return _picked(pool, order, axis)

    def shuffle(self, x: Tensor | MutableSequence[Any], axis: int = 0) -> None:
        """Put the slices of a tensor along an axis, or the items of a list, in random order."""
        if isinstance(x, Tensor):
            normalize_axis_index(axis, x.ndim)
            x[...] = self.permutation(x, axis)
        elif isinstance(x, np.ndarray):
            x[...] = x.take(self.permutation(x.shape[axis]).numpy(), axis)
        else:
            for place, item in enumerate([x[i] for i in self.permutation(len(x)).tolist()]):
                x[place] = item

    def permuted(
        self, x: Parameter, *, axis: int | None = None, out: Tensor | None = None
    ) -> Tensor:
        """A copy with each line along an axis, by default all elements, in an order of its own."""
        values = as_argument(x)
        return _permuted(self._state(None, values), values, axis, out=out)

    def choice(
        self,
        a: Parameter,
        size: Size = None,
        replace: bool = True,
        p: Parameter | None = None,
        axis: int = 0,
        shuffle: bool = True,
        *,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """Slices of `a` along an axis, with the chances `p`. An integer stands for its range."""
        pool, shape = _pool("choice", a), as_size(size) or ()
        length, count = _length(pool, axis), math.prod(shape)
        if count > (math.inf if replace and length else length):
            raise ValueError(f"choice: cannot draw {count} from {length} with replace={replace}")
        chances = None if p is None else checked("choice", "p", p, PROBABILITY)
        if chances is not None and chances.shape != (length,):
            raise ValueError(f"choice: p must have shape ({length},): got {chances.shape}")
        if isinstance(chances, np.ndarray):
            if abs(chances.sum() - 1) > _SUM_TOLERANCE:
                raise ValueError(f"choice: p must sum to 1: got {chances.sum()}")
            if not replace and np.count_nonzero(chances) < count:
                raise ValueError(f"choice: p leaves fewer than {count} to draw from")
        draw = _with_replacement if replace else _without_replacement
        indices = draw(self._state(device, pool, chances), length, shape, chances)
        return _picked(pool, indices, axis)

    def dirichlet(
        self, alpha: Parameter, size: Size = None, *, device: DeviceLike | None = None
    ) -> Tensor:
        """Vectors of shares that sum to 1, from the Dirichlet distribution."""
        weights = checked("dirichlet", "alpha", alpha, NOT_NEGATIVE)
        if weights.ndim != 1:
            raise ValueError(f"dirichlet: alpha must be a vector: got shape {weights.shape}")
        return _dirichlet(self._state(device, weights), weights, as_size(size) or ())

    def multinomial(
        self, n: Parameter, pvals: Parameter, size: Size = None, *, device: DeviceLike | None = None
    ) -> Tensor:
        """How often each outcome occurs in `n` trials. The last has the chance that is left."""
        checked("multinomial", "n", n, COUNTABLE)
        trials = n if isinstance(n, Tensor) else np.asarray(n).astype(int64)[()]
        chances = checked("multinomial", "pvals", pvals, PROBABILITY)
        if chances.ndim == 0 or chances.shape[-1] == 0:
            raise ValueError(f"multinomial: pvals has no outcome: got shape {chances.shape}")
        if not isinstance(chances, Tensor) and np.any(
            chances[..., :-1].sum(-1) > 1 + _SUM_TOLERANCE
        ):
            raise ValueError("multinomial: pvals must not sum to more than 1")
        return _multinomial(self._state(device, trials, chances), trials, chances, as_size(size))

    def multivariate_normal(
        self,
        mean: Parameter,
        cov: Parameter,
        size: Size = None,
        *,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """Normal vectors with this mean and covariance matrix, which may be singular."""
        center, matrix = as_argument(mean), as_argument(cov)
        if center.ndim != 1 or matrix.shape != center.shape * 2:
            raise ValueError(
                f"multivariate_normal takes a vector and a square matrix of its size: got shapes "
                f"{center.shape} and {matrix.shape}"
            )
        state = self._state(device, center, matrix)
        factor, is_valid = _covariance_factor(state, matrix)
        if not isinstance(matrix, Tensor) and not is_recorded(is_valid) and not is_valid:
            warn("multivariate_normal: cov is not symmetric positive-semidefinite", RuntimeWarning)
        return _multivariate_normal(state, center, factor, as_size(size) or ())


def _pool(name: str, a: Parameter) -> Any:
    """What is drawn from, or the length of the range that is."""
    pool = a if isinstance(a, int) else np.asarray(a) if is_text(a) else as_argument(a)
    if not isinstance(pool, int) and pool.ndim:
        return pool
    if not (isinstance(pool, int) or is_exact(pool.dtype)) or pool < 0:
        raise ValueError(f"{name} takes elements, or their number: got {a!r}")
    return pool if isinstance(pool, int) else int(pool)


def _picked(pool: Any, indices: Tensor, axis: int) -> Tensor:
    if is_text(pool):
        return pool.take(indices.numpy(), axis)  # type: ignore[no-any-return]
    return indices if isinstance(pool, int) else xp.take(pool, indices, axis)


def _length(pool: Any, axis: int) -> int:
    return pool if isinstance(pool, int) else pool.shape[normalize_axis_index(axis, pool.ndim)]


def _below(state: Tensor, stop: Any, shape: Shape) -> Tensor:
    return _draws.integers(state, 0, stop, shape, int64, False)


@traced
def _orders(state: Tensor, shape: Shape) -> Tensor:
    """A random order for each row. Keys of 64 bits are all but never equal."""
    return xp.argsort(_draws.integers(state, 0, 2**64 - 1, shape, uint64, True))


@traced
def _permuted(state: Tensor, x: Any, axis: int | None, *, out: Tensor | None) -> Tensor:
    rows = xp.reshape(x, -1) if axis is None else xp.moveaxis(x, axis, -1)
    rows = xp.take_along_axis(rows, _orders(state, rows.shape))
    return stored(
        "permuted", xp.reshape(rows, x.shape) if axis is None else xp.moveaxis(rows, -1, axis), out
    )


@traced
def _with_replacement(state: Tensor, length: int, shape: Shape, chances: Any) -> Tensor:
    if chances is None:
        return _below(state, length, shape)
    # Running sums in float32 would swallow small chances.
    shares = as_tensor(chances, float32)
    ends = xp.cumulative_sum(record.cast(shares / xp.sum(shares) * 2.0**62, int64))
    return xp.searchsorted(ends[:-1], _below(state, ends[-1], shape), "right")


@traced
def _without_replacement(state: Tensor, length: int, shape: Shape, chances: Any) -> Tensor:
    count = math.prod(shape)
    if chances is not None:  # the first to ring of clocks with those rates
        times = xp.log(Variates(state, (length,)).exponential()) - xp.log(
            as_tensor(chances, float32)
        )
        chosen = xp.argsort(times)
    elif length < _SPARSE * (2 * count + _SPARE_DRAWS):
        chosen = _orders(state, (length,))
    else:
        drawn = _below(state, length, (2 * count + _SPARE_DRAWS,))
        order = xp.argsort(drawn)
        is_repeat = xp.zeros(drawn.shape, bool_)
        is_repeat[order[1:]] = drawn[order[1:]] == drawn[order[:-1]]
        chosen = drawn[xp.argsort(is_repeat)]
    return xp.reshape(chosen[:count], shape, copy=True)


@traced
def _dirichlet(state: Tensor, alpha: Any, size: Shape) -> Tensor:
    logs = Variates(state, (*size, alpha.size)).log_gamma(as_tensor(alpha, float32))
    gammas = xp.exp(logs - xp.max(logs, -1, keepdims=True))
    return gammas / xp.sum(gammas, -1, keepdims=True)


@traced
def _multinomial(state: Tensor, n: Any, pvals: Any, size: Shape | None) -> Tensor:
    """The trials are split between two halves of the outcomes, and so on down."""
    given, outcomes = as_tensor(pvals, float32)[..., :-1], pvals.shape[-1]
    chances = xp.concat([given, xp.maximum(1 - xp.sum(given, -1, keepdims=True), 0)], -1)
    spare = next_power_of_two(outcomes) - outcomes
    levels = [padded(chances, [(0, 0)] * (chances.ndim - 1) + [(0, spare)])]
    while levels[-1].shape[-1] > 1:
        levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
    shape = _draws.shape_for(size, as_tensor(n), chances[..., 0])
    counts = xp.broadcast_to(as_tensor(n, int64), shape)[..., None]
    for halves, wholes in reversed([*itertools.pairwise(levels)]):
        p, q = (xp.where(wholes > 0, halves[..., side::2] / wholes, side) for side in range(2))
        first = Variates(state, counts.shape).binomial(counts, p, q)
        counts = xp.concat([first[..., None], (counts - first)[..., None]], -1)
        counts = xp.reshape(counts, (*shape, halves.shape[-1]))
    return record.copy(counts[..., :outcomes])


@traced
def _covariance_factor(state: Tensor, cov: Any) -> tuple[Tensor, Tensor]:
    """And whether it is one. It is found for the correlations, so that small variances count."""
    matrix = as_tensor(cov, float32)
    deviations = xp.sqrt(abs(diagonal(matrix)))
    units = xp.where(deviations > 0, deviations, 1)
    correlations = matrix / units / units[:, None]
    values, vectors = linalg.eigh(correlations)
    is_needed = values > values[-1:] * (matrix.shape[0] * float(np.finfo(float32).eps))
    factor = vectors * xp.sqrt(xp.where(is_needed, values, 0))
    is_valid = xp.all(abs(factor @ factor.T - correlations) < _SUM_TOLERANCE)
    return factor * deviations[:, None], is_valid


@traced
def _multivariate_normal(state: Tensor, mean: Any, factor: Tensor, size: Shape) -> Tensor:
    return as_tensor(mean, float32) + Variates(state, (*size, mean.size)).normal() @ factor.T
