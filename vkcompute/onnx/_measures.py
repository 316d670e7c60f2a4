"""Shape arithmetic on sizes that are only known when the model runs."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _array as gpu
from .._base.dtypes import DType, bool_, is_exact, is_integer, narrowed
from .._base.sizes import is_tracked, larger, pinned, smaller, step
from .._tensor.tensor import Tensor

LONGEST = 64
"""In elements. Anything larger is data, and is left to the device."""


@dataclass(frozen=True, eq=False)
class Measures:
    """A short array that the host knows but for some tracked elements, such as a shape."""

    items: NDArray[Any]
    dtype: DType

    @property
    def shape(self) -> tuple[int, ...]:
        return self.items.shape

    @property
    def ndim(self) -> int:
        return self.items.ndim

    @property
    def size(self) -> int:
        return self.items.size


def measured(numbers: Sequence[Any], shape: Sequence[int], dtype: Any) -> Any:
    """An array of these numbers: `Measures` if any is tracked."""
    if not any(map(is_tracked, numbers)):
        return np.array(numbers, dtype).reshape(shape)
    items = np.empty(len(numbers), object)
    for position, number in enumerate(numbers):  # `np.array` would pin them
        items[position] = number
    return Measures(items.reshape(shape), np.dtype(dtype))


def as_items(x: Any) -> NDArray[Any]:
    """With Python's numbers as its elements, which NumPy moves about without reading them."""
    items: NDArray[Any] = x.items if type(x) is Measures else x.astype(object)
    return items


def as_pinned(x: Any) -> Any:
    if type(x) is not Measures:
        return x
    return np.array([*map(pinned, x.items.flat)], x.dtype).reshape(x.shape)


def on_device(x: Measures) -> Tensor:
    """Sizes that serve as data travel in push constants."""
    scalars = [gpu.full((), number, dtype=narrowed(x.dtype)) for number in x.items.flat]
    return gpu.reshape(scalars[0] if x.size == 1 else gpu.stack(scalars), x.shape)


def _truncated_quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


# On integers these keep the polynomials, so that a planner can tell which sizes are equal.
_EXACT: dict[str, Callable[..., Any]] = {
    "Abs": abs,
    "Add": operator.add,
    "Cast": operator.pos,
    "Div": _truncated_quotient,
    "Equal": operator.eq,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Max": lambda *numbers: functools.reduce(larger, numbers),
    "Min": lambda *numbers: functools.reduce(smaller, numbers),
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Sub": operator.sub,
    "Where": lambda condition, a, b: a if condition else b,
}
_OTHERS = "Ceil Clip Exp Floor Log Mod Pow Reciprocal Round Sign Sqrt Sum"
ELEMENTWISE = {*_EXACT, *_OTHERS.split()}
REDUCTIONS: dict[str, Callable[[Any], Any]] = {
    "ReduceMax": functools.partial(functools.reduce, larger),
    "ReduceMin": functools.partial(functools.reduce, smaller),
    "ReduceProd": math.prod,
    "ReduceSum": sum,
}


class NumberFold:
    """An element-wise node as a function of Python's numbers. Equal ones share a tape's lines."""

    def __init__(self, key: object, fold: Callable[..., Any], inputs: Sequence[Any]) -> None:
        self._dtypes = tuple(x.dtype for x in inputs)
        self._key = (key, self._dtypes)
        self._fold = fold

    def array(self, *numbers: Any) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            return np.asarray(self._fold(*map(np.array, numbers, self._dtypes)))

    def __call__(self, *numbers: Any) -> Any:
        return self.array(*numbers).item()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NumberFold) and self._key == other._key


def each_element(op_type: str, fold: NumberFold, inputs: Sequence[Any]) -> Any:
    """What folding the node would give."""
    operands = np.broadcast_arrays(*map(as_items, inputs))
    dtype = fold.array(*[1] * len(inputs)).dtype
    are_whole = all(is_exact(x.dtype) for x in inputs)
    keeps_kind = op_type != "Cast" or is_integer(dtype)
    exact = _EXACT.get(op_type) if are_whole and keeps_kind else None

    def element(*numbers: Any) -> Any:
        if exact is not None:
            result = exact(*numbers)
            if dtype == bool_ or np.iinfo(dtype).min <= result <= np.iinfo(dtype).max:
                return result
        return step(fold, *numbers)

    return measured(list(map(element, *(x.flat for x in operands))), operands[0].shape, dtype)
