"""Branches are resolved and loops unrolled, since a workload is a fixed list of dispatches."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ... import _array as gpu
from ..._base.errors import ValidationError
from .._graph import Array, OnnxGraph, is_known
from .._weights import on_gpu
from .limits import UNROLLED
from .registry import Call, along, checked_axis, translates


def _stacked(op: Call, values: Sequence[Array], axis: int = 0) -> Array:
    op.check_fits((len(values), *values[0].shape), values[0].dtype)
    if all(map(is_known, values)):
        return np.stack(values, axis)
    return gpu.stack([on_gpu(value) for value in values], axis=axis)


def _no_steps(like: Array, axis: int = 0) -> Array:
    """A scan output of a loop that never ran."""
    axis = checked_axis(axis, like.ndim + 1)
    return np.empty((*like.shape[:axis], 0, *like.shape[axis:]), like.dtype)


def _blank(shape: Sequence[int], dtype: np.dtype[np.generic]) -> Array:
    return np.broadcast_to(np.zeros((), dtype), shape)


def _trial_step(op: Call, inputs: list[Array]) -> list[Array]:
    """The body's results, for their shapes. An empty axis that it indexes is given an element."""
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


@translates("If", static=(0,), is_control_flow=True)
def branch(op: Call, condition: Array) -> list[Array]:
    return op.evaluate(op["then_branch" if condition.item() else "else_branch"], [])


@translates("Loop", static=(0, 1), is_control_flow=True, limits=UNROLLED)
def loop(op: Call, limit: Array = None, condition: Array = None, *initial: Array) -> list[Array]:
    state = list(initial)
    steps: list[list[Array]] = []
    goes_on = np.array(True) if condition is None else condition
    is_counted = limit is not None and (condition is None or _passes_condition_on(op["body"]))
    if is_counted and goes_on.item():
        op.steps.take(max(limit.item(), 0))
    while (limit is None or len(steps) < limit.item()) and (condition is None or goes_on.item()):
        op.steps.take(0 if is_counted else 1)
        goes_on, *results = op.evaluate(op["body"], [np.array(len(steps)), goes_on, *state])
        if not is_known(goes_on):
            raise NotImplementedError("its condition depends on data")
        state = results[: len(state)]
        steps.append(results[len(state) :])
    if not steps and len(op.node.outputs) > len(state):
        results = _trial_step(op, [np.array(0), np.array(True), *state])
        return [*state, *map(_no_steps, results[1 + len(state) :])]
    return [*state, *(_stacked(op, values) for values in zip(*steps, strict=True))]


def _passes_condition_on(body: OnnxGraph) -> bool:
    """As the body of a `for` loop does."""
    copy = ("Identity", body.inputs[1])
    copies = (node.outputs[0] for node in body.nodes if (node.op_type, *node.inputs) == copy)
    return body.outputs[0] in (body.inputs[1], *copies)


@translates("Scan", is_control_flow=True, limits=UNROLLED)
def scan(op: Call, *inputs: Array) -> list[Array]:
    state = list(inputs[: -op["num_scan_inputs"]])
    sequences = []
    for x, axis, step in _with_axes(op, "input", inputs[len(state) :]):
        xp = np if is_known(x) else gpu
        sequences.append(xp.moveaxis(along(x, axis, slice(None, None, step)), axis, 0))
    lengths = {x.shape[0] for x in sequences}
    if len(lengths) != 1:
        raise ValueError(f"the scanned inputs differ in length: {sorted(lengths)}")
    op.steps.take(max(lengths))
    if lengths == {0}:
        results = _trial_step(op, [*state, *(_blank(x.shape[1:], x.dtype) for x in sequences)])
        scanned = _with_axes(op, "output", results[len(state) :])
        return [*state, *(_no_steps(like, axis) for like, axis, _ in scanned)]
    steps = []
    for index in range(max(lengths)):
        results = op.evaluate(op["body"], [*state, *(x[index, ...] for x in sequences)])
        state = results[: len(state)]
        steps.append(results[len(state) :])
    scanned = _with_axes(op, "output", list(zip(*steps, strict=True)))
    return [*state, *(_stacked(op, values[::step], axis) for values, axis, step in scanned)]


def _with_axes(op: Call, side: str, items: Sequence[Array]) -> list[tuple[Array, int, int]]:
    """Each scanned input or output with its axis, and 1 or -1 for its direction."""
    axes, backwards = (
        op.get(f"scan_{side}_{name}", [0] * len(items)) for name in ("axes", "directions")
    )
    return [
        (x, axis, -1 if back else 1) for x, axis, back in zip(items, axes, backwards, strict=True)
    ]
