"""A part of a model that runs without the host, and the workloads that do so for each shape."""

import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _array as gpu
from .._array.download import download
from .._base.dtypes import is_floating
from .._base.errors import ValidationError
from .._base.layout import Layout
from .._base.lru import MemoryCache
from .._base.sizes import is_tracked
from .._tensor.tensor import Symbolic, Tensor
from .._tracing.families import Cache, Key, keep, new_trace
from .._tracing.record import current_graph
from .._tracing.trace import Trace, Tracking
from .._tracing.trees import Returned
from .._tracing.variables import Changes
from .._tracing.workload import Port, Workload
from ._doubles import refuse_doubles
from ._evaluation import Scope, Target
from ._graph import Array, OnnxGraph
from ._interface import NodeArg, check_feed
from ._measures import LONGEST, Measures, measured
from ._operators.limits import check_list
from ._weights import on_gpu

CACHED_WORKLOADS = 128


@dataclass(frozen=True)
class Shared:
    """What the segments of a model have in common."""

    target: Target
    free: dict[str, list[bool]] = field(default_factory=dict)
    """Which sizes of a tensor, or which elements of a value on the host, will likely change."""
    planning: threading.Lock = field(default_factory=threading.Lock)


class Planned(NamedTuple):
    workload: Workload
    numbers: dict[str, NDArray[Any]]
    """The outputs that the host knows without a run. The others are the workload's."""


class _Numbers(NamedTuple):
    """`Measures`, as a trace can take and give them."""

    items: list[Any]
    blank: NDArray[Any]
    """Has the shape and the dtype."""

    def array(self, value: Callable[[Any], Any] = lambda item: item) -> Array:
        return measured(list(map(value, self.items)), self.blank.shape, self.blank.dtype)


