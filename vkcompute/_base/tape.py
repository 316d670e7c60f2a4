"""What a trace did with its tracked numbers: what it computed from them, and what it assumed."""

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .polynomials import Polynomial, split


class Unknown(NamedTuple):
    """An input, or a function's result. Whole numbers are polynomials in these."""

    function: Callable[..., Any] | None
    arguments: tuple[Any, ...]
    value: Any


@dataclass
class Bounds:
    """A guard: the values that a polynomial may take."""

    least: float = -math.inf
    most: float = math.inf
    excluded: set[int] = field(default_factory=set)


class Tape:
    def __init__(self) -> None:
        self.unknowns: list[Unknown] = []
        self.bounds: dict[Polynomial, Bounds] = {}
        self.decisions: list[Unknown] = []
        """Guards too: calls that must give the same value again."""
        self.pins: dict[str, None] = {}
        """Where a number was needed as it is, for people."""
        self.known: dict[Hashable, Any] = {}
        """All results so far. The layers of a model repeat them, so a tape stays short."""
        self.is_open = True
        self.is_planning = False
        self.is_coarse = False
        """Its sizes seldom repeat, so few plans matter more than the best kernel for each."""

    @contextmanager
    def planning(self) -> Iterator[None]:
        """Inside, a hash pins nothing, and numbers equal by chance are different keys.

        That suits a planner's dicts, where a miss only costs a shortcut.
        """
        before, self.is_planning = self.is_planning, True
        try:
            yield
        finally:
            self.is_planning = before

    def unknown(
        self, function: Callable[..., Any] | None, arguments: Any, value: Any
    ) -> Polynomial:
        self.unknowns.append(Unknown(function, arguments, value))
        return (((len(self.unknowns) - 1,), 1),)

    def value(self, a: Polynomial) -> Any:
        return sum(c * math.prod(self.unknowns[n].value for n in monomial) for monomial, c in a)

    def assume_not_negative(self, a: Polynomial) -> None:
        factor, primitive, offset = split(a)
        bounds = self.bounds.setdefault(primitive, Bounds())
        if factor > 0:
            bounds.least = max(bounds.least, -(offset // factor))
        else:
            bounds.most = min(bounds.most, offset // -factor)

    def assume_zero(self, a: Polynomial, is_zero: bool) -> None:
        factor, primitive, offset = split(a)
        if offset % factor == 0:
            bounds, root = self.bounds.setdefault(primitive, Bounds()), -offset // factor
            if is_zero:
                bounds.least = bounds.most = root
            else:
                bounds.excluded.add(root)

    def close(self) -> None:
        """From now on its numbers act as the plain ones that they were traced with."""
        self.is_open = False
        for part in (self.unknowns, self.bounds, self.decisions, self.known):
            part.clear()
