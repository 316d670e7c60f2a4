"""A SPIR-V module as lists of instructions."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .._base.errors import ValidationError
from .grammar import SECTION_OF, TYPE_DECLARATIONS, VALUE_DECLARATIONS, Op, Section

_MAGIC = 0x07230203
_HEADER_WORDS = 5


class Instruction(NamedTuple):
    opcode: int
    operands: tuple[int, ...]


def is_spirv(code: bytes) -> bool:
    return array("I", [_MAGIC]).tobytes() == code[:4]


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Code that reads a module trusts its ids and operand counts. This reports where they lie."""
    try:
        yield
    except ValidationError:
        raise
    except (
        KeyError,
        IndexError,
        ValueError,
        OverflowError,
        RecursionError,
        StopIteration,
    ) as error:
        raise ValidationError(f"damaged SPIR-V: an id or operand is wrong ({error!r})") from error


def decode_string(words: tuple[int, ...]) -> str:
    return array("I", words).tobytes().partition(b"\0")[0].decode(errors="replace")


def encode_string(text: str) -> tuple[int, ...]:
    data = text.encode()
    return tuple(array("I", data + bytes(4 - len(data) % 4)))


@dataclass(eq=False)
class Module:
    """The look-up tables are made on first use, and do not follow later edits."""

    version: int
    bound: int
    sections: list[list[Instruction]]
    functions: dict[int, list[Instruction]]

    @classmethod
    def parse(cls, code: bytes) -> Module:
        if len(code) % 4 or len(code) < 4 * _HEADER_WORDS:
            raise ValidationError(f"not SPIR-V: {len(code)} bytes are no header followed by words")
        if not is_spirv(code):
            raise ValidationError("not SPIR-V: the magic number is missing")
        words = tuple(array("I", code))
        module = cls(words[1], words[3], [[] for _ in Section], {})
        function: list[Instruction] | None = None
        position = _HEADER_WORDS
        while position < len(words):
            length, opcode = divmod(words[position], 1 << 16)
            too_short = length < (3 if opcode == Op.FUNCTION else 1)
            if too_short or position + length > len(words):
                raise ValidationError(f"damaged SPIR-V: bad instruction length at word {position}")
            instruction = Instruction(opcode, words[position + 1 : position + length])
            position += length
            if opcode == Op.FUNCTION:
                function = module.functions[instruction.operands[1]] = []
            if function is None:
                module.sections[SECTION_OF.get(opcode, Section.GLOBALS)].append(instruction)
            else:
                function.append(instruction)
            if opcode == Op.FUNCTION_END:
                function = None
        if function is not None:
            raise ValidationError("damaged SPIR-V: it ends inside a function")
        return module

    def to_bytes(self) -> bytes:
        words = [_MAGIC, self.version, 0, self.bound, 0]
        for instructions in (*self.sections, *self.functions.values()):
            for opcode, operands in instructions:
                words.append((len(operands) + 1) << 16 | opcode)
                words += operands
        return array("I", words).tobytes()

    def copy(self) -> Module:
        sections = [list(section) for section in self.sections]
        return Module(self.version, self.bound, sections, dict(self.functions))

    @cached_property
    def declarations(self) -> dict[int, Instruction]:
        """Imports, types, constants and global variables, by id."""
        found = {}
        for instruction in self.sections[Section.IMPORTS] + self.sections[Section.GLOBALS]:
            if instruction.opcode in VALUE_DECLARATIONS:
                found[instruction.operands[1]] = instruction
            elif instruction.opcode in TYPE_DECLARATIONS | {Op.EXT_INST_IMPORT}:
                found[instruction.operands[0]] = instruction
        return found

    @cached_property
    def annotations(self) -> dict[int, list[Instruction]]:
        """Decorations, by the id that they decorate."""
        found = defaultdict(list)
        for instruction in self.sections[Section.ANNOTATIONS]:
            found[instruction.operands[0]].append(instruction)
        return dict(found)

    @cached_property
    def names(self) -> dict[int, str]:
        """Names as written in GLSL: glslang appends a function's parameter types."""
        return {
            operands[0]: decode_string(operands[1:]).partition("(")[0]
            for opcode, operands in self.sections[Section.DEBUG]
            if opcode == Op.NAME
        }

    @cached_property
    def overloads(self) -> dict[str, dict[tuple[str, ...], int]]:
        """Function ids, by name and then by parameter types."""
        found: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
        for function in self.functions:
            found[self.names.get(function, "")][self.signature(function)[1:]] = function
        return dict(found)

    def signature(self, function: int) -> tuple[str, ...]:
        """The names of a function's return type and parameter types."""
        function_type = self.functions[function][0].operands[3]
        return tuple(map(self.type_name, self.declarations[function_type].operands[1:]))

    def type_name(self, type_id: int) -> str:
        """GLSL's name for a 32-bit scalar or vector, or an array of them. Or else a stand-in."""
        opcode, operands = self.declarations[type_id]
        if opcode == Op.TYPE_VECTOR:
            scalar = self.declarations[operands[1]]
            name = _SCALAR_NAMES.get((scalar.opcode, *scalar.operands[1:]))
            if name is not None:
                return f"{'' if name == 'float' else name[0]}vec{operands[2]}"
        if opcode == Op.TYPE_ARRAY:
            return f"{self.type_name(operands[1])}[]"
        return _SCALAR_NAMES.get((opcode, *operands[1:]), f"type {type_id}")

    def decoration(self, target: int, kind: int, member: int | None = None) -> int | None:
        """The decoration's value: 0 if it has none, `None` if it is absent."""
        prefix = (Op.DECORATE, kind) if member is None else (Op.MEMBER_DECORATE, member, kind)
        for opcode, operands in self.annotations.get(target, ()):
            if (opcode, *operands[1 : len(prefix)]) == prefix:
                return (*operands, 0)[len(prefix)]
        return None


SCALAR_TYPES: dict[str, tuple[int, ...]] = {
    "void": (Op.TYPE_VOID,),
    "bool": (Op.TYPE_BOOL,),
    "int": (Op.TYPE_INT, 32, 1),
    "uint": (Op.TYPE_INT, 32, 0),
    "float": (Op.TYPE_FLOAT, 32),
}
_SCALAR_NAMES = {declaration: name for name, declaration in SCALAR_TYPES.items()}
