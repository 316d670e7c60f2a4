"""onnxruntime's attention operators. Here, heads are (batch, head, token, column)."""

import math

from ... import _array as gpu
from ... import nn
from ..._base.dtypes import float16, float32, int32
from ..._tracing import record
from .._graph import Array
from .._weights import on_gpu
from .registry import Call, translates
from .signatures import Signature

MASKING = {"mask_filter_value": -10000.0, "scale": 0.0, "unidirectional": 0}
# `prefers_known` keeps an attention's bias from float16, which would turn -3e38 into -inf.


def split_heads(x: Array, count: int) -> Array:
    if x.ndim != 3 or count < 1 or x.shape[2] % count:
        raise ValueError(f"it cannot split shape {x.shape} into {count} heads")
    return gpu.moveaxis(gpu.reshape(x, (*x.shape[:2], count, x.shape[2] // count)), 2, 1)


def joined_heads(heads: Array) -> Array:
    batch, count, tokens, size = heads.shape
    return gpu.reshape(gpu.moveaxis(heads, 1, 2), (batch, tokens, count * size))


def attended(
    op: Call, query: Array, key: Array, value: Array, mask: Array, is_causal: bool
) -> Array:
    return joined_heads(
        nn.scaled_dot_product_attention(
            query, key, value, mask, 0, is_causal, scale=op["scale"] or None, enable_gqa=True
        )
    )


def _takes_part(mask: Array, batch: int, keys: int) -> Array:
    """A mask is one flag for each key or score, or each sequence's end and perhaps its start."""
    if mask.ndim in (2, 3):
        return (mask[:, None] if mask.ndim == 3 else mask[:, None, None]) > 0
    if mask.shape not in ((batch,), (2 * batch,)):
        raise NotImplementedError(f"it takes no mask of shape {mask.shape}")
    places, bounds = gpu.arange(keys, dtype=int32), mask[:, None, None, None]
    is_before_end = places < bounds[:batch]
    return is_before_end if mask.size == batch else is_before_end & (places >= bounds[batch:])


def _masked_attention(
    op: Call, query: Array, key: Array, value: Array, mask: Array, bias: Array, earlier: int
) -> Array:
    """`earlier` keys come before the first query's own."""
    (batch, _, queries, _), keys = query.shape, key.shape[2]
    bias = None if bias is None else on_gpu(bias)
    if mask is not None and mask.shape[1:] != (1,):  # one column is what exporters write for none
        penalties = gpu.where(_takes_part(mask, batch, keys), 0.0, op["mask_filter_value"])
        bias = penalties if bias is None else bias + penalties
    is_causal = bool(op["unidirectional"]) and queries > 1
    if is_causal and keys != earlier + queries:
        raise ValueError("unidirectional attention takes one new key for each query")
    if is_causal and earlier:
        is_seen = record.coordinates((queries, keys), (1, -1), earlier) >= 0
        bias, is_causal = is_seen if bias is None else gpu.where(is_seen, bias, -math.inf), False
    return attended(op, query, key, value, bias, is_causal)


@translates(
    "com.microsoft.Attention",
    halved_dtype=float16,
    prefers_known=(5,),
    signature=Signature(
        "input weights bias? mask_index? past? attention_bias? past_sequence_length!",
        MASKING,
        required={"num_heads": 0},
        optional={"qkv_hidden_sizes": [0]},
        fixed={"do_rotary": 0, "past_present_share_buffer": 0, "rotary_embedding_dim": 0},
        outputs="output present?",
    ),
)
def attention(
    op: Call, x: Array, weights: Array, bias: Array = None, *others: Array
) -> list[Array]:
    return attention_of_projections(op, nn.linear(x, weights.T, bias), *others[:3])


def attention_of_projections(
    op: Call, projected: Array, mask: Array = None, past: Array = None, bias: Array = None
) -> list[Array]:
    """The output and the present keys and values. `projected` has Q, K and V side by side."""
    sizes = op.get("qkv_hidden_sizes") or [projected.shape[-1] // 3] * 3
    query, key, value = (split_heads(x, op["num_heads"]) for x in split_qkv(projected, sizes))
    if past is not None:
        key, value = gpu.concat([past[0], key], axis=2), gpu.concat([past[1], value], axis=2)
    result = _masked_attention(op, query, key, value, mask, bias, key.shape[2] - query.shape[2])
    return [result, gpu.stack([key, value]) if op.wants(1) else None]


def split_qkv(x: Array, sizes: list[int]) -> list[Array]:
    first, second, third = sizes
    if x.shape[-1] != first + second + third:
        raise ValueError(f"it cannot split shape {x.shape} into Q, K and V of {sizes} columns")
    return [x[..., :first], x[..., first : first + second], x[..., first + second :]]


@translates(
    "com.microsoft.MultiHeadAttention",
    halved_dtype=float16,
    prefers_known=(5,),
    signature=Signature(
        "query key? value? bias? key_padding_mask? attention_bias? past_key? past_value? "
        "past_sequence_length! cache_indirection!",
        MASKING,
        required={"num_heads": 0},
        outputs="output present_key? present_value? qk!",
    ),
)
def multi_head_attention(
    op: Call,
    query: Array,
    key: Array = None,
    value: Array = None,
    shifts: Array = None,
    mask: Array = None,
    bias: Array = None,
    past_key: Array = None,
    past_value: Array = None,
    *_: None,
) -> list[Array]:
    """Keys and values of 4 axes are heads already, and have had their shifts."""
    given, count = [x for x in (query, key, value) if x is not None], op["num_heads"]
    if given[-1].ndim == 5:  # (batch, token, head, Q or K or V, column)
        given[-1:] = (joined_heads(gpu.moveaxis(x, 2, 1)) for x in gpu.unstack(given[-1], axis=3))
    if len(given) != 3 or (past_key is None) != (past_value is None):
        raise ValueError("it takes keys and values together")
    if shifts is not None:
        parts = split_qkv(shifts, [x.shape[-1] * (count if x.ndim == 4 else 1) for x in given])
        given = [x if x.ndim == 4 else x + part for x, part in zip(given, parts, strict=True)]
    query, key, value = (x if x.ndim == 4 else split_heads(x, count) for x in given)
    earlier = 0 if past_key is None else past_key.shape[2]
    if past_key is not None:
        key, value = gpu.concat([past_key, key], axis=2), gpu.concat([past_value, value], axis=2)
    return [_masked_attention(op, query, key, value, mask, bias, earlier), key, value]


def rotated(
    op: Call, heads: Array, positions: Array, cosines: Array, sines: Array, is_interleaved: bool
) -> Array:
    """Turns a pair of each head's first columns for each column of the tables."""
    *outer, size = heads.shape
    if cosines.ndim != 2 or cosines.shape != sines.shape or 2 * cosines.shape[1] > size:
        raise ValueError(f"its cosines and sines must be matrices of up to {size // 2} columns")
    half, axis = cosines.shape[1], -1 if is_interleaved else -2
    pairs = gpu.reshape(
        heads[..., : 2 * half], (*outer, *((half, 2) if is_interleaved else (2, half)))
    )
    cos, sin = (
        gpu.expand_dims(op.widened(nn.embedding(positions[:, None], table)), axis=axis)
        for table in (cosines, sines)
    )
    signs = record.axis_coordinates(pairs.shape, pairs.ndim + axis, stride=2, offset=-1)
    turned = pairs * cos + gpu.flip(pairs, axis=axis) * sin * op.cast(signs, float32)
    result = gpu.reshape(op.cast(turned, heads.dtype), (*outer, 2 * half))
    return result if 2 * half == size else gpu.concat([result, heads[..., 2 * half :]], axis=-1)


@translates(
    "com.microsoft.RotaryEmbedding",
    signature=Signature(
        "input position_ids cos_cache sin_cache",
        {"interleaved": 0, "num_heads": 0, "rotary_embedding_dim": 0},
        fixed={"is_packed_batching": 0, "scale": 1.0},
    ),
)
def rotary_embedding(op: Call, x: Array, positions: Array, cosines: Array, sines: Array) -> Array:
    if size := op["rotary_embedding_dim"]:
        cosines, sines = cosines[:, : size // 2], sines[:, : size // 2]
    count = op["num_heads"] if size else x.shape[-1] // (2 * cosines.shape[1])
    heads = x if x.ndim == 4 else split_heads(x, count)
    if positions.ndim < 2:  # that of the first token
        positions = gpu.reshape(positions, (1, 1)) + gpu.arange(heads.shape[2])
    result = rotated(op, heads, positions, cosines, sines, op["interleaved"])
    return result if x.ndim == 4 else joined_heads(result)
