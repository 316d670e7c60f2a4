"""What one kernel must do to compute some nodes, and whether a device has room for that."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .._hooks.index import INDEX_LIMIT
from .._hooks.primitive import Primitive
from .._nodes.node import Node, View
from .._nodes.operations import Update
from .._runtime.info import Limits
from .._runtime.interface import ALIGNMENT

_MOST_OPERATIONS = 128  # compile time grows faster than length
_MOST_BINDINGS = 30
_RESERVED_PUSH_WORDS = 8  # for the kernel's own sizes

Path = tuple[Hashable, ...]
"""How a kernel's element number is turned into a node's. Empty if the two are the same."""
Readers = Mapping[Node, Sequence[tuple[Node, int]]]
"""The nodes that read each node, in program order, with the number of the operand."""


@dataclass
class Footprint:
    """A node that is reached by two paths is computed, or read, twice."""

    operations: set[tuple[Node, Path]] = field(default_factory=set)
    reads: set[tuple[Node, Path]] = field(default_factory=set)
    constants: set[Node] = field(default_factory=set)
    reports_faults: bool = False

    def include(self, other: Footprint, path: Path = ()) -> None:
        self.operations |= _behind(path, other.operations)
        self.reads |= _behind(path, other.reads)
        self.constants |= other.constants
        self.reports_faults |= other.reports_faults

    @property
    def buffers(self) -> set[Node]:
        return {node for node, _ in self.reads}

    def is_short_enough(self, limits: Limits) -> bool:
        scalar_words = sum(max(node.dtype.itemsize // 4, 1) for node in self.constants)
        # Of more than the guaranteed words, half stay free: a size that finds none is pinned.
        words, guaranteed = limits.push_constant_bytes // 4, Limits.push_constant_bytes // 4
        room = min(words, (words + guaranteed) // 2) - _RESERVED_PUSH_WORDS
        return len(self.operations) <= _MOST_OPERATIONS and scalar_words <= room

    def can_bind(self, limits: Limits, buffers: int) -> bool:
        return buffers + self.reports_faults <= min(limits.bindings, _MOST_BINDINGS)

    def races_with(self, update: Node, path: Path = ()) -> bool:
        """Whether, reached by `path`, it may read an element that another thread overwrites."""
        target, written = update.operands[0].node, path_of(update, 0)
        return any(node is target and path + rest != written for node, rest in self.reads)


def _behind(path: Path, items: set[tuple[Node, Path]]) -> set[tuple[Node, Path]]:
    return {(node, path + rest) for node, rest in items} if path else items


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


def readers_of(nodes: Sequence[Node]) -> Readers:
    readers: dict[Node, list[tuple[Node, int]]] = {node: [] for node in nodes}
    for node in nodes:
        for operand, view in read_operands(node):
            readers[view.node].append((node, operand))
    return readers


def fits_one_binding(node: Node, limits: Limits) -> bool:
    reach = min(limits.binding_bytes // ALIGNMENT * ALIGNMENT, INDEX_LIMIT)
    return node.size * node.dtype.itemsize <= reach


def scratch_bindings(node: Node) -> int:
    return node.operation.scratch_bindings if isinstance(node.operation, Primitive) else 0
