"""Deciding which element-wise nodes are computed inside the kernels that read them.

A node is either *inlined* into each of its readers, or *placed*: computed once, by one kernel.
Inlining is always correct unless a write in place comes between, so the rest is about cost.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from .._kernels.nodes import Elementwise, Node, Primitive, View
from .._kernels.operations import Constant, Gather, Iota, Update
from .._runtime.info import Limits

_MOST_OPERATIONS = 128  # in one kernel: compile time grows faster than length
_MOST_BINDINGS = 30
_RESERVED_PUSH_WORDS = 8  # for the kernel's own sizes
# A value that is broadcast over a large tensor is recomputed for each element only if it is cheap.
_MOST_BROADCAST_OPERATIONS = 24
_LARGE_BROADCAST = 1 << 16
_SEVERAL = "several kernels"

Path = tuple[Hashable, ...]
"""How a kernel's element number is turned into a node's. Empty if the two are the same."""


@dataclass
class Footprint:
    """What computing a node takes, with all that is inlined into it."""

    operations: set[tuple[Node, Path]] = field(default_factory=set)
    reads: set[tuple[Node, Path]] = field(default_factory=set)
    constants: set[Node] = field(default_factory=set)
    reports_faults: bool = False

    def include(self, other: Footprint, path: Path = ()) -> None:
        self.operations |= (
            {(n, path + p) for n, p in other.operations} if path else other.operations
        )
        self.reads |= {(n, path + p) for n, p in other.reads} if path else other.reads
        self.constants |= other.constants
        self.reports_faults |= other.reports_faults

    @property
    def buffers(self) -> set[Node]:
        return {node for node, _ in self.reads}

    def fits(self, limits: Limits, bindings: int) -> bool:
        scalar_words = sum(max(node.dtype.itemsize // 4, 1) for node in self.constants)
        return (
            len(self.operations) <= _MOST_OPERATIONS
            and bindings + self.reports_faults <= _most_bindings(limits)
            and scalar_words <= limits.push_constant_bytes // 4 - _RESERVED_PUSH_WORDS
        )


def _most_bindings(limits: Limits) -> int:
    return min(limits.bindings, _MOST_BINDINGS)


def path_of(node: Node, operand: int) -> Path:
    """From a node's element number to its operand's. For an update's target: where it writes."""
    view = node.operands[operand]
    plain_target = isinstance(node.operation, Update) and len(node.operands) == 2
    if not (node.operation.is_aligned(operand) or plain_target):
        return ((node, operand),)
    return () if view.is_whole else ((view.layout.modes, view.layout.offset),)


def read_operands(node: Node) -> Iterable[tuple[int, View]]:
    """An update's first operand is written, not read."""
    return list(enumerate(node.operands))[isinstance(node.operation, Update) :]


def scratch_bindings(node: Node) -> int:
    return node.operation.scratch_bindings if isinstance(node.operation, Primitive) else 0


