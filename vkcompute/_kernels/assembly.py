"""The concatenation that has no kernel."""

from dataclasses import dataclass

from .._hooks.primitive import Primitive
from .._hooks.work import Work
from .._nodes.node import Node


@dataclass(frozen=True)
class Assemble(Primitive):
    """Its operands along an axis. `_planning/assembling.py` has each stored in its place."""

    axis: int
    has_epilogue = False

    def plan(self, work: Work, node: Node) -> None:
        """The kernels of the pieces have done it all."""
