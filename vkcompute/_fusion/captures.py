"""The state outside a compiled function: names that lead it to tensors, and that may be rebound."""

import functools
import operator
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .._tensor import Tensor
from .graph import Variable
from .tracing import Trace

# The search runs once for each trace. It must end soon even if the function can reach a data set.
_MOST_LINKS = 100_000
_LONGEST_CONTAINER = 10_000


class _Contents:
    """Lets a closure's cell be read like a container."""

    def __init__(self, cell: CellType) -> None:
        self._cell = cell

    def __getitem__(self, key: None) -> Any:
        return self._cell.cell_contents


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
        reached, referrers = _search(roots)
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
        except (LookupError, ValueError):  # deleted, or an emptied cell
            return False


def _search(roots: Iterable[Any]) -> tuple[list[Any], _Referrers]:
    """What can be reached from the roots, nearest first."""
    reached = list(roots)
    referrers: _Referrers = {id(root): [] for root in reached}
    budget = _MOST_LINKS
    for owner in reached:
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
                yield container[key], _Link(container, key, container[key])
            except (LookupError, ValueError):  # a builtin's name, or an empty cell
                continue
    for value in _fixed_parts(owner):
        yield value, None


def _mutable_parts(owner: Any) -> list[tuple[Any, Iterable[Any]]]:
    kind = type(owner)
    if kind is FunctionType:
        cells = [(_Contents(cell), [None]) for cell in owner.__closure__ or ()]
        return [(owner.__globals__, _names(owner.__code__)), *cells]
    if issubclass(kind, dict | list):
        keys = owner if issubclass(kind, dict) else range(len(owner))
        return [(owner, list(keys))] if len(owner) <= _LONGEST_CONTAINER else []
    if kind.__dictoffset__ and not issubclass(kind, ModuleType | type):
        return [(vars(owner), list(vars(owner)))]
    return []


def _fixed_parts(owner: Any) -> Iterable[Any]:
    kind = type(owner)
    if issubclass(kind, tuple):
        return owner[:_LONGEST_CONTAINER]  # type: ignore[no-any-return]
    if kind is FunctionType:
        return (owner.__defaults__, owner.__kwdefaults__)
    if kind is MethodType:
        return (owner.__self__, owner.__func__)
    if kind is functools.partial:
        return (owner.func, owner.args, owner.keywords)
    return ()


def _names(code: CodeType) -> set[str]:
    """The global names that the code, or a function defined in it, may use."""
    inner = (_names(value) for value in code.co_consts if isinstance(value, CodeType))
    return set(code.co_names).union(*inner)
