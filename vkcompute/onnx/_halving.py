"""What `precision="float16"` must leave in float32, as far as the graph alone shows it."""

from collections.abc import Iterator

from onnx import TensorProto

from .._base.dtypes import float16
from ._graph import OnnxGraph, OnnxNode
from ._history import REARRANGEMENTS
from ._operators import TRANSLATIONS

# float16 has an angle of 1,000 to the nearest half, and no probability below 6e-8.
_MAGNIFY_ROUNDING = ("Cos", "Log", "Sin", "Tan")
_ARITHMETIC = ("Add", "Clip", "Div", "Max", "Min", "Mul", "Neg", "Sub")
_CONVOLUTIONS = ("Conv", "ConvTranspose", "com.microsoft.FusedConv")
_SELECTORS = {"Where": 0} | dict.fromkeys(
    ["Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"], 1
)
"""The input that only chooses among the elements of the others."""


def delicate_nodes(graph: OnnxGraph) -> set[OnnxNode]:
    """The arithmetic that makes an angle or a logarithm's argument, and the operator before it."""
    arguments, nodes = set[str](), set[OnnxNode]()
    for node in reversed(list(_nodes(graph))):
        if node.op_type in _MAGNIFY_ROUNDING:
            arguments.update(node.inputs)
        elif not arguments.isdisjoint(node.outputs) and node.op_type not in _CONVOLUTIONS:
            nodes.add(node)
            if node.op_type in REARRANGEMENTS or node.op_type in _ARITHMETIC:
                arguments.update(_operands(node))
    return nodes


def weights_to_halve(graph: OnnxGraph) -> set[str]:
    """Those that meet only products and float16 values."""
    nodes, delicate = list(_nodes(graph)), delicate_nodes(graph)
    graphs = [graph, *(subgraph for node in nodes for subgraph in node.subgraphs)]
    constants = {name: array for part in graphs for name, array in part.constants.items()}
    numbers = {name for name, array in constants.items() if array.size == 1}
    weights = constants.keys() - numbers
    while True:  # a weight that is kept makes float32 values, which may meet other weights
        kept = _read_as_float32(nodes, weights | numbers, delicate)
        if weights.isdisjoint(kept):
            return weights
        weights -= kept


def _read_as_float32(nodes: list[OnnxNode], halved: set[str], delicate: set[OnnxNode]) -> set[str]:
    """The operands of the nodes that compute in float32, and what those only rearrange."""
    producers = {name: node for node in nodes for name in node.outputs}
    halves, wide = set(halved), set[OnnxNode]()
    for node in nodes:
        if node not in delicate and _gives_float16(node, halves, producers):
            halves.update(node.outputs)
        else:
            wide.add(node)
    kept = set[str]()
    for node in reversed(nodes):
        passes_on = node.op_type in REARRANGEMENTS and not kept.isdisjoint(node.outputs)
        if node in wide or passes_on or TRANSLATIONS[node.op_type].keeps_weights:
            kept.update(_operands(node))
    return kept


def _gives_float16(node: OnnxNode, halves: set[str], producers: dict[str, OnnxNode]) -> bool:
    translation, operands = TRANSLATIONS[node.op_type], _operands(node)
    if translation.halved_dtype is not None:
        return translation.halved_dtype == float16
    if node.op_type in ("Constant", "ConstantOfShape"):
        return True
    if node.op_type == "Cast" and node.attributes["to"] == TensorProto.FLOAT16:
        return True
    if node.op_type == "Div":  # a spelled-out layer norm has the dtype of its input
        centred, deviation = map(producers.get, operands)
        if centred and deviation and (centred.op_type, deviation.op_type) == ("Sub", "Sqrt"):
            operands = centred.inputs[:1]
    return bool(operands) and halves.issuperset(operands)


def _operands(node: OnnxNode) -> list[str]:
    """The inputs whose values go into its results."""
    translation = TRANSLATIONS[node.op_type]
    others = (*translation.static, *translation.inspects, _SELECTORS.get(node.op_type))
    return [name for position, name in enumerate(node.inputs) if name and position not in others]


def _nodes(graph: OnnxGraph) -> Iterator[OnnxNode]:
    for node in graph.nodes:
        for subgraph in node.subgraphs:
            yield from _nodes(subgraph)
        yield node
