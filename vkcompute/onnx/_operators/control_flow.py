"""Branches are resolved and loops unrolled, since a workload is a fixed list of dispatches."""

from collections.abc import Sequence

import numpy as np

from ... import _array as gpu
from .._graph import Array, is_known
from .._weights import on_gpu
from .registry import Call, along, translates

MOST_STEPS = 4096
UNROLLED = f"unrolled, up to {MOST_STEPS:,} steps"


def check_steps(count: int) -> None:
    if not 0 < count <= MOST_STEPS:
        raise NotImplementedError(
            f"it is unrolled, so it takes 1 to {MOST_STEPS} steps: got {count}"
        )


def _stacked(values: Sequence[Array], axis: int = 0) -> Array:
    return gpu.stack([on_gpu(value) for value in values], axis=axis)


@translates("If", static=(0,), is_control_flow=True)
def branch(op: Call, condition: Array) -> list[Array]:
    return op.evaluate(op["then_branch" if condition.item() else "else_branch"], [])


@translates("Loop", static=(0, 1), is_control_flow=True, limits=UNROLLED)
def loop(op: Call, limit: Array = None, condition: Array = None, *initial: Array) -> list[Array]:
    state = list(initial)
    steps: list[list[Array]] = []
    goes_on = np.array(True) if condition is None else condition
    if condition is None and limit is not None and limit.item() > 0:
        check_steps(limit.item())
    while (limit is None or len(steps) < limit.item()) and (condition is None or goes_on.item()):
        check_steps(len(steps) + 1)
        goes_on, *results = op.evaluate(op["body"], [np.array(len(steps)), goes_on, *state])
        if not is_known(goes_on):
            raise NotImplementedError("its condition depends on data")
        state = results[: len(state)]
        steps.append(results[len(state) :])
    if len(op.node.outputs) > len(state):
        check_steps(len(steps))
    return [*state, *map(_stacked, zip(*steps, strict=True))]


@translates("Scan", is_control_flow=True, limits=UNROLLED)
def scan(op: Call, *inputs: Array) -> list[Array]:
    state = list(inputs[: -op["num_scan_inputs"]])
    sequences = []
    for x, axis, step in _with_axes(op, "input", inputs[len(state) :]):
        sequences.append(gpu.moveaxis(along(on_gpu(x), axis, slice(None, None, step)), axis, 0))
    lengths = {x.shape[0] for x in sequences}
    if len(lengths) != 1:
        raise ValueError(f"the scanned inputs differ in length: {sorted(lengths)}")
    check_steps(max(lengths))
    steps = []
    for index in range(max(lengths)):
        results = op.evaluate(op["body"], [*state, *(x[index, ...] for x in sequences)])
        state = results[: len(state)]
        steps.append(results[len(state) :])
    scanned = _with_axes(op, "output", list(zip(*steps, strict=True)))
    return [*state, *(_stacked(values[::step], axis) for values, axis, step in scanned)]


def _with_axes(op: Call, side: str, items: Sequence[Array]) -> list[tuple[Array, int, int]]:
    """Each scanned input or output with its axis, and 1 or -1 for its direction."""
    axes, backwards = (
        op.get(f"scan_{side}_{name}", [0] * len(items)) for name in ("axes", "directions")
    )
    return [
        (x, axis, -1 if back else 1) for x, axis, back in zip(items, axes, backwards, strict=True)
    ]
