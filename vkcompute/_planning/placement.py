"""Deciding which element-wise nodes are computed inside the kernels that read them.

A node is either *inlined* into each of its readers, or *placed*: computed once, by one kernel.
`costs.py` makes the first choice. More nodes are then placed until every kernel fits the device,
and no write in place comes between an inlined node and the memory that it reads.
"""

import heapq
from collections.abc import Iterable, Sequence

from .._base.sizes import larger
from .._nodes.node import Elementwise, Node
from .._nodes.operations import Constant, Iota, Update
from .._runtime.info import Limits
from .costs import worth_placing
from .footprint import Footprint, path_of, read_operands, readers_of, scratch_bindings

# A value that is broadcast over a large tensor is recomputed for each element only if it is cheap.
_MOST_BROADCAST_OPERATIONS = 24
_LARGE_BROADCAST = 1 << 16


class Placement:
    def __init__(
        self, nodes: Sequence[Node], outputs: Iterable[Node], limits: Limits, fuse: bool
    ) -> None:
        """`nodes` are in program order, and all are needed."""
        self._limits = limits
        self._position = {node: position for position, node in enumerate(nodes)}
        self._readers = readers_of(nodes)
        updates = (node for node in nodes if isinstance(node.operation, Update))
        self._overwritten_at = {node.operands[0].node: self._position[node] for node in updates}
        self.placed = worth_placing(nodes, self._readers, outputs, fuse)
        self.footprints: dict[Node, Footprint] = {}
        """What computing each node takes, with all that is inlined into it."""

        # Placing a node outdates its readers' footprints. The earliest is always redone first.
        self._outdated = set(nodes)
        self._queue = list(range(len(nodes)))
        while self._queue:
            node = nodes[heapq.heappop(self._queue)]
            self._outdated.remove(node)
            self._settle(node)

    def _settle(self, node: Node) -> None:
        self.footprints[node] = self._footprint(node)
        for operand in self._operands_to_place(node):
            self.placed.add(operand)
            self._outdate_readers(operand)
        if node not in self.placed and node not in self._outdated:
            self._outdate_readers(node)
            if self._is_read_too_late(node):
                self.placed.add(node)

    def _outdate_readers(self, node: Node) -> None:
        for reader, _ in self._readers[node]:
            if reader not in self._outdated:
                self._outdated.add(reader)
                heapq.heappush(self._queue, self._position[reader])

    def _footprint(self, node: Node) -> Footprint:
        if isinstance(node.operation, Constant):
            return Footprint(constants={node})
        footprint = Footprint({(node, ())}, reports_faults=node.operation.reports_faults)
        for operand, view in read_operands(node):
            if view.node in self.placed:
                footprint.reads.add((view.node, path_of(node, operand)))
            else:
                footprint.include(self.footprints[view.node], path_of(node, operand))
        return footprint

    def _is_read_too_late(self, node: Node) -> bool:
        """Whether memory that it reads is overwritten before its last reader runs."""
        last_use = self._position[self._readers[node][-1][0]]
        return bool(self._overwritten_at) and any(
            self._overwritten_at.get(buffer, last_use) < last_use
            for buffer in self.footprints[node].buffers
        )

    def _operands_to_place(self, node: Node) -> list[Node]:
        """The next step towards a kernel that can compute `node`. Nothing if one already can."""
        inlined = {}
        for number, view in read_operands(node):
            if view.node in self.placed or isinstance(view.node.operation, Constant | Iota):
                continue
            footprint = inlined[view.node] = self.footprints[view.node]
            is_long = len(footprint.operations) > _MOST_BROADCAST_OPERATIONS
            if is_long and view.layout.size >= larger(_LARGE_BROADCAST, 2 * view.node.size):
                return [view.node]
            is_update = isinstance(node.operation, Update)
            if is_update and footprint.races_with(node, path_of(node, number)):
                return [view.node]
        own = self.footprints[node]
        if not inlined:
            return []
        if not own.can_bind(self._limits, len(own.buffers) + 1 + scratch_bindings(node)):
            return self._cut_at(max(inlined, key=lambda n: len(inlined[n].buffers)))
        if not own.is_short_enough(self._limits):
            return self._cut_at(max(inlined, key=lambda n: len(inlined[n].operations)))
        return []

    def _cut_at(self, last: Node) -> list[Node]:
        """`last`, and the steps towards it that other nodes would otherwise compute again."""
        steps = {node for node, _ in self.footprints[last].operations}
        return [last] + [
            node
            for node in steps
            if isinstance(node.operation, Elementwise)
            and not (node.is_free or node.operation.only_moves)
            and any(reader not in steps for reader, _ in self._readers[node])
        ]
