"""An operand of a product whose words of codes the kernel loads itself, to unpack them later.

Any hook can compute a `Dequantize`, element by element. This is quicker, where the layout allows.
"""

from __future__ import annotations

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
from .problem import tile_vector

_LONGEST_CHUNK = 32


class Packing(NamedTuple):
    bits: int
    chunk: int
    """This many neighbouring codes are whole words of one load, and share their parameters."""
    scale_dtype: DType


def packing_of(view: View) -> Packing | None:
    """Of a view of (..., width, K), if it is one of packed codes that run along K."""
    if not isinstance(view.node.operation, Dequantize):
        return None
    codes, zero_points, scales = view.node.operands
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
        chunk = self.packing.chunk
        hook, words = self._words(launch, launch.body(f"read_codes_{number}"), axes, chunk)
        hook.returns(hook.vector(words, "uvec4"))
        hook, bits = self._parameters(launch, launch.body(f"read_parameters_{number}"), axes)
        hook.returns(hook.vector(bits, "uvec2"))
        hook = launch.hook("decode_scale")
        hook.returns(self._scale(hook.body, hook.argument(0)))
        hook = launch.hook("hidden_zero")
        hook.returns(hook.body.number(0))

    def define_tile_reads(self, launch: Launch, axes: Sequence[Axis], lanes: int) -> None:
        """`read_packed_b` and `unpack_b` of `matmul.glsl`, for `lanes` codes at a time."""
        bits, body = self.packing.bits, launch.body("read_packed_b")
        hook, parameters = self._parameters(launch, body, axes)
        words = self._words(launch, body, axes, lanes)[1]
        is_part_of_a_word = lanes < self._codes_per_element
        if is_part_of_a_word:  # then its place comes with it
            place = body.emit("bit_and", hook.argument(2), body.literal(32 // bits - 1))
            words.append(body.emit("multiply", place, body.literal(bits)))
        hook.returns(hook.vector([*parameters, *words], "uvec4"))

        hook = launch.hook("unpack_b")
        body = hook.body
        zero_point, scale, *words = (
            body.emit("extract", hook.argument(0), detail=part) for part in range(4)
        )
        if is_part_of_a_word:
            words = [body.emit("shift_right", *words)]
        shared = (body.literal(bits), zero_point, self._scale(body, scale), body.number(0))
        values = [
            body.call("dequantize_field", words[word], body.literal(place), *shared)
            for word, place in (divmod(lane, 32 // bits) for lane in range(lanes))
        ]
        rounded = Lanes(body, self.view.dtype, lanes, results=values)
        hook.returns(tile_vector(hook, rounded))

    @property
    def _stored(self) -> View:
        """The words or bytes that hold the codes."""
        return self.view.node.operands[0].node.operands[0]

    @property
    def _codes_per_element(self) -> int:
        return 8 * self._stored.dtype.itemsize // self.packing.bits

    def _scale(self, body: Body, bits: Value) -> Value:
        return Lanes(body, self.packing.scale_dtype, 1, bits=[bits]).values[0]

    def _words(
        self, launch: Launch, body: Body, axes: Sequence[Axis], codes: int
    ) -> tuple[Hook, list[Value]]:
        unit = self._codes_per_element
        hook, element = self._in_units(launch, body, axes, unit, max(codes // unit, 1))
        return hook, [*hook.read(self._stored, element).words]

    def _parameters(
        self, launch: Launch, body: Body, axes: Sequence[Axis]
    ) -> tuple[Hook, list[Value]]:
        """The bits of the zero point and of the scale."""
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
        run = body.emit("shift_right", k, body.literal(unit.bit_length() - 1))
        hook = Hook(launch.bindings, body, [*axes, Axis(depth // unit, lanes)], [batch, row, run])
        return hook, hook.indexer.locate(layout, hook.index)
