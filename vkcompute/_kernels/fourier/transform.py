"""Planning Fourier transforms: `shaders/fourier/fourier.comp`.

A length that does not fit in one group takes several passes. They are to memory what the shader's
stages are to shared memory: each joins transforms of `done` points into longer ones.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base.dtypes import complex64
from ..._base.integers import ceil_divide
from ..._base.layout import Span
from ..._hooks.body import Value
from ..._hooks.cursor import Axis
from ..._hooks.hook import Hook
from ..._hooks.index import Index, row_major
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import Work
from ..._nodes.node import Node, View
from .factors import balanced_factors
from .groups import choose_group, most_points

_FEWEST_ROWS_ACROSS = 4  # 32 bytes, the least that memory delivers


@dataclass(frozen=True)
class Fourier(Primitive):
    """The transform along an axis whose length `is_smooth`, times `scale`.

    The result may be shorter on that axis. Then it has the lowest frequencies.
    """

    axis: int
    length: int
    is_inverse: bool
    scale: float
    scratch_bindings = 1

    @property
    def name(self) -> str:
        return "fft"

    def plan(self, work: Work, node: Node) -> None:
        outer, inner = math.prod(node.shape[: self.axis]), math.prod(node.shape[self.axis + 1 :])
        longest = most_points(work)
        if self.length > longest or inner >= _FEWEST_ROWS_ACROSS:
            longest //= _FEWEST_ROWS_ACROSS
        lengths = balanced_factors(self.length, longest)

        def plan(part: Span) -> None:
            source, done = node.operands[0], 1
            for length in lengths:
                step = _Pass(self, Axis(outer, part=part), length, done, inner)
                done *= length
                scratch = None
                if done < self.length:
                    scratch = work.scratch((part.size, self.length, inner), complex64)
                step.dispatch(work, source, scratch or node)
                source = (scratch or node).whole()

        work.in_parts(outer, plan)


class _Pass(NamedTuple):
    """From (outer, column, later, done, inner) to (outer, later, column, done, inner).

    The shader's rows are all of those axes but `column`.
    """

    transform: Fourier
    outer: Axis
    length: int
    done: int
    inner: int

    @property
    def _later(self) -> int:
        return self.transform.length // (self.length * self.done)

    @property
    def _side_by_side(self) -> int:
        return self._later * self.done * self.inner

    @property
    def _rows(self) -> int:
        return self.outer.covered.size * self._side_by_side

    def dispatch(self, work: Work, source: View, target: Node) -> None:
        launch = Launch(work, "fourier")
        self._define_read(launch, source)
        self._define_write(launch, target)
        reads_across, writes_across = self._side_by_side > 1, self.done * self.inner > 1
        group = choose_group(work, self.length, reads_across)
        launch.dispatch(
            ceil_divide(self._rows, group.rows),
            {**group.constants, "READS_ACROSS": reads_across, "WRITES_ACROSS": writes_across},
            {"rows": self._rows},
            flops=5 * self._rows * self.length * self.length.bit_length(),
        )

    def _hook(self, launch: Launch, name: str) -> tuple[Hook, list[Index]]:
        """With its coordinates: outer, later, column, done and inner."""
        hook = launch.hook(name, Axis(self._rows), Axis(self.length))
        row, column = hook.coordinates
        row, inner = hook.indexer.divmod(row, self.inner)
        row, done = hook.indexer.divmod(row, self.done)
        outer, later = hook.indexer.divmod(row, self._later)
        return hook, [outer, later, column, done, inner]

    def _swapped_if_inverse(self, hook: Hook, value: Value) -> Value:
        is_inverse = hook.body.scalar("is_inverse", int(self.transform.is_inverse))
        return hook.body.call("swapped_if", is_inverse, value)

    def _define_read(self, launch: Launch, source: View) -> None:
        hook, (outer, later, column, done, inner) = self._hook(launch, "read")
        body, is_first = hook.body, self.done == 1
        index = row_major(
            [outer.shifted(self.outer.covered.start * is_first), column, later, done, inner],
            [self.outer.size, self.length, self._later, self.done, self.inner],
        )
        (value,) = hook.read(source, index).values
        if is_first:
            hook.returns(self._swapped_if_inverse(hook, value))
        else:
            turns = body.emit("multiply", *(hook.indexer.value(i, 0) for i in (column, done)))
            hook.returns(body.call("twiddled", value, turns, body.literal(self.length * self.done)))

    def _define_write(self, launch: Launch, target: Node) -> None:
        hook, (outer, later, column, done, inner) = self._hook(launch, "write")
        body, value = hook.body, hook.argument(2)
        place = row_major([later, column, done], [self._later, self.length, self.done])
        if self._later > 1:
            index = row_major([outer, place, inner], target.shape)
            hook.store(target, index, hook.results(complex64, [value]))
            return
        bits = int(np.float32(self.transform.scale).view(np.uint32))
        scale = body.emit("bitcast", body.scalar("scale", bits), detail="float")
        value = body.call("scaled_by", self._swapped_if_inverse(hook, value), scale)
        kept = target.shape[self.transform.axis]
        place, (is_kept,) = hook.within([place], [kept])
        coordinates = list(map(partial(hook.indexer.value, lane=0), (outer, place, inner)))
        axes = [self.outer, Axis(kept), Axis(self.inner)]
        Hook(launch.bindings, body, axes, coordinates, is_wanted=is_kept).finish([value])
