"""Which weights `precision="float16"` stores in half precision."""

import numpy as np

from ._graph import OnnxGraph
from ._history import REARRANGEMENTS
from ._operators import TRANSLATIONS


def weights_to_halve(graph: OnnxGraph) -> set[str]:
    weights, kept = set[str](), set[str]()

    def visit(graph: OnnxGraph) -> None:
        weights.update(graph.constants)
        for node in reversed(graph.nodes):
            for subgraph in node.subgraphs:
                visit(subgraph)
            translation = TRANSLATIONS[node.op_type]
            passes_on = node.op_type in REARRANGEMENTS and not kept.isdisjoint(node.outputs)
            if translation.keeps_weights or translation.halved_dtype == np.float32 or passes_on:
                kept.update(node.inputs)

    visit(graph)
    return weights - kept
