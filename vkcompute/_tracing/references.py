"""What a Python object refers to, as far as a user's function could follow it."""

import functools
import gc
import sys
import weakref
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType, FunctionType, GeneratorType, MemberDescriptorType, ModuleType
from typing import Any, Literal, NamedTuple

from .._base.sizes import Tracked
from .usage import usage

UNBOUND = (LookupError, AttributeError, ValueError)  # from a container, a slot and a cell
LONGEST_CONTAINER = 10_000
SCALARS = frozenset({Tracked, bool, int, float, complex, str, bytes, type(None)})
_SHORT_CONTAINER = 16
_LIBRARIES = sys.stdlib_module_names | {
    "numpy",
    "vkcompute",
}  # their code names nothing of a user's

_Role = Literal["variable", "attribute", "item"]


class Attributes(NamedTuple):
    """Lets a cell, a class or an object's slots be used like a container."""

    owner: Any


@dataclass
class Namespace:
    """Some attributes of an object, which their `container` need not keep alive."""

    kind: type
    container: Any
    names: Iterable[str]


class Link(NamedTuple):
    """`container[key] is value`"""

    container: Any
    key: Any
    value: Any
    role: _Role
    name: Any
    """The key as the code spells it, which differs for a closure variable."""

    @property
    def place(self) -> tuple[int, Any]:
        """The same for each link that is ever made to this attribute or item."""
        holder = self.container
        return id(holder.owner if type(holder) is Attributes else holder), self.key

    def label(self, owner: Any, owners_label: str = "") -> str:
        """As a message names it."""
        if self.role != "attribute":
            return f"{owners_label}[{self.name!r}]" if self.role == "item" else str(self.name)
        kind = owner.kind if type(owner) is Namespace else type(owner)
        is_named = issubclass(kind, type | ModuleType | FunctionType)
        return f"{(owner if is_named else kind).__name__}.{self.name}"

    def current(self) -> Any:
        holder = self.container
        if type(holder) is not Attributes:
            return holder[self.key]
        if isinstance(holder.owner, type):
            return vars(holder.owner)[self.key]  # runs no descriptor
        return getattr(holder.owner, self.key)

    def restore(self) -> None:
        if type(self.container) is Attributes:
            setattr(self.container.owner, self.key, self.value)
        else:
            self.container[self.key] = self.value


def references(owner: Any, names: Iterable[str]) -> Iterator[tuple[Any, Link | None]]:
    """Each comes with a link, unless it is fixed. Of a module, only the `names` are looked at."""
    kind = type(owner)
    if kind in SCALARS or (kind is FunctionType and _package(owner.__module__) == "vkcompute"):
        return
    linked = set()
    for container, role, keys in _mutable_parts(owner, names):
        linked.add(id(container))
        for name in keys:
            is_cell = role == "variable" and type(container) is Attributes
            key = "cell_contents" if is_cell else name
            with suppress(*UNBOUND):
                value = Link(container, key, None, role, name).current()
                linked.add(id(value))
                yield value, Link(container, key, value, role, name)
    yield from ((value, None) for value in _fixed_parts(owner) if id(value) not in linked)


def slot_names(owner: object) -> tuple[str, ...]:
    """The attributes that it keeps outside its `__dict__`, such as a `default_factory`."""
    kind: type = type(owner)
    return _slot_names_of_class(kind)


@functools.lru_cache(256)
def _slot_names_of_class(kind: type) -> tuple[str, ...]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return tuple(name for name, member in members if type(member) is MemberDescriptorType)


def _package(module_name: object) -> str:
    return str(module_name).partition(".")[0]


def is_users(module_name: object) -> bool:
    return _package(module_name) not in _LIBRARIES


def is_users_function(value: object) -> bool:
    """Its globals tell, as `functools.wraps` changes its `__module__`."""
    return type(value) is FunctionType and is_users(value.__globals__.get("__name__"))


def is_installed_helper(function: FunctionType) -> bool:
    """Whether its module is installed, and knows nothing of vkcompute.

    It may still compute on what it is given, so its code is read. But its module's other imports
    are not followed: from one function of PyTorch they would lead to all.
    """
    namespace = function.__globals__
    return "-packages" in str(namespace.get("__file__")) and not any(
        map(_is_ours, list(namespace.values()))
    )


def _is_ours(value: Any) -> bool:
    owner = value if type(value) is FunctionType or issubclass(type(value), type) else type(value)
    name = vars(value).get("__name__") if owner is ModuleType else owner.__module__
    return _package(name) == "vkcompute"


def _globals_to_follow(function: FunctionType) -> Iterable[str]:
    namespace, code = function.__globals__, function.__code__
    names = usage(code).variables.keys() - code.co_freevars
    if not is_installed_helper(function):
        return names

    def is_near(value: Any) -> bool:
        is_function = type(value) is FunctionType
        return value.__globals__ is namespace if is_function else type(value) in SCALARS

    return [name for name in names if is_near(namespace.get(name))]


def _mutable_parts(owner: Any, names: Iterable[str]) -> Iterator[tuple[Any, _Role, Iterable[Any]]]:
    kind = type(owner)
    if kind is Namespace:
        yield owner.container, "attribute", owner.names
        return
    if issubclass(kind, type):
        if is_users(getattr(owner, "__module__", "builtins")):
            yield Attributes(owner), "attribute", list(vars(owner))
        return
    if issubclass(kind, ModuleType):
        if is_users(vars(owner).get("__name__")):
            yield vars(owner), "attribute", [name for name in names if name in vars(owner)]
        return
    if kind is FunctionType:
        code = owner.__code__
        for name, cell in zip(code.co_freevars, owner.__closure__ or (), strict=True):
            yield Attributes(cell), "variable", [name]
        if is_users_function(owner):
            yield owner.__globals__, "variable", _globals_to_follow(owner)
    if issubclass(kind, dict) and not is_bulk(owner):
        yield owner, "item", list(owner)
    if issubclass(kind, list | deque) and not is_bulk(owner):
        yield owner, "item", range(len(owner))
    if kind.__dictoffset__:
        yield vars(owner), "attribute", list(vars(owner))
    if issubclass(kind, defaultdict) or (hasattr(kind, "__slots__") and is_users(kind.__module__)):
        yield Attributes(owner), "attribute", slot_names(owner)


def _fixed_parts(owner: Any) -> Iterable[Any]:
    kind = type(owner)
    if issubclass(kind, type):
        return owner.__bases__  # type: ignore[no-any-return]
    if kind is FunctionType:
        modules = () if is_installed_helper(owner) else usage(owner.__code__).modules
        return (owner.__defaults__, owner.__kwdefaults__, *map(sys.modules.get, modules))
    if kind is weakref.ref:
        return (owner(),)
    if (
        issubclass(kind, dict | list | deque | ModuleType | FrameType | GeneratorType)
        or (issubclass(kind, tuple | set | frozenset) and is_bulk(owner))
        or _package(kind.__module__) == "vkcompute"
    ):
        return (kind,)
    return (kind, *gc.get_referents(owner))  # what a tuple, a method, a proxy or a cache holds


def is_bulk(container: Collection[Any]) -> bool:
    """Plain data is not taken apart, so that a vocabulary does not use up a search."""
    if len(container) <= _SHORT_CONTAINER:
        return False
    items = container.values() if isinstance(container, dict) else container
    return len(container) > LONGEST_CONTAINER or SCALARS.issuperset(map(type, items))
