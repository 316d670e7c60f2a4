"""What a kernel's planner is given: one group of fused nodes, and the device to plan for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from .._dtypes import DType
from .._integers import ceil_divide
from .._layout import Shape
from .._runtime.info import DeviceInfo
from .._runtime.interface import Dispatch
from .hook import Axis
from .index import OverLimit
from .launch import Launch
from .nodes import Node, Source, View
from .operations import Gather, Iota

_MOST_PARTS = 1024
_TYPICAL_COMPUTE_UNITS = 32

LOOP_LIMIT = 1 << 15
"""The most loop iterations, all loops together, that one thread may run in one dispatch.

Older lavapipe silently stops looping at 65,535, and long dispatches trip watchdogs.
"""


class Location(NamedTuple):
    node: Node
    position: int


class Work:
    def __init__(
        self,
        info: DeviceInfo,
        label: str,
        primitive: Node | None,
        computed: Collection[Node],
        stored: Sequence[Node],
        slot: Callable[[Node], int],
        fault: Node,
    ) -> None:
        self.info = info
        self.label = label
        self.primitive = primitive
        self.computed = computed
        """The nodes that hooks compute. All others are loaded."""
        self.stored = stored
        """The nodes that `Hook.finish` writes."""
        self.slot = slot
        self.fault = fault
        self.dispatches: list[Dispatch] = []

    @property
    def compute_units(self) -> int:
        return self.info.compute_units or _TYPICAL_COMPUTE_UNITS

    @property
    def shuffle_width(self) -> int:
        """How many neighbouring threads can surely exchange values by subgroup shuffles."""
        return self.info.limits.smallest_subgroup if "subgroups" in self.info.features else 1

    def threads(self, wanted: int) -> int:
        """The power of two `wanted`, or the largest one that the device allows."""
        return min(wanted, 1 << self.info.limits.threads.bit_length() - 1)

    def computes(self, node: Node) -> bool:
        return node in self.computed

    def launch(self, shader: str) -> Launch:
        return Launch(self, shader)

    def scratch(self, shape: Shape, dtype: DType) -> Node:
        """A buffer that lives from the first dispatch that binds it to the last."""
        return Node(Source(), dtype, shape)

    def in_parts(self, count: int, plan: Callable[[range], None], multiple: int = 1) -> None:
        """Call `plan` on the fewest stretches of `range(count)` that the device can bind."""
        first, parts = len(self.dispatches), 1
        while True:
            step = ceil_divide(ceil_divide(count, parts), multiple) * multiple
            try:
                for start in range(0, count, step):
                    plan(range(start, min(start + step, count)))
                return
            except OverLimit:
                del self.dispatches[first:]
                if step <= multiple or parts >= _MOST_PARTS:
                    raise
                parts *= 2

    def reads_vectors(self, view: View, *axes: Axis) -> bool:
        """Whether a hook with these axes gets all its lanes of the view from one wide load."""
        try:
            return self.launch("map").hook("compute", *axes).read(view).is_packed
        except OverLimit:
            return False

    def locate(self, view: View, element: int) -> Location | None:
        """Where the largest load behind one of the view's elements reads. Indices count as 0."""
        node, position = view.node, view.layout.position(element)
        while self.computes(node):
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
