"""DFT, beyond what the onnx package's node tests ask of it."""

import numpy as np
import pytest

from vkcompute.onnx import InferenceSession

from .support import assert_agrees, normal, parse


def model(parts, attributes, length, axis):
    node = f"y = DFT <{attributes}> (x, length, axis)"
    graph = f"(float[2, 5, 6, {parts}] x) => (float[a, b, c, d] y) {{ {node} }}"
    return parse(graph, opset=20, length=np.int64(length), axis=np.int64(axis))


@pytest.mark.parametrize(
    ("parts", "attributes", "length", "axis"),
    [(2, "inverse = 1", 7, -3), (1, "onesided = 1", 4, 2)],
)
def test_the_signal_is_padded_or_cut(parts, attributes, length, axis, rng):
    assert_agrees(model(parts, attributes, length, axis), {"x": normal(rng, 2, 5, 6, parts)})


def test_three_parts_are_refused(rng):
    with pytest.raises(ValueError, match="one or two parts"):
        InferenceSession(model(3, "inverse = 0", 4, 1)).run(None, {"x": normal(rng, 2, 5, 6, 3)})
