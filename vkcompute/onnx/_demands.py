"""Which values the host has to know: those that decide a shape, an axis or a branch."""

import enum
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from onnx import TensorProto

from ._doubles import TAKE_DOUBLES
from ._graph import OnnxGraph, OnnxNode
from ._interface import NodeArg
from ._operators import TRANSLATIONS

MEASURING = ("Shape", "Size")
# No operand of these is larger than the result, so the host can take them over from the device.
_ASSEMBLING = "Add Cast Concat Div Identity Max Min Mul Neg Reshape Squeeze Sub Unsqueeze Where"
_ASSEMBLE = frozenset(_ASSEMBLING.split())
_PASS_ON = ("Identity", "Optional", "OptionalGetElement")


class _Origin(enum.IntEnum):
    """What a value follows from."""

    SHAPES = enum.auto()
    """Constants, and the shapes of the model's inputs."""
    NUMBERS = enum.auto()
    """Also short inputs, the steps of loops, and shapes that depend on data."""
    DATA = enum.auto()


class Demands:
    """Traces such values back to constants, shapes and inputs, or else to where they are read."""

    def __init__(
        self, graph: OnnxGraph, inputs: Sequence[NodeArg], too_long: Collection[OnnxNode] = ()
    ) -> None:
        """The loops that are `too_long` cannot be unrolled."""
        self.on_host: set[str] = set()
        self.reads: set[str] = set()
        """Those of them that are data, and that the host cannot compute."""
        self.driven: set[OnnxNode] = set(too_long)
        """The nodes that the host runs between segments."""
        self.containers = {x.name for x in inputs if x._is_container}
        """The sequences and optionals."""
        self._sequences = {x.name for x in inputs if x._is_sequence}
        """Optional ones too."""
        self.doubles: list[str] = []
        """Those for which float32 can never stand in."""
        self._origins: dict[str, _Origin] = defaultdict(lambda: _Origin.SHAPES)
        self._origins |= {x.name: _Origin.NUMBERS if x._is_short else _Origin.DATA for x in inputs}
        progress = None
        while progress != (progress := self._progress()):  # a loop's step affects the next
            self._shapes = _Origin.SHAPES
            self._trace_forward(graph)
        progress = None
        while progress != (progress := self._progress()):
            self.reads.clear()
            self._trace_back(graph)
        self._find_driven(graph)
        self._find_doubles(graph, set(self.on_host))

    def _progress(self) -> tuple[int, ...]:
        origins = sum(origin - _Origin.SHAPES for origin in self._origins.values())
        return origins, len(self.containers), len(self._sequences), len(self.on_host)

    def _origin(self, names: Sequence[str]) -> _Origin:
        return max((self._origins[name] for name in names if name), default=_Origin.SHAPES)

    def _trace_forward(self, graph: OnnxGraph) -> None:
        for node in graph.nodes:
            translation = TRANSLATIONS.get(node.op_type)
            if translation is None or not (translation.folds or translation.is_control_flow):
                self._origins |= dict.fromkeys(node.outputs, _Origin.DATA)
            elif translation.folds:
                floor = self._shapes if translation.inspects else _Origin.SHAPES
                origin = max(floor, self._origin(_values_read(node)))
                self._origins |= dict.fromkeys(node.outputs, origin)
            else:
                self._trace_through(node)
            if translation is None:
                continue
            self._note_containers(node)
            if node in self.driven or self._origin(_controls(node)) > _Origin.SHAPES:
                self._shapes = _Origin.NUMBERS

    def _note_containers(self, node: OnnxNode) -> None:
        translation = TRANSLATIONS[node.op_type]
        if translation.gives_sequence or (
            node.op_type in _PASS_ON and self._sequences.intersection(node.inputs)
        ):
            self._sequences.update(node.outputs)
            self.containers.update(node.outputs)
        is_copy = node.op_type == "Identity" and self.containers.intersection(node.inputs)
        if node.op_type == "Optional" or is_copy:
            self.containers.update(node.outputs)
        if translation.is_driven or is_copy:
            self.driven.add(node)

    def _trace_through(self, node: OnnxNode) -> None:
        for body in node.subgraphs:
            self._trace_forward(body)
        control = self._shapes if node.op_type == "Scan" else self._origin(_controls(node))
        if node.op_type != "If" and control > _Origin.SHAPES:
            self.driven.add(node)
        floor = _Origin.NUMBERS if node in self.driven else min(control, _Origin.NUMBERS)
        for source, target in _links(node):
            self._origins[target] = max(floor, self._origin([source, target]))
            for kind in (self.containers, self._sequences):
                if source in kind:
                    kind.add(target)

    def _trace_back(self, graph: OnnxGraph) -> None:
        for node in reversed(graph.nodes):
            if (translation := TRANSLATIONS.get(node.op_type)) is None:
                continue
            self.on_host.update(_controls(node))
            if node.op_type in MEASURING:
                self.on_host.update(node.outputs)
            wanted = self.on_host.intersection(node.outputs)
            if translation.is_control_flow:
                for source, target in _links(node):
                    if target in self.on_host and self._origins[target] == _Origin.DATA:
                        self.reads.add(target)
                    elif target in self.on_host and source:
                        self.on_host.add(source)
                for body in node.subgraphs:
                    self._trace_back(body)
            elif wanted and translation.folds and self._suits_host(node):
                self.on_host.update(_values_read(node))
            else:
                self.reads.update(wanted)

    def _suits_host(self, node: OnnxNode) -> bool:
        data = (name for name in _values_read(node) if self._origins[name] == _Origin.DATA)
        return node.op_type in _ASSEMBLE or self.on_host.issuperset(data)

    def _find_driven(self, graph: OnnxGraph) -> bool:
        """A subgraph is part of a segment only if it is one itself. Returns whether it is not."""
        is_cut = not self.reads.isdisjoint(graph.inputs)
        for node in graph.nodes:
            cuts = [self._find_driven(body) for body in node.subgraphs]
            if any(cuts) or (cuts and not self.containers.isdisjoint(node.reads())):
                self.driven.add(node)
            is_cut |= node in self.driven or not self.reads.isdisjoint(node.outputs)
        return is_cut

    def _find_doubles(self, graph: OnnxGraph, known: set[str]) -> None:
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
                self.doubles += [name for name in read if name in doubles]


def _values_read(node: OnnxNode) -> list[str]:
    inspected = TRANSLATIONS[node.op_type].inspects
    return [name for i, name in enumerate(node.inputs) if name and i not in inspected]


def _controls(node: OnnxNode) -> list[str]:
    """Its static inputs, and the condition with which a loop goes on."""
    static = TRANSLATIONS[node.op_type].static
    names = [name for i, name in enumerate(node.inputs) if name and i in static]
    return names + node.subgraphs[0].outputs[:1] if node.op_type == "Loop" else names


def _links(node: OnnxNode) -> Iterator[tuple[str, str]]:
    """Both names of each value that passes into a subgraph, out of it, or to its next step."""
    for body in node.subgraphs:
        first = int(node.op_type == "Loop")  # the step's number, and the condition among outputs
        count = len(body.inputs) - first - node.attributes.get("num_scan_inputs", 0)
        carried = body.inputs[first : first + count]
        yield from zip(["", *node.inputs[1:]] if first else node.inputs, body.inputs, strict=False)
        yield from zip(body.outputs, carried, strict=False)
        results = [*carried, *body.outputs[count:]][first:]
        yield from (pair for pair in zip(results, node.outputs, strict=False) if pair[1])
