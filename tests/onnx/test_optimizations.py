"""Patterns, rewrites and half precision: each is used where it is right, and only there."""

from unittest import mock

import numpy as np
import pytest

from vkcompute import ValidationError, nn
from vkcompute.onnx import InferenceSession

from .support import assert_agrees, normal, parse, reference

f32 = np.float32


def is_recognised(function, model, feeds, **options):
    """Whether the model, which must agree with onnxruntime, ran through that function of `nn`."""
    with mock.patch.object(nn, function, wraps=getattr(nn, function)) as spy:
        assert_agrees(model, feeds, **options)
    return spy.called


@pytest.mark.parametrize(
    ("axis", "square", "expected"),
    [
        (-1, "Pow(d, two)", True),
        (2, "Mul(d, d)", True),
        (1, "Mul(d, d)", False),
        (2, "Mul(x, x)", False),
    ],
)
def test_layer_norm(rng, axis, square, expected):
    graph = f"""(float[2, 8, 8] x) => (float[2, 8, 8] y, float[?, ?, ?] m) {{
        m = ReduceMean<axes=[{axis}]>(x)
        d = Sub(x, m)
        s = {square}
        v = ReduceMean<axes=[{axis}]>(s)
        e = Add(epsilon, v)
        r = Sqrt(e)
        y = Div(d, r)
    }}"""
    model = parse(graph, 11, two=f32(2), epsilon=f32(0.01))
    assert is_recognised("layer_norm", model, {"x": normal(rng, 2, 8, 8)}) == expected


@pytest.mark.parametrize(
    ("axis", "ending", "expected"),
    [
        (-1, "y = Div(x, r)", True),
        (-1, "f = Div(one, r) y = Mul(x, f)", True),
        (2, "f = Reciprocal(r) y = Mul(f, x)", True),
        (1, "y = Div(x, r)", False),
        (-1, "f = Div(two, r) y = Mul(x, f)", False),
        (-1, "f = Reciprocal(r) y = Mul(s, f)", False),
    ],
)
def test_rms_norm(rng, axis, ending, expected):
    graph = f"""(float[2, 8, 8] x) => (float[2, 8, 8] y) {{
        s = Pow(x, two)
        m = ReduceMean<axes=[{axis}]>(s)
        e = Add(m, epsilon)
        r = Sqrt(e)
        {ending}
    }}"""
    model = parse(graph, 14, one=f32(1), two=f32(2), epsilon=f32(0.01))
    assert is_recognised("rms_norm", model, {"x": normal(rng, 2, 8, 8)}) == expected


@pytest.mark.parametrize(
    ("product", "root", "expected"),
    [
        ("p = Mul(x, g) y = Mul(p, half)", 2**0.5, True),
        ("p = Mul(half, x) y = Mul(p, g)", 2**0.5, True),
        ("p = Mul(half, g) y = Mul(x, p)", 2**0.5, True),
        ("p = Mul(x, g) y = Mul(p, half)", 1.41, False),
        ("p = Mul(x, g) y = Mul(p, root)", 2**0.5, False),
        ("p = Mul(a, g) y = Mul(p, half)", 2**0.5, False),
    ],
)
def test_gelu(rng, product, root, expected):
    graph = (
        f"(float[9] x) => (float[9] y) {{ a = Div(x, root) e = Erf(a) g = Add(e, one) {product} }}"
    )
    model = parse(graph, root=f32(root), one=f32(1), half=f32(0.5))
    assert is_recognised("gelu", model, {"x": normal(rng, 9)}) == expected


def attention(weights="w = Identity(p)", axis=-1):
    graph = f"""(float[b, 2, 6, 8] q, float[?, ?, 8, 6] k, float[b, 2, 6, 8] v,
        float[?, 1, 6, 6] mask) => (float[b, 2, 6, 8] y) {{
        scaled = Mul(q, c)
        s = MatMul(scaled, k)
        t = Div(s, c2)
        logits = Add(t, mask)
        p = Softmax<axis={axis}>(logits)
        {weights}
        y = MatMul(w, v)
    }}"""
    return parse(graph, c=f32(0.7), c2=f32(3), zero=f32(0))


