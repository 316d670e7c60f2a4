"""Operators whose results follow from shapes and attributes alone."""

import math

import numpy as np

from .._graph import Array, OnnxNode
from .limits import check_table
from .registry import DTYPES, Call, integers, translates


def _refuse_constant(node: OnnxNode) -> str | None:
    return next((name for name in node.attributes if "string" in name or "sparse" in name), None)


@translates("Constant", folds=True, refuses=_refuse_constant)
def constant(op: Call) -> Array:
    ((name, value),) = op.node.attributes.items()
    return value if name == "value" else np.array(value, "f4" if "float" in name else "i8")


@translates("ConstantOfShape", folds=True, static=(0,))
def constant_of_shape(op: Call, shape: Array) -> Array:
    return np.broadcast_to(op.get("value", np.float32(0)).reshape(()), integers(shape))


@translates("Shape", folds=True, inspects=(0,))
def shape(op: Call, x: Array) -> Array:
    return np.array(x.shape[op.get("start") : op.get("end")], np.int64)


@translates("Size", folds=True, inspects=(0,))
def size(op: Call, x: Array) -> Array:
    return np.array(x.size, np.int64)


@translates("EyeLike", folds=True, inspects=(0,))
def eye_like(op: Call, x: Array) -> Array:
    rows, columns = x.shape
    dtype = DTYPES.get(op.get("dtype"), x.dtype)
    op.will_build(x.shape, dtype)
    return np.eye(rows, columns, op["k"], dtype)


@translates("Range", folds=True, static=(0, 1, 2))
def range_(op: Call, start: Array, limit: Array, delta: Array) -> Array:
    first, step = start.item(), delta.item()
    count = max(math.ceil((limit.item() - first) / step), 0)
    check_table(count)
    op.will_build((count,), start.dtype)
    return (first + np.arange(count) * step).astype(start.dtype, copy=False)
