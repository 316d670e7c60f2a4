"""Concatenation without copies: the kernel that makes a piece stores it in its place.

Such a piece has a *home*, a view of the concatenation's buffer, and every load and store of it goes
there. A concatenation of pieces that are neighbours already gets a home too. So (a, b), (a, b, c)
and so on share the buffer of the last. Each element of a buffer is still written only once.
"""

import itertools
import math
from collections.abc import Collection, Sequence

from .._base.layout import Layout
from .._base.sizes import is_tracked, surely_divides
from .._hooks.cursor import VECTOR_BYTES
from .._hooks.primitive import Primitive
from .._kernels.assembly import Assemble
from .._kernels.user import UserDispatch
from .._nodes.node import Elementwise, Node, View, needed_for
from .._nodes.operations import Concatenate, Copy, Gather, Update
from .._runtime.info import Limits
from .costs import worth_placing
from .footprint import fits_one_binding, readers_of


class Assembly:
    """The graph with an `Assemble` for each concatenation that needs no kernel."""

    def __init__(
        self, nodes: Sequence[Node], outputs: Collection[Node], limits: Limits, fuse: bool
    ) -> None:
        self.nodes = nodes
        self.homes: dict[Node, View] = {}
        """Each has a row for every position along the axes before that of the concatenation."""
        self._renamed: dict[Node, Node] = {}
        wholes = [node for node in nodes if isinstance(node.operation, Concatenate | Assemble)]
        if not wholes:
            return
        self._limits = limits
        self._stored = worth_placing(nodes, readers_of(nodes), outputs, fuse)
        self._immovable = {*outputs, *(view.node for node in nodes for view in _bound_whole(node))}
        self._holders: dict[View, Node] = {}  # of a piece: its own node, or a copy
        self._parts: dict[Node, list[Node]] = {}
        for whole in reversed(wholes):
            pieces = _merged(_pieces(whole), _axis(whole))
            if parts := self._as_neighbours(whole, pieces) or self._moved_in(whole, pieces):
                self._parts[whole] = parts
        if self._parts:
            self._rewrite(outputs)

    def renamed(self, node: Node) -> Node:
        return self._renamed.get(node, node)

    def _as_neighbours(self, whole: Node, pieces: list[View]) -> list[Node] | None:
        if not (all(piece in self._holders for piece in pieces) and self._can_move(whole)):
            return None
        parts = [self._holders[piece] for piece in pieces]
        buffer, first = self.homes[parts[0]]
        home = View(buffer, first._replace(shape=_as_rows(whole)))
        if [self.homes[part] for part in parts] != _places(home, pieces, _axis(whole)):
            return None
        if not fits_one_binding(buffer, self._limits):
            return None
        self.homes[whole] = home
        return parts

    def _moved_in(self, whole: Node, pieces: list[View]) -> list[Node] | None:
        """The nodes that hold the pieces, if that is better than one kernel that copies all."""
        if whole not in self._stored:
            return None
        home = self.homes.get(whole, View(whole, Layout.contiguous(_as_rows(whole))))
        places = _places(home, pieces, _axis(whole))
        moved = {x.node: n for n, x in enumerate(pieces) if self._suits(x, places[n])}
        # A decoder's cache grows by one small piece, whose kernel should stay the same.
        most_copies = 0 if is_tracked(whole.shape[_axis(whole)]) else 1
        is_gain = moved and len(pieces) - len(moved) <= most_copies
        if not (is_gain or isinstance(whole.operation, Assemble)):
            return None
        parts = [
            piece.node
            if moved.get(piece.node) == number
            else Node(Copy(), piece.dtype, piece.shape, (piece,))
            for number, piece in enumerate(pieces)
        ]
        self.homes.update(zip(parts, places, strict=True))
        self._holders.update(zip(pieces, parts, strict=True))
        return parts

    def _can_move(self, node: Node) -> bool:
        operation = node.operation
        return (
            node not in self.homes
            and node not in self._immovable
            and (
                isinstance(operation, Elementwise | Assemble)
                or (isinstance(operation, Primitive) and operation.has_epilogue)
            )
        )

    def _suits(self, piece: View, place: View) -> bool:
        """Whether it is stored anyway, and no kernel is slower or lacks room if that is there."""
        node, ((rows, length), (pitch, _), offset) = piece.node, place.layout
        lanes = VECTOR_BYTES // node.dtype.itemsize
        is_concatenation = isinstance(node.operation, Concatenate | Assemble)
        return (
            node in self._stored
            and self._can_move(node)
            and all(surely_divides(lanes, number) for number in (length, pitch, offset))
            and piece.is_whole
            and not (is_concatenation and _as_rows(node)[0] != rows)
            and fits_one_binding(place.node, self._limits)
        )

    def _rewrite(self, outputs: Collection[Node]) -> None:
        """Into new nodes, since a sketch's graph may be planned again."""
        renamed = self._renamed

        def add(node: Node) -> None:
            operation, operands = node.operation, node.operands
            if parts := self._parts.get(node):
                for copy in (part for part in parts if part not in renamed):
                    add(copy)
                operation, operands = Assemble(_axis(node)), tuple(map(Node.whole, parts))
            operands = tuple(View(renamed[source], layout) for source, layout in operands)
            renamed[node] = Node(operation, node.dtype, node.shape, operands) if operands else node

        for node in self.nodes:
            add(node)
        self.nodes = needed_for(list(map(self.renamed, outputs)), list(renamed.values()))
        self.homes = {
            renamed[node]: View(renamed[buffer], layout)
            for node, (buffer, layout) in self.homes.items()
        }


def _bound_whole(node: Node) -> Sequence[View]:
    """The operands that must have a buffer to themselves."""
    if isinstance(node.operation, UserDispatch):
        return node.operands
    return node.operands[: isinstance(node.operation, Update)]


def _axis(whole: Node) -> int:
    assert isinstance(whole.operation, Concatenate | Assemble)
    return whole.operation.axis


def _as_rows(whole: Node) -> tuple[int, int]:
    return math.prod(whole.shape[: _axis(whole)]), math.prod(whole.shape[_axis(whole) :])


def _pieces(node: Node) -> Sequence[View]:
    if isinstance(node.operation, Assemble):
        return node.operands
    if isinstance(node.operation, Gather):
        return node.operands[:1]
    return [piece for view in node.operands for piece in _pieces(view.node)]


def _merged(pieces: Sequence[View], axis: int) -> list[View]:
    """With the slices of a node that continue one another as one piece."""
    merged = [pieces[0]]
    for piece in pieces[1:]:
        node, (shape, strides, offset) = merged[-1]
        continued = (strides, offset + shape[axis] * strides[axis])
        if piece.node is node and piece.layout[1:] == continued:
            longer = (*shape[:axis], shape[axis] + piece.shape[axis], *shape[axis + 1 :])
            merged[-1] = View(node, Layout(longer, strides, offset))
        else:
            merged.append(piece)
    return merged


def _places(home: View, pieces: Sequence[View], axis: int) -> list[View]:
    (rows, _), strides, offset = home.layout
    lengths = [math.prod(piece.shape[axis:]) for piece in pieces]
    starts = itertools.accumulate(lengths, initial=offset)
    return [
        View(home.node, Layout((rows, length), strides, start))
        for length, start in zip(lengths, starts, strict=False)
    ]
