"""What a Python object refers to, as far as a user's function could follow it to a tensor."""

import functools
import sys
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

UNBOUND = (LookupError, AttributeError, ValueError)  # from a container, a slot and a cell
_LONGEST_CONTAINER = 10_000
_SHORT_CONTAINER = 16
_SCALARS = frozenset({bool, int, float, str, bytes})
_LIBRARIES = sys.stdlib_module_names | {"numpy", "vkcompute"}  # their code names no user's tensor


class _Attributes:
    """Lets an object's slots be read like a container's items."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return getattr(self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self._owner, name, value)


class _ClassAttributes(_Attributes):
    """Reading them runs no descriptor."""

    def __getitem__(self, name: str) -> Any:
        return vars(self._owner)[name]


class Link(NamedTuple):
    """`container[key] is value`"""

    container: Any
    key: Any
    value: Any

    @property
    def place(self) -> tuple[int, Any]:
        """The same for each link that is ever made to this attribute or item."""
        holder = self.container
        return id(holder._owner if isinstance(holder, _Attributes) else holder), self.key

    def current(self) -> Any:
        """What is there now, or `None`."""
        with suppress(*UNBOUND):
            return self.container[self.key]


def references(owner: Any) -> Iterator[tuple[Any, Link | None]]:
    """Each comes with a link, unless it is fixed."""
    if type(owner) is FunctionType and str(owner.__module__).startswith("vkcompute."):
        return
    for container, keys in _mutable_parts(owner):
        for key in keys:
            try:
                value = container[key]
            except UNBOUND:
                continue
            yield value, Link(container, key, value)
    for value in _fixed_parts(owner):
        yield value, None


def slot_names(owner: object) -> tuple[str, ...]:
    """The attributes that it keeps outside its `__dict__`, such as a `default_factory`."""
    kind: type = type(owner)
    return _slot_names_of_class(kind)


@functools.lru_cache(256)
def _slot_names_of_class(kind: type) -> tuple[str, ...]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return tuple(name for name, member in members if type(member) is MemberDescriptorType)


def _is_users(module_name: object) -> bool:
    return str(module_name).partition(".")[0] not in _LIBRARIES


def _is_users_module(value: object) -> bool:
    return type(value) is ModuleType and _is_users(value.__name__)


def _mutable_parts(owner: Any) -> Iterator[tuple[Any, Iterable[Any]]]:
    kind = type(owner)
    if kind is FunctionType:
        names = _names(owner.__code__)
        yield from ((namespace, names) for namespace in _namespaces(owner, names))
        yield from ((_Attributes(cell), ["cell_contents"]) for cell in owner.__closure__ or ())
        yield vars(owner), list(vars(owner))
    elif issubclass(kind, type):
        if _is_users(getattr(owner, "__module__", "builtins")):
            yield _ClassAttributes(owner), list(vars(owner))
    elif not issubclass(kind, ModuleType):
        if issubclass(kind, dict) and _may_hold_tensors(owner.values()):
            yield owner, list(owner)
        if issubclass(kind, list | deque) and _may_hold_tensors(owner):
            yield owner, range(len(owner))
        if kind.__dictoffset__:
            yield vars(owner), list(vars(owner))
        if issubclass(kind, defaultdict) or (
            hasattr(kind, "__slots__") and _is_users(kind.__module__)
        ):
            yield _Attributes(owner), slot_names(owner)


def _fixed_parts(owner: Any) -> Iterable[Any]:
    kind = type(owner)
    if issubclass(kind, tuple):
        return (kind, *owner) if _may_hold_tensors(owner) else (kind,)
    if issubclass(kind, type):
        return owner.__bases__  # type: ignore[no-any-return]
    if kind is FunctionType:
        return (owner.__defaults__, owner.__kwdefaults__)
    if kind is MethodType:
        return (owner.__self__, owner.__func__)
    if kind is functools.partial:
        return (owner.func, owner.args, owner.keywords)
    if kind is staticmethod or kind is classmethod:
        return (owner.__func__,)
    return (owner.fget,) if kind is property else (kind,)


def _may_hold_tensors(items: Collection[Any]) -> bool:
    """Plain data is passed over, so that a vocabulary does not use up a search."""
    if len(items) <= _SHORT_CONTAINER:
        return True
    return len(items) <= _LONGEST_CONTAINER and not _SCALARS.issuperset(map(type, items))


def _namespaces(function: FunctionType, names: set[str]) -> list[dict[str, Any]]:
    """A function's globals, and those of the modules that it can reach by these names."""
    found = [function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(*UNBOUND):
            if _is_users_module(cell.cell_contents):
                found.append(vars(cell.cell_contents))
    for namespace in found:
        for module in filter(_is_users_module, map(namespace.get, names)):
            if not any(vars(module) is known for known in found):
                found.append(vars(module))
    return found


def _names(code: CodeType) -> set[str]:
    """The globals and attributes that the code, or a function defined in it, may use."""
    inner = (_names(value) for value in code.co_consts if isinstance(value, CodeType))
    return set(code.co_names).union(*inner)
