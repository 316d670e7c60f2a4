"""The state outside a compiled function: names that lead it to tensors, and that may be rebound."""

import operator
import warnings
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from types import FunctionType
from typing import Any

from .._device.device import Storage
from .._tensor.tensor import Symbolic, Tensor, inspected
from .calls import Trace
from .graph import Variable
from .references import UNBOUND, Link, references
from .trees import outer_state

# A search must end soon even if the function can reach a data set.
_MOST_LINKS = 100_000
_SPARE_LINKS = 10_000  # once every wanted tensor is found, for other paths to them


class Captures:
    """The globals, closure variables, attributes and items that lead to a trace's tensors."""

    def __init__(self, links: list[Link], read: Collection[Storage]) -> None:
        """Of the tensors that are not `read`, only the shape and dtype matter."""
        self._links = links
        self._read = read
        self._containers = [link.container for link in links]
        self._keys = [link.key for link in links]
        self._values = [link.value for link in links]

    def are_unchanged(self) -> bool:
        if not self._values:
            return True
        try:
            found = map(operator.getitem, self._containers, self._keys)
            return all(map(operator.is_, found, self._values)) or all(map(self._holds, self._links))
        except UNBOUND:
            return False

    def _holds(self, link: Link) -> bool:
        old, new = link.value, link.current()
        if type(old) is type(new) is Tensor and old._storage not in self._read:
            return (old._layout, old._dtype, old._info) == (new._layout, new._dtype, new._info)
        return old is new


class _Search:
    """What can be reached from some roots, nearest first."""

    def __init__(self, roots: Iterable[Any], wanted: Iterable[Storage] | None = None) -> None:
        """It ends early once it has found the `wanted` storages."""
        self._reached = list({id(root): root for root in roots}.values())
        self.referrers: dict[int, list[tuple[Any, Link | None]]] = {
            id(root): [] for root in self._reached
        }
        """By an object's id: the objects that refer to it."""
        budget, missing = _MOST_LINKS, set(wanted or ())
        for owner in self._reached:
            if type(owner) is Tensor:
                missing.discard(owner._storage)
            if wanted is not None and not missing:
                budget = min(budget, _SPARE_LINKS)
            for value, link in references(owner):
                budget -= 1
                if id(value) not in self.referrers:
                    self.referrers[id(value)] = []
                    self._reached.append(value)
                self.referrers[id(value)].append((owner, link))
            if budget < 0:
                break
        self.is_whole = budget >= 0
        self.tensors = [x for x in self._reached if type(x) is Tensor]

    def tensors_of(self, storages: Collection[Storage]) -> list[Tensor]:
        return [x for x in self.tensors if x._storage in storages]

    def paths_to(self, tensors: list[Tensor]) -> list[tuple[Any, Link]]:
        """Each link on the way, after its owner."""
        on_a_path: list[Any] = list(tensors)
        seen, links = set(map(id, on_a_path)), []
        for value in on_a_path:
            for owner, link in self.referrers[id(value)]:
                links += [(owner, link)] if link else []
                if id(owner) not in seen:
                    seen.add(id(owner))
                    on_a_path.append(owner)
        return links


def watched_trace(make_trace: Callable[[], Trace], roots: list[Any]) -> tuple[Trace, Captures]:
    """A trace, and what must stay as it is for a replay to be right."""
    before, seen = _Search(roots), set[Storage | Symbolic]()
    token = inspected.set(seen)
    try:
        trace = make_trace()
    finally:
        inspected.reset(token)
    used = trace.captured | {storage for storage in seen if isinstance(storage, Storage)}
    after = _Search([*roots, *outer_state(trace.result)], used)
    _check_no_placeholder_is_stored(trace, before, after)
    found = after.tensors_of(used)
    if not after.is_whole and used - {x._storage for x in found}:
        warnings.warn(
            "a compiled function reaches too many objects for all its captured tensors to be "
            "found, so it will not notice if those are rebound: pass them as arguments",
            stacklevel=4,
        )
    # A replay would not rebind what the function did. Such a link makes the next call trace again.
    earlier = (link for _, link in before.paths_to(before.tensors_of(used)))
    rebound = next(([link] for link in earlier if _leads_elsewhere(link, used)), [])
    return trace, Captures([*rebound, *(link for _, link in after.paths_to(found))], trace.captured)


def _leads_elsewhere(link: Link, used: Collection[Storage]) -> bool:
    if link.current() is link.value:
        return False
    old, new = (list(map(id, _Search([x]).tensors_of(used))) for x in (link.value, link.current()))
    return old != new


def _check_no_placeholder_is_stored(trace: Trace, before: _Search, after: _Search) -> None:
    """One may be appended to a list that the function names: that is how people look at a trace."""
    placeholders = [
        x for x in after.tensors if type(x._storage) is Variable and x._storage.graph is trace.graph
    ]
    if not placeholders:
        return
    old = {link.place: link.value for x in before.referrers.values() for _, link in x if link}

    def is_appended(owner: Any, link: Link | None) -> bool:
        is_named = FunctionType in [type(holder) for holder, _ in after.referrers[id(owner)]]
        return type(owner) is list and is_named and link is not None and link.place not in old

    if all(is_appended(*referrer) for x in placeholders for referrer in after.referrers[id(x)]):
        return
    _put_back(after.paths_to(placeholders), old, before)
    raise TypeError(
        "a compiled function stored a placeholder in an attribute, an item or an outer variable, "
        "which later calls would not update. Return it, on its own or in a tuple, list, dict or "
        "dataclass, or write it into a tensor with `old[...] = new`"
    )


def _put_back(paths: list[tuple[Any, Link]], old: dict[Any, Any], before: _Search) -> None:
    """A refused call must leave the user's state as it was. `old` has the values by place."""
    for owner, link in paths:
        is_new = before.is_whole and id(owner) in before.referrers and link.place not in old
        with suppress(*UNBOUND):
            if link.place in old and old[link.place] is not link.value:
                link.container[link.key] = old[link.place]
            elif is_new and type(link.container) is dict:
                del link.container[link.key]
