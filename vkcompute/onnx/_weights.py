"""Moving constants to the device."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkcompute as vc

from ._graph import Graph, Value, is_known
from ._precision import halved


def as_tensor(value: Value) -> vc.Tensor:
    """Inside a sketch: a value as a tensor. One number takes no buffer."""
    if not is_known(value):
        tensor: vc.Tensor = value
        return tensor
    stored, order = _in_memory_order(value)
    if stored.size != 1:
        return _like(value, vc.asarray(stored), order)
    dtype = vc.float32 if value.dtype == np.float64 else value.dtype
    return vc.broadcast_to(vc.full((), stored.item(), dtype=dtype), value.shape)


def upload_weights(
    graph: Graph, on_host: Collection[str], device: vc.Device, to_halve: Collection[str]
) -> list[vc.Tensor]:
    """Replace the constants that only the device reads by tensors, which all workloads share.

    Each keeps its order in memory, and a matrix and its transpose share one buffer. Returns
    one tensor for each buffer.
    """
    uploaded: dict[Hashable, vc.Tensor] = {}
    # `uploaded` goes by address, so the arrays must all live until the end.
    for name, array in list(graph.constants.items()):
        stored, order = _in_memory_order(array)
        if name in on_host or stored.size <= 1 or array.dtype == np.float64:
            continue
        half = name in to_halve
        key = (stored.ctypes.data, stored.shape, stored.strides, stored.dtype, half)
        if key not in uploaded:
            uploaded[key] = vc.asarray(halved(stored) if half else stored, device=device)
        graph.constants[name] = _like(array, uploaded[key], order)
    weights = list(uploaded.values())
    for node in graph.nodes:
        for subgraph in node.subgraphs:
            weights += upload_weights(subgraph, on_host, device, to_halve)
    return weights


def _in_memory_order(array: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """The array without the repeats of a broadcast and with its widest stride first."""
    distinct = array[(*(slice(None if step else 1) for step in array.strides), ...)]
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return distinct.transpose(order), order


def _like(array: NDArray[Any], stored: vc.Tensor, order: list[int]) -> vc.Tensor:
    tensor = vc.permute_dims(stored, [order.index(axis) for axis in range(array.ndim)])
    return tensor if tensor.shape == array.shape else vc.broadcast_to(tensor, array.shape)
