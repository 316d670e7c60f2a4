"""The traces of one signature, which differ in what the function read from outside."""

import functools
import weakref
from collections.abc import Callable, Collection, Iterable
from typing import Any

from .._tensor.tensor import Tensor
from .calls import Trace
from .captures import STATE_ADVICE, warn, watched_trace
from .reads import is_plain
from .watch import Watch

_MOST_VARIANTS = 4  # enough to switch between training and evaluation
_TRACES_BEFORE_WARNING = 8  # in a row


class Variants:
    def __init__(self, mortals: Iterable[Any]) -> None:
        """The traces are dropped when one of the `mortals` dies."""
        self._held: dict[str, list[tuple[Trace, Watch]]] = {"traces": []}
        drop = functools.partial(self._held.pop, "traces")  # built in, so Ctrl-C is not lost in it
        self._watchers = [weakref.ref(x, drop) for x in mortals]
        self._misses = 0

    @property
    def is_dropped(self) -> bool:
        return not self._held

    def find(self) -> Trace | None:
        traces = self._held.get("traces", [])
        for variant in traces:
            if variant[1].is_unchanged():
                if variant is not traces[0]:
                    self._held["traces"] = [variant, *(x for x in traces if x is not variant)]
                self._misses = 0
                return variant[0]
        return None

    def add(self, make: Callable[[], Trace], roots: list[Any], passed: Collection[int]) -> Trace:
        """Trace the function, with the arguments of `watched_trace`."""
        stale = [(x, list(x[1].changes())) for x in self._held.get("traces", [])]
        # A flag or a number may come back. Any other old value would only take up memory.
        kept = [x for x, changes in stale if all(is_plain(old) for _, old in changes)]
        trace, watch, changed = watched_trace(make, roots, passed)
        if not self.is_dropped:
            self._held["traces"] = (kept if changed else [(trace, watch), *kept])[:_MOST_VARIANTS]
        self._misses += 1
        causes = changed or (stale[0][1] if stale else [])
        names = [f"`{name}`" for name, old in causes if type(old) is not Tensor]
        if self._misses == _TRACES_BEFORE_WARNING and names:
            warn(
                f"each call is traced anew, which is slow, because of changes to "
                f"{', '.join(names[:3])}. Pass what changes as an argument, or {STATE_ADVICE}"
            )
        return trace
