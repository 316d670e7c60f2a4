"""Gathering the placed nodes into kernels, in an order in which they can run."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from .._hooks.primitive import Primitive
from .._kernels.user import Written
from .._nodes.node import Node, Source, View
from .._nodes.operations import Update, is_atomic_sum
from .._runtime.info import Limits
from .footprint import Footprint, scratch_bindings
from .group import Group, size_of
from .joining import Joining
from .placement import Placement

__all__ = ["Group", "Grouping"]

# Each has offsets of its own. With no room in the push constants, no two kernels would be alike.
_MOST_HOMES = 8


class Grouping:
    def __init__(
        self,
        nodes: Sequence[Node],
        outputs: Collection[Node],
        homes: Mapping[Node, View],
        limits: Limits,
        fuse: bool,
    ) -> None:
        outputs = {*outputs, *homes}
        placement = Placement(nodes, outputs, limits, fuse)
        placed = [n for n in nodes if n in placement.placed and not isinstance(n.operation, Source)]
        self.groups: list[Group] = []
        self._limits = limits
        self._homes = homes
        self._footprints = placement.footprints
        self._readers = Counter(read for node in placed for read in self._footprints[node].buffers)
        updates = [node for node in placed if isinstance(node.operation, Update)]
        self._kept = {*outputs, *updates, *(node.operands[0].node for node in updates)}
        self._made_in: dict[Node, int] = {}
        self._last_read_in: dict[Node, int] = {}
        self._latest_map: dict[int, Group] = {}
        for node in placed:
            self._add(node, fuse)
        if fuse:
            joining = Joining(self._footprints, self.stored, homes, limits)
            self.groups = [*joining.joined(self.groups)]

    def stored(self, group: Group) -> list[Node]:
        """The members whose values must reach memory."""
        return [
            node
            for node in group.members
            if node in self._kept or group.inner_readers[node] < self._readers[node]
        ]

    def _add(self, node: Node, fuse: bool) -> None:
        footprint = self._footprints[node]
        candidates = self._candidates(node) if fuse else []
        group = next(filter(None, (self._joined(group, node) for group in candidates)), None)
        if group is None:
            group = Group(len(self.groups), size_of(node), [node], footprint, Counter())
            self.groups.append(group)
        self.groups[group.number] = group
        if group.primitive is None:
            self._latest_map[group.size] = group
        self._made_in[node] = group.number
        for read in footprint.buffers:
            self._last_read_in[read] = max(self._last_read_in.get(read, -1), group.number)

    def _candidates(self, node: Node) -> list[Group]:
        """The group of the node's latest input, and an element-wise group near or after it."""
        if isinstance(node.operation, Primitive | Written):
            return []
        buffers = self._footprints[node].buffers
        producer = earliest = max((self._made_in.get(read, -1) for read in buffers), default=-1)
        if isinstance(node.operation, Update):
            target = node.operands[0].node
            after_target = self._made_in.get(target, -1) + 1
            earliest = max(earliest, after_target, self._last_read_in.get(target, -1))
        candidates = [self.groups[producer]] if producer == earliest >= 0 else []
        sibling = self._latest_map.get(size_of(node))
        if sibling is not None and sibling.number >= max(earliest, producer + 1):
            # Running unrelated work early would only make its result live longer.
            is_last = sibling.number == len(self.groups) - 1
            if is_last or not buffers.isdisjoint(sibling.footprint.buffers):
                candidates.append(self.groups[sibling.number])
        return candidates

    def _joined(self, group: Group, node: Node) -> Group | None:
        """The group with the node in it, if one kernel can do both."""
        first = group.members[0].operation
        if group.size != size_of(node) or (isinstance(first, Primitive) and not first.has_epilogue):
            return None
        if isinstance(first, Written) or (group.primitive and is_atomic_sum(node.operation)):
            return None
        if node in self._homes and sum(n in self._homes for n in group.members) == _MOST_HOMES:
            return None
        own = self._footprints[node]
        inner = [(read, p) for read, p in own.reads if self._made_in.get(read) == group.number]
        if any(path or isinstance(read.operation, Update) for read, path in inner):
            return None
        footprint = Footprint()
        footprint.include(group.footprint)
        footprint.include(own)
        if isinstance(node.operation, Update) and footprint.races_with(node):
            return None
        if not footprint.is_short_enough(self._limits):
            return None
        readers = group.inner_readers + Counter(own.buffers)
        joined = Group(group.number, group.size, [*group.members, node], footprint, readers)
        stored = self.stored(joined)
        buffers = footprint.buffers.difference(joined.members)
        buffers |= {n.operands[0].node if isinstance(n.operation, Update) else n for n in stored}
        bindings = len(buffers) + scratch_bindings(group.members[0])
        return joined if footprint.can_bind(self._limits, bindings) else None
