"""Models that are float16, and the constants that `precision="float16"` must not round."""

import numpy as np
import onnx
import pytest

from vkcompute.onnx import InferenceSession

from .support import assert_agrees, cosines, normal, parse, reference, workload_of

f16, f32 = np.float16, np.float32
NUMBERS = {"two": f16(2), "half": f16(0.5), "epsilon": f16(1e-5), "eye": 300 * np.eye(4, dtype=f16)}


@pytest.mark.parametrize(
    "body",
    [
        "s = Pow(x, two) m = ReduceMean(s) e = Add(m, epsilon) r = Sqrt(e) y = Div(x, r)",
        "s = Mul(x, x) t = ReduceSum(s) r = Sqrt(t) y = Div(x, r)",
        "s = ReduceSumSquare(x) r = Pow(s, half) y = Div(x, r)",
        "m = ReduceMean(x) s = Mul(x, x) a = ReduceMean(s) b = Mul(m, m) v = Sub(a, b) "
        "r = Sqrt(v) d = Sub(x, m) y = Div(d, r)",
        "p = MatMul(x, eye) q = Gemm(p, eye) m = ReduceL1(q) y = Div(q, m)",
        "s = Mul(x, x) t = Transpose(s) y = MatMul(x, t)",
        "s = Mul(epsilon, epsilon) t = Mul(x, s) y = Div(t, s)",
        "p = Softmax(x) t = Mul(two, epsilon) u = Mul(t, t) q = Add(p, u) y = Log(q)",
        "f = Cast<to=1>(x) s = Mul(f, f) h = Cast<to=10>(s) y = Sqrt(h)",
        "s = Mul(x, x) h = Cast<to=10>(s) f = Cast<to=1>(h) r = Sqrt(f) y = Cast<to=10>(r)",
        "s = Mul(x, x) i = IsInf(s) y = Where(i, two, x)",
    ],
)
def test_a_float16_model_computes_in_float32(body):
    model = parse(f"(float16[1, 4] x) => (float16[1, ?] y) {{ {body} }}", 20, **NUMBERS)
    assert_agrees(model, {"x": f16([[400, 1, -2, 3]])}, 1e-3)


@pytest.mark.parametrize("dtype", ["float", "int64"])
@pytest.mark.parametrize(
    "body",
    [
        "y = Cast<to=1>(h)",
        "t = Transpose(h) y = Cast<to=1>(t)",
        "f = Cast<to=1>(h) y = Neg(f)",
        "i = IsInf(h) y = Cast<to=1>(i)",
        "s = Mul(h, half) y = Cast<to=1>(s)",
        "s = Mul(h, half) f = Cast<to=1>(x) c = CastLike(f, s) y = Cast<to=1>(c)",
    ],
)
def test_a_cast_to_float16_rounds_for_all_but_arithmetic(dtype, body):
    model = parse(f"({dtype}[2] x) => (float[2] y) {{ h = Cast<to=10>(x) {body} }}", 20, **NUMBERS)
    assert_agrees(model, {"x": np.array([2049, 70000], f32 if dtype == "float" else "i8")}, 0)


@pytest.mark.parametrize("heads", [1, 2])
def test_float16_attention_with_large_scores(rng, heads):
    graph = """(float16[1, 2, 5, 8] q, float16[1, ?, 8, 5] k, float16[1, 2, 5, 8] v)
        => (float16[1, 2, 5, 8] y) { s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v) }"""
    feeds = {"q": 150 + normal(rng, 1, 2, 5, 8), "k": 150 + normal(rng, 1, heads, 8, 5)}
    feeds["v"] = normal(rng, 1, 2, 5, 8)
    assert_agrees(parse(graph), {name: f16(x) for name, x in feeds.items()}, 2e-3)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_float16_weights_stay_float16_on_the_device(rng, precision):
    graph = """(int64[3] i) => (float16[3, 256] y) {
        e = Gather(table, i)
        t = Transpose(table)
        y = MatMul(e, t)
    }"""
    model, feeds = parse(graph, table=f16(normal(rng, 256, 256) / 16)), {"i": np.array([3, 0, 9])}
    assert_agrees(model, feeds, 1e-3, precision=precision)
    session = InferenceSession(model, precision=precision)
    assert session._model.weight_bytes(workload_of(session, feeds)) == 256 * 256 * 2


