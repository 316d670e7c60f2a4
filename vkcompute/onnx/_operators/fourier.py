"""Fourier transforms. ONNX keeps the parts of a complex number on a last axis."""

from ... import _array as gpu
from ... import fft
from ..._array.axes import with_length
from ..._array.complex_numbers import from_parts
from ..._base.dtypes import complex64, float32, is_complex
from .._graph import Array
from .registry import Call, checked_axis, integers, translates


def as_complex(x: Array) -> Array:
    """`x` without its last axis. With only one part there, the result is real."""
    if x.shape[-1:] not in ((1,), (2,)):
        raise ValueError(f"the last axis must have one or two parts of a number: got {x.shape}")
    return x[..., 0] if x.shape[-1] == 1 else from_parts(x[..., 0], x[..., 1])


def as_pairs(z: Array) -> Array:
    return gpu.stack([z.real, z.imag], axis=-1) if is_complex(z.dtype) else z[..., None]


@translates("DFT", static=(1, 2), halved_dtype=float32)
def dft(op: Call, x: Array, length: Array = None, axis: Array = None) -> Array:
    (axis,) = op.integers("axis", axis) or [-2]
    axis, signal = checked_axis(axis, x.ndim), as_complex(x)
    if axis == signal.ndim:
        raise ValueError("the last axis holds the parts of a number, and cannot be transformed")
    (n,) = [None] if length is None else integers(length)
    if n is not None:
        op.check_fits(with_length(signal.shape, axis, n), complex64)
    transforms = (fft.rfft, fft.irfft) if op["onesided"] else (fft.fft, fft.ifft)
    return op.cast(as_pairs(transforms[bool(op["inverse"])](signal, n, axis)), x.dtype)
