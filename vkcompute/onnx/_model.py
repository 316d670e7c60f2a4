"""A loaded model: its weights on a device, and the programs that run it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from .. import _array as gpu
from .._array.download import download
from .._base.errors import ValidationError
from .._base.lru import LruCache
from .._tensor.tensor import Tensor
from .._tracing.families import report
from .._tracing.trace import tensors_in
from .._tracing.trees import map_leaves
from .._tracing.workload import Workload
from ._demands import Demands
from ._graph import Array, OnnxNode
from ._interface import NodeArg, check_feed, ordered_feeds
from ._loading import Loader
from ._operators.limits import TooManySteps
from ._program import Program, Values
from ._segment import Planned, Segment, Shared, check_declared

CACHED_PROGRAMS = 32
CACHED_OVERRIDES = 4


class Model:
    def __init__(self, loader: Loader, overridden: frozenset[str] = frozenset()) -> None:
        self._graph, self.inputs, self._weights = loader.load(overridden)
        self.outputs, self.overridable = loader.outputs, loader.overridable
        self.data_paths = loader.data_paths
        self.device = loader.target.device
        self._demands = Demands(self._graph, self.inputs)
        self._shared = Shared(replace(loader.target, on_host=frozenset(self._demands.on_host)))
        for value in self.inputs:
            if value._has_rank and value.name not in self._demands.on_host:
                self._shared.free[value.name] = [not isinstance(x, int) for x in value.shape]
        self._loader = loader if loader.overridable and not overridden else None
        self._overridable_names = frozenset(value.name for value in self.overridable)
        self._overrides: LruCache[frozenset[str], Model] = LruCache(CACHED_OVERRIDES)
        self._programs: LruCache[tuple[str, ...], Program] = LruCache(CACHED_PROGRAMS)
        self._has_containers = any(value._is_container for value in self.outputs)
        self._changing = threading.Lock()

    def run(self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]) -> list[Any]:
        workload, arguments, values = self._start(output_names, feeds)
        if not self._has_containers:
            return download(workload(*arguments))
        tensors = iter(workload(*arguments))
        results = [
            self._contents(x, values[x.name]) if x._is_container else next(tensors)
            for x in self._chosen(output_names or ())
        ]
        arrays = iter(download(tensors_in(results)))
        return map_leaves(lambda x: x if x is None else next(arrays), results)  # type: ignore[no-any-return]

    def bind(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> tuple[Workload, list[Tensor]]:
        """The last workload, which gives those outputs, and its arguments. All others have run."""
        if self._has_containers:
            for value in (x for x in self._chosen(output_names or ()) if x._is_container):
                raise NotImplementedError(
                    f"only `run` can give {value.name!r}, whose type is {value.type}"
                )
        return self._start(output_names, feeds)[:2]

    def last_workloads(self) -> list[Workload]:
        """Of each segment, the workload that it used last."""
        entries = (reversed(list(segment.workloads.values())) for segment in self._segments())
        found = (next((x for x in each if type(x) is Planned), None) for each in entries)
        return [planned.workload for planned in found if planned]

    def weight_bytes(self, *workloads: Workload) -> int:
        """The device memory of the weights, and of the constants that these workloads add."""
        storages: set[Any] = {x._storage for x in self._weights}
        storages.update(*(workload._plan.held for workload in workloads))
        return sum(storage.buffer.size for storage in storages)

    def __str__(self) -> str:
        counts = [len([*program.segments()]) for program in list(self._programs.values())]
        plans = report(*(segment.workloads for segment in self._segments()))
        return plans if max(counts, default=1) == 1 else f"{max(counts)} segments, {plans}"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "an InferenceSession belongs to its device and cannot be pickled or deep-copied: open "
            "one in each process. Threads may share one"
        )

    def _segments(self) -> list[Segment]:
        return [x for program in list(self._programs.values()) for x in program.segments()]

    def _start(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> tuple[Workload, list[Tensor], Values]:
        if self._loader is not None and (model := self._overriding(self._loader, feeds)):
            return model._start(output_names, feeds)
        inputs = ordered_feeds(self.inputs, feeds)
        names = _as_names(output_names)
        while True:
            program = self._programs.find(names) or self._new_program(names)
            try:
                values: Values = {}
                if not program.is_whole:
                    values = dict(map(self._placed, self.inputs, inputs))
                    program.run(values)
                last = program.last
                given = inputs if program.is_whole else [values[x] for x in last.graph.inputs]
                planned, arguments = last.bind(given)
                return planned.workload, arguments, values
            except TooManySteps as error:
                self._stop_unrolling(error.args[0])

    def _new_program(self, names: tuple[str, ...]) -> Program:
        outputs = self._chosen(names)
        graph = self._graph.pruned(output.name for output in outputs)
        with self._changing:
            return self._programs.find(names) or self._programs.remember(
                names, Program(graph, self._demands, self._shared, (self.inputs, outputs))
            )

    def _stop_unrolling(self, node: OnnxNode) -> None:
        with self._changing:
            self._demands = Demands(self._graph, self.inputs, {*self._demands.driven, node})
            self._programs.clear()

    def _placed(self, expected: NodeArg, feed: Array) -> tuple[str, Array]:
        """A feed is uploaded once for all segments."""

        def placed(x: Array) -> Array:
            check_feed(expected, x)
            on_host = expected.name in self._demands.on_host
            return x if on_host else gpu.asarray(x, device=self.device)

        return expected.name, feed if feed is None else map_leaves(placed, feed)

    def _contents(self, output: NodeArg, value: Any) -> Any:
        def as_declared(x: Array) -> Tensor:
            check_declared(x, output)
            return gpu.asarray(x, output._dtype, device=self.device)

        if value is None:
            return None
        return list(map(as_declared, value)) if type(value) is tuple else as_declared(value)

    def _overriding(self, loader: Loader, feeds: Mapping[str, Any]) -> "Model | None":
        """This model has its initializers folded in, so feeding some takes another."""
        if not (
            isinstance(feeds, Mapping) and (names := self._overridable_names.intersection(feeds))
        ):
            return None
        with self._changing:
            model = self._overrides.find(names) or Model(loader, names)
            self._overrides.remember(names, model)
        return model

    def _chosen(self, names: Sequence[str]) -> list[NodeArg]:
        declared = {value.name: value for value in self.outputs}
        for name in _as_names(names):
            if name not in declared:
                raise ValidationError(f"{name!r} is not among the outputs, {list(declared)}")
        return [declared[name] for name in names] or self.outputs


def _as_names(output_names: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(output_names, str):
        raise TypeError(f"output_names is a list of names, or None: got {output_names!r}")
    return tuple(output_names or ())
