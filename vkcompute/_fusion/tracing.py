"""The one path from a call to the device: trace it once for each signature, then run its plan."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .._device import Device, Storage, as_device
from .._errors import ValidationError
from .._lru import LruCache
from .._tensor import Tensor, host_array, upload
from .graph import FOREIGN_PLACEHOLDER, Graph, Variable, check_same_device, recording
from .plan import Plan
from .record import standalone
from .trees import map_leaves, signature, tensors_in

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class Traces:
    """Owns a bounded cache of traces on each device. The caches go when it does."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity


_LIBRARY_TRACES = Traces(capacity=2048)


class _Returned:
    """A tensor in a trace's result, by its position among a run's storages."""

    __slots__ = ("form", "position")

    def __init__(self, position: int, tensor: Tensor) -> None:
        self.position = position
        self.form = (tensor._layout, tensor._dtype, tensor._info)


class Trace:
    """A function's plan for one signature, and the shape of what it returns."""

    __slots__ = ("plan", "result", "returned_captures")

    def __init__(
        self, function: Callable[..., Any], arguments: Any, storages: list[Storage], device: Device
    ) -> None:
        graph = Graph(device)
        args, kwargs = _with_placeholders(graph, arguments, storages)
        token = recording.set(graph)
        try:
            result = map_leaves(_detached, function(*args, **kwargs))
        finally:
            recording.reset(token)
            graph.is_finished = True
        returned = dict.fromkeys(graph.variable(tensor) for tensor in tensors_in(result))
        outputs = [variable for variable in returned if not variable.is_input]
        captures = {c.variable: s for s, c in graph.captured.items() if c.variable in returned}
        variables = [*(given.variable for given in graph.arguments), *outputs, *captures]
        positions = {variable: position for position, variable in enumerate(variables)}
        self.plan = Plan(graph, [variable.node for variable in outputs], device)
        self.returned_captures = list(captures.values())
        self.result = map_leaves(
            lambda x: _Returned(positions[graph.variable(x)], x) if isinstance(x, Tensor) else x,
            result,
        )

    def run(self, storages: list[Storage]) -> Any:
        self.plan.run(storages)
        storages += self.returned_captures
        result = self.result
        if type(result) is _Returned:
            return Tensor._create(storages[result.position], *result.form)
        return map_leaves(
            lambda x: Tensor._create(storages[x.position], *x.form) if type(x) is _Returned else x,
            result,
        )


def _detached(value: Any) -> Any:
    return standalone(value) if isinstance(value, Tensor) else value


def _with_placeholders(graph: Graph, arguments: Any, storages: list[Storage]) -> Any:
    tensors = tensors_in(arguments)
    variables: dict[Any, Variable] = {}
    for storage in storages:
        views = [tensor for tensor in tensors if tensor._storage is storage]
        size = max(view._layout.span.stop for view in views)
        variables[storage] = graph.add_argument(views[0].dtype, size)
    return map_leaves(
        lambda x: (
            Tensor._create(variables[x._storage], x._layout, x._dtype, x._info)
            if isinstance(x, Tensor)
            else x
        ),
        arguments,
    )


def _record(graph: Graph, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Add the function's operations to a graph that is being recorded."""
    if graph.is_finished:
        raise ValueError("a placeholder was kept after the compiled call that it belongs to")
    storages: list[Any] = []
    signature((args, kwargs), storages)
    if any(type(storage) is Variable and storage.graph is not graph for storage in storages):
        raise ValidationError(FOREIGN_PLACEHOLDER)
    if any(isinstance(storage, np.ndarray) for storage in storages):
        args, kwargs = map_leaves(
            lambda x: graph.embed(host_array(x)) if isinstance(x, np.ndarray) else x, (args, kwargs)
        )
    token = recording.set(graph)
    try:
        return function(*args, **kwargs)
    finally:
        recording.reset(token)


def call(
    function: Callable[..., Any], traces: Traces, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run `function` on the device, or record it if a graph is being recorded."""
    if (graph := recording.get()) is not None:
        return _record(graph, function, args, kwargs)
    storages: list[Any] = []
    # A compiled function is not part of its own keys: they would keep it alive.
    key = (traces is _LIBRARY_TRACES and function, *[signature(arg, storages) for arg in args])
    if kwargs:
        key += (None, signature(kwargs, storages))
    device = None
    for storage in storages:
        if type(storage) is not Storage:
            return _call_mixed(function, traces, args, kwargs, storages)
        if storage.device is not device:
            if device is not None:
                check_same_device(device, storage.device)
            device = storage.device
    if device is None:
        device = as_device(kwargs.get("device") if traces is _LIBRARY_TRACES else None)
    cache = device._plans.get(traces)
    if cache is None:
        cache = device._plans[traces] = LruCache(traces.capacity)
    trace = cache.find(key)
    if trace is None:
        device._runtime.check_usable()
        trace = cache.remember(key, Trace(function, (args, kwargs), storages, device))
    return trace.run(storages)


def _call_mixed(
    function: Callable[..., Any], traces: Traces, args: Any, kwargs: Any, storages: list[Any]
) -> Any:
    """With a placeholder among the arguments, record. Otherwise upload the NumPy arrays."""
    for storage in storages:
        if isinstance(storage, Variable):
            return _record(storage.graph, function, args, kwargs)
    device = next((s.device for s in storages if isinstance(s, Storage)), None)
    device = device or as_device(kwargs.get("device") if traces is _LIBRARY_TRACES else None)
    args, kwargs = map_leaves(
        lambda x: upload(host_array(x), device) if isinstance(x, np.ndarray) else x, (args, kwargs)
    )
    return call(function, traces, args, kwargs)


def traced(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Make a library function out of one that works on placeholders.

    The body runs once for each signature, so its checks cost nothing on later calls, and all that
    it does is fused. NumPy arrays among the arguments reach it as tensors. With no tensor among
    them, the keyword `device` says where it runs.
    """

    @functools.wraps(function)
    def wrapper(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        result: _Result = call(function, _LIBRARY_TRACES, args, kwargs)
        return result

    return wrapper
