"""`vkcompute.float32` and its kin: dtypes that can be called, as NumPy's scalar types can."""

from collections.abc import Callable
from typing import Any

import numpy as np

_OF_THE_DTYPE = (
    *("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__hash__"),
    *("__repr__", "__str__", "__reduce_ex__"),
)


class ScalarType:
    """It passes for its dtype everywhere. It cannot be one, as NumPy's allow no subclass."""

    # As slots, these are the dtype's own methods, so a call's signature hashes as fast with either.
    __slots__ = ("__numpy_dtype__", "_convert", "dtype", *_OF_THE_DTYPE)

    def __init__(self, dtype: np.dtype[Any], convert: Callable[[Any, np.dtype[Any]], Any]) -> None:
        self.dtype = self.__numpy_dtype__ = dtype  # NumPy looks for the second first
        self._convert = convert
        for name in _OF_THE_DTYPE:
            setattr(self, name, getattr(dtype, name))

    def __call__(self, values: Any = 0, /) -> Any:
        """A tensor of this dtype."""
        return self._convert(values, self.dtype)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`, until NumPy 2.6, whose dtypes ask for the real type."""
        return type(self.dtype)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dtype, name)
