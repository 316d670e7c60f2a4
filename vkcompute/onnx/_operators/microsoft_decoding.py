"""`GroupQueryAttention`: onnxruntime's attention over a cache of keys and values."""

import math

from ... import _array as gpu
from ... import nn
from ..._base.dtypes import float16, float32, int32
from ..._base.sizes import larger
from ..._tracing import record
from .._graph import Array
from .._weights import on_gpu
from .microsoft_attention import attended, joined_heads, rotated, split_heads, split_qkv
from .registry import Call, number, translates
from .signatures import Signature

_SIGNATURE = Signature(
    "query key? value? past_key? past_value? seqlens_k total_sequence_length cos_cache? sin_cache? "
    "position_ids? attention_bias? head_sink? k_scale! v_scale! q_norm_weight? k_norm_weight? "
    "query_seqlens!",
    {"causal": 1, "local_window_size": -1, "sliding_window_cache": 0}
    | {"do_rotary": 0, "rotary_interleaved": 0, "qk_norm_epsilon": 1e-6}
    | {"scale": 0.0, "smooth_softmax": -1, "softcap": 0.0},
    required={"num_heads": 0, "kv_num_heads": 0},
    optional={"q_norm_epsilon": 0.0, "k_norm_epsilon": 0.0},
    fixed={"qk_output": 0, "kv_cache_bit_width": 0, "k_quant_type": "NONE", "v_quant_type": "NONE"},
    outputs="output present_key? present_value? output_qk!",
)


@translates(
    "com.microsoft.GroupQueryAttention",
    static=(6,),
    takes_measures=True,
    prefers_known=(10,),
    halved_dtype=float16,
    signature=_SIGNATURE,
)
def group_query_attention(
    op: Call,
    query: Array,
    key: Array,
    value: Array,
    past_key: Array,
    past_value: Array,
    lasts: Array,
    total: Array,
    cosines: Array = None,
    sines: Array = None,
    positions: Array = None,
    bias: Array = None,
    sinks: Array = None,
    key_scale: None = None,
    value_scale: None = None,
    query_gains: Array = None,
    key_gains: Array = None,
    query_lengths: None = None,
) -> list[Array]:
    """`lasts` has the place of each sequence's last token. Only a prompt is padded, at its end."""
    query, key, value = _heads(op, query, key, value)
    query, key = _normalized(op, "q", query, query_gains), _normalized(op, "k", key, key_gains)
    (batch, _, tokens, _), total = query.shape, number(total)
    if total < tokens:
        raise ValueError(f"its total_sequence_length is {total}, for {tokens} new tokens")
    lasts, is_prompt = gpu.reshape(lasts, (batch, 1, 1, 1)), total == tokens
    starts = gpu.zeros_like(lasts) if is_prompt else _checked(lasts + (1 - tokens), total - tokens)
    places = starts + gpu.arange(tokens, dtype=int32)[:, None]
    if op["do_rotary"]:
        if cosines is None or sines is None:
            raise ValueError("do_rotary needs cos_cache and sin_cache")
        if positions is None:
            positions = places[:, 0, :, 0]
        elif is_prompt:  # only the first counts
            positions = positions[:1, :1] + places[:, 0, :, 0]
        query, key = (
            rotated(op, x, positions, cosines, sines, op["rotary_interleaved"])
            for x in (query, key)
        )
    pairs = [(past_key, key), (past_value, value)]
    if op["sliding_window_cache"]:
        keys, (key, value), presents = _in_windows(op, pairs, starts, lasts + 1)
    else:
        keys = gpu.arange(total, dtype=int32)
        presents = [_appended(past, new, starts, total) for past, new in pairs]
        key, value = (x[:, :, :total] for x in presents)
    is_causal = is_prompt and bool(op["causal"])
    mask = keys <= (places if op["causal"] and not is_prompt else lasts)
    if op["local_window_size"] >= 0:
        mask = mask & (keys > places - op["local_window_size"])
    if bias is not None:
        rows = [record.axis_coordinates((*bias.shape[:3], 1), axis) for axis in range(3)]
        mask = gpu.where(mask, record.gather(on_gpu(bias), [*rows, keys]), -math.inf)
    if op["softcap"] or sinks is not None or op["smooth_softmax"] == 1:
        mask = mask if bias is not None else gpu.where(mask, 0.0, -math.inf)
        mask = gpu.where(keys <= places, mask, -math.inf) if is_causal else mask
        return [_attended_by_scores(op, query, key, value, mask, sinks), *presents]
    return [attended(op, query, key, value, mask, is_causal), *presents]


