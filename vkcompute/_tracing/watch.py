"""Whether what a trace read from outside is still as it was. Every replay asks."""

import ctypes
import functools
import gc
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from types import MethodType
from typing import Any

from .._device.device import Storage
from .._tensor.tensor import Tensor
from .reads import Reads, contents, is_plain
from .references import UNBOUND, Attributes, Link
from .trees import are_alike

_FEWEST_SURVEYED = 24  # links, for a survey to be quicker than looking each one up
_ITEMS_PER_LOOKUP = 3  # that a survey passes in the same time

NOT_PLAIN = object()
"""As an old value: something that will not come back."""


def _survey(containers: Collection[Any]) -> bytes:
    """The addresses of all their values, with no Python code run for any one of them."""
    values = tuple(gc.get_referents(*containers))
    return ctypes.string_at(id(values) + tuple.__basicsize__, len(values) * tuple.__itemsize__)


class Watch:
    def __init__(
        self,
        reads: Reads,
        more: list[tuple[str, Link]],
        captured: Collection[Storage],
        used: Collection[Storage],
    ) -> None:
        """Of the tensors that are `used` but not `captured`, only the shape and dtype matter."""
        self._captured, self._used = captured, used
        self._links = list({x.place: (name, x) for name, x in (*more, *reads.links)}.values())
        self._sizes, self._data = reads.sizes, reads.data
        self._views: list[list[weakref.ref[Tensor]]] = []
        self._dead: list[object] = []
        self.spoilt_by: list[tuple[str, Any]] = []
        """What the function itself changed, as a replay would not."""

    def start(self) -> None:
        """Prepare for `is_unchanged`, while all is as it was found."""
        linked = (link.value for _, link in self._links)
        hidden = set(self._used) - {x._storage for x in linked if type(x) is Tensor}
        # A tensor that no link leads to must have been replaced once it and its views are gone.
        views: dict[Any, list[weakref.ref[Tensor]]] = {}
        for x in gc.get_objects() if hidden else ():
            if type(x) is Tensor and getattr(x, "_storage", None) in hidden:
                views.setdefault(x._storage, []).append(weakref.ref(x, self._dead.append))
        self._views = list(views.values())

        # A survey would not see a key change, so of the dicts it takes only objects' attributes.
        links = [x for _, x in self._links if x.role == "attribute" or type(x.container) is list]
        counts = Counter(id(link.container) for link in links)
        dense = {
            id(x): x
            for x in (link.container for link in links)
            if type(x) in (dict, list) and len(x) <= _ITEMS_PER_LOOKUP * (counts[id(x)] + 1)
        }
        # From Python 3.13 on, an object's `__dict__` may leave its values to the object to report.
        dense = {key: x for key, x in dense.items() if len(gc.get_referents(x)) >= len(x)}
        is_worth_it = sum(counts[key] for key in dense) >= _FEWEST_SURVEYED
        self._arrange([(x, _survey([x])) for x in dense.values() if is_worth_it])

    def _arrange(self, surveys: list[tuple[Any, bytes]]) -> None:
        """What is not in the surveyed containers is looked up, from plain tuples."""
        containers = tuple(container for container, _ in surveys)
        surveyed = set(map(id, containers))
        items, attributes = [], []
        for _, (container, key, value, *_) in self._links:
            if type(container) is not Attributes:
                items += [] if id(container) in surveyed else [(container, key, value)]
            elif isinstance(container.owner, type):
                items.append((vars(container.owner), key, value))
            else:
                attributes.append((container.owner, key, value))
        sized = (size.container for size in self._sizes)
        lengths = [(x, len(x)) for x in sized if id(x) not in surveyed]
        self._surveys = surveys
        self._checks = items, attributes, lengths, containers, b"".join(x for _, x in surveys)

    def is_unchanged(self) -> bool:
        items, attributes, lengths, containers, addresses = self._checks
        if self.spoilt_by:
            return False
        try:
            for container, key, old in items:
                if container[key] is not old and not self._is_as_good(old, container[key]):
                    return False
            for owner, key, old in attributes:
                if (new := getattr(owner, key)) is not old and not self._is_as_good(old, new):
                    return False
        except UNBOUND:
            return False
        for container, length in lengths:
            if len(container) != length:
                return self._is_harmless()
        if containers and _survey(containers) != addresses:
            return self._is_harmless()
        for _, data, old in self._data:
            if contents(data) != old:
                return False
        return not (self._dead and self._has_lost_a_tensor())

    def may_hold_again(self) -> bool:
        """A flag or a number may come back. Any other old value would only take up memory."""
        return not self.spoilt_by and all(is_plain(old) for _, old in self.changes())

    def _is_harmless(self) -> bool:
        """If a change is, the containers that it touched are not surveyed again."""
        if any(self.changes()):
            return False
        self._arrange([(x, old) for x, old in self._surveys if _survey([x]) == old])
        return True

    def _has_lost_a_tensor(self) -> bool:
        return any(all(view() is None for view in views) for views in self._views)

    def changes(self, *, by_the_function: bool = False) -> Iterator[tuple[str, Any]]:
        """The name and the old value of all that matters and is no longer as it was."""
        for name, link in self._links:
            try:
                new = link.current()
            except UNBOUND:
                new = NOT_PLAIN
            if new is not link.value and not self._is_as_good(link.value, new, by_the_function):
                yield name, link.value
        for name, container, length, keys, wanted in self._sizes:
            if len(container) != length and wanted is None:
                yield name, NOT_PLAIN
            elif len(container) != length and wanted:
                for key in (key for key in wanted if key in container and key not in keys):
                    if not (by_the_function and self._is_cached(key, container[key])):
                        yield f"{name}.{key}", NOT_PLAIN
        yield from ((name, data) for name, data, old in self._data if contents(data) != old)
        if self._has_lost_a_tensor():
            yield "a captured tensor", NOT_PLAIN

    def _is_as_good(self, old: Any, new: Any, may_be_a_copy: bool = False) -> bool:
        """A copy of a container will not do between calls, as nothing watches its items."""
        if type(old) is type(new) is Tensor and old._storage not in self._captured:
            described = (old._layout, old._dtype, old._info), (new._layout, new._dtype, new._info)
            return old._storage not in self._used or described[0] == described[1]
        is_value = is_plain(old) or type(old) in (Tensor, MethodType)
        return (is_value or may_be_a_copy) and are_alike(old, new)

    def _is_cached(self, key: str, value: Any) -> bool:
        """Whether a new attribute would be given the same value again."""
        links = (link for _, link in self._links if link.key == key)
        is_property = any(isinstance(link.value, functools.cached_property) for link in links)
        return is_property or type(value) is MethodType
