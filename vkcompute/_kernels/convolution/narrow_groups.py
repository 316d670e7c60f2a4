"""Planning convolutions with few channels in a group: `shaders/convolution/narrow_groups.comp`."""

from dataclasses import dataclass

from ..._base.integers import ceil_divide
from ..._base.layout import Span
from ..._base.sizes import common_divisor
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import LOOP_LIMIT, Work
from ..._nodes.node import Node

_THREADS = 128
_LANES = 4
# A thread takes several pixels, as far as that leaves enough threads to fill the device.
MOST_PIXELS = 8
_THREADS_PER_UNIT = 256
_REGISTERS_PER_PIXEL = 20
_MOST_SHARING_TAPS = 7
_MOST_SOFTWARE_PIXELS = 3  # more take seconds to compile
_SLOWNESS = 4  # beside a matrix product, since it loads far more for each multiplication

# Beyond these, the tiles of a matrix product are faster.
_MOST_OUTPUTS = 16
_MOST_UNGROUPED_INPUTS = 4
# A driver may leave the loops over loads, lanes and pixels as they are.
_MOST_PRODUCTS = LOOP_LIMIT // (4 * MOST_PIXELS)
_MOST_BYTE_PRODUCTS = (1 << 24) // 255**2  # so that their sum is exact in float32


def are_narrow(groups: int, inputs: int, outputs: int, taps: int, itemsize: int) -> bool:
    """Whether the kernel suits groups of this many input and output channels."""
    return (
        (groups > 1 or inputs <= _MOST_UNGROUPED_INPUTS)
        and 0 < outputs <= _MOST_OUTPUTS
        and 0 < inputs * taps <= (_MOST_BYTE_PRODUCTS if itemsize == 1 else _MOST_PRODUCTS)
    )


@dataclass(frozen=True)
class NarrowGroups(Primitive):
    """Gives (batch, *counts, groups, outputs). The fields are those of the last spatial axis.

    The images are (pixels, rows, places, groups * inputs), with the places that the windows of a
    pixel and its next neighbours cover. The weights are (rows, taps, inputs, groups * outputs).
    """

    stride: int
    dilation: int
    widens: bool = False
    """The operands are a few steps from bytes, which are cheaper to read than a float32 copy."""

    @property
    def name(self) -> str:
        return "convolution"

    def rereads(self, node: Node, operand: int) -> bool:
        return not self.widens

    def plan(self, work: Work, node: Node) -> None:
        images, weights = node.operands
        rows, row_taps, inputs, channels = weights.shape
        line_length, outputs = node.shape[-3], node.shape[-1]
        is_depthwise = inputs == outputs == 1
        lanes = common_divisor(_LANES, channels if is_depthwise else outputs)
        input_lanes, threads = common_divisor(_LANES, inputs), work.threads(_THREADS)
        per_thread = _pixels_per_thread(work, node.size // lanes, line_length)
        blocks_in_line = ceil_divide(line_length, per_thread)
        shares_loads = self.dilation == 1 and self.stride < row_taps <= _MOST_SHARING_TAPS

        def first_pixel(block: int) -> int:
            return block // blocks_in_line * line_length + block % blocks_in_line * per_thread

        def launch(blocks: Span) -> None:
            part = Span(first_pixel(blocks.start), first_pixel(blocks.stop))
            pixels, columns = Axis(images.shape[0], part=part), Axis(channels, lanes)
            sources = Axis(images.shape[-1], lanes if is_depthwise else input_lanes)
            flops = 2 * part.size * weights.layout.size
            launch = Launch(work, "narrow_groups")
            launch.reader("read_image", images, pixels, *map(Axis, images.shape[1:3]), sources)
            launch.reader("read_weight", weights, *map(Axis, weights.shape[:3]), columns)
            launch.writer("write", pixels, columns)
            launch.dispatch(
                ceil_divide(blocks.size * (channels // lanes), threads),
                constants={
                    "THREADS": threads,
                    "LANES": lanes,
                    "INPUT_LANES": input_lanes,
                    "DEPTHWISE": is_depthwise,
                    "PIXELS": per_thread,
                    "TAPS": row_taps if shares_loads else 1,
                    "STEP": self.stride if shares_loads else 1,
                },
                push={
                    "blocks": blocks.size,
                    "skipped_blocks": blocks.start % blocks_in_line,
                    "line_length": line_length,
                    "rows": rows,
                    "row_taps": row_taps,
                    "dilation": self.dilation,
                    "load_spacing": 1 if shares_loads else self.stride,
                    "channels": channels,
                    "group_inputs": inputs,
                    "group_outputs": outputs,
                },
                flops=flops,
                spent_flops=_SLOWNESS * flops,
            )

        work.in_parts(images.shape[0] // line_length * blocks_in_line, launch)


def _pixels_per_thread(work: Work, vectors: int, line_length: int) -> int:
    """So that a line's blocks are of nearly one size."""
    most = _MOST_SOFTWARE_PIXELS if work.info.kind == "software" else MOST_PIXELS
    most = min(most, work.facts.registers // _REGISTERS_PER_PIXEL)
    wanted = min(max(vectors // (_THREADS_PER_UNIT * work.compute_units), 1), most)
    return ceil_divide(line_length, ceil_divide(line_length, wanted))
