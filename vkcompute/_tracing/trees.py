"""Nested arguments and results: tuples, lists, dicts, slices and dataclasses."""

import copy
import dataclasses
import functools
import weakref
from collections.abc import Callable, Collection, Container, Hashable, Iterable
from typing import Any

import numpy as np

from .._base.dtypes import DTYPES, complex64
from .._base.scalar_types import ScalarType
from .._base.sizes import Tracked, pinned
from .._tensor.tensor import Tensor
from .references import Attributes, Namespace, slot_names

_PLAIN = frozenset(
    {int, bool, str, bytes, type, type(None), ScalarType, *map(type, (*DTYPES, complex64))}
)
_LEAVES = _PLAIN | {Tensor, Tracked, float, np.ndarray}


class Returned:
    """A tensor or a tracked number in a trace's result."""

    __slots__ = ("dtype", "info", "position", "value")

    def __init__(self, value: int, position: int = 0, dtype: Any = None, info: Any = None) -> None:
        """Its place among the trace's values, and for a tensor that among a run's storages."""
        self.value = value
        self.position = position
        self.dtype = dtype
        self.info = info


_PASSED = _PLAIN | {Tensor, Returned, Tracked, float}

_HOST_DATA = object()
"""Stands for all NumPy arrays among the storages of a signature."""


class Bundle:
    """For the library's own dataclasses with slots, which need none of the slow questions."""

    __slots__: tuple[str, ...] = ()


class Identity:
    """In a signature: this very object, which may have no hash of its own."""

    def __init__(self, container: Any) -> None:
        self._hash = id(container)
        can_be_weak = type(container).__weakrefoffset__
        self.reference = weakref.ref(container) if can_be_weak else lambda: container

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and self.reference() is other.reference()


def _parts(value: Any) -> tuple[Collection[Any], dict[str, Any]] | None:
    """A container's items, and the attributes that are passed with them. Otherwise `None`."""
    if type(value) in _LEAVES:
        return None
    if type(value) in (tuple, list):
        return value, {}
    if type(value) is dict:
        return value.values(), {}
    if type(value) is slice:
        return (value.start, value.stop, value.step), {}
    is_record = dataclasses.is_dataclass(type(value))
    if not is_record and not isinstance(value, tuple | list | dict):
        return None
    names = [field.name for field in dataclasses.fields(value)] if is_record else []
    attributes = {name: getattr(value, name) for name in names if hasattr(value, name)}
    for name, attribute in _namespace(value).items():
        if name not in attributes and _is_passed(value, name, attribute):
            attributes[name] = attribute
    if isinstance(value, dict):
        return value.values(), attributes
    return value if isinstance(value, tuple | list) else (), attributes


def _namespace(container: Any) -> dict[str, Any]:
    namespace: dict[str, Any] = getattr(container, "__dict__", {})
    if slots := _slots(container):
        return {n: getattr(container, n) for n in slots if hasattr(container, n)} | namespace
    return namespace


def _slots(container: Any) -> tuple[str, ...]:
    """Those of a tuple only name its items."""
    return () if isinstance(container, tuple | slice) else slot_names(container)


def _is_passed(container: Any, name: str, attribute: Any) -> bool:
    """Whether an attribute that is no field is an argument. If not, it counts as captured."""
    if isinstance(getattr(type(container), name, None), functools.cached_property):
        return False
    is_item = isinstance(container, dict) and name in container
    return is_item or isinstance(container, tuple) or type(attribute) in _PASSED


def _has_captures(container: Any, passed: dict[str, Any]) -> bool:
    return not _namespace(container).keys() <= passed.keys()


def leaves(value: Any) -> list[Any]:
    """All that is no container, in order."""
    if (parts := _parts(value)) is None:
        return [value]
    return [leaf for child in (*parts[0], *parts[1].values()) for leaf in leaves(child)]


