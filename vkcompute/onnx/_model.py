"""A loaded model: its weights on a device, and the workloads that run it."""

import functools
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .. import _array as gpu
from .._array.download import download
from .._base.dtypes import is_floating
from .._base.errors import ValidationError
from .._base.layout import Layout
from .._base.lru import LruCache, MemoryCache
from .._tensor.tensor import Symbolic, Tensor
from .._tracing.families import Cache, Key, keep, new_trace, report
from .._tracing.record import current_graph
from .._tracing.trace import Trace, Tracking
from .._tracing.variables import Changes
from .._tracing.workload import Port, Workload
from ._demands import Demands
from ._evaluation import Scope
from ._graph import Array
from ._interface import NodeArg, check_feed, ordered_feeds
from ._loading import Loader
from ._measures import LONGEST
from ._weights import on_gpu

CACHED_WORKLOADS = 128
CACHED_OVERRIDES = 4


class Model:
    def __init__(self, loader: Loader, overridden: frozenset[str] = frozenset()) -> None:
        self._graph, self.inputs, self._decides_shapes, self._weights = loader.load(overridden)
        self.outputs, self.overridable = loader.outputs, loader.overridable
        self.data_paths = loader.data_paths
        self._target = replace(loader.target, on_host=frozenset(Demands(self._graph).names))
        self.device = self._target.device
        self._loader = loader if loader.overridable and not overridden else None
        self._overridable_names = frozenset(value.name for value in self.overridable)
        self._overrides: LruCache[frozenset[str], Model] = LruCache(CACHED_OVERRIDES)
        self._workloads: Cache = MemoryCache(CACHED_WORKLOADS)
        self._data = [x for x, s in zip(self.inputs, self._decides_shapes, strict=True) if not s]
        self._compiling = threading.Lock()

    def run(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> list[NDArray[Any]]:
        workload, arguments = self.bind(output_names, feeds)
        return download(workload(*arguments))

    def bind(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> tuple[Workload, list[Tensor]]:
        """The workload that computes those outputs from such feeds, and its arguments."""
        if self._loader is not None and (model := self._overriding(self._loader, feeds)):
            return model.bind(output_names, feeds)
        values = ordered_feeds(self.inputs, feeds)
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list of names, or None: got {output_names!r}")
        names = tuple(output_names or ())
        signature: list[Any] = [names]
        data = []
        for position, value in enumerate(values):
            if self._decides_shapes[position]:
                values[position] = self._shape_input(self.inputs[position], value)
                signature.append((value.shape, values[position].tobytes()))
            elif type(value) is Tensor:  # a decoder has scores of them for each token
                signature += (_row_major(value._layout.shape), value._dtype)
                data.append(value)
            else:
                signature += (_row_major(value.shape), value.dtype)
                data.append(value)
        workload = self._workloads.find(key := tuple(signature))
        if workload is None:
            with self._compiling:
                workload = self._workloads.find(key) or self._new_workload(key, names, values)
        return workload, [
            x
            if type(x) is Tensor and x._storage.device is self.device
            else gpu.asarray(x, device=self.device)
            for x in data
        ]

    def weight_bytes(self, workload: Workload) -> int:
        """The device memory of the weights, and of the constants that one workload adds."""
        storages: set[Any] = {*workload._plan.held, *(x._storage for x in self._weights)}
        return sum(storage.buffer.size for storage in storages)

    def __str__(self) -> str:
        return report(self._workloads)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "an InferenceSession belongs to its device and cannot be pickled or deep-copied: open "
            "one in each process. Threads may share one"
        )

    def _overriding(self, loader: Loader, feeds: Mapping[str, Any]) -> "Model | None":
        """This model has its initializers folded in, so feeding some takes another."""
        if not (
            isinstance(feeds, Mapping) and (names := self._overridable_names.intersection(feeds))
        ):
            return None
        with self._compiling:
            model = self._overrides.find(names) or Model(loader, names)
            self._overrides.remember(names, model)
        return model

    def _shape_input(self, expected: NodeArg, feed: Array) -> Array:
        check_feed(expected, feed)
        if feed.size > LONGEST:
            raise NotImplementedError(
                f"a shape or branch depends on the values of input {expected.name!r}, so it may "
                f"have at most {LONGEST} elements: got {feed.size}"
            )
        return np.asarray(feed).astype(expected._dtype)

    def _new_workload(self, key: Key, names: Sequence[str], feeds: list[Array]) -> Workload:
        outputs = self._chosen(names)
        make = functools.partial(self._trace, outputs, feeds)
        trace = new_trace(self._workloads, key, make, self._free_sizes)
        layouts = (part for part in key if type(part) is Layout)
        workload = Workload(trace.plan, _ports(self._data, layouts), _ports(outputs, trace.values))
        keep(self._workloads, key, workload, [trace])
        return workload

    def _chosen(self, names: Sequence[str]) -> list[NodeArg]:
        declared = {value.name: value for value in self.outputs}
        for name in names:
            if name not in declared:
                raise ValidationError(f"{name!r} is not among the outputs, {list(declared)}")
        return [declared[name] for name in names] or self.outputs

    def _free_sizes(self, layouts: list[Any]) -> Changes:
        """They are tracked in the first run too, so that every run folds the same nodes."""
        return Changes(layouts).expect(
            [
                [not isinstance(size, int) for size in expected.shape]
                if len(expected.shape) == len(layout.shape)
                else [True] * len(layout.shape)
                for expected, layout in zip(self._data, layouts, strict=True)
            ]
        )

    def _trace(
        self, outputs: list[NodeArg], feeds: list[Array], tracking: Tracking | None
    ) -> Trace:
        inputs: list[Array] = []
        for expected, feed, is_shape in zip(self.inputs, feeds, self._decides_shapes, strict=True):
            check_feed(expected, feed)
            layout = _row_major(feed.shape)
            inputs.append(feed if is_shape else Tensor._create(Symbolic(), layout, expected._dtype))

        def evaluate(*inputs: Array) -> list[Tensor]:
            graph, names = current_graph(), [output.name for output in outputs]
            results = Scope(self._target).evaluate(self._graph.pruned(names), inputs)
            return [
                graph.placeholder(graph.result(x))._view(Layout.contiguous(x.shape))
                for x in map(_as_declared, results, outputs)
            ]

        return Trace(evaluate, (tuple(inputs), {}), self.device, tracking)


_row_major = functools.lru_cache(256)(Layout.contiguous)


def _ports(values: Sequence[NodeArg], layouts: Iterable[Layout]) -> list[Port]:
    return [Port(x.name, layout, x._dtype, None) for x, layout in zip(values, layouts, strict=True)]


def _as_declared(result: Array, output: NodeArg) -> Tensor:
    """Only floats may differ from their declared type, since `precision` changes them."""
    if result.dtype != output._dtype and not all(map(is_floating, (result.dtype, output._dtype))):
        raise ValidationError(
            f"the model is malformed: it declares {output.name!r} as {output.type}, "
            f"and computes it as {result.dtype}"
        )
    return gpu.astype(on_gpu(result), output._dtype, copy=False)
