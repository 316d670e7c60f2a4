"""NumPy's functions for complex numbers, beyond those of the array API standard."""

import math
from typing import Any

import numpy as np

from .._base.dtypes import complex64, float32, is_complex
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from . import reductions
from .compaction import eager_input
from .elementwise import atan2, conj, imag, real
from .promotion import Operand, as_tensor
from .sorting import sort

__all__ = [
    "angle",
    "conjugate",
    "iscomplex",
    "iscomplexobj",
    "isreal",
    "isrealobj",
    "real_if_close",
    "sort_complex",
]


@traced
def from_parts(real: Operand, imag: Operand) -> Tensor:
    """Unlike `real + 1j * imag`, it keeps infinities and the signs of zeros."""
    return record.apply("op_complex", complex64, as_tensor(real, float32), as_tensor(imag, float32))


conjugate = conj


@traced
def angle(z: Operand, deg: bool = False) -> Tensor:
    """The angle from the positive real axis: from -pi to pi, or in degrees."""
    radians = atan2(imag(z), real(z))
    return radians * (180 / math.pi) if deg else radians


@traced
def iscomplex(x: Operand) -> Tensor:
    """Whether each element has an imaginary part other than zero."""
    return imag(x) != 0


@traced
def isreal(x: Operand) -> Tensor:
    """Whether each element has an imaginary part of zero."""
    return imag(x) == 0


def iscomplexobj(x: Any) -> bool:
    """Whether the dtype is complex, whatever the values."""
    return bool(np.iscomplexobj(x))  # it reads only the dtype of what has one


def isrealobj(x: Any) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


def real_if_close(a: Tensor, tol: float = 100) -> Tensor:
    """The real parts if all imaginary ones are below `tol`, or else `a`. Eager-only.

    A `tol` above 1 counts in float32's epsilon.
    """
    a = eager_input("real_if_close", a)
    limit = tol * float(np.finfo(float32).eps) if tol > 1 else tol
    return real(a) if is_complex(a.dtype) and reductions.all(abs(imag(a)) < limit) else a


@traced
def sort_complex(a: Tensor) -> Tensor:
    """A complex64 copy, sorted along the last axis by real and then by imaginary parts."""
    return record.cast(sort(a), complex64)
