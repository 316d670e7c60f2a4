"""The distributions. Each call is one draw, which moves a generator's state on in place.

The state is a tensor of two uint64s: the key, and the number of the next draw. It lies on the
device so that a replayed plan gives fresh values.
"""

from typing import Any

from .._array.elementwise import add, equal, multiply, subtract, where
from .._array.promotion import Operand, as_tensor
from .._base.dtypes import DType, float32, float_limits, int32, uint64
from .._base.layout import Layout, Shape, broadcast_shapes
from .._hooks.index import INDEX_LIMIT
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced


def shape_for(size: Shape | None, *parameters: Tensor) -> Shape:
    shapes = [parameter.shape for parameter in parameters]
    if size is None:
        return broadcast_shapes((), *shapes)
    if broadcast_shapes(size, *shapes) != size:
        raise ValueError(f"size {size} is too small for parameters of shapes {shapes}")
    return size


def draw(function: str, dtype: DType, state: Tensor, shape: Shape, *extra: Tensor) -> Tensor:
    layout = Layout.contiguous(shape)
    if layout.size > INDEX_LIMIT:
        raise ValueError(f"one draw makes at most {INDEX_LIMIT} values: got size {shape}")
    key, number = state[0], state[1]
    indices = record.coordinates(shape, layout.strides)
    values = record.apply(function, dtype, key, number, indices, *extra, costly=True)
    record.assign(number, add(number, 1))
    return values


def _unit(state: Tensor, shape: Shape, grid: DType) -> Tensor:
    """In float32, but with so few bits that none rounds up to 1 in `grid`."""
    bits = record.constant(float_limits(grid).nmant + 1, int32)
    return draw("op_random_unit", float32, state, shape, bits)


@traced
def unit(state: Tensor, size: Shape | None, dtype: DType) -> Tensor:
    return record.cast(_unit(state, shape_for(size), dtype), dtype)


@traced
def uniform(state: Tensor, low: Operand, high: Operand, size: Shape | None, dtype: DType) -> Tensor:
    start, stop = as_tensor(low, float32), as_tensor(high, float32)
    fractions = _unit(state, shape_for(size, start, stop), float32)
    values = record.cast(add(start, multiply(subtract(stop, start), fractions)), dtype)
    rounded_up_to_stop = equal(values, record.cast(stop, dtype))
    return where(rounded_up_to_stop, record.cast(start, dtype), values)


@traced
def normal(state: Tensor, loc: Operand, scale: Operand, size: Shape | None, dtype: DType) -> Tensor:
    mean, deviation = as_tensor(loc, float32), as_tensor(scale, float32)
    standard = draw("op_random_normal", float32, state, shape_for(size, mean, deviation))
    return record.cast(add(mean, multiply(deviation, standard)), dtype)


@traced
def integers(
    state: Tensor, low: Any, high: Any, size: Shape | None, dtype: DType, endpoint: bool
) -> Tensor:
    """The arithmetic is modulo 2**64, which serves every dtype."""
    start, stop = (as_tensor(x % 2**64 if isinstance(x, int) else x, uint64) for x in (low, high))
    last = subtract(subtract(stop, start), not endpoint)
    offsets = draw("op_random_integer", uint64, state, shape_for(size, start, stop), last)
    return record.cast(add(start, offsets), dtype)
