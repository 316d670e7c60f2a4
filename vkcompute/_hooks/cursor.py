"""Where a hook stands, and its loads and stores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._base.dtypes import DType
from .._base.errors import Fault
from .._base.layout import Span
from .._base.sizes import is_multiple
from .._nodes.node import Node
from .bindings import Bindings
from .body import Body, Value
from .index import INDEX_LIMIT, Index, Indexer, Term, row_major
from .lanes import Lanes

VECTOR_BYTES = 16
"""The widest load or store."""


class Axis(NamedTuple):
    """One of a hook's leading `uint` parameters: a coordinate along an axis of `size` elements."""

    size: int
    lanes: int = 1
    """On one axis at most. The kernel passes multiples of it; later lanes may be past the end."""
    part: Span | None = None
    """The stretch that this dispatch covers. The kernel counts from its start."""

    @property
    def covered(self) -> Span:
        return self.part or Span(0, self.size)


class Cursor:
    def __init__(
        self,
        bindings: Bindings,
        body: Body,
        axes: Sequence[Axis],
        coordinates: Sequence[Value],
        is_wanted: Value | None = None,
    ) -> None:
        """Nothing is stored or reported unless `is_wanted` holds."""
        self.body = body
        self.lanes = max((axis.lanes for axis in axes), default=1)
        self.in_range: list[Value | None] = [None] * self.lanes
        """For each lane, whether it is before the end of its axis. `None` if it always is."""
        self._is_wanted = is_wanted
        self._bindings = bindings
        self._work = work = bindings.work
        self.indexer = Indexer(body, self.lanes, work.exceed)
        self._lanes_left: Value | None = None
        self._known: dict[tuple[Node, Index], Lanes] = {}
        self.coordinates = list(map(self._coordinate, coordinates, axes))
        self.index = row_major(self.coordinates, [axis.size for axis in axes])
        """The row-major number of the element at the hook's coordinates."""
        self._elements = math.prod(axis.covered.size for axis in axes)

    def _coordinate(self, first: Value, axis: Axis) -> Index:
        body, part = self.body, axis.covered
        if part.size > INDEX_LIMIT:
            self._work.exceed(f"one dispatch covers at most 2**31 elements, not {part.size:,}")
        later = [body.emit("add", first, body.literal(lane)) for lane in range(1, axis.lanes)]
        if not is_multiple(part.size, axis.lanes):
            end = body.number(part.size)
            self._lanes_left = body.emit("subtract", end, first)
            self.in_range = [None, *(body.emit("less", value, end) for value in later)]
            # Lanes past the end repeat the last element, so that all their loads are in bounds.
            last = body.emit("subtract", end, body.literal(1))
            later = [body.call("smaller", value, last) for value in later]
        term = Term([first, *later], part.size, consecutive=axis.lanes > 1)
        return Index.of(term).shifted(part.start)

    def argument(self, position: int) -> Value:
        return self.body.emit("argument", detail=position)

    def components(self, vector: Value) -> list[Value]:
        """The first component of a GLSL vector for each lane."""
        return [self.body.emit("extract", vector, detail=lane) for lane in range(self.lanes)]

    def vector(self, values: Sequence[Value], type_name: str = "vec4") -> Value:
        """A GLSL vector that starts with `values`. The last one fills the rest."""
        spare = [values[-1]] * (int(type_name[-1]) - len(values))
        return self.body.emit("construct", *values, *spare, detail=type_name)

    def returns(self, value: Value) -> None:
        self.body.keep(self.body.emit("return", value))

    def results(self, dtype: DType, values: Sequence[Value]) -> Lanes:
        """Computed values, to be rounded or wrapped to `dtype`."""
        return Lanes(self.body, dtype, self.lanes, results=values)

    def _bind(self, node: Node, index: Index, *, writes: bool) -> tuple[int, Index]:
        if home := self._work.homes.get(node):
            index = self.indexer.locate(home.layout, index)
        return self._bindings.bind(node, index, self._elements, writes=writes)

    def _load(self, node: Node, index: Index, only_if: Sequence[Value | None]) -> Lanes:
        body, itemsize = self.body, node.dtype.itemsize
        buffer, index = self._bind(node, index, writes=False)

        def load(size: int, condition: Value | None, position: Value) -> Value:
            guard = [] if condition is None else [condition]
            return body.call(f"load_{8 * size}", *guard, position, buffer=buffer)

        if len(set(only_if)) > 1 or not index.is_consecutive(self.lanes):
            places = zip(only_if, self.indexer.values(index), strict=True)
            return Lanes(body, node.dtype, self.lanes, bits=[load(itemsize, *p) for p in places])
        size, positions = self._vectors(index, itemsize)
        words = []
        for position in positions:
            loaded = load(size, only_if[0], position)
            parts = [body.emit("extract", loaded, detail=i) for i in range(size // 4)]
            words += parts if size > 4 else [loaded]
        return Lanes(body, node.dtype, self.lanes, words=words)

    def store(
        self,
        node: Node,
        index: Index,
        lanes: Lanes,
        only_if: Sequence[Value | None] = (),
        function: str | None = None,
    ) -> None:
        """Write elements of a node that has a buffer. `function` replaces the plain store."""
        body, itemsize = self.body, node.dtype.itemsize
        buffer, index = self._bind(node, index, writes=True)
        wanted = [body.all_of([self._is_wanted, c]) for c in only_if or [None] * self.lanes]
        if function or len(set(wanted)) > 1 or not index.is_consecutive(self.lanes):
            for lane, position in enumerate(self.indexer.values(index)):
                condition = body.all_of([wanted[lane], self.in_range[lane]])
                guard = body.literal(1, "bool") if condition is None else condition
                name = function or f"store_{8 * itemsize}"
                body.keep(body.call(name, guard, position, lanes.bits[lane], buffer=buffer))
            return
        size, positions = self._vectors(index, itemsize)
        words, width = lanes.words, max(size // 4, 1)
        for number, position in enumerate(positions):
            part = words[number * width : (number + 1) * width]
            arguments = [position, self.vector(part, f"uvec{width}") if width > 1 else part[0]]
            if self._lanes_left is not None:
                left = body.call("smaller", self._lanes_left, body.literal(self.lanes))
                if wanted[0] is not None:
                    left = body.call("bits_or_zero", wanted[0], left)
                left = body.emit("multiply", left, body.literal(itemsize))
                done = body.call("smaller", left, body.literal(number * size))
                arguments.append(body.emit("subtract", left, done))
            elif wanted[0] is not None:
                arguments.insert(0, wanted[0])
            body.keep(body.call(f"store_{8 * size}", *arguments, buffer=buffer))

    def _vectors(self, index: Index, itemsize: int) -> tuple[int, list[Value]]:
        """The size in bytes of the accesses that cover all lanes, and the index of each."""
        body = self.body
        size = min(self.lanes * itemsize, VECTOR_BYTES)
        first = self.indexer.vector_number(index, size // itemsize)
        later = range(1, self.lanes * itemsize // size)
        return size, [first, *(body.emit("add", first, body.literal(i)) for i in later)]

    def report_fault(self, unless: Sequence[Value | None], fault: Fault = Fault.INDEX) -> None:
        """Set the fault word if the condition fails in a lane that has an element."""
        body = self.body
        # A wide load fills the lanes past the end with whatever follows the indices, and the part
        # of a tile that is not wanted computes its indices from another element's sums.
        real = [body.all_of([self._is_wanted, inside]) for inside in self.in_range]
        conditions = [
            c if is_real is None else body.call("op_where", is_real, c, body.literal(1, "bool"))
            for c, is_real in zip(unless, real, strict=True)
            if c is not None
        ]
        if (valid := body.all_of(dict.fromkeys(conditions))) is not None:
            buffer, _ = self._bindings.bind(self._work.fault, Index(), 1, writes=True)
            arguments = (body.call("is_fault", valid), body.literal(0), body.literal(fault.value))
            body.keep(body.call("store_32", *arguments, buffer=buffer))
