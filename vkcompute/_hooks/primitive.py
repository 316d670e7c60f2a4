"""What a kernel family implements."""

from abc import ABC, abstractmethod
from typing import ClassVar

from .._nodes.node import Node, Operation
from .work import Work


class Primitive(Operation, ABC):
    """An operation with kernels of its own."""

    has_epilogue: ClassVar[bool] = True
    """It hands each result to `Hook.finish` exactly once, so later arithmetic can be fused."""
    scratch_bindings: ClassVar[int] = 0
    """How many buffers of its own one dispatch binds beside all operands and results."""

    def rereads(self, node: Node, operand: int) -> bool:
        """Whether it reads each element many times, which rules out fusing into the read."""
        return False

    @abstractmethod
    def plan(self, work: Work, node: Node) -> None:
        """Add the dispatches that compute `node` to `work`."""
