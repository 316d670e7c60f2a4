"""Polynomials, as vectors of coefficients with the highest power first."""

from .. import _array as xp
from .. import linalg
from .._array.padding import padded
from .._array.promotion import as_tensor, filled, promote
from .._base.dtypes import is_complex
from .._base.layout import broadcast_shapes
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, beside, counter, inexact, vector
from .signals import convolve
from .views import atleast_1d, trim_zeros

__all__ = [
    "poly",
    "poly1d",
    "polyadd",
    "polyder",
    "polydiv",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "roots",
]

_NEGLIGIBLE = 1e-8  # in a remainder, as in NumPy


@traced
def polyval(p: ArrayLike, x: ArrayLike) -> Tensor:
    """The polynomial's values, by Horner's rule."""
    coefficients, points = as_tensor(p), as_tensor(x)
    dtype = xp.result_type(coefficients, points)
    wide = dtype if dtype.kind in "biu" else inexact(as_tensor(0, dtype))[0].dtype
    total = filled(broadcast_shapes(points.shape, coefficients.shape[1:]), 0, wide)
    for coefficient in record.cast(coefficients, wide):
        total = total * record.cast(points, wide) + coefficient
    return record.cast(total, dtype)


def _aligned(name: str, *polynomials: ArrayLike) -> list[Tensor]:
    vectors = [vector(name, p) for p in polynomials]
    length = max(x.size for x in vectors)
    return [padded(x, [(length - x.size, 0)]) for x in vectors]


@traced
def polyadd(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """The sum of two polynomials."""
    return xp.add(*_aligned("polyadd", a1, a2))


@traced
def polysub(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """The difference of two polynomials."""
    return xp.subtract(*_aligned("polysub", a1, a2))


def polymul(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """The product of two polynomials, without their leading zeros. Eager-only."""
    trimmed = [(trim_zeros(x, "f"), x) for x in map(atleast_1d, beside(a1, a2))]
    first, second = (short if short.size else x[:1] for short, x in trimmed)
    return convolve(first, second)


def polydiv(u: ArrayLike, v: ArrayLike) -> tuple[Tensor, Tensor]:
    """The quotient of two polynomials, and the remainder without its leading zeros. Eager-only."""
    quotient, rest = _long_division(u, v)
    length = trim_zeros(~(abs(rest) <= _NEGLIGIBLE), "f").size
    return quotient, rest[-max(length, 1) :]


@traced
def _long_division(u: ArrayLike, v: ArrayLike) -> tuple[Tensor, Tensor]:
    (rest, dtype), (divisor, _) = map(inexact, promote(vector("polydiv", u), vector("polydiv", v)))
    terms = []
    while rest.size >= divisor.size:
        terms.append(rest[:1] / divisor[0])
        rest = record.pack(rest - padded(terms[-1] * divisor, [(0, rest.size - divisor.size)]))[1:]
    zero = filled((1,), 0, dtype)
    return xp.concat(terms or [zero], dtype=dtype), xp.astype(rest if rest.size else zero, dtype)


def poly(seq_of_zeros: ArrayLike) -> Tensor:
    """The polynomial with these roots, or a matrix's characteristic one. Eager-only."""
    zeros = atleast_1d(seq_of_zeros)
    zeros = linalg.eigvals(zeros) if zeros.ndim == 2 else zeros
    coefficients = _with_roots(zeros)
    are_conjugates = is_complex(zeros.dtype) and xp.all(xp.sort(zeros) == xp.sort(zeros.conj()))
    return coefficients.real.copy() if are_conjugates else coefficients


@traced
def _with_roots(zeros: Tensor) -> Tensor:
    values, dtype = inexact(vector("poly", zeros))
    product = filled((1,), 1, values.dtype)
    for zero in values:
        product = record.pack(padded(product, [(0, 1)]) - zero * padded(product, [(1, 0)]))
    return record.cast(product, dtype)


def _checked_order(name: str, m: int) -> range:
    if m < 0:
        raise ValueError(f"{name}: the order must not be negative: got {m}")
    return range(m)


@traced
def polyder(p: ArrayLike, m: int = 1) -> Tensor:
    """The `m`-th derivative."""
    result = record.copy(vector("polyder", p))
    for _ in _checked_order("polyder", m):
        result = result[:-1] * xp.arange(result.size - 1, 0, -1)
    return result


@traced
def polyint(p: ArrayLike, m: int = 1, k: ArrayLike = None) -> Tensor:
    """The `m`-th antiderivative, with `k` as the constants of integration."""
    result, constants = (
        record.copy(vector("polyint", p)),
        vector("polyint", 0.0 if k is None else k),
    )
    if constants.size != 1 and constants.size < m:
        raise ValueError(f"polyint: k must be one constant, or {m}: got {constants.size}")
    for order in _checked_order("polyint", m):
        constant = constants[order % constants.size, None]
        result = xp.concat([result / (counter(result.size)[::-1] + 1), constant])
    return result


def roots(p: ArrayLike) -> Tensor:
    """The polynomial's roots: the eigenvalues of its companion matrix. Eager-only."""
    given = atleast_1d(p)
    if given.ndim != 1:
        raise ValueError(f"roots takes a vector: got shape {given.shape}")
    leading = trim_zeros(given, "f")
    core = trim_zeros(leading, "b")
    zeros = xp.zeros(leading.size - core.size, device=given.device)
    if core.size < 2:
        return zeros
    matrix, unit = _companion(core)
    return xp.concat([linalg.eigvals(matrix) * unit, zeros])


@traced
def _companion(p: Tensor) -> tuple[Tensor, Tensor]:
    """In a unit near the roots' geometric mean, which balances the matrix, and that unit."""
    coefficients, degree = inexact(p)[0], p.size - 1
    logs = xp.log2(abs(coefficients))
    unit = 2 ** xp.round((logs[-1] - logs[0]) / degree)
    halves = unit ** (counter(p.size)[1:] / 2)  # as a whole power may overflow
    first = -coefficients[1:] / halves / coefficients[0] / halves
    return xp.concat([first[None], xp.eye(degree - 1, degree)]), unit


class poly1d:
    """A polynomial that can be called, as in `poly1d(polyfit(x, y, 2))(x)`. It has no operators."""

    def __init__(self, c_or_r: ArrayLike) -> None:
        given = atleast_1d(c_or_r)
        if given.ndim != 1:
            raise ValueError(f"poly1d takes a vector: got shape {given.shape}")
        trimmed = trim_zeros(given, "f")
        self._coefficients = (
            trimmed if trimmed.size else xp.zeros(1, given.dtype, device=given.device)
        )

    @property
    def coeffs(self) -> Tensor:
        """The coefficients, with the highest power first."""
        return self._coefficients

    @property
    def order(self) -> int:
        """The highest power."""
        return self.coeffs.size - 1

    @property
    def roots(self) -> Tensor:
        """Where it is zero."""
        return roots(self.coeffs)

    def __call__(self, x: ArrayLike) -> Tensor:
        return polyval(self.coeffs, x)

    def deriv(self, m: int = 1) -> "poly1d":
        """The `m`-th derivative."""
        return poly1d(polyder(self.coeffs, m))

    def integ(self, m: int = 1, k: ArrayLike = None) -> "poly1d":
        """The `m`-th antiderivative."""
        return poly1d(polyint(self.coeffs, m, k))

    def __repr__(self) -> str:
        return f"poly1d({self.coeffs})"
