"""The part of the SPIR-V grammar that reflection and linking need."""

from enum import IntEnum


class Op(IntEnum):
    UNDEF = 1
    NAME = 5
    MEMBER_NAME = 6
    LINE = 8
    EXTENSION = 10
    EXT_INST_IMPORT = 11
    EXT_INST = 12
    MEMORY_MODEL = 14
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_VOID = 19
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_MATRIX = 24
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    TYPE_FUNCTION = 33
    CONSTANT_TRUE = 41
    CONSTANT_FALSE = 42
    CONSTANT = 43
    CONSTANT_COMPOSITE = 44
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    FUNCTION_PARAMETER = 55
    FUNCTION_END = 56
    FUNCTION_CALL = 57
    VARIABLE = 59
    LOAD = 61
    STORE = 62
    ACCESS_CHAIN = 65
    IN_BOUNDS_ACCESS_CHAIN = 66
    ARRAY_LENGTH = 68
    DECORATE = 71
    MEMBER_DECORATE = 72
    VECTOR_SHUFFLE = 79
    COMPOSITE_CONSTRUCT = 80
    COMPOSITE_EXTRACT = 81
    COMPOSITE_INSERT = 82
    COPY_OBJECT = 83
    BITCAST = 124
    I_ADD = 128
    I_SUB = 130
    I_MUL = 132
    F_MUL = 133
    VECTOR_TIMES_SCALAR = 142
    U_MUL_EXTENDED = 151
    LOGICAL_AND = 167
    U_LESS_THAN = 176
    SHIFT_RIGHT_LOGICAL = 194
    SHIFT_LEFT_LOGICAL = 196
    BITWISE_OR = 197
    BITWISE_AND = 199
    LOOP_MERGE = 246
    SELECTION_MERGE = 247
    LABEL = 248
    BRANCH_CONDITIONAL = 250
    SWITCH = 251
    RETURN = 253
    RETURN_VALUE = 254


class Decoration(IntEnum):
    SPEC_ID = 1
    BUFFER_BLOCK = 3
    ARRAY_STRIDE = 6
    BUILT_IN = 11
    RESTRICT = 19
    ALIASED = 20
    NON_WRITABLE = 24
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35
    NO_CONTRACTION = 42


class StorageClass(IntEnum):
    UNIFORM_CONSTANT = 0
    UNIFORM = 2
    WORKGROUP = 4
    PUSH_CONSTANT = 9
    STORAGE_BUFFER = 12


class Section(IntEnum):
    """A module's sections, in the order that the specification demands."""

    CAPABILITIES = 0
    EXTENSIONS = 1
    IMPORTS = 2
    MEMORY_MODEL = 3
    ENTRY_POINTS = 4
    EXECUTION_MODES = 5
    DEBUG = 6
    ANNOTATIONS = 7
    GLOBALS = 8


SECTION_OF: dict[int, Section] = {
    Op.CAPABILITY: Section.CAPABILITIES,
    Op.EXTENSION: Section.EXTENSIONS,
    Op.EXT_INST_IMPORT: Section.IMPORTS,
    Op.MEMORY_MODEL: Section.MEMORY_MODEL,
    Op.ENTRY_POINT: Section.ENTRY_POINTS,
    **dict.fromkeys([Op.EXECUTION_MODE, 331], Section.EXECUTION_MODES),
    **dict.fromkeys([2, 3, 4, Op.NAME, Op.MEMBER_NAME, 7, 330], Section.DEBUG),
    **dict.fromkeys(
        [Op.DECORATE, Op.MEMBER_DECORATE, 73, 74, 75, 332, 5632, 5633], Section.ANNOTATIONS
    ),
}

_TYPE_COOPERATIVE_MATRIX = 4456
TYPE_DECLARATIONS = frozenset([*range(Op.TYPE_VOID, 39), _TYPE_COOPERATIVE_MATRIX])
# Constants, specialization constants and variables: a result type, then the result.
VALUE_DECLARATIONS = frozenset([Op.UNDEF, *range(Op.CONSTANT_TRUE, 53), Op.VARIABLE])

# Which operands are literals. All others, in all other instructions that glslang writes for a
# library, are ids.
LITERAL_OPERANDS: dict[int, slice] = {
    Op.TYPE_INT: slice(1, None),
    Op.TYPE_FLOAT: slice(1, None),
    Op.TYPE_VECTOR: slice(2, None),
    Op.TYPE_MATRIX: slice(2, None),
    Op.TYPE_POINTER: slice(1, 2),
    Op.EXT_INST_IMPORT: slice(1, None),
    Op.CONSTANT: slice(2, None),
    Op.EXT_INST: slice(3, 4),
    Op.FUNCTION: slice(2, 3),
    Op.VARIABLE: slice(2, 3),
    Op.LOAD: slice(3, None),
    Op.STORE: slice(2, None),
    Op.VECTOR_SHUFFLE: slice(4, None),
    Op.COMPOSITE_EXTRACT: slice(3, None),
    Op.COMPOSITE_INSERT: slice(4, None),
    Op.LOOP_MERGE: slice(2, None),
    Op.SELECTION_MERGE: slice(1, None),
    Op.BRANCH_CONDITIONAL: slice(3, None),
    Op.SWITCH: slice(2, None, 2),
}
