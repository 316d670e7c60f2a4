"""What kernels are planned from: nodes, views of them, and kinds of operation."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from .._base.dtypes import DType
from .._base.layout import Layout, Shape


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


class Elementwise(Operation):
    """Computes each element on its own, so it can run inside any kernel's hook."""

    only_moves: ClassVar[bool] = False
    """Reading through it is as cheap as reading a copy, so it is never worth storing."""
    is_costly: ClassVar[bool] = False
    """Worth storing, even though it may read no memory."""

    def is_aligned(self, operand: int) -> bool:
        return True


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


def needed_for(results: Iterable[Node], nodes: Sequence[Node]) -> list[Node]:
    """Of `nodes`, which are in program order: the results, and all that they are made from."""
    needed = set(results)
    for node in reversed(nodes):
        if node in needed:
            needed.update(view.node for view in node.operands)
    return [node for node in nodes if node in needed]
