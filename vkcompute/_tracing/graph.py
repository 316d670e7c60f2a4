"""The operations recorded so far, and the placeholders' stand-in for storage."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .._base.dtypes import DType
from .._base.errors import ValidationError
from .._base.layout import Layout, Shape, check_rank
from .._base.sizes import postponed
from .._base.tape import Tape
from .._device.device import Device, Storage, check_same_device
from .._nodes.node import Node, Operation, Source, View, needed_for
from .._nodes.operations import Clone, Constant, Copy
from .._planning.plan import Computation
from .._tensor.tensor import Symbolic, Tensor
from .reinterpreting import complex_part, reinterpreted

recording: ContextVar[Graph | None] = ContextVar("vkcompute_recording", default=None)
"""The graph that calls are added to, instead of being run."""

FOREIGN_PLACEHOLDER = "a placeholder from another sketch or compiled call cannot be used here"


class Variable(Symbolic):
    """What a placeholder shares with its views. A write in place gives it a new node."""

    __slots__ = ("graph", "is_input", "is_writable", "node")

    def __init__(self, graph: Graph, node: Node, is_input: bool = False) -> None:
        self.graph = graph
        self.node = node
        self.is_input = is_input
        self.is_writable = is_input
        """Its buffer is its own. Otherwise equal values may share the node."""

    @property
    def device(self) -> Device | None:
        return self.graph.device


class Alias(Variable):
    """A variable as seen in another dtype. Whoever writes to it must write it back to `base`."""

    __slots__ = ("base",)

    def __init__(self, base: Variable, dtype: DType) -> None:
        super().__init__(base.graph, reinterpreted(base.graph.add, base.node, dtype))
        self.base = base


class Input(NamedTuple):
    """An argument or a captured tensor."""

    node: Node
    """What it holds when a run starts."""
    variable: Variable

    @property
    def is_updated(self) -> bool:
        return self.variable.node is not self.node


class Graph:
    def __init__(self, device: Device | None, tape: Tape | None = None) -> None:
        """A sketch has no device until it is compiled."""
        self.device = device
        self.tape = tape or Tape()
        self.nodes: list[Node] = []
        self.arguments: list[Input] = []
        self.captured: dict[Storage, Input] = {}
        self.embedded: dict[Node, np.ndarray[Any, Any]] = {}
        self.warnings: list[tuple[str, type[Warning]]] = []
        """Those given while it was recorded. A library function repeats them on each call."""
        self.is_finished = False
        self.sees_every_call = device is not None
        """Otherwise a call without a placeholder among its arguments runs at once."""
        self._known: dict[Hashable, Node] = {}

    def add(self, operation: Operation, dtype: DType, shape: Shape, *operands: View) -> Node:
        node = Node(operation, dtype, shape, operands)
        if node.size == 0:
            node = Node(Source(), dtype, shape)
        elif operation.repeatable:
            key = (operation, dtype, shape, *map(_identity, operands))
            with self.tape.planning():
                known = self._known.setdefault(key, node)
            if known is not node:
                return known
        self.nodes.append(node)
        return node

    def placeholder(self, node: Node) -> Tensor:
        check_rank(node.shape)
        return Tensor._create(Variable(self, node), Layout.contiguous(node.shape), node.dtype)

    def add_argument(self, dtype: DType, size: int) -> Variable:
        self.arguments.append(self._input(dtype, size))
        return self.arguments[-1].variable

    def _input(self, dtype: DType, size: int) -> Input:
        node = self.add(Source(), dtype, (size,))
        return Input(node, Variable(self, node, is_input=True))

    def embed(self, array: np.ndarray[Any, Any]) -> Tensor:
        """Host data that is uploaded once, with the plan."""
        node = self.add(Source(), array.dtype, array.shape)
        self.embedded[node] = array.copy()
        return self.placeholder(node)

    def table(self, shape: Shape, dtype: DType, make: Callable[..., Any], *numbers: Any) -> Tensor:
        node = self.add(Source(), dtype, shape)
        self.embedded[node] = postponed(_as_table, make, dtype, *numbers)
        return self.placeholder(node)

    def variable(self, tensor: Tensor) -> Variable:
        """The tensor's `base`, in the tensor's dtype."""
        base = self.base(tensor)
        return base if base.node.dtype == tensor._dtype else Alias(base, tensor._dtype)

    def base(self, tensor: Tensor) -> Variable:
        """A placeholder's variable, or the one that stands for a real tensor's storage."""
        storage = tensor._storage
        if isinstance(storage, Variable):
            if storage.graph is not self:
                raise ValidationError(FOREIGN_PLACEHOLDER)
            return storage
        assert isinstance(storage, Storage)
        if storage not in self.captured:
            if self.device is not None:
                check_same_device(self.device, storage.device)
            size = storage.buffer.size // tensor.dtype.itemsize
            self.captured[storage] = self._input(tensor.dtype, size)
        return self.captured[storage].variable

    def is_foreign(self, tensor: Tensor) -> bool:
        return isinstance(tensor._storage, Variable) and tensor._storage.graph is not self

    def view(self, tensor: Tensor) -> View:
        node, dtype, layout = self.base(tensor).node, tensor._dtype, tensor._layout
        if node.dtype == dtype:
            return View(node, layout)
        part = complex_part(self.add, node, dtype, layout)
        return part or View(reinterpreted(self.add, node, dtype), layout)

    def result(self, tensor: Tensor) -> Node:
        """A node with the tensor's present value in row-major order."""
        variable, view = self.variable(tensor), self.view(tensor)
        if not view.is_whole or variable.is_input:
            return self.add(Copy(), tensor.dtype, tensor.shape, view)
        variable.is_writable = False  # a later write goes to a copy
        return view.node

    def make_writable(self, variable: Variable) -> None:
        if not variable.is_writable:
            node = variable.node
            variable.node = self.add(Clone(), node.dtype, node.shape, node.whole())
            variable.is_writable = True

    def finish(self) -> None:
        """Let go of tensors and arrays now: a graph is a cycle, which is collected much later."""
        self.is_finished = True
        self.tape.close()
        for part in (self.nodes, self.arguments, self.captured, self.embedded, self._known):
            part.clear()

    @property
    def has_updates(self) -> bool:
        return any(given.is_updated for given in (*self.arguments, *self.captured.values()))

    def computation(self, results: Sequence[Node]) -> Computation:
        """All that the results and the writes in place need. The graph is not changed."""
        inputs = (*self.arguments, *self.captured.values())
        updates = {given.node: given.variable.node for given in inputs if given.is_updated}
        nodes = needed_for([*results, *updates.values()], self.nodes)
        needed = set(nodes)
        return Computation(
            nodes,
            [given.node for given in self.arguments],
            {s: given.node for s, given in self.captured.items() if given.node in needed},
            {node: array for node, array in self.embedded.items() if node in needed},
            updates,
            results,
        )


def _as_table(make: Callable[..., Any], dtype: DType, *numbers: Any) -> np.ndarray[Any, Any]:
    return np.array(make(*numbers), dtype, order="C")


def _identity(view: View) -> Hashable:
    node, layout = view
    is_constant = isinstance(node.operation, Constant)
    return (node.operation, node.dtype, layout) if is_constant else view


def check_readable(tensor: Tensor) -> None:
    """Refuse to read a value that does not exist yet, or that a later call would not read again."""
    if isinstance(tensor._storage, Variable):
        raise TypeError(
            "a placeholder has no value: inside vkcompute.compile and in a sketch, operations are "
            "recorded and run later, so they cannot be read or branched on. Use vkcompute.where, "
            "or return the tensor. In any call, an axis, a size or an option must be a plain "
            "number, not a tensor or an array"
        )
    if recording.get() is not None:
        raise TypeError(
            "a captured tensor cannot be read or branched on inside vkcompute.compile or "
            "`with sketch:`, as later calls would replay its old value. Read it outside, and pass "
            "the value in"
        )
