"""Which element-wise nodes are better computed once than by each kernel that reads them.

These are guesses about speed. No result depends on them.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence

from .._base.dtypes import float16, float32
from .._hooks.primitive import Primitive
from .._nodes.node import Elementwise, Node, Source, View
from .._nodes.operations import Apply, Dequantize, Gather
from .footprint import Readers, path_of

# A value is recomputed by several kernels if it takes few operations, and they load little more
# than its own size: storing it would cost a write as well.
_MOST_REPEATED_OPERATIONS = 8
_MOST_REPEATED_TRAFFIC = 1.5
_SEVERAL = "several kernels"
# Left to its readers even after a primitive, so that what is stored between them is the bytes.
_DEQUANTIZE = Apply("op_dequantize")


def worth_placing(
    nodes: Sequence[Node], readers: Readers, required: Iterable[Node], fuse: bool
) -> set[Node]:
    """`required`, primitives, epilogues, and what would be computed several times."""
    epilogues = _epilogues(nodes) if fuse else {}
    placed = {*required, *(node for node in epilogues if node.operation != _DEQUANTIZE)}
    placed.update(node for node in nodes if not isinstance(node.operation, Elementwise))
    cheap = _cheap_to_repeat(nodes, placed)
    kernel: dict[Node, Hashable] = {}  # the one that computes the node
    reread: set[Node] = set()
    for node in reversed(nodes):
        operation = node.operation
        if node not in placed:
            assert isinstance(operation, Elementwise)
            kernels = {kernel[reader] for reader, _ in readers[node]}
            kernel[node] = kernels.pop() if len(kernels) == 1 else _SEVERAL
            if any(reader in reread or _rereads(reader, n) for reader, n in readers[node]):
                reread.add(node)
            if node.is_free or (operation.only_moves and not operation.is_costly):
                continue
            if fuse and _converts_a_weight(node):
                continue
            is_affordable = node not in reread and (kernel[node] != _SEVERAL or node in cheap)
            if fuse and is_affordable and not operation.only_moves:
                continue
            placed.add(node)
            reread.discard(node)
        # Element-wise nodes of one size are likely to end up in one kernel.
        is_map = isinstance(operation, Elementwise)
        kernel[node] = epilogues.get(node, node.size if is_map else node)
    return placed


def _converts_a_weight(node: Node) -> bool:
    """Reading float16 or quantized weights again costs less than reading a wider copy of them."""
    source = node.operands[0].node
    widens = (source.dtype, node.dtype) == (float16, float32) and source.operation == Source()
    return node.operation == Apply("to_float") and (widens or source.operation == Dequantize())


def _epilogues(nodes: Sequence[Node]) -> dict[Node, Node]:
    """The nodes that can run after a primitive inside its kernel, each with that primitive."""
    latest: dict[Node, tuple[int, bool]] = {}  # the last primitive needed; whether misaligned
    epilogues = {}
    for position, node in enumerate(nodes):
        operation = node.operation
        if isinstance(operation, Elementwise):
            needs = [
                (latest[view.node][0], latest[view.node][1] or bool(path_of(node, operand)))
                for operand, view in enumerate(node.operands)
                if view.node in latest
            ]
            if needs:
                primitive, is_misaligned = latest[node] = max(needs)
                if not is_misaligned:
                    epilogues[node] = nodes[primitive]
        elif node.operands:
            has_epilogue = isinstance(operation, Primitive) and operation.has_epilogue
            latest[node] = (position, not has_epilogue)
    return epilogues


def _cheap_to_repeat(nodes: Sequence[Node], placed: Collection[Node]) -> set[Node]:
    """The nodes that are a few plain operations, and little traffic, away from `placed`."""
    recipes: dict[Node, tuple[int, set[View]]] = {}  # the number of operations, and the loads
    for node in nodes:
        operation = node.operation
        if node in placed or not isinstance(operation, Elementwise) or operation.is_costly:
            continue
        views = {view for view in node.operands if not view.node.is_free}
        loads = {view for view in views if view.node in placed}
        inlined = {view.node for view in views - loads}
        if inlined <= recipes.keys():
            operations = 1 + sum(recipes[operand][0] for operand in inlined)
            if operations <= _MOST_REPEATED_OPERATIONS:
                recipes[node] = (operations, loads.union(*(recipes[n][1] for n in inlined)))
    return {
        node
        for node, (_, loads) in recipes.items()
        if sum(map(_distinct_bytes, loads))
        <= _MOST_REPEATED_TRAFFIC * node.size * node.dtype.itemsize
    }


def _distinct_bytes(view: View) -> int:
    return view.dtype.itemsize * view.layout.distinct_size


def _rereads(node: Node, operand: int) -> bool:
    if isinstance(node.operation, Gather):
        return operand == 0 and node.size > 2 * node.operands[0].layout.size
    return isinstance(node.operation, Primitive) and node.operation.rereads(node, operand)
