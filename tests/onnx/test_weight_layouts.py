"""A constant weight is stored as its kernel wants it, so no run rearranges it."""

import numpy as np
import pytest

from .support import assert_agrees, normal, parse


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("window", [(3,), (3, 2), (2, 1, 2)])
@pytest.mark.parametrize(
    ("outputs", "channels", "groups"),
    [(16, 4, 1), (17, 1, 1), (17, 2, 1), (16, 5, 1), (20, 8, 1), (6, 1, 6), (34, 8, 2)],
)
def test_only_the_image_is_packed(rng, outputs, channels, groups, window, precision):
    axes = ", ".join("?" * (2 + len(window)))
    graph = f"(float[{axes}] x) => (float[{axes}] y) {{ y = Conv<group={groups}>(x, w) }}"
    model = parse(graph, w=normal(rng, outputs, channels, *window) / 16)
    feeds = {"x": normal(rng, 2, groups * channels, *np.add(window, 2))}
    workload = assert_agrees(model, feeds, 3e-3, precision=precision)
    assert str(workload).count("pack") <= 1


def test_filters_that_two_convolutions_share_are_stored_once(rng):
    graph = "(float[1, 20, 5] x) => (float[1, 20, 1] y) { h = Conv(x, w) y = Conv(h, w) }"
    model = parse(graph, w=normal(rng, 20, 20, 3) / 8)
    assert len(assert_agrees(model, {"x": normal(rng, 1, 20, 5)})._plan.captured) == 1
