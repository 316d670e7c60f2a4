"""The state outside a compiled function: names that lead it to tensors, and that may be rebound."""

import functools
import operator
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from .._tensor import Tensor
from .graph import Variable
from .tracing import Trace

# The search runs once for each trace. It must end soon even if the function can reach a data set.
_MOST_LINKS = 100_000
_SPARE_LINKS = 10_000  # once every captured tensor is found, for other paths to them
_LONGEST_CONTAINER = 10_000
_LIBRARIES = sys.stdlib_module_names | {"numpy", "vkcompute"}  # their code names no user's tensor
_UNBOUND = (LookupError, AttributeError, ValueError)  # from a container, a slot and a cell


class _Attributes:
    """Lets an object's slots be read like a container's items."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return getattr(self._owner, name)


class _Link(NamedTuple):
    """`container[key] is value`"""

    container: Any
    key: Any
    value: Any


_Referrers = dict[int, list[tuple[Any, _Link | None]]]
"""By an object's id: the objects that refer to it, with a link unless the reference is fixed."""


class Captures:
    """The globals, closure variables, attributes and items between some roots and some tensors."""

    def __init__(self, roots: Iterable[Any], trace: Trace) -> None:
        """The tensors are those that the trace captured."""
        reached, referrers = _search(roots, trace.captured)
        tensors = [x for x in reached if type(x) is Tensor]
        for tensor in tensors:
            if type(tensor._storage) is Variable and tensor._storage.graph is trace.graph:
                _check_is_not_state(tensor, referrers)
        links = _links_to([x for x in tensors if x._storage in trace.captured], referrers)
        self._containers = [link.container for link in links]
        self._keys = [link.key for link in links]
        self._values = [link.value for link in links]

    def are_unchanged(self) -> bool:
        if not self._values:
            return True
        try:
            found = map(operator.getitem, self._containers, self._keys)
            return all(map(operator.is_, found, self._values))
        except _UNBOUND:
            return False


def _search(roots: Iterable[Any], storages: Iterable[Any]) -> tuple[list[Any], _Referrers]:
    """What can be reached from the roots, nearest first."""
    reached = list(roots)
    referrers: _Referrers = {id(root): [] for root in reached}
    budget, missing = _MOST_LINKS, set(storages)
    for owner in reached:
        if type(owner) is Tensor:
            missing.discard(owner._storage)
        if not missing:
            budget = min(budget, _SPARE_LINKS)
        for value, link in _references(owner):
            budget -= 1
            if id(value) not in referrers:
                referrers[id(value)] = []
                reached.append(value)
            referrers[id(value)].append((owner, link))
        if budget < 0:
            break
    return reached, referrers


def _check_is_not_state(placeholder: Tensor, referrers: _Referrers) -> None:
    """A list that the function itself names is let through: that is how people look at a trace."""
    for owner, _ in referrers[id(placeholder)]:
        holders = [type(holder) for holder, _ in referrers[id(owner)]]
        if type(owner) is not list or FunctionType not in holders:
            raise TypeError(
                "a compiled function stored a placeholder in an attribute or an outer variable, "
                "which later calls would not update. Return it, on its own or in a tuple, list, "
                "dict or dataclass, or write it into a tensor with `old[...] = new`"
            )


def _links_to(tensors: list[Tensor], referrers: _Referrers) -> list[_Link]:
    on_a_path: list[Any] = list(tensors)
    seen, links = set(map(id, on_a_path)), []
    for value in on_a_path:
        for owner, link in referrers[id(value)]:
            links += [link] if link else []
            if id(owner) not in seen:
                seen.add(id(owner))
                on_a_path.append(owner)
    return links


def _references(owner: Any) -> Iterator[tuple[Any, _Link | None]]:
    if type(owner) is FunctionType and str(owner.__module__).startswith("vkcompute."):
        return
    for container, keys in _mutable_parts(owner):
        for key in keys:
            try:
                value = container[key]
            except _UNBOUND:
                continue
            yield value, _Link(container, key, value)
    for value in _fixed_parts(owner):
        yield value, None


def _is_users(module_name: object) -> bool:
    return str(module_name).partition(".")[0] not in _LIBRARIES


def _mutable_parts(owner: Any) -> Iterator[tuple[Any, Iterable[Any]]]:
    kind = type(owner)
    if kind is FunctionType:
        names = _names(owner.__code__)
        yield from ((namespace, names) for namespace in _namespaces(owner.__globals__, names))
        yield from ((_Attributes(cell), ["cell_contents"]) for cell in owner.__closure__ or ())
    elif issubclass(kind, type):
        if _is_users(getattr(owner, "__module__", "builtins")):
            yield vars(owner), list(vars(owner))
    elif not issubclass(kind, ModuleType):
        if issubclass(kind, dict | list | deque) and len(owner) <= _LONGEST_CONTAINER:
            yield owner, list(owner) if issubclass(kind, dict) else range(len(owner))
        if kind.__dictoffset__:
            yield vars(owner), list(vars(owner))
        if hasattr(kind, "__slots__") and _is_users(kind.__module__):
            members = (item for base in kind.__mro__ for item in vars(base).items())
            yield _Attributes(owner), [n for n, v in members if type(v) is MemberDescriptorType]


def _fixed_parts(owner: Any) -> Iterable[Any]:
    kind = type(owner)
    if issubclass(kind, tuple):
        return (kind, *owner[:_LONGEST_CONTAINER])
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


def _namespaces(own: dict[str, Any], names: set[str]) -> list[dict[str, Any]]:
    """A function's globals, and those of the modules that it can reach by these names."""
    found = [own]
    for namespace in found:
        for module in map(namespace.get, names):
            is_users_module = type(module) is ModuleType and _is_users(module.__name__)
            if is_users_module and not any(vars(module) is known for known in found):
                found.append(vars(module))
    return found


def _names(code: CodeType) -> set[str]:
    """The globals and attributes that the code, or a function defined in it, may use."""
    inner = (_names(value) for value in code.co_consts if isinstance(value, CodeType))
    return set(code.co_names).union(*inner)
