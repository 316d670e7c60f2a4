"""Signs, parts of numbers, and tests of what kind of number a value is."""

import numpy as np

from ..._base.dtypes import bool_, float32, is_complex
from ..._base.layout import Layout
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..._tracing.calls import traced
from ..conversion import asarray
from ..promotion import Operand, as_tensor, filled
from ..ufuncs import binary, unary
from ._ufuncs import apply_as, resolve

__all__ = [
    "abs",
    "conj",
    "copysign",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "nextafter",
    "real",
    "sign",
    "signbit",
]


@unary
def abs(x: Operand, /) -> Tensor:
    """The absolute value. The most negative integer stays as it is."""
    return apply_as(np.abs, "op_abs", x)


@unary
def sign(x: Operand, /) -> Tensor:
    """-1, 0 or 1, and NaN for NaN. For a complex number other than zero, `x / abs(x)`."""
    return apply_as(np.sign, "op_sign", x)


@binary
def copysign(x1: Operand, x2: Operand, /) -> Tensor:
    """The magnitude of `x1` with the sign of `x2`."""
    return apply_as(np.copysign, "op_copysign", x1, x2)


@unary
def signbit(x: Operand, /) -> Tensor:
    """Whether the sign bit is set, as it is for -0.0."""
    return apply_as(np.signbit, "op_signbit", x)


def _classified(function: str, x: Operand) -> Tensor:
    values = as_tensor(x)
    wide = values if is_complex(values.dtype) else record.cast(values, float32)
    return record.apply(function, bool_, wide)


@unary
def isnan(x: Operand, /) -> Tensor:
    """Whether each element is NaN."""
    return _classified("op_isnan", x)


@unary
def isinf(x: Operand, /) -> Tensor:
    """Whether each element is infinite."""
    return _classified("op_isinf", x)


@unary
def isfinite(x: Operand, /) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return _classified("op_isfinite", x)


@binary
def nextafter(x1: Operand, x2: Operand, /) -> Tensor:
    """The float next to `x1` in the direction of `x2`."""
    operands, dtype = resolve(np.nextafter, x1, x2)
    operands += [record.constant(landmark, dtype) for landmark in (-0.0, np.inf)]
    unsigned = np.dtype(f"u{dtype.itemsize}")
    bits = record.apply("op_nextafter", unsigned, *(record.bitcast(x, unsigned) for x in operands))
    return record.bitcast(bits, dtype)


def real(x: Operand, /) -> Tensor:
    """A view of the real parts. That of a real tensor is the tensor itself."""
    values = asarray(x)
    return _part(values, 0) if is_complex(values.dtype) else values


def imag(x: Operand, /) -> Tensor:
    """A view of the imaginary parts. Those of a real tensor are new zeros."""
    values = asarray(x)
    return _part(values, 1) if is_complex(values.dtype) else _zeros_like(values)


def _part(z: Tensor, place: int) -> Tensor:
    shape, strides, offset = z._layout
    layout = Layout(shape, tuple(2 * stride for stride in strides), 2 * offset + place)
    return Tensor._create(z._storage, layout, float32)


@traced
def _zeros_like(x: Tensor) -> Tensor:
    return filled(x.shape, 0, x.dtype)


@unary
def conj(x: Operand, /) -> Tensor:
    """The complex conjugate."""
    (values,), dtype = resolve(np.conjugate, x)
    return record.apply("op_conj", dtype, values) if is_complex(dtype) else record.copy(values)
