"""Traces that serve many signatures, which differ only in sizes, offsets and Python scalars."""

import functools
import itertools
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from .._base.lru import ALWAYS_KEPT, MemoryCache
from .._base.tape import Tape
from .trace import Trace, Tracking
from .trees import Identity
from .variables import Changes, Number, split

Key = tuple[Hashable, ...]
Cache = MemoryCache[Key, Any]
"""By signature, and by the signature of each family, which lacks the numbers."""

_MOST_TRACES = 64  # on one shelf
_FEW_FAMILIES = 4
_MOST_OUTDATED = 3  # enough to switch between training and evaluation


class Shelf:
    """Traces, the last one used first. They go when an object in their signature dies."""

    def __init__(self, key: Key) -> None:
        self._held: dict[None, list[Trace]] = {None: []}
        drop = functools.partial(self._held.pop, None)  # built in, so Ctrl-C is not lost in it
        parts = (part.reference if type(part) is Identity else part for part in key)
        mortals = (part() for part in parts if type(part) is weakref.ref)
        self._watchers = [weakref.ref(x, drop) for x in mortals if x is not None]

    @property
    def traces(self) -> list[Trace]:
        return self._held.get(None, [])

    def find(self, numbers: list[Number] | None = None) -> Trace | None:
        """With `numbers`, the traces are tracked ones, and the result is resized."""
        traces = self._held.get(None) or []
        for trace in traces:
            found = trace if numbers is None else trace.resized(numbers)
            if found is not None and (trace.watch is None or trace.watch.is_unchanged()):
                if trace is not traces[0]:
                    self._arrange([trace, *(x for x in traces if x is not trace)])
                return found
        return None

    def add(self, trace: Trace) -> None:
        outdated = [x for x in self.traces if x.watch and not x.watch.is_unchanged()]
        spared = [x for x in outdated if x.watch.may_hold_again()][:_MOST_OUTDATED]
        traces = [trace, *(x for x in self.traces if x in spared or x not in outdated)]
        sizes = itertools.accumulate(x.plan.own_bytes for x in traces)
        fitting = sum(size <= trace.plan.device._runtime.cache_budget for size in sizes)
        self._arrange(traces[: min(max(fitting, ALWAYS_KEPT), _MOST_TRACES)])

    def _arrange(self, traces: list[Trace]) -> None:
        if self._held:
            self._held[None] = traces


class Family(Shelf):
    """The first call is traced with plain numbers. Those that then change are tracked."""

    def __init__(self, key: Key, changes: Changes) -> None:
        super().__init__(key)
        self._changes = changes
        self.made = 0
        self.refusal: str | None = None
        """Why it is not traced with tracked numbers any more."""

    def trace(self, numbers: list[Number], make: Callable[[Tracking | None], Trace]) -> Trace:
        trace, refusal = None, self.refusal
        if refusal is None and self._changes.note(numbers):
            tape = Tape()
            try:
                general = make((tape, list(self._changes.tracked(tape, numbers))))
            except MemoryError:
                raise
            except Exception as error:  # some C code takes only a true int
                refusal = f"{type(error).__name__}: {error}"
            else:
                trace, refusal = general.resized(numbers), general.refusal
                if trace and not refusal:
                    self.add(general)
        trace = trace or make(None)
        self.refusal, self.made = refusal, self.made + 1
        return trace


def new_trace(
    cache: Cache,
    key: Key,
    make: Callable[[Tracking | None], Trace],
    changes: Callable[[list[Number]], Changes] = Changes,
) -> Trace:
    """For a signature that is not in the cache: from its family's traces, or else made now."""
    family_key, numbers = split(key)
    family: Family = cache.find(family_key) or cache.remember(
        family_key, Family(family_key, changes(numbers))
    )
    if (trace := family.find(numbers)) is None:
        trace = family.trace(numbers, make)
        keep(cache, family_key, family, family.traces)
    return trace


def keep(cache: Cache, key: Key, entry: object, traces: Sequence[Trace]) -> None:
    """Remember an entry, and the device memory that its traces hold."""
    cache.remember(key, entry)
    if size := sum([trace.plan.own_bytes for trace in traces]):
        traces[0].plan.device._runtime.charge(cache, key, size)


def report(*caches: Cache) -> str:
    """How many plans were made, and why one did not serve more calls."""
    groups = [[x for x in list(cache.values()) if type(x) is Family] for cache in caches]
    families = list(itertools.chain(*groups))
    pins = [pin for family in families for trace in family.traces for pin in trace.pins]
    reasons = [f"a size or scalar is pinned by {pin}" for pin in dict.fromkeys(pins)]
    reasons += [f"nothing is tracked, because of {x.refusal}" for x in families if x.refusal]
    if (most := max(map(len, groups), default=0)) > _FEW_FAMILIES:
        reasons.append(f"{most} calls differ in a dtype, a rank, or what is no number")
    count = sum(family.made for family in families)
    return "\n  ".join([f"{count} plan{'s' * (count != 1)}", *reasons])
