"""All that a function may read from outside, found by following the names in its code."""

import marshal
import pickle
import random
from collections import deque
from collections.abc import Callable, Collection, Iterator
from enum import Enum
from types import BuiltinMethodType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from .._base.scalar_types import ScalarType
from .._tensor.tensor import Tensor
from .references import (
    LONGEST_CONTAINER,
    SCALARS,
    Link,
    Namespace,
    is_bulk,
    is_installed_helper,
    is_users,
    is_users_function,
    references,
)
from .usage import ANY_NAME, APPENDING, Use, merge, usage

_LARGEST_ARRAY = 1 << 16  # bytes that are compared on each call
_WHOLE = frozenset({Use.WHOLE})
_CONSTRUCTORS = ("__init__", "__post_init__")
_NOT_FOR_COMPUTING = {*_CONSTRUCTORS, "__repr__", "__str__", "__eq__", "__hash__", "__getstate__"}
_NOT_FOR_COMPUTING |= {"__setstate__", "__annotate_func__"}


class Size(NamedTuple):
    name: str
    container: Any
    length: int
    keys: Collection[Any] = ()
    wanted: Collection[Any] | None = None
    """The keys that would matter if they were added. `None` stands for all."""


class _Visit(NamedTuple):
    name: str
    value: Any
    uses: frozenset[Any] = _WHOLE
    is_incidental: bool = False
    """A class that is only some object's type, or a container that is a cache's own."""


