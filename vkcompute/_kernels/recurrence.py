"""Planning all steps of a recurrent layer: `shaders/recurrence/recurrence.comp`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.dtypes import float32
from .._base.integers import ceil_divide, next_power_of_two
from .._base.layout import Span
from .._base.sizes import larger, pinned, smaller
from .._hooks.body import Body, Value
from .._hooks.cursor import Axis
from .._hooks.hook import Hook
from .._hooks.index import Index
from .._hooks.launch import Launch
from .._hooks.primitive import Primitive
from .._hooks.work import LOOP_LIMIT, Work, cut, halvings
from .._nodes.node import Node

_THREADS = 256
_THREADS_FOR_FEW_ROWS = 1024
_FEWEST_THREADS = 32
_REGISTERS = 64
_MOST_SLICES = 8
_CHUNK = 8  # how many loads of weights a thread has in flight
# Where a group would get through fewer steps than this in a dispatch, a row is spread over many.
_FEWEST_STEPS = 16
_MOST_PRODUCTS = 1 << 33  # in one dispatch, to stay clear of watchdogs


@dataclass(frozen=True)
class Scalar:
    """A float inside a hook, so that a stage can be written as a formula."""

    body: Body
    value: Value

    def apply(self, function: str, *others: Scalar | float) -> Scalar:
        """The library's `op_<function>`, with this as the first argument."""
        arguments = (self._alike(other).value for other in others)
        return Scalar(self.body, self.body.call(f"op_{function}", self.value, *arguments))

    def _alike(self, other: Scalar | float) -> Scalar:
        if isinstance(other, Scalar):
            return other
        word = self.body.number(int(np.float32(other).view(np.uint32)))
        return Scalar(self.body, self.body.emit("bitcast", word, detail="float"))

    def __add__(self, other: Scalar | float) -> Scalar:
        return self.apply("add", other)

    def __mul__(self, other: Scalar | float) -> Scalar:
        return self.apply("multiply", other)

    def __rsub__(self, other: float) -> Scalar:
        return self._alike(other).apply("subtract", self)


Scalars = Sequence[Scalar]
Stage = Callable[[Scalars, Scalars, Scalars], Scalars]
"""From a unit's four products, its terms and its state to its next state."""


class _Group(NamedTuple):
    width: int
    """How many units it works on at once."""
    slices: int = 1
    """The threads that share each."""


def _group_for(work: Work, rows: int, units: int) -> _Group:
    """Few rows leave compute units idle, so each takes more threads, to wait for fewer loads."""
    width = max(next_power_of_two(units), _FEWEST_THREADS)
    if work.info.kind == "software" or rows > work.compute_units:
        return _Group(work.threads(min(width, _THREADS)))
    threads = work.threads(_THREADS_FOR_FEW_ROWS, _REGISTERS)
    useful = min(next_power_of_two(ceil_divide(units, _CHUNK)), _MOST_SLICES)
    return _Group(min(width, threads), max(min(threads // width, useful), 1))


@dataclass(frozen=True)
class Recurrence(Primitive):
    """The states after each step, as (steps, rows, units, 1 or 2). All is float32.

    The operands are the initial states as (rows, units, 1 or 2), each stage's weights as (rows,
    units, units, 1, 2 or 4) with the source first, and any number of terms of (steps, rows, units).
    Their rows may be cut into several axes.
    """

    stages: tuple[Stage, ...]
    state_size: int
    """How many floats a state has between two stages."""
    has_epilogue = False
    scratch_bindings = 1

    def rereads(self, node: Node, operand: int) -> bool:
        return True

    def plan(self, work: Work, node: Node) -> None:
        steps, rows, units, _ = node.shape
        group, stages = _group_for(work, rows, pinned(units)), range(len(self.stages))
        chunks = ceil_divide(units, _CHUNK * group.slices)
        loops = len(stages) * (ceil_divide(units, group.width) * (chunks + 2) + 2)
        states = work.scratch((rows, 2, self.state_size, units), float32)
        launch = partial(self._launch, work, node, states)
        spread = partial(launch, _Group(_FEWEST_THREADS), ceil_divide(units, _FEWEST_THREADS))
        spread(Span(0, 0), ())
        if LOOP_LIMIT // loops <= _FEWEST_STEPS:
            for part, stage in itertools.product(cut(steps, 1), stages):
                spread(part, [stage])
            return

        def plan_in(length: int) -> None:
            for part in cut(steps, length):
                if not work.excess:
                    launch(group, 1, part, stages)

        affordable = larger(_MOST_PRODUCTS // self._products(node, stages), 1)
        longest = smaller(LOOP_LIMIT // loops - 1, affordable)
        work.first_that_fits(partial(plan_in, length) for _, length in halvings(longest))

    def _products(self, node: Node, stages: Collection[int]) -> int:
        """In one step."""
        return sum(math.prod(node.operands[1 + stage].shape) for stage in stages)

    def _launch(
        self,
        work: Work,
        node: Node,
        states: Node,
        group: _Group,
        groups_per_row: int,
        part: Span,
        stages: Collection[int],
    ) -> None:
        steps, rows, units, kept = node.shape
        launch, initial = Launch(work, "recurrence"), node.operands[0]
        if not stages:
            hook = launch.hook("initial", Axis(rows), Axis(units))
            hook.returns(hook.vector([hook.read(initial, i).values[0] for i in _each(hook, kept)]))
        for stage in stages:
            name, weights = ("first", "second")[stage], node.operands[1 + stage]
            gates = Axis(weights.shape[-1], lanes=pinned(weights.shape[-1]))
            launch.reader(f"{name}_weights", weights, Axis(rows), Axis(units), Axis(units), gates)
            hook = launch.hook(f"{name}_stage", Axis(steps, part=part), Axis(rows), Axis(units))
            self._define_stage(hook, node, stage)
        launch.dispatch(
            rows * groups_per_row,
            constants={
                "THREADS": group.width * group.slices,
                "SLICES": group.slices,
                "STATE_SIZE": self.state_size,
                "CHUNK": _CHUNK,
                "RUNS_FIRST": 0 in stages,
                "RUNS_SECOND": 1 in stages,
            },
            push={
                "rows": rows,
                "units": units,
                "groups_per_row": groups_per_row,
                "steps": part.size,
                "first_side": (part.start * len(self.stages) + min(stages, default=0)) % 2,
            },
            buffers={"states": states},
            flops=2 * part.size * self._products(node, stages),
        )

    def _define_stage(self, hook: Hook, node: Node, stage: int) -> None:
        body = hook.body
        products, state = (
            [Scalar(body, body.emit("extract", hook.argument(vector), detail=i)) for i in range(4)]
            for vector in (3, 4)
        )
        views = node.operands[1 + len(self.stages) :]
        terms = [Scalar(body, hook.read(view).values[0]) for view in views]
        values = [scalar.value for scalar in self.stages[stage](products, terms, state)]
        if stage == len(self.stages) - 1:
            for value, index in zip(values, _each(hook, node.shape[3]), strict=True):
                hook.finish([value], index)
        hook.returns(hook.vector(values))


def _each(hook: Hook, count: int) -> list[Index]:
    """The indices along one more axis than the hook has."""
    return [Index(i).plus(hook.index, times=count) for i in range(count)]
