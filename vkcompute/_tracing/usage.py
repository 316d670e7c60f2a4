"""How a function's code uses the names in it."""

import dis
import functools
from collections import defaultdict
from enum import Enum
from types import CodeType
from typing import Any, NamedTuple


class Use(Enum):
    """Any other value among a name's uses is a constant key that it is indexed with."""

    WHOLE = "any"
    COUNT = "name += 1, or name[key] += 1"
    REFLECT = "getattr(name, computed)"
    ASSIGN = "name = value"
    APPEND = "name.append(...)"


class Usage(NamedTuple):
    """The uses of each name."""

    variables: dict[str, set[Any]]
    attributes: dict[str, set[Any]]
    modules: set[str]
    """Those that it imports."""


ANY_NAME = "__dict__"
"""Among the attributes if the code may compute their names."""

APPENDING = ("append", "add")
_REFLECTIVE = {"getattr", "hasattr", "vars", "attrgetter", "asdict", "astuple", "deepcopy"}
_STEPS = {
    "variable": ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"),
    "attribute": ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"),
    "local": ("LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_FAST_CHECK"),
    "constant": ("LOAD_CONST", "LOAD_SMALL_INT"),
    "store": ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "STORE_SUBSCR"),
    "call": ("CALL",),
}
_IGNORED = ("COPY", "SWAP", "EXTENDED_ARG", "PUSH_NULL", "PRECALL")
_INDEXING = ("operator", "[]")
_COUNTING = [_INDEXING, ("constant", 1), ("operator", "+="), ("store", None)]
_STEP_OF = {opname: step for step, opnames in _STEPS.items() for opname in opnames}


@functools.lru_cache(1024)
def usage(code: CodeType) -> Usage:
    """Functions that are defined in it are included."""
    found = Usage(defaultdict(set), defaultdict(set), set())
    instructions = [x for x in dis.get_instructions(code) if x.opname not in _IGNORED]
    steps = list(map(_step, instructions))
    for position, (kind, name) in enumerate(steps):
        following = steps[position + 1 : position + 6]
        if kind in ("variable", "attribute"):
            names = found.variables if kind == "variable" else found.attributes
            names[name] |= _uses(name, following)
            if name in _REFLECTIVE and not _spells_out_a_name(following):
                if following and following[0][0] == "variable":
                    found.variables[following[0][1]].add(Use.REFLECT)
                else:
                    found.attributes[ANY_NAME].add(Use.WHOLE)
        elif kind == "IMPORT_NAME":
            found.modules.add(name)
        elif kind == "store" and name:
            is_attribute = instructions[position].opname == "STORE_ATTR"
            (found.attributes if is_attribute else found.variables)[name].add(Use.ASSIGN)
        elif kind == "constant" and type(name) is str and following[:1] != [_INDEXING]:
            found.attributes[name].add(Use.WHOLE)  # as in `getattr(x, "name")`
    for inner in (usage(value) for value in code.co_consts if isinstance(value, CodeType)):
        merge(found.variables, inner.variables)
        merge(found.attributes, inner.attributes)
        found.modules.update(inner.modules)
    return found


def merge(names: dict[str, set[Any]], more: dict[str, set[Any]]) -> None:
    for name, uses in more.items():
        names[name] = names.get(name, set()) | uses


def _step(instruction: dis.Instruction) -> tuple[str, Any]:
    """An instruction in terms that are the same in every version of Python."""
    if instruction.opname in ("BINARY_OP", "BINARY_SUBSCR"):
        return "operator", instruction.argrepr or "[]"
    return _STEP_OF.get(instruction.opname, instruction.opname), instruction.argval


def _spells_out_a_name(arguments: list[tuple[str, Any]]) -> bool:
    match [kind for kind, _ in arguments]:
        case [_, "constant", "call", *_] | [_, "constant", "constant", "call", *_]:
            return True
    return False


def _uses(name: str, following: list[tuple[str, Any]]) -> set[Any]:
    match following:
        case [("constant", int(1)), ("operator", "+=" | "+"), *rest] if ("store", name) in rest[:2]:
            return {Use.COUNT}
        case [("constant" | "local" | "variable", _), *rest] if rest == _COUNTING:
            return {Use.COUNT}
        case [("constant", str(key)), ("operator", "[]") | ("store", None), *_]:
            return {key}
        case [("attribute", method), *_] if method in APPENDING:
            return {Use.APPEND}
    return {Use.WHOLE}