def outer_state(value: Any) -> list[Any]:
    """What a function can reach from a value, other than through copies of its containers."""
    if (parts := _parts(value)) is None:
        return [] if isinstance(value, np.ndarray) else [value]
    own: list[Any] = [type(value)]
    if names := _namespace(value).keys() - parts[1].keys():
        container = Attributes(value) if _slots(value) else vars(value)
        own.append(Namespace(type(value), container, names))
    return own + [x for child in (*parts[0], *parts[1].values()) for x in outer_state(child)]


def map_leaves(function: Callable[[Any], Any], value: Any, whole: Container[int] = ()) -> Any:
    """The same nesting, with `function` applied to all that is no container, or `whole` by id."""
    if (parts := _parts(value)) is None or id(value) in whole:
        return function(value)
    mapped = with_items(value, [map_leaves(function, item, whole) for item in parts[0]])
    for name, attribute in parts[1].items():
        object.__setattr__(mapped, name, map_leaves(function, attribute, whole))
    return mapped


def with_items(container: Any, items: list[Any]) -> Any:
    if isinstance(container, slice):
        return slice(*items)
    if isinstance(container, tuple):
        is_named = hasattr(container, "_fields")
        return type(container)(*items) if is_named else type(container)(items)
    changed = copy.copy(container)
    if isinstance(container, list):
        list.__setitem__(changed, slice(None), items)
    elif isinstance(container, dict):
        for key, item in zip(container, items, strict=True):
            changed[key] = item
    return changed


def describe(values: Iterable[Any], signature: list[Any], storages: dict[Any, int]) -> None:
    """Append to `signature` all that a trace may depend on, and number the storages.

    Every call pays for this, so the commonest kinds come first and nothing is nested.
    """
    for value in values:
        kind = type(value)
        if kind is Tensor:
            position = storages.setdefault(value._storage, len(storages))
            signature += (value._layout, value._dtype, value._info, position)
        elif kind in _PLAIN:
            signature += (kind, value)
        elif kind is float:
            signature += (kind, value.hex())  # 0.0 equals -0.0, and NaN not even itself
        elif kind is tuple:
            signature += (kind, len(value))
            describe(value, signature, storages)
        elif kind.__base__ is Bundle:
            signature.append(kind)
            describe([getattr(value, name) for name in value.__slots__], signature, storages)
        elif isinstance(value, np.ndarray):
            storages[_HOST_DATA] = -1
        elif kind is Tracked:  # a size that a compiled function has left behind
            describe([pinned(value)], signature, storages)
        elif (parts := _parts(value)) is not None:
            items, attributes = parts
            keys = tuple(value) if isinstance(value, dict) else len(items)
            signature += (kind, keys, tuple(attributes))
            if kind not in (list, dict, slice) and _has_captures(value, attributes):
                signature.append(Identity(value))
            describe((*items, *attributes.values()), signature, storages)
        else:
            signature += (kind, _identity(value))


def are_alike(first: Any, second: Any) -> bool:
    """Whether they have one signature, and the same memory."""
    described: list[tuple[list[Any], dict[Any, int]]] = [([], {}), ([], {})]
    try:
        describe([first], *described[0])
        describe([second], *described[1])
    except (TypeError, RecursionError):
        return False
    return described[0] == described[1] and _HOST_DATA not in described[0][1]


def _identity(value: Any) -> Hashable:
    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, complex):
        return value.real.hex(), value.imag.hex()
    if hasattr(type(value), "__array__") or hasattr(type(value), "__dlpack__"):
        raise TypeError(
            f"a {type(value).__module__}.{type(value).__name__} is another library's array, which "
            "is not copied to the device unasked: convert it with vkcompute.asarray first"
        )
    if not isinstance(value, Hashable):
        raise TypeError(
            f"an argument of type {type(value).__name__} is not supported: pass a tensor, an "
            "array, a hashable value, or a tuple, list, dict or dataclass of those"
        )
    # A cache must not keep a model alive because one of its methods was called.
    if type(value).__hash__ is object.__hash__ and type(value).__weakrefoffset__:
        return weakref.ref(value)
    return value
