"""Operators whose results follow from shapes and attributes alone."""

import math

import numpy as np

from .._graph import Node, Value
from .registry import DTYPES, Call, check_table, integers, operator


def _refuse_constant(node: Node) -> str | None:
    return next((name for name in node.attributes if "string" in name or "sparse" in name), None)


@operator("Constant", folds=True, refuses=_refuse_constant)
def constant(op: Call) -> Value:
    ((name, value),) = op.node.attributes.items()
    return value if name == "value" else np.array(value, "f4" if "float" in name else "i8")


@operator("ConstantOfShape", folds=True, static=(0,))
def constant_of_shape(op: Call, shape: Value) -> Value:
    return np.broadcast_to(op.get("value", np.float32(0)).reshape(()), integers(shape))


@operator("Shape", folds=True, inspects=(0,))
def shape(op: Call, x: Value) -> Value:
    return np.array(x.shape[op.get("start") : op.get("end")], np.int64)


@operator("Size", folds=True, inspects=(0,))
def size(op: Call, x: Value) -> Value:
    return np.array(x.size, np.int64)


@operator("EyeLike", folds=True, inspects=(0,))
def eye_like(op: Call, x: Value) -> Value:
    rows, columns = x.shape
    return np.eye(rows, columns, op["k"], DTYPES.get(op.get("dtype"), x.dtype))


@operator("Range", folds=True, static=(0, 1, 2))
def range_(op: Call, start: Value, limit: Value, delta: Value) -> Value:
    first, step = start.item(), delta.item()
    count = max(math.ceil((limit.item() - first) / step), 0)
    check_table(count)
    return (first + np.arange(count) * step).astype(start.dtype)
