"""Moving constants to the device."""

from collections.abc import Collection, Hashable, MutableMapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _array as gpu
from .._base.dtypes import float32
from .._base.progress import progress
from .._device.device import Device
from .._tensor.tensor import Tensor
from ._deferred import Deferred, detached, owner_of, without_repeats
from ._graph import Array, OnnxGraph, is_known
from ._measures import Measures, on_device
from ._precision import halved


def on_gpu(value: Array) -> Tensor:
    """While tracing: a value as a tensor. One number takes no buffer."""
    if type(value) is Measures:
        return on_device(value)
    if not is_known(value):
        tensor: Tensor = value
        return tensor
    stored, order = _in_memory_order(value)
    if stored.dtype == bool and stored.size > 1 and stored.all():  # a mask that hides nothing
        stored = np.asarray(True)
    if stored.size != 1:
        return _like(value, gpu.asarray(stored), order)
    dtype = float32 if value.dtype == np.float64 else value.dtype
    return gpu.broadcast_to(gpu.full((), stored.item(), dtype=dtype), value.shape)


def upload_weights(
    graph: OnnxGraph,
    on_host: Collection[str],
    device: Device,
    to_halve: Collection[str],
    uploaded: MutableMapping[Hashable, Tensor],
) -> list[Tensor]:
    """Replace the constants that only the device reads by tensors, which all workloads share.

    Each keeps its order in memory, and a matrix and its transpose share one buffer, which is
    found in `uploaded` or added to it. Returns one tensor for each buffer.
    """
    weights: dict[Hashable, Tensor] = {}
    this_graph = object()

    def placed(name: str, constant: NDArray[Any] | Deferred) -> Array:
        array = np.asarray(constant)
        stored, order = _in_memory_order(array)
        if name in on_host or stored.size <= 1 or array.dtype == np.float64:
            return detached(array)
        owner, half = owner_of(array), name in to_halve
        source = constant.source if isinstance(constant, Deferred) else (this_graph, id(owner))
        offset = stored.ctypes.data - owner.ctypes.data
        key = (source, offset, stored.shape, stored.strides, stored.dtype, half)
        if (tensor := uploaded.get(key)) is None:
            tensor = uploaded[key] = gpu.asarray(halved(stored) if half else stored, device=device)
        weights[key] = tensor
        return _like(array, tensor, order)

    constants = {}
    with progress("loading weights", sum(x.size for x in graph.constants.values())) as advance:
        for name, constant in graph.constants.items():
            constants[name] = placed(name, constant)
            advance(constant.size)
    graph.constants = constants
    found = list(weights.values())
    for node in graph.nodes:
        for subgraph in node.subgraphs:
            found += upload_weights(subgraph, on_host, device, to_halve, uploaded)
    return found


def _in_memory_order(array: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """The array without the repeats of a broadcast and with its widest stride first."""
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return without_repeats(array).transpose(order), order


def _like(array: NDArray[Any], stored: Tensor, order: list[int]) -> Tensor:
    tensor = gpu.permute_dims(stored, [order.index(axis) for axis in range(array.ndim)])
    return tensor if tensor.shape == array.shape else gpu.broadcast_to(tensor, array.shape)
