"""From a graph to dispatches and the buffers that they need. No device is touched here."""

import bisect
import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from .._base.dtypes import uint32
from .._base.errors import DeviceError
from .._base.sizes import example, postponed
from .._hooks.primitive import Primitive
from .._hooks.work import Work
from .._kernels.map import plan_map
from .._kernels.user import Written
from .._nodes.node import Node, Source
from .._nodes.operations import Constant, Iota, Update
from .._runtime.info import DeviceInfo, Limits
from .._runtime.interface import Dispatch, size_class
from .assembling import Assembly
from .grouping import Group, Grouping


class Schedule(NamedTuple):
    """Slots are numbered: inputs, outputs, scratch buffers, and last (-1) the fault word."""

    dispatches: list[Dispatch]
    output_sizes: list[int]
    scratch_sizes: list[int]

    @property
    def reports_faults(self) -> bool:
        return any(binding.slot < 0 for d in self.dispatches for binding in d.bindings)


def fusion_is_on() -> bool:
    return os.environ.get("VKCOMPUTE_FUSION") != "0"


def schedule(
    nodes: Sequence[Node],
    inputs: Sequence[Node],
    outputs: Sequence[Node],
    updated: Sequence[Node],
    info: DeviceInfo,
    scratch_kind: Callable[[int], int] = lambda size: 0,
) -> Schedule:
    """Each output gets a new buffer. `updated` are the last states of inputs that are written."""
    assembly = Assembly(nodes, {*outputs, *updated}, info.limits, fusion_is_on())
    nodes, homes = assembly.nodes, assembly.homes
    outputs, updated = (list(map(assembly.renamed, each)) for each in (outputs, updated))
    grouping = Grouping(nodes, {*outputs, *updated}, homes, info.limits, fusion_is_on())

    origins: dict[Node, Node] = {}
    for node in nodes:
        if isinstance(node.operation, Update):
            origins[node] = origins.get(node.operands[0].node, node.operands[0].node)
    fault = Node(Source(), uint32, (1,))
    slots = {origins.get(node, node): slot for slot, node in enumerate([*inputs, *outputs])}
    slots[fault] = -1
    first_scratch = len(inputs) + len(outputs)
    scratch_slots = itertools.count(first_scratch)

    def slot(node: Node) -> int:
        assert node not in homes, "only a hook finds a node's home"
        origin = origins.get(node, node)
        if origin not in slots:
            slots[origin] = next(scratch_slots)
        return slots[origin]

    dispatches = []
    position = {node: position for position, node in enumerate(nodes)}
    for group in grouping.groups:
        computed, primitive = group.computed, group.primitive
        label = _label(sorted(computed, key=position.__getitem__))
        work = Work(info, label, primitive, computed, grouping.stored(group), slot, fault, homes)
        work.plan(partial(_plan, work, group))
        if work.excess:
            raise DeviceError(work.excess)
        dispatches += work.dispatches

    def buffer_size(*nodes: Node) -> int:
        sizes = dict.fromkeys(node.size * node.dtype.itemsize for node in nodes)
        return postponed(_capacity, info.limits, *sizes)

    held = {slot: node for node, slot in slots.items()}
    sizes = {slot: example(node.size) * node.dtype.itemsize for slot, node in held.items()}
    classes = {slot: size_class(size, info.limits) for slot, size in sizes.items()}
    dispatches, sharers = _share_scratch(dispatches, classes, first_scratch, scratch_kind)
    scratch_sizes = [buffer_size(*(held[slot] for slot in shared)) for shared in sharers]
    return Schedule(dispatches, list(map(buffer_size, outputs)), scratch_sizes)


def _capacity(limits: Limits, *sizes: int) -> int:
    return size_class(max(sizes), limits)


def _plan(work: Work, group: Group) -> None:
    first = group.members[0]
    if isinstance(first.operation, Primitive):
        first.operation.plan(work, first)
    elif not isinstance(first.operation, Written):
        plan_map(work)


def _label(nodes: Sequence[Node]) -> str:
    names = Counter(n.operation.name for n in nodes if not isinstance(n.operation, Constant | Iota))
    return ", ".join(f"{name} x{n}" if n > 1 else name for name, n in names.items()) or "fill"


def _share_scratch(
    dispatches: Sequence[Dispatch],
    sizes: dict[int, int],
    first_scratch: int,
    kind: Callable[[int], int],
) -> tuple[list[Dispatch], list[list[int]]]:
    """Give values whose lifetimes do not overlap the same buffer. Also: the slots in each."""
    last_use = {b.slot: number for number, d in enumerate(dispatches) for b in d.bindings}
    capacities: list[int] = []
    idle_by_kind: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # capacity, buffer
    assigned: dict[int, int] = {}
    shared = []
    for number, dispatch in enumerate(dispatches):
        scratch = {binding.slot for binding in dispatch.bindings if binding.slot >= first_scratch}
        reusing = set()
        for slot in sorted(scratch - assigned.keys(), key=lambda slot: (-sizes[slot], slot)):
            if idle := idle_by_kind[kind(sizes[slot])]:
                # The closest fit that is large enough, or else the largest, which then grows.
                _, buffer = idle.pop(min(bisect.bisect(idle, (sizes[slot],)), len(idle) - 1))
                reusing.add(slot)
            else:
                buffer = len(capacities)
                capacities.append(0)
            capacities[buffer] = max(capacities[buffer], sizes[slot])
            assigned[slot] = buffer
        bindings = tuple(
            b._replace(slot=first_scratch + assigned[b.slot], discards=b.slot in reusing)
            if b.slot in scratch
            else b
            for b in dispatch.bindings
        )
        shared.append(dispatch._replace(bindings=bindings))
        for slot in scratch:
            if last_use[slot] == number:
                idle = idle_by_kind[kind(sizes[slot])]
                bisect.insort(idle, (capacities[assigned[slot]], assigned[slot]))
    sharers: list[list[int]] = [[] for _ in capacities]
    for slot, buffer in assigned.items():
        sharers[buffer].append(slot)
    return shared, sharers
