"""What the composed functions do with their arguments."""

import math
from typing import Any

import numpy as np

from .. import _array as xp
from .._array.axes import Axes, chosen_axes
from .._array.conversion import is_recorded
from .._array.elementwise._ufuncs import resolve
from .._array.promotion import as_tensor
from .._base.dtypes import DType, float32, is_exact, is_narrow_float
from .._tensor.tensor import Tensor
from .._tracing import record

ArrayLike = Any
"""A tensor, a NumPy array, a scalar, or nested lists of those."""


def in_float32(ufunc: np.ufunc, *operands: ArrayLike) -> tuple[list[Tensor], DType]:
    """Inside a traced function: the operands, and the dtype that `ufunc` rounds its result to."""
    tensors, dtype = resolve(ufunc, *operands)
    return [record.cast(x, float32) for x in tensors], dtype


def inexact(a: ArrayLike) -> tuple[Tensor, DType]:
    """Inside a traced function: `a` in the dtype to compute in, and the dtype of its mean."""
    x = as_tensor(a)
    dtype = float32 if is_exact(x.dtype) else x.dtype
    return record.cast(x, float32 if is_narrow_float(dtype) else dtype), dtype


def flat(a: ArrayLike) -> Tensor:
    """Inside a traced function."""
    return xp.reshape(as_tensor(a), -1)


def vector(name: str, a: ArrayLike) -> Tensor:
    """Inside a traced function. A scalar counts as one element."""
    x = as_tensor(a)
    if x.ndim > 1:
        raise ValueError(f"{name} takes vectors: got shape {x.shape}")
    return flat(x)


def counter(count: int) -> Tensor:
    """Inside a traced function: `arange` as int32, in no memory."""
    return record.coordinates((count,), (1,))


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, laid along one of `rank` axes."""
    return x[(..., *[None] * (rank - 1 - axis))]


def merged_last(x: Tensor, axis: Axes | None) -> Tensor:
    """With the chosen axes as one, after the others."""
    axes = chosen_axes(x, axis)
    kept = [a for a in range(x.ndim) if a not in axes]
    shape = (*(x.shape[a] for a in kept), math.prod(x.shape[a] for a in axes))
    return xp.reshape(xp.permute_dims(x, [*kept, *axes]), shape)


def beside(*arrays: ArrayLike) -> list[Tensor]:
    """Tensors, with host data put on the device of the others."""
    device = next((x.device for x in arrays if isinstance(x, Tensor)), None)
    return [x if isinstance(x, Tensor) else xp.asarray(x, device=device) for x in arrays]


def is_known_false(test: Tensor) -> bool:
    """Waits for the device. While a call is recorded, nothing is known."""
    return not is_recorded(test) and not xp.all(test)
