"""Gathers and scatters."""

import numpy as np

from ... import _array as gpu
from ..._array.combining import scattered
from ..._base.dtypes import is_floating, widened
from ..._tensor.tensor import Tensor
from .._graph import Array
from .._weights import on_gpu
from .registry import Call, along, checked_axis, number, on_axis, translates

_REDUCTIONS: dict[str, tuple[np.ufunc, str]] = {
    "add": (np.add, "sum"),
    "mul": (np.multiply, "prod"),
    "max": (np.maximum, "amax"),
    "min": (np.minimum, "amin"),
    "mean": (np.add, "mean"),
}


@translates("Gather", folds=True, prefers_known=(1,), takes_measures=True)
def gather(op: Call, x: Array, indices: Array) -> Array:
    axis = checked_axis(op["axis"], x.ndim)
    if type(indices) is not Tensor and indices.ndim == 0:
        return along(x, axis, number(indices))
    flat = op.xp.reshape(on_gpu(indices) if op.xp is gpu else indices, (indices.size,))
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    op.will_build(shape, x.dtype)
    return op.xp.reshape(op.xp.take(x, flat, axis=axis), shape)


def _positions(op: Call, shape: tuple[int, ...], axis: int) -> Array:
    return on_axis(op.xp.arange(shape[axis]), axis, len(shape))


def _element_key(op: Call, indices: Array) -> tuple[Array, ...]:
    """Each element's own position, but for `indices` on the operator's axis."""
    chosen = checked_axis(op["axis"], indices.ndim)
    axes = range(indices.ndim)
    return tuple(indices if a == chosen else _positions(op, indices.shape, a) for a in axes)


def _tuple_key(op: Call, indices: Array) -> tuple[Array, ...]:
    """The positions on the batch axes, and then the tuples on the last axis of `indices`."""
    batches = (_positions(op, indices.shape[:-1], a) for a in range(op.get("batch_dims", 0)))
    return (*batches, *(indices[..., axis] for axis in range(indices.shape[-1])))


@translates("GatherElements", folds=True)
def gather_elements(op: Call, x: Array, indices: Array) -> Array:
    op.will_build(indices.shape, x.dtype)
    return x[_element_key(op, indices)]


@translates("GatherND", folds=True)
def gather_tuples(op: Call, x: Array, indices: Array) -> Array:
    batch_rank = op.get("batch_dims", 0)
    shape = (*indices.shape[:-1], *x.shape[batch_rank + indices.shape[-1] :])
    op.will_build(shape, x.dtype)
    if 0 in indices.shape[:-1]:
        return op.xp.zeros(shape, dtype=x.dtype)
    if indices.shape[-1] == 0:
        spread = x[(*[slice(None)] * batch_rank, *[None] * (indices.ndim - 1 - batch_rank), ...)]
        return op.xp.broadcast_to(spread, shape)
    return x[_tuple_key(op, indices)]


@translates("Scatter", "ScatterElements", "ScatterND", folds=True)
def scatter(op: Call, x: Array, indices: Array, updates: Array) -> Array:
    key, shape = _element_key, indices.shape
    if op.node.op_type == "ScatterND":
        key, shape = _tuple_key, (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
        op.will_build(shape, x.dtype)  # NumPy would broadcast the updates, however far
    result = op.xp.asarray(x, copy=True)
    if not updates.size:
        return result
    if (reduction := op.get("reduction", "none")) == "none":
        result[key(op, indices)] = updates
    elif reduction not in _REDUCTIONS:
        raise ValueError(
            f"its reduction must be one of {['none', *_REDUCTIONS]}: got {reduction!r}"
        )
    elif op.xp is np:
        return _folded_scatter(x, key(op, indices), updates, reduction)
    else:
        updates = gpu.broadcast_to(updates, shape)
        return scattered(x, key(op, indices), updates, _REDUCTIONS[reduction][1])
    return result


def _folded_scatter(x: Array, key: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    totals = x.astype(np.float64 if is_floating(x.dtype) else x.dtype)
    if reduction == "mean":
        totals, counts = totals.astype(widened(totals.dtype, 8)), np.ones(x.shape, np.uint32)
        np.add.at(counts, key, 1)
    _REDUCTIONS[reduction][0].at(totals, key, updates)
    if reduction == "mean":
        totals = totals / counts if is_floating(x.dtype) else totals // counts
    return totals.astype(x.dtype)


@translates("TensorScatter")
def tensor_scatter(op: Call, cache: Array, update: Array, starts: Array = None) -> Array:
    axis = checked_axis(op["axis"], cache.ndim)
    offsets = _positions(op, cache.shape, axis)
    if starts is not None:
        offsets = offsets - on_axis(starts, 0, cache.ndim)
    if op["mode"] == "circular":
        offsets = offsets % cache.shape[axis]
    is_new = (offsets >= 0) & (offsets < update.shape[axis])
    sources = gpu.broadcast_to(gpu.where(is_new, offsets, 0), cache.shape)
    return gpu.where(is_new, gpu.take_along_axis(update, sources, axis=axis), cache)


@translates("OneHot", folds=True, static=(1,))
def one_hot(op: Call, indices: Array, depth: Array, values: Array) -> Array:
    count, axis = int(depth.item()), checked_axis(op["axis"], indices.ndim + 1)
    op.will_build((*indices.shape, count), values.dtype)
    op.will_build((count,), np.int64)
    indices = op.xp.expand_dims(op.cast(indices, np.int64), axis=axis)
    classes = on_axis(op.xp.arange(count), axis, indices.ndim)
    return op.xp.where((indices == classes) | (indices == classes - count), values[1], values[0])
