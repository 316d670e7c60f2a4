"""The numbers in a signature, and which of them a trace takes at run time."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from .._base.layout import Layout
from .._base.sizes import NUMPY_NUMBERS, example, variable
from .._base.tape import Tape

Number = Layout | int | float | np.number[Any]
"""Of one argument: a tensor's sizes, strides and offset, or a scalar."""


def split(signature: Iterable[Any]) -> tuple[tuple[Hashable, ...], list[Number]]:
    """A signature without its numbers, and those."""
    rest: list[Hashable] = [Layout]  # so that it equals no whole signature
    numbers: list[Number] = []
    parts = iter(signature)
    for part in parts:
        if type(part) is Layout:
            numbers.append(part)
            part = len(part.shape)
        elif part is int:
            numbers.append(next(parts))
        elif part is float:
            numbers.append(float.fromhex(next(parts)))
        elif type(part) is type and part in NUMPY_NUMBERS:
            numbers.append(np.frombuffer(next(parts), part)[0])
        elif part is type:  # `int` may follow as a dtype
            part = (next(parts),)
        rest.append(part)
    return tuple(rest), numbers


def _flat(number: Any) -> Sequence[Any]:
    return (*number.shape, *number.strides, number.offset) if type(number) is Layout else (number,)


class Changes:
    """Which numbers have differed between the calls that were traced."""

    def __init__(self, first: list[Number]) -> None:
        self._first = first
        self._is_fixed = self._are_sizes = False
        self._changed = [(False,) * len(_flat(number)) for number in first]

    def expect(self, free_sizes: Sequence[Sequence[bool]], is_complete: bool) -> Self:
        """Of row-major layouts, and of scalars that are sizes: track those from the first call on.

        If the list `is_complete`, no other is ever tracked. Otherwise data decides the sizes,
        which then seldom repeat, so kernels are chosen for coarse ones.
        """
        self._changed = [
            (*free, *[any(free)] * len(free), False) if type(number) is Layout else tuple(free)
            for number, free in zip(self._first, free_sizes, strict=True)
        ]
        self._is_fixed, self._are_sizes = is_complete, True
        return self

    def note(self, numbers: list[Number]) -> bool:
        """Whether any has, with these."""
        for position, (first, number) in enumerate(zip(self._first, numbers, strict=True)):
            parts = zip(self._changed[position], _flat(first), _flat(number), strict=True)
            if not self._is_fixed:
                self._changed[position] = tuple(changed or a != b for changed, a, b in parts)
        return any(map(any, self._changed))

    def tracked(self, tape: Tape, numbers: list[Number]) -> Iterator[Number]:
        """The numbers, with a variable of the tape for each that changes."""
        tape.is_coarse = self._are_sizes and not self._is_fixed
        sizes: dict[int, int] = {}
        layouts: dict[Hashable, Layout] = {}
        for number, changed in zip(numbers, self._changed, strict=True):
            if isinstance(number, Layout):
                if (number, changed) not in layouts:
                    layouts[number, changed] = _tracked_layout(tape, number, changed, sizes)
                yield layouts[number, changed]
            elif self._are_sizes and changed[0] and type(number) is int and number > 1:
                yield _shared_variable(tape, number, sizes)
            else:  # a guard of equality would take -0.0 for 0.0
                is_zero = isinstance(number, float | np.floating) and number == 0
                yield variable(tape, number) if changed[0] or is_zero else number


def _shared_variable(tape: Tape, size: int, sizes: dict[int, int]) -> int:
    if size not in sizes:
        sizes[size] = variable(tape, size)
    return sizes[size]


def _tracked_layout(
    tape: Tape, layout: Layout, changed: Sequence[bool], sizes: dict[int, int]
) -> Layout:
    """Equal `sizes` share a variable, and strides are their products if they can be.

    Those guesses are guards. They let a planner see which axes merge and which indices divide.
    """
    shape, strides, rank = list(layout.shape), list(layout.strides), len(layout.shape)
    for axis, size in enumerate(shape):
        if changed[axis] and size > 1:
            shape[axis] = _shared_variable(tape, size, sizes)
    products = {0: 0, 1: 1}
    for axis in sorted(range(rank), key=lambda axis: (abs(layout.strides[axis]), -axis)):
        if changed[rank + axis]:
            stride = strides[axis]
            strides[axis] = products[stride] if stride in products else variable(tape, stride)
        product = shape[axis] * strides[axis]
        products.setdefault(example(product), product)
    offset = variable(tape, layout.offset) if changed[-1] else layout.offset
    return Layout(tuple(shape), tuple(strides), offset)
