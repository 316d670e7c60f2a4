"""Planning greedy suppression: `shaders/detection/sweep.comp`."""

from dataclasses import dataclass

from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import Work
from ..._nodes.node import Node

MOST_ITEMS = 1024
"""It keeps the fewest threads that a device may have under `LOOP_LIMIT`."""
_THREADS = 256


@dataclass(frozen=True)
class Sweep(Primitive):
    """Which candidates no earlier one that is kept conflicts with.

    The operands are bools: the candidates, and the conflicts with the earlier item as the row.
    """

    def rereads(self, node: Node, operand: int) -> bool:
        """One group reads the conflicts, where the whole device can compute them."""
        return operand == 1

    def plan(self, work: Work, node: Node) -> None:
        launch, items = Launch(work, "sweep"), Axis(node.size)
        for name, view in zip(("is_candidate", "conflict"), node.operands, strict=True):
            hook = launch.hook(name, *[items] * len(view.shape))
            hook.returns(hook.read(view).values[0])
        hook = launch.hook("finish", items)
        hook.finish([hook.argument(1)])
        constants = {"THREADS": work.threads(_THREADS), "MOST_ITEMS": MOST_ITEMS}
        launch.dispatch(1, constants, {"items": node.size})
