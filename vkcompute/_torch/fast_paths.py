"""In inference, PyTorch's transformer layers call two fused operators that it cannot export."""

import torch
from torch import Tensor
from torch.nn import functional

_KEY_PADDING = 1  # the `mask_type` whose shape is (batch, keys)


def spell_out_fast_paths(graph: torch.fx.GraphModule) -> None:
    for fused, spelled_out in [
        (torch._native_multi_head_attention, _attention),
        (torch._transformer_encoder_layer_fwd, _encoder_layer),
    ]:
        for node in graph.graph.find_nodes(op="call_function", target=fused):
            # Not by assignment to `target`, which would leave the graph's index of nodes stale.
            with graph.graph.inserting_before(node):
                node.replace_all_uses_with(
                    graph.graph.call_function(spelled_out, node.args, node.kwargs)
                )
            graph.graph.erase_node(node)
    graph.recompile()


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    query, key, value = (
        functional.linear(x, weight, bias).unflatten(-1, (heads, -1)).transpose(1, 2)
        for x, weight, bias in zip(
            (query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True
        )
    )
    scores = query @ key.mT * (width // heads) ** -0.5
    if mask is not None:
        hidden = (mask[:, None, None] if mask_type == _KEY_PADDING else mask).bool()
        scores = scores.masked_fill(hidden, -torch.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ value).transpose(1, 2).flatten(2), out_weight, out_bias)
    return result, (weights.mean(1) if average_weights else weights) if need_weights else None


def _encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm1_weight: Tensor,
    norm1_bias: Tensor,
    norm2_weight: Tensor,
    norm2_bias: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    def attend(x: Tensor) -> Tensor:
        projections = (qkv_weight, qkv_bias, out_weight, out_bias)
        return _attention(x, x, x, width, heads, *projections, mask, False, False, mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        activation = functional.gelu if use_gelu else functional.relu
        return functional.linear(
            activation(functional.linear(x, up_weight, up_bias)), down_weight, down_bias
        )

    blocks = [(attend, norm1_weight, norm1_bias), (feed_forward, norm2_weight, norm2_bias)]
    for block, weight, bias in blocks:
        if norm_first:
            x = x + block(functional.layer_norm(x, (width,), weight, bias, eps))
        else:
            x = functional.layer_norm(x + block(x), (width,), weight, bias, eps)
    return x
