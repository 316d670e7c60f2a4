"""`Generator`, and the distributions that the others are made from."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base.dtypes import (
    DType,
    as_dtype,
    bool_,
    float32,
    float_limits,
    int64,
    is_exact,
    uint8,
    uint64,
)
from .._base.layout import ShapeLike
from .._device.device import DeviceLike
from .._tensor.tensor import Tensor
from . import _draws
from ._distributions import Distributions
from ._sampling import Sampling
from ._streams import Parameter, Seed, as_reals, as_size, float_dtype


def default_rng(seed: Seed | Generator = None) -> Generator:
    """A generator with this seed, by default one from the operating system."""
    return seed if isinstance(seed, Generator) else Generator(seed)


class Generator(Distributions, Sampling):
    """Makes random tensors with Philox-4x32-10. Get one from `default_rng`.

    The same seed and calls give the same integers and `random` values on every device. One
    generator that is used on several devices gives each a stream of its own. Inside
    `vkcompute.compile`, each call of the compiled function draws fresh values.

    Parameters broadcast. Those that are tensors are not checked, as that would need a wait.
    """

    def random(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike = float32,
        *,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """Floats spread evenly over `[0, 1)`."""
        return _draws.unit(self._state(device), as_size(size), float_dtype("random", dtype))

    def uniform(
        self,
        low: Parameter = 0.0,
        high: Parameter = 1.0,
        size: ShapeLike | None = None,
        *,
        dtype: DTypeLike = float32,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """Floats spread evenly over `[low, high)`."""
        dtype, start, stop = float_dtype("uniform", dtype), as_reals(low), as_reals(high)
        if not isinstance(start, Tensor) and not isinstance(stop, Tensor):
            largest = float(float_limits(dtype).max)
            fits = (abs(start) <= largest) & (abs(stop) <= largest)
            if not (np.all(fits) and np.all(stop - start <= np.finfo(float32).max)):
                raise OverflowError(f"uniform: the range from {start} to {stop} overflows {dtype}")
            if np.any(start > stop):
                raise ValueError(f"uniform: low must not exceed high: got {start} and {stop}")
        return _draws.uniform(self._state(device, start, stop), start, stop, as_size(size), dtype)

    def standard_normal(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike = float32,
        *,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """Normally distributed floats with mean 0 and standard deviation 1."""
        dtype = float_dtype("standard_normal", dtype)
        return _draws.normal(self._state(device), 0.0, 1.0, as_size(size), dtype)

    def normal(
        self,
        loc: Parameter = 0.0,
        scale: Parameter = 1.0,
        size: ShapeLike | None = None,
        *,
        dtype: DTypeLike = float32,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """Normally distributed floats with mean `loc` and standard deviation `scale`."""
        dtype, mean, deviation = float_dtype("normal", dtype), as_reals(loc), as_reals(scale)
        if not isinstance(deviation, Tensor) and np.any(deviation < 0):
            raise ValueError(f"normal: scale must not be negative: got {deviation}")
        return _draws.normal(
            self._state(device, mean, deviation), mean, deviation, as_size(size), dtype
        )

    def integers(
        self,
        low: Parameter,
        high: Parameter | None = None,
        size: ShapeLike | None = None,
        dtype: DTypeLike = int64,
        endpoint: bool = False,
        *,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """Integers from `low` up to `high`, which is left out unless `endpoint` is set.

        Without `high`, they go from 0 up to `low`. No value's chance is off by more than one part
        in 2**64.
        """
        dtype = as_dtype(dtype)
        if not is_exact(dtype):
            raise TypeError(f"integers makes integers or bools: got dtype {dtype}")
        start, stop = map(_whole_numbers, (0, low) if high is None else (low, high))
        _check_bounds(start, stop, dtype, bool(endpoint))
        state = self._state(device, start, stop)
        return _draws.integers(state, start, stop, as_size(size), dtype, bool(endpoint))

    def bytes(self, length: int) -> bytes:
        """Random bytes, on the host."""
        return self.integers(256, size=length, dtype=uint8).tobytes()

    def spawn(self, n_children: int) -> list[Generator]:
        """Independent generators, which are seeded from this one's next draw."""
        seeds = self.integers(2**64, size=(n_children, 2), dtype=uint64).tolist()
        return list(map(Generator, seeds))

    def __repr__(self) -> str:
        return "Generator(Philox4x32-10)"


def _whole_numbers(bound: Parameter) -> Any:
    """A Python int, an array or a tensor."""
    if isinstance(bound, int | np.integer):
        return int(bound)
    values = bound if isinstance(bound, Tensor) else np.asarray(bound)
    if not is_exact(values.dtype):
        raise TypeError(f"integers takes bounds that are integers: got {values.dtype}")
    return values


def _check_bounds(low: Any, high: Any, dtype: DType, endpoint: bool) -> None:
    least, most = (0, 1) if dtype == bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not isinstance(low, Tensor) and np.any(low < least):
        raise ValueError(f"integers: low is out of bounds for {dtype}: got {low}")
    if not isinstance(high, Tensor) and np.any(high > most + (not endpoint)):
        raise ValueError(f"integers: high is out of bounds for {dtype}: got {high}")
    if isinstance(low, Tensor) or isinstance(high, Tensor):
        return
    if np.any(low > high if endpoint else low >= high):
        raise ValueError(f"integers: there is no value from low {low} up to high {high}")
