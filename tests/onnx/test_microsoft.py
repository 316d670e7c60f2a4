"""The float operators that onnxruntime's own tools write, against onnxruntime."""

import re

import numpy as np
import onnx
import pytest

from tests.sizes.test_models import check_runs
from vkcompute.onnx import InferenceSession

from .support import assert_agrees, normal, parse, reference


def model_of(nodes, feeds, outputs="y", opset=18, **weights):
    """All sizes are free. Outputs are float, but for those that start with `n`."""
    declared = ", ".join(f"{'int32' if x[0] == 'n' else 'float'}[] {x}" for x in outputs.split())
    nodes = nodes.replace("ms.", "com.microsoft.")
    model = parse(f"() => ({declared}) {{ {nodes} }}", opset, **weights)
    model.opset_import.add(domain="com.microsoft", version=1)
    for name, x in feeds.items():
        code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, code, [None] * x.ndim))
    return model


def feeds_of(rng, nodes, **given):
    """Those that the nodes name. A shape stands for random floats."""
    used = {key: x for key, x in given.items() if re.search(rf"[( ]{key}[,)]", nodes)}
    return {key: normal(rng, *x) if isinstance(x, tuple) else x for key, x in used.items()}


def check(rng, nodes, outputs="y", opset=18, **given):
    feeds = feeds_of(rng, nodes, **given)
    return assert_agrees(model_of(nodes, feeds, outputs, opset), feeds)


@pytest.mark.parametrize(
    "node",
    [
        "ms.Gelu(x)",
        "ms.BiasGelu(x, b)",
        "ms.FastGelu(x, b)",
        "ms.QuickGelu(x)",
        "ms.QuickGelu<alpha=1.0>(x)",
        "ms.SkipLayerNormalization(x, x, g)",
        "LayerNormalization<epsilon=0.1>(x, g, b)",
        "SimplifiedLayerNormalization<epsilon=0.1>(x, g)",
    ],
)
def test_activations_and_norms(rng, node):
    check(rng, f"y = {node}", opset=11, x=(2, 3, 8), g=(8,), b=(8,))


@pytest.mark.parametrize(
    "node",
    [
        "ms.SkipLayerNormalization<epsilon=0.1>(x, skip, g, b, c)",
        "ms.SkipSimplifiedLayerNormalization<epsilon=0.1>(x, skip, g, c)",
    ],
)
def test_skip_norms_give_their_sum(rng, node):
    check(rng, f'y, "", "", z = {node}', "y z", x=(2, 3, 8), skip=(3, 8), g=(8,), b=(8,), c=(8,))


@pytest.mark.parametrize("inputs", ["i, s, w, p, t, g, b, m, at", "i, , w, p, , g, b"])
def test_embed_layer_norm(rng, inputs):
    numbers = dict(zip(["i", "s", "m"], rng.integers(0, 2, (3, 2, 5), np.int32), strict=True))
    tables = {"w": (2, 8), "p": (7, 8), "t": (2, 8), "g": (8,), "b": (8,)}
    node = f"y, n, z = ms.EmbedLayerNormalization({inputs})"
    feeds = feeds_of(rng, node, at=np.int32([[6, 0, 2, 1, 1]]), **numbers)
    assert_agrees(model_of(node, feeds, "y n z", **feeds_of(rng, node, **tables)), feeds)


@pytest.mark.parametrize(
    ("options", "a", "b"),
    [
        ("alpha=0.5", (2, 3, 4), (4,)),
        ("transA=1, transB=1", (2, 4, 3), (5, 4)),
        ("transBatchA=1, transBatchB=1, transB=1", (3, 2, 6, 4), (5, 2, 6, 4)),
    ],
)
def test_fused_matmul(rng, options, a, b):
    check(rng, f"y = ms.FusedMatMul<{options}>(a, b)", a=a, b=b)


def test_attention_is_recognised_around_a_fused_matmul(rng):
    nodes = "s = ms.FusedMatMul<alpha=0.3, transB=1>(q, k) p = Softmax(s) y = MatMul(p, v)"
    assert check(rng, nodes, q=(1, 5, 8), k=(1, 7, 8), v=(1, 7, 8)).dispatch_count == 1


@pytest.mark.parametrize(
    "activation",
    [
        '"Relu"',
        '"Clip", activation_params=[-0.5, 2.0]',
        '"HardSigmoid", activation_params=[0.3, 0.4]',
        '"LeakyRelu", activation_params=[0.2]',
    ],
)
def test_fused_convolution(rng, activation):
    feeds = {"x": normal(rng, 1, 3, 6, 7), "z": normal(rng, 1, 20, 3, 7)}
    options = f"pads=[1, 1, 1, 1], strides=[2, 1], activation={activation}"
    weights = {"w": normal(rng, 20, 3, 3, 3), "b": normal(rng, 20)}
    assert_agrees(model_of(f"y = ms.FusedConv<{options}>(x, w, b, z)", feeds, **weights), feeds)


