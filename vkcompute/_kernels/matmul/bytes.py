"""Exact products of 8-bit integers: `matmul_bytes.comp` and `matmul_matrix_bytes.comp`.

The kernels take signed bytes that are packed along K. The hooks bring any operand into that form.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..._base.dtypes import int8, uint8
from ..._base.integers import ceil_divide, round_up
from ..._base.sizes import is_tracked
from ..._hooks.cursor import VECTOR_BYTES, Axis
from ..._hooks.hook import Hook
from ..._hooks.index import Index, row_major
from ..._hooks.lanes import Lanes
from ..._hooks.launch import Launch, reads_vectors
from ..._hooks.primitive import Primitive
from ..._hooks.work import Work
from ..._nodes.node import Node, View
from ..map import launch_map
from . import tiled, tiles
from .problem import Part, Problem, transposed

MOST_TERMS = 2 * tiles.LONGEST_SPLIT
"""In one sum, as K is never split."""

_WORD_BYTES = 4
_SIGN_BITS = 0x80808080
# An operand that lies across K is read a byte at a time, so a copy pays much sooner.
_TRANSPOSE_FROM_FLOPS = 1 << 25
_SLOWNESS = 4  # beside floats, on a GPU that has no instruction for dot products of bytes


@dataclass(frozen=True)
class ByteMatmul(Primitive):
    """(..., M, K) times (..., K, N) in int32, each int8 or uint8 and less its zero points.

    After A and B come their int32 zero points, (..., M) and (..., N), which count 128 less for
    uint8. A last operand, if there is one, is like A and is joined to it by a bitwise or.
    """

    has_zero_points: tuple[bool, bool]
    """False where they are known to be zero, which saves adding up the other operand."""

    @property
    def name(self) -> str:
        return "matmul"

    def rereads(self, node: Node, operand: int) -> bool:
        return operand < 2

    def plan(self, work: Work, node: Node) -> None:
        a_view, b_view, a_zero, b_zero, *filling = node.operands
        problem = Problem.of(work, a_view, b_view)
        sizes = (problem.batches, problem.a.width, problem.b.width, problem.depth)
        choice = tiles.choose_for_bytes(work.info, work.compute_units, sizes)
        a = _Factor((a_view, *filling), problem.a.width, problem.depth, a_zero)
        b = _Factor((transposed(b_view),), problem.b.width, problem.depth, b_zero)
        a = _with_wide_loads(work, problem, a, problem.a.along_k, b.width, choice)
        b = _with_wide_loads(work, problem, b, problem.b.along_k, a.width, choice)
        problem.in_parts(
            work, lambda part: self._launch(work, problem, a, b, choice, part), tiled.PART_MULTIPLE
        )

    def _launch(
        self, work: Work, problem: Problem, a: _Factor, b: _Factor, choice: tiles.Choice, part: Part
    ) -> None:
        launch = Launch(work, "matmul_matrix_bytes" if choice.matrix_shape else "matmul_bytes")
        batches = Axis(problem.batches, part=part.batches)
        for name, factor, lines in [("a", a, part.rows), ("b", b, part.columns)]:
            axes = (batches, Axis(factor.width, part=lines))
            count = choice.lanes * choice.element_bytes
            is_whole = factor.depth % count == 0 and factor.loads_at_once(work, axes[0].size, count)
            define = _define_read_and_mask if is_whole else _define_read
            define(launch, f"read_{name}", factor, axes, choice)
            hook = launch.hook(f"read_{name}_zero_point", *axes)
            hook.returns(hook.read(factor.zero_points).values[0])
        size = choice.element_bytes
        depths = [ceil_divide(factor.depth, size) for factor in (a, b)]
        constants = tiled.tile_constants(work, choice, (True, True), depths) | {
            "A_HAS_ZERO_POINT": self.has_zero_points[0],
            "B_HAS_ZERO_POINT": self.has_zero_points[1],
        }
        if choice.matrix_shape:
            constants |= {"LANES": choice.lanes, "MATRIX_TERMS": choice.matrix_shape[2] * size}
        push = {"depth": ceil_divide(problem.depth, size), "terms": problem.depth}
        results = tiled.results_of(work, problem, choice, part, push["depth"])
        tiled.dispatch_tiles(launch, results, choice, part, constants, push, slowness=_SLOWNESS)


class _Factor(NamedTuple):
    views: tuple[View, ...]
    """(..., width, depth), to be joined by a bitwise or."""
    width: int
    depth: int
    zero_points: View

    def signed(self, hook: Hook, index: Index | None = None) -> Lanes:
        body = hook.body
        words, *others = (hook.read(view, index).words for view in self.views)
        for other in others:
            words = [body.emit("bit_or", *pair) for pair in zip(words, other, strict=True)]
        if self.views[0].dtype == uint8:
            words = [body.call("op_bitwise_xor", word, body.literal(_SIGN_BITS)) for word in words]
        return Lanes(body, int8, hook.lanes, words=words)

    def loads_at_once(self, work: Work, batches: int, count: int) -> bool:
        axes = (Axis(batches), Axis(self.width), Axis(self.depth, count))
        return reads_vectors(work, self.views[0], *axes)


def _define_read_and_mask(
    launch: Launch, name: str, factor: _Factor, axes: tuple[Axis, Axis], choice: tiles.Choice
) -> None:
    """A vector is loaded as it is stored, and one word says how to make it signed."""

    def hook_at_vector(name: str) -> Hook:
        body, along_k = launch.body(name), Axis(factor.depth, choice.lanes * choice.element_bytes)
        batch, line, element = (body.emit("argument", detail=i) for i in range(3))
        k = body.emit("multiply", element, body.literal(choice.element_bytes))
        return Hook(launch.bindings, body, [*axes, along_k], [batch, line, k])

    stored, *filling = factor.views
    hook = hook_at_vector(name)
    hook.returns(hook.vector(hook.read(stored).words, "uvec4"))
    hook = hook_at_vector(f"{name}_mask")
    mask = hook.body.literal(_SIGN_BITS * (stored.dtype == uint8))
    for view in filling:  # a vector that one load gives is padding as a whole, or not at all
        mask = hook.body.call("op_bitwise_xor", mask, hook.read(view).words[0])
    hook.returns(mask)


def _define_read(
    launch: Launch, name: str, factor: _Factor, axes: tuple[Axis, Axis], choice: tiles.Choice
) -> None:
    """A signed vector comes from one load if it can, or else word by word."""
    body, depth, count = launch.body(name), factor.depth, choice.lanes * choice.element_bytes
    step = count if factor.loads_at_once(launch.work, axes[0].size, count) else _WORD_BYTES
    batch, line, element = (body.emit("argument", detail=i) for i in range(3))
    first = body.emit("multiply", element, body.literal(choice.element_bytes))
    words = []
    for offset in range(0, count, step):
        k, exists = body.emit("add", first, body.literal(offset)), None
        if offset and depth % count:
            exists = body.emit("less", k, body.number(depth))
            k = body.call("bits_or_zero", exists, k)
        hook = Hook(launch.bindings, body, [*axes, Axis(depth, step)], [batch, line, k])
        for word in factor.signed(hook).zeroed_unless(hook.in_range).words:
            words.append(word if exists is None else body.call("bits_or_zero", exists, word))
    hook.returns(hook.vector(words, "uvec4"))


def _with_wide_loads(
    work: Work, problem: Problem, factor: _Factor, along_k: bool, uses: int, choice: tiles.Choice
) -> _Factor:
    """The factor, or a signed copy along K that zeros pad to whole slices."""
    batches, width = problem.batches, factor.width
    flops = 2 * batches * width * uses * problem.depth

    def is_worth_it() -> bool:
        return tiled.repays_repacking(flops, uses) if along_k else flops >= _TRANSPOSE_FROM_FLOPS

    # Asking for the size is quicker, but of a tracked one it would make a guard for nothing.
    if not (is_tracked(flops) or is_worth_it()) or factor.loads_at_once(
        work, batches, VECTOR_BYTES
    ):
        return factor
    depth = round_up(factor.depth, choice.tile.depth * choice.element_bytes)
    shape, vectors = (batches, width, depth), depth // VECTOR_BYTES
    if math.prod(shape) > work.info.limits.binding_bytes or not is_worth_it():
        return factor
    copy = work.scratch(shape, int8)
    launch = Launch(work, "map")
    hook = launch.hook("compute", Axis(1), Axis(copy.size, VECTOR_BYTES))
    divide = hook.indexer.divmod
    rest, lane = divide(hook.index, VECTOR_BYTES)
    # Neighbouring threads read neighbouring bytes.
    rest, fast = divide(rest, vectors if along_k else width)
    batch, slow = divide(rest, width if along_k else vectors)
    line, vector = (slow, fast) if along_k else (fast, slow)
    place = [batch, line, lane.plus(vector, times=VECTOR_BYTES)]
    element, inside = hook.within(place, (batches, width, factor.depth))
    hook.store(copy, row_major(place, shape), factor.signed(hook, element).zeroed_unless(inside))
    launch_map(launch, 1, copy.size, VECTOR_BYTES)
    return factor._replace(views=(copy.whole(),), depth=depth)
