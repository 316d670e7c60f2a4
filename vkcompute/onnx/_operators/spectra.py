"""Spectrograms."""

import numpy as np

from ... import fft
from ..._base.dtypes import complex64, float32, is_complex
from ..._tracing import record
from .._graph import Array
from .fourier import as_complex, as_pairs
from .registry import DTYPES, Call, translates


@translates("STFT", static=(1, 3), halved_dtype=float32)
def short_time_transform(
    op: Call, x: Array, hop: Array, window: Array = None, length: Array = None
) -> Array:
    signal = x if x.ndim == 2 else as_complex(x)
    if signal.ndim != 2 or (op["onesided"] and is_complex(signal.dtype)):
        raise ValueError("it takes a batch of signals, which must be real if it is one-sided")
    (batch, samples), hop = signal.shape, hop.item()
    size = length.item() if length is not None else samples if window is None else window.size
    if not (hop > 0 and 0 < size <= samples) or (window is not None and window.shape != (size,)):
        raise ValueError(f"it cannot take frames of {size} samples, {hop} apart")
    shape = (batch, (samples - size) // hop + 1, size)
    op.check_fits(shape, complex64)
    key = [record.axis_coordinates(shape, 0), record.coordinates(shape, (0, hop, 1))]
    frames = op.widened(record.gather(signal, key))
    transform = fft.rfft if op["onesided"] else fft.fft
    return op.cast(as_pairs(transform(frames if window is None else frames * window)), x.dtype)


@translates("MelWeightMatrix", folds=True, static=(0, 1, 2, 3, 4))
def mel_weights(op: Call, *numbers: Array) -> Array:
    """Triangles whose corners are evenly spaced in mels, and then rounded down to whole bins."""
    count, length, rate, *edges = (x.item() for x in numbers)
    op.check_fits((length // 2 + 1, count), np.float64)
    lowest, highest = np.log1p(np.array(edges) / 700)
    mels = np.linspace(lowest, highest, count + 2, endpoint=False)
    corners = (length + 1) * 700 * np.expm1(mels) // rate
    low, peak, high = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(length // 2 + 1)[:, None]
    slopes = np.where(bins < peak, (bins - low) / (peak - low), (high - bins) / (high - peak))
    return np.where(bins == peak, 1, slopes.clip(0)).astype(DTYPES[op["output_datatype"]])
