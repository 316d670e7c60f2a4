"""What an element-wise function shares with NumPy's ufuncs: their options and their methods."""

import functools
from collections.abc import Callable
from typing import Any, Protocol, TypedDict, Unpack

from numpy.typing import DTypeLike

from .._base.dtypes import as_dtype, bool_
from .._base.layout import broadcast_shapes, broadcasts_to
from .._tensor.methods import call_ufunc_method
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .outputs import stored
from .promotion import Operand, as_tensor

_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")


class Options(TypedDict, total=False):
    where: Operand
    dtype: DTypeLike | None
    casting: str


class Unary(Protocol):
    __name__: str

    def __call__(
        self, x: Operand, /, out: Tensor | None = None, **options: Unpack[Options]
    ) -> Tensor: ...


class Binary(Protocol):
    __name__: str
    accumulate: Callable[..., Tensor]
    at: Callable[..., None]
    outer: Callable[..., Tensor]
    reduce: Callable[..., Tensor]
    reduceat: Callable[..., Tensor]

    def __call__(
        self, x1: Operand, x2: Operand, /, out: Tensor | None = None, **options: Unpack[Options]
    ) -> Tensor: ...


def unary(function: Callable[[Operand], Tensor]) -> Unary:
    """`traced`, with the options of a ufunc. They cost a call that lacks them nothing."""

    @functools.wraps(function)
    def body(x: Operand, /, out: Tensor | None = None, **options: Any) -> Tensor:
        return _call(function, (x,), out, **options)

    return traced(body)


def binary(function: Callable[[Operand, Operand], Tensor]) -> Binary:
    """`traced`, with the options and the methods of a ufunc."""

    @functools.wraps(function)
    def body(x1: Operand, x2: Operand, /, out: Tensor | None = None, **options: Any) -> Tensor:
        return _call(function, (x1, x2), out, **options)

    ufunc: Any = traced(body)
    for method in _METHODS:
        setattr(ufunc, method, functools.partial(call_ufunc_method, method, ufunc))
    return ufunc  # type: ignore[no-any-return]


def _call(
    function: Callable[..., Tensor],
    operands: tuple[Operand, ...],
    out: Any,
    where: Operand = True,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
    **unknown: Any,
) -> Tensor:
    name = function.__name__
    if unknown:
        raise TypeError(f"{name} takes out, where, dtype and casting: got {', '.join(unknown)}")
    if dtype is None:
        result = function(*operands)
    else:  # a test, such as `less`, still compares what it was given
        dtype = as_dtype(dtype)
        result = function(*(x if dtype == bool_ else as_tensor(x, dtype) for x in operands))
        result = record.cast(result, dtype)
    if isinstance(out, tuple) and len(out) == 1:
        (out,) = out
    if where is not True:
        shape = broadcast_shapes(result.shape, as_tensor(where).shape)
        result = result._view(result._layout.broadcast_to(shape))
    if isinstance(out, Tensor) and broadcasts_to(result.shape, out.shape):
        result = result._view(result._layout.broadcast_to(out.shape))
    if out is None and where is not True:
        return record.copy(result)
    return stored(name, result, out, casting, where)
