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
    tenant: Node | None
    """Nodes that share a buffer are bound apart, so that one that is only read is declared so."""
    reads: bool = False
    writes: bool = False
    traffic: int = 0


class Bindings:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.windows: list[Window] = []

    def bind(self, node: Node, index: Index, elements: int, *, writes: bool) -> tuple[int, Index]:
        """The binding that reaches `index` of the node's buffer, and the index inside it."""
        home = self.work.homes.get(node)
        slot, tenant = self.work.slot(home.node if home else node), node if home else None
        itemsize, span = node.dtype.itemsize, index.span
        limit = self.work.info.limits.binding_bytes // ALIGNMENT * ALIGNMENT
        reach = min(limit, INDEX_LIMIT * itemsize)
        low, high = max(span.start, 0) * itemsize, span.stop * itemsize
        own = (w for w in self.windows if w.slot == slot and w.tenant is tenant)
        window = next((w for w in own if w.start <= low and high <= w.start + reach), None)
        if window is None:
            start = 0 if high <= reach else pinned(low // ALIGNMENT) * ALIGNMENT
            window = Window(slot, start, tenant)
            if high > window.start + reach:
                name = "maxStorageBufferRange" if reach == limit else "the limit of 2**31 elements"
                self.work.exceed(
                    f"{self.work.label} needs {high - low:,} bytes of one tensor at once, but "
                    f"{name} allows {reach:,} on {self.work.info.name}"
                )
            self.windows.append(window)
        window.reads |= not writes
        window.writes |= writes
        if home:  # its span has gaps
            elements = smaller(elements, node.size)
        touched = smaller(span.size, elements) * itemsize * (window.reads + window.writes)
        window.traffic = larger(window.traffic, touched)
        return self.windows.index(window), index.shifted(-window.start // itemsize)
