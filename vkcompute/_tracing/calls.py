"""The one path from a call to the device: trace it once for each signature, then run its plan."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.errors import ValidationError
from .._device.device import Device, Storage, as_device, check_same_device
from .._planning.plan import Plan
from .._tensor.tensor import Tensor
from .._tensor.upload import host_array, upload
from .graph import FOREIGN_PLACEHOLDER, Graph, Input, Variable, recording
from .record import standalone
from .trees import Returned, describe, leaves, map_leaves

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

_ARRAY_IS_WRITTEN = (
    "vkcompute cannot write to a NumPy array, as it works on a copy on the device: pass a tensor"
)


class Trace:
    """A function's plan for one signature, and the shape of what it returns."""

    __slots__ = ("_returned_captures", "captured", "graph", "plan", "result")

    def __init__(self, function: Callable[..., Any], arguments: Arguments, device: Device) -> None:
        device._runtime.check_usable()
        self.graph = graph = Graph(device)
        try:
            args, kwargs = _with_placeholders(graph, arguments)
            result = _run_on(graph, function, args, kwargs)
            returned = dict.fromkeys(graph.variable(tensor) for tensor in _tensors_in(result))
            outputs = [variable for variable in returned if not variable.is_input]
            captures = {c.variable: s for s, c in graph.captured.items() if c.variable in returned}
            variables = [*(given.variable for given in graph.arguments), *outputs, *captures]
            positions = {variable: position for position, variable in enumerate(variables)}
            self.plan = Plan(graph.computation([variable.node for variable in outputs]), device)
            self.captured = frozenset(graph.captured)
            self._returned_captures = list(captures.values())
            self.result = map_leaves(
                lambda x: Returned(positions[graph.variable(x)], x) if type(x) is Tensor else x,
                result,
            )
        finally:
            graph.finish()

    def run(self, storages: list[Storage]) -> Any:
        """`storages` are the arguments', in the order in which they first appear."""
        self.plan.run(storages)
        if self._returned_captures:
            storages += self._returned_captures
        result = self.result
        if type(result) is Returned:
            return Tensor._create(
                storages[result.position], result.layout, result.dtype, result.info
            )
        return result if result is None else _filled(result, storages)


def _filled(result: Any, storages: list[Storage]) -> Any:
    def fill(leaf: Any) -> Any:
        if type(leaf) is Returned:
            return Tensor._create(storages[leaf.position], leaf.layout, leaf.dtype, leaf.info)
        return leaf

    return map_leaves(fill, result)


def _tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(value) if type(leaf) is Tensor]


def _with_placeholders(graph: Graph, arguments: Arguments) -> Any:
    """Tensors that share a storage share a variable, so that each sees the others' writes."""
    extents: dict[Any, tuple[Any, int]] = {}
    for tensor in _tensors_in(arguments):
        padding = tensor._info.padding if tensor._info and tensor._layout.size else 0
        _, size = extents.get(tensor._storage, (None, 0))
        extents[tensor._storage] = (tensor._dtype, max(size, tensor._layout.span.stop + padding))
    variables = {storage: graph.add_argument(*extent) for storage, extent in extents.items()}

    def placeholder(leaf: Any) -> Any:
        if type(leaf) is Tensor:
            return Tensor._create(variables[leaf._storage], leaf._layout, leaf._dtype, leaf._info)
        return leaf

    return map_leaves(placeholder, arguments)


def _run_on(graph: Graph, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    token = recording.set(graph)
    try:
        result = function(*args, **kwargs)
        return map_leaves(lambda x: standalone(x) if type(x) is Tensor else x, result)
    finally:
        recording.reset(token)


def record_call(graph: Graph, function: Callable[..., Any], arguments: Arguments) -> Any:
    """Add the function's operations to a graph that is being recorded."""
    if graph.is_finished:
        raise ValueError("a placeholder was kept after the compiled call that it belongs to")
    given = leaves(arguments)
    for tensor in (x for x in given if type(x) is Tensor):
        if graph.is_foreign(tensor):
            raise ValidationError(FOREIGN_PLACEHOLDER)
        tensor._inspect()  # the function may read its layout and capture nothing
    if not any(isinstance(x, np.ndarray) for x in given):
        return _run_on(graph, function, *arguments)
    copies: list[Input] = []

    def embed(array: NDArray[Any]) -> Tensor:
        tensor = graph.embed(host_array(array))
        copies.append(Input(graph.variable(tensor).node, graph.variable(tensor)))
        return tensor

    arguments = map_leaves(lambda x: embed(x) if isinstance(x, np.ndarray) else x, arguments)
    result = _run_on(graph, function, *arguments)
    if any(copy.is_updated for copy in copies):
        raise TypeError(_ARRAY_IS_WRITTEN)
    return result


def common_device(storages: Iterable[Any], default: Any) -> Device | None:
    """Where a call runs. `None` if it has placeholders or NumPy arrays among its arguments."""
    device = None
    for storage in storages:
        if type(storage) is not Storage:
            return None
        if device is None:
            device = storage.device
        elif storage.device is not device:
            check_same_device(device, storage.device)
    return device or as_device(default)


def graph_of(storages: Iterable[Any]) -> Graph | None:
    return next((storage.graph for storage in storages if type(storage) is Variable), None)


def uploaded(arguments: Arguments, storages: Iterable[Any], default: Any) -> Arguments:
    """The arguments with tensors in place of NumPy arrays."""
    device = common_device([s for s in storages if type(s) is Storage], default)
    assert device is not None
    result: Arguments = map_leaves(
        lambda x: upload(host_array(x), device) if isinstance(x, np.ndarray) else x, arguments
    )
    return result


def check_no_array_is_written(given: Arguments, storages: list[Storage], trace: Trace) -> None:
    """`given` are the arguments before they were `uploaded`."""
    on_device = {tensor._storage for tensor in _tensors_in(given)}
    if any(storages[position] not in on_device for position in trace.plan.updated_arguments):
        raise TypeError(_ARRAY_IS_WRITTEN)


def traced(
    function: Callable[_Parameters, _Result],
    *,
    make_trace: Callable[[Callable[..., Any], Arguments, Device], Trace] = Trace,
) -> Callable[_Parameters, _Result]:
    """Make a library function out of one that works on placeholders.

    The body runs once for each signature, so its checks cost nothing on later calls, and all that
    it does is fused. NumPy arrays among the arguments reach it as tensors. With no tensor among
    them, the keyword `device` says where it runs.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if (graph := recording.get()) is not None:
            return record_call(graph, function, (args, kwargs))
        with_arrays = None
        while True:  # twice if NumPy arrays must be uploaded
            signature: list[Any] = [function]
            storages: dict[Any, int] = {}
            describe(args, signature, storages)
            if kwargs:
                describe(kwargs.values(), signature, storages)
                signature.append(tuple(kwargs))
            if (device := common_device(storages, kwargs.get("device"))) is not None:
                break
            if (graph := graph_of(storages)) is not None:
                return record_call(graph, function, (args, kwargs))
            with_arrays = (args, kwargs)
            args, kwargs = uploaded(with_arrays, storages, kwargs.get("device"))
        key = tuple(signature)
        trace = device._plans.find(key)
        if trace is None:
            trace = device._plans.remember(key, make_trace(function, (args, kwargs), device))
        if with_arrays and trace.plan.updated_arguments:
            check_no_array_is_written(with_arrays, list(storages), trace)
        return trace.run(list(storages))

    return call