@pytest.mark.parametrize("activation", ['"Tanh"', '"Elu", activation_alpha=0.3'])
def test_fused_gemm(rng, activation):
    node = f"y = ms.FusedGemm<transB=1, activation={activation}>(a, b, c)"
    check(rng, node, a=(3, 4), b=(5, 4), c=(5,))


MASKS = {
    "ends": np.int32([3, 0]),
    "spans": np.int32([5, 4, 1, 2]),
    "flags": np.int32([[1, 0, 1, 1, 0], [0, 1, 1, 1, 1]]),
    "dummy": np.int32([[0], [1]]),
    "grid": np.int32(np.arange(50).reshape(2, 5, 5) % 3 > 0),
}


@pytest.mark.parametrize("mask", ["", *MASKS])
def test_attention_masks(rng, mask):
    options = "num_heads=2, qkv_hidden_sizes=[8, 8, 12], scale=0.2, mask_filter_value=-3.0"
    node = f"y = ms.Attention<{options}>(x, w, b, {mask}, , bias)"
    check(rng, node, x=(2, 5, 6), w=(6, 28), b=(28,), bias=(1, 2, 5, 5), **MASKS)


@pytest.mark.parametrize(("new", "past"), [(5, 0), (2, 3), (1, 4)])
def test_attention_with_a_past(rng, new, past):
    node = "y, z = ms.Attention<num_heads=2, unidirectional=1>(x, w, b, spans, past)"
    shapes = {"x": (2, new, 6), "w": (6, 24), "b": (24,), "past": (2, 2, 2, past, 4)}
    check(rng, node, "y z", spans=np.int32([5, 4, 0, 0]), **shapes)


@pytest.mark.parametrize(
    ("node", "outputs"),
    [
        ("<num_heads=2>(q, k, v, b, flags, bias)", "y"),
        ("<num_heads=2, scale=0.1>(q, keys, values, b, ends)", "y"),
        ("<num_heads=2, unidirectional=1>(q, q, q)", "y"),
        ("<num_heads=2, unidirectional=1>(q, q, q, , , , keys, keys)", "y pk pv"),
    ],
)
def test_multi_head_attention(rng, node, outputs):
    shapes = {"q": (2, 3, 8), "k": (2, 5, 8), "v": (2, 5, 8), "b": (24,), "bias": (2, 1, 3, 5)}
    nodes = f"{outputs.replace(' ', ', ')} = ms.MultiHeadAttention{node}"
    check(rng, nodes, outputs, keys=(2, 2, 5, 4), values=(2, 2, 5, 4), **shapes, **MASKS)


def test_multi_head_attention_of_packed_inputs(rng):
    """onnxruntime takes them only on a GPU."""
    packed = normal(rng, 2, 5, 2, 3, 4)
    apart = {name: packed[:, :, :, i].reshape(2, 5, 8) for i, name in enumerate("qkv")}
    results = []
    for feeds in ({"x": packed}, {"q": apart["q"], "x": packed[:, :, :, 1:]}, apart):
        model = model_of(f"y = ms.MultiHeadAttention<num_heads=2>({', '.join(feeds)})", feeds)
        results += InferenceSession(model).run(None, feeds)
    np.testing.assert_allclose(results, reference(model, apart) * 3, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "x", "columns", "positions"),
    [
        ("interleaved=0", (2, 3, 16), 4, [[0, 5, 2], [1, 1, 6]]),
        ("interleaved=1", (2, 2, 3, 8), 4, [4]),
        ("num_heads=2, rotary_embedding_dim=4", (2, 3, 16), 2, [1]),
    ],
)
def test_rotary_embedding(rng, options, x, columns, positions):
    node = f"y = ms.RotaryEmbedding<{options}>(x, at, cos, sin)"
    check(rng, node, x=x, at=np.array(positions), cos=(7, columns), sin=(7, columns))


def grouped(rng, inputs, options, new, room, lengths, total=None):
    """The total length comes from a shape, as onnxruntime-genai's builder has it."""
    batch, total = len(lengths), total or max(lengths)
    nodes = f"""size = Size(ruler) total = Cast<to=6>(size)
        y, pk, pv = ms.GroupQueryAttention<num_heads=4, kv_num_heads=2, {options}>({inputs})"""
    shapes = {"x": (batch, new, 128), "q": (batch, new, 64), "bias": (batch, 1, new, total)}
    shapes |= dict.fromkeys("kv", (batch, new, 32)) | dict.fromkeys(["cos", "sin"], (64, 8))
    shapes |= dict.fromkeys(["keys", "values"], (batch, 2, room, 16))
    shapes |= {"sinks": (4,), "g": (16,), "h": (16,)}
    numbers = {"lasts": np.int32(lengths) - 1, "at": rng.integers(0, 64, (batch, new))}
    feeds = feeds_of(rng, nodes, ruler=(total,), **numbers, **shapes)
    return model_of(nodes, feeds, "y pk pv"), feeds


