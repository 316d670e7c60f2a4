"""Softmax and log-softmax."""

import numpy as np
from numpy.typing import DTypeLike

from .._array.manipulation import moveaxis, reshape
from .._array.promotion import as_tensor
from .._dtypes import as_dtype
from .._fusion import record
from .._fusion.tracing import traced
from .._kernels.softmax import Softmax
from .._tensor import Tensor

__all__ = ["log_softmax", "softmax"]


def scaled_softmax(x: Tensor, axis: int, beta: float, logarithm: bool) -> Tensor:
    """Inside a traced function: the softmax of `beta * x`, or its logarithm."""
    operation = Softmax(float(np.float32(beta)), logarithm)
    if x.dtype.kind != "f":
        raise TypeError(f"{operation.name} takes float16 or float32: got {x.dtype}")
    rows = moveaxis(reshape(x, x.shape or (1,)), axis, -1)
    result = record.primitive(operation, x.dtype, rows.shape, rows)
    return reshape(moveaxis(result, -1, axis), x.shape)


@traced
def softmax(input: Tensor, axis: int = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """`exp(x) / sum(exp(x))` along an axis. `-inf` gives 0, and a row of only `-inf` gives NaN."""
    x = as_tensor(input, None if dtype is None else as_dtype(dtype))
    return scaled_softmax(x, axis, beta=1.0, logarithm=False)


@traced
def log_softmax(input: Tensor, axis: int = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x - log(sum(exp(x)))` along an axis."""
    x = as_tensor(input, None if dtype is None else as_dtype(dtype))
    return scaled_softmax(x, axis, beta=1.0, logarithm=True)