class Placement:
    def __init__(
        self, nodes: Sequence[Node], outputs: Iterable[Node], limits: Limits, fuse: bool
    ) -> None:
        """`nodes` are in program order, and all are needed."""
        self._nodes = nodes
        self._limits = limits
        self._readers: defaultdict[Node, list[tuple[Node, int]]] = defaultdict(list)
        for node in nodes:
            for operand, view in read_operands(node):
                self._readers[view.node].append((node, operand))
        self._position = {node: position for position, node in enumerate(nodes)}
        self._overwritten_at = {
            node.operands[0].node: position
            for position, node in enumerate(nodes)
            if isinstance(node.operation, Update)
        }
        self.placed = {n for n in nodes if not isinstance(n.operation, Elementwise)}
        self.placed.update(outputs)
        self.footprints: dict[Node, Footprint] = {}
        self._place_shared_values(self._epilogues() if fuse else {}, fuse)
        while not self._place_to_fit():
            pass

    def _epilogues(self) -> dict[Node, Node]:
        """The nodes that can run after a primitive inside its kernel, each with that primitive."""
        latest: dict[Node, tuple[int, bool]] = {}  # the last primitive needed; whether misaligned
        epilogues = {}
        for position, node in enumerate(self._nodes):
            operation = node.operation
            if isinstance(operation, Elementwise):
                needs = [
                    (latest[view.node][0], latest[view.node][1] or bool(path_of(node, operand)))
                    for operand, view in enumerate(node.operands)
                    if view.node in latest
                ]
                if needs:
                    latest[node] = max(needs)
                    if not latest[node][1]:
                        epilogues[node] = self._nodes[latest[node][0]]
            elif node.operands:
                has_epilogue = isinstance(operation, Primitive) and operation.has_epilogue
                latest[node] = (position, not has_epilogue)
        return epilogues

    def _place_shared_values(self, epilogues: dict[Node, Node], fuse: bool) -> None:
        """Place what would otherwise be computed by several kernels, or many times by one."""
        self.placed.update(epilogues)
        kernel: dict[Node, Hashable] = {}  # the one that computes the node
        reread: set[Node] = set()
        for node in reversed(self._nodes):
            operation = node.operation
            if node not in self.placed:
                assert isinstance(operation, Elementwise)
                readers = self._readers[node]
                kernels = {kernel[reader] for reader, _ in readers}
                kernel[node] = kernels.pop() if len(kernels) == 1 else _SEVERAL
                is_reread = any(r in reread or _rereads(r, operand) for r, operand in readers)
                if operation.only_moves:
                    inline = not operation.is_costly
                else:
                    inline = node.is_free or (fuse and not is_reread and kernel[node] != _SEVERAL)
                if inline:
                    if is_reread:
                        reread.add(node)
                    continue
                self.placed.add(node)
            # Element-wise nodes of one size are likely to end up in one kernel.
            is_map = isinstance(operation, Elementwise)
            kernel[node] = epilogues.get(node, node.size if is_map else node)

    def _place_to_fit(self) -> bool:
        """Work out the footprints. False if placing more nodes has outdated some of them."""
        settled = True
        for node in self._nodes:
            self.footprints[node] = self._footprint(node)
            while (operand := self._operand_to_place(node)) is not None:
                self.placed.add(operand)
                settled &= all(reader is node for reader, _ in self._readers[operand][:1])
                self.footprints[node] = self._footprint(node)
            if node not in self.placed and self._overwritten_at:
                last_use = self._position[self._readers[node][-1][0]]
                buffers = self.footprints[node].buffers
                if any(self._overwritten_at.get(buffer, last_use) < last_use for buffer in buffers):
                    self.placed.add(node)
        return settled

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

    def _operand_to_place(self, node: Node) -> Node | None:
        inlined = [
            (view, self.footprints[view.node], path_of(node, operand))
            for operand, view in read_operands(node)
            if view.node not in self.placed and not isinstance(view.node.operation, Constant | Iota)
        ]
        for view, footprint, path in inlined:
            is_spread = view.layout.size >= max(_LARGE_BROADCAST, 2 * view.node.size)
            if is_spread and len(footprint.operations) > _MOST_BROADCAST_OPERATIONS:
                return view.node
            if isinstance(node.operation, Update):
                target, written = node.operands[0].node, path_of(node, 0)
                if any(read is target and path + p != written for read, p in footprint.reads):
                    return view.node
        own = self.footprints[node]
        bindings = len(own.buffers) + 1 + scratch_bindings(node)
        if not inlined or own.fits(self._limits, bindings):
            return None
        too_many_buffers = bindings + own.reports_faults > _most_bindings(self._limits)
        return max(
            inlined,
            key=lambda item: (too_many_buffers * len(item[1].buffers), len(item[1].operations)),
        )[0].node


def _rereads(node: Node, operand: int) -> bool:
    if isinstance(node.operation, Gather):
        return operand == 0 and node.size > 2 * node.operands[0].layout.size
    return isinstance(node.operation, Primitive) and node.operation.rereads_operands
