"""Tensors as text, under NumPy's print options."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._device.device import Storage, is_forked
from .._tensor.tensor import Tensor
from .._tracing.graph import recording
from .download import download

_PREFIX = "Tensor("


def describe(tensor: Tensor) -> str:
    """`repr(tensor)`"""
    absence = _why_unreadable(tensor)
    parts = [f"<{absence}>" if absence else _text(tensor, ", ", _PREFIX)]
    if absence or tensor.size == 0 or _is_summarized(tensor):
        parts.append(f"shape={tensor.shape}")
    parts.append(f"dtype={tensor.dtype}")
    if tensor._quantization is not None:
        parts.append(f"quantization={tensor._quantization}")
    return f"{_PREFIX}{', '.join(parts)})"


def values_text(tensor: Tensor) -> str:
    """`str(tensor)`"""
    if _why_unreadable(tensor):
        return describe(tensor)
    return _text(tensor, " ", "") if tensor.ndim else str(tensor.numpy())


def _why_unreadable(tensor: Tensor) -> str | None:
    if not isinstance(tensor._storage, Storage):
        return "placeholder"
    if is_forked():
        return "unreadable after a fork"
    if tensor.device._runtime.failure is not None:
        return "device closed or lost"
    return None if recording.get() is None else "captured"


def _is_summarized(tensor: Tensor) -> bool:
    return tensor.ndim > 0 and tensor.size > np.get_printoptions()["threshold"]


def _text(tensor: Tensor, separator: str, prefix: str) -> str:
    if _is_summarized(tensor):
        return np.array2string(_edges(tensor), separator=separator, prefix=prefix, threshold=0)
    return np.array2string(tensor.numpy(), separator=separator, prefix=prefix)


def _edges(tensor: Tensor) -> NDArray[Any]:
    """The elements that a summary shows, with one filler where it leaves some out."""
    edge = max(np.get_printoptions()["edgeitems"], 1)
    ends = [
        [slice(None, edge), slice(-edge, None)] if size > 2 * edge else [slice(None)]
        for size in tensor.shape
    ]
    corners = list(itertools.product(*ends))
    edges = np.zeros([min(size, 2 * edge + 1) for size in tensor.shape], tensor.dtype)
    fetched = download([tensor[corner] for corner in corners])
    for corner, values in zip(corners, fetched, strict=True):
        edges[corner] = values
    return edges