def attention_feeds(rng, hidden):
    mask = np.where(rng.random((2, 1, 6, 6)) < 0.3, hidden, normal(rng, 2, 1, 6, 6)).astype(f32)
    mask[1, 0, 2] = hidden
    q, k, v = (normal(rng, 2, 2, 6, 8) for _ in range(3))
    return {"q": q, "k": k.mT, "v": v, "mask": mask}


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(f32).min])
@pytest.mark.parametrize("weights", ["w = Identity(p)", "n = IsNaN(p) w = Where(n, zero, p)"])
def test_attention_keeps_the_result_of_fully_masked_rows(rng, weights, hidden, precision):
    options = {"precision": precision, "tolerance": 1e-5 if precision == "float32" else 4e-3}
    feeds = attention_feeds(rng, hidden)
    assert is_recognised("scaled_dot_product_attention", attention(weights), feeds, **options)


def test_guarded_attention_passes_on_a_nan_in_a_query(rng):
    """As PyTorch does. The guard that it exports for masked rows would hide it."""
    model, feeds = attention("n = IsNaN(p) w = Where(n, zero, p)"), attention_feeds(rng, -5)
    feeds["q"][0, 1, 3, 0] = np.nan
    (result,), (expected,) = InferenceSession(model).run(None, feeds), reference(model, feeds)
    expected[0, 1, 3] = np.nan
    np.testing.assert_allclose(result, expected, 1e-5, 1e-5)


def test_what_only_resembles_attention(rng):
    feeds = attention_feeds(rng, -5)
    for model in (attention(axis=2), attention("n = Less(c, p) w = Where(n, zero, p)")):
        assert not is_recognised("scaled_dot_product_attention", model, feeds)
    assert_agrees(attention(), feeds | {"k": feeds["k"][:1, :1]})


@pytest.mark.parametrize("mask", ["float", "bool"])
def test_the_attention_operator_is_fused(rng, mask):
    graph = f"""(float[2, 2, 6, 8] q, float[2, 2, 6, 8] v, {mask}[2, 1, 6, 6] mask)
        => (float[2, 2, 6, 8] y) {{ y = Attention(q, v, v, mask) }}"""
    feeds = attention_feeds(rng, -np.inf)
    del feeds["k"]
    if mask == "bool":
        feeds["mask"] = np.isfinite(feeds["mask"])
    assert is_recognised("scaled_dot_product_attention", parse(graph, 23), feeds)


def test_products_that_share_an_input_are_merged(rng):
    graph = """(float[n, 8] x) => (float[n, 4] y, float[n, 4] k) {
        a = MatMul(x, wq)
        k = MatMul(x, wk)
        q = Add(bq, a)
        shifted = Add(k, bq)
        b = MatMul(x, wv)
        v = Add(b, one)
        y = Sum(q, shifted, v)
    }"""
    weights = {name: normal(rng, 8, 4) for name in ("wq", "wk", "wv")}
    model = parse(graph, bq=normal(rng, 4), one=f32(1), **weights)
    assert str(assert_agrees(model, {"x": normal(rng, 5, 8)})).count("matmul:") == 1


@pytest.mark.parametrize("bias", ["", ", b"])
@pytest.mark.parametrize("outputs", ["", ", float[?, ?, ?, ?] c"])
def test_batch_norm_folds_into_convolution(rng, bias, outputs):
    graph = f"""(float[1, 4, 5, 5] x) => (float[?, ?, ?, ?] y {outputs}) {{
        c = Conv<pads=[1, 0, 0, 1]>(x, w {bias})
        n = BatchNormalization<epsilon=0.1>(c, scale, shift, mean, variance)
        y = Relu(n)
    }}"""
    vectors = {name: normal(rng, 20) for name in ("b", "scale", "shift", "mean")}
    model = parse(graph, w=normal(rng, 20, 4, 3, 3), variance=normal(rng, 20) ** 2, **vectors)
    assert_agrees(model, {"x": normal(rng, 1, 4, 5, 5)})
    graph = InferenceSession(model)._model._graph
    assert any(node.op_type == "BatchNormalization" for node in graph.nodes) == bool(outputs)
    assert graph.constants[graph.nodes[0].inputs[1]]._layout.strides == (36, 1, 12, 4)


