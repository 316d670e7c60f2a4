"""Covariances, correlations, and the fit of a polynomial."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _array as xp
from .. import linalg
from .._array.complex_numbers import from_parts
from .._array.conversion import is_recorded
from .._array.diagonals import diagonal
from .._array.promotion import as_tensor, promote
from .._base.dtypes import as_dtype, float32, is_complex
from .._base.errors import warn
from .._base.sizes import pinned
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .creation import vander
from .operands import ArrayLike, inexact, is_known_false

__all__ = ["corrcoef", "cov", "polyfit"]


def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike = None,
    aweights: ArrayLike = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The covariances of the rows of `m` and `y`, or without `rowvar` of their columns."""
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"cov: ddof must be an integer: got {ddof}")
    if any(w is not None and is_known_false(~xp.less(w, 0)) for w in (fweights, aweights)):
        raise ValueError("cov: weights cannot be negative")
    if fweights is not None and is_known_false(xp.remainder(fweights, 1) == 0):
        raise TypeError("cov: fweights must be integers")
    return _cov(m, y, rowvar, int(not bias) if ddof is None else ddof, fweights, aweights, dtype)


def _variables(m: ArrayLike, y: ArrayLike, are_rows: bool) -> Tensor:
    """A row for each, in float32 or complex64."""
    blocks = []
    for x in promote(m) if y is None else promote(m, y):
        if x.ndim > 2:
            raise ValueError(f"cov and corrcoef take at most 2 dimensions: got shape {x.shape}")
        blocks.append(xp.reshape(x, (1, x.size)) if x.ndim < 2 else x if are_rows else x.T)
    return inexact(blocks[0] if y is None else xp.concat(blocks))[0]


def _weights(name: str, weights: ArrayLike, count: int) -> Tensor:
    values = as_tensor(1 if weights is None else weights, float32)
    if weights is not None and values.shape != (count,):
        raise RuntimeError(f"cov: {name} must have shape ({count},): got {values.shape}")
    return values


def _centred(rows: Tensor, weights: Tensor | None = None) -> Tensor:
    """The second pass takes out what rounding left of a large mean."""
    for _ in range(2):
        if weights is None:
            rows = rows - xp.mean(rows, 1, keepdims=True)
        else:
            rows = rows - xp.sum(rows * weights, 1, keepdims=True) / xp.sum(weights)
    return rows


def _adjoint(x: Tensor) -> Tensor:
    return (xp.conj(x) if is_complex(x.dtype) else x).T


def _finished(matrix: Tensor, dtype: DTypeLike | None) -> Tensor:
    return xp.squeeze(matrix if dtype is None else record.cast(matrix, as_dtype(dtype)))


@traced
def _cov(
    m: Any, y: Any, rowvar: bool, ddof: int, fweights: Any, aweights: Any, dtype: DTypeLike | None
) -> Tensor:
    rows = _variables(m, y, rowvar)
    count = rows.shape[1]
    if fweights is None and aweights is None:
        weighted = rows = _centred(rows)
        freedom = as_tensor(count - ddof, float32)
    else:
        importance = _weights("aweights", aweights, count)
        weights = _weights("fweights", fweights, count) * importance
        rows, total = _centred(rows, weights), xp.sum(weights)
        weighted, freedom = rows * weights, total - ddof * xp.sum(weights * importance) / total
    return _finished(rows @ _adjoint(weighted) / xp.maximum(freedom, 0), dtype)


@traced
def corrcoef(
    x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Pearson's correlations of the rows of `x` and `y`, or without `rowvar` of their columns."""
    rows = _centred(_variables(x, y, rowvar))
    rows = rows / linalg.vector_norm(rows, axis=1, keepdims=True, ord=math.inf)
    products = rows @ _adjoint(rows)
    squares = xp.real(diagonal(products))
    matrix = products / xp.sqrt(squares[:, None] * squares)
    real, imaginary = (xp.clip(part(matrix), -1, 1) for part in (xp.real, xp.imag))
    return _finished(from_parts(real, imaginary) if is_complex(matrix.dtype) else real, dtype)


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike = None,
    cov: bool | str = False,
) -> Any:
    """The coefficients of the least-squares polynomial, with the highest power first.

    `full` adds the residuals, rank, singular values and `rcond`; or `cov` adds the covariances.
    """
    order, cutoff = operator.index(deg) + 1, rcond or 0.0
    if order < 1:
        raise ValueError(f"polyfit: deg must not be negative: got {deg}")
    coefficients, residuals, rank, more = _fit(x, y, w, order, cutoff, full, cov)
    is_deficient = not is_recorded(rank) and rank.item() < order
    if full:
        return coefficients, residuals[:0] if is_deficient else residuals, rank, more, cutoff
    if is_deficient:
        warn("Polyfit may be poorly conditioned", np.exceptions.RankWarning)
    return (coefficients, more) if cov else coefficients


@traced
def _fit(
    x: Any, y: Any, w: Any, order: int, cutoff: float, full: bool, covariance: bool | str
) -> tuple[Tensor, Tensor, Tensor, Any]:
    (points, _), (values, _), order = inexact(x), inexact(y), pinned(order)
    weights = as_tensor(1.0) if w is None else inexact(w)[0]
    count = points.size
    is_one_each = values.shape[:1] == (count,) and (w is None or weights.shape == (count,))
    if points.ndim != 1 or count == 0 or values.ndim > 2 or not is_one_each:
        raise TypeError(
            "polyfit needs a vector of points, and a value or row and a weight for each: "
            f"x is {points.shape}, y is {values.shape}"
        )

    def design(of_points: Tensor) -> tuple[Tensor, Tensor]:
        powers = vander(of_points, order) * weights[..., None]
        lengths = linalg.vector_norm(powers, axis=0)
        lengths = xp.where(lengths == 0, 1, lengths)
        return powers / lengths, lengths

    # Powers of points far from zero, such as years, are too alike for float32. So the fit is
    # made about their centre, unless the answer would then be another.
    centre, radius = as_tensor(0.0), as_tensor(1.0)
    if count >= order and not cutoff:
        centre = xp.mean(points)
        radius = xp.max(xp.abs(points - centre))
        radius = xp.where(radius == 0, 1, radius)
    matrix, lengths = design((points - centre) / radius)
    expansion = _expansion(centre, radius, order) / lengths
    solution, residuals, rank, _ = linalg.lstsq(matrix, (values.T * weights).T, cutoff)
    more = None
    if full:
        more = linalg.svdvals(design(points)[0])
    elif covariance:
        root = expansion @ linalg.pinv(matrix, cutoff)
        more = (root @ root.T)[(..., *[None] * (values.ndim - 1))]
        if covariance != "unscaled":
            if count <= order:
                raise ValueError("polyfit: scaling the covariances needs more points than deg + 1")
            more = more * (residuals / (count - order))
    return expansion @ solution, residuals, rank, more


def _expansion(centre: Tensor, radius: Tensor, order: int) -> Tensor:
    """The matrix that takes the coefficients in `(x - centre) / radius` to those in `x`."""
    binomials = xp.asarray([[float(math.comb(k, j)) for k in range(order)] for j in range(order)])
    shifts, scales = (vander(v[None], order, True)[0] for v in (-centre / radius, 1 / radius))
    by_difference = record.gather(shifts, [record.coordinates((order, order), (-1, 1))])
    return xp.flip(binomials * by_difference * scales[:, None])
