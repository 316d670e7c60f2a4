"""Nested arguments and results: tuples, lists, dicts, slices and dataclasses."""

import copy
import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .._tensor import Tensor

_PLAIN = frozenset({int, bool, str, type(None)})


def _is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """The same nesting, with `function` applied to all that is no container."""
    if isinstance(value, tuple | list):
        items = [map_leaves(function, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict):
        mapped = copy.copy(value)
        for key, item in value.items():
            mapped[key] = map_leaves(function, item)
        return mapped
    if _is_record(value):
        record = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(record, field.name, map_leaves(function, getattr(value, field.name)))
        return record
    return function(value)


def tensors_in(value: Any) -> list[Tensor]:
    leaves: list[Any] = []
    map_leaves(leaves.append, value)
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]


def signature(value: Any, storages: list[Any]) -> object:
    """All that a trace may depend on. Each storage and NumPy array is added to `storages` once."""
    kind = type(value)
    if kind is Tensor:
        storage, position = value._storage, 0
        for known in storages:
            if known is storage:
                break
            position += 1
        else:
            storages.append(storage)
        return (value._layout, value._dtype, value._info, position)
    if kind in _PLAIN:
        return (kind, value)
    if isinstance(value, float):  # 0.0 equals -0.0, and NaN not even itself
        return (kind, value.hex())
    if isinstance(value, tuple | list):
        return (kind, *[signature(item, storages) for item in value])
    if isinstance(value, dict):
        return (kind, *[(key, signature(item, storages)) for key, item in value.items()])
    if isinstance(value, np.ndarray):
        storages.append(value)
        return None
    if isinstance(value, np.generic):
        return (kind, value.tobytes())
    if kind is slice:
        return (kind, signature((value.start, value.stop, value.step), storages))
    if _is_record(value):
        return (
            kind,
            signature([getattr(value, f.name) for f in dataclasses.fields(value)], storages),
        )
    if not isinstance(value, Hashable):
        raise TypeError(
            f"an argument of type {kind.__name__} cannot be traced: pass a tensor, an array, "
            "a hashable value, or a tuple, list, dict or dataclass of those"
        )
    return (kind, value)
