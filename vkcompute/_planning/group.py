"""The nodes that share a kernel."""

from collections import Counter
from dataclasses import dataclass

from .._hooks.primitive import Primitive
from .._nodes.node import Node
from .._nodes.operations import Update
from .footprint import Footprint


@dataclass(eq=False)
class Group:
    """At most one primitive, then element-wise nodes of its size, unless `joining.py` made it."""

    number: int
    size: int
    members: list[Node]
    footprint: Footprint
    inner_readers: Counter[Node]
    """For each node, how many members read it."""

    @property
    def primitive(self) -> Node | None:
        return self.members[0] if isinstance(self.members[0].operation, Primitive) else None

    @property
    def computed(self) -> set[Node]:
        return {node for node, _ in self.footprint.operations} | self.footprint.constants


def size_of(node: Node) -> int:
    """How many elements the node's kernel goes through."""
    return node.operands[1].layout.size if isinstance(node.operation, Update) else node.size