class Segment:
    def __init__(
        self,
        graph: OnnxGraph,
        shared: Shared,
        feeds: Sequence[NodeArg] = (),
        outputs: Sequence[NodeArg] = (),
    ) -> None:
        """`feeds` and `outputs` are given if all its inputs, or outputs, are the model's."""
        self.graph = graph
        self.workloads: Cache = MemoryCache(CACHED_WORKLOADS)
        self._shared, self._device = shared, shared.target.device
        self._feeds, self._outputs = feeds, outputs
        self._on_host = [name in shared.target.on_host for name in graph.inputs]

    def bind(self, values: list[Array]) -> tuple[Planned, list[Tensor]]:
        """The workload for such inputs, and its arguments."""
        signature: list[Any] = []
        data = []
        for position, value in enumerate(values):
            if self._on_host[position]:
                values[position] = value = read(self.graph.inputs[position], value)
                signature += _signature(value)
            elif type(value) is Tensor:  # a decoder has scores of them for each token
                signature += (_row_major(value._layout.shape), value._dtype)
                data.append(value)
            else:
                signature += (_row_major(value.shape), value.dtype)
                data.append(value)
        planned = self.workloads.find(key := tuple(signature))
        if planned is None:
            with self._shared.planning:
                planned = self.workloads.find(key) or self._plan(key, values)
        return planned, [
            x
            if type(x) is Tensor and x._storage.device is self._device
            else gpu.asarray(x, device=self._device)
            for x in data
        ]

    def _plan(self, key: Key, values: list[Array]) -> Planned:
        make = functools.partial(self._trace, values)
        trace = new_trace(self.workloads, key, make, functools.partial(self._changes, values))
        tensors, numbers = trace.result
        inputs = [
            Port(name, _row_major(x.shape), x.dtype if type(x) is Tensor else _native(x), None)
            for name, x, on_host in zip(self.graph.inputs, values, self._on_host, strict=True)
            if not on_host
        ]
        outputs = [Port(name, trace.values[x.value], x.dtype, None) for name, x in tensors]

        def value(item: Any) -> Any:
            return trace.values[item.value] if type(item) is Returned else item

        known = {name: x.array(value) if type(x) is _Numbers else x for name, x in numbers}
        planned = Planned(Workload(trace.plan, inputs, outputs), known)
        keep(self.workloads, key, planned, [trace])
        return planned

    def _changes(self, values: list[Array], numbers: list[Any]) -> Changes:
        """Free sizes are tracked in the first run too, so that every run folds the same nodes."""
        free: list[Sequence[bool]] = []
        for name, x, on_host in zip(self.graph.inputs, values, self._on_host, strict=True):
            count = x.size if on_host else x.ndim
            if len(flags := self._shared.free.get(name, ())) != count:
                flags = [on_host or bool(self._feeds)] * count
            if not on_host:
                free.append(flags)
            elif _is_trackable(x):
                free += [[flag] for flag in flags]
        return Changes(numbers).expect(free, is_complete=bool(self._feeds))

    def _trace(self, values: list[Array], tracking: Tracking | None) -> Trace:
        for expected, feed in zip(self._feeds, values, strict=False):
            check_feed(expected, feed)
        inputs: list[Any] = []
        for name, x, on_host in zip(self.graph.inputs, values, self._on_host, strict=True):
            if not on_host:
                refuse_doubles([name] * (x.dtype == np.float64))
                x = Tensor._create(Symbolic(), _row_major(x.shape), _native(x))
            elif _is_trackable(x):
                x = _Numbers(x.ravel().tolist(), x)
            inputs.append(x)
        return Trace(self._evaluate, (tuple(inputs), {}), self._device, tracking)

    def _evaluate(self, *inputs: Any) -> tuple[list[tuple[str, Any]], ...]:
        arrays = [x.array() if type(x) is _Numbers else x for x in inputs]
        results = Scope(self._shared.target).evaluate(self.graph, arrays)
        if self._outputs:
            results = list(map(_as_declared, results, self._outputs))
        graph, tensors, numbers = current_graph(), [], []
        for name, x in zip(self.graph.outputs, results, strict=True):
            on_host = name in self._shared.target.on_host
            if type(x) is Tensor or not on_host:
                refuse_doubles([name] * (x.dtype == np.float64))
                node = graph.result(on_gpu(x))
                tensors.append((name, graph.placeholder(node)._view(Layout.contiguous(x.shape))))
                self._note_free(name, () if on_host else x.shape)
            elif type(x) is Measures:
                numbers.append((name, _Numbers([*x.items.flat], np.empty(x.shape, x.dtype))))
                self._note_free(name, x.items.flat)
            else:
                numbers.append((name, x))
                self._note_free(name, x.flat if _is_trackable(x) else ())
        return tensors, numbers

    def _note_free(self, name: str, numbers: Iterable[Any]) -> None:
        self._shared.free.setdefault(name, list(map(is_tracked, numbers)))


_row_major = functools.lru_cache(256)(Layout.contiguous)


def read(name: str, value: Array) -> NDArray[Any]:
    """A copy on the host."""
    check_length(name, value)
    return download([value])[0] if type(value) is Tensor else np.array(value, _native(value))


def check_length(name: str, value: Array) -> None:
    try:
        check_list(value.size)
    except ValueError as error:
        raise ValidationError(f"{name!r} decides a shape or a branch, but {error}") from None


def _native(x: Array) -> np.dtype[Any]:
    return x.dtype if x.dtype.isnative else np.dtype(x.dtype.name)  # type: ignore[no-any-return]


def _is_trackable(x: NDArray[Any]) -> bool:
    """Otherwise each value has a plan of its own."""
    return x.size <= LONGEST and x.dtype.kind in "iuf"


def _signature(x: NDArray[Any]) -> list[Any]:
    if not _is_trackable(x):
        return [(x.shape, x.dtype, x.tobytes())]
    parts: list[Any] = [(x.shape, x.dtype)]
    for number in x.ravel().tolist():
        parts += (int, number) if type(number) is int else (float, number.hex())
    return parts


def _as_declared(result: Array, output: NodeArg) -> Tensor:
    """Only floats may differ from their declared type, since `precision` changes them."""
    check_declared(result, output)
    return gpu.astype(on_gpu(result), output._dtype, copy=False)


def check_declared(result: Array, output: NodeArg) -> None:
    if result.dtype != output._dtype and not all(map(is_floating, (result.dtype, output._dtype))):
        raise ValidationError(
            f"the model is malformed: it declares {output.name!r} as {output.type}, "
            f"and computes it as {result.dtype}"
        )
