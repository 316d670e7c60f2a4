"""`Generator`: the checks of its arguments, and its state on each device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base.dtypes import (
    DType,
    as_dtype,
    bool_,
    float32,
    float_limits,
    int64,
    is_exact,
    is_floating,
    uint64,
)
from .._base.layout import Shape, ShapeLike, as_shape
from .._device.device import Device, DeviceLike, as_device
from .._tensor.tensor import Tensor
from .._tensor.upload import upload
from .._tracing.graph import recording
from . import _draws

_DRAWS_PER_DEVICE = 2**48

Parameter = Tensor | ArrayLike


def default_rng(
    seed: int | Sequence[int] | np.random.SeedSequence | Generator | None = None,
) -> Generator:
    """A generator with this seed, by default one from the operating system."""
    return seed if isinstance(seed, Generator) else Generator(seed)


class Generator:
    """Makes random tensors with Philox-4x32-10. Get one from `default_rng`.

    The same seed and calls give the same integers and `random` values on every device. One
    generator that is used on several devices gives each a stream of its own. Inside
    `vkcompute.compile`, each call of the compiled function draws fresh values.

    Parameters broadcast. Those that are tensors are not checked, as that would need a wait.
    """

    def __init__(self, seed: int | Sequence[int] | np.random.SeedSequence | None = None) -> None:
        if recording.get() is not None:
            raise TypeError(
                "a generator cannot be made inside vkcompute.compile or `with sketch:`, as later "
                "calls would not seed it again. Make it outside, and use it inside"
            )
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(seed)
        self._key = int(seed.generate_state(1, uint64)[0])
        self._states: dict[Device, Tensor] = {}
        self._resumed_at: list[int] = []
        """In a copy: the next draw of each stream that no device has taken yet."""

    def random(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike = float32,
        *,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """Floats spread evenly over `[0, 1)`."""
        return _draws.unit(self._state(device), _shape(size), _float_dtype("random", dtype))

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
        dtype, start, stop = _float_dtype("uniform", dtype), _reals(low), _reals(high)
        if not isinstance(start, Tensor) and not isinstance(stop, Tensor):
            largest = float(float_limits(dtype).max)
            fits = (abs(start) <= largest) & (abs(stop) <= largest)
            if not (np.all(fits) and np.all(stop - start <= np.finfo(float32).max)):
                raise OverflowError(f"uniform: the range from {start} to {stop} overflows {dtype}")
            if np.any(start > stop):
                raise ValueError(f"uniform: low must not exceed high: got {start} and {stop}")
        return _draws.uniform(self._state(device, start, stop), start, stop, _shape(size), dtype)

    def standard_normal(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike = float32,
        *,
        device: DeviceLike | None = None,
    ) -> Tensor:
        """Normally distributed floats with mean 0 and standard deviation 1."""
        dtype = _float_dtype("standard_normal", dtype)
        return _draws.normal(self._state(device), 0.0, 1.0, _shape(size), dtype)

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
        dtype, mean, deviation = _float_dtype("normal", dtype), _reals(loc), _reals(scale)
        if not isinstance(deviation, Tensor) and np.any(deviation < 0):
            raise ValueError(f"normal: scale must not be negative: got {deviation}")
        return _draws.normal(
            self._state(device, mean, deviation), mean, deviation, _shape(size), dtype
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
        if is_floating(dtype):
            raise TypeError(f"integers makes integers or bools: got dtype {dtype}")
        start, stop = map(_whole_numbers, (0, low) if high is None else (low, high))
        _check_bounds(start, stop, dtype, bool(endpoint))
        state = self._state(device, start, stop)
        return _draws.integers(state, start, stop, _shape(size), dtype, bool(endpoint))

    def _state(self, device: DeviceLike | None, *parameters: Any) -> Tensor:
        """On the device asked for, or else the one of the parameters or of the compiled call."""
        if device is None:
            users = (*(x for x in parameters if isinstance(x, Tensor)), recording.get())
            device = next((user.device for user in users if user is not None), None)
        device = as_device(device)
        if device not in self._states:
            resumed = self._resumed_at[:1] or [len(self._states) * _DRAWS_PER_DEVICE]
            self._states[device] = upload(np.array([self._key, *resumed], uint64), device)
            del self._resumed_at[:1]
        return self._states[device]

    def __getstate__(self) -> dict[str, Any]:
        positions = [int(state.numpy()[1]) for state in self._states.values()]
        return {"_key": self._key, "_states": {}, "_resumed_at": positions + self._resumed_at}

    def __repr__(self) -> str:
        return "Generator(Philox4x32-10)"


def _shape(size: ShapeLike | None) -> Shape | None:
    return None if size is None else as_shape(size)


def _float_dtype(name: str, dtype: DTypeLike) -> DType:
    if not is_floating(as_dtype(dtype)):
        raise TypeError(f"{name} makes float16 or float32: got dtype {as_dtype(dtype)}")
    return as_dtype(dtype)


def _reals(parameter: Parameter) -> Any:
    """A tensor as it is, and anything else as a NumPy scalar or array."""
    if isinstance(parameter, Tensor):
        return parameter
    return np.asarray(parameter).astype(np.float64, casting="same_kind")[()]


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
