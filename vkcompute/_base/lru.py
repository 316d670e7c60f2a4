"""The bounded cache that every layer uses."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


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
