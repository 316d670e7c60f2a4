"""An operand of a product whose words of codes the kernel loads itself, to unpack them later.

Any hook can compute a `Dequantize`, element by element. This is quicker, where the layout allows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..._base.dtypes import DType, uint8
from ..._base.layout import Layout
from ..._base.sizes import common_divisor
from ..._hooks.body import Body, Value
from ..._hooks.cursor import VECTOR_BYTES, Axis
from ..._hooks.hook import Hook
from ..._hooks.index import Index
from ..._hooks.lanes import Lanes
from ..._hooks.launch import Launch
from ..._hooks.work import Work
from ..._nodes.node import View
from ..._nodes.operations import Dequantize, Unpack

_LONGEST_CHUNK = 32


class Packing(NamedTuple):
    bits: int
    chunk: int
    """This many neighbouring codes are whole words of one load, and share their parameters."""
    scale_dtype: DType

    @property
    def codes_per_word(self) -> int:
        return 32 // self.bits


def packing_of(view: View) -> Packing | None:
    """Of a view of (..., width, K), if it is one of packed codes that run along K."""
    if not isinstance(view.node.operation, Dequantize):
        return None
    codes, scales, zero_points = view.node.operands
    unpack = codes.node.operation
    *outer_strides, stride = view.layout.strides
    if not (isinstance(unpack, Unpack) and codes.is_whole and stride == 1):
        return None
    runs = [_run(scales), _run(zero_points)]
    steps = [s for n, s in zip(view.shape, outer_strides, strict=False) if n > 1]
    longest = min(_LONGEST_CHUNK, 8 * VECTOR_BYTES // unpack.bits)
    chunk = common_divisor(longest, view.shape[-1], view.layout.offset, *steps, *runs)
    is_whole_words = chunk * unpack.bits >= 32
    if not is_whole_words or zero_points.dtype != uint8:
        return None
    return Packing(unpack.bits, chunk, scales.dtype)


def _run(parameter: View) -> int:
    """How many neighbours share one value."""
    size, stride = (parameter.layout.modes or [(1, 0)])[-1]
    return 1 if stride else size


class PackedMatrix(NamedTuple):
    """Its hooks take a batch, a row and the k at which a chunk starts."""

    view: View
    packing: Packing

    @staticmethod
    def of(work: Work, view: View) -> PackedMatrix | None:
        packing = packing_of(view)
        if packing and work.computes(view.node) and work.computes(view.node.operands[0].node):
            return PackedMatrix(view, packing)
        return None

    def define_chunk_reads(self, launch: Launch, number: int, axes: Sequence[Axis]) -> None:
        """As `matvec_packed.comp` declares them."""
        hook, words = self._words(launch, launch.body(f"read_codes_{number}"), axes)
        hook.returns(hook.vector(words, "uvec4"))
        hook, bits = self._parameters(launch, launch.body(f"read_scale_and_zero_{number}"), axes)
        hook.returns(hook.vector(bits, "uvec2"))
        hook = launch.hook("decode_scale")
        hook.returns(self._scale(hook.body, hook.argument(0)))

    def define_tile_reads(self, launch: Launch, axes: Sequence[Axis], lanes: int) -> None:
        """`read_b` and `unpack_b` of `matmul_units.glsl`, for chunks of `lanes` codes."""
        packing, body = self.packing._replace(chunk=lanes), launch.body("read_b")
        fetched = self._replace(packing=packing)
        hook, parameters = fetched._parameters(launch, body, axes)
        hook.returns(hook.vector([*parameters, *fetched._words(launch, body, axes)[1]], "uvec4"))

        hook = launch.hook("unpack_b")
        body = hook.body
        scale, zero_point, *words = (
            body.emit("extract", hook.argument(0), detail=part) for part in range(4)
        )
        shared = (body.literal(packing.bits), self._scale(body, scale), zero_point)
        places = (divmod(lane, packing.codes_per_word) for lane in range(lanes))
        values = [
            body.call("dequantize_field", words[word], body.literal(place), *shared)
            for word, place in places
        ]
        halves = Lanes(body, self.view.dtype, lanes, results=values)
        hook.returns(hook.vector(halves.words, "uvec4"))

    def _scale(self, body: Body, bits: Value) -> Value:
        return Lanes(body, self.packing.scale_dtype, 1, bits=[bits]).values[0]

    def _words(self, launch: Launch, body: Body, axes: Sequence[Axis]) -> tuple[Hook, list[Value]]:
        unit = self.packing.codes_per_word
        hook, word = self._in_units(launch, body, axes, unit, self.packing.chunk // unit)
        (words,) = self.view.node.operands[0].node.operands
        return hook, [*hook.read(words, word).bits]

    def _parameters(
        self, launch: Launch, body: Body, axes: Sequence[Axis]
    ) -> tuple[Hook, list[Value]]:
        hook, chunk = self._in_units(launch, body, axes, self.packing.chunk, 1)
        element = Index().plus(chunk, times=self.packing.chunk)
        return hook, [hook.read(view, element).bits[0] for view in self.view.node.operands[1:]]

    def _in_units(
        self, launch: Launch, body: Body, axes: Sequence[Axis], unit: int, lanes: int
    ) -> tuple[Hook, Index]:
        """A hook whose last axis counts runs of `unit` codes, and its run's number among all."""
        (*shape, depth), (*strides, _), offset = self.view.layout
        layout = Layout((*shape, depth // unit), (*(s // unit for s in strides), 1), offset // unit)
        batch, row, k = (body.emit("argument", detail=position) for position in range(3))
        run = body.emit("shift_right", k, body.literal(int(math.log2(unit))))
        hook = Hook(launch.bindings, body, [*axes, Axis(depth // unit, lanes)], [batch, row, run])
        return hook, hook.indexer.locate(layout, hook.index)
