"""Loops and recurrent layers, against onnxruntime."""

import numpy as np
import pytest

from vkcompute.onnx import InferenceSession

from .support import assert_agrees, normal, parse

f32 = np.float32
NUMBERS = {"zero": 0, "one": 1, "three": 3, "yes": True}


@pytest.mark.parametrize("limit", ['""', "three", "one"])
def test_a_carried_counter_ends_the_loop(rng, limit):
    graph = f"""(float[100] x) => (int64 n, float[100] y, int64[?] seen) {{
        n, y, seen = Loop<body=step(int64 i, bool c, int64 k, float[100] a)
            => (bool more, int64 next, float[100] b, int64 out) {{
            next = Add(k, one)
            more = Less(next, three)
            b = Add(a, x)
            out = Identity(k)
        }}>({limit}, yes, zero, x)
    }}"""
    assert_agrees(parse(graph, **NUMBERS), {"x": normal(rng, 100)})


def test_carried_values_decide_shapes_in_the_loop_and_after_it(rng):
    """The bounds pass from one carried value to another."""
    graph = """(float[100, 9] x) => (float[?, ?] y, float[?] sums) {
        last, unused, sums = Loop<body=step(int64 i, bool c, int64[2] ends, int64[2] later)
            => (bool more, int64[2] next, int64[2] after, float total) {
            more = Identity(c)
            next = Identity(later)
            after = Add(later, one)
            part = Slice(x, origin, ends)
            total = ReduceSum<keepdims=0>(part)
        }>(three, yes, first, second)
        y = Slice(x, origin, last)
    }"""
    model = parse(graph, origin=[0, 0], first=[1, 2], second=[4, 3], **NUMBERS)
    assert_agrees(model, {"x": normal(rng, 100, 9)})


def test_a_scan_carries_a_counter(rng):
    graph = """(float[3, 40] x) => (int64[1] n, float[3] y) {
        n, y = Scan<num_scan_inputs=2, body=step(int64[1] k, float[40] row, int64[1] width)
            => (int64[1] next, float total) {
            next = Add(k, width)
            part = Slice(row, k, next)
            total = ReduceSum<keepdims=0>(part)
        }>(start, x, widths)
    }"""
    assert_agrees(parse(graph, start=[2], widths=[[1], [5], [3]]), {"x": normal(rng, 3, 40)})


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("control", ["zero, yes", 'zero, ""', "three, no", "n, yes"])
def test_a_loop_of_no_steps_with_a_scan_output(rng, control, rows):
    graph = f"""(float[?, 4] x, float[4] s) => (float[4] y, float[?, 4] z) {{
        size = Shape(x)
        n = Gather(size, zero)
        y, z = Loop<body=step(int64 i, bool c, float[4] a) => (bool d, float[4] b, float[4] row) {{
            d = Identity(c)
            row = Gather(x, i)
            b = Add(a, row)
        }}>({control}, s)
    }}"""
    feeds = {"x": normal(rng, rows, 4), "s": normal(rng, 4)}
    assert_agrees(parse(graph, no=False, **NUMBERS), feeds)


def test_a_scan_of_no_steps():
    graph = """(float[4] s, float[?, 4] x) => (float[4] y, float[4, ?] z) {
        y, z = Scan<num_scan_inputs=1, scan_output_axes=[1], body=step(float[4] a, float[4] row)
            => (float[4] b, float[4] c) { b = Add(a, row) c = Neg(b) }>(s, x)
    }"""
    feeds = {"s": f32([1, 2, 3, 4]), "x": np.zeros((0, 4), f32)}
    y, z = InferenceSession(parse(graph)).run(None, feeds)
    assert (y.tolist(), z.shape, z.dtype) == ([1, 2, 3, 4], (4, 0), f32)


def recurrent(rng, kind, attributes, directions=1):
    rows = 3 * {"RNN": 1, "GRU": 3, "LSTM": 4}[kind]
    graph = f"""(float[?, 2, 2] x) => (float[?, ?, 2, 3] y, float[?, 2, 3] h) {{
        y, h = {kind}<hidden_size=3, {attributes}>(x, w, r)
    }}""".replace("'", '"')
    return parse(graph, w=normal(rng, directions, rows, 2), r=normal(rng, directions, rows, 3) / 2)


@pytest.mark.parametrize(("kind", "count"), [("RNN", 1), ("GRU", 2), ("LSTM", 3)])
@pytest.mark.parametrize(
    "name",
    [
        "Affine",
        "LeakyRelu",
        "ThresholdedRelu",
        "ScaledTanh",
        "HardSigmoid",
        "Elu",
        "Softsign",
        "Softplus",
    ],
)
def test_each_activation(rng, kind, count, name):
    alphas, betas = [0.3, 0.6, 0.1][:count], [0.4, 0.2, 0.7][:count]
    attributes = f"activations={[name] * count}, activation_alpha={alphas}, activation_beta={betas}"
    assert_agrees(recurrent(rng, kind, attributes), {"x": normal(rng, 3, 2, 2)})


@pytest.mark.parametrize("given", ["", ", activation_alpha=[0.3, 0.6, 0.1], activation_beta=[0.4]"])
def test_alphas_and_betas_go_to_the_activations_that_take_them(rng, given):
    names = ["Sigmoid", "LeakyRelu", "Tanh", "HardSigmoid", "Tanh", "Elu"]
    model = recurrent(rng, "LSTM", f"direction='bidirectional', activations={names}{given}", 2)
    assert_agrees(model, {"x": normal(rng, 3, 2, 2)})


def test_a_recurrent_layer_of_no_steps(rng):
    session = InferenceSession(recurrent(rng, "GRU", "direction='reverse'"))
    y, h = session.run(None, {"x": np.zeros((0, 2, 2), f32)})
    assert y.shape == (0, 1, 2, 3)
    np.testing.assert_array_equal(h, np.zeros((1, 2, 3), f32), strict=True)
