"""The geometry that convolution and pooling share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from ... import nn
from ..._base.integers import ceil_divide
from .._graph import Array
from .registry import Call
from .shapes import padded

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Window:
    """How a kernel slides over the spatial axes."""

    kernel: Sizes
    strides: Sizes
    dilations: Sizes
    before: Sizes
    after: Sizes

    @classmethod
    def of(cls, op: Call, sizes: Sequence[int], kernel: Sequence[int]) -> Self:
        rank = len(sizes)
        strides, dilations = (
            tuple(op.get(name) or [1] * rank) for name in ("strides", "dilations")
        )
        pads = op.get("pads") or [0] * 2 * rank
        if op.get("auto_pad", "").startswith("SAME"):
            totals = [
                max((ceil_divide(size, stride) - 1) * stride + (taps - 1) * dilation + 1 - size, 0)
                for size, taps, stride, dilation in zip(
                    sizes, kernel, strides, dilations, strict=True
                )
            ]
            pads = shared_out(totals, op["auto_pad"])
        return cls(tuple(kernel), strides, dilations, tuple(pads[:rank]), tuple(pads[rank:]))

    @property
    def extents(self) -> Sizes:
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True))

    def counts(self, sizes: Sequence[int]) -> Sizes:
        """How many windows fit along each axis."""
        if min(*self.kernel, *self.strides, *self.dilations) < 1:
            raise ValueError("its window's sizes, strides and dilations must be positive")
        axes = zip(sizes, self.before, self.after, self.extents, self.strides, strict=True)
        counts = tuple((n + a + b - extent) // stride + 1 for n, a, b, extent, stride in axes)
        if any(count < 1 for count in counts):
            raise ValueError(f"its window of {self.extents} is larger than the padded image")
        return counts


def shared_out(totals: Sequence[int], auto_pad: str) -> list[int]:
    """The padding before each axis, and then after each. `SAME_UPPER` puts the odd one last."""
    small, large = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return small + large if auto_pad == "SAME_UPPER" else large + small


def spatially_padded(
    op: Call, x: Array, before: Sequence[int], after: Sequence[int], fill: float = 0
) -> Array:
    for axis, amounts in enumerate(zip(before, after, strict=True), 2):
        x = padded(op, x, axis, *amounts, fill)
    return x


def function_for(family: str, x: Array) -> Any:
    """Such as `nn.conv2d`, for the family "conv" and a batch of images."""
    if not 3 <= x.ndim <= 5:
        raise NotImplementedError(f"it takes 1 to 3 spatial axes: got {x.ndim - 2}")
    return getattr(nn, f"{family}{x.ndim - 2}d")
