"""Planning matrix products."""

from dataclasses import dataclass

from ..._hooks.primitive import Primitive
from ..._hooks.work import Work
from ..._nodes.node import Node
from .problem import Problem
from .tiled import plan_tiled
from .vector import plan_vector


@dataclass(frozen=True)
class Matmul(Primitive):
    """(..., M, K) times (..., K, N), of one float dtype and one batch shape, summed in float32."""

    def rereads(self, node: Node, operand: int) -> bool:
        """An element of A is used once for each column, and one of B for each row."""
        return node.shape[-1 - operand] > 1 or node.operands[operand].layout.repeats_elements

    def plan(self, work: Work, node: Node) -> None:
        problem = Problem.of(work, *node.operands)
        if 1 in (problem.a.width, problem.b.width):
            plan_vector(work, problem)
        else:
            plan_tiled(work, problem)
