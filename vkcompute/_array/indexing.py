"""`x[key]` and `x[key] = values`."""

import operator
from typing import Any

from .._fusion import record
from .._fusion.tracing import traced
from .._layout import Layout
from .._tensor import Tensor
from .promotion import as_tensor


def _basic_view(x: Tensor, key: Any) -> Tensor:
    items = list(key) if isinstance(key, tuple) else [key]
    consumed = sum(item is not None and item is not Ellipsis for item in items)
    if consumed > x.ndim:
        raise IndexError(f"too many indices: {consumed} for a tensor of shape {x.shape}")
    layout, axis = x._layout, 0
    for item in items:
        shape, strides, offset = layout
        if item is Ellipsis:
            axis += x.ndim - consumed
        elif item is None:
            layout = Layout(
                (*shape[:axis], 1, *shape[axis:]), (*strides[:axis], 0, *strides[axis:]), offset
            )
            axis += 1
        elif isinstance(item, slice):
            layout = layout.slice_axis(axis, item)
            axis += 1
        else:
            index = operator.index(item)
            if not -shape[axis] <= index < shape[axis]:
                raise IndexError(f"index {index} is out of bounds for size {shape[axis]}")
            offset += index % shape[axis] * strides[axis]
            layout = Layout(
                shape[:axis] + shape[axis + 1 :], strides[:axis] + strides[axis + 1 :], offset
            )
    return x._view(layout)


def get_item(x: Tensor, key: Any) -> Tensor:
    return _basic_view(x, key)


def set_item(x: Tensor, key: Any, values: Any) -> None:
    assign(_basic_view(x, key), values)


@traced
def assign(target: Tensor, values: Any) -> None:
    """`target[...] = values`"""
    record.assign(target, as_tensor(values, target.dtype))


__all__: list[str] = []
