"""Fusion without a compiler: give a kernel's hooks bodies that call precompiled functions."""

from functools import lru_cache

from .._base.errors import ValidationError
from . import catalog
from .grammar import Decoration, Op, Section, StorageClass
from .importer import Importer, component_type
from .metal import adapt_to_metal
from .module import Instruction, encode_string, refusing_damage
from .program import INLINE_OPERATIONS, Access, Program, Statement
from .reflect import push_constant_block

# Each is a capability and the execution mode that it allows.
_PRESERVE_NAN_AND_INFINITY = (4466, 4461)
_ROUND_TO_NEAREST_EVEN = (4467, 4462)
_PRESERVE_SUBNORMALS = (4464, 4459)
_FLOAT16_CAPABILITY = Instruction(Op.CAPABILITY, (9,))


@lru_cache(maxsize=64)
def link(kernel: catalog.Variant, program: Program, features: frozenset[str]) -> bytes:
    """The SPIR-V of `kernel` with `program` in it, from the libraries that `features` allow."""
    with refusing_damage():
        return _Linker(kernel, program, features).link()


def _decorations(access: Access) -> list[Decoration]:
    if not access.writes:
        return [Decoration.RESTRICT, Decoration.NON_WRITABLE]
    # One buffer is declared once for each access width, so a store must keep its place.
    return [Decoration.ALIASED if access.reads else Decoration.RESTRICT]


class _Linker:
    def __init__(self, kernel: catalog.Variant, program: Program, features: frozenset[str]) -> None:
        self._base = catalog.load(kernel)
        self._program = program
        self._features = features
        self._first_binding = len(kernel.bindings)
        self._first_push_word = len(kernel.push_constants)
        decorations = dict(enumerate(map(_decorations, program.buffers), self._first_binding))
        self._target = Importer(self._base, {**decorations})

    def link(self) -> bytes:
        if self._program.push_words:
            self._extend_push_constants()
        for name, statements in self._program.hooks:
            (hook,) = self._base.overloads[name].values()
            self._target.module.functions[hook] = self._body(hook, statements)
        if "float_controls" in self._features:
            self._declare_float_mode(*_PRESERVE_NAN_AND_INFINITY, width=32)
        uses_half = _FLOAT16_CAPABILITY in self._target.module.sections[Section.CAPABILITIES]
        if uses_half and "native_half" in self._features:
            self._declare_float_mode(*_PRESERVE_NAN_AND_INFINITY, width=16)
            self._declare_float_mode(*_ROUND_TO_NEAREST_EVEN, width=16)
            if "tied_rounding" in self._features:  # all widths must then round alike
                self._declare_float_mode(*_ROUND_TO_NEAREST_EVEN, width=32)
            if "half_subnormals" in self._features:
                self._declare_float_mode(*_PRESERVE_SUBNORMALS, width=16)
        if self._features >= {"metal", "float_controls"}:
            adapt_to_metal(self._target)
        return self._target.module.to_bytes()

    def _declare_float_mode(self, capability: int, mode: int, width: int) -> None:
        target = self._target
        entry_point = self._base.sections[Section.ENTRY_POINTS][0].operands[1]
        target.require(Section.CAPABILITIES, Op.CAPABILITY, capability)
        target.require(Section.EXTENSIONS, Op.EXTENSION, *encode_string("SPV_KHR_float_controls"))
        target.add(Section.EXECUTION_MODES, Op.EXECUTION_MODE, entry_point, mode, width)

    def _extend_push_constants(self) -> None:
        """Append words to the kernel's block, whose last member must be a `uint`."""
        block = push_constant_block(self._base)
        if block is None:
            raise ValidationError("a kernel with hooks needs a block of push constants")
        self._push_variable, struct = block
        declarations = self._target.module.sections[Section.GLOBALS]
        declaration = self._base.declarations[struct]
        if self._base.type_name(declaration.operands[-1]) != "uint":
            raise ValidationError("a kernel's push constants must end in a uint")
        declarations[declarations.index(declaration)] = Instruction(
            Op.TYPE_STRUCT,
            declaration.operands + declaration.operands[-1:] * self._program.push_words,
        )
        for added in range(self._program.push_words):
            member = self._first_push_word + added
            offset = (struct, member, Decoration.OFFSET, 4 * member)
            self._target.add(Section.ANNOTATIONS, Op.MEMBER_DECORATE, *offset)

    def _body(self, hook: int, statements: tuple[Statement, ...]) -> list[Instruction]:
        stub = self._base.functions[hook]
        parameters = [i for i in stub if i.opcode == Op.FUNCTION_PARAMETER]
        self._code = [stub[0], *parameters, Instruction(Op.LABEL, (self._target.new_id(),))]
        values: list[tuple[int, str]] = []  # each statement's id and type
        ending = Instruction(Op.RETURN, ())
        for statement in statements:
            inputs = [values[position] for position in statement.inputs]
            if statement.kind == "argument":
                type_id, parameter = parameters[statement.detail].operands
                values.append((parameter, self._base.type_name(type_id)))
            elif statement.kind == "return":
                ending = Instruction(Op.RETURN_VALUE, (inputs[0][0],))
            else:
                values.append(self._value(statement, inputs))
        return [*self._code, ending, Instruction(Op.FUNCTION_END, ())]

    def _value(self, statement: Statement, inputs: list[tuple[int, str]]) -> tuple[int, str]:
        target = self._target
        ids, types = [i for i, _ in inputs], tuple(t for _, t in inputs)
        match statement.kind:
            case "literal":
                return target.constant(*statement.detail), statement.detail[0]
            case "push":
                word = target.declare(
                    Op.TYPE_POINTER, StorageClass.PUSH_CONSTANT, target.type("uint")
                )
                member = target.constant("uint", self._first_push_word + statement.detail)
                pointer = target.new_id()
                chain = (word, pointer, self._push_variable, member)
                self._code.append(Instruction(Op.ACCESS_CHAIN, chain))
                return self._emit(Op.LOAD, "uint", pointer)
            case "call":
                name, buffer = statement.detail
                library, function = catalog.library_function(name, types, self._features)
                binding = None if buffer is None else self._first_binding + buffer
                callee = target.function(library, function, binding)
                return self._emit(Op.FUNCTION_CALL, library.signature(function)[0], callee, *ids)
            case "extract":
                return self._emit(
                    Op.COMPOSITE_EXTRACT, component_type(types[0]), *ids, statement.detail
                )
            case "construct":
                return self._emit(Op.COMPOSITE_CONSTRUCT, statement.detail, *ids)
            case "bitcast":
                if types[0] == statement.detail:
                    return inputs[0]
                return self._emit(Op.BITCAST, statement.detail, *ids)
        return self._emit(*INLINE_OPERATIONS[statement.kind], *ids)

    def _emit(self, opcode: int, type_name: str, *operands: int) -> tuple[int, str]:
        result = self._target.new_id()
        self._code.append(Instruction(opcode, (self._target.type(type_name), result, *operands)))
        return result, type_name
