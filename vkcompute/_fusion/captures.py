"""The state outside a compiled function: names that lead it to tensors, and that may be rebound."""

import operator
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import FunctionType
from typing import Any

from .._device import Storage
from .._tensor import Symbolic, Tensor, inspected
from .graph import Graph, Variable
from .references import UNBOUND, Link, references
from .tracing import Trace
from .trees import leaves

# A search must end soon even if the function can reach a data set.
_MOST_LINKS = 100_000
_SPARE_LINKS = 10_000  # once every wanted tensor is found, for other paths to them


class Captures:
    """The globals, closure variables, attributes and items that lead to a trace's tensors."""

    def __init__(self, links: list[Link]) -> None:
        self._containers = [link.container for link in links]
        self._keys = [link.key for link in links]
        self._values = [link.value for link in links]

    def are_unchanged(self) -> bool:
        if not self._values:
            return True
        try:
            found = map(operator.getitem, self._containers, self._keys)
            return all(map(operator.is_, found, self._values))
        except UNBOUND:
            return False


class _Search:
    """What can be reached from some roots, nearest first."""

    def __init__(self, roots: Iterable[Any], wanted: Iterable[Storage] = ()) -> None:
        reached = list(roots)
        self.referrers: dict[int, list[tuple[Any, Link | None]]] = {id(x): [] for x in reached}
        """By an object's id: the objects that refer to it."""
        budget, missing = _MOST_LINKS, set(wanted)
        for owner in reached:
            if type(owner) is Tensor:
                missing.discard(owner._storage)
            if not missing:
                budget = min(budget, _SPARE_LINKS)
            for value, link in references(owner):
                budget -= 1
                if id(value) not in self.referrers:
                    self.referrers[id(value)] = []
                    reached.append(value)
                self.referrers[id(value)].append((owner, link))
            if budget < 0:
                break
        self.tensors = [x for x in reached if type(x) is Tensor]
        self.gave_up = budget < 0 and bool(missing - {x._storage for x in self.tensors})

    def links_to(self, storages: set[Storage]) -> list[Link]:
        on_a_path: list[Any] = [x for x in self.tensors if x._storage in storages]
        seen, links = set(map(id, on_a_path)), []
        for value in on_a_path:
            for owner, link in self.referrers[id(value)]:
                links += [link] if link else []
                if id(owner) not in seen:
                    seen.add(id(owner))
                    on_a_path.append(owner)
        return links

    def stores_a_placeholder(self, graph: Graph) -> bool:
        """A list that the function itself names does not count: that is how people see a trace."""
        return any(
            type(owner) is not list
            or FunctionType not in [type(holder) for holder, _ in self.referrers[id(owner)]]
            for tensor in self.tensors
            if _is_placeholder(tensor, graph)
            for owner, _ in self.referrers[id(tensor)]
        )


def watched_trace(make_trace: Callable[[], Trace], roots: list[Any]) -> tuple[Trace, Captures]:
    """Refuses a function that changes its outer state, which a replay would not do again."""
    before, seen = _Search(roots), set[Storage | Symbolic]()
    token = inspected.set(seen)
    try:
        trace = make_trace()
    finally:
        inspected.reset(token)
    used = {storage for storage in seen if isinstance(storage, Storage)}
    after = _Search([*roots, *leaves(trace.result)], used)
    is_stored = after.stores_a_placeholder(trace.graph)
    if is_stored or not Captures(before.links_to(used)).are_unchanged():
        _put_back(before, trace.graph)
        change = "stored a placeholder in" if is_stored else "rebound"
        raise TypeError(
            f"a compiled function {change} an attribute, an item or an outer variable, which later "
            "calls would not do again. Return the tensor, on its own or in a tuple, list, dict or "
            "dataclass, or write into the old one with `old[...] = new`"
        )
    if after.gave_up:
        warnings.warn(
            "a compiled function reaches too many objects for all its captured tensors to be "
            "found, so it will not notice if those are rebound: pass them as arguments",
            stacklevel=4,
        )
    return trace, Captures(after.links_to(used))


def _is_placeholder(value: Any, graph: Graph) -> bool:
    storage = value._storage if type(value) is Tensor else None
    return type(storage) is Variable and storage.graph is graph


def _put_back(before: _Search, graph: Graph) -> None:
    """A refused call must not cost the user the tensors that placeholders have replaced."""
    for tensor in before.tensors:
        for _, link in before.referrers[id(tensor)]:
            with suppress(*UNBOUND):
                if link and _is_placeholder(link.container[link.key], graph):
                    link.container[link.key] = tensor
