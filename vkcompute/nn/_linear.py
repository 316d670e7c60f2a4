"""The fully connected layer."""

from .._array.linear_algebra import product
from .._array.manipulation import reshape
from .._array.promotion import as_tensor, promote
from .._base.dtypes import float32, is_floating
from .._base.layout import broadcasts_to
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced

__all__ = ["linear"]


@traced
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias` in one kernel, rounded once. `weight` is (outputs, inputs)."""
    x, w = promote(input, weight)
    if not is_floating(x.dtype):
        raise TypeError(f"linear takes float16 or float32: got {x.dtype}")
    if x.ndim == 0 or w.ndim not in (1, 2) or x.shape[-1] != w.shape[-1]:
        raise ValueError(f"linear: an input of shape {x.shape} does not fit a weight of {w.shape}")
    sums = product(x[None] if x.ndim == 1 else x, w[:, None] if w.ndim == 1 else w.mT)
    sums = reshape(sums, (*x.shape[:-1], *w.shape[:-1]))
    if bias is not None:
        shift = as_tensor(bias, float32)
        if not broadcasts_to(shift.shape, sums.shape):
            raise ValueError(f"linear: a bias of {shift.shape} does not fit a weight of {w.shape}")
        sums = sums + shift
    return record.cast(sums, x.dtype)