def _heads(op: Call, query: Array, key: Array, value: Array) -> list[Array]:
    counts, given = [op["num_heads"], *[op["kv_num_heads"]] * 2], [query, key, value]
    if key is None and value is None:
        given = split_qkv(query, [query.shape[-1] // sum(counts) * count for count in counts])
    elif key is None or value is None or not query.shape[:2] == key.shape[:2] == value.shape[:2]:
        raise ValueError("it takes a key and a value for each query")
    return list(map(split_heads, given, counts))


def _normalized(op: Call, side: str, heads: Array, gains: Array) -> Array:
    epsilon = op.get(f"{side}_norm_epsilon", op["qk_norm_epsilon"])
    return heads if gains is None else nn.rms_norm(heads, heads.shape[3:], gains, epsilon)


def _checked(numbers: Array, largest: int) -> Array:
    """The same numbers. One outside 0 to `largest` makes the next read raise `IndexError`."""
    return record.gather(record.coordinates((largest + 1,), (1,)), [numbers], checked=True)


def _rows_from(x: Array, firsts: Array, count: int) -> Array:
    """So many tokens of each sequence, from its own first one on. Those that it lacks are zeros."""
    key = [record.axis_coordinates((*x.shape[:2], count, x.shape[3]), axis) for axis in range(4)]
    return record.gather(x, [*key[:2], key[2] if firsts is None else key[2] + firsts, key[3]])


def _appended(past: Array, new: Array, starts: Array, least: int) -> Array:
    """A cache with the new tokens from each sequence's start on, and zeros after them."""
    batch, count, _, size = new.shape
    past = new[:, :, :0] if past is None else past
    if past.ndim != 4 or (*past.shape[:2], past.shape[3]) != (batch, count, size):
        raise ValueError(f"its past must have shape ({batch}, {count}, tokens, {size})")
    room = larger(past.shape[2], least)
    is_past = gpu.arange(room, dtype=int32)[:, None] < starts
    return gpu.where(is_past, _rows_from(past, None, room), _rows_from(new, -starts, room))


def _in_windows(
    op: Call, pairs: list[tuple[Array, Array]], starts: Array, ends: Array
) -> tuple[Array, list[Array], list[Array]]:
    """For caches of a fixed size: the places of all keys, all keys and values, and those kept.

    A full cache drops as many of its oldest tokens as leaves the next one's window in it.
    """
    (past, new), window = pairs[0], op["local_window_size"]
    if past is None or not 0 < window <= past.shape[2]:
        raise ValueError(f"sliding_window_cache needs a past with room for its window of {window}")
    room, count = past.shape[2], past.shape[2] + new.shape[2]
    step = room - window + 1
    before, after = (gpu.maximum(n - window, 0) // step * step for n in (starts, ends))
    joined = [_appended(past, new, starts - before, count) for past, new in pairs]
    kept = [_rows_from(x, after - before, room) for x in joined]
    return before + gpu.arange(count, dtype=int32), joined, kept


def _attended_by_scores(
    op: Call, query: Array, key: Array, value: Array, bias: Array, sinks: Array
) -> Array:
    """It stores the scores, to cap them, or to give each head one more that has no value."""
    batch, heads, tokens, size = query.shape
    groups, keys = key.shape[1:3]
    rows = (batch, groups, heads // groups * tokens)
    products = gpu.reshape(op.widened(query), (*rows, size)) @ op.widened(key).mT
    scores = gpu.reshape(products, (batch, heads, tokens, keys)) * (op["scale"] or size**-0.5)
    if op["softcap"]:
        scores = gpu.tanh(scores / op["softcap"]) * op["softcap"]
    scores = scores + bias
    if sinks is None:
        sinks = gpu.full(heads, 0 if op["smooth_softmax"] == 1 else -3e38, dtype=float32)
    sinks = gpu.broadcast_to(op.widened(sinks)[:, None, None], (batch, heads, tokens, 1))
    weights = nn.softmax(gpu.concat([scores, sinks], axis=3))[..., :keys]
    results = gpu.reshape(op.cast(weights, value.dtype), (*rows, keys)) @ value
    return joined_heads(gpu.reshape(results, query.shape))
