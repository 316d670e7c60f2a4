"""The operations that run inside hooks. Everything that is no primitive is made of these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from .body import WORD_MASK, Value
from .index import Index, Term, row_major
from .lanes import Lanes
from .nodes import Elementwise, Node, Operation, View

if TYPE_CHECKING:
    from .hook import Hook


@dataclass(frozen=True)
class Constant(Elementwise):
    """The same value everywhere. It travels in push constants."""

    bits: int
    repeatable = False  # so that which scalars happen to be equal does not shape the shader

    def emit(self, hook: Hook, node: Node, index: Index) -> Lanes:
        body = hook.body
        bits = body.scalar((node, 0), self.bits & WORD_MASK)
        if node.dtype.itemsize == 8:
            high = body.scalar((node, 1), self.bits >> 32)
            bits = body.step("construct", bits, high, detail="uvec2")
        return Lanes(body, node.dtype, hook.lanes, bits=[bits] * hook.lanes)


@dataclass(frozen=True)
class Iota(Elementwise):
    """Each element is its own number, so a view of it is an affine function of coordinates."""

    def emit(self, hook: Hook, node: Node, index: Index) -> Lanes:
        return Lanes(hook.body, node.dtype, hook.lanes, bits=hook.indexer.values(index))


@dataclass(frozen=True)
class Apply(Elementwise):
    """A function of the shader library, called once for each element."""

    function: str

    @property
    def name(self) -> str:
        return self.function.removeprefix("op_")

    def emit(self, hook: Hook, node: Node, index: Index) -> Lanes:
        operands = [hook.read(view, index).values for view in node.operands]
        calls = [hook.body.call(self.function, *values) for values in zip(*operands, strict=True)]
        return hook.results(node.dtype, calls)


@dataclass(frozen=True)
class CostlyApply(Apply):
    is_costly = True


@dataclass(frozen=True)
class Copy(Elementwise):
    """The operand's bits, as the node's dtype, which has the same size."""

    only_moves = True

    def emit(self, hook: Hook, node: Node, index: Index) -> Lanes:
        lanes = hook.read(node.operands[0], index)
        return lanes if lanes.dtype == node.dtype else lanes.reinterpreted(node.dtype)


@dataclass(frozen=True)
class Pack(Copy):
    """A copy that is really made: it is never fused into what reads it."""

    is_costly = True


@dataclass(frozen=True)
class Clone(Pack):
    """A copy with a buffer that no equal copy shares, so that it can be written to."""

    repeatable = False


@dataclass(frozen=True)
class Gather(Elementwise):
    """`source[i0, i1, ...]`, or zero where an index is out of range.

    The operands are the source and one 32-bit index for each of its axes.
    """

    checked: bool
    only_moves = True

    @property
    def reports_faults(self) -> bool:
        return self.checked

    def is_aligned(self, operand: int) -> bool:
        return operand > 0

    def emit(self, hook: Hook, node: Node, index: Index) -> Lanes:
        source, *indices = node.operands
        element, valid = _look_up(hook, source, indices, index, self.checked)
        return hook.read(source, element, only_if=valid)


class Store(NamedTuple):
    """The arguments of `Hook.store`."""

    node: Node
    position: Index
    lanes: Lanes
    only_if: Sequence[Value | None] = ()
    function: str | None = None


@dataclass(frozen=True)
class Update(Operation):
    """A buffer after a write in place. The node has the shape of all that the buffer holds.

    The operands are the target, the values, and either no indices or one for each of the target's
    axes. A value whose index is out of range is dropped.
    """

    checked: bool = False
    keeps_maximum: bool = False
    """For uint32: an atomic maximum, the one way to write twice to an element repeatably."""
    repeatable = False

    @property
    def reports_faults(self) -> bool:
        return self.checked

    def is_aligned(self, operand: int) -> bool:
        return operand > 0

    def prepare(self, hook: Hook, node: Node, index: Index) -> Store:
        target, values, *indices = node.operands
        element, valid = index, list[Value | None]()
        if indices:
            element, valid = _look_up(hook, target, indices, index, self.checked)
        position = hook.indexer.locate(target.layout, element)
        function = "store_maximum" if self.keeps_maximum else None
        return Store(node, position, hook.read(values, index), valid, function)


def _look_up(
    hook: Hook, table: View, indices: Sequence[View], index: Index, checked: bool
) -> tuple[Index, list[Value | None]]:
    """The number of an element of `table`, and for each lane whether its indices were in range."""
    coordinates = [
        hook.indexer.locate(view.layout, index)
        if isinstance(view.node.operation, Iota)
        else Index.of(Term(hook.read(view, index).bits, extent=1 << 32))
        for view in indices
    ]
    element, valid = within(hook, coordinates, table.shape)
    if checked:
        hook.report_fault(unless=valid)
    return element, valid


def within(
    hook: Hook, coordinates: Sequence[Index], shape: Sequence[int]
) -> tuple[Index, list[Value | None]]:
    """The number of the element at the coordinates, and for each lane whether there is one.

    A coordinate that is out of range is replaced by 0, so the number is always safe to read.
    """
    body = hook.body
    safe, valid = [], list[Value | None]([None] * hook.lanes)
    for coordinate, extent in zip(coordinates, shape, strict=True):
        if coordinate.span.start >= 0 and coordinate.span.stop <= extent:
            safe.append(coordinate)
            continue
        # Such lanes are all in range or all out of it, which keeps their load wide.
        together = coordinate.is_consecutive(hook.lanes) and extent % hook.lanes == 0
        wanted = hook.indexer.values(coordinate)
        tested = [wanted[0]] * hook.lanes if together else wanted
        # Read as unsigned, a negative coordinate is too large.
        inside = [body.step("less", value, body.number(extent)) for value in tested]
        kept = [body.call("bits_or_zero", *pair) for pair in zip(inside, wanted, strict=True)]
        safe.append(Index.of(Term(kept, extent, together)))
        valid = [body.all_of(pair) for pair in zip(valid, inside, strict=True)]
    return row_major(safe, shape), valid
