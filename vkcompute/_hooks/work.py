"""What a kernel's planner is given: one group of fused nodes, and the device to plan for."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from .._base.dtypes import DType
from .._base.integers import ceil_divide, next_power_of_two
from .._base.layout import Shape, Span
from .._base.sizes import larger, pinned
from .._nodes.node import Node, Source, View
from .._nodes.operations import CostlyApply, Gather, Iota, Unpack
from .._runtime import vendors
from .._runtime.info import DeviceInfo
from .._runtime.interface import Dispatch

_MOST_PARTS = 1024
_LITTLE_WORK = 1 << 20  # elements
_SHORTEST_COARSE_ROW = 32
# Roughly what an element takes: finding and moving it, and then each operation on it.
_FLOPS_TO_MOVE, _FLOPS_OF_OPERATION, _FLOPS_IF_COSTLY = 16, 16, 128
_TOO_LONG = "a dispatch would run for too long"

LOOP_LIMIT = 1 << 15
"""The most loop iterations, all loops together, that one thread may run in one dispatch.

Older lavapipe silently stops looping at 65,535, and long dispatches trip watchdogs.
"""


def coarse_length(rows: int, columns: int) -> int | None:
    """If the work is little: the length of a row as a kernel's choices should see it.

    Little work takes a dispatch's least time however it is laid out. So its rows count as a power
    of two long, which leaves few pipelines, and few plans for lengths that change.
    """
    rounded = next_power_of_two(larger(columns, _SHORTEST_COARSE_ROW))
    return pinned(rounded) if rows * rounded <= _LITTLE_WORK else None


def halvings(count: int, multiple: int = 1) -> Iterator[tuple[int, int]]:
    """Ever more parts to cut `count` into, each with their length."""
    for power in range(_MOST_PARTS.bit_length()):
        length = ceil_divide(count, multiple << power) * multiple
        yield 1 << power, length
        if length <= multiple:
            return


def cut(count: int, length: int) -> list[Span]:
    """`range(count)` in stretches of that length."""
    starts = [part * length for part in range(ceil_divide(count, length) if count > length else 1)]
    return [Span(start, stop) for start, stop in itertools.pairwise([*starts, count])]


class Location(NamedTuple):
    node: Node
    position: int


@dataclass
class Work:
    info: DeviceInfo
    label: str
    primitive: Node | None
    computed: Collection[Node]
    """The nodes that hooks compute. All others are loaded."""
    stored: Sequence[Node]
    """The nodes that `Hook.finish` writes."""
    slot: Callable[[Node], int]
    fault: Node
    homes: Mapping[Node, View] = field(default_factory=dict)
    """Where the nodes lie that have a place in a concatenation's buffer."""
    dispatches: list[Dispatch] = field(default_factory=list)
    excess: str | None = None
    """The first limit that the dispatches break, and that smaller ones might keep."""
    _patience: int = 1
    """How many times the device's `most_flops` a dispatch may take."""

    @property
    def facts(self) -> vendors.Facts:
        return vendors.FACTS[self.info.architecture]

    @property
    def compute_units(self) -> int:
        return vendors.compute_units(self.info)

    @property
    def shuffle_width(self) -> int:
        """How many neighbouring threads can surely exchange values by subgroup shuffles."""
        can_shuffle = "subgroups" in self.info.features and self.facts.has_ordered_lanes
        return self.info.limits.smallest_subgroup if can_shuffle else 1

    def threads(self, wanted: int, registers: int = 1) -> int:
        """The power of two `wanted`, or the largest one allowed with so many registers for each."""
        most = min(self.info.limits.threads, self.facts.group_registers // registers)
        return min(wanted, 1 << most.bit_length() - 1)

    def computes(self, node: Node) -> bool:
        return node in self.computed

    def scratch(self, shape: Shape, dtype: DType) -> Node:
        """A buffer that lives from the first dispatch that binds it to the last."""
        return Node(Source(), dtype, shape)

    def exceed(self, reason: str) -> None:
        self.excess = self.excess or reason

    @property
    def flops_per_element(self) -> int:
        """A guess at the time that the computed nodes take, for kernels that do little else."""
        costly = sum(isinstance(node.operation, CostlyApply) for node in self.computed)
        return _FLOPS_TO_MOVE + _FLOPS_OF_OPERATION * len(self.computed) + _FLOPS_IF_COSTLY * costly

    def spend(self, flops: int) -> None:
        """A dispatch takes as long as this many float32 operations, which a watchdog limits."""
        if flops > self._patience * vendors.most_flops(self.info):
            self.exceed(_TOO_LONG)

    def plan(self, planner: Callable[[], None]) -> None:
        """Work that no cut makes short enough is cut as far as helps, since it may yet finish."""
        planner()
        while self.excess == _TOO_LONG:
            self.excess = None
            self.dispatches.clear()
            self._patience *= 2
            planner()

    def first_that_fits(self, ways: Iterable[Callable[[], None]]) -> None:
        """Plan in the first way that breaks no limit. If each does, the last one's `excess` stays.

        All work is split here. A way may itself choose among ways.
        """
        first = len(self.dispatches)
        for plan in () if self.excess else ways:
            self.excess = None
            del self.dispatches[first:]
            plan()
            if not self.excess:
                return

    def in_parts(self, count: int, plan: Callable[[Span], None], multiple: int = 1) -> None:
        """Call `plan` on the fewest stretches of `range(count)` that fit."""

        def plan_all(step: int) -> None:
            for part in cut(count, step):
                if not self.excess:
                    plan(part)

        self.first_that_fits(partial(plan_all, step) for _, step in halvings(count, multiple))

    def locate(self, view: View, element: int) -> Location | None:
        """Where the largest load behind one of the view's elements reads. Indices count as 0."""
        node, position = view.node, view.layout.position(element)
        while self.computes(node) and not isinstance(node.operation, Unpack):
            if isinstance(node.operation, Gather):
                view, *indices = node.operands
                position = view.layout.offset + sum(
                    index.layout.position(position) * stride
                    for index, stride in zip(indices, view.layout.strides, strict=True)
                    if isinstance(index.node.operation, Iota)
                )
            else:
                loads = [operand for operand in node.operands if not operand.node.is_free]
                if not loads:
                    return None
                view = max(loads, key=lambda load: load.layout.distinct_size)
                position = view.layout.position(position)
            node = view.node
        return Location(node, position)

    def memory_step(self, view: View, elements: int) -> int:
        """How far the largest load moves between elements this far apart in the view."""
        first, second = self.locate(view, 0), self.locate(view, elements)
        return abs(second.position - first.position) if first and second else 0
