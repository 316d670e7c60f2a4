"""Building the statements of one hook, and the push constants that a kernel's hooks share."""

from collections.abc import Hashable, Iterable
from typing import Any

from .._base.sizes import pinned
from .._spirv.program import Statement

Value = int
"""The position of the statement that computes it."""
_Step = tuple[str, Any, tuple[Value, ...]]  # a `Statement`, but much quicker to make

WORD_MASK = 0xFFFFFFFF
_WIDE_LOADS = ("load_64", "load_128")


class Parameter:
    """A word that reaches the shader at run time, so that another value needs no new pipeline."""

    __slots__ = ("bits", "is_scalar")

    def __init__(self, bits: int, is_scalar: bool) -> None:
        self.bits = bits
        self.is_scalar = is_scalar


class Body:
    """Equal statements are made once, and those that nothing needs are dropped at the end."""

    def __init__(self, parameters: dict[Hashable, Parameter]) -> None:
        self._parameters = parameters
        self._statements: dict[_Step, Value] = {}
        self._effects: list[Value] = []

    def emit(self, kind: str, *inputs: Value, detail: Any = None) -> Value:
        return self._statements.setdefault((kind, detail, inputs), len(self._statements))

    def call(self, function: str, *arguments: Value, buffer: int | None = None) -> Value:
        """Call a function of the shader library. The arguments' types pick the overload."""
        return self.emit("call", *arguments, detail=(function, buffer))

    def keep(self, effect: Value) -> None:
        self._effects.append(effect)

    def literal(self, bits: int, type_name: str = "uint") -> Value:
        """A value that is part of the shader."""
        return self.emit("literal", detail=(type_name, pinned(bits) & WORD_MASK))

    def number(self, value: int) -> Value:
        """A size, stride or offset."""
        return self._parameter(value, value, is_scalar=False)

    def scalar(self, key: Hashable, bits: int) -> Value:
        """A word of one of the user's scalars, with a push constant of its own."""
        return self._parameter(key, bits, is_scalar=True)

    def _parameter(self, key: Hashable, bits: int, is_scalar: bool) -> Value:
        if key not in self._parameters:
            self._parameters[key] = Parameter(bits, is_scalar)
        return self.emit("parameter", detail=self._parameters[key])

    def all_of(self, conditions: Iterable[Value | None]) -> Value | None:
        """`None` stands for a condition that is known to hold."""
        result = None
        for condition in conditions:
            if condition is not None:
                result = condition if result is None else self.emit("both", result, condition)
        return result

    def after_loads(self) -> Value | None:
        """A condition that always holds, but only once all loads so far have arrived.

        Without it, drivers move each load down into the branch around the store that needs it.
        """
        loads = [
            (value, step[1][0]) for step, value in self._statements.items() if _is_load(*step[:2])
        ]
        if len(loads) < 2:
            return None
        nothing = self.scalar("zero", 0)
        for value, name in loads:
            word = self.emit("extract", value, detail=0) if name in _WIDE_LOADS else value
            nothing = self.emit("bit_and", nothing, word)
        return self.emit("less", nothing, self.literal(1))

    def live_statements(self) -> list[Statement]:
        """The loads come as early as they can, so that they are all in flight at once."""
        statements = list(self._statements)
        live = _with_inputs(statements, self._effects)
        early = _with_inputs(
            statements, [value for value in live if _is_load(*statements[value][:2])]
        )
        renumbered = {old: new for new, old in enumerate(sorted(early) + sorted(live - early))}
        return [
            Statement(kind, detail, tuple([renumbered[i] for i in inputs]))
            for kind, detail, inputs in map(statements.__getitem__, renumbered)
        ]


def _is_load(kind: str, detail: Any) -> bool:
    return kind == "call" and detail[1] is not None and detail[0].startswith("load")


def _with_inputs(statements: list[_Step], values: Iterable[Value]) -> set[Value]:
    found = set(values)
    for position in reversed(range(len(statements))):
        if position in found:
            found.update(statements[position][2])
    return found
