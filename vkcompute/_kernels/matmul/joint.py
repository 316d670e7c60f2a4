"""Several products of one vector, and what is around them, in one dispatch of `matvec.glsl`.

One element of such a product needs only one row of its matrix. So a kernel can compute it wherever
it is wanted, much as it does an element-wise node: a team takes an element of a stored node, finds
the rows that this needs, sums them, and goes on from there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._base.errors import Fault
from ..._hooks.body import Value
from ..._hooks.cursor import Axis
from ..._hooks.hook import Hook
from ..._hooks.index import Index
from ..._hooks.lanes import Lanes
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import Work
from ..._nodes.node import Node, View
from ..normalization.normalize import Normalize
from . import Matmul
from .problem import transposed
from .teams import LONGEST_UNSPLIT, Section, packing_of_rows, teams_for

_WRITE_HOOKS = ("write", "write_1", "write_2")


class Factors(NamedTuple):
    """Of a product of one vector and one matrix, whose rows lie along K."""

    vector: View
    matrix: View

    @staticmethod
    def of(node: Node) -> Factors | None:
        if not isinstance(node.operation, Matmul):
            return None
        a, b = node.operands[0], transposed(node.operands[1])
        vector, matrix = (a, b) if a.shape[-2] == 1 else (b, a)
        depth = vector.shape[-1]
        is_one_vector = vector.shape[-2] == 1 and node.size == matrix.shape[-2]
        if not (is_one_vector and matrix.layout.strides[-1] == 1 and 1 < depth <= LONGEST_UNSPLIT):
            return None
        layout = vector.layout
        return Factors(
            View(vector.node, layout._replace(shape=(depth,), strides=layout.strides[-1:])), matrix
        )

    def goes_with(self, other: Factors) -> bool:
        """Whether one kernel can take both."""
        is_same_vector = self.vector == other.vector
        return is_same_vector and packing_of_rows(self.matrix) == packing_of_rows(other.matrix)


class Target(NamedTuple):
    """Stored nodes of one size, whose elements need the same rows."""

    nodes: Sequence[Node]
    size: int
    dots: int
    """At most how many rows one element needs."""


@dataclass(frozen=True, eq=False)
class JointProducts(Primitive):
    """Stands for all the nodes of its kernel. Its own node holds nothing."""

    products: dict[Node, Factors]
    targets: Sequence[Target]
    norm: Node | None
    """A `Normalize` of one row, from which the vector follows element by element."""

    def plan(self, work: Work, node: Node) -> None:
        vector = next(iter(self.products.values())).vector
        teams = teams_for(work, [factors.matrix for factors in self.products.values()])
        launch, along_k = Launch(work, teams.shader), Axis(teams.depth, teams.lanes)
        for number, (product, (_, matrix)) in enumerate(self.products.items()):
            teams.define_matrix(launch, number, matrix, Axis(1), Axis(product.size))
        norm: Normalize | None = None
        if self.norm is None:
            launch.reader("read_vector", vector, Axis(1), along_k)
        else:
            assert isinstance(self.norm.operation, Normalize)
            norm = self.norm.operation
            launch.reader("read_vector", self.norm.operands[0], Axis(1), along_k)
            hook = _Supplied(
                launch, "after_norm", [along_k], lambda h, *_: h.components(h.argument(1))
            )
            hook.returns(hook.vector(hook.read(vector).values))
        dots = teams.dots(work, sum(target.size * target.dots for target in self.targets))
        sections = [
            self._section(launch, number, target, max(dots // target.dots, 1))
            for number, target in enumerate(self.targets)
        ]
        flops = 2 * teams.depth * sum(product.size for product in self.products)
        teams.dispatch(launch, sections, flops=flops, norm=norm)

    def _section(self, launch: Launch, number: int, target: Target, elements: int) -> Section:
        """Both of its hooks go through the same nodes, so they meet the products in one order."""
        axis = Axis(target.size, elements)
        rows: list[Value] = []
        matrices: list[int] = []

        def note_rows(hook: Hook, product: Node, index: Index) -> list[Value]:
            rows.extend(hook.indexer.values(index))
            matrices.extend([list(self.products).index(product)] * elements)
            return [hook.body.literal(0, "float")] * elements

        hook: Hook = _Rehearsal(launch, f"rows_{number}", [axis], note_rows, target.nodes)
        hook.stores_for(())
        hook.returns(hook.vector(rows, "uvec4"))

        dots = iter(range(len(rows)))

        def take_sums(hook: Hook, product: Node, index: Index) -> list[Value]:
            sums = hook.argument(2)
            return [hook.body.emit("extract", sums, detail=next(dots)) for _ in range(elements)]

        _Supplied(launch, _WRITE_HOOKS[number], [Axis(1), axis], take_sums, target.nodes).finish()
        return Section(target.size, elements, matrices)


class _Supplied(Hook):
    """A hook that asks `supply` for the values of primitives, and stores only some nodes."""

    def __init__(
        self,
        launch: Launch,
        name: str,
        axes: Sequence[Axis],
        supply: Callable[[Hook, Node, Index], Sequence[Value]],
        stored: Sequence[Node] = (),
    ) -> None:
        body = launch.body(name)
        coordinates = [body.emit("argument", detail=i) for i in range(len(axes))]
        super().__init__(launch.bindings, body, axes, coordinates)
        self._work = replace(launch.work, primitive=None, stored=stored)
        self._supply = supply

    def _compute(self, node: Node, index: Index) -> Lanes:
        if isinstance(node.operation, Primitive):
            return self.results(node.dtype, self._supply(self, node, index))
        return super()._compute(node, index)


class _Rehearsal(_Supplied):
    """Has no effects, so only what it returns is left of it."""

    def report_fault(self, unless: Sequence[Value | None], fault: Fault = Fault.INDEX) -> None:
        pass
