"""Which values the host has to know: those that decide a shape, an axis or a branch."""

import numpy as np
from onnx import TensorProto

from ._doubles import TAKE_DOUBLES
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
            if translation.is_control_flow:
                self._trace_through(node, wanted)
            elif wanted and translation.folds:
                self.names.update(_values_read(node))
            elif wanted:
                problem = f"a shape, axis or branch that the device computes, with {node.op_type}"
                self.problems.append((problem, repr(node.outputs[wanted[0]])))
            self.names.update(name for i, name in enumerate(node.inputs) if i in translation.static)
            self.names.discard("")

    def _trace_through(self, node: OnnxNode, wanted: list[int]) -> None:
        """A loop's state is known at each step if it starts so, and each step keeps it so."""
        first = int(node.op_type == "Loop")  # its body's first output is the condition
        for body in node.subgraphs:
            results = body.outputs[first:]
            self.names.update(
                body.outputs[:first], (x for i, x in enumerate(results) if i in wanted)
            )
            sources = list(zip(body.inputs, node.inputs, strict=False))[2 * first :]
            carried = sources[: len(sources) - node.attributes.get("num_scan_inputs", 0)]
            self.names.update(name for i, (name, _) in enumerate(carried) if i in wanted)
            count = -1
            while count != len(self.names):
                count = len(self.names)
                self._trace_back(body)
                for (name, _), result in zip(carried, results, strict=False):
                    if name in self.names:
                        self.names.add(result)
            self.names.update(source for name, source in sources if name in self.names)

    def _find_doubles(self, graph: OnnxGraph, known: set[str]) -> None:
        """Report the operators for which float32 can never stand in for a double."""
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
            if node.op_type == "Cast" and node.attributes.get("to") == TensorProto.DOUBLE:
                doubles.update(node.outputs)
            elif not (node.op_type in TAKE_DOUBLES or translation.is_control_flow):
                self.problems += [("the type double", repr(x)) for x in read if x in doubles]


def _values_read(node: OnnxNode) -> list[str]:
    inspected = TRANSLATIONS[node.op_type].inspects
    return [name for i, name in enumerate(node.inputs) if name and i not in inspected]
