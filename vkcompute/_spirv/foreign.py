"""Users' modules: finding out what they need, and fitting them to the runtimes' conventions."""

import numbers
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._base.errors import ValidationError
from .._base.integers import ceil_divide
from .grammar import LITERAL_OPERANDS, Decoration, Op, Section, StorageClass
from .module import Instruction, Module, encode_string, refusing_damage
from .reflect import PushConstant, buffer_name, needed_features, push_constants
from .types import Type, constant_values, describe_types

_NEWEST_VERSION = 0x10300  # Vulkan 1.1's
_COMPUTE_MODEL = 5
_LOCAL_SIZE_MODE = 17
_WORKGROUP_SIZE_BUILT_IN = 25
_SUBGROUP_OPERATIONS = range(333, 367)
_ALL_EQUAL = 336
_GUESSED_LOOP_TURNS = 256
_FORMATS = {"float": "f", "int": "i", "uint": "I"}
_DERIVE_POINTERS = (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN, Op.COPY_OBJECT)
_WRITE_NOTHING = (*_DERIVE_POINTERS, Op.LOAD, Op.ARRAY_LENGTH, Op.LINE)


class Buffer(NamedTuple):
    name: str
    writes: bool
    variables: tuple[int, ...]
    """A buffer may be declared several times, each with another type."""
    types: tuple[Type, ...]


def pack_value(name: str, type_name: str, value: Any) -> bytes:
    """A Python value as a 32-bit scalar or vector of GLSL's."""
    scalar, count = type_name, 1
    if type_name[:-1].endswith("vec"):
        scalar, count = {"v": "float", "i": "int", "u": "uint"}[type_name[0]], int(type_name[-1])
    value = value.tolist() if hasattr(value, "tobytes") else value
    values = value if count > 1 and isinstance(value, tuple | list) else [value]
    kind = numbers.Real if scalar == "float" else numbers.Integral
    if len(values) != count or not all(isinstance(v, kind) for v in values):
        raise TypeError(f"{name} is of type {type_name}: got {value!r}")
    try:
        return struct.pack(f"<{count}{_FORMATS[scalar]}", *values)
    except (struct.error, OverflowError):
        raise ValidationError(
            f"{name} is of type {type_name}, which cannot hold {value!r}"
        ) from None


