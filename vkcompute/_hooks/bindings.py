"""The buffers that the hooks of one dispatch reach."""

from dataclasses import dataclass

from .._base.sizes import larger, pinned, smaller
from .._nodes.node import Node
from .._runtime.interface import ALIGNMENT
from .index import INDEX_LIMIT, Index
from .work import Work


@dataclass
class Window:
    """The part of a buffer that one binding reaches."""

    slot: int
    start: int
    reads: bool = False
    writes: bool = False
    traffic: int = 0


class Bindings:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.windows: list[Window] = []

    def bind(self, node: Node, index: Index, elements: int, *, writes: bool) -> tuple[int, Index]:
        """The binding that reaches the node's elements at `index`, and the index inside it."""
        slot, itemsize, span = self.work.slot(node), node.dtype.itemsize, index.span
        limit = self.work.info.limits.binding_bytes // ALIGNMENT * ALIGNMENT
        reach = min(limit, INDEX_LIMIT * itemsize)
        low, high = max(span.start, 0) * itemsize, span.stop * itemsize
        window = next(
            (
                w
                for w in self.windows
                if w.slot == slot and w.start <= low and high <= w.start + reach
            ),
            None,
        )
        if window is None:
            window = Window(slot, 0 if high <= reach else pinned(low // ALIGNMENT) * ALIGNMENT)
            if high > window.start + reach:
                name = "maxStorageBufferRange" if reach == limit else "the limit of 2**31 elements"
                self.work.exceed(
                    f"{self.work.label} needs {high - low:,} bytes of one tensor at once, but "
                    f"{name} allows {reach:,} on {self.work.info.name}"
                )
            self.windows.append(window)
        window.reads |= not writes
        window.writes |= writes
        touched = smaller(span.size, elements) * itemsize * (window.reads + window.writes)
        window.traffic = larger(window.traffic, touched)
        return self.windows.index(window), index.shifted(-window.start // itemsize)
