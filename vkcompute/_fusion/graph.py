"""The operations recorded so far, and the placeholders' stand-in for storage."""

from __future__ import annotations

from collections.abc import Hashable
from contextvars import ContextVar
from typing import Any

import numpy as np

from .._device import Device, Storage
from .._dtypes import DType
from .._kernels.nodes import Node, Operation, Source, View
from .._kernels.operations import Clone, Constant
from .._layout import Layout, Shape, check_rank
from .._tensor import Symbolic, Tensor

recording: ContextVar[Graph | None] = ContextVar("vkcompute_recording", default=None)
"""The graph that calls are added to, instead of being run."""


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


class Graph:
    def __init__(self, device: Device | None) -> None:
        """A sketch has no device until it is compiled."""
        self.device = device
        self.nodes: list[Node] = []
        self.arguments: list[tuple[Node, Variable]] = []
        self.captured: dict[Storage, tuple[Node, Variable]] = {}
        self.embedded: list[tuple[Node, np.ndarray[Any, Any]]] = []
        self.is_finished = False
        self._known: dict[Hashable, Node] = {}

    def add(self, operation: Operation, dtype: DType, shape: Shape, *operands: View) -> Node:
        node = Node(operation, dtype, shape, operands)
        if node.size == 0:
            node = Node(Source(), dtype, shape)
        elif operation.repeatable:
            key = (operation, dtype, shape, *map(_identity, operands))
            if key in self._known:
                return self._known[key]
            self._known[key] = node
        self.nodes.append(node)
        return node

    def placeholder(self, node: Node) -> Tensor:
        check_rank(node.shape)
        return Tensor._create(Variable(self, node), Layout.contiguous(node.shape), node.dtype)

    def add_argument(self, dtype: DType, size: int) -> Variable:
        node = self.add(Source(), dtype, (size,))
        self.arguments.append((node, Variable(self, node, is_input=True)))
        return self.arguments[-1][1]

    def embed(self, array: np.ndarray[Any, Any]) -> Tensor:
        """Host data that is uploaded once, with the plan."""
        node = self.add(Source(), array.dtype, array.shape)
        self.embedded.append((node, array.copy()))
        return self.placeholder(node)

    def variable(self, tensor: Tensor) -> Variable:
        """A placeholder's variable, or the one that stands for a real tensor's storage."""
        storage = tensor._storage
        if isinstance(storage, Variable):
            if storage.graph is not self:
                raise ValueError("a placeholder from another sketch or compiled call was used")
            return storage
        assert isinstance(storage, Storage)
        if storage not in self.captured:
            if self.device is not None:
                check_same_device(self.device, storage.device)
            node = self.add(Source(), tensor.dtype, (storage.buffer.size // tensor.dtype.itemsize,))
            self.captured[storage] = (node, Variable(self, node, is_input=True))
        return self.captured[storage][1]

    def view(self, tensor: Tensor) -> View:
        return View(self.variable(tensor).node, tensor._layout)

    def make_writable(self, variable: Variable) -> None:
        if not variable.is_writable:
            variable.node = self.clone(variable.node)
            variable.is_writable = True

    def clone(self, node: Node) -> Node:
        return self.add(Clone(), node.dtype, node.shape, node.whole())


def _identity(view: View) -> Hashable:
    node, layout = view
    return (node.operation, node.dtype) if isinstance(node.operation, Constant) else (node, layout)


def check_same_device(first: Device, second: Device) -> None:
    if first is not second:
        for device in (first, second):
            device._runtime.check_usable()
        raise ValueError(
            f"tensors are on two devices, {first} and {second}: move one with `to_device`"
        )


def check_readable(tensor: Tensor) -> None:
    """Refuse to read a value that does not exist yet, or that a later call would not read again."""
    if isinstance(tensor._storage, Variable):
        raise TypeError(
            "a placeholder has no value: inside vkcompute.compile and in a sketch, operations are "
            "recorded and run later, so they cannot be read or branched on. Use vkcompute.where, "
            "or return the tensor"
        )
    if recording.get() is not None:
        raise TypeError(
            "a captured tensor cannot be read or branched on inside vkcompute.compile: later "
            "calls would replay its old value. Read it outside, and pass the value in"
        )
