"""Sequences and optionals. The host keeps them as tuples of tensors, and as a value or `None`."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from ... import _array as gpu
from .._graph import Array, is_known
from .limits import check_list
from .registry import Call, along, checked_axis, integers, translates

Items = tuple[Array, ...]

_driven = functools.partial(translates, is_driven=True)
_gives_sequence = functools.partial(translates, is_driven=True, gives_sequence=True)


def empty_beside(op: Call, parts: Sequence[Array], shape: Sequence[int]) -> Array:
    """An array that can take these parts: on the device if any of them is."""
    dtype = np.result_type(*{part.dtype for part in parts})
    op.check_fits(shape, dtype)
    tensor = next(itertools.filterfalse(is_known, parts), None)
    if tensor is None:
        return np.empty(shape, dtype)
    return gpu.empty(tuple(shape), dtype=dtype, device=tensor.device)


def _place(op: Call, items: Items, position: Array, may_be_end: bool = False) -> int:
    index: int = position.item()
    if not -len(items) <= index < len(items) + may_be_end:
        raise IndexError(f"{op.node}: a sequence of {len(items)} has no position {index}")
    return index + len(items) if index < 0 else index


@_gives_sequence("SequenceEmpty", "SequenceConstruct")
def construct(op: Call, *items: Array) -> Items:
    return items


@_gives_sequence("SequenceInsert", static=(2,))
def insert(op: Call, items: Items, item: Array, position: Array = None) -> Items:
    place = len(items) if position is None else _place(op, items, position, may_be_end=True)
    return (*items[:place], item, *items[place:])


@_gives_sequence("SequenceErase", static=(1,))
def erase(op: Call, items: Items, position: Array = None) -> Items:
    place = _place(op, items, np.array(-1) if position is None else position)
    return items[:place] + items[place + 1 :]


@_driven("SequenceAt", static=(1,))
def item_at(op: Call, items: Items, position: Array) -> Array:
    return items[_place(op, items, position)]


@_driven("SequenceLength")
def length(op: Call, items: Items) -> Array:
    return np.array(len(items), np.int64)


@_gives_sequence("SplitToSequence", static=(1,), limits="up to 65,536 parts")
def split(op: Call, x: Array, lengths: Array = None) -> Items:
    axis = checked_axis(op["axis"], x.ndim)
    total = x.shape[axis]
    if lengths is None or lengths.ndim == 0:
        if (most := 1 if lengths is None else lengths.item()) < 1:
            raise ValueError(f"its parts must have a positive length: got {most}")
        check_list(len(starts := range(0, total, most)))
        if lengths is None and not op["keepdims"]:
            return tuple(along(x, axis, start) for start in starts)
        sizes = [min(most, total - start) for start in starts]
    elif sum(sizes := integers(lengths)) != total or any(size < 0 for size in sizes):
        raise ValueError(f"cannot split {total} elements into parts of {sizes}")
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return tuple(along(x, axis, slice(start, stop)) for start, stop in bounds)


@_driven("ConcatFromSequence")
def concat(op: Call, items: Items) -> Array:
    """Each part is copied by itself, so that no plan depends on their number."""
    if not items:
        raise ValueError("its sequence is empty")
    axis = checked_axis(op["axis"], items[0].ndim + op["new_axis"])
    if op["new_axis"]:
        items = tuple(x[(*[slice(None)] * min(axis, x.ndim), None, ...)] for x in items)
    before, after = items[0].shape[:axis], items[0].shape[axis + 1 :]
    for x in items:
        if x.ndim != items[0].ndim or x.shape != (*before, x.shape[axis], *after):
            raise ValueError(f"cannot join shapes {items[0].shape} and {x.shape} on axis {axis}")
    bounds = list(itertools.accumulate((x.shape[axis] for x in items), initial=0))
    result = empty_beside(op, items, (*before, bounds[-1], *after))
    for x, span in zip(items, itertools.pairwise(bounds), strict=True):
        along(result, axis, slice(*span))[...] = x
    return result


@_driven("Optional")
def optional(op: Call, value: Array = None) -> Array:
    return value


@_driven("OptionalHasElement")
def has_element(op: Call, value: Array = None) -> Array:
    return np.array(value is not None)


@_driven("OptionalGetElement")
def element(op: Call, value: Array) -> Array:
    if value is None:
        raise ValueError("its optional is empty")
    return value
