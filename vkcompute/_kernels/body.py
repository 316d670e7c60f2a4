"""Building the steps of one hook, and the push constants that a kernel's hooks share."""

from collections.abc import Hashable, Iterable
from typing import Any

from .._spirv.program import Step

Value = int
"""The position of the step that computes it."""

WORD_MASK = 0xFFFFFFFF


class Parameter:
    """A word that reaches the shader at run time, so that another value needs no new pipeline."""

    __slots__ = ("bits", "is_scalar")

    def __init__(self, bits: int, is_scalar: bool) -> None:
        self.bits = bits
        self.is_scalar = is_scalar


class Body:
    """Equal steps are made once, and those that nothing needs are dropped at the end."""

    def __init__(self, parameters: dict[Hashable, Parameter]) -> None:
        self._parameters = parameters
        self._steps: dict[Step, Value] = {}
        self._effects: list[Value] = []

    def step(self, kind: str, *inputs: Value, detail: Any = None) -> Value:
        return self._steps.setdefault(Step(kind, detail, inputs), len(self._steps))

    def call(self, function: str, *arguments: Value, buffer: int | None = None) -> Value:
        """Call a function of the shader library. The arguments' types pick the overload."""
        return self.step("call", *arguments, detail=(function, buffer))

    def keep(self, effect: Value) -> None:
        self._effects.append(effect)

    def literal(self, bits: int, type_name: str = "uint") -> Value:
        """A value that is part of the shader."""
        return self.step("literal", detail=(type_name, bits & WORD_MASK))

    def number(self, value: int) -> Value:
        """A size, stride or offset."""
        return self._parameter(value & WORD_MASK, value & WORD_MASK, is_scalar=False)

    def scalar(self, key: Hashable, bits: int) -> Value:
        """A word of one of the user's scalars, with a push constant of its own."""
        return self._parameter(key, bits, is_scalar=True)

    def _parameter(self, key: Hashable, bits: int, is_scalar: bool) -> Value:
        if key not in self._parameters:
            self._parameters[key] = Parameter(bits, is_scalar)
        return self.step("parameter", detail=self._parameters[key])

    def all_of(self, conditions: Iterable[Value | None]) -> Value | None:
        """`None` stands for a condition that is known to hold."""
        result = None
        for condition in conditions:
            if condition is not None:
                result = condition if result is None else self.step("both", result, condition)
        return result

    def live_steps(self) -> list[Step]:
        """The loads come as early as they can, so that they are all in flight at once."""
        steps = list(self._steps)
        live = _with_inputs(steps, self._effects)
        early = _with_inputs(steps, [value for value in live if _is_load(steps[value])])
        renumbered = {old: new for new, old in enumerate(sorted(early) + sorted(live - early))}
        return [
            steps[old]._replace(inputs=tuple(renumbered[i] for i in steps[old].inputs))
            for old in renumbered
        ]


def _is_load(step: Step) -> bool:
    return step.kind == "call" and step.detail[1] is not None and step.detail[0].startswith("load")


def _with_inputs(steps: list[Step], values: Iterable[Value]) -> set[Value]:
    found = set(values)
    for position in reversed(range(len(steps))):
        if position in found:
            found.update(steps[position].inputs)
    return found
