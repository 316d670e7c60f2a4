"""Reductions and statistics."""

import builtins
import math
from collections.abc import Sequence

from numpy.typing import DTypeLike

from .._base.dtypes import (
    DType,
    as_dtype,
    bool_,
    complex64,
    float32,
    int64,
    is_complex,
    is_exact,
    is_floating,
    uint32,
    widened,
)
from .._base.layout import Shape
from .._base.sizes import step
from .._kernels.reduction.accumulators import Accumulator, Fold
from .._kernels.reduction.reduce import Reduce
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .axes import Axes, chosen_axes
from .manipulation import permute_dims, reshape
from .promotion import as_tensor, filled, warn_if_quantized

__all__ = ["all", "any", "count_nonzero", "max", "mean", "min", "prod", "std", "sum", "var"]


def _count(x: Tensor, axis: Axes | None) -> int:
    return math.prod(x.shape[a] for a in chosen_axes(x, axis))


def _result_shape(x: Tensor, axes: Sequence[int], keepdims: bool) -> Shape:
    return tuple(1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes)


def reduce_in_order(
    name: str,
    accumulator: Accumulator,
    dtype: DType,
    x: Tensor,
    axes: Sequence[int],
    keepdims: bool,
) -> Tensor:
    """Inside a traced function: reduce `axes`, which are not empty, the last one fastest."""
    kept = [a for a in x._layout.memory_order if a not in axes]
    result = record.primitive(
        Reduce(name, accumulator, len(axes)),
        dtype,
        tuple(x.shape[a] for a in kept),
        permute_dims(x, [*kept, *axes]),
    )
    result = permute_dims(result, [kept.index(a) for a in sorted(kept)])
    return reshape(result, _result_shape(x, axes, keepdims))


def fold(
    name: str, function: str, dtype: DType, x: Tensor, axis: Axes | None, keepdims: bool
) -> Tensor:
    """Inside a traced function: `op_<function>` over axes, in the compute type of `dtype`."""
    if is_complex(dtype) and function in ("maximum", "minimum"):
        raise record.complex_refusal(name)
    axes, accumulator = chosen_axes(x, axis), Fold(function, dtype)
    if _count(x, axes) == 0:
        return filled(_result_shape(x, axes, keepdims), accumulator.neutral, dtype)
    in_memory_order = [a for a in x._layout.memory_order if a in axes]
    return reduce_in_order(name, accumulator, dtype, x, in_memory_order, keepdims)


def check_not_empty(name: str, x: Tensor, axis: Axes | None) -> None:
    if _count(x, axis) == 0:
        raise ValueError(f"{name} of no elements has no value: got shape {x.shape} and axis {axis}")


def arithmetic_input(x: Tensor, dtype: DTypeLike | None) -> tuple[Tensor, DType]:
    """What a sum or product reads, and the dtype of its result."""
    warn_if_quantized("a sum or product", x)
    x = as_tensor(x, dtype)
    if dtype is not None or not is_exact(x.dtype):
        return x, x.dtype
    return x, int64 if x.dtype == bool_ else widened(x.dtype, 8)


def addition(dtype: DType) -> str:
    """The function that adds values of `dtype`. For booleans that is "or"."""
    return "maximum" if dtype == bool_ else "add"


@traced
def sum(
    x: Tensor,
    /,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The sum over axes. Integers widen to 64 bits, and float16 is added up in float32."""
    x, dtype = arithmetic_input(x, dtype)
    if x.dtype == bool_ and dtype != bool_ and _count(x, axis) < 1 << 32:
        return record.cast(fold("sum", "add", uint32, x, axis, keepdims), dtype)
    return fold("sum", addition(dtype), dtype, x, axis, keepdims)


@traced
def prod(
    x: Tensor,
    /,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The product over axes. Integers widen to 64 bits, and float16 is multiplied in float32."""
    x, dtype = arithmetic_input(x, dtype)
    return fold("prod", "multiply", dtype, x, axis, keepdims)


@traced
def max(x: Tensor, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """The largest value over axes, or NaN if there is one."""
    x = as_tensor(x)
    check_not_empty("max", x, axis)
    return fold("max", "maximum", x.dtype, x, axis, keepdims)


@traced
def min(x: Tensor, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """The smallest value over axes, or NaN if there is one."""
    x = as_tensor(x)
    check_not_empty("min", x, axis)
    return fold("min", "minimum", x.dtype, x, axis, keepdims)


@traced
def any(x: Tensor, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether any element over axes is not zero."""
    return fold("any", "maximum", bool_, as_tensor(x), axis, keepdims)


@traced
def all(x: Tensor, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether no element over axes is zero."""
    return fold("all", "minimum", bool_, as_tensor(x), axis, keepdims)


@traced
def count_nonzero(x: Tensor, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """How many elements over axes are not zero, as int64."""
    return sum(as_tensor(x, bool_), axis=axis, keepdims=keepdims)


def float32_mean(x: Tensor, axis: Axes | None, keepdims: bool, correction: float = 0) -> Tensor:
    """Inside a traced function: the sum, divided by `correction` less than the count."""
    warn_if_quantized("a mean or variance", x)
    total = fold("sum", "add", complex64 if is_complex(x.dtype) else float32, x, axis, keepdims)
    divisor = record.constant(step(builtins.max, _count(x, axis) - correction, 0), float32)
    return record.apply("op_divide", total.dtype, total, divisor)


def _variance(x: Tensor, axis: Axes | None, correction: float, keepdims: bool) -> Tensor:
    values = record.cast(x, float32) if is_exact(x.dtype) else x
    squares = record.apply("squared_deviation", float32, values, float32_mean(x, axis, True))
    return float32_mean(squares, axis, keepdims, correction)


def _as_statistic_of(x: Tensor, value: Tensor) -> Tensor:
    return record.cast(value, x.dtype) if is_floating(x.dtype) else value


@traced
def mean(
    x: Tensor,
    /,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The mean over axes. That of integers is float32."""
    x = as_tensor(x)
    average = float32_mean(x, axis, keepdims)
    if dtype is None:
        return _as_statistic_of(x, average)
    if is_exact(as_dtype(dtype)):
        raise TypeError(f"mean makes float16, float32 or complex64: got dtype {as_dtype(dtype)}")
    return record.cast(average, as_dtype(dtype))


@traced
def var(
    x: Tensor, /, axis: Axes | None = None, *, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The variance over axes. The divisor is `correction` less than the count."""
    x = as_tensor(x)
    return _as_statistic_of(x, _variance(x, axis, correction, keepdims))


@traced
def std(
    x: Tensor, /, axis: Axes | None = None, *, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The standard deviation over axes: the root of `var`."""
    x = as_tensor(x)
    variance = _variance(x, axis, correction, keepdims)
    return _as_statistic_of(x, record.apply("op_sqrt", float32, variance))
