"""Inside a traced function: standard variates, for a distribution's formula to transform."""

import math

from .. import _array as xp
from .._base.dtypes import float32, int64
from .._base.layout import Shape
from .._tensor.tensor import Tensor
from .._tracing import record
from . import _draws


class Variates:
    """Each call draws a new float32 tensor of one shape, or int64 for counts."""

    def __init__(self, state: Tensor, shape: Shape) -> None:
        self._state, self._shape = state, shape

    def _draw(self, name: str, *parameters: Tensor) -> Tensor:
        return _draws.draw(f"op_random_{name}", float32, self._state, self._shape, *parameters)

    def unit(self) -> Tensor:
        return _draws.unit(self._state, self._shape, float32)

    def normal(self) -> Tensor:
        return self._draw("normal")

    def exponential(self) -> Tensor:
        return self._draw("exponential")

    def log_gamma(self, shape: Tensor) -> Tensor:
        return self._draw("log_gamma", shape)

    def gamma(self, shape: Tensor) -> Tensor:
        return xp.exp(self.log_gamma(shape))

    def log_mean_square(self, freedom: Tensor) -> Tensor:
        """Of so many normal values: the logarithm of a chi-square over its degrees of freedom."""
        return self.log_gamma(freedom / 2) - xp.log(freedom / 2)

    def poisson(self, mean: Tensor) -> Tensor:
        return record.cast(mean, int64) + record.cast(self._draw("poisson_offset", mean), int64)

    def binomial(self, n: Tensor, p: Tensor, q: Tensor) -> Tensor:
        """`q` is `1 - p`. The rarer outcome is counted."""
        trials, chance = record.cast(n, float32), xp.minimum(p, q)
        offset = self._draw("binomial_offset", trials, chance)
        rarer = record.cast(trials * chance, int64) + record.cast(offset, int64)
        return xp.where(p <= q, rarer, n - rarer)

    def triangular(self, left: Tensor, mode: Tensor, right: Tensor) -> Tensor:
        u, base = self.unit(), right - left
        rising = left + xp.sqrt(u * base * (mode - left))
        falling = right - xp.sqrt((1 - u) * base * (right - mode))
        return xp.clip(xp.where(u * base < mode - left, rising, falling), left, right)

    def wald(self, mean: Tensor, scale: Tensor) -> Tensor:
        """After Michael, Schucany and Haas. The larger root is the one that does not cancel."""
        y = xp.square(self.normal()) * mean / (2 * scale)
        ratio = 1 + y + xp.sqrt(y * (y + 2))
        return xp.where(self.unit() * (1 + ratio) < 1, mean * ratio, mean / ratio)

    def geometric(self, p: Tensor) -> Tensor:
        trials = xp.ceil(self.exponential() / -xp.log1p(-p))
        return record.cast(xp.clip(trials, 1, math.ldexp(1, 62)), int64)
