"""The bounded cache that every layer uses."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")

ALWAYS_KEPT = 2  # however large, so that a loop over them does not make them again and again


class LruCache(OrderedDict[_Key, _Value]):
    """Forgets the entry used longest ago. Safe to share between threads without a lock."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity

    def find(self, key: _Key) -> _Value | None:
        # Taking the entry out and putting it back would let another thread miss it.
        try:
            self.move_to_end(key)
            return self[key]
        except KeyError:
            return None

    def remember(self, key: _Key, value: _Value) -> _Value:
        self[key] = value
        if len(self) > self.capacity:
            self.popitem(last=False)
        return value


class MemoryCache(LruCache[_Key, _Value]):
    """One whose entries may hold device memory, which is bounded too."""

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity)
        self._sizes: dict[_Key, int] = {}

    def charge(self, key: _Key, size: int, budget: int) -> None:
        """Note an entry's bytes. The earliest go while all are over budget, but the last few."""
        sizes = {k: n for k, n in self._sizes.copy().items() if k in self and k != key}
        self._sizes = sizes = sizes | {key: size}
        excess = sum(sizes.values()) - budget
        for earliest in list(sizes)[:-ALWAYS_KEPT]:
            if excess > 0:
                excess -= sizes[earliest]
                self.pop(earliest, None)

    def release(self) -> None:
        """Forget the entries that hold memory."""
        for key in self._sizes.copy():
            self.pop(key, None)
