"""Diagonal and triangular matrices."""

from numpy.typing import DTypeLike

from ..._base.dtypes import DType, float32
from ..._base.layout import Shape, as_shape
from ..._base.sizes import as_index
from ..._device.device import DeviceLike
from ..._hooks.index import INDEX_LIMIT
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..._tracing.calls import traced
from ..conversion import check_recorded_device
from ..elementwise import where
from ..promotion import as_tensor
from ._filled import dtype_or

__all__ = ["eye", "tril", "triu"]


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """An `N` by `M` matrix with ones on diagonal `k` and zeros elsewhere, float32 by default."""
    shape = as_shape((N, N if M is None else M))
    return _eye(shape, as_index(k), dtype_or(dtype, float32), device=device)


@traced
def _eye(shape: Shape, k: int, dtype: DType, *, device: DeviceLike | None) -> Tensor:
    check_recorded_device(device)
    return record.cast(_past_diagonal(shape, k) == 0, dtype)


@traced
def tril(x: Tensor, /, k: int = 0) -> Tensor:
    """Each matrix of `x`, with zeros above diagonal `k`."""
    x = as_tensor(x)
    return where(_past_diagonal(x.shape, k) <= 0, x, record.constant(0, x.dtype))


@traced
def triu(x: Tensor, /, k: int = 0) -> Tensor:
    """Each matrix of `x`, with zeros below diagonal `k`."""
    x = as_tensor(x)
    return where(_past_diagonal(x.shape, k) >= 0, x, record.constant(0, x.dtype))


def _past_diagonal(shape: Shape, k: int) -> Tensor:
    """For each element of a matrix, how many columns it lies to the right of diagonal `k`."""
    if len(shape) < 2:
        raise ValueError(f"a diagonal needs at least 2 dimensions: got shape {shape}")
    rows, columns = shape[-2:]
    if rows + columns >= INDEX_LIMIT:
        raise ValueError(f"rows and columns together must be fewer than 2**31: got shape {shape}")
    return record.coordinates((rows, columns), (-1, 1), -min(max(as_index(k), -rows), columns))
