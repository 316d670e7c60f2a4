"""Putting nodes in topological order, which ONNX asks for and some converters neglect."""

import graphlib
import heapq

import onnx

from .._base.errors import ValidationError
from ._protos import subgraphs_of


def sort_nodes(graph: onnx.GraphProto | onnx.FunctionProto) -> set[str]:
    """Sort in place, subgraphs too. Returns the names that the graph takes from outside."""
    nodes = list(graph.node)
    reads = [set(node.input).union(*map(sort_nodes, subgraphs_of(node))) for node in nodes]
    given, outputs = {""}, set[str]()
    if isinstance(graph, onnx.GraphProto):
        given.update(value.name for value in graph.input)
        given.update(tensor.name for tensor in graph.initializer)
        outputs.update(value.name for value in graph.output)
    makers: dict[str, int] = {}
    for position, node in enumerate(nodes):
        for name in set(node.output) - given:
            makers.setdefault(name, position)
    needs = [{makers[name] for name in names if name in makers} for names in reads]
    if any(max(needed, default=-1) >= position for position, needed in enumerate(needs)):
        ordered = [nodes[position] for position in _order(nodes, needs)]
        del graph.node[:]
        graph.node.extend(ordered)
    return outputs.union(*reads).difference(given, makers)


def _order(nodes: list[onnx.NodeProto], needs: list[set[int]]) -> list[int]:
    """Of the nodes that are ready, the one that is first in the file comes next."""
    sorter = graphlib.TopologicalSorter(dict(enumerate(needs)))
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = (nodes[position] for position in error.args[1])
        path = " -> ".join(f"{node.op_type} {node.name or node.output[0]!r}" for node in cycle)
        raise ValidationError(f"the model is malformed: its nodes form a cycle, {path}") from None
    order: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        for position in sorter.get_ready():
            heapq.heappush(ready, position)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return order
