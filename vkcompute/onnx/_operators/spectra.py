"""Spectrograms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _array as gpu
from ..._base.dtypes import float32
from ..._tracing import record
from .._graph import Array
from .limits import check_table
from .registry import DTYPES, Call, translates


@translates("STFT", static=(1, 3), halved_dtype=float32)
def short_time_transform(
    op: Call, signal: Array, hop: Array, window: Array = None, length: Array = None
) -> Array:
    signal = signal[..., None] if signal.ndim == 2 else signal
    if signal.ndim != 3 or signal.shape[2] not in (1, 2):
        raise ValueError("its signal must be (batch, samples, 1), or (batch, samples, 2)")
    (batch, samples, parts), hop = signal.shape, hop.item()
    size = length.item() if length is not None else samples if window is None else window.size
    if not (hop > 0 and 0 < size <= samples) or (window is not None and window.shape != (size,)):
        raise ValueError(f"it cannot take frames of {size} samples, {hop} apart")
    if op["onesided"] and parts == 2:
        raise ValueError("a complex signal has no one-sided transform")
    shape = (batch, (samples - size) // hop + 1, size, parts)
    key = [record.axis_coordinates(shape, 0), record.coordinates(shape, (0, hop, 1, 0))]
    frames = op.widened(record.gather(signal, [*key, record.axis_coordinates(shape, 3)]))
    frames = frames if window is None else frames * window[:, None]
    bins = size // 2 + 1 if op["onesided"] else size
    check_table(size * bins)
    waves = op.table((size * parts, bins * 2), float32, _waves, size, bins, parts)
    spectra = gpu.reshape(frames, (*shape[:2], size * parts)) @ waves
    return op.cast(gpu.reshape(spectra, (*shape[:2], bins, 2)), signal.dtype)


def _waves(size: int, bins: int, parts: int) -> NDArray[Any]:
    turns = np.outer(np.arange(size), np.arange(bins)) % size / size
    waves = np.exp(-2j * np.pi * turns).round(15)
    return np.stack([waves, 1j * waves][:parts], axis=1).view(float).reshape(size * parts, -1)


@translates("MelWeightMatrix", folds=True, static=(0, 1, 2, 3, 4))
def mel_weights(op: Call, *numbers: Array) -> Array:
    """Triangles whose corners are evenly spaced in mels, and then rounded down to whole bins."""
    count, length, rate, *edges = (x.item() for x in numbers)
    op.check_fits((length // 2 + 1, count), np.float64)
    mels = np.linspace(*np.log1p(np.array(edges) / 700), count + 2, endpoint=False)
    corners = (length + 1) * 700 * np.expm1(mels) // rate
    low, peak, high = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(length // 2 + 1)[:, None]
    slopes = np.where(bins < peak, (bins - low) / (peak - low), (high - bins) / (high - peak))
    return np.where(bins == peak, 1, slopes.clip(0)).astype(DTYPES[op["output_datatype"]])
