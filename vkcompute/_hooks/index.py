"""Index arithmetic, done symbolically so that most of it never reaches the shader.

A hook works on a few neighbouring elements at once, its lanes. An index is a sum of terms with
known ranges. From the ranges follow which divisions are needless and which part of a buffer is
used; from how the terms differ between lanes follows whether one wide load serves them all.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._base.layout import Layout, Span, span_of
from .._base.sizes import example, is_multiple, step, sure_common_divisor, surely_divides
from .body import Body, Value

INDEX_LIMIT = 1 << 31


class Term:
    """A value in `range(extent)` that only the shader knows."""

    __slots__ = ("consecutive", "extent", "order", "values")
    _orders = itertools.count()

    def __init__(self, values: Sequence[Value], extent: int, consecutive: bool = False) -> None:
        self.values = tuple(values) if len(set(values)) > 1 else (values[0],)
        """One for each lane, or one for all."""
        self.extent = extent
        self.consecutive = consecutive
        """Lane 0 is a multiple of the lane count, and the others count up from it."""
        self.order = next(self._orders)


class Index(NamedTuple):
    offset: int = 0
    terms: tuple[tuple[Term, int], ...] = ()
    """Each with its coefficient."""

    @staticmethod
    def of(term: Term) -> Index:
        return Index(0, ((term, 1),) if term.extent > 1 else ())

    def plus(self, other: Index, times: int = 1) -> Index:
        sums = dict(self.terms)
        for term, coefficient in other.terms:
            sums[term] = sums.get(term, 0) + coefficient * times
        terms = sorted((item for item in sums.items() if item[1]), key=lambda item: item[0].order)
        return Index(self.offset + other.offset * times, tuple(terms))

    def shifted(self, distance: int) -> Index:
        return Index(self.offset + distance, self.terms)

    @property
    def span(self) -> Span:
        return span_of(self.offset, ((term.extent, factor) for term, factor in self.terms))

    def is_consecutive(self, lanes: int) -> bool:
        varying = [item for item in self.terms if len(item[0].values) > 1]
        uniform = [coefficient for term, coefficient in self.terms if len(term.values) == 1]
        return (
            len(varying) == 1
            and varying[0][0].consecutive
            and varying[0][1] == 1
            and all(is_multiple(number, lanes) for number in (self.offset, *uniform))
        )


def row_major(coordinates: Sequence[Index], shape: Sequence[int]) -> Index:
    """The number of the element at these coordinates."""
    number = Index()
    for coordinate, size in zip(coordinates, shape, strict=True):
        number = coordinate.plus(number, times=size)
    return number


class Indexer:
    """Emits the index arithmetic that is left after simplifying."""

    def __init__(self, body: Body, lanes: int, exceed: Callable[[str], None]) -> None:
        self._body = body
        self._exceed = exceed
        self._lanes = lanes
        self._divisions: dict[tuple[Index, int], tuple[Index, Index]] = {}

    def value(self, index: Index, lane: int) -> Value:
        """The index in one lane, modulo 2**32."""
        body = self._body
        total = body.number(index.offset) if index.offset else None
        # What all lanes share is summed first, so that it is summed once.
        for term, coefficient in sorted(index.terms, key=lambda item: len(item[0].values)):
            part = term.values[lane % len(term.values)]
            if coefficient != 1:
                part = body.emit("multiply", part, body.number(coefficient))
            total = part if total is None else body.emit("add", total, part)
        return body.literal(0) if total is None else total

    def values(self, index: Index) -> list[Value]:
        if all(len(term.values) == 1 for term, _ in index.terms):
            return [self.value(index, 0)] * self._lanes
        return [self.value(index, lane) for lane in range(self._lanes)]

    def vector_number(self, index: Index, elements: int) -> Value:
        """Which vector of that many elements a consecutive index starts in.

        Dividing term by term keeps what does not change in a kernel's loop out of that loop.
        """
        body = self._body
        (running,) = (term for term, _ in index.terms if len(term.values) > 1)
        first = body.emit("shift_right", running.values[0], body.literal(elements.bit_length() - 1))
        rest = tuple((term, c // elements) for term, c in index.terms if term is not running)
        return self.value(Index(index.offset // elements, (*rest, (Term([first], 0), 1))), 0)

    def locate(self, layout: Layout, element: Index) -> Index:
        """Where `layout` puts the element with this row-major number."""
        position = Index(layout.offset)
        modes = layout.modes
        for size, stride in reversed(modes[1:]):
            element, coordinate = self.divmod(element, size)
            position = position.plus(coordinate, times=stride)
        return position.plus(element, times=modes[0][1]) if modes else position

    def divmod(self, index: Index, divisor: int) -> tuple[Index, Index]:
        multiples, rest = _by_divisibility(index, divisor)
        carried = rest.span.start // divisor
        rest = rest.shifted(-carried * divisor)
        quotient = Index(carried, multiples)
        if rest.span.stop <= divisor:
            return quotient, rest
        if (rest, divisor) not in self._divisions:
            parts = self._divide_coarsely(rest, divisor) or self._divide(rest, divisor)
            self._divisions[rest, divisor] = parts
        extra, remainder = self._divisions[rest, divisor]
        return quotient.plus(extra), remainder

    def _divide_coarsely(self, index: Index, divisor: int) -> tuple[Index, Index] | None:
        """`g * a + b`, with `b` in `range(g)`, divided by `g * d` needs only `a` divided by `d`."""
        common = divisor
        for coefficient in sorted((abs(c) for _, c in index.terms), key=example, reverse=True):
            common = sure_common_divisor(common, coefficient)
            if common == 1:
                break
            coarse, fine = _by_divisibility(index, common)
            fine = fine._replace(offset=index.offset % common)
            if fine.span.start >= 0 and fine.span.stop <= common:
                quotient, rest = self.divmod(
                    Index(index.offset // common, coarse), divisor // common
                )
                return quotient, fine.plus(rest, times=common)
        return None

    def _divide(self, index: Index, divisor: int) -> tuple[Index, Index]:
        if index.span.stop > INDEX_LIMIT:
            self._exceed(
                f"a strided dispatch reaches at most 2**31 elements, not {index.span.stop:,}"
            )
        body = self._body
        shift = (divisor - 1).bit_length()
        multiplier = step(_multiplier, divisor, shift)
        numerators = self.values(index)
        consecutive = index.is_consecutive(self._lanes) and is_multiple(divisor, self._lanes)
        quotients = [
            body.call("divide", numerator, body.number(multiplier), body.number(shift))
            for numerator in ([numerators[0]] * self._lanes if consecutive else numerators)
        ]
        remainders = [
            body.emit("subtract", numerator, body.emit("multiply", quotient, body.number(divisor)))
            for numerator, quotient in zip(numerators, quotients, strict=True)
        ]
        return (
            Index.of(Term(quotients, (index.span.stop - 1) // divisor + 1)),
            Index.of(Term(remainders, divisor, consecutive)),
        )


def _by_divisibility(index: Index, divisor: int) -> tuple[tuple[tuple[Term, int], ...], Index]:
    """The terms that `divisor` divides, divided by it, and the rest of the index."""
    multiples = tuple((term, c // divisor) for term, c in index.terms if surely_divides(divisor, c))
    rest = tuple((term, c) for term, c in index.terms if not surely_divides(divisor, c))
    return multiples, Index(index.offset, rest)


def _multiplier(divisor: int, shift: int) -> int:
    """For `divide` of `shaders/library/addressing.comp`."""
    return (((1 << shift) - divisor) << 32) // divisor + 1
