"""Sliding windows, which convolution and pooling are made of. They take no memory."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._base.integers import ceil_divide
from .._base.layout import Shape
from .._base.sizes import as_index
from .._hooks.index import INDEX_LIMIT
from .._tensor.tensor import Tensor
from .._tracing import record

Sizes = int | Sequence[int]
"""One number for all spatial axes, or one for each."""

_LONGEST_TABLE = 1 << 27


class Slide(NamedTuple):
    """How a window moves along one axis, and how much padding there is at each end."""

    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def count(self, length: int, ceil_mode: bool = False) -> int:
        """How many windows fit. With `ceil_mode` one may overhang, if it starts in the input."""
        room = self.before + length + self.after - self.reach
        if not ceil_mode:
            return room // self.stride + 1
        last = ceil_divide(room, self.stride)
        return last + (last * self.stride < self.before + length)


def each_axis(function: str, name: str, value: Any, rank: int) -> list[Any]:
    if isinstance(value, Tensor):
        raise TypeError(f"{function}: {name} must be a number or a tuple, not a tensor or an array")
    items = list(value) if isinstance(value, Iterable) else [value]
    if len(items) not in (1, rank):
        raise ValueError(f"{function}: {name} must be one number or {rank}: got {value}")
    return items * (rank // len(items))


def sizes(function: str, name: str, value: Any, rank: int, least: int = 1) -> Shape:
    """An argument as one integer for each spatial axis."""
    items = each_axis(function, name, value, rank)
    try:
        numbers = tuple(map(as_index, items))
    except TypeError:
        raise TypeError(f"{function}: {name} must be whole numbers: got {value}") from None
    if any(number < least for number in numbers):
        raise ValueError(f"{function}: {name} must be at least {least}: got {value}")
    return numbers


def output_sizes(function: str, value: Any, rank: int, least: int = 1) -> Shape:
    """`sizes`, for a function that lists on the host where each output along an axis comes from."""
    counts = sizes(function, "the output's size", value, rank, least)
    if any(count > _LONGEST_TABLE for count in counts):
        raise ValueError(f"{function}: an axis of the output is limited to 2**27: got {counts}")
    return counts


def check_spatial_rank(function: str, x: Tensor, rank: int) -> None:
    if x.ndim not in (rank + 1, rank + 2):
        raise ValueError(
            f"{function} takes an input of {rank + 2} dimensions, or {rank + 1} without the "
            f"batch: got shape {x.shape}"
        )


def window_counts(
    function: str, lengths: Shape, slides: Sequence[Slide], ceil_mode: bool = False
) -> Shape:
    """The output's size along each spatial axis."""
    counts = tuple(s.count(n, ceil_mode) for s, n in zip(slides, lengths, strict=True))
    padded = tuple(s.before + n + s.after for s, n in zip(slides, lengths, strict=True))
    if any(count < 1 for count in counts):
        raise ValueError(
            f"{function}: a window that spans {tuple(slide.reach for slide in slides)} does not "
            f"fit in the padded input, of size {padded}"
        )
    if any(length >= INDEX_LIMIT for length in padded):
        raise ValueError(f"{function}: a padded axis must be shorter than 2**31: got {padded}")
    return counts


def windows(x: Tensor, slides: Sequence[Slide], counts: Shape) -> Tensor:
    """(batch, *lengths, channels) as (batch, *counts, *window, channels). Padding is zero."""
    rank = len(slides)
    shape = (x.shape[0], *counts, *(slide.size for slide in slides), x.shape[-1])
    indices = [record.axis_coordinates(shape, 0)]
    for axis, slide in enumerate(slides, 1):
        steps = [0] * len(shape)
        steps[axis], steps[axis + rank] = slide.stride, slide.dilation
        indices.append(record.coordinates(shape, steps, -slide.before))
    return record.gather(x, [*indices, record.axis_coordinates(shape, len(shape) - 1)])
