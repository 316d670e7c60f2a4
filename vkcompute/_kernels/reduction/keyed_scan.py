"""Running totals that start again at each new key: a scan whose states carry their key."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._hooks.body import Value
from ..._hooks.hook import Hook
from ..._hooks.primitive import Primitive
from ..._hooks.states import State
from ..._hooks.work import Work
from ..._nodes.node import Node, View
from .accumulators import Accumulator, Fold
from .scan import Scan


@dataclass(frozen=True)
class KeyedScan(Primitive):
    """Along the first axis of a matrix. The second operand has each row's uint32 key, ascending."""

    fold: Fold
    scratch_bindings = Scan.scratch_bindings

    @property
    def name(self) -> str:
        return f"{self.fold.function} by key"

    def plan(self, work: Work, node: Node) -> None:
        values, keys = node.operands
        keys = View(keys.node, keys.layout.broadcast_to(values.shape[::-1]))
        scan = Scan(self.name, _OfLargestKey(self.fold, keys), axis=0)
        scan.plan(work, Node(scan, node.dtype, node.shape, (values,)))


@dataclass(frozen=True)
class _OfLargestKey(Accumulator):
    """The largest key, and the fold of the values that have it."""

    fold: Fold
    keys: View

    @property
    def identity(self) -> Sequence[int]:
        return [0, *self.fold.identity]

    def start(self, hook: Hook, source: View) -> list[State]:
        pairs = zip(hook.read(self.keys).bits, self.fold.start(hook, source), strict=True)
        return [[key, *state] for key, state in pairs]

    def merge(self, hook: Hook, a: State, b: State) -> State:
        key = hook.body.call("op_maximum", a[0], b[0])
        counted = (
            self.fold.identity_unless(hook, hook.body.call("op_equal", own, key), state)
            for own, *state in (a, b)
        )
        return [key, *self.fold.merge(hook, *counted)]

    def result(self, hook: Hook, state: State) -> Value:
        return self.fold.result(hook, state[1:])
