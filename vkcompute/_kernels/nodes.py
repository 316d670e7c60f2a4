"""The graph that kernels are planned from: nodes, views of them, and kinds of operation."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from .._dtypes import DType
from .._layout import Layout, Shape

if TYPE_CHECKING:
    from .hook import Hook
    from .index import Index
    from .lanes import Lanes
    from .work import Work


class Operation:
    """Subclasses are frozen dataclasses. Equal operations on equal operands run once."""

    repeatable: ClassVar[bool] = True
    """False where two equal nodes must stay two."""

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def reports_faults(self) -> bool:
        return False

    def is_aligned(self, operand: int) -> bool:
        """Whether element i of the result reads element i of this operand's view, and no other."""
        return False


@dataclass(frozen=True)
class Source(Operation):
    """A buffer that no kernel computes: an input, or memory that is not filled yet."""

    repeatable = False


class Elementwise(Operation, ABC):
    """Computes each element on its own, so it can run inside any kernel's hook."""

    only_moves: ClassVar[bool] = False
    """It does no arithmetic, so reading through it is as cheap as reading a copy."""
    is_costly: ClassVar[bool] = False
    """Worth storing, even though it may read no memory."""

    def is_aligned(self, operand: int) -> bool:
        return True

    @abstractmethod
    def emit(self, hook: Hook, node: Node, index: Index) -> Lanes:
        """The node's elements with the row-major numbers in `index`."""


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


class Node:
    """A value whose elements are numbered in row-major order."""

    __slots__ = ("dtype", "is_free", "operands", "operation", "shape", "size")

    def __init__(
        self, operation: Operation, dtype: DType, shape: Shape, operands: tuple[View, ...] = ()
    ) -> None:
        self.operation = operation
        self.dtype = dtype
        self.shape = shape
        self.size = math.prod(shape)
        self.operands = operands
        self.is_free: bool = (
            isinstance(operation, Elementwise)
            and not operation.is_costly
            and all(view.node.is_free for view in operands)
        )
        """Computed from constants and coordinates alone."""

    def whole(self) -> View:
        return View(self, Layout.contiguous(self.shape))


class View(NamedTuple):
    """A layout over a node's element numbers."""

    node: Node
    layout: Layout

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def is_whole(self) -> bool:
        """All of the node, in its own order."""
        layout = self.layout
        return layout.offset == 0 and layout.size == self.node.size and layout.is_contiguous
