"""From a device to the host."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._device.device import Storage
from .._hooks.index import INDEX_LIMIT
from .._runtime.interface import ALIGNMENT, Download
from .._tensor.tensor import Tensor
from .._tracing.graph import check_readable
from .conversion import packed


def download(tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
    """Row-major host copies of tensors on one device, for the price of one wait."""
    arrays, sources, requests = [], [], []
    for tensor in tensors:
        check_readable(tensor)
        order = None
        if not tensor._layout.is_contiguous:
            if not _fits_one_binding(tensor):  # then only a transfer in memory order may work
                order = tensor._layout.memory_order
                tensor = tensor._view(tensor._layout.permute(order))
            tensor = tensor if tensor._layout.is_contiguous else packed(tensor)
        assert isinstance(tensor._storage, Storage)
        array = np.empty(tensor._layout.shape, tensor._dtype)
        start = tensor._layout.offset * array.itemsize
        requests.append(Download(tensor._storage.buffer, start, array.reshape(-1).view(np.uint8)))
        arrays.append(array if order is None else array.transpose(np.argsort(order)))
        sources.append(tensor._storage)
    if sources:
        sources[0].device._download(requests, sources)
    return [np.asarray(array, order="C") for array in arrays]


def _fits_one_binding(tensor: Tensor) -> bool:
    reach = min(tensor.device._runtime.info.limits.binding_bytes - ALIGNMENT, INDEX_LIMIT)
    return tensor._layout.span.size * tensor._dtype.itemsize <= reach
