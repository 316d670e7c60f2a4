"""Calls that wait to be submitted, and the tensors on which their values are computed.

A tensor can carry one value from dispatch to dispatch in a submission, but pools and plans use a
buffer for one value after another. So a value that begins and ends within a batch never touches
its buffer: it borrows a spare tensor. Spares are lent in a fixed order, so that the same calls find
the same algorithms, whichever buffers the pool gave them.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from ..interface import Buffer, Dispatch
from .ordering import Direction, Ordering, Submission
from .tensors import Tensors, spare_size

Step = Dispatch | Direction
"""A direction copies the last buffer of its call from or to that buffer's mirror."""


class Job:
    """What a call does. Equal only to itself, so that it is quick to look up."""

    __slots__ = ("steps", "work")

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.work = sum(step.work for step in steps if isinstance(step, Dispatch))


class Call(NamedTuple):
    job: Job
    buffers: tuple[Buffer, ...]
    blank: frozenset[Buffer]
    """What these held before is of no more use."""


class _Value:
    __slots__ = ("buffer", "is_born", "last_step", "may_borrow", "tensor")

    def __init__(self, buffer: Buffer, *, is_born: bool) -> None:
        self.buffer = buffer
        self.is_born = is_born
        """Within the batch."""
        self.may_borrow = False
        self.last_step = 0
        self.tensor: Buffer | None = None


def submissions_for(
    calls: Iterable[Call], dropped: Container[Buffer], tensors: Tensors, long_work: int
) -> list[Submission]:
    """Nothing will read what the calls leave in the `dropped` buffers."""
    ordering = Ordering(tensors.mirrored, long_work)
    lender = _Lender(tensors, ordering)
    for number, (step, values) in enumerate(_steps_on_values(calls, dropped)):
        bound = tuple([value.tensor or lender.place(value) for value in values])
        if isinstance(step, Dispatch):
            ordering.dispatch(step, bound)
        elif step is Direction.UP:
            ordering.upload(*bound)
        else:
            ordering.download(*bound)
        for value in values:
            if value.last_step == number and value.tensor is not value.buffer:
                lender.take_back(value)
    ordering.end_submission()
    return ordering.submissions


def _steps_on_values(
    calls: Iterable[Call], dropped: Container[Buffer]
) -> list[tuple[Step, list[_Value]]]:
    held: dict[Buffer, _Value] = {}
    steps: list[tuple[Step, list[_Value]]] = []

    def begin(buffer: Buffer) -> None:
        if earlier := held.get(buffer):
            earlier.may_borrow = earlier.is_born
        held[buffer] = _Value(buffer, is_born=True)

    for job, buffers, blank in calls:
        for buffer in blank:
            begin(buffer)
        for step in job.steps:
            if isinstance(step, Dispatch):
                bound = [buffers[binding.slot] for binding in step.bindings]
                for binding in step.bindings:
                    if binding.discards:
                        begin(buffers[binding.slot])
            else:
                bound = [buffers[-1]]
            values = [held.get(b) or held.setdefault(b, _Value(b, is_born=False)) for b in bound]
            for value in values:
                value.last_step = len(steps)
            steps.append((step, values))
    for buffer, value in held.items():
        value.may_borrow = value.is_born and buffer in dropped
    return steps


class _Lender:
    def __init__(self, tensors: Tensors, ordering: Ordering) -> None:
        self._tensors = tensors
        self._ordering = ordering
        self._lent: set[Buffer] = set()
        self._returned: defaultdict[int, set[Buffer]] = defaultdict(set)
        """By size. They are spent until the next submission."""
        self._submission = 0

    def place(self, value: _Value) -> Buffer:
        size = spare_size(value.buffer.size) if value.may_borrow else 0
        spare = self._lend(size) if size else None
        if spare is None and self._returned[size]:
            self._ordering.end_submission()
            spare = self._lend(size)
        value.tensor = spare or value.buffer
        return value.tensor

    def take_back(self, value: _Value) -> None:
        assert value.tensor is not None
        self._free_the_spent()
        self._returned[value.tensor.size].add(value.tensor)

    def _lend(self, size: int) -> Buffer | None:
        self._free_the_spent()
        for spare in self._tensors.spares(size):
            if spare not in self._lent:
                self._lent.add(spare)
                return spare
        return None

    def _free_the_spent(self) -> None:
        if self._submission != len(self._ordering.submissions):
            self._submission = len(self._ordering.submissions)
            self._lent.difference_update(*self._returned.values())
            self._returned.clear()
