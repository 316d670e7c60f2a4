"""The sizes and element types of a module's types."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from .._base.errors import ValidationError
from .grammar import Decoration, Op
from .module import Module

_COMPOSITES = (Op.TYPE_VECTOR, Op.TYPE_MATRIX, Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY)
_TRUE = (Op.CONSTANT_TRUE, Op.SPEC_CONSTANT_TRUE)
_FALSE = (Op.CONSTANT_FALSE, Op.SPEC_CONSTANT_FALSE)


def _as_signed(word: int) -> int:
    return word - (word >> 31 << 32)


def _signed(operation: Callable[..., int]) -> Callable[..., int]:
    return lambda *words: operation(*map(_as_signed, words))


# What array lengths are made of, by opcode.
_OPERATIONS: dict[int, Callable[..., int]] = {
    126: operator.neg,
    Op.I_ADD: operator.add,
    Op.I_SUB: operator.sub,
    Op.I_MUL: operator.mul,
    134: lambda a, b: a // b if b else 0,
    135: _signed(lambda a, b: int(a / b) if b else 0),
    137: lambda a, b: a % b if b else 0,
    139: _signed(lambda a, b: a % b if b else 0),
    166: operator.or_,
    Op.LOGICAL_AND: operator.and_,
    168: operator.not_,
    169: lambda condition, a, b: a if condition else b,
    170: operator.eq,
    171: operator.ne,
    172: operator.gt,
    173: _signed(operator.gt),
    174: operator.ge,
    175: _signed(operator.ge),
    Op.U_LESS_THAN: operator.lt,
    177: _signed(operator.lt),
    178: operator.le,
    179: _signed(operator.le),
    Op.SHIFT_RIGHT_LOGICAL: operator.rshift,
    195: lambda a, b: _as_signed(a) >> b,
    Op.SHIFT_LEFT_LOGICAL: lambda a, b: a << b % 32,
    Op.BITWISE_OR: operator.or_,
    198: operator.xor,
    Op.BITWISE_AND: operator.and_,
    200: operator.invert,
}


class Type(NamedTuple):
    size: int
    """The bytes that it surely needs. An array without a length counts as empty."""
    scalars: frozenset[str]
    """NumPy's names for the scalars in it."""
    lanes: int = 1
    """The width of its vectors."""


def constant_values(module: Module) -> dict[int, int]:
    """The low words of the scalar constants that can be worked out without a driver."""
    values: dict[int, int] = {}
    for result, (opcode, operands) in module.declarations.items():
        if opcode in (Op.CONSTANT, Op.SPEC_CONSTANT):
            values[result] = operands[2]
        elif opcode in _TRUE + _FALSE:
            values[result] = opcode in _TRUE
        elif opcode == Op.SPEC_CONSTANT_OP and operands[2] == Op.COMPOSITE_EXTRACT:
            part = module.declarations[operands[3]].operands[2 + operands[4]]
            if part in values:
                values[result] = values[part]
        elif opcode == Op.SPEC_CONSTANT_OP and operands[2] in _OPERATIONS:
            with suppress(KeyError, TypeError):  # an operand is unknown, or one too many
                inputs = [values[operand] for operand in operands[3:]]
                values[result] = _OPERATIONS[operands[2]](*inputs) & 0xFFFFFFFF
    return values


def describe_types(module: Module) -> dict[int, Type]:
    """A type is declared after its parts, so one pass is enough."""
    found: dict[int, Type] = {}
    values = constant_values(module)
    for result, (opcode, operands) in module.declarations.items():
        if opcode == Op.TYPE_BOOL:
            found[result] = Type(4, frozenset({"bool"}))
        elif opcode in (Op.TYPE_INT, Op.TYPE_FLOAT):
            kind = "float" if opcode == Op.TYPE_FLOAT else "int" if operands[2] else "uint"
            found[result] = Type(operands[1] // 8, frozenset({f"{kind}{operands[1]}"}))
        elif opcode in _COMPOSITES and operands[1] in found:
            part = found[operands[1]]
            if opcode == Op.TYPE_VECTOR:
                found[result] = Type(part.size * operands[2], part.scalars, operands[2])
                continue
            count = operands[2] if opcode == Op.TYPE_MATRIX else 0
            if opcode == Op.TYPE_ARRAY:
                count = values.get(operands[2], 0)
                if operands[2] in values and _as_signed(count) < 1:  # drivers crash on it
                    raise ValidationError(
                        "with these specialization constants, an array has a length of "
                        f"{_as_signed(count)}: it must be at least 1"
                    )
            stride = module.decoration(result, Decoration.ARRAY_STRIDE) or part.size
            found[result] = part._replace(size=count and (count - 1) * stride + part.size)
        elif opcode == Op.TYPE_STRUCT and all(member in found for member in operands[1:]):
            members, end, size = [found[member] for member in operands[1:]], 0, 0
            for position, member in enumerate(members):
                offset = module.decoration(result, Decoration.OFFSET, position)
                end = (end if offset is None else offset) + member.size
                size = max(size, end)
            scalars = frozenset[str]().union(*(member.scalars for member in members))
            found[result] = Type(size, scalars, members[0].lanes if len(members) == 1 else 1)
    return found