PACKED = "x, , , keys, values, lasts, total, cos, sin"


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        (PACKED, "do_rotary=1"),
        ("q, k, v, keys, values, lasts, total", "local_window_size=3, scale=0.2"),
        (f"{PACKED}, at, bias", "do_rotary=1, rotary_interleaved=1"),
    ],
)
@pytest.mark.parametrize(
    ("new", "room", "lengths"),
    [
        pytest.param(5, 0, [5, 2], id="padded prompt"),
        pytest.param(1, 6, [7, 3], id="step"),
        pytest.param(3, 4, [7], id="later prompt", marks=pytest.mark.slow),
        pytest.param(1, 12, [7, 3], id="roomy cache", marks=pytest.mark.slow),
    ],
)
def test_group_query_attention(rng, inputs, options, new, room, lengths):
    assert_agrees(*grouped(rng, inputs, options, new, room, lengths))


@pytest.mark.parametrize(
    ("inputs", "options", "sizes"),
    [
        (f"{PACKED}, , bias, sinks", "do_rotary=1, softcap=1.5", (3, 4, [7])),
        (PACKED, "do_rotary=1, softcap=1.5", (5, 0, [5, 2])),
        (PACKED, "do_rotary=1, smooth_softmax=1", (1, 6, [7, 3])),
        (PACKED, "do_rotary=1, causal=0", (5, 0, [5, 2])),
    ],
)
@pytest.mark.slow
def test_other_kinds_of_group_query_attention(rng, inputs, options, sizes):
    assert_agrees(*grouped(rng, inputs, options, *sizes))


def test_norms_of_queries_and_keys(rng):
    """onnxruntime applies them only on a GPU."""
    inputs, options = "q, k, v, keys, values, lasts, total, cos, sin", "do_rotary=1"
    plain, _ = grouped(rng, inputs, options, 1, 6, [7, 3])
    options += ", qk_norm_epsilon=0.3"
    model, feeds = grouped(rng, f"{inputs}, , , , , , g, h", options, 1, 6, [7, 3])
    results = InferenceSession(model).run(None, feeds)
    for name, gains in ("qg", "kh"):
        x = feeds[name].reshape(2, -1, 16)
        x = x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 0.3) * feeds.pop(gains)
        feeds[name] = x.reshape(2, 1, -1)
    for result, expected in zip(results, reference(plain, feeds), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize(("new", "lengths"), [(9, [9]), (1, [*range(2, 14)]), (7, [12])])
def test_a_cache_that_holds_only_a_window(rng, new, lengths):
    options = "do_rotary=1, local_window_size=3, sliding_window_cache=1"
    model, feeds = grouped(rng, f"{PACKED}, , bias", options, new, 5, lengths)
    (y, *caches), expected = InferenceSession(model).run(None, feeds), reference(model, feeds)
    np.testing.assert_allclose(y, expected[0], atol=1e-5)
    for row, length in enumerate(lengths):  # what follows the kept tokens is not specified
        kept = length if length <= 5 else 3 + (length - 6) % 3
        pair = (np.array(x)[:, row, :, :kept] for x in (caches, expected[1:]))
        np.testing.assert_allclose(*pair, atol=1e-5)


def test_attention_in_half_precision(rng):
    model, feeds = grouped(rng, PACKED, "do_rotary=1", 1, 6, [7, 3])
    assert_agrees(model, feeds, 1e-2, precision="float16")
    node = "y = ms.MultiHeadAttention<num_heads=2>(x, x, x, , , bias)"
    feeds = {"x": normal(rng, 1, 3, 8), "bias": np.full((1, 1, 3, 3), -3e38, np.float32)}
    assert_agrees(model_of(node, feeds), feeds, 1e-2, precision="float16")


def test_a_growing_cache_needs_no_new_plan(rng):
    steps = [grouped(rng, PACKED, "do_rotary=1", 1, past, [past + 1]) for past in range(33, 47)]
    session = check_runs(steps[0][0], [feeds for _, feeds in steps])
    assert re.search(r": [12] plans?", str(session)), str(session)
    with pytest.raises(IndexError):
        session.run(None, steps[0][1] | {"lasts": np.int32([34])})


@pytest.mark.parametrize(
    ("node", "problem"),
    [
        ("y = ms.Attention<num_heads=1, do_rotary=1>(x, x)", "do_rotary=1"),
        ("y = ms.MultiHeadAttention<num_heads=1>(x, , , , , , , , x)", "past_sequence_length"),
        ("y, m = ms.SkipLayerNormalization(x, x, x)", "mean"),
        ('y = ms.FusedConv<activation="Sin">(x, x)', "the activation Sin"),
    ],
)
def test_an_option_that_is_not_handled_is_refused_at_load(node, problem):
    with pytest.raises(NotImplementedError, match=f"with {problem}"):
        InferenceSession(model_of(node, {"x": np.zeros(1, np.float32)}))
