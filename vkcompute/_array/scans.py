"""Cumulative sums and products, and differences."""

import operator

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .._base.dtypes import DType, bool_
from .._kernels.reduction.accumulators import Fold
from .._kernels.reduction.scan import Scan
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .axes import slice_along, with_length
from .concatenation import concatenated
from .manipulation import broadcast_to, permute_dims, reshape
from .promotion import Operand, as_tensor
from .reductions import addition, arithmetic_input

__all__ = ["cumulative_prod", "cumulative_sum", "diff"]


def scan(name: str, function: str, dtype: DType, x: Tensor, axis: int) -> Tensor:
    """Inside a traced function: running totals by `op_<function>`, laid out like `x`."""
    order = x._layout.memory_order
    x = permute_dims(x, order)
    operation = Scan(name, Fold(function, dtype), order.index(axis))
    result = record.primitive(operation, dtype, x.shape, x)
    return permute_dims(result, [order.index(a) for a in range(x.ndim)])


def _cumulative(
    name: str, function: str, x: Tensor, dtype: DType, axis: int | None, include_initial: bool
) -> Tensor:
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name} needs an axis for more than one dimension: got shape {x.shape}")
    x = reshape(x, x.shape or (1,))
    axis = normalize_axis_index(0 if axis is None else axis, x.ndim)
    totals = scan(name, function, dtype, x, axis)
    if not include_initial:
        return totals
    result = record.uninitialized(with_length(x.shape, axis, x.shape[axis] + 1), dtype)
    record.assign(slice_along(result, axis, 1, None), totals)
    initial = record.constant(Fold(function, dtype).neutral, dtype)
    record.assign(slice_along(result, axis, 0, 1), initial)
    return result


@traced
def cumulative_sum(
    x: Tensor,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """Running sums along an axis, in the dtype that `sum` gives."""
    x, dtype = arithmetic_input(x, dtype)
    return _cumulative("cumulative_sum", addition(dtype), x, dtype, axis, include_initial)


@traced
def cumulative_prod(
    x: Tensor,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """Running products along an axis, in the dtype that `prod` gives."""
    x, dtype = arithmetic_input(x, dtype)
    return _cumulative("cumulative_prod", "multiply", x, dtype, axis, include_initial)


@traced
def diff(
    x: Tensor,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Tensor:
    """The `n`-th differences of neighbours along an axis."""
    x, n = as_tensor(x), operator.index(n)
    if n < 0:
        raise ValueError(f"diff: n must not be negative: got {n}")
    if n == 0:
        return record.copy(x)
    axis = normalize_axis_index(axis, x.ndim)
    if prepend is not None or append is not None:
        parts = [as_tensor(part) for part in (prepend, x, append) if part is not None]
        edge = with_length(x.shape, axis, 1)
        x = concatenated([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)
    function = "op_not_equal" if x.dtype == bool_ else "op_subtract"
    for _ in range(min(n, max(x.shape[axis], 1))):
        x = record.apply(
            function, x.dtype, slice_along(x, axis, 1, None), slice_along(x, axis, None, -1)
        )
    return x
