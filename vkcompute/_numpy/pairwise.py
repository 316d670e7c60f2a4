"""`reduce` and `accumulate` of the associative functions that no kernel folds.

Both call the function a logarithmic number of times. All here is for use inside traced functions.
"""

from collections.abc import Callable

import numpy as np

from .. import _array as xp
from .._array.axes import Axes, chosen_axes
from .._array.elementwise._ufuncs import resolve
from .._array.promotion import Operand, as_tensor, filled
from .._array.reductions import check_not_empty
from .._tensor.tensor import Tensor
from .._tracing import record
from .operands import merged_last

ASSOCIATIVE = (
    *("bitwise_and", "bitwise_or", "bitwise_xor", "logical_xor"),
    *("fmax", "fmin", "gcd", "hypot", "lcm", "logaddexp", "logaddexp2"),
)


def _in_result_dtype(ufunc: Callable[..., Tensor], x: Tensor) -> Tensor:
    return record.cast(x, resolve(getattr(np, ufunc.__name__), x, x)[1])


def reduced(
    ufunc: Callable[..., Tensor],
    x: Tensor,
    axis: Axes | None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    name, x = f"{ufunc.__name__}.reduce", _in_result_dtype(ufunc, x)
    identity = getattr(np, ufunc.__name__).identity
    # A function with no identity is idempotent, so `initial` can be counted many times.
    neutral = initial if identity is None else np.array(identity).astype(x.dtype)[()]
    if neutral is None:
        if where is not True:
            raise ValueError(f"{name}: where needs initial, the result for no elements")
        check_not_empty(name, x, axis)
    elif where is not True:
        x = xp.where(xp.broadcast_to(as_tensor(where), x.shape), x, as_tensor(neutral, x.dtype))
    rows = merged_last(x, axis)
    while half := rows.shape[-1] // 2:
        pairs = ufunc(rows[..., :half], rows[..., half : 2 * half])
        rows = record.pack(xp.concat([pairs, rows[..., 2 * half :]], -1))
    if neutral is None:
        total = record.copy(rows[..., 0])
    else:
        total = filled(rows.shape[:-1], neutral if initial is None else initial, x.dtype)
        total = ufunc(total, rows[..., 0]) if rows.shape[-1] else total
    return xp.expand_dims(total, tuple(chosen_axes(x, axis))) if keepdims else total


def accumulated(ufunc: Callable[..., Tensor], x: Tensor, axis: int) -> Tensor:
    rows, reach = record.copy(xp.moveaxis(_in_result_dtype(ufunc, x), axis, -1)), 1
    while reach < rows.shape[-1]:
        later = ufunc(rows[..., :-reach], rows[..., reach:])
        rows, reach = record.pack(xp.concat([rows[..., :reach], later], -1)), 2 * reach
    return xp.moveaxis(rows, -1, axis)
