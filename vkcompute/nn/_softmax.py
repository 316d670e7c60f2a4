"""Softmax and log-softmax."""

import numpy as np
from numpy.typing import DTypeLike

from .._array.levels import real_values
from .._array.manipulation import as_rows, moveaxis, reshape
from .._array.promotion import as_floats, as_tensor
from .._kernels.normalization.softmax import Softmax
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced

__all__ = ["log_softmax", "softmax"]


def scaled_softmax(x: Tensor, axis: int, beta: float, logarithm: bool) -> Tensor:
    """Inside a traced function: the softmax of `beta * x`, or its logarithm."""
    operation = Softmax(float(np.float32(beta)), logarithm)
    rows = as_rows(as_floats(operation.name, x), axis)
    result = record.primitive(operation, x.dtype, rows.shape, rows)
    return reshape(moveaxis(result, -1, axis), x.shape)


def _cast(input: Tensor, dtype: DTypeLike | None) -> Tensor:
    return as_tensor(real_values(as_tensor(input)), dtype)


@traced
def softmax(input: Tensor, axis: int = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """`exp(x) / sum(exp(x))` along an axis. `-inf` gives 0, and a row of only `-inf` gives NaN."""
    return scaled_softmax(_cast(input, dtype), axis, beta=1.0, logarithm=False)


@traced
def log_softmax(input: Tensor, axis: int = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x - log(sum(exp(x)))` along an axis."""
    return scaled_softmax(_cast(input, dtype), axis, beta=1.0, logarithm=True)