class ForeignModule:
    """One compute shader, with its specialization constants set."""

    def __init__(self, code: bytes, constants: Mapping[str | int, Any]) -> None:
        with refusing_damage():
            module = Module.parse(code)
            _check_whole(module)
            known = _specialization_constants(module)
        declarations = [_specialized(known, key, value) for key, value in constants.items()]
        with refusing_damage():
            self._module = module = _with_declarations(module, declarations)
            self._types = describe_types(module)
            self.features = needed_features(module) | self._subgroup_features()
            self.local_size = _local_size(module)
            self.push_constants = tuple(map(_checked, push_constants(module)))
            self.buffers = self._find_buffers()
            self.shared_bytes = sum(
                self._types[held].size
                for held in self._variables(StorageClass.WORKGROUP).values()
                if held in self._types
            )
            self.guessed_steps = _guessed_steps(module)
            self._lengths = self._find_lengths()
            self._renumber()

    def _subgroup_features(self) -> set[str]:
        """No capability announces that subgroup operations are used on float16."""
        halves = {result for result, held in self._types.items() if "float16" in held.scalars}
        instructions = _instructions(self._module)
        values = {i.operands[1] for i in instructions if i.operands[1:] and i.operands[0] in halves}
        return {
            "subgroup_half"
            for opcode, operands in instructions
            if opcode in _SUBGROUP_OPERATIONS
            and (operands[0] in halves or (opcode == _ALL_EQUAL and operands[3] in values))
        }

    def _variables(self, *storage_classes: StorageClass) -> dict[int, int]:
        """The type that each holds."""
        declarations = self._module.declarations
        return {
            variable: declarations[operands[0]].operands[2]
            for variable, (opcode, operands) in declarations.items()
            if opcode == Op.VARIABLE and operands[2] in storage_classes
        }

    def _find_buffers(self) -> tuple[Buffer, ...]:
        module, written = self._module, _written_variables(self._module)
        storage = self._variables(StorageClass.STORAGE_BUFFER)
        others = self._variables(StorageClass.UNIFORM, StorageClass.UNIFORM_CONSTANT)
        places: defaultdict[tuple[int, int], dict[int, int]] = defaultdict(dict)
        for variable, held in (storage | others).items():
            number = module.decoration(variable, Decoration.BINDING)
            is_storage = (
                variable in storage or module.decoration(held, Decoration.BUFFER_BLOCK) is not None
            )
            if number is None:
                raise ValidationError("damaged SPIR-V: a resource has no binding number")
            if not is_storage or module.declarations[held].opcode != Op.TYPE_STRUCT:
                raise ValidationError(
                    f"binding {number} is a uniform block, an image, a sampler or an array of "
                    "bindings: a kernel takes only `buffer` blocks and push constants"
                )
            group = module.decoration(variable, Decoration.DESCRIPTOR_SET) or 0
            places[group, number][variable] = held
        return tuple(
            Buffer(
                buffer_name(module, *next(iter(variables.items()))) or f"binding{number}",
                not written.isdisjoint(variables),
                tuple(variables),
                # A block with no description holds pointers, whose capability no device has.
                tuple(self._types.get(held, Type(0, frozenset())) for held in variables.values()),
            )
            for (_, number), variables in sorted(places.items())
        )

    def _find_lengths(self) -> dict[Instruction, tuple[int, int, int]]:
        """For each `.length()`: the buffer's position, and the array's offset and stride."""
        module, found = self._module, {}
        positions = {v: i for i, buffer in enumerate(self.buffers) for v in buffer.variables}
        blocks = self._variables(StorageClass.STORAGE_BUFFER, StorageClass.UNIFORM)
        for instruction in _instructions(module):
            if instruction.opcode == Op.ARRAY_LENGTH:
                _, _, variable, member = instruction.operands
                array = module.declarations[blocks[variable]].operands[1 + member]
                found[instruction] = (
                    positions[variable],
                    module.decoration(blocks[variable], Decoration.OFFSET, member) or 0,
                    module.decoration(array, Decoration.ARRAY_STRIDE) or 1,
                )
        return found

    def _renumber(self) -> None:
        """The runtimes call `main`, and bind set 0 from binding 0 on without gaps."""
        sections = self._module.sections
        operands = sections[Section.ENTRY_POINTS][0].operands
        name_end = next(i for i in range(2, len(operands)) if operands[i] >> 24 == 0) + 1
        renamed = (*operands[:2], *encode_string("main"), *operands[name_end:])
        sections[Section.ENTRY_POINTS] = [Instruction(Op.ENTRY_POINT, renamed)]
        places = ((Decoration.BINDING,), (Decoration.DESCRIPTOR_SET,))
        sections[Section.ANNOTATIONS] = [
            instruction
            for instruction in sections[Section.ANNOTATIONS]
            if instruction.opcode != Op.DECORATE or instruction.operands[1:2] not in places
        ] + [
            Instruction(Op.DECORATE, (variable, *place))
            for position, buffer in enumerate(self.buffers)
            for variable in buffer.variables
            for place in ((Decoration.DESCRIPTOR_SET, 0), (Decoration.BINDING, position))
        ]

    def spirv(self, sizes: Sequence[int]) -> bytes:
        """The module for buffers of these many bytes.

        A tensor's buffer is larger than the tensor, so each `.length()` becomes a constant.
        """
        module, replacements = self._module.copy(), {}
        for instruction, (buffer, offset, stride) in self._lengths.items():
            uint, result = instruction.operands[:2]
            size = max(sizes[buffer] - offset, 0)
            # Packed values may end in part of a word.
            length = ceil_divide(size, 4) if stride == 4 else size // stride
            constant = Instruction(Op.CONSTANT, (uint, module.bound, length))
            module.sections[Section.GLOBALS].append(constant)
            replacements[instruction] = Instruction(Op.COPY_OBJECT, (uint, result, module.bound))
            module.bound += 1
        if replacements:
            for function, body in module.functions.items():
                module.functions[function] = [replacements.get(i, i) for i in body]
        with refusing_damage():
            return module.to_bytes()


def _instructions(module: Module) -> list[Instruction]:
    return [instruction for body in module.functions.values() for instruction in body]


def _guessed_steps(module: Module) -> int:
    """How many instructions a thread runs."""
    opcodes = [instruction.opcode for instruction in _instructions(module)]
    return len(opcodes) * (_GUESSED_LOOP_TURNS if Op.LOOP_MERGE in opcodes else 1)