@pytest.mark.parametrize(
    ("pads", "fill", "is_folded"),
    [
        ([0, 0, 1, 0, 0, 0, 2, 1], 0, True),
        ([0, 0, 1, 0, 0, 0, 2, 1], 1, False),
        ([0, 0, -1, 0, 0, 0, 2, 1], 0, False),
        ([1, 0, 1, 0, 0, 0, 2, 1], 0, False),
    ],
)
def test_zero_padding_folds_into_convolution(rng, pads, fill, is_folded):
    graph = """(float[1, 4, 5, 5] x) => (float[?, ?, ?, ?] y) {
        p = Pad(x, pads, fill)
        y = Conv<pads=[1, 0, 0, 1], group=4>(p, w)
    }"""
    model = parse(graph, pads=pads, fill=f32(fill), w=normal(rng, 4, 1, 3, 3))
    assert_agrees(model, {"x": normal(rng, 1, 4, 5, 5)})
    assert len(InferenceSession(model)._model._graph.nodes) == 2 - is_folded


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize(("outputs", "groups"), [(20, 1), (8, 1), (12, 3)])
def test_an_image_is_packed_once_and_its_weights_never(rng, precision, outputs, groups):
    graph = f"""(float[2, 3, 9, 9] x) => (float[?, ?, ?, ?] y) {{
        y = Conv<strides=[2, 2], group={groups}>(x, w)
    }}"""
    model = parse(graph, w=normal(rng, outputs, 3 // groups, 3, 3) / 8)
    workload = assert_agrees(model, {"x": normal(rng, 2, 3, 9, 9)}, 2e-3, precision=precision)
    assert str(workload).count("pack") == 1


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("channels", [1, 4, 9])
def test_an_image_is_refused_by_its_own_channel_count(rng, precision, channels):
    graph = "(float[?, ?, ?, ?] x) => (float[?, ?, ?, ?] y) { y = Conv(x, w) }"
    session = InferenceSession(parse(graph, w=normal(rng, 20, 3, 3, 3)), precision=precision)
    with pytest.raises(ValidationError, match=rf"takes 3 channels: got {channels}\."):
        session.run(None, {"x": normal(rng, 2, channels, 9, 9)})


def test_half_precision_halves_the_weights(device, rng):
    model = parse(
        "(float[n, 256] x) => (float[n, 256] y) { y = MatMul(x, w) }", w=normal(rng, 256, 256) / 16
    )
    before = device.memory.used
    session = InferenceSession(model, precision="float16")
    assert device.memory.used - before <= 256 * 256 * 2
    del session
    assert_agrees(model, {"x": normal(rng, 3, 256)}, 3e-3, precision="float16")


@pytest.mark.parametrize(
    "body",
    [
        "f = Cast<to=1>(keep) g = Sub(one, f) m = Mul(g, lowest) s = Add(h, m) y = Softmax(s)",
        "s = Where(keep, h, lowest) y = Softmax(s)",
        "m = CastLike(lowest, h) s = Where(keep, h, m) y = Softmax(s)",
        "s = Add(h, stored_mask) y = Softmax(s)",
        "big = Mul(h, hundred) s = Pow(big, two) m = ReduceMean(s) r = Sqrt(m) y = Div(big, r)",
        "big = Mul(h, hundred) s = Mul(big, big) m = ReduceMean(s) r = Sqrt(m) y = Div(big, r)",
        "s = MatMul(h, huge_weights) y = Div(s, million)",
        "s = MatMul(h, tiny_weights) t = Mul(s, million) y = Mul(t, million)",
        "n = Shape(x) f = Slice(n, i0, i1) r = Mul(f, f) e = Slice(huge_weights, i0, r) "
        "s = MatMul(h, e) y = Div(s, million)",
        "a = MatMul(h, ones) b = MatMul(h, tiny_weights) c = Mul(b, million) "
        "d = Mul(c, million) y = Add(a, d)",
        "s = Mul(x, x) t = Mul(s, tiny) u = Div(t, divisors) y = Add(u, h)",
        "i = Cast<to=7>(keep) d = Gather(divisors, i) s = Mul(x, tiny) y = Div(s, d)",
        "o = Div(h, h) g = Greater(o, nearly_one) y = Cast<to=1>(g)",
        "y = BatchNormalization<epsilon=1e-12>(h, divisors, divisors, divisors, variances)",
        "i = Cast<to=7>(keep) c = Gather(counts, i) n = Cast<to=7>(c) o = Mod(n, i2) "
        "y = Cast<to=1>(o)",
        "z = Sub(h, h) s = Add(z, tiny) r = Sqrt(s) y = Div(z, r)",
    ],
)
def test_half_precision_keeps_values_outside_its_range(rng, body):
    keep = np.array([[1, 0, 1, 1], [0, 0, 0, 0]], bool)
    numbers = {"one": 1, "two": 2, "hundred": 100, "tiny": 1e-12, "lowest": np.finfo(f32).min}
    model = parse(
        f"(float[2, 4] x, bool[2, 4] keep) => (float[2, 4] y) {{ h = MatMul(x, w) {body} }}",
        w=normal(rng, 4, 4),
        huge_weights=1e6 * np.eye(4, dtype=f32),
        tiny_weights=1e-12 * np.eye(4, dtype=f32),
        million=f32(1e6),
        nearly_one=f32(0.9999),
        ones=np.eye(4, dtype=f32),
        divisors=f32([5, 1e-12, 1, 1]),
        variances=f32([1, 1e-9, 1, 1e-9]),
        counts=f32([2049, 30001]),
        **{f"i{number}": [number] for number in range(3)},
        stored_mask=np.where(keep, 0, np.finfo(f32).min).astype(f32),
        **{name: f32(value) for name, value in numbers.items()},
    )
    assert_agrees(model, {"x": 2 * normal(rng, 2, 4), "keep": keep}, 5e-3, precision="float16")


@pytest.mark.parametrize(("query_size", "value_size"), [(1, 1e6), (1, 1e-9), (1e5, 1)])
def test_half_precision_attention_keeps_values_outside_its_range(rng, query_size, value_size):
    graph = """(float[1, 3, 8] q, float[1, 8, 4] k) => (float[1, 3, 8] y) {
        scaled = Div(q, query_size)
        s = MatMul(scaled, k)
        p = Softmax(s)
        o = MatMul(p, v)
        y = Div(o, value_size)
    }"""
    sizes = {"query_size": f32(query_size), "value_size": f32(value_size)}
    model = parse(graph, v=normal(rng, 1, 4, 8) * f32(value_size), **sizes)
    feeds = {"q": normal(rng, 1, 3, 8) * f32(query_size), "k": normal(rng, 1, 8, 4)}
    options = {"precision": "float16", "tolerance": 5e-3}
    assert is_recognised("scaled_dot_product_attention", model, feeds, **options)


def test_a_mask_that_is_spread_over_the_queries_is_converted_once(rng):
    graph = """(float[2, 3, 40, 8] q, float[2, 3, 8, 40] k, int64[2, 1, 1, 40] mask)
        => (float[2, 3, 40, 8] y, float[2, 1, 40, 40] bias) {
        spread = Expand(mask, shape)
        kept = Cast<to=9>(spread)
        bias = Where(kept, zero, low)
        scores = MatMul(q, k)
        logits = Add(scores, bias)
        weights = Softmax<axis=-1>(logits)
        y = MatMul(weights, q)
    }"""
    model = parse(graph, 17, shape=np.int64([2, 1, 40, 40]), zero=f32(0), low=f32(-1e9))
    feeds = {"q": normal(rng, 2, 3, 40, 8), "k": normal(rng, 2, 3, 8, 40)}
    feeds["mask"] = rng.integers(0, 2, (2, 1, 1, 40))
    name = "scaled_dot_product_attention"
    with mock.patch.object(nn, name, wraps=getattr(nn, name)) as spy:
        assert_agrees(model, feeds)
    assert spy.call_args.kwargs["attn_mask"].strides[-2] == 0
