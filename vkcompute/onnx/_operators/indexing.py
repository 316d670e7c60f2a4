"""Gathers and scatters."""

import numpy as np

import vkcompute as vc

from .._graph import Node, Value, is_known
from .._weights import as_tensor
from .registry import Call, along, checked_axis, on_axis, operator


@operator("Gather", folds=True, prefers_known=(1,))
def gather(op: Call, x: Value, indices: Value) -> Value:
    axis = checked_axis(op["axis"], x.ndim)
    if is_known(indices) and indices.ndim == 0:
        return along(x, axis, int(indices))
    flat = op.xp.reshape(as_tensor(indices) if op.xp is vc else indices, (indices.size,))
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    return op.xp.reshape(op.xp.take(x, flat, axis=axis), shape)


def _positions(op: Call, shape: tuple[int, ...], axis: int) -> Value:
    return on_axis(op.xp.arange(shape[axis]), axis, len(shape))


def _element_key(op: Call, indices: Value) -> tuple[Value, ...]:
    """Each element's own position, but for `indices` on the operator's axis."""
    chosen = checked_axis(op["axis"], indices.ndim)
    axes = range(indices.ndim)
    return tuple(indices if a == chosen else _positions(op, indices.shape, a) for a in axes)


def _tuple_key(op: Call, indices: Value) -> tuple[Value, ...]:
    """The positions on the batch axes, and then the tuples on the last axis of `indices`."""
    batches = (_positions(op, indices.shape[:-1], a) for a in range(op.get("batch_dims", 0)))
    return (*batches, *(indices[..., axis] for axis in range(indices.shape[-1])))


@operator("GatherElements", folds=True)
def gather_elements(op: Call, x: Value, indices: Value) -> Value:
    return x[_element_key(op, indices)]


@operator("GatherND", folds=True)
def gather_tuples(op: Call, x: Value, indices: Value) -> Value:
    if indices.shape[-1] == 0:
        batch_rank = op.get("batch_dims", 0)
        spread = x[(*[slice(None)] * batch_rank, *[None] * (indices.ndim - 1 - batch_rank), ...)]
        return op.xp.broadcast_to(spread, (*indices.shape[:-1], *x.shape[batch_rank:]))
    return x[_tuple_key(op, indices)]


def _refuse_reduction(node: Node) -> str | None:
    reduction = node.attributes.get("reduction", "none")
    return None if reduction == "none" else f"reduction={reduction!r}"


@operator(
    "Scatter",
    "ScatterElements",
    "ScatterND",
    folds=True,
    refuses=_refuse_reduction,
    limits="no `reduction`",
)
def scatter(op: Call, x: Value, indices: Value, updates: Value) -> Value:
    key = _tuple_key if op.node.op_type == "ScatterND" else _element_key
    result = op.xp.asarray(x, copy=True)
    if updates.size:
        result[key(op, indices)] = updates
    return result


@operator("TensorScatter")
def tensor_scatter(op: Call, cache: Value, update: Value, starts: Value = None) -> Value:
    axis = checked_axis(op["axis"], cache.ndim)
    offsets = _positions(op, cache.shape, axis)
    if starts is not None:
        offsets = offsets - on_axis(starts, 0, cache.ndim)
    if op["mode"] == "circular":
        offsets = offsets % cache.shape[axis]
    is_new = (offsets >= 0) & (offsets < update.shape[axis])
    sources = vc.broadcast_to(vc.where(is_new, offsets, 0), cache.shape)
    return vc.where(is_new, vc.take_along_axis(update, sources, axis=axis), cache)


@operator("OneHot", folds=True, static=(1,))
def one_hot(op: Call, indices: Value, depth: Value, values: Value) -> Value:
    count, axis = int(depth.item()), checked_axis(op["axis"], indices.ndim + 1)
    indices = op.xp.expand_dims(op.cast(indices, np.int64), axis=axis)
    classes = on_axis(op.xp.arange(count), axis, indices.ndim)
    return op.xp.where((indices == classes) | (indices == classes - count), values[1], values[0])
