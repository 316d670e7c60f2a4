"""The sizes and element types of a module's types."""

from typing import NamedTuple

from .grammar import Decoration, Op
from .module import Module

_COMPOSITES = (Op.TYPE_VECTOR, Op.TYPE_MATRIX, Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY)


class Type(NamedTuple):
    size: int
    """The bytes that it surely needs. An array without a length counts as empty."""
    scalars: frozenset[str]
    """NumPy's names for the scalars in it."""
    lanes: int = 1
    """The width of its vectors."""


def constant_value(module: Module, constant: int) -> int | None:
    """The low word of a scalar constant. `None` if the driver computes it."""
    opcode, operands = module.declarations[constant]
    return operands[2] if opcode in (Op.CONSTANT, Op.SPEC_CONSTANT) else None


def describe_types(module: Module) -> dict[int, Type]:
    """A type is declared after its parts, so one pass is enough."""
    found: dict[int, Type] = {}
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
                count = constant_value(module, operands[2]) or 0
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
