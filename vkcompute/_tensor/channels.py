"""Quantization with a scale and a zero point for each channel."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._base.layout import Layout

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
        return f"<{len(self.scales)} channels along axis {self.axis}>"

    def in_view(self, old: Layout, new: Layout) -> ChannelQuantization | None:
        """It follows its axis when axes are reordered, added or broadcast. Other views lose it."""
        before, after = ([*zip(x.shape, x.strides, strict=True)] for x in (old, new))
        moving = [sorted(a for a in axes if a[0] > 1 and a[1]) for axes in (before, after)]
        channels = before[self.axis]
        if old.offset != new.offset or moving[0] != moving[1] or after.count(channels) != 1:
            return None
        return replace(self, axis=after.index(channels))
