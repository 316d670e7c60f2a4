"""The operations that run inside hooks. Everything that is no primitive is made of these."""

from __future__ import annotations

from dataclasses import dataclass

from .node import Elementwise, Operation


@dataclass(frozen=True)
class Constant(Elementwise):
    """The same value everywhere. It travels in push constants."""

    bits: int
    repeatable = False  # so that which scalars happen to be equal does not shape the shader


@dataclass(frozen=True)
class Iota(Elementwise):
    """Each element is its own number, so a view of it is an affine function of coordinates."""


@dataclass(frozen=True)
class Apply(Elementwise):
    """A function of the shader library, called once for each element."""

    function: str

    @property
    def name(self) -> str:
        return self.function.removeprefix("op_")


@dataclass(frozen=True)
class CostlyApply(Apply):
    is_costly = True


@dataclass(frozen=True)
class Dequantize(Apply):
    """Of a weight's codes, zero points and scales. Reading those costs less than reading a copy."""

    function: str = "op_dequantize"
    only_moves = True


@dataclass(frozen=True)
class Unpack(Elementwise):
    """The fields of so many bits in the operand's unsigned integers, from the lowest bits up."""

    bits: int
    only_moves = True

    def is_aligned(self, operand: int) -> bool:
        return False


@dataclass(frozen=True)
class Copy(Elementwise):
    """The operand's bits, as the node's dtype, which has the same size."""

    only_moves = True


@dataclass(frozen=True)
class Pack(Copy):
    """A copy that is really made: it is never fused into what reads it."""

    is_costly = True


@dataclass(frozen=True)
class Clone(Pack):
    """A copy with a buffer that no equal copy shares, so that it can be written to."""

    repeatable = False


@dataclass(frozen=True)
class Concatenate(Copy):
    """Of pieces along an axis. The operand is the bitwise or of a `Gather` of each, in order."""

    axis: int
    only_moves = False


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


@dataclass(frozen=True)
class Update(Operation):
    """A buffer after a write in place. The node has the shape of all that the buffer holds.

    The operands are the target, the values, and either no indices or one for each of the target's
    axes. A value whose index is out of range is dropped.
    """

    checked: bool = False
    atomic: str | None = None
    """A "maximum" of uint32, or a "sum" of uint32 or uint64: no order of the writes changes it."""
    repeatable = False

    @property
    def reports_faults(self) -> bool:
        return self.checked

    def is_aligned(self, operand: int) -> bool:
        return operand > 0


def is_atomic_sum(operation: Operation) -> bool:
    """Only the element-wise kernel is sure to store each element just once, as that needs."""
    return isinstance(operation, Update) and operation.atomic == "sum"
