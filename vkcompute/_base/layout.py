"""Where a tensor's elements lie in its storage."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, SupportsIndex

from .integers import ceil_divide
from .sizes import Tracked, as_index

MAX_RANK = 64  # as in NumPy
Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Iterable[SupportsIndex]


def as_integers(given: ShapeLike) -> tuple[int, ...]:
    """From one integer or several, of any type."""
    is_sequence = isinstance(given, Iterable) and getattr(given, "ndim", 1) > 0
    return tuple(map(as_index, given if is_sequence else [given]))  # type: ignore[arg-type]


@dataclass(frozen=True, slots=True)
class Span:
    """A `range` with a step of 1, whose ends may be tracked."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


def sliced(size: int, selection: slice) -> tuple[int, int, int]:
    """The first position that a slice takes from an axis, how many it takes, and its step."""
    start, stop = selection.start, selection.stop
    if Tracked not in (type(size), type(start), type(stop)):
        chosen = range(size)[selection]
        return chosen.start, len(chosen), chosen.step
    step = slice(None, None, selection.step).indices(0)[2]
    least, most = (0, size) if step > 0 else (-1, size - 1)

    def end(given: int | None, default: int) -> int:
        if given is None:
            return default
        given = as_index(given)
        return max(given + size, least) if given < 0 else min(given, most)

    start, stop = end(start, least if step > 0 else most), end(stop, most if step > 0 else least)
    return start, max(ceil_divide(stop - start, step), 0), step


def span_of(offset: int, modes: Iterable[tuple[int, int]]) -> Span:
    """The positions from the lowest to the highest that these sizes and strides reach."""
    low = high = offset
    for size, stride in modes:
        if stride < 0:
            low += (size - 1) * stride
        else:
            high += (size - 1) * stride
    return Span(low, high + 1)


def as_shape(shape: ShapeLike) -> Shape:
    sizes = as_integers(shape)
    if any(size < 0 for size in sizes):
        raise ValueError(f"negative dimensions are not allowed: got shape {sizes}")
    return sizes


def check_rank(shape: Shape) -> None:
    if len(shape) > MAX_RANK:
        raise ValueError(f"a tensor has at most {MAX_RANK} dimensions: got shape {shape}")


def broadcast_shapes(*shapes: Shape) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if size != 1 and result[axis] not in (1, size):
                listing = " ".join(map(str, shapes))
                raise ValueError(f"operands could not be broadcast together with shapes {listing}")
            result[axis] = result[axis] if size == 1 else size
    return tuple(result)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    added = len(target) - len(shape)
    return added >= 0 and all(n in (1, m) for n, m in zip(shape, target[added:], strict=True))


class Layout(NamedTuple):
    """Strides and offset count elements. Strides may be zero or negative."""

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @staticmethod
    def contiguous(shape: Shape, padding: int = 0) -> Layout:
        """Row-major, with `padding` spare elements after each row."""
        strides, step = [], 1
        for size in reversed(shape):
            strides.append(step)
            step, padding = step * max(size + padding, 1), 0
        return Layout(shape, tuple(reversed(strides)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def modes(self) -> tuple[tuple[int, int], ...]:
        """Sizes and strides, outermost first, with all axes merged that can be."""
        modes: list[tuple[int, int]] = []
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size == 1:
                continue
            if modes and modes[-1][1] == size * stride:
                size *= modes.pop()[0]
            modes.append((size, stride))
        return tuple(modes)

    @property
    def distinct_size(self) -> int:
        """The size without the repeats of broadcasting."""
        return math.prod(size for size, stride in self.modes if stride)

    @property
    def is_contiguous(self) -> bool:
        return self.modes in ((), ((self.size, 1),)) or self.size == 0

    @property
    def repeats_elements(self) -> bool:
        return self.size > 0 and any(stride == 0 for _, stride in self.modes)

    @property
    def span(self) -> Span:
        """From the lowest position that is used to the highest."""
        return span_of(self.offset, self.modes) if self.size else Span(0, 0)

    @property
    def memory_order(self) -> tuple[int, ...]:
        """The axes from slowest to fastest. Those that never move keep their places."""
        axes = range(len(self.shape))
        moving = [axis for axis in axes if self.shape[axis] > 1 and self.strides[axis]]
        ordered = iter(sorted(moving, key=lambda axis: -abs(self.strides[axis])))
        return tuple(next(ordered) if axis in moving else axis for axis in axes)

    def position(self, element: int) -> int:
        """Where the element with this row-major number lies."""
        position = self.offset
        for size, stride in reversed(self.modes):
            element, coordinate = divmod(element, size)
            position += coordinate * stride
        return position

    def permute(self, axes: Sequence[int]) -> Layout:
        shape, strides, offset = self
        return Layout(tuple(shape[a] for a in axes), tuple(strides[a] for a in axes), offset)

    def broadcast_to(self, shape: Shape) -> Layout:
        if not broadcasts_to(self.shape, shape):
            raise ValueError(f"cannot broadcast shape {self.shape} to {shape}")
        added = len(shape) - len(self.shape)
        kept = (0 if size == 1 else s for size, s in zip(self.shape, self.strides, strict=True))
        return Layout(shape, (0,) * added + tuple(kept), self.offset)

    def slice_axis(self, axis: int, selection: slice) -> Layout:
        first, count, step = sliced(self.shape[axis], selection)
        shape, strides = list(self.shape), list(self.strides)
        offset = self.offset + (first * strides[axis] if count else 0)
        shape[axis] = count
        strides[axis] *= step if step != 1 and count > 1 else 1
        return Layout(tuple(shape), tuple(strides), offset)

    def reshape(self, shape: Shape) -> Layout | None:
        """The same elements in another shape of equal size, if strides can describe that."""
        if self.size == 0:
            return Layout.contiguous(shape)
        modes, strides = list(self.modes), []
        left, step = 1, 1  # what remains of the mode that is being cut into axes
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, step = modes.pop()
            if left % size:
                return None
            strides.append(step)
            left, step = left // size, step * size
        return Layout(shape, tuple(reversed(strides)), self.offset)
