"""What a module expects from the host, read from the module itself."""

from typing import NamedTuple

from .grammar import Decoration, Op, Section, StorageClass
from .module import Module, decode_string, refusing_damage

# The device feature that each SPIR-V capability needs.
_FEATURE_OF_CAPABILITY = {
    9: "native_half",  # Float16
    39: "native_int8",
    **dict.fromkeys(range(61, 67), "subgroups"),  # basic, vote, arithmetic, ballot, both shuffles
    4433: "narrow_storage",  # StorageBuffer16BitAccess
    4448: "narrow_storage",  # StorageBuffer8BitAccess
    4466: "float_controls",  # SignedZeroInfNanPreserve
    4467: "native_half",  # RoundingModeRTE
    5345: "cooperative_matrix",  # VulkanMemoryModel
    5431: "matrix_conversions",
    6018: "packed_dot",  # DotProductInput4x8BitPacked
    6019: "packed_dot",
    6022: "cooperative_matrix",
}
_ALWAYS_AVAILABLE = {0, 1}  # Matrix, Shader
# No runtime enables these. Their names make a refusal clear.
_OTHER_CAPABILITIES = {
    10: "shaderFloat64",
    11: "shaderInt64",
    12: "shaderBufferInt64Atomics",
    22: "shaderInt16",
    67: "clustered subgroup operations",
    68: "quad subgroup operations",
    5347: "bufferDeviceAddress",
    6033: "shaderBufferFloat32AtomicAdd",
}
# Each is part of Vulkan 1.1, or comes with one of the capabilities above.
_KNOWN_EXTENSIONS = {
    f"SPV_KHR_{name}"
    for name in (
        "16bit_storage",
        "8bit_storage",
        "cooperative_matrix",
        "float_controls",
        "integer_dot_product",
        "storage_buffer_storage_class",
        "vulkan_memory_model",
    )
} | {"SPV_NV_cooperative_matrix2"}


class BufferBinding(NamedTuple):
    number: int
    name: str
    writes: bool


class PushConstant(NamedTuple):
    name: str
    type: str
    offset: int

    @property
    def size(self) -> int:
        return 4 * (int(self.type[-1]) if "vec" in self.type else 1)


class Interface(NamedTuple):
    features: frozenset[str]
    bindings: tuple[BufferBinding, ...]
    push_constants: tuple[PushConstant, ...]
    constants: dict[str, int]
    """The ids of the specialization constants, by name."""
    functions: frozenset[str]

    @property
    def push_bytes(self) -> int:
        return max((member.offset + member.size for member in self.push_constants), default=0)


def needed_features(module: Module) -> frozenset[str]:
    names = _FEATURE_OF_CAPABILITY | _OTHER_CAPABILITIES
    capabilities = {operands[0] for _, operands in module.sections[Section.CAPABILITIES]}
    extensions = {decode_string(operands) for _, operands in module.sections[Section.EXTENSIONS]}
    features = {names.get(c, f"SPIR-V capability {c}") for c in capabilities - _ALWAYS_AVAILABLE}
    return frozenset(features | extensions - _KNOWN_EXTENSIONS)


@refusing_damage()
def reflect(module: Module) -> Interface:
    features = needed_features(module)
    constants = {
        name: number
        for target, name in module.names.items()
        if (number := module.decoration(target, Decoration.SPEC_ID)) is not None
    }
    functions = frozenset(module.overloads) - {"main"}
    return Interface(features, _bindings(module), push_constants(module), constants, functions)


def push_constant_block(module: Module) -> tuple[int, int] | None:
    """The ids of the push-constant variable and of its struct type."""
    return next(iter(_blocks(module, StorageClass.PUSH_CONSTANT)), None)


def _blocks(module: Module, storage_class: StorageClass) -> list[tuple[int, int]]:
    return [
        (variable, module.declarations[operands[0]].operands[2])
        for variable, (opcode, operands) in module.declarations.items()
        if opcode == Op.VARIABLE and operands[2] == storage_class
    ]


def _member_names(module: Module, struct: int) -> dict[int, str]:
    return {
        operands[1]: decode_string(operands[2:])
        for opcode, operands in module.sections[Section.DEBUG]
        if opcode == Op.MEMBER_NAME and operands[0] == struct
    }


def buffer_name(module: Module, variable: int, struct: int) -> str:
    return module.names.get(variable) or _member_names(module, struct).get(0, "")


def _bindings(module: Module) -> tuple[BufferBinding, ...]:
    found: dict[int, BufferBinding] = {}
    for variable, struct in _blocks(module, StorageClass.STORAGE_BUFFER):
        number = module.decoration(variable, Decoration.BINDING) or 0
        name = buffer_name(module, variable, struct)
        writes = module.decoration(struct, Decoration.NON_WRITABLE, member=0) is None
        if number in found:  # the same buffer, declared again with another element type
            name, writes = found[number].name, writes or found[number].writes
        found[number] = BufferBinding(number, name, writes)
    return tuple(sorted(found.values()))


def push_constants(module: Module) -> tuple[PushConstant, ...]:
    block = push_constant_block(module)
    if block is None:
        return ()
    struct = block[1]
    names = _member_names(module, struct)
    return tuple(
        PushConstant(
            names.get(member) or f"member{member}",
            module.type_name(type_id),
            module.decoration(struct, Decoration.OFFSET, member) or 0,
        )
        for member, type_id in enumerate(module.declarations[struct].operands[1:])
    )
