"""Quantization with a scale and a zero point for each channel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import sub

from .._base.layout import Layout, span_of

_HASHED_CHANNELS = 8


@dataclass(frozen=True, repr=False)
class ChannelQuantization:
    """At position `i` along `axis`, `q` stands for `scales[i] * (q - zero_points[i])`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int

    def __hash__(self) -> int:
        """Every call hashes the descriptions of its tensors, so most channels are left out."""
        return hash((self.scales[:_HASHED_CHANNELS], self.axis))

    def __repr__(self) -> str:
        if self == LOST_SCALES:
            return "<lost in a rearrangement>"
        return f"<{len(self.scales)} channels along axis {self.axis}>"

    def in_view(self, old: Layout, new: Layout) -> ChannelQuantization | None:
        """They are lost if the channels no longer lie along one axis. An empty view needs none."""
        if new.size == 0 or old.size == 0:
            return None
        if self == LOST_SCALES:
            return self
        modes, own = _modes(old, self.axis)
        first = _coordinates(modes, new.offset - old.offset)
        steps = {
            axis: [*map(sub, _coordinates(modes, new.offset + stride - old.offset), first)]
            for axis, stride in enumerate(new.strides)
            if new.shape[axis] > 1
        }
        for mode, (size, _) in enumerate(modes):
            reach = span_of(first[mode], ((new.shape[a], step[mode]) for a, step in steps.items()))
            if reach.start < 0 or reach.stop > size:  # a step carries over into another mode
                return LOST_SCALES
        match [(axis, step[own]) for axis, step in steps.items() if step[own]]:
            case []:
                return self._of_channels(first[own], step=1, count=1, axis=0)
            case [(axis, step)]:
                return self._of_channels(first[own], step, new.shape[axis], axis)
        return LOST_SCALES

    def taken(self, channels: Sequence[int], axis: int) -> ChannelQuantization:
        scales = tuple(self.scales[i] for i in channels)
        zero_points = tuple(self.zero_points[i] for i in channels)
        return ChannelQuantization(scales, zero_points, axis)

    def _of_channels(self, first: int, step: int, count: int, axis: int) -> ChannelQuantization:
        scales, zero_points = self.scales[first::step], self.zero_points[first::step]
        return ChannelQuantization(scales[:count], zero_points[:count], axis)


LOST_SCALES = ChannelQuantization((), (), 0)
"""Of integers whose scales could not follow them. Layers refuse these, unlike plain integers."""


def _modes(layout: Layout, channel_axis: int) -> tuple[list[tuple[int, int]], int]:
    """Sizes and strides, the widest first, and which are the channels'. The others are merged."""
    modes: list[tuple[int, int]] = []
    own = -1
    for axis in sorted(range(len(layout.shape)), key=lambda axis: -abs(layout.strides[axis])):
        size, stride = layout.shape[axis], layout.strides[axis]
        if axis == channel_axis:
            own = len(modes)
        elif size == 1 or stride == 0:
            continue
        elif own != len(modes) - 1 and modes[-1][1] == size * stride:
            size *= modes.pop()[0]
        modes.append((size, stride))
    return modes, own


def _coordinates(modes: list[tuple[int, int]], distance: int) -> list[int]:
    """Of the element that lies this far from the first."""
    distance -= span_of(0, modes).start
    found = []
    for size, stride in modes:
        count, distance = divmod(distance, abs(stride))
        found.append(count if stride > 0 else size - 1 - count)
    return found
