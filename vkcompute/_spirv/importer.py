"""Copying functions, with all that they use, from one module into another."""

from collections.abc import Sequence

from .grammar import LITERAL_OPERANDS, VALUE_DECLARATIONS, Decoration, Op, Section
from .module import SCALAR_TYPES, Instruction, Module

_VECTOR_SCALARS = {"v": "float", "i": "int", "u": "uint", "b": "bool"}
# Declarations that a module may hold only once, or that are free to share.
_SHARED = frozenset(
    {Op.EXT_INST_IMPORT, Op.TYPE_POINTER, Op.TYPE_FUNCTION}
    | set(range(Op.TYPE_VOID, Op.TYPE_MATRIX + 1))
    | set(range(Op.CONSTANT_TRUE, Op.CONSTANT_COMPOSITE + 1))
)


def _result_position(opcode: int) -> int:
    return 1 if opcode in VALUE_DECLARATIONS else 0


class Importer:
    """Grows a copy of `base`.

    A library declares its buffer at binding 0. Each binding that a function is imported for gets
    its own copy of that function and of the buffer's declaration.
    """

    def __init__(self, base: Module, buffer_decorations: dict[int, Sequence[Decoration]]) -> None:
        self.module = base.copy()
        self._buffer_decorations = buffer_decorations
        self._imported: dict[tuple[Module, int, int | None], int] = {}
        self._shared: dict[Instruction, int] = {}
        for result, (opcode, operands) in base.declarations.items():
            if opcode in _SHARED:
                at = _result_position(opcode)
                self._shared[Instruction(opcode, operands[:at] + operands[at + 1 :])] = result

    def new_id(self) -> int:
        self.module.bound += 1
        return self.module.bound - 1

    def add(self, section: Section, opcode: int, *operands: int) -> None:
        self.module.sections[section].append(Instruction(opcode, operands))

    def require(self, section: Section, opcode: int, *operands: int) -> None:
        if Instruction(opcode, operands) not in self.module.sections[section]:
            self.add(section, opcode, *operands)

    def declare(self, opcode: int, *operands: int) -> int:
        """The id of a type, constant or variable. `operands` leave the result out."""
        key = Instruction(opcode, operands)
        result = self._shared.get(key)
        if result is None:
            result, at = self.new_id(), _result_position(opcode)
            section = Section.IMPORTS if opcode == Op.EXT_INST_IMPORT else Section.GLOBALS
            self.add(section, opcode, *operands[:at], result, *operands[at:])
            if opcode in _SHARED:
                self._shared[key] = result
        return result

    def type(self, name: str) -> int:
        if name in SCALAR_TYPES:
            return self.declare(*SCALAR_TYPES[name])
        return self.declare(Op.TYPE_VECTOR, self.type(component_type(name)), int(name[-1]))

    def constant(self, type_name: str, bits: int) -> int:
        if type_name == "bool":
            return self.declare(Op.CONSTANT_TRUE if bits else Op.CONSTANT_FALSE, self.type("bool"))
        return self.declare(Op.CONSTANT, self.type(type_name), bits)

    def function(self, source: Module, function: int, binding: int | None) -> int:
        key = (source, function, binding)
        if key in self._imported:
            return self._imported[key]
        for section in (Section.CAPABILITIES, Section.EXTENSIONS):
            for opcode, operands in source.sections[section]:
                self.require(section, opcode, *operands)
        local_ids = {function: self._imported.setdefault(key, self.new_id())}

        def translate(old: int) -> int:
            if old in local_ids:
                return local_ids[old]
            if old in source.declarations:
                new = self._declaration(source, old, binding)
            elif old in source.functions:
                new = self.function(source, old, binding)
            else:
                new = self.new_id()
                self._copy_decorations(source, old, new, binding)
            return local_ids.setdefault(old, new)

        body = []
        for opcode, operands in source.functions[function]:
            literals = range(len(operands))[LITERAL_OPERANDS.get(opcode, slice(0))]
            words = [word if i in literals else translate(word) for i, word in enumerate(operands)]
            body.append(Instruction(opcode, tuple(words)))
        self.module.functions[local_ids[function]] = body
        return local_ids[function]

    def _declaration(self, source: Module, old: int, binding: int | None) -> int:
        opcode, operands = source.declarations[old]
        key = (source, old, binding if opcode == Op.VARIABLE else None)
        if key not in self._imported:
            literals = range(len(operands))[LITERAL_OPERANDS.get(opcode, slice(0))]
            words = [
                word if i in literals else self._declaration(source, word, binding)
                for i, word in enumerate(operands)
                if i != _result_position(opcode)
            ]
            self._imported[key] = self.declare(opcode, *words)
            if opcode not in _SHARED:
                self._copy_decorations(source, old, self._imported[key], binding)
        return self._imported[key]

    def _copy_decorations(self, source: Module, old: int, new: int, binding: int | None) -> None:
        for opcode, (_, *details) in source.annotations.get(old, ()):
            if opcode == Op.DECORATE and details[0] == Decoration.BINDING and binding is not None:
                details[1] = binding
                for decoration in self._buffer_decorations[binding]:
                    self.add(Section.ANNOTATIONS, Op.DECORATE, new, decoration)
            self.add(Section.ANNOTATIONS, opcode, new, *details)


def component_type(composite: str) -> str:
    return composite[:-2] if composite.endswith("[]") else _VECTOR_SCALARS[composite[0]]
