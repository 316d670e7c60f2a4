"""Moving constants to the device."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _array as gpu
from .._base.dtypes import float32
from .._device.device import Device
from .._tensor.tensor import Tensor
from ._graph import Array, OnnxGraph, is_known
from ._precision import halved


def on_gpu(value: Array) -> Tensor:
    """Inside a sketch: a value as a tensor. One number takes no buffer."""
    if not is_known(value):
        tensor: Tensor = value
        return tensor
    stored, order = _in_memory_order(value)
    if stored.size != 1:
        return _like(value, gpu.asarray(stored), order)
    dtype = float32 if value.dtype == np.float64 else value.dtype
    return gpu.broadcast_to(gpu.full((), stored.item(), dtype=dtype), value.shape)


def upload_weights(
    graph: OnnxGraph, on_host: Collection[str], device: Device, to_halve: Collection[str]
) -> list[Tensor]:
    """Replace the constants that only the device reads by tensors, which all workloads share.

    Each keeps its order in memory, and a matrix and its transpose share one buffer. Returns
    one tensor for each buffer.
    """
    uploaded: dict[Hashable, Tensor] = {}
    # `uploaded` goes by address, so the arrays must all live until the end.
    for name, array in list(graph.constants.items()):
        stored, order = _in_memory_order(array)
        if name in on_host or stored.size <= 1 or array.dtype == np.float64:
            continue
        half = name in to_halve
        key = (stored.ctypes.data, stored.shape, stored.strides, stored.dtype, half)
        if key not in uploaded:
            uploaded[key] = gpu.asarray(halved(stored) if half else stored, device=device)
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


def _like(array: NDArray[Any], stored: Tensor, order: list[int]) -> Tensor:
    tensor = gpu.permute_dims(stored, [order.index(axis) for axis in range(array.ndim)])
    return tensor if tensor.shape == array.shape else gpu.broadcast_to(tensor, array.shape)
