"""What the iterative methods share: they work in place, on a copy that they bind themselves."""

from abc import abstractmethod
from functools import partial

from ..._base.layout import Span
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import Work
from ..._nodes.node import Node
from ..map import launch_map


class Iteration(Primitive):
    """Its one operand, (matrices, rows, columns), after the method has converged.

    The host never waits to see whether it has. It queues the most steps that could be needed, and
    those that come too late return at once. If the last one still finds work, that is a fault.
    """

    has_epilogue = False
    scratch_bindings = 1

    @property
    def reports_faults(self) -> bool:
        return True

    @abstractmethod
    def iterate(self, work: Work, state: Node) -> None:
        """Add the dispatches that change some of the matrices."""

    def plan(self, work: Work, node: Node) -> None:
        work.in_parts(node.shape[0], partial(self._plan_part, work, node))

    def _plan_part(self, work: Work, node: Node, part: Span) -> None:
        _, rows, columns = node.shape
        state = work.scratch((part.size, rows, columns), node.dtype)
        elements = Span(part.start * rows * columns, part.stop * rows * columns)
        axes = (Axis(1), Axis(node.size, part=elements))

        launch = Launch(work, "map")
        hook = launch.hook("compute", *axes)
        hook.store(state, hook.index.shifted(-elements.start), hook.read(node.operands[0]))
        launch_map(launch, 1, state.size, 1)

        self.iterate(work, state)

        launch = Launch(work, "map")
        hook = launch.hook("compute", *axes)
        hook.finish(hook.read(state.whole(), hook.index.shifted(-elements.start)).values)
        launch_map(launch, 1, state.size, 1)
