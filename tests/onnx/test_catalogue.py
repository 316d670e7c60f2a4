"""The operators that share their code with a layer of `vkcompute.nn`, against onnxruntime."""

import re

import numpy as np
import pytest

from tests.sizes.test_models import check_runs
from vkcompute.onnx import InferenceSession

from .support import assert_agrees, normal, parse


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_scatters_with_a_reduction(rng, reduction, is_constant):
    x = normal(rng, 4, 3, 5)
    graph = f"""({"" if is_constant else "float[4, 3, 5] x"}) => (float[] y, float[] z) {{
        y = ScatterElements<axis=-1, reduction="{reduction}">(x, i, u)
        z = ScatterND<reduction="{reduction}">(x, j, v)
    }}"""
    weights = {"i": rng.integers(-5, 5, (3, 3, 9)), "u": normal(rng, 3, 3, 9)}
    weights |= {"j": rng.integers(-3, 3, (2, 7, 2)), "v": normal(rng, 2, 7, 5)}
    feeds, constants = ({}, {"x": x}) if is_constant else ({"x": x}, {})
    assert_agrees(parse(graph, **weights, **constants), feeds)


def recurrent(rng, node, gates):
    graph = f"(float[?, 2, 3] x) => (float[] y, float[] h) {{ y, h = {node} }}"
    shapes = {"w": (1, gates * 5, 3), "r": (1, gates * 5, 5), "b": (1, gates * 10), "p": (1, 15)}
    return parse(graph, **{name: normal(rng, *shape) / 3 for name, shape in shapes.items()})


@pytest.mark.parametrize(
    ("node", "gates"),
    [
        ("GRU<hidden_size=5, clip=0.7>(x, w, r, b)", 3),
        ('LSTM<hidden_size=5, direction="reverse">(x, w, r, b, , , , p)', 4),
        ("LSTM<hidden_size=5, input_forget=1, clip=0.7>(x, w, r, b)", 4),
    ],
)
def test_a_recurrent_layer_takes_any_number_of_steps(rng, node, gates):
    workload = assert_agrees(recurrent(rng, node, gates), {"x": normal(rng, 5_000, 2, 3)})
    assert workload.dispatch_count < 20


def test_a_recurrent_layer_does_not_pin_its_length(rng):
    model = recurrent(rng, "LSTM<hidden_size=5>(x, w, r, b)", 4)
    session = check_runs(model, [{"x": normal(rng, steps, 2, 3)} for steps in range(34, 46)])
    assert re.search(r": [123] plans?$", str(session)), str(session)


def test_a_recurrent_layer_checks_its_shapes(rng):
    session = InferenceSession(recurrent(rng, "GRU<hidden_size=5>(x, w, r, p)", 3))
    with pytest.raises(ValueError, match=r"B must have shape \(1, 30\)"):
        session.run(None, {"x": np.zeros((4, 2, 3), np.float32)})


def regions(rng):
    """Inside the image, across its edges, beyond them, far larger than it, and of no size."""
    corners = rng.uniform(-12, 30, (24, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0, 25, (24, 2))])
    return np.float32([*boxes, [-301.3, -250.7, 280.9, 411.1], [5, 5, 5, 5]])


@pytest.mark.parametrize(
    ("attributes", "opset"),
    [
        ("sampling_ratio=0", 10),
        ("sampling_ratio=0", 16),
        ("sampling_ratio=3", 16),
        ('mode="max", sampling_ratio=2, coordinate_transformation_mode="output_half_pixel"', 16),
        ('mode="max"', 16),
    ],
)
def test_roi_align(rng, attributes, opset):
    graph = f"""(float[2, 3, 11, 14] x, float[26, 4] boxes, int64[26] i) => (float[] y) {{
        y = RoiAlign<output_height=3, output_width=4, spatial_scale=0.5, {attributes}>(x, boxes, i)
    }}"""
    feeds = {"x": normal(rng, 2, 3, 11, 14), "boxes": regions(rng), "i": rng.integers(0, 2, 26)}
    assert_agrees(parse(graph, opset), feeds)


def test_max_roi_pool(rng):
    graph = """(float[2, 3, 11, 14] x, float[26, 5] boxes) => (float[] y) {
        y = MaxRoiPool<pooled_shape=[3, 7], spatial_scale=0.5>(x, boxes)
    }"""
    boxes = np.float32(np.hstack([rng.integers(0, 2, (26, 1)), regions(rng)]))
    assert_agrees(parse(graph), {"x": normal(rng, 2, 3, 11, 14), "boxes": boxes})


def test_roi_align_does_not_pin_its_sizes(rng):
    graph = """(float[1, 3, h, w] x, float[n, 4] boxes, int64[n] i) => (float[] y) {
        y = RoiAlign<output_height=3, output_width=4, sampling_ratio=2>(x, boxes, i)
    }"""
    runs = [
        {"x": normal(rng, 1, 3, n, n + 2), "boxes": regions(rng)[:n], "i": np.zeros(n, int)}
        for n in (17, 19, 21, 23, 25)
    ]
    session = check_runs(parse(graph), runs)
    assert re.search(r": [123] plans?$", str(session)), str(session)


def test_an_antialiased_resize_takes_any_window(rng):
    graph = """(float[3, 9001] x) => (float[] y) {
        y = Resize<mode="linear", antialias=1>(x, , , sizes)
    }"""
    assert_agrees(parse(graph, sizes=[3, 2]), {"x": normal(rng, 3, 9001)})
