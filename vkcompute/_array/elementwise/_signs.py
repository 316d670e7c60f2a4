"""Signs, parts of numbers, and tests of what kind of number a value is."""

import numpy as np

from ..._base.dtypes import bool_, float32, is_complex
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..._tracing.calls import traced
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


@traced
def real(x: Operand, /) -> Tensor:
    """The real part. That of a real tensor is the tensor itself."""
    values = as_tensor(x)
    return record.apply("op_real", float32, values) if is_complex(values.dtype) else values


@traced
def imag(x: Operand, /) -> Tensor:
    """The imaginary part."""
    values = as_tensor(x)
    if is_complex(values.dtype):
        return record.apply("op_imag", float32, values)
    return filled(values.shape, 0, values.dtype)


@unary
def conj(x: Operand, /) -> Tensor:
    """The complex conjugate."""
    (values,), dtype = resolve(np.conjugate, x)
    return record.apply("op_conj", dtype, values) if is_complex(dtype) else record.copy(values)
