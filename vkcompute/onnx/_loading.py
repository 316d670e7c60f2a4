"""From a model's file to a graph whose weights are on the device."""

from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from .._base.progress import progress
from .._tensor.tensor import Tensor
from ._demands import Demands
from ._evaluation import Target
from ._files import ModelReader, ModelSource, check_fits
from ._graph import OnnxGraph
from ._halving import weights_to_halve
from ._importing import import_graph, overridable_inputs
from ._interface import ModelMetadata, NodeArg
from ._rewrites import prepared
from ._weights import upload_weights


class Loaded(NamedTuple):
    graph: OnnxGraph
    inputs: list[NodeArg]
    weights: list[Tensor]
    """One for each buffer."""


class Loader:
    """A checked model whose large tensors are still in their files."""

    def __init__(self, source: ModelSource, target: Target, fixed_sizes: Mapping[str, int]) -> None:
        with progress("reading the model"):
            reader = ModelReader(source, target.device)
            self._graph, outputs = import_graph(reader)
        self._uploaded: WeakValueDictionary[Hashable, Tensor] = WeakValueDictionary()
        self.target = target
        self.data_paths = reader.data_paths
        self.metadata = ModelMetadata._of(reader.model)
        self.inputs = [
            NodeArg._of(x) for x in reader.model.graph.input if x.name in self._graph.inputs
        ]
        self.overridable = [NodeArg._of(value) for value in overridable_inputs(reader.model)]
        self.outputs = [NodeArg._of(value) for value in outputs]
        for value in self.inputs:
            value.shape[:] = [
                fixed_sizes.get(x, x) if isinstance(x, str) else x for x in value.shape
            ]
        for value in (*self.inputs, *self.outputs):
            sizes = [size if isinstance(size, int) else 1 for size in value.shape]
            check_fits(repr(value.name), sizes, value._dtype.itemsize, target.device)

    def load(self, overridden: Collection[str] = ()) -> Loaded:
        """With those initializers as further inputs. Loads share the weights that they can."""
        inputs = self.inputs + [value for value in self.overridable if value.name in overridden]
        graph = self._graph.copy()
        graph.inputs = [value.name for value in inputs]
        graph.constants = {k: x for k, x in graph.constants.items() if k not in overridden}
        demands = Demands(graph, inputs)
        for name in (*(x.name for x in inputs if x._dtype == np.float64), *demands.doubles):
            raise NotImplementedError(
                f"with {sorted(overridden)} fed, the model has the type double ({name!r})"
            )
        with progress("preparing the model"):
            graph = prepared(graph, self.target)
            to_halve = weights_to_halve(graph) if self.target.half else set()
        weights = upload_weights(
            graph, demands.on_host, self.target.device, to_halve, self._uploaded
        )
        return Loaded(graph, inputs, weights)
