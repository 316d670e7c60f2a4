"""A tape as one straight Python function, from a call's numbers to all that depends on them."""

import operator
from collections.abc import Callable
from typing import Any

from .polynomials import Polynomial
from .sizes import Postponed, Tracked, example, is_tracked
from .tape import Tape

_INFIX = {operator.floordiv: "//", operator.and_: "&"}


def resolver(tape: Tape, inputs: Any, outputs: Any) -> Callable[[Any], Any]:
    """The function gives `outputs` for other `inputs`, or `None` if they break a guard.

    Both are nests of tuples and lists. The inputs that are no variables of the tape must be as
    they were, or follow from the variables as they did.
    """
    source = _Source(tape)
    source.unpack(inputs)
    source.check_guards()
    result = source.name(outputs)
    body = "".join(f"        {line}\n" for line in source.lines)
    # Whatever a step refuses, a new trace refuses with a better message.
    text = f"def resolve(inputs):\n    try:\n{body}    except Exception:\n        return None\n"
    exec(compile(f"{text}    return {result}\n", "<tape>", "exec"), source.constants)
    function: Callable[[Any], Any] = source.constants.pop("resolve")
    return function


def varies(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return type(value) is Postponed or any(map(varies, value))
    return is_tracked(value)


class _Source:
    """Nothing but names and integers is ever written into it."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {"new": tuple.__new__}
        self._names: dict[str | int, str] = {}

    def unpack(self, inputs: Any) -> None:
        """Equal parts, such as the layouts of all layers' caches, are unpacked only once."""
        checks: list[tuple[str, Any]] = []
        seen: dict[int, str] = {}

        def target(value: Any) -> str:
            name = f"i{len(checks) + len(self._names) + len(seen)}"
            if is_tracked(value) and (number := self._input_number(value)) is not None:
                return self._names.setdefault(number, name)
            if not isinstance(value, tuple | list) or not varies(value):
                checks.append((name, value))
            elif id(value) in seen:
                checks.append((name, _Name(seen[id(value)])))
            else:
                seen[id(value)], line = name, len(self.lines)
                self.lines.append("")
                self.lines[line] = f"{', '.join(map(target, value))}, = {name}"
            return name

        self.lines.append("")
        self.lines[0] = f"{target(inputs)} = inputs"
        for name, value in checks:
            self._refuse(f"{name} != {self.name(value)}")

    def _input_number(self, value: Tracked) -> int | None:
        """If it is a variable that has no name yet."""
        (monomial, coefficient), *rest = value.terms
        if rest or coefficient != 1 or len(monomial) != 1 or monomial[0] in self._names:
            return None
        return None if self._tape.unknowns[monomial[0]].function else monomial[0]

    def check_guards(self) -> None:
        for number in range(len(self._tape.unknowns)):  # one that is not used may still raise
            self._unknown(number)
        for terms, bounds in self._tape.bounds.items():
            name, least, most = self._polynomial(terms), bounds.least, bounds.most
            tests = [f"{name} < {least}"] * (type(least) is int)
            tests += [f"{name} > {most}"] * (type(most) is int)
            if excluded := {value for value in bounds.excluded if least <= value <= most}:
                tests.append(f"{name} in {excluded}")
            self._refuse(" or ".join(tests) or "False")
        for function, arguments, value in self._tape.decisions:
            self._refuse(f"{self._call(function, arguments)} != {self._constant(value)}")

    def _refuse(self, condition: str) -> None:
        self.lines.append(f"if {condition}: return None")

    def name(self, value: Any) -> str:
        kind = type(value)
        if kind is _Name:
            return str(value)
        if kind is Tracked and value.tape is self._tape:
            return self._polynomial(value.terms)
        if kind is Postponed:
            return self._call(*value)
        if not varies(value) or kind is Tracked:
            return self._constant(example(value))
        items = "".join(f"{self.name(item)}, " for item in value)
        if kind in (tuple, list):
            return self._let(f"({items})" if kind is tuple else f"[{items}]")
        return self._let(f"new({self._constant(kind)}, ({items}))")

    def _constant(self, value: Any) -> str:
        if type(value) is int and value.bit_length() <= 64:
            return f"({value})"
        self.constants[name := f"k{id(value)}"] = value
        return name

    def _let(self, expression: str) -> str:
        if not expression.isidentifier() and expression not in self._names:
            self._names[expression] = f"t{len(self.lines)}"
            self.lines.append(f"{self._names[expression]} = {expression}")
        return self._names.get(expression, expression)

    def _call(self, function: Any, arguments: tuple[Any, ...]) -> str:
        names = list(map(self.name, arguments))
        if function in _INFIX:
            return self._let(_INFIX[function].join(names))
        return self._let(f"{self._constant(function)}({', '.join(names)})")

    def _unknown(self, number: int) -> str:
        if number not in self._names:
            self._names[number] = self._call(*self._tape.unknowns[number][:2])
        return self._names[number]

    def _polynomial(self, terms: Polynomial) -> str:
        products = (
            "*".join([str(c)] * (c != 1 or not monomial) + list(map(self._unknown, monomial)))
            for monomial, c in terms
        )
        return self._let("+".join(products))


class _Name(str):
    """Of a local variable."""
