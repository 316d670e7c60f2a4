"""The one path from a call to the device: find or make its trace, then run the plan."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.errors import ValidationError, warn
from .._device.device import Device, Storage, as_device, check_same_device
from .._tensor.tensor import Tensor
from .._tensor.upload import host_array, upload
from .families import keep, new_trace
from .graph import FOREIGN_PLACEHOLDER, Graph, Input, Variable, recording
from .trace import Arguments, Trace, run_on, tensors_in
from .trees import describe, leaves, map_leaves

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


_ARRAY_IS_WRITTEN = (
    "vkcompute cannot write to a NumPy array, as it works on a copy on the device: pass a tensor"
)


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
        return run_on(graph, function, *arguments)
    copies: list[Input] = []

    def embed(array: NDArray[Any]) -> Tensor:
        tensor = graph.embed(host_array(array))
        copies.append(Input(graph.variable(tensor).node, graph.variable(tensor)))
        return tensor

    arguments = map_leaves(lambda x: embed(x) if isinstance(x, np.ndarray) else x, arguments)
    result = run_on(graph, function, *arguments)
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
    on_device = {tensor._storage for tensor in tensors_in(given)}
    if any(storages[position] not in on_device for position in trace.plan.updated_arguments):
        raise TypeError(_ARRAY_IS_WRITTEN)


def traced(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Make a library function out of one that works on placeholders.

    The body runs only to be traced, so its checks cost nothing on later calls, and all that
    it does is fused. NumPy arrays among the arguments reach it as tensors. With no tensor among
    them, the keyword `device` says where it runs. A tensor that is given as `out` is the result.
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
            make = functools.partial(Trace, function, (args, kwargs), device)
            trace = new_trace(device._plans, key, make)
            keep(device._plans, key, trace, [trace])
        else:
            for warning in trace.graph.warnings:
                warn(*warning)
        if with_arrays and trace.plan.updated_arguments:
            check_no_array_is_written(with_arrays, list(storages), trace)
        result = trace.run(list(storages))
        return kwargs["out"] if kwargs and type(kwargs.get("out")) is Tensor else result

    return call
