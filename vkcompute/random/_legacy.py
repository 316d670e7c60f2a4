"""NumPy's older interface, and the one generator behind the module's own functions."""

from numpy.typing import DTypeLike

from .._base.dtypes import int64
from .._device.device import DeviceLike
from .._tensor.tensor import Tensor
from ._generator import Generator
from ._streams import Parameter, Seed, Size


class RandomState(Generator):
    """A `Generator` that also has the methods of NumPy's class of this name."""

    def seed(self, seed: Seed = None) -> None:
        """Start again from a seed, in functions that are already compiled too."""
        self._seed(seed)

    def rand(self, *shape: int) -> Tensor:
        """`random`, with the sizes as separate arguments."""
        return self.random(shape)

    def randn(self, *shape: int) -> Tensor:
        """`standard_normal`, with the sizes as separate arguments."""
        return self.standard_normal(shape)

    def randint(
        self,
        low: Parameter,
        high: Parameter | None = None,
        size: Size = None,
        dtype: DTypeLike = int64,
        *,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """`integers`."""
        return self.integers(low, high, size, dtype, device=device)

    random_sample = Generator.random
