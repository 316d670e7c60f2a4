"""Operators whose result is as long as the data says.

Each is loaded as several nodes. One marks the elements that it keeps and counts them. The next
takes that count as a static input, so the host reads it as it does any size that is computed.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _array as gpu
from ..._array.compaction import Tally, indices_of, running_count
from ..._array.ordering import check_positions
from ..._array.sets import describe_runs, sorted_runs
from ..._array.sorting import at_columns, sorting_columns
from ..._base.dtypes import float32, int32, int64
from ..._base.sizes import smaller
from ..._tracing import record
from ...nn._boxes import survivors
from .._graph import Array, OnnxNode
from .registry import Call, checked_axis, number, translates

Part = Callable[..., Any]

_CARRIED: dict[str, tuple[int, ...]] = {}


def in_parts(node: OnnxNode) -> list[OnnxNode]:
    """The nodes that stand for this one: itself, unless it selects."""
    if node.op_type not in _CARRIED or not node.outputs:
        return [node]
    nodes: list[OnnxNode] = []
    found: list[str] = []
    for part, carried in enumerate((*_CARRIED[node.op_type], None)):
        inputs, stem = [*found, *node.inputs], f"{max(node.outputs)}\0{part}"
        found = node.outputs if carried is None else [f"{stem}.{i}" for i in range(carried + 2)]
        name, op_type = node.name or max(node.outputs), _part_name(node.op_type, part)
        nodes.append(
            dataclasses.replace(node, op_type=op_type, inputs=inputs, outputs=found, name=name)
        )
    return nodes


def _part_name(name: str, part: int) -> str:
    return f"{name} (part {part + 1})" if part else name


def _selects(name: str, *marks: tuple[Part, int], **traits: Any) -> Callable[[Part], Part]:
    """Each of `marks` gives a mask, and that many other tensors for the part after it.

    That part takes the mask's `Tally`, those tensors, and then the operator's own inputs.
    """

    def counting(mark: Part) -> Part:
        def translate(*arguments: Any) -> list[Array]:
            mask, *others = mark(*arguments)
            check_positions(name, mask.size + 1)
            running = running_count(mask)
            return [running[-1] if mask.size else np.zeros((), int32), running, *others]

        return translate

    def counted(part: Part) -> Part:
        return lambda op, total, running, *rest: part(op, Tally(running, number(total)), *rest)

    def register(finish: Part) -> Part:
        _CARRIED[name] = tuple(carried for _, carried in marks)
        first, *later = *(counting(mark) for mark, _ in marks), finish
        translates(name, **traits)(first)
        for position, part in enumerate(later, 1):
            options = traits | {"static": (0,), "takes_measures": True}
            translates(_part_name(name, position), **options)(counted(part))
        return finish

    return register


@_selects("NonZero", (lambda op, x: [x], 0))
def nonzero(op: Call, found: Tally, x: Array) -> Array:
    if not x.ndim or not found.total:
        return gpu.zeros((x.ndim, found.total), dtype=int64)
    return gpu.stack(indices_of(found, x.shape))


def _flat_unless_axis(op: Call, x: Array) -> tuple[Array, int]:
    if op.get("axis") is None:
        return gpu.reshape(x, (x.size,)), 0
    return x, checked_axis(op["axis"], x.ndim)


def _conditions(op: Call, x: Array, condition: Array) -> list[Array]:
    x, axis = _flat_unless_axis(op, x)
    if condition.ndim != 1:
        raise ValueError(f"its condition must be a vector: got shape {condition.shape}")
    return [condition[: smaller(condition.size, x.shape[axis])]]


@_selects("Compress", (_conditions, 0))
def compress(op: Call, found: Tally, x: Array, condition: Array) -> Array:
    x, axis = _flat_unless_axis(op, x)
    return gpu.take(x, found.positions(), axis=axis)


def _ranks(rows: Array) -> Array:
    """For each element, how many distinct values of its row are smaller."""
    order = sorting_columns(rows)
    ordered = at_columns(rows, order)
    is_new = ordered[:, 1:] != ordered[:, :-1]
    ranks = gpu.cumulative_sum(is_new, axis=1, dtype=int32, include_initial=True)
    return gpu.astype(at_columns(ranks, sorting_columns(order)), int64)


def _runs(op: Call, x: Array) -> list[Array]:
    """Slices are sorted by one key. Each round joins the ranks of two columns into one."""
    x, axis = _flat_unless_axis(op, x)
    count = x.shape[axis]
    keys = gpu.zeros((1, count), dtype=int32)
    if x.size:
        keys = gpu.reshape(gpu.moveaxis(x, axis, -1), (x.size // count, count))
    while keys.shape[0] > 1:
        ranks = _ranks(keys)
        ranks = gpu.concat([ranks, ranks[:1]]) if ranks.shape[0] % 2 else ranks
        keys = ranks[0::2] * count + ranks[1::2]
    _, origins, starts_run = sorted_runs(keys[0])
    return [starts_run, origins]


@_selects("Unique", (_runs, 1))
def unique(op: Call, runs: Tally, origins: Array, x: Array) -> list[Array]:
    x, axis = _flat_unless_axis(op, x)
    fields = ("indices", "inverse_indices", "counts")
    firsts, inverse, counts = describe_runs(origins, origins, runs, origins.shape, fields)
    if not op["sorted"]:
        order = gpu.argsort(firsts)
        firsts, inverse, counts = firsts[order], gpu.argsort(order)[inverse], counts[order]
    return [gpu.take(x, firsts, axis=axis), firsts, inverse, counts]


def _scalar(x: Array, default: float) -> Array:
    return default if x is None or not x.size else gpu.reshape(x, ())


def _candidates(
    op: Call, boxes: Array, scores: Array, most: Array = None, _: Array = None, least: Array = None
) -> list[Array]:
    """For each image and class, its boxes from best to worst, and which score enough."""
    if scores.ndim != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ValueError("it takes boxes of (images, n, 4) and scores of (images, classes, n)")
    order = sorting_columns(scores, descending=True)
    if least is None or not least.size:
        return [gpu.ones(scores.shape, dtype=bool), order]
    return [at_columns(scores, order) > gpu.reshape(least, ()), order]


def _corners(op: Call, boxes: Array) -> Array:
    first, second = boxes[:, :2], boxes[:, 2:]
    if op["center_point_box"]:
        return gpu.concat([first - second / 2, first + second / 2], axis=1)
    return gpu.concat([gpu.minimum(first, second), gpu.maximum(first, second)], axis=1)


def _kept(
    op: Call,
    found: Tally,
    order: Array,
    boxes: Array,
    scores: Array,
    most: Array = None,
    overlap: Array = None,
    least: Array = None,
) -> list[Array]:
    """Which candidates stay, and the image, class and box of each."""
    if not found.total:
        return [gpu.zeros((0,), dtype=bool), gpu.zeros((0, 3), dtype=int32)]
    (_, classes, count), positions = scores.shape, found.positions()
    group = positions // count
    box = record.cast(record.gather(gpu.reshape(order, (order.size,)), [positions]), int32)
    indices = [group // classes, group % classes, box]
    sides = record.coordinates((4,), [1])
    chosen = record.gather(boxes, [indices[0][:, None], box[:, None], sides])
    kept = survivors(
        record.pack(_corners(op, chosen)),
        gpu.ones(box.shape, dtype=bool),
        _scalar(overlap, 0),
        record.pack(group),
        reach=count,
    )
    # Before the first element, a gather gives zero.
    ranks, first = running_count(kept), record.gather(found.running, [group * count - 1])
    is_allowed = ranks - record.gather(ranks, [first - 1]) <= _scalar(most, 0)
    return [kept & is_allowed, gpu.stack(indices, axis=1)]


@_selects("NonMaxSuppression", (_candidates, 1), (_kept, 1), halved_dtype=float32)
def suppress(op: Call, kept: Tally, indices: Array, *inputs: Array) -> Array:
    return gpu.astype(gpu.take(indices, kept.positions(), axis=0), int64)
