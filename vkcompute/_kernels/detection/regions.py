"""Planning the pooling of regions of images: `shaders/detection/regions.comp`."""

import enum
from dataclasses import dataclass

from ..._base.errors import DeviceError
from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.layout import Span
from ..._base.sizes import pinned
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import LOOP_LIMIT, Work
from ..._nodes.node import Node

_THREADS = 256
# Samples that are about a pixel apart and near an image outnumber its pixels by less than this.
_MARGIN = 8


class Pooling(enum.IntEnum):
    MEAN = 0
    """Of bilinear samples."""
    LARGEST_PIXEL = 1
    """A sample is the pixel that it falls in."""
    LARGEST_TERM = 2
    """The largest of the four weighted pixels of any bilinear sample."""


@dataclass(frozen=True)
class PoolRegions(Primitive):
    """Pools each bin, to (regions, channels, rows, columns) or with the channels last.

    The operands are the images, and the bins as (regions, rows + columns, 4): for each row and
    column of bins its start, its size, its number of evenly spaced samples, and the image's number.
    """

    pooling: Pooling
    samples: int
    """The most along an axis of a bin. 0 if it has one for each pixel, rounded up."""
    channels_last: bool

    def rereads(self, node: Node, operand: int) -> bool:
        return True

    def plan(self, work: Work, node: Node) -> None:
        images, bins = node.operands
        _, channels, height, width = images.shape
        rows, columns = node.shape[1:3] if self.channels_last else node.shape[2:]
        most_rows, most_columns = (self.samples or size + _MARGIN for size in (height, width))
        threads, region_size = work.threads(_THREADS), channels * rows * columns
        team = pinned(next_power_of_two(ceil_divide(most_rows * most_columns, LOOP_LIMIT)))
        if team > threads:
            raise DeviceError(
                f"a bin may have {most_rows:,} x {most_columns:,} samples, but one workgroup takes "
                f"{threads * LOOP_LIMIT:,} on {work.info.name}"
            )

        def launch(part: Span) -> None:
            launch, regions = Launch(work, "regions"), Axis(bins.shape[0], part=part)
            launch.reader("bins", bins, regions, Axis(rows + columns), Axis(4, lanes=4))
            hook = launch.hook("pixel", *map(Axis, images.shape))
            hook.returns(hook.read(images).values[0])
            elements = Span(part.start * region_size, part.stop * region_size)
            hook = launch.hook("finish", Axis(node.size, part=elements))
            hook.finish([hook.argument(1)])
            launch.dispatch(
                ceil_divide(elements.size, threads // team),
                constants={
                    "THREADS": threads,
                    "SHUFFLE_WIDTH": 1,
                    "TEAM": team,
                    "POOLING": int(self.pooling),
                    "CHANNELS_LAST": self.channels_last,
                },
                push={
                    "outputs": elements.size,
                    "channels": channels,
                    "height": height,
                    "width": width,
                    "bin_rows": rows,
                    "bin_columns": columns,
                    "most_rows": most_rows,
                    "most_columns": most_columns,
                },
            )

        work.in_parts(bins.shape[0], launch)
