"""The body of a hook: a straight line of statements, most of them calls to library functions."""

from typing import Any, NamedTuple

from .grammar import Op

# Index arithmetic is too small for a call: opcode and result type, by statement kind.
INLINE_OPERATIONS = {
    "add": (Op.I_ADD, "uint"),
    "subtract": (Op.I_SUB, "uint"),
    "multiply": (Op.I_MUL, "uint"),
    "shift_left": (Op.SHIFT_LEFT_LOGICAL, "uint"),
    "shift_right": (Op.SHIFT_RIGHT_LOGICAL, "uint"),
    "bit_or": (Op.BITWISE_OR, "uint"),
    "bit_and": (Op.BITWISE_AND, "uint"),
    "less": (Op.U_LESS_THAN, "bool"),
    "both": (Op.LOGICAL_AND, "bool"),
}


class Statement(NamedTuple):
    """One value, made from the values of earlier statements, which `inputs` gives by position.

    | kind | detail |
    |---|---|
    | `argument` | the position of one of the hook's parameters |
    | `literal` | a scalar type's name, and the value's bits |
    | `push` | the position of a word among the push constants that the linker adds |
    | `call` | a library function's name, and the binding of its buffer or `None` |
    | `extract` | the position of a vector's component, or an array's element |
    | `construct`, `bitcast` | the result type's name |
    | `return`, one of `INLINE_OPERATIONS` | `None` |
    """

    kind: str
    detail: Any
    inputs: tuple[int, ...]


class Access(NamedTuple):
    """What the hooks do with one buffer."""

    reads: bool
    writes: bool


class Program(NamedTuple):
    """All that is linked into one kernel. Equal programs give equal modules."""

    hooks: tuple[tuple[str, tuple[Statement, ...]], ...]
    buffers: tuple[Access, ...]
    """Numbered after the kernel's own bindings."""
    push_words: int
    """Placed after the kernel's own push constants."""
