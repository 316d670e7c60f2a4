"""Cutting a graph where the host has to act: to read a size, or to run a loop's next step."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ._demands import MEASURING, Demands
from ._graph import OnnxGraph, OnnxNode
from ._operators import TRANSLATIONS


@dataclass
class Stage:
    """The device computes a segment, the host reads some results, and runs its own nodes."""

    segment: OnnxGraph = field(default_factory=lambda: OnnxGraph([], [], [], {}))
    reads: list[str] = field(default_factory=list)
    driven: list[OnnxNode] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    """The values that must exist after the segment."""
    dead: list[str] = field(default_factory=list)
    """The values that no later stage uses."""


def stages_of(graph: OnnxGraph, demands: Demands, is_model: bool) -> list[Stage]:
    """Reads come as early as they can, so that they share a wait, and all else as late.

    The last stage of a model is only a segment, which gives all its tensors.
    """
    stages = _with_host_work(graph, demands, is_model)
    fill = _Filler(graph, demands)
    for stage in stages:
        stage.segment = fill.segment(stage.needs)
    later: set[str] = set()
    for stage in reversed(stages):
        segment = stage.segment
        made = (name for node in segment.nodes for name in node.outputs)
        segment.outputs = [
            x for x in made if x in stage.needs or (x in later and x not in fill.repeatable)
        ]
        if is_model and stage is stages[-1]:
            segment.outputs = [name for name in graph.outputs if name not in demands.containers]
        taken = sorted(segment.captures())
        segment.constants = {x: graph.constants[x] for x in taken if x in graph.constants}
        segment.inputs = [name for name in taken if name not in graph.constants]
        used = {*segment.inputs, *stage.needs}
        stage.dead = sorted(used.difference(later, graph.outputs))
        later |= used
    return stages


def _with_host_work(graph: OnnxGraph, demands: Demands, is_model: bool) -> list[Stage]:
    stages: dict[int, Stage] = defaultdict(Stage)
    used = {*graph.outputs, *(name for node in graph.nodes for name in node.reads())}
    made: dict[str, int] = defaultdict(int)
    usable: dict[str, int] = defaultdict(int)
    for node in graph.nodes:
        number = max((usable[name] for name in node.reads()), default=0)
        if node in demands.driven:
            stages[number].driven.append(node)
            stages[number].needs += node.reads()
            number += 1
        for name in used.intersection(node.outputs):
            made[name] = usable[name] = number
            if name in demands.reads:
                stages[number].reads.append(name)
                stages[number].needs.append(name)
                usable[name] += 1
    last = max(((usable if is_model else made)[name] for name in graph.outputs), default=0)
    stages[last].needs += graph.outputs
    return [stages[number] for number in range(last + 1)]


class _Filler:
    """Gives each segment, in order, the nodes that it needs and no earlier one has."""

    def __init__(self, graph: OnnxGraph, demands: Demands) -> None:
        nodes = [node for node in graph.nodes if node not in demands.driven]
        self._positions = {node: position for position, node in enumerate(nodes)}
        self._makers = {name: node for node in nodes for name in node.outputs if name}
        self.repeatable: set[str] = set()
        """What follows from the host's numbers is made again wherever it is needed."""
        self._measures: dict[str, list[OnnxNode]] = defaultdict(list)
        known = {"", *graph.constants, *demands.on_host}
        for node in nodes:
            is_read = not demands.reads.isdisjoint(node.outputs)
            if TRANSLATIONS[node.op_type].folds and known.issuperset(node.inputs) and not is_read:
                known.update(node.outputs)
                self.repeatable.update(node.outputs)
            elif node.op_type in MEASURING:
                self._measures[node.inputs[0]].append(node)

    def segment(self, needs: Iterable[str]) -> OnnxGraph:
        chosen, pending = set(), list(needs)
        while pending:
            if (node := self._makers.get(pending.pop())) is not None and node not in chosen:
                chosen.add(node)
                pending += node.reads()
        # A tensor is measured where it is made, or it would be stored only for its shape.
        made = [name for node in chosen for name in node.outputs]
        chosen.update(node for name in made for node in self._measures[name])
        for name in (name for node in chosen for name in node.outputs):
            if name not in self.repeatable:
                self._makers.pop(name, None)
        return OnnxGraph([], [], sorted(chosen, key=self._positions.__getitem__), {})
