"""Running a graph stage by stage."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .. import _array as gpu
from .._array.download import download
from .._base.errors import ValidationError
from .._tensor.tensor import Tensor
from ._demands import Demands
from ._files import check_fits
from ._graph import Array, OnnxGraph, OnnxNode
from ._interface import NodeArg
from ._operators import TRANSLATIONS
from ._operators.registry import Call
from ._segment import Segment, Shared, check_length, read
from ._stages import Stage, stages_of

Values = dict[str, Any]
"""By name: tensors, arrays on the host, sequences, and `None` for an optional that is empty."""


class Program:
    def __init__(
        self,
        graph: OnnxGraph,
        demands: Demands,
        shared: Shared,
        interface: tuple[Sequence[NodeArg], Sequence[NodeArg]] | None = None,
    ) -> None:
        """A model has an `interface`: its inputs, and the outputs that are asked for."""
        self._graph, self._target = graph, shared.target
        stages = stages_of(graph, demands, is_model=interface is not None)
        needs = (name for stage in stages for name in stage.needs)
        self._constants = {x: graph.constants[x] for x in needs if x in graph.constants}
        self._driven = {node: [*node.reads()] for stage in stages for node in stage.driven}
        self._bodies = {
            body: Program(_with_constants(body, graph.constants), demands, shared)
            for node in self._driven
            for body in node.subgraphs
        }
        self.is_whole = False
        """Whether it is a single segment, from the model's feeds to its outputs."""
        self._segments: list[Segment] = []
        if interface is not None:
            inputs, outputs = interface
            last = stages.pop().segment
            self.is_whole = not stages and not demands.containers
            last.inputs = graph.inputs if self.is_whole else last.inputs
            tensors = [output for output in outputs if output.name not in demands.containers]
            self.last = Segment(last, shared, inputs if self.is_whole else (), tensors)
            self._segments.append(self.last)
        self._stages = [(stage, Segment(stage.segment, shared)) for stage in stages]
        self._segments += [segment for stage, segment in self._stages if stage.segment.outputs]

    def segments(self) -> Iterator[Segment]:
        yield from self._segments
        for body in self._bodies.values():
            yield from body.segments()

    def run(self, values: Values) -> None:
        """Add to the inputs all that the stages make. A model's last segment is left to do."""
        values |= self._constants
        for stage, segment in self._stages:
            if segment.graph.outputs:
                _run_segment(segment, values)
            if stage.reads:
                _read(stage, values)
            for node in stage.driven:
                self._drive(node, values)
            for name in stage.dead:
                del values[name]

    def _drive(self, node: OnnxNode, values: Values) -> None:
        def evaluate(body: OnnxGraph, inputs: Sequence[Array]) -> list[Array]:
            inner = captured | dict(zip(body.inputs, inputs, strict=True))
            self._bodies[body].run(inner)
            return [inner[name] for name in body.outputs]

        def fits(shape: Any, dtype: Any) -> None:
            check_fits(repr(node.outputs[0]), shape, dtype.itemsize, self._target.device)

        translation = TRANSLATIONS[node.op_type]
        captured = {name: values[name] for name in self._driven[node]}
        inputs = [
            read(name, values[name]) if name and i in translation.static else values.get(name)
            for i, name in enumerate(node.inputs)
        ]
        try:
            call = Call(node, gpu, self._target.half, evaluate, values, None, fits)
            results = translation.translate(call, *inputs)
        except ValueError as error:
            raise ValidationError(f"{node}: {error}") from error
        results = results if type(results) is list else [results]
        values.update(pair for pair in zip(node.outputs, results, strict=False) if pair[0])


def _with_constants(body: OnnxGraph, outer: Mapping[str, Array]) -> OnnxGraph:
    return replace(body, constants={**outer, **body.constants}).pruned(body.outputs)


def _run_segment(segment: Segment, values: Values) -> None:
    (workload, numbers), arguments = segment.bind([values[x] for x in segment.graph.inputs])
    values |= numbers
    if workload._outputs:
        for port, tensor in zip(workload._outputs, workload(*arguments), strict=True):
            values[port.name] = tensor


def _read(stage: Stage, values: Values) -> None:
    names = [name for name in stage.reads if type(values[name]) is Tensor]
    for name in names:
        check_length(name, values[name])
    values.update(zip(names, download([values[name] for name in names]), strict=True))
