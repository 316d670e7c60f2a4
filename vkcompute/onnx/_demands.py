"""Which values the host has to know: those that decide a shape, an axis or a branch."""

import numpy as np
from onnx import TensorProto

from ._graph import OnnxGraph, OnnxNode
from ._operators import TRANSLATIONS


class Demands:
    """Traces such values back to the constants, shapes and inputs that they come from."""

    def __init__(self, graph: OnnxGraph) -> None:
        self.names: set[str] = set()
        self.problems: list[tuple[str, str]] = []
        """What cannot be done, and where."""
        self._trace_back(graph)
        self._find_doubles(graph, set(self.names))

    def _trace_back(self, graph: OnnxGraph) -> None:
        for node in reversed(graph.nodes):
            translation = TRANSLATIONS.get(node.op_type)
            if translation is None:
                continue
            wanted = [i for i, name in enumerate(node.outputs) if name in self.names]
            if node.op_type == "If":
                for branch in node.subgraphs:
                    self.names.update(name for i, name in enumerate(branch.outputs) if i in wanted)
            elif wanted and translation.folds:
                self.names.update(_values_read(node))
            elif wanted:
                problem = f"a shape, axis or branch that the device computes, with {node.op_type}"
                self.problems.append((problem, repr(node.outputs[wanted[0]])))
            self.names.update(name for i, name in enumerate(node.inputs) if i in translation.static)
            self.names.discard("")
            if node.op_type == "Loop":  # its condition must be known at each step
                self.names.update(node.attributes["body"].outputs[:1])
            for subgraph in node.subgraphs:
                self._trace_back(subgraph)
                self._check_carried(node, subgraph)

    def _check_carried(self, node: OnnxNode, body: OnnxGraph) -> None:
        carried = body.inputs[2:] if node.op_type == "Loop" else body.inputs
        for name in self.names.intersection(carried):
            self.problems.append((f"a {node.op_type} whose state decides a shape", repr(name)))

    def _find_doubles(self, graph: OnnxGraph, known: set[str]) -> None:
        """Report the float64 casts and constants that would have to reach the device."""
        known.update(graph.constants)
        doubles = {name for name, array in graph.constants.items() if array.dtype == np.float64}
        for node in graph.nodes:
            if (translation := TRANSLATIONS.get(node.op_type)) is None:
                continue
            for subgraph in node.subgraphs:
                self._find_doubles(subgraph, known)
            if translation.folds and known.issuperset(_values_read(node)):
                known.update(node.outputs)
                continue
            on_host = (*translation.static, *translation.prefers_known)
            read = (name for i, name in enumerate(node.inputs) if i not in on_host)
            is_cast = node.op_type == "Cast" and node.attributes.get("to") == TensorProto.DOUBLE
            if is_cast or not doubles.isdisjoint(read):
                self.problems.append(("the type double", repr(node.outputs[0])))


def _values_read(node: OnnxNode) -> list[str]:
    inspected = TRANSLATIONS[node.op_type].inspects
    return [name for i, name in enumerate(node.inputs) if name and i not in inspected]
