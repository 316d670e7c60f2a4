"""Branches and loops: resolved and unrolled inside a segment, or else run by the host."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import onnx

from ... import _array as gpu
from ..._base.errors import ValidationError
from .._graph import Array, OnnxGraph, OnnxNode, is_known
from .._measures import as_pinned
from .._protos import subgraphs_of
from .._weights import on_gpu
from .registry import DTYPES, Call, along, checked_axis, translates
from .sequences import empty_beside


def check_subgraphs(node: OnnxNode) -> None:
    """They must take and give as many values as the node passes on."""
    takes, gives = len(node.inputs), len(node.outputs)
    carried = takes - node.attributes.get("num_scan_inputs", 2)
    if node.op_type == "If":
        takes = 0
    elif node.op_type == "Loop":
        takes, gives = max(takes, 2), gives + 1
    elif not 0 <= carried < takes:
        raise ValidationError(f"{node} cannot scan {takes - carried} of its {takes} inputs")
    for body in node.subgraphs:
        counts = len(body.inputs), len(body.outputs)
        if counts != (takes, gives) or len(node.outputs) < carried:
            raise ValidationError(
                f"{node}, with {len(node.inputs)} inputs and {len(node.outputs)} outputs, cannot "
                f"have a subgraph with {counts[0]} and {counts[1]}"
            )


def declared_steps(node: onnx.NodeProto) -> list[Array]:
    """An array like each result of its body. As in onnxruntime, a free size is 0."""
    types = [x.type.tensor_type for body in subgraphs_of(node) for x in body.output]
    return [
        _blank([max(d.dim_value, 0) for d in x.shape.dim], DTYPES.get(x.elem_type, DTYPES[1]))
        for x in types
    ]


class _Rows:
    """A scan output. Between segments it grows in one buffer, so a step keeps none of its own."""

    def __init__(self, op: Call) -> None:
        self._op = op
        self._unrolled: list[Array] = []
        self._buffer: Array = None
        self._count = 0

    def append(self, row: Array) -> None:
        if self._op.steps is not None:
            self._unrolled.append(row)
            return
        old, count = self._buffer, self._count
        if count and row.shape != old.shape[1:]:
            raise ValueError(f"its steps give shapes {old.shape[1:]} and {row.shape}")
        if not count or count == old.shape[0]:
            shape = (count * 3 // 2 + 1, *row.shape)
            self._buffer = empty_beside(self._op, [row, old] if count else [row], shape)
            if count:
                self._buffer[:count] = old
        self._buffer[count] = row
        self._count += 1

    def stacked(self, axis: int = 0, step: int = 1) -> Array:
        if self._op.steps is None:
            rows = self._buffer[: self._count][::step]
            return (np if is_known(rows) else gpu).moveaxis(rows, 0, axis)
        rows = self._unrolled[::step]
        self._op.check_fits((len(rows), *rows[0].shape), rows[0].dtype)
        if all(map(is_known, rows)):
            return np.stack(rows, axis)
        return gpu.stack([on_gpu(row) for row in rows], axis=axis)


def _no_steps(like: Array, axis: int = 0) -> Array:
    """A scan output of a loop that never ran."""
    axis = checked_axis(axis, like.ndim + 1)
    return np.empty((*like.shape[:axis], 0, *like.shape[axis:]), like.dtype)


def _blank(shape: Sequence[int], dtype: np.dtype[np.generic]) -> Array:
    return np.broadcast_to(np.zeros((), dtype), shape)


def _trial_step(op: Call, inputs: list[Array]) -> list[Array]:
    """The body's results, for their shapes. An empty axis that it indexes is given an element."""
    if op.steps is None:  # a trial would really run
        return list(op["declared"])
    body = op["body"]
    try:
        return op.evaluate(body, inputs)
    except ValidationError:
        captures = sorted(body.captures())
        filled = [
            x if x.size else _blank([size or 1 for size in x.shape], x.dtype)
            for x in (*inputs, *(op.values[name] for name in captures))
        ]
        return op.evaluate(dataclasses.replace(body, inputs=[*body.inputs, *captures]), filled)


def _unroll(op: Call, count: int) -> None:
    if op.steps is not None:
        op.steps.take(count)


@translates("If", static=(0,), is_control_flow=True)
def branch(op: Call, condition: Array) -> list[Array]:
    return op.evaluate(op["then_branch" if condition.item() else "else_branch"], [])


@translates("Loop", static=(0, 1), is_control_flow=True)
def loop(op: Call, limit: Array = None, condition: Array = None, *initial: Array) -> list[Array]:
    state, count = list(initial), 0
    scanned = [_Rows(op) for _ in op.node.outputs[len(state) :]]
    goes_on = np.array(True) if condition is None else condition
    is_counted = limit is not None and (condition is None or _passes_condition_on(op["body"]))
    if is_counted and goes_on.item():
        _unroll(op, max(limit.item(), 0))
    while (limit is None or count < limit.item()) and (condition is None or goes_on.item()):
        _unroll(op, 0 if is_counted else 1)
        goes_on, *results = op.evaluate(op["body"], [np.array(count), goes_on, *state])
        goes_on, state, count = as_pinned(goes_on), results[: len(state)], count + 1
        for rows, row in zip(scanned, results[len(state) :], strict=True):
            rows.append(row)
    if scanned and not count:
        results = _trial_step(op, [np.array(0), np.array(True), *state])
        return [*state, *map(_no_steps, results[1 + len(state) :])]
    return [*state, *(rows.stacked() for rows in scanned)]


def _passes_condition_on(body: OnnxGraph) -> bool:
    """As the body of a `for` loop does."""
    copy = ("Identity", body.inputs[1])
    copies = (node.outputs[0] for node in body.nodes if (node.op_type, *node.inputs) == copy)
    return body.outputs[0] in (body.inputs[1], *copies)


@translates("Scan", is_control_flow=True)
def scan(op: Call, *inputs: Array) -> list[Array]:
    state = list(inputs[: -op["num_scan_inputs"]])
    sequences = []
    for x, axis, step in _with_axes(op, "input", list(map(as_pinned, inputs[len(state) :]))):
        xp = np if is_known(x) else gpu
        sequences.append(xp.moveaxis(along(x, axis, slice(None, None, step)), axis, 0))
    lengths = {x.shape[0] for x in sequences}
    if len(lengths) != 1:
        raise ValueError(f"the scanned inputs differ in length: {sorted(lengths)}")
    _unroll(op, max(lengths))
    if lengths == {0}:
        results = _trial_step(op, [*state, *(_blank(x.shape[1:], x.dtype) for x in sequences)])
        blanks = _with_axes(op, "output", results[len(state) :])
        return [*state, *(_no_steps(like, axis) for like, axis, _ in blanks)]
    scanned = [_Rows(op) for _ in op.node.outputs[len(state) :]]
    for index in range(max(lengths)):
        results = op.evaluate(op["body"], [*state, *(x[index, ...] for x in sequences)])
        state = results[: len(state)]
        for rows, row in zip(scanned, results[len(state) :], strict=True):
            rows.append(row)
    stacked = (rows.stacked(axis, step) for rows, axis, step in _with_axes(op, "output", scanned))
    return [*state, *stacked]


def _with_axes(op: Call, side: str, items: Sequence[Array]) -> list[tuple[Array, int, int]]:
    """Each scanned input or output with its axis, and 1 or -1 for its direction."""
    axes, backwards = (
        op.get(f"scan_{side}_{name}", [0] * len(items)) for name in ("axes", "directions")
    )
    return [
        (x, axis, -1 if back else 1) for x, axis, back in zip(items, axes, backwards, strict=True)
    ]
