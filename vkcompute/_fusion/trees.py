"""Nested arguments and results: tuples, lists, dicts, slices and dataclasses."""

import copy
import dataclasses
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from .._dtypes import DTYPES
from .._tensor import Tensor

_PLAIN = frozenset({int, bool, str, bytes, type, type(None), *map(type, DTYPES)})
_LEAVES = _PLAIN | {Tensor, float, np.ndarray}

_HOST_DATA = object()
"""Stands for all NumPy arrays among the storages of a signature."""


def _children(value: Any) -> Iterable[Any] | None:
    """What a container holds. `None` for anything else."""
    if type(value) in _LEAVES:
        return None
    if isinstance(value, tuple | list):
        return value
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, slice):
        return (value.start, value.stop, value.step)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return None


def leaves(value: Any) -> list[Any]:
    """All that is no container, in order."""
    children = _children(value)
    return [value] if children is None else [leaf for child in children for leaf in leaves(child)]


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """The same nesting, with `function` applied to all that is no container."""
    children = _children(value)
    if children is None:
        return function(value)
    items = [map_leaves(function, child) for child in children]
    if isinstance(value, slice) or (isinstance(value, tuple) and hasattr(value, "_fields")):
        return type(value)(*items)
    if isinstance(value, tuple | list):
        return type(value)(items)
    mapped = copy.copy(value)
    if isinstance(value, dict):
        for key, item in zip(value, items, strict=True):
            mapped[key] = item
    else:
        for field, item in zip(dataclasses.fields(value), items, strict=True):
            object.__setattr__(mapped, field.name, item)
    return mapped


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
        elif isinstance(value, np.ndarray):
            storages[_HOST_DATA] = -1
        elif (children := _children(value)) is not None:
            children = list(children)
            signature += (kind, tuple(value) if isinstance(value, dict) else len(children))
            describe(children, signature, storages)
        else:
            signature += (kind, _identity(value))


def _identity(value: Any) -> Hashable:
    if isinstance(value, np.generic):
        return value.tobytes()
    if hasattr(type(value), "__array__") or hasattr(type(value), "__dlpack__"):
        raise TypeError(
            f"a {type(value).__module__}.{type(value).__name__} cannot be traced, as later calls "
            "would replay its old values: convert it with vkcompute.asarray first"
        )
    if not isinstance(value, Hashable):
        raise TypeError(
            f"an argument of type {type(value).__name__} cannot be traced: pass a tensor, an "
            "array, a hashable value, or a tuple, list, dict or dataclass of those"
        )
    # A cache must not keep a model alive because one of its methods was called.
    if type(value).__hash__ is object.__hash__ and type(value).__weakrefoffset__:
        return weakref.ref(value)
    return value
