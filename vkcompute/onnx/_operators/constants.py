"""Operators whose results follow from shapes and attributes alone."""

import math

import numpy as np

from ..._base.dtypes import is_integer
from ..._base.integers import ceil_divide
from .._graph import Array, OnnxNode
from .._measures import measured
from .._weights import on_gpu
from .limits import check_table
from .registry import DTYPES, Call, integers, number, translates


def _refuse_constant(node: OnnxNode) -> str | None:
    return next((name for name in node.attributes if "string" in name or "sparse" in name), None)


@translates("Constant", folds=True, refuses=_refuse_constant)
def constant(op: Call) -> Array:
    ((name, value),) = op.node.attributes.items()
    return value if name == "value" else np.array(value, "f4" if "float" in name else "i8")


@translates("ConstantOfShape", folds=True, static=(0,), takes_measures=True)
def constant_of_shape(op: Call, shape: Array) -> Array:
    value = op.get("value", np.zeros((), np.float32)).reshape(())
    if op.xp is not np and value.dtype == np.float64:
        raise NotImplementedError("it needs the type double, which the device lacks")
    return op.xp.broadcast_to(value if op.xp is np else on_gpu(value), integers(shape))


@translates("Shape", folds=True, inspects=(0,))
def shape(op: Call, x: Array) -> Array:
    sizes = x.shape[op.get("start") : op.get("end")]
    return measured(sizes, [len(sizes)], np.int64)


@translates("Size", folds=True, inspects=(0,))
def size(op: Call, x: Array) -> Array:
    return measured([x.size], (), np.int64)


@translates("EyeLike", folds=True, inspects=(0,))
def eye_like(op: Call, x: Array) -> Array:
    rows, columns = x.shape
    dtype = DTYPES.get(op.get("dtype"), x.dtype)
    op.will_build(x.shape, dtype)
    return np.eye(rows, columns, op["k"], dtype)


@translates("Range", folds=True, static=(0, 1, 2), takes_measures=True)
def range_(op: Call, start: Array, limit: Array, delta: Array) -> Array:
    first, stop, step = map(number, (start, limit, delta))
    is_whole = is_integer(start.dtype)
    count = max(
        ceil_divide(stop - first, step) if is_whole else math.ceil((stop - first) / step), 0
    )
    check_table(count)
    if op.xp is not np:
        return op.xp.arange(first, stop, step, dtype=start.dtype)
    op.will_build((count,), start.dtype)
    return (first + np.arange(count) * step).astype(start.dtype, copy=False)
