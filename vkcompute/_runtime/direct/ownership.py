"""Vulkan objects that are destroyed once nothing refers to them."""

from collections import deque
from collections.abc import Callable
from typing import Any


class Owner:
    """Destroys the objects that `own` was given, when they are let go or at the latest on closing.

    Whatever uses such an object holds its token: a cache, a plan, a submission in flight.
    """

    def __init__(self) -> None:
        self._destructors: dict[object, Callable[[], Any]] = {}
        self._released: deque[object] = deque()

    def own(self, destroy: Callable[[], Any]) -> object:
        self.collect()
        key = object()
        self._destructors[key] = destroy
        return _Token(key, self._released)

    def collect(self) -> None:
        while self._released:
            self._destructors.pop(self._released.popleft())()

    def close(self) -> None:
        self._released = deque()
        while self._destructors:
            self._destructors.popitem()[1]()


class _Token:
    __slots__ = ("_key", "_released")

    def __init__(self, key: object, released: deque[object]) -> None:
        self._key = key
        self._released = released

    def __del__(self) -> None:
        # This runs on any thread, in the middle of any call: leave Vulkan to `collect`.
        self._released.append(self._key)
