"""A model's graph as plain Python records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Array = Any
"""A NumPy array if the value is known before the model runs, or else `Measures` or a `Tensor`."""


def is_known(value: Array) -> bool:
    return isinstance(value, np.ndarray)


@dataclass(eq=False)
class OnnxNode:
    op_type: str
    inputs: list[str]
    """An optional input or output that is left out has the empty name."""
    outputs: list[str]
    attributes: dict[str, Any]
    """With the defaults filled in."""
    opset: int
    name: str = ""

    @property
    def subgraphs(self) -> list[OnnxGraph]:
        return [value for value in self.attributes.values() if isinstance(value, OnnxGraph)]

    def reads(self) -> Iterator[str]:
        """Its inputs, and what its subgraphs take from outside."""
        yield from filter(None, self.inputs)
        for subgraph in self.subgraphs:
            yield from subgraph.captures()

    def copy(self) -> OnnxNode:
        inner = {k: x.copy() for k, x in self.attributes.items() if isinstance(x, OnnxGraph)}
        attributes = self.attributes | inner
        return replace(self, inputs=[*self.inputs], outputs=[*self.outputs], attributes=attributes)

    def __str__(self) -> str:
        return f"{self.op_type} node {self.name or next(iter(self.outputs), '')!r}"


@dataclass(eq=False)
class OnnxGraph:
    inputs: list[str]
    outputs: list[str]
    nodes: list[OnnxNode]
    constants: dict[str, Array]
    """Until the weights are uploaded, a large one is a `Deferred`."""

    def copy(self) -> OnnxGraph:
        """One that can be rewritten, and leave this one as it is."""
        nodes = [node.copy() for node in self.nodes]
        return OnnxGraph([*self.inputs], [*self.outputs], nodes, dict(self.constants))

    def captures(self) -> set[str]:
        """The names that it reads and does not define."""
        made = (name for node in self.nodes for name in node.outputs)
        read = {name for node in self.nodes for name in node.reads()}
        return read.union(self.outputs).difference(self.inputs, self.constants, made)

    def make_names_unique(self) -> None:
        """Rename what a subgraph defines, if a graph around or beside it uses that name too."""
        self._rename({}, set())

    def _rename(self, outer: dict[str, str], taken: set[str]) -> None:
        names = dict(outer)
        made = (name for node in self.nodes for name in node.outputs if name)
        for name in dict.fromkeys([*self.inputs, *self.constants, *made]):
            names[name] = f"{name}\0{len(taken)}" if name in taken else name
            taken.add(names[name])
        self.inputs, self.outputs = ([names[x] for x in xs] for xs in (self.inputs, self.outputs))
        self.constants = {names[name]: value for name, value in self.constants.items()}
        for node in self.nodes:
            node.inputs, node.outputs = (
                [names.get(x, x) for x in xs] for xs in (node.inputs, node.outputs)
            )
            for subgraph in node.subgraphs:
                subgraph._rename(names, taken)

    def pruned(self, outputs: Iterable[str]) -> OnnxGraph:
        """The part of the graph that computes `outputs`."""
        outputs = list(outputs)
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.reads())
                nodes.append(node)
        constants = {name: value for name, value in self.constants.items() if name in needed}
        return OnnxGraph(self.inputs, outputs, nodes[::-1], constants)
