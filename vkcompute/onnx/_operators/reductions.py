"""Reductions, scans and top-k."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import nn
from ..._base.dtypes import bool_, float32, is_floating, is_integer
from .._graph import Array
from .registry import Call, along, checked_axis, number, translates

Axes = tuple[int, ...]


def _sum(xp: Any, x: Array, axes: Axes) -> Array:
    return xp.sum(x, axis=axes, keepdims=True)


def _mean(xp: Any, x: Array, axes: Axes) -> Array:
    if is_floating(x.dtype) and x.size:
        return xp.mean(x, axis=axes, keepdims=True)
    total, count = _sum(xp, x, axes), math.prod(x.shape[axis] for axis in axes)
    return total / count if is_floating(x.dtype) else xp.sign(total) * (abs(total) // count)


def _extreme(xp: Any, x: Array, axes: Axes, largest: bool) -> Array:
    if x.size:
        return (xp.max if largest else xp.min)(x, axis=axes, keepdims=True)
    bounds: tuple[Any, Any] = (False, True) if x.dtype == bool_ else (-math.inf, math.inf)
    if is_integer(x.dtype):
        bounds = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return xp.full(_sum(xp, x, axes).shape, bounds[not largest], dtype=x.dtype)


def _l2_norm(xp: Any, x: Array, axes: Axes) -> Array:
    wide = x if is_floating(x.dtype) else xp.astype(x, np.int64)
    return xp.sqrt(_sum(xp, wide * wide, axes))


def _log_sum_exp(xp: Any, x: Array, axes: Axes) -> Array:
    largest = _extreme(xp, x, axes, largest=True)
    shift = xp.where(xp.isfinite(largest), largest, 0)
    return xp.log(_sum(xp, xp.exp(x - shift), axes)) + shift


_REDUCTIONS: dict[str, Callable[[Any, Array, Axes], Array]] = {
    "ReduceL1": lambda xp, x, axes: _sum(xp, abs(x), axes),
    "ReduceL2": _l2_norm,
    "ReduceLogSum": lambda xp, x, axes: xp.log(_sum(xp, x, axes)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": lambda xp, x, axes: _extreme(xp, x, axes, largest=True),
    "ReduceMean": _mean,
    "ReduceMin": lambda xp, x, axes: _extreme(xp, x, axes, largest=False),
    "ReduceProd": lambda xp, x, axes: xp.prod(x, axis=axes, keepdims=True),
    "ReduceSum": _sum,
    "ReduceSumSquare": lambda xp, x, axes: _sum(xp, x * x, axes),
}


@translates(*_REDUCTIONS, folds=True, static=(1,), halved_dtype=float32)
def reduce(op: Call, x: Array, axes: Array = None) -> Array:
    default = () if op.get("noop_with_empty_axes") else range(x.ndim)
    chosen = tuple(op.integers("axes", axes) or default)
    result = op.cast(_REDUCTIONS[op.node.op_type](op.xp, op.widened(x), chosen), x.dtype)
    return result if op["keepdims"] else op.xp.squeeze(result, axis=chosen)


@translates("ArgMax", "ArgMin", folds=True)
def find_extreme(op: Call, x: Array) -> Array:
    find = op.xp.argmax if op.node.op_type == "ArgMax" else op.xp.argmin
    axis, keepdims = checked_axis(op["axis"], x.ndim), bool(op["keepdims"])
    op.will_build((*x.shape[:axis], *x.shape[axis + 1 :]), np.int64)
    if op.get("select_last_index"):
        return x.shape[axis] - 1 - find(op.xp.flip(x, axis=axis), axis=axis, keepdims=keepdims)
    return find(x, axis=axis, keepdims=keepdims)


@translates("CumSum", "CumProd", folds=True, static=(1,), halved_dtype=float32)
def accumulate(op: Call, x: Array, axis: Array) -> Array:
    scan = op.xp.cumulative_sum if op.node.op_type == "CumSum" else op.xp.cumulative_prod
    axis, direction = axis.item(), slice(None, None, -1 if op["reverse"] else 1)
    result = scan(
        along(x, axis, direction), axis=axis, dtype=x.dtype, include_initial=bool(op["exclusive"])
    )
    return along(along(result, axis, slice(x.shape[axis])), axis, direction)


@translates("TopK", static=(1,), takes_measures=True)
def top_k(op: Call, x: Array, k: Array = None) -> list[Array]:
    count = op["k"] if k is None else number(k)
    return list(nn.topk(x, count, axis=op["axis"], largest=bool(op.get("largest", 1))))
