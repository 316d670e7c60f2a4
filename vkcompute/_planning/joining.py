"""Joining a run of kernels around the products of one vector.

Such kernels are so short that starting them is most of their cost. A run is a norm that gives the
vector, if there is one, then the products and the element-wise kernels that read them. Its
groups are neighbours, but for element-wise work that needs none of them, which then goes first.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .._kernels.matmul.joint import Factors, JointProducts, Target
from .._kernels.matmul.teams import MOST_DOTS, MOST_MATRICES, MOST_SECTIONS
from .._kernels.normalization.normalize import Normalize
from .._kernels.user import Written
from .._nodes.node import Elementwise, Node, View
from .._nodes.operations import Gather, Update, is_atomic_sum
from .._runtime.info import Limits
from .footprint import Footprint, Path, fits_one_binding
from .group import Group, size_of

_LONGEST_RUN = 8
# Every team repeats the norm and the steps around it.
_MOST_NORM_OPERATIONS = 8
# A row that several elements need is read by each, from a cache. On an H100, so many bytes of that
# take as long as a dispatch.
_MOST_REREAD_BYTES = 12 << 20
_MOST_READS_OF_A_ROW = 4


class Joining(NamedTuple):
    footprints: Mapping[Node, Footprint]
    stored: Callable[[Group], list[Node]]
    homes: Mapping[Node, View]
    limits: Limits

    def joined(self, groups: Sequence[Group]) -> Iterator[Group]:
        """The groups, with the longest runs that one kernel can do made one."""
        start = 0
        while start < len(groups):
            window = groups[start : start + _LONGEST_RUN]
            run = _run_in(window)
            choices = ((self._as_one(run[:n]), run[:n]) for n in range(len(run), 1, -1))
            joined, run = next(((g, run) for g, run in choices if g), (window[0], [window[0]]))
            length = window.index(run[-1]) + 1
            yield from (group for group in window[:length] if group not in run)
            yield joined
            start += length

    def _as_one(self, run: Sequence[Group]) -> Group | None:
        norm = run[0] if _is_short_norm(run[0]) else None
        members = [node for group in run for node in group.members]
        readers = Counter(read for node in members for read in self.footprints[node].buffers)
        joined = Group(run[0].number, 0, members, Footprint(), readers)
        stored = self.stored(joined)
        products = {node: factors for node in members if (factors := Factors.of(node))}
        if norm and not self._feeds_only_the_vector(norm, members, stored, products):
            return None

        inlined = self._inlined(members[len(norm.members) if norm else 0 :])
        for footprint in [*(inlined[node] for node in stored), *([norm.footprint] if norm else [])]:
            joined.footprint.include(footprint)
        targets = _targets(stored, inlined, products)
        if not (targets and _are_independent(joined) and self._fits(joined, stored)):
            return None
        operation = JointProducts(products, targets, norm.primitive if norm else None)
        joined.members.insert(0, Node(operation, members[0].dtype, (1,)))
        return joined

    def _feeds_only_the_vector(
        self, norm: Group, members: list[Node], stored: list[Node], products: dict[Node, Factors]
    ) -> bool:
        """Whether the products read it in its own order, and nothing else needs it."""
        own = set(norm.members)
        for node in members[len(own) :]:
            paths = [path for read, path in self.footprints[node].reads if read in own]
            if node in products:
                vector = products[node].vector
                if len(paths) != 1 or vector.node not in own or not vector.is_whole:
                    return False
            elif paths:
                return False
        return own.isdisjoint(stored)

    def _inlined(self, members: Sequence[Node]) -> dict[Node, Footprint]:
        """What computing each takes, if none of the others is stored."""
        inlined: dict[Node, Footprint] = {}
        for node in members:
            footprint = Footprint()
            footprint.include(self.footprints[node])
            for read, path in self.footprints[node].reads:
                if read in inlined:
                    footprint.include(inlined[read], path)
            inlined[node] = footprint
        return inlined

    def _fits(self, group: Group, stored: Sequence[Node]) -> bool:
        """The kernel is never cut into parts, so each buffer must fit one binding."""
        limits = self.limits
        buffers = group.footprint.buffers.difference(group.members).union(stored)
        owners = (self.homes[node].node if node in self.homes else node for node in buffers)
        return (
            group.footprint.is_short_enough(limits)
            and group.footprint.can_bind(limits, len(buffers))
            and all(fits_one_binding(node, limits) for node in owners)
        )


def _is_short_norm(group: Group) -> bool:
    operation = group.members[0].operation
    return (
        isinstance(operation, Normalize)
        and operation.columns == group.size
        and len(group.footprint.operations) <= _MOST_NORM_OPERATIONS
        and not any(
            isinstance(node.operation, Elementwise) and node.operation.is_costly
            for node in group.computed
        )
    )


def _run_in(groups: Sequence[Group]) -> list[Group]:
    """The groups that have the form of a run, from the first on. Those in its gaps need none."""
    first = int(_is_short_norm(groups[0]))
    run: list[Group] = [*groups[:first]]
    leader, made = None, set[Node]()
    for group in groups[first:]:
        node, reads = group.members[0], group.footprint.reads
        if factors := Factors.of(node):
            leader = leader or factors
            operands = (read for read, path in reads if _enters(path, node))
            if not factors.goes_with(leader) or not made.isdisjoint(operands):
                break
        elif (
            not run
            or group.primitive
            or isinstance(node.operation, Written)
            or any(is_atomic_sum(member.operation) for member in group.members)
        ):
            break
        elif made.isdisjoint(group.footprint.buffers):
            writes = any(isinstance(member.operation, Update) for member in group.members)
            if writes or not group.footprint.buffers.isdisjoint(run[0].members):
                break
            continue
        run.append(group)
        made.update(group.members)
    return run


def _enters(path: Path, product: Node) -> bool:
    return path[:1] in (((product, 0),), ((product, 1),))


def _targets(
    stored: Sequence[Node], inlined: Mapping[Node, Footprint], products: dict[Node, Factors]
) -> list[Target] | None:
    """The stored nodes by the rows that they need, if one kernel can and should sum those."""
    alike: dict[tuple[int, frozenset[tuple[Node, Path]]], list[Node]] = defaultdict(list)
    for node in stored:
        dots = frozenset(use for use in inlined[node].operations if use[0] in products)
        if not 0 < len(dots) <= MOST_DOTS or any(_depends_on_data(path) for _, path in dots):
            return None
        alike[size_of(node), dots].append(node)
    if len(alike) > MOST_SECTIONS or len(products) > MOST_MATRICES:
        return None
    targets = [Target(nodes, size, len(dots)) for (size, dots), nodes in alike.items()]
    rows, reads = sum(node.size for node in products), sum(t.size * t.dots for t in targets)
    vector = next(iter(products.values())).vector
    reread_bytes = (reads - rows) * vector.layout.size * vector.dtype.itemsize
    is_cheap = reads <= _MOST_READS_OF_A_ROW * rows and reread_bytes <= _MOST_REREAD_BYTES
    return targets if is_cheap else None


def _depends_on_data(path: Path) -> bool:
    gathers = (step[0] for step in path if isinstance(step, tuple) and isinstance(step[0], Node))
    return any(
        isinstance(node.operation, Gather) and not index.node.is_free
        for node in gathers
        for index in node.operands[1:]
    )


def _are_independent(group: Group) -> bool:
    """Whether each write in place goes to memory that nothing else in the group uses."""
    targets: dict[Node, Node] = {}  # for each write, its buffer as it was before the group
    for node in group.members:
        if isinstance(node.operation, Update):
            targets[node] = targets.get(node.operands[0].node, node.operands[0].node)
    for one, other in itertools.combinations(targets, 2):
        a, b = (node.operands[0].layout.span for node in (one, other))
        if targets[one] is targets[other] and a.start < b.stop and b.start < a.stop:
            return False
    written = {*targets.values()}
    return written.isdisjoint(group.members) and group.footprint.buffers.isdisjoint(
        {*written, *targets}
    )
