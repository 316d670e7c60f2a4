"""Computing, when a model is loaded, what depends on constants alone."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._deferred import LARGEST_KEPT_BYTES, Deferred, detached
from ._evaluation import Scope, Target
from ._graph import OnnxGraph, OnnxNode
from ._operators import TRANSLATIONS


def with_constants_folded(
    graph: OnnxGraph, target: Target, keeps: Callable[[OnnxNode], bool] = lambda node: False
) -> OnnxGraph:
    """A large result is computed here for its shape, and again when it is needed."""
    known, foldable, others = {"", *graph.constants}, [], []
    for node in graph.nodes:
        if TRANSLATIONS[node.op_type].folds and known.issuperset(node.inputs) and not keeps(node):
            known.update(node.outputs)
            foldable.append(node)
        else:
            others.append(node)
    part = OnnxGraph([], [], foldable, graph.constants)
    constants = dict(graph.constants)
    for name, array, source in _results(part, target):
        if array.nbytes <= LARGEST_KEPT_BYTES:
            constants[name] = detached(array)
        else:
            make = partial(_result, part, name, target)
            constants[name] = Deferred(array.shape, array.dtype, make, source)
    return OnnxGraph(graph.inputs, graph.outputs, others, constants).pruned(graph.outputs)


def _result(graph: OnnxGraph, wanted: str, target: Target) -> NDArray[Any]:
    return next(x for name, x, _ in _results(graph.pruned([wanted]), target) if name == wanted)


def _results(graph: OnnxGraph, target: Target) -> Iterator[tuple[str, NDArray[Any], Hashable]]:
    """Each node's outputs and their sources. A value is dropped after its last reader."""
    last_uses = {name: node for node in graph.nodes for name in (*node.inputs, *node.outputs)}
    sources = {name: getattr(x, "source", name) for name, x in graph.constants.items()}
    live: dict[str, NDArray[Any]] = {}
    for node in graph.nodes:
        inputs, scope = list(node.reads()), Scope(target)
        live |= {name: np.asarray(graph.constants[name]) for name in inputs if name not in live}
        scope.values.update({name: live[name] for name in inputs})
        scope.add(node)
        for name in filter(None, node.outputs):
            live[name] = scope.values[name]
            viewed = (sources[x] for x in inputs if np.may_share_memory(live[x], live[name]))
            sources[name] = next(viewed, name)
            yield name, live[name], sources[name]
        for name in (*inputs, *node.outputs):
            if last_uses[name] is node:
                live.pop(name, None)
