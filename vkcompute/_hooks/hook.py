"""Writing one hook: the fused element-wise nodes between its loads and its stores."""

from collections.abc import Sequence
from typing import NamedTuple

from .._base.sizes import is_multiple
from .._nodes.node import Node, View
from .._nodes.operations import Apply, Constant, Copy, Gather, Iota, Unpack, Update
from .body import Value
from .cursor import Cursor
from .index import Index, Term, row_major
from .lanes import Lanes


class Store(NamedTuple):
    """The arguments of `Cursor.store`."""

    node: Node
    position: Index
    lanes: Lanes
    only_if: Sequence[Value | None] = ()
    function: str | None = None


class Hook(Cursor):
    _primitive: Lanes

    def read(
        self, view: View, index: Index | None = None, only_if: Sequence[Value | None] = ()
    ) -> Lanes:
        """The view's elements at `index`, by default the hook's own; zero where `only_if` fails."""
        position = self.indexer.locate(view.layout, self.index if index is None else index)
        if only_if and not self._work.computes(view.node):
            return self._load(view.node, position, only_if)
        lanes = self._evaluate(view.node, position)
        return lanes.zeroed_unless(only_if) if only_if else lanes

    def finish(self, results: Sequence[Value] = (), index: Index | None = None) -> None:
        """Take the primitive's results, compute what is fused after it, and store what is kept."""
        for store in self.stores_for(results, index):
            self.store(*store)

    def stores_for(self, results: Sequence[Value], index: Index | None = None) -> list[Store]:
        """All of `finish` but its stores, which come last: they may overwrite what is loaded."""
        work, index = self._work, self.index if index is None else index
        if work.primitive is not None:
            self._primitive = self.results(work.primitive.dtype, results)
        return [
            self._update(node.operation, node, index)
            if isinstance(node.operation, Update)
            else Store(node, index, self._evaluate(node, index))
            for node in work.stored
        ]

    def _evaluate(self, node: Node, index: Index) -> Lanes:
        if node is self._work.primitive:  # only what is aligned with it is fused after it
            return self._primitive
        lanes = self._known.get((node, index))
        if lanes is None:
            if self._work.computes(node):
                lanes = self._compute(node, index)
            else:
                lanes = self._load(node, index, [None] * self.lanes)
            self._known[node, index] = lanes
        return lanes

    def _compute(self, node: Node, index: Index) -> Lanes:
        body, dtype = self.body, node.dtype
        match node.operation:
            case Constant(bits):
                value = body.scalar((node, 0), bits)
                if dtype.itemsize == 8:
                    high = body.scalar((node, 1), bits >> 32)
                    value = body.emit("construct", value, high, detail="uvec2")
                return Lanes(body, dtype, self.lanes, bits=[value] * self.lanes)
            case Iota():
                return Lanes(body, dtype, self.lanes, bits=self.indexer.values(index))
            case Apply(function):
                operands = zip(*(self.read(v, index).values for v in node.operands), strict=True)
                return self.results(dtype, [body.call(function, *lane) for lane in operands])
            case Copy():
                lanes = self.read(node.operands[0], index)
                return lanes if lanes.dtype == dtype else lanes.reinterpreted(dtype)
            case Unpack(bits):
                (packed,) = node.operands
                word, place = self.indexer.divmod(index, 8 * packed.dtype.itemsize // bits)
                words, places = self.read(packed, word).bits, self.indexer.values(place)
                pairs = zip(words, places, strict=True)
                fields = [body.call("field_of", *pair, body.literal(bits)) for pair in pairs]
                return Lanes(body, dtype, self.lanes, bits=fields)
            case Gather(checked):
                source, *indices = node.operands
                element, valid = self._look_up(source, indices, index, checked)
                return self.read(source, element, only_if=valid)
        raise AssertionError(f"{node.operation} cannot run in a hook")

    def _update(self, operation: Update, node: Node, index: Index) -> Store:
        target, values, *indices = node.operands
        element, valid = index, list[Value | None]()
        if indices:
            element, valid = self._look_up(target, indices, index, operation.checked)
        position = self.indexer.locate(target.layout, element)
        function = operation.atomic and f"store_{operation.atomic}"
        return Store(node, position, self.read(values, index), valid, function)

    def _look_up(
        self, table: View, indices: Sequence[View], index: Index, checked: bool
    ) -> tuple[Index, list[Value | None]]:
        """The number of an element of `table`, and for each lane whether there is one."""
        coordinates = [
            self.indexer.locate(view.layout, index)
            if isinstance(view.node.operation, Iota)
            else Index.of(Term(self.read(view, index).bits, extent=1 << 32))
            for view in indices
        ]
        element, valid = self.within(coordinates, table.shape)
        if checked:
            self.report_fault(unless=valid)
        return element, valid

    def within(
        self, coordinates: Sequence[Index], shape: Sequence[int]
    ) -> tuple[Index, list[Value | None]]:
        """The number of the element at the coordinates, and for each lane whether there is one.

        A coordinate that is out of range is replaced, so the number is always safe to read.
        """
        body = self.body
        safe, valid = [], list[Value | None]([None] * self.lanes)
        for coordinate, extent in zip(coordinates, shape, strict=True):
            if coordinate.span.start >= 0 and coordinate.span.stop <= extent:
                safe.append(coordinate)
                continue
            # Such lanes are all in range or all out of it, which keeps their load wide.
            together = coordinate.is_consecutive(self.lanes) and is_multiple(extent, self.lanes)
            wanted = self.indexer.values(coordinate)
            tested = [wanted[0]] * self.lanes if together else wanted
            # Read as unsigned, a negative coordinate is too large.
            inside = [body.emit("less", value, body.number(extent)) for value in tested]
            kept = [body.call("bits_or_zero", *pair) for pair in zip(inside, tested, strict=True)]
            if together:  # they count up even if replaced, so that single loads match wide ones
                steps = map(body.literal, range(1, self.lanes))
                kept[1:] = [body.emit("add", kept[0], step) for step in steps]
            safe.append(Index.of(Term(kept, extent, together)))
            valid = [body.all_of(pair) for pair in zip(valid, inside, strict=True)]
        return row_major(safe, shape), valid