def _check_whole(module: Module) -> None:
    if module.version > _NEWEST_VERSION:
        raise ValidationError(
            f"SPIR-V {module.version >> 16}.{module.version >> 8 & 255} is newer than 1.3: "
            "compile with --target-env vulkan1.1"
        )
    entry_points = module.sections[Section.ENTRY_POINTS]
    if [entry_point.operands[0] for entry_point in entry_points] != [_COMPUTE_MODEL]:
        raise ValidationError(
            "a kernel's SPIR-V must have one entry point, and that a compute shader"
        )
    called = {i.operands[2] for i in _instructions(module) if i.opcode == Op.FUNCTION_CALL}
    if not module.functions.keys() >= called | {entry_points[0].operands[1]}:
        raise ValidationError("damaged SPIR-V: a function is missing")


class _Constant(NamedTuple):
    type_id: int
    result: int
    type_name: str


def _specialization_constants(module: Module) -> dict[str | int, list[_Constant]]:
    """By name and by id. glslang declares one twice if it is also the local size."""
    found: dict[str | int, list[_Constant]] = {}
    for result, (_, operands) in module.declarations.items():
        if (number := module.decoration(result, Decoration.SPEC_ID)) is not None:
            constant = _Constant(operands[0], result, module.type_name(operands[0]))
            found.setdefault(number, []).append(constant)
            if name := module.names.get(result):
                found[name] = found[number]
    return found


def _specialized(
    known: dict[str | int, list[_Constant]], key: str | int, value: Any
) -> list[Instruction]:
    if key not in known:
        raise ValidationError(
            f"the shader has no specialization constant {key!r}: it has {list(known)}"
        )
    declarations, name = [], f"specialization constant {key!r}"
    for type_id, result, type_name in known[key]:
        if type_name == "bool":
            is_true = any(pack_value(name, "uint", value))
            opcode = Op.SPEC_CONSTANT_TRUE if is_true else Op.SPEC_CONSTANT_FALSE
            declarations.append(Instruction(opcode, (type_id, result)))
        elif type_name in _FORMATS:
            bits = int.from_bytes(pack_value(name, type_name, value), "little")
            declarations.append(Instruction(Op.SPEC_CONSTANT, (type_id, result, bits)))
        else:
            raise ValidationError(f"{name} cannot be set: it is no bool, int, uint or float")
    return declarations


def _with_declarations(module: Module, groups: list[list[Instruction]]) -> Module:
    changed = {module.declarations[new.operands[1]]: new for group in groups for new in group}
    module = module.copy()
    module.sections[Section.GLOBALS] = [changed.get(i, i) for i in module.sections[Section.GLOBALS]]
    return module


def _local_size(module: Module) -> tuple[int, int, int]:
    sizes: Sequence[int | None] = ()
    for _, operands in module.sections[Section.EXECUTION_MODES]:
        if operands[1] == _LOCAL_SIZE_MODE:
            sizes = operands[2:]
    for result, (_, operands) in module.declarations.items():
        if module.decoration(result, Decoration.BUILT_IN) == _WORKGROUP_SIZE_BUILT_IN:
            sizes = list(map(constant_values(module).get, operands[2:]))
    match sizes:
        case [int(x), int(y), int(z)] if x and y and z:
            return x, y, z
    raise ValidationError(f"the local size must be three positive constants: got {tuple(sizes)}")


def _checked(member: PushConstant) -> PushConstant:
    if member.type not in _FORMATS and "vec" not in member.type:
        raise ValidationError(
            f"push constant {member.name} is no int, uint or float, nor a vector of those"
        )
    return member


def _written_variables(module: Module) -> set[int]:
    """Those used for anything but loading. Few shaders say `readonly` wherever they could."""
    roots = {v: v for v, (opcode, _) in module.declarations.items() if opcode == Op.VARIABLE}
    instructions = _instructions(module)
    for opcode, operands in instructions:
        if opcode in _DERIVE_POINTERS and operands[2] in roots:
            roots[operands[1]] = roots[operands[2]]
    written = set()
    for opcode, operands in instructions:
        if opcode not in _WRITE_NOTHING:
            literals = range(len(operands))[LITERAL_OPERANDS.get(opcode, slice(0))]
            written |= {
                roots[w] for i, w in enumerate(operands) if w in roots and i not in literals
            }
    return written
