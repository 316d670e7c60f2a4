"""Vulkan objects that are destroyed once nothing refers to them."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from ..interface import Finalized


class Owner:
    """Destroys the objects that `own` was given, when they are let go or at the latest on closing.

    Whatever uses such an object holds its token: a cache, a plan, a submission in flight.
    """

    def __init__(self) -> None:
        self._destructors: dict[object, Callable[[], Any]] = {}
        self._released: deque[object] = deque()

    def own(self, destroy: Callable[[], Any]) -> object:
        key, token = object(), Finalized()
        self._destructors[key] = destroy
        # A token may go on any thread, in the middle of any call: leave Vulkan to `collect`.
        token.__del__ = partial(self._released.append, key)
        self.collect()
        return token

    def collect(self) -> None:
        while self._released:
            self._destructors.pop(self._released.popleft())()

    def close(self) -> None:
        self._released = deque()
        while self._destructors:
            self._destructors.popitem()[1]()
