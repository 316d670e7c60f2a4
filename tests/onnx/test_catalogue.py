"""The operators that share their code with a layer of `vkcompute.nn`, against onnxruntime."""

import numpy as np
import pytest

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


def test_a_recurrent_layer_checks_its_shapes(rng):
    session = InferenceSession(recurrent(rng, "GRU<hidden_size=5>(x, w, r, p)", 3))
    with pytest.raises(ValueError, match=r"B must have shape \(1, 30\)"):
        session.run(None, {"x": np.zeros((4, 2, 3), np.float32)})
