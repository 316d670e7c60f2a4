"""Planning depthwise convolution: `shaders/depthwise.comp`."""

from dataclasses import dataclass

from .._integers import ceil_divide
from .hook import Axis
from .nodes import Node, Primitive
from .work import LOOP_LIMIT, Work

_THREADS = 128
_LANES = 4
# A thread uses each weight for this many pixels, if that leaves enough threads to fill the device.
_PIXELS = 4
_THREADS_PER_UNIT = 1024
_MOST_UNROLLED_TAPS = 9

MOST_TAPS = LOOP_LIMIT // (2 * _PIXELS)


@dataclass(frozen=True)
class Depthwise(Primitive):
    """`sum(patches * weights, axis=1)` of (pixels, taps, channels) and (taps, channels)."""

    def rereads(self, node: Node, operand: int) -> bool:
        return True

    def plan(self, work: Work, node: Node) -> None:
        patches, weights = node.operands
        taps, channels = weights.shape
        lanes = _LANES if channels % _LANES == 0 else 1
        is_large = node.size // lanes >= _PIXELS * _THREADS_PER_UNIT * work.compute_units
        per_thread, threads = _PIXELS if is_large else 1, work.threads(_THREADS)

        def launch(part: range) -> None:
            pixels, columns = Axis(node.size // channels, part=part), Axis(channels, lanes)
            launch = work.launch("depthwise")
            launch.reader("read_patch", patches, pixels, Axis(taps), columns)
            launch.reader("read_weight", weights, Axis(taps), columns)
            launch.writer("write", pixels, columns)
            launch.dispatch(
                ceil_divide(ceil_divide(len(part), per_thread) * (channels // lanes), threads),
                constants={
                    "THREADS": threads,
                    "LANES": lanes,
                    "PIXELS": per_thread,
                    "UNROLLED_TAPS": taps if taps <= _MOST_UNROLLED_TAPS else 1,
                },
                push={"pixels": len(part), "taps": taps, "channels": channels},
                flops=2 * len(part) * taps * channels,
            )

        work.in_parts(node.size // channels, launch)