class Reads:
    """A snapshot. The items of the `passed` containers, given by id, are left to the signature."""

    def __init__(self, roots: list[Any], passed: Collection[int], most_links: int) -> None:
        self._passed = passed
        self.attributes: dict[str, set[Any]] = {}
        self.in_modules: set[str] = set()
        """The attributes that are looked for in a module."""
        known = None
        while known != (self.attributes, self.in_modules):  # a method brings more names
            known = (dict(self.attributes), set(self.in_modules))
            self._walk(roots, most_links)
        self._drawn = {name: pickle.dumps(state()) for name, state in self._generators.items()}

    def generators_drawn_from(self) -> list[str]:
        return [n for n, old in self._drawn.items() if pickle.dumps(self._generators[n]()) != old]

    def _walk(self, roots: list[Any], most_links: int) -> None:
        self.links: list[tuple[str, Link]] = []
        self.assigned: list[tuple[str, Link]] = []
        """Numbers and flags that are set and not read."""
        self.counters: list[tuple[str, Link]] = []
        """Attributes that are only ever increased by one."""
        self.sizes: list[Size] = []
        self.data: list[tuple[str, Any, bytes]] = []
        self.unwatched: list[str] = []
        self.type_testers: list[str] = []
        """Functions that may ask `type(n) is int`, which no tracked number can answer rightly."""
        self._generators: dict[str, Callable[[], Any]]
        self._generators = {"random": random.getstate, "numpy.random": np.random.get_state}
        self._wanted = None if ANY_NAME in self.attributes else frozenset(self.attributes)
        queue = [_Visit(type(x).__name__, x, _WHOLE, x is not roots[0]) for x in roots]
        seen = set()
        for visit in queue:
            if len(queue) > most_links:
                self.unwatched.append(visit.name)
                break
            if (key := (id(visit.value), *visit[2:])) not in seen:
                seen.add(key)
                self._note_contents(*visit)
                queue += self._follow(*visit)

    def _follow(
        self, name: str, owner: Any, uses: frozenset[Any], is_incidental: bool
    ) -> Iterator[_Visit]:
        is_library = isinstance(owner, ModuleType) and not is_users(owner.__name__)
        if Use.REFLECT in uses and not is_library:
            merge(self.attributes, {ANY_NAME: {Use.WHOLE}})
        if type(owner) is str and ANY_NAME in self.attributes:  # it may name a method
            merge(self.attributes, {owner: {Use.WHOLE}})
            self.in_modules.add(owner)
        elif is_users_function(owner):
            merge(self.attributes, usage(owner.__code__).attributes)
            if not is_installed_helper(owner):
                self.in_modules.update(usage(owner.__code__).attributes)
            names = usage(owner.__code__).variables.keys()
            if "type" in names and not names.isdisjoint(["int", "float"]):
                self.type_testers.append(owner.__qualname__)
        elif isinstance(owner, type) and not is_incidental:
            yield from (_Visit(name, vars(c).get(n)) for c in owner.__mro__ for n in _CONSTRUCTORS)
        elif type(owner) is BuiltinMethodType and owner.__name__ in APPENDING:
            return
        for value, link in references(owner, self.in_modules):
            if link is None:
                is_cached = hasattr(type(owner), "cache_info") and type(value) is dict
                yield _Visit(name, value, _WHOLE, is_cached or isinstance(value, type))
                continue
            label, used = link.label(owner, name), self._uses(link, owner, uses)
            unread = {Use.COUNT, Use.ASSIGN}
            if isinstance(value, list | deque | set):
                unread.add(Use.APPEND)
            if used - unread:
                yield _Visit(label, value, frozenset(used - unread))
            if id(link.container) in self._passed:
                continue
            if used - unread:
                self.links.append((label, link))
            elif Use.COUNT in used and link.role == "attribute":
                self.counters.append((label, link))
            elif used == {Use.ASSIGN} and is_plain(value):
                self.assigned.append((label, link))

    def _uses(self, link: Link, owner: Any, uses: frozenset[Any]) -> set[Any] | frozenset[Any]:
        """What the code does with the link's value. `uses` are the owner's."""
        name = link.name
        if link.role == "item":
            return _WHOLE if name in uses or not _are_keys(owner, uses) else set()
        if link.role == "variable":
            is_known = is_users_function(owner)
            return usage(owner.__code__).variables.get(name, set()) if is_known else _WHOLE
        is_special = str(name).startswith("__") and name not in _NOT_FOR_COMPUTING
        if isinstance(owner, type | ModuleType | FunctionType):
            is_implied = is_special and callable(link.value) and not isinstance(owner, ModuleType)
        else:  # a library's code is not read, so its containers are taken to use all they have
            is_container = isinstance(owner, Collection) and not is_users(type(owner).__module__)
            is_implied = name == "__wrapped__" or is_container or ANY_NAME in self.attributes
        return _WHOLE if is_implied else self.attributes.get(name, set())

    def _note_contents(
        self, name: str, owner: Any, uses: frozenset[Any], is_incidental: bool
    ) -> None:
        """What can change in an object, other than where its links lead."""
        kind = type(owner)
        if kind is Namespace:
            kind, namespace = owner.kind, owner.container
        else:
            is_instance = kind.__dictoffset__ and not isinstance(owner, ModuleType | FunctionType)
            namespace = vars(owner) if is_instance else None
        if type(namespace) is dict and id(namespace) not in self._passed:
            keys = frozenset(namespace)
            self.sizes.append(Size(kind.__name__, namespace, len(keys), keys, self._wanted))
        if isinstance(owner, np.ndarray):
            if owner.nbytes <= _LARGEST_ARRAY:
                self.data.append((name, owner, contents(owner)))
            elif owner.flags.writeable:
                self.unwatched.append(name)
        elif isinstance(owner, list | dict | deque | set | bytearray):
            if is_incidental or id(owner) in self._passed:
                return
            if _are_keys(owner, uses):
                self.sizes.append(Size(name, owner, len(owner), uses & owner.keys(), uses))  # type: ignore[union-attr]
            else:
                self.sizes.append(Size(name, owner, len(owner)))
            if len(owner) > LONGEST_CONTAINER:
                self.unwatched.append(name)
            elif is_bulk(owner) or isinstance(owner, set | bytearray):
                self.data.append((name, owner, contents(owner)))
        elif isinstance(owner, random.Random | np.random.Generator | np.random.RandomState):
            self._generators[name] = lambda: owner
        elif hasattr(kind, "__dlpack__") and not isinstance(owner, Tensor | np.generic):
            self.unwatched.append(name)


def _are_keys(container: Any, uses: frozenset[Any]) -> bool:
    return isinstance(container, dict) and all(type(use) is str for use in uses)


def is_plain(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(is_plain, value))
    return type(value) in SCALARS or isinstance(value, np.generic | np.dtype | ScalarType | Enum)


def contents(data: Any) -> bytes:
    """Of an array or a container of plain values. Unlike `==`, it tells 1 from 1.0."""
    if isinstance(data, np.ndarray):
        return data.tobytes()
    try:
        return marshal.dumps([*(data.items() if isinstance(data, dict) else data)], 2)
    except ValueError:
        return marshal.dumps([*map(id, data)], 2)