@pytest.mark.slow
def test_a_t5_encoder_converted_to_float16(tmp_path):
    import torch
    import transformers as hf
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    from .exports import export

    class Encoder(hf.T5EncoderModel):
        def forward(self, input_ids):
            return super().forward(input_ids).last_hidden_state

    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "d_model": 32, "d_kv": 8, "d_ff": 64, "num_heads": 2}
    encoder = Encoder(hf.T5Config(num_layers=2, **sizes))
    encoder.shared.weight.data *= 200  # as in the trained model, the squares overflow
    ids = torch.randint(50, (2, 7))
    path = export(encoder, {"input_ids": ids}, tmp_path / "t5.onnx", "script")
    converted = OnnxModel(convert_float_to_float16(onnx.load(path), keep_io_types=True))
    converted.topological_sort()
    feeds = {"input_ids": ids.numpy()}
    workload = assert_agrees(converted.model, feeds, 2e-3)
    assert "sum" not in str(workload), "each RMS norm is recognised"
    (halved,) = InferenceSession(converted.model, precision="float16").run(None, feeds)
    assert cosines(halved, reference(converted.model, feeds)[0]).min() > 0.9999


@pytest.mark.parametrize(
    "body",
    [
        "d = Sub(x, means)",
        "m = Transpose(means) d = Sub(x, m)",
        "m = Gather(means, i) d = Sub(x, m)",
        "k = Less(x, zeros) m = Where(k, zeros, means) d = Sub(x, m)",
        "h = MatMul(x, nothing) s = Add(x, h) d = Sub(s, means)",
        "h = MatMul(x, nothing) e = Exp(h) s = Mul(e, sample) d = Sub(s, means)",
        "h = MatMul(x, nothing) s = Add(h, sample) t = Sub(s, means) z = Sub(x, sample) "
        "d = Add(t, z)",
        "d = Scan<num_scan_inputs=1, body=step(float a) => (float[2] b) { b = Sub(a, means) }>(x)",
    ],
)
def test_half_precision_does_not_round_the_partner_of_a_float32_value(body):
    x = f32([1013.75, 47.63])
    model = parse(
        f"(float[2] x, int64[2] i) => (float[] y) {{ {body} y = Div(d, deviations) }}",
        means=f32([1013.25, 47.61]),
        deviations=f32([0.5, 0.02]),
        sample=x,
        zeros=np.zeros(2, f32),
        nothing=np.zeros((2, 2), f32),
    )
    assert_agrees(model, {"x": x, "i": np.arange(2)}, precision="float16")


@pytest.mark.parametrize(
    "positions",
    [
        "p = Cast<to=1>(i)",
        "n = Size(i) e = Add(n, first) r = Range(first, e, one) c = Cast<to=1>(r) "
        "p = Unsqueeze(c, last)",
    ],
)
@pytest.mark.parametrize(
    "angles",
    [
        "a = Mul(p, frequencies)",
        "t = MatMul(p, frequencies) a = Concat<axis=1>(t, t)",
        'a = Einsum<equation="ik,kj->ij">(p, frequencies)',
        "s = Shape(frequencies) f = Expand(frequencies, s) t = Gemm(p, f) a = Transpose(t)",
        "a = Gather(table, i)",
    ],
)
def test_half_precision_keeps_rotary_angles(positions, angles):
    frequencies = f32([1e4 ** -np.linspace(0, 1, 8)])
    model = parse(
        f"(int64[3, 1] i) => (float[] y) {{ {positions} {angles} y = Sin(a) }}",
        frequencies=frequencies,
        table=np.arange(3002, dtype=f32)[:, None] * frequencies,
        first=999,
        one=1,
        last=[-1],
    )
    assert_agrees(model, {"i": np.array([[5], [999], [3001]])}, 1e-4, precision="float16")


@pytest.mark.parametrize("function", ["Softmax", "Sigmoid"])
def test_half_precision_keeps_the_logarithm_of_a_small_probability(function):
    graph = f"(float[3] x) => (float[3] y) {{ h = MatMul(x, w) p = {function}(h) y = Log(p) }}"
    (result,) = InferenceSession(parse(graph, w=np.eye(3, dtype=f32)), precision="float16").run(
        None, {"x": f32([-30, -20, 30])}
    )
    expected = [-60, -50, 0] if function == "Softmax" else [-30, -20, 0]
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_float16_weights_are_widened_by_the_product_that_reads_them(rng):
    graph = "(float16[32, 64] x) => (float16[32, 64] y) { y = MatMul(x, w) }"
    model = parse(graph, w=f16(normal(rng, 64, 64)))
    workload = assert_agrees(model, {"x": f16(normal(rng, 32, 64))}, 1e-3)
    assert (workload.dispatch_count, workload.auxiliary_bytes) == (1, 0)
