"""The distributions that are a formula of standard variates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _array as xp
from .._array.promotion import as_tensor
from .._base.dtypes import DType, float32, int64
from .._base.layout import Shape
from .._device.device import DeviceLike
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._draws import shape_for
from ._streams import (
    COUNTABLE,
    NOT_NEGATIVE,
    POSITIVE,
    POSSIBLE,
    PROBABILITY,
    REAL,
    Parameter,
    Range,
    Size,
    Streams,
    as_reals,
    as_size,
    checked,
    float_dtype,
)
from ._variates import Variates

_FORMULAS: dict[str, Callable[..., Tensor]] = {
    "beta": lambda v, a, b: 1 / (1 + xp.exp(v.log_gamma(b) - v.log_gamma(a))),
    "chisquare": lambda v, df: 2 * v.gamma(df / 2),
    "exponential": lambda v, scale: scale * v.exponential(),
    "f": lambda v, dfnum, dfden: xp.exp(v.log_mean_square(dfnum) - v.log_mean_square(dfden)),
    "gamma": lambda v, shape, scale: scale * v.gamma(shape),
    "geometric": lambda v, p: v.geometric(p),
    "gumbel": lambda v, loc, scale: loc - scale * xp.log(v.exponential()),
    "laplace": lambda v, loc, scale: loc + scale * (v.exponential() - v.exponential()),
    "logistic": lambda v, loc, scale: loc + scale * xp.log(xp.expm1(v.exponential())),
    "lognormal": lambda v, mean, sigma: xp.exp(mean + sigma * v.normal()),
    "negative_binomial": lambda v, n, p: v.poisson(v.gamma(n) * (1 - p) / p),
    "pareto": lambda v, a: xp.expm1(v.exponential() / a),
    "poisson": lambda v, lam: v.poisson(lam),
    "power": lambda v, a: xp.exp(-v.exponential() / a),
    "rayleigh": lambda v, scale: scale * xp.sqrt(2 * v.exponential()),
    "standard_cauchy": lambda v: v.normal() / v.normal(),
    "standard_exponential": lambda v: v.exponential(),
    "standard_gamma": lambda v, shape: v.gamma(shape),
    "standard_t": lambda v, df: v.normal() * xp.exp(-v.log_mean_square(df) / 2),
    "wald": lambda v, mean, scale: v.wald(mean, scale),
    "weibull": lambda v, a: xp.where(a == 0, 0, v.exponential() ** (1 / a)),
    "triangular": Variates.triangular,
}
_COUNTING = ("geometric", "negative_binomial", "poisson")


@traced
def _transformed(name: str, state: Tensor, size: Shape | None, dtype: DType, *given: Any) -> Tensor:
    parameters = [as_tensor(x, float32) for x in given]
    variates = Variates(state, shape_for(size, *parameters))
    return record.cast(_FORMULAS[name](variates, *parameters), dtype)


@traced
def _binomial(state: Tensor, size: Shape | None, n: Any, p: Any, q: Any) -> Tensor:
    parameters = as_tensor(n, int64), as_tensor(p, float32), as_tensor(q, float32)
    return Variates(state, shape_for(size, *parameters)).binomial(*parameters)


class Distributions(Streams):
    """The options of each method are `device`, and `dtype` for those that make floats."""

    def _sample(
        self, name: str, size: Size, options: dict[str, Any], **parameters: tuple[Parameter, Range]
    ) -> Tensor:
        device = options.pop("device", None)
        dtype = int64 if name in _COUNTING else float_dtype(name, options.pop("dtype", float32))
        if options:
            raise TypeError(f"{name} has no option {', '.join(options)}")
        values = [checked(name, key, *given) for key, given in parameters.items()]
        return _transformed(name, self._state(device, *values), as_size(size), dtype, *values)

    def beta(self, a: Parameter, b: Parameter, size: Size = None, **options: Any) -> Tensor:
        """The beta distribution, on `[0, 1]`."""
        return self._sample("beta", size, options, a=(a, POSITIVE), b=(b, POSITIVE))

    def chisquare(self, df: Parameter, size: Size = None, **options: Any) -> Tensor:
        """Sums of the squares of `df` standard normal values."""
        return self._sample("chisquare", size, options, df=(df, POSITIVE))

    def exponential(self, scale: Parameter = 1.0, size: Size = None, **options: Any) -> Tensor:
        """The exponential distribution with mean `scale`."""
        return self._sample("exponential", size, options, scale=(scale, NOT_NEGATIVE))

    def f(self, dfnum: Parameter, dfden: Parameter, size: Size = None, **options: Any) -> Tensor:
        """Fisher's F distribution."""
        return self._sample("f", size, options, dfnum=(dfnum, POSITIVE), dfden=(dfden, POSITIVE))

    def gamma(
        self, shape: Parameter, scale: Parameter = 1.0, size: Size = None, **options: Any
    ) -> Tensor:
        """The gamma distribution."""
        return self._sample(
            "gamma", size, options, shape=(shape, NOT_NEGATIVE), scale=(scale, NOT_NEGATIVE)
        )

    def geometric(self, p: Parameter, size: Size = None, **options: Any) -> Tensor:
        """How many trials with chance `p` the first success takes."""
        return self._sample("geometric", size, options, p=(p, POSSIBLE))

    def gumbel(
        self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None, **options: Any
    ) -> Tensor:
        """The Gumbel distribution, of largest values."""
        return self._sample("gumbel", size, options, loc=(loc, REAL), scale=(scale, NOT_NEGATIVE))

    def laplace(
        self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None, **options: Any
    ) -> Tensor:
        """The Laplace, or double exponential, distribution."""
        return self._sample("laplace", size, options, loc=(loc, REAL), scale=(scale, NOT_NEGATIVE))

    def logistic(
        self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None, **options: Any
    ) -> Tensor:
        """The logistic distribution."""
        return self._sample("logistic", size, options, loc=(loc, REAL), scale=(scale, NOT_NEGATIVE))

    def lognormal(
        self, mean: Parameter = 0.0, sigma: Parameter = 1.0, size: Size = None, **options: Any
    ) -> Tensor:
        """Values whose logarithms are normal, with this mean and standard deviation."""
        return self._sample(
            "lognormal", size, options, mean=(mean, REAL), sigma=(sigma, NOT_NEGATIVE)
        )

    def negative_binomial(
        self, n: Parameter, p: Parameter, size: Size = None, **options: Any
    ) -> Tensor:
        """How many trials with chance `p` fail before `n` succeed."""
        return self._sample("negative_binomial", size, options, n=(n, POSITIVE), p=(p, POSSIBLE))

    def pareto(self, a: Parameter, size: Size = None, **options: Any) -> Tensor:
        """The Pareto II, or Lomax, distribution."""
        return self._sample("pareto", size, options, a=(a, POSITIVE))

    def poisson(self, lam: Parameter = 1.0, size: Size = None, **options: Any) -> Tensor:
        """The Poisson distribution with mean `lam`."""
        return self._sample("poisson", size, options, lam=(lam, COUNTABLE))

    def power(self, a: Parameter, size: Size = None, **options: Any) -> Tensor:
        """The density `a * x**(a - 1)` on `[0, 1]`."""
        return self._sample("power", size, options, a=(a, POSITIVE))

    def rayleigh(self, scale: Parameter = 1.0, size: Size = None, **options: Any) -> Tensor:
        """The Rayleigh distribution."""
        return self._sample("rayleigh", size, options, scale=(scale, NOT_NEGATIVE))

    def standard_cauchy(self, size: Size = None, **options: Any) -> Tensor:
        """The Cauchy distribution around 0."""
        return self._sample("standard_cauchy", size, options)

    def standard_exponential(self, size: Size = None, **options: Any) -> Tensor:
        """The exponential distribution with mean 1."""
        return self._sample("standard_exponential", size, options)

    def standard_gamma(self, shape: Parameter, size: Size = None, **options: Any) -> Tensor:
        """The gamma distribution with scale 1."""
        return self._sample("standard_gamma", size, options, shape=(shape, NOT_NEGATIVE))

    def standard_t(self, df: Parameter, size: Size = None, **options: Any) -> Tensor:
        """Student's t distribution."""
        return self._sample("standard_t", size, options, df=(df, POSITIVE))

    def wald(self, mean: Parameter, scale: Parameter, size: Size = None, **options: Any) -> Tensor:
        """The inverse Gaussian distribution."""
        return self._sample("wald", size, options, mean=(mean, POSITIVE), scale=(scale, POSITIVE))

    def weibull(self, a: Parameter, size: Size = None, **options: Any) -> Tensor:
        """The Weibull distribution with scale 1."""
        return self._sample("weibull", size, options, a=(a, NOT_NEGATIVE))

    def triangular(
        self, left: Parameter, mode: Parameter, right: Parameter, size: Size = None, **options: Any
    ) -> Tensor:
        """The density that rises in a line from `left` to `mode`, and falls to `right`."""
        a, b, c = corners = as_reals(left), as_reals(mode), as_reals(right)
        is_known = not any(isinstance(x, Tensor) for x in corners)
        if is_known and not np.all((a <= b) & (b <= c) & (a < c)):
            raise ValueError(f"triangular: left, mode and right must rise: got {a}, {b} and {c}")
        return self._sample(
            "triangular", size, options, left=(a, REAL), mode=(b, REAL), right=(c, REAL)
        )

    def binomial(
        self, n: Parameter, p: Parameter, size: Size = None, *, device: DeviceLike | None = None
    ) -> Tensor:
        """How many of `n` trials with chance `p` succeed."""
        checked("binomial", "n", n, COUNTABLE)
        trials = n if isinstance(n, Tensor) else np.asarray(n).astype(int64)[()]
        chance = checked("binomial", "p", p, PROBABILITY)
        return _binomial(
            self._state(device, trials, chance), as_size(size), trials, chance, 1 - chance
        )
