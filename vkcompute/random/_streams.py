"""A generator's state on each device, and what its methods do with their arguments."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base.dtypes import DType, as_dtype, is_floating, uint64
from .._base.layout import Shape, ShapeLike, as_shape
from .._device.device import Device, DeviceLike, as_device
from .._tensor.tensor import Tensor
from .._tensor.upload import upload
from .._tracing.graph import recording

_DRAWS_PER_DEVICE = 2**48

Parameter = Tensor | ArrayLike
Seed = int | Sequence[int] | np.random.SeedSequence | None
Size = ShapeLike | None

Range = tuple[str, Callable[[Any], Any]]
"""Of a parameter: in words, and as a test."""
REAL: Range = "a number", lambda x: True
POSITIVE: Range = "positive", lambda x: x > 0
NOT_NEGATIVE: Range = "zero or more", lambda x: x >= 0
COUNTABLE: Range = "from 0 to 2**62", lambda x: (x >= 0) & (x <= 2**62)
PROBABILITY: Range = "from 0 to 1", lambda x: (x >= 0) & (x <= 1)
POSSIBLE: Range = "above 0 and at most 1", lambda x: (x > 0) & (x <= 1)


class Streams:
    def __init__(self, seed: Seed = None) -> None:
        self._states: dict[Device, Tensor] = {}
        self._seed(seed)

    def _seed(self, seed: Seed) -> None:
        """States are rewritten in place, as compiled functions hold on to them."""
        if recording.get() is not None:
            raise TypeError(
                "a generator cannot be made or seeded inside vkcompute.compile or `with sketch:`, "
                "as later calls would not seed it again. Make it outside, and use it inside"
            )
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(seed)
        self._key = int(seed.generate_state(1, uint64)[0])
        self._resumed_at: list[int] = []
        """In a copy: the next draw of each stream that no device has taken yet."""
        self._states = {d: x for d, x in self._states.items() if d._runtime.failure is None}
        for stream, state in enumerate(self._states.values()):
            state[...] = np.array([self._key, stream * _DRAWS_PER_DEVICE], uint64)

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


def as_size(size: ShapeLike | None) -> Shape | None:
    return None if size is None else as_shape(size)


def float_dtype(name: str, dtype: DTypeLike) -> DType:
    if not is_floating(as_dtype(dtype)):
        raise TypeError(f"{name} makes float16 or float32: got dtype {as_dtype(dtype)}")
    return as_dtype(dtype)


def as_reals(parameter: Parameter) -> Any:
    """A tensor as it is, and anything else as a NumPy scalar or array."""
    if isinstance(parameter, Tensor):
        return parameter
    return np.asarray(parameter).astype(np.float64, casting="same_kind")[()]


def checked(name: str, parameter: str, given: Parameter, allowed: Range) -> Any:
    """`as_reals`. A tensor is not checked, as that would need a wait."""
    values, (words, holds) = as_reals(given), allowed
    if not isinstance(values, Tensor) and not np.all(holds(values)):
        raise ValueError(f"{name}: {parameter} must be {words}: got {values}")
    return values
