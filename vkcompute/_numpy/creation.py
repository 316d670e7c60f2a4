"""More ways to make a tensor."""

import numpy as np
from numpy.typing import DTypeLike

from .. import _array as xp
from .._array.conversion import is_text
from .._array.creation._filled import dtype_or
from .._array.diagonals import diagonal
from .._array.promotion import as_tensor, filled
from .._base.dtypes import float32, numpy_dtype
from .._device.device import DeviceLike
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .operands import ArrayLike, counter, flat, vector

__all__ = [
    "array",
    "asarray_chkfinite",
    "ascontiguousarray",
    "asfortranarray",
    "copy",
    "diag",
    "diagflat",
    "geomspace",
    "identity",
    "logspace",
    "tri",
    "vander",
]


def array(
    object: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    ndmin: int = 0,
    device: DeviceLike | None = None,
) -> Tensor:
    """A new tensor with the values of a tensor, an array, a list or a scalar.

    Strings, such as the names of classes, become NumPy's array, which a tensor can index.
    """
    if is_text(object) and (dtype is None or numpy_dtype(dtype).kind in "STU"):
        return np.array(object, dtype, copy=copy, ndmin=ndmin)  # type: ignore[return-value]
    if order not in (None, "K", "A", "C", "F"):
        raise ValueError(f"order must be 'K', 'A', 'C' or 'F': got {order!r}")
    x = xp.asarray(object, dtype, device, copy=copy)
    if order in ("C", "F") and not (x if order == "C" else x.T)._layout.is_contiguous:
        if copy is False:
            raise ValueError(f"array: order {order!r} needs a copy, but copy is False")
        x = x.copy() if order == "C" else x.T.copy().T
    return x[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else x


def copy(a: ArrayLike, order: str = "K") -> Tensor:
    """A copy."""
    return array(a, order=order)


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """`a` if it is row-major, or else such a copy."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """`a` if it is column-major, or else such a copy."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


def asarray_chkfinite(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """`asarray`, which raises `ValueError` for NaN and infinities. Eager-only."""
    x = xp.asarray(a, dtype)
    if not xp.all(xp.isfinite(x)):
        raise ValueError("the array must not contain infinities or NaN")
    return x


def identity(n: int, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None) -> Tensor:
    """The identity matrix."""
    return xp.eye(n, dtype=dtype, device=device)


@traced
def tri(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A matrix with ones up to diagonal `k`, and zeros above it."""
    return xp.tril(xp.ones((N, N if M is None else M), dtype, device=device), k)


def diag(v: ArrayLike, k: int = 0) -> Tensor:
    """A view of diagonal `k` of a matrix, or the matrix that has a vector there."""
    x = xp.asarray(v)
    if x.ndim not in (1, 2):
        raise ValueError(f"diag takes a vector or a matrix: got shape {x.shape}")
    return diagonal(x, k) if x.ndim == 2 else diagflat(x, k)


@traced
def diagflat(v: ArrayLike, k: int = 0) -> Tensor:
    """The matrix with the elements of `v` on diagonal `k`, and zeros elsewhere."""
    values = flat(v)
    side = values.size + abs(k)
    spread = record.gather(values, [record.coordinates((side, side), (1, 0), min(k, 0))])
    return xp.where(xp.eye(side, k=k, dtype=bool), spread, filled((), 0, values.dtype))


@traced
def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Tensor:
    """The matrix whose columns are `N` powers of a vector."""
    values = vector("vander", x)
    values = as_tensor(values, xp.result_type(values.dtype, "int64"))
    count = values.size if N is None else N
    if count < 0:
        raise ValueError(f"vander: N must not be negative: got {count}")
    powers = xp.cumulative_prod(xp.where(counter(count) == 0, 1, values[:, None]), 1)
    return record.copy(powers if increasing else powers[:, ::-1])


def logspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """`base ** linspace(start, stop, num)`"""
    exponents = xp.linspace(start, stop, num, endpoint, device=device)
    return xp.asarray(xp.pow(base, exponents), dtype)


def geomspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """`num` values from `start` to `stop`, each a fixed multiple of the one before."""
    start, stop = float(start), float(stop)
    if start == 0 or stop == 0:
        raise ValueError("geomspace: a geometric sequence cannot include zero")
    with np.errstate(invalid="ignore"):  # a table, as float32 exponents lose the last digits
        values = np.geomspace(start, stop, num, endpoint, dtype_or(dtype, float32))
    return xp.asarray(values, device=device)
