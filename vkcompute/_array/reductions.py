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
from .conversion import asarray
from .manipulation import broadcast_to, permute_dims, reshape
from .outputs import stored
from .promotion import Operand, as_tensor, filled, warn_if_quantized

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
    axes, accumulator = chosen_axes(x, axis), Fold(function, dtype)
    if _count(x, axes) == 0:
        return filled(_result_shape(x, axes, keepdims), accumulator.neutral, dtype)
    in_memory_order = [a for a in x._layout.memory_order if a in axes]
    return reduce_in_order(name, accumulator, dtype, x, in_memory_order, keepdims)


def _masked(x: Tensor, where: Operand, neutral: Operand) -> Tensor:
    """With a value that changes no result in the places that `where` leaves out."""
    if where is True:
        return x
    mask = broadcast_to(as_tensor(where, bool_), x.shape)
    return record.apply("op_where", x.dtype, mask, x, as_tensor(neutral, x.dtype))


def check_not_empty(name: str, x: Tensor, axis: Axes | None) -> None:
    if _count(x, axis) == 0:
        raise ValueError(f"{name} of no elements has no value: got shape {x.shape} and axis {axis}")


def arithmetic_input(x: Tensor, dtype: DTypeLike | None) -> tuple[Tensor, DType]:
    """What a sum or product reads, and the dtype of its result."""
    warn_if_quantized("a sum or product", x)
    x = asarray(x, dtype) if isinstance(x, Tensor) else as_tensor(x, dtype)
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
    out: Tensor | None = None,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    """The sum over axes. Integers widen to 64 bits, and float16 is added up in float32."""
    x, dtype = arithmetic_input(x, dtype)
    x = _masked(x, where, 0)
    if x.dtype == bool_ and dtype != bool_ and _count(x, axis) < 1 << 32:
        total = record.cast(fold("sum", "add", uint32, x, axis, keepdims), dtype)
    else:
        total = fold("sum", addition(dtype), dtype, x, axis, keepdims)
    return stored("sum", total if initial is None else total + as_tensor(initial, dtype), out)


@traced
def prod(
    x: Tensor,
    /,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out: Tensor | None = None,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    """The product over axes. Integers widen to 64 bits, and float16 is multiplied in float32."""
    x, dtype = arithmetic_input(x, dtype)
    total = fold("prod", "multiply", dtype, _masked(x, where, 1), axis, keepdims)
    return stored("prod", total if initial is None else total * as_tensor(initial, dtype), out)


def _extreme(
    name: str, x: Tensor, axis: Axes | None, keepdims: bool, initial: Operand | None, where: Operand
) -> Tensor:
    function = {"max": "maximum", "min": "minimum"}[name]
    if initial is None:
        if where is not True:
            raise ValueError(f"{name}: where needs initial, the result for no elements")
        check_not_empty(name, x, axis)
        return fold(name, function, x.dtype, x, axis, keepdims)
    found = fold(name, function, x.dtype, _masked(x, where, initial), axis, keepdims)
    return record.apply(f"op_{function}", x.dtype, found, as_tensor(initial, x.dtype))


@traced
def max(
    x: Tensor,
    /,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    out: Tensor | None = None,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    """The largest value over axes, or NaN if there is one."""
    return stored("max", _extreme("max", as_tensor(x), axis, keepdims, initial, where), out)


@traced
def min(
    x: Tensor,
    /,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    out: Tensor | None = None,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    """The smallest value over axes, or NaN if there is one."""
    return stored("min", _extreme("min", as_tensor(x), axis, keepdims, initial, where), out)


@traced
def any(
    x: Tensor,
    /,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    out: Tensor | None = None,
    where: Operand = True,
) -> Tensor:
    """Whether any element over axes is not zero."""
    x = _masked(as_tensor(x), where, 0)
    return stored("any", fold("any", "maximum", bool_, x, axis, keepdims), out)


@traced
def all(
    x: Tensor,
    /,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    out: Tensor | None = None,
    where: Operand = True,
) -> Tensor:
    """Whether no element over axes is zero."""
    x = _masked(as_tensor(x), where, 1)
    return stored("all", fold("all", "minimum", bool_, x, axis, keepdims), out)


@traced
def count_nonzero(x: Tensor, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """How many elements over axes are not zero, as int64."""
    return sum(as_tensor(x, bool_), axis=axis, keepdims=keepdims)


def float32_mean(
    x: Tensor, axis: Axes | None, keepdims: bool, correction: float = 0, where: Operand = True
) -> Tensor:
    """Inside a traced function: the sum, divided by `correction` less than the count."""
    warn_if_quantized("a mean or variance", x)
    wide = complex64 if is_complex(x.dtype) else float32
    total = fold("sum", "add", wide, _masked(x, where, 0), axis, keepdims)
    if where is True:
        divisor = record.constant(step(builtins.max, _count(x, axis) - correction, 0), float32)
    else:
        count = count_nonzero(broadcast_to(as_tensor(where), x.shape), axis, keepdims=keepdims)
        excess = record.cast(count, float32) - correction
        divisor = record.apply("op_maximum", float32, excess, record.constant(0, float32))
    return record.apply("op_divide", wide, total, divisor)


def _variance(
    x: Tensor, axis: Axes | None, correction: float, ddof: float, keepdims: bool, where: Operand
) -> Tensor:
    if correction and ddof:
        raise ValueError("ddof is another name for correction: give only one of them")
    values = record.cast(x, float32) if is_exact(x.dtype) else x
    center = float32_mean(x, axis, True, where=where)
    squares = record.apply("squared_deviation", float32, values, center)
    return float32_mean(squares, axis, keepdims, correction + ddof, where)


def _statistic(
    name: str, x: Tensor, value: Tensor, dtype: DTypeLike | None, out: Tensor | None
) -> Tensor:
    if dtype is None:
        dtype = x.dtype if is_floating(x.dtype) else value.dtype
    elif is_exact(as_dtype(dtype)):
        raise TypeError(f"{name} makes float16, float32 or complex64: got dtype {as_dtype(dtype)}")
    return stored(name, asarray(value, dtype), out)


@traced
def mean(
    x: Tensor,
    /,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out: Tensor | None = None,
    where: Operand = True,
) -> Tensor:
    """The mean over axes. That of integers is float32."""
    x = as_tensor(x)
    return _statistic("mean", x, float32_mean(x, axis, keepdims, where=where), dtype, out)


@traced
def var(
    x: Tensor,
    /,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
    out: Tensor | None = None,
    where: Operand = True,
) -> Tensor:
    """The variance over axes. The divisor is `correction`, or `ddof`, less than the count."""
    x = as_tensor(x)
    return _statistic("var", x, _variance(x, axis, correction, ddof, keepdims, where), dtype, out)


@traced
def std(
    x: Tensor,
    /,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
    out: Tensor | None = None,
    where: Operand = True,
) -> Tensor:
    """The standard deviation over axes: the root of `var`."""
    x = as_tensor(x)
    variance = _variance(x, axis, correction, ddof, keepdims, where)
    return _statistic("std", x, record.apply("op_sqrt", float32, variance), dtype, out)
