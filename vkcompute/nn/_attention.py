"""Scaled dot-product attention."""

import math

from .._array.manipulation import broadcast_to, moveaxis, reshape
from .._array.promotion import as_tensor, promote
from .._base.dtypes import is_floating, is_integer
from .._base.layout import Layout, Shape, broadcast_shapes
from .._base.sizes import step
from .._kernels.attention.attention import Attention
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._quantized_layers import real_operands

__all__ = ["scaled_dot_product_attention"]

_NAME = "scaled_dot_product_attention"


@traced
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(scale * query @ key.mT + attn_mask) @ value`, without storing the scores.

    The shapes are (..., L, E), (..., S, E) and (..., S, V). A boolean mask is true for the keys
    that take part. With `is_causal`, query i sees only keys 0 to i. A query that sees none gives
    zeros. With `enable_gqa`, runs of query heads (axis -3) share a head of keys and of values.
    """
    if dropout_p != 0:
        raise ValueError(f"{_NAME} is for inference: dropout_p must be 0, got {dropout_p}")
    query, key, value = promote(*real_operands(_NAME, query, key, value))
    outer = _outer_shape(query, key, value, enable_gqa)
    (queries, head_size), (keys, value_size) = query.shape[-2:], value.shape[-2:]
    masks = [] if attn_mask is None else [_mask(as_tensor(attn_mask), (*outer, queries, keys))]
    shape = (*outer, queries, value_size)
    if keys == 0:
        return record.copy(broadcast_to(record.constant(0, query.dtype), shape))
    if head_size == 0:  # every score is zero, as it is with a column of zeros
        zero = record.constant(0, query.dtype)
        query, key = (broadcast_to(zero, (*x.shape[:-1], 1)) for x in (query, key))
    operands = [_for_each_head(x, outer) for x in (query, key, value)]
    batches, heads = math.prod(outer[:-1]), math.prod(outer[-1:])
    operation = Attention(
        step(float, max(head_size, 1) ** -0.5 if scale is None else scale),
        bool(is_causal),
        math.gcd(*(heads // _distinct_heads(x) for x in (key, value))),
    )
    result = record.primitive(
        operation, query.dtype, (batches, queries, heads, value_size), *operands, *masks
    )
    return reshape(moveaxis(result, 1, 2), shape)


def _outer_shape(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> Shape:
    """The result's axes before the last two."""
    if not is_floating(query.dtype):
        raise TypeError(f"{_NAME} takes float16 or float32: got {query.dtype}")

    def got() -> str:  # only for an error: printing a size pins it
        return f"got query {query.shape}, key {key.shape} and value {value.shape}"

    least = 3 if enable_gqa else 2
    if min(query.ndim, key.ndim, value.ndim) < least:
        raise ValueError(f"{_NAME} takes at least {least} dimensions: {got()}")
    if query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise ValueError(f"{_NAME} takes shapes (..., L, E), (..., S, E) and (..., S, V): {got()}")
    shapes = [x.shape[:-2] for x in (query, key, value)]
    if enable_gqa:
        heads = query.shape[-3]
        if any(heads % shape[-1] if shape[-1] else heads for shape in shapes):
            raise ValueError(f"{_NAME}: the key and value heads must divide the query's: {got()}")
        shapes = [(*shape[:-1], heads) for shape in shapes]
    try:
        return broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            f"{_NAME}: the leading axes must broadcast (grouped heads need enable_gqa): {got()}"
        ) from None


def _mask(mask: Tensor, shape: Shape) -> Tensor:
    if is_integer(mask.dtype):
        raise TypeError(f"{_NAME}: attn_mask must be bool, float16 or float32: got {mask.dtype}")
    try:
        return broadcast_to(mask, shape)
    except ValueError:
        raise ValueError(
            f"{_NAME}: attn_mask must broadcast to the scores' shape {shape}: got {mask.shape}"
        ) from None


def _distinct_heads(x: Tensor) -> int:
    return x.shape[-3] if x.ndim > 2 and x.shape[-3] > 1 and x._layout.strides[-3] else 1


def _for_each_head(x: Tensor, outer: Shape) -> Tensor:
    """A view with one matrix for each element of `outer`. Shared heads get an axis of repeats."""
    if x.ndim < 3 or x.shape[-3] in (1, outer[-1]) or outer[-1] == 0:
        return broadcast_to(x, (*outer, *x.shape[-2:]))
    shape, strides, offset = x._layout.broadcast_to((*outer[:-1], *x.shape[-3:]))
    repeated = (*shape[:-2], outer[-1] // shape[-3], *shape[-2:])
    return x._view(Layout(repeated, (*strides[:-2], 0, *strides[-2:]), offset))
