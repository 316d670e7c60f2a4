"""An inner double runs as float32 where that gives the same answer, and is refused elsewhere."""

import numpy as np
import pytest

from vkcompute.onnx import InferenceSession

from .support import assert_agrees, parse

FEEDS = {"x": np.float32([0.1, np.inf, -np.inf, np.nan, 2**24]), "i": np.arange(5) + 2**24}


def model_of(body):
    graph = f"""(float[5] x, int64[5] i) => (float[?] y) {{
        d = Cast<to=11>(x) {body} y = Cast<to=1>(r)
    }}"""
    return parse(graph, 20, one=1.0, tenth=0.1, table=np.arange(5) / 3, order=[4, 0], yes=True)


@pytest.mark.parametrize(
    "body",
    [
        "r = IsInf<detect_negative=0>(d)",
        "n = IsNaN(d) r = Where(n, tenth, d)",
        "g = Gather(d, order) a = Abs(g) r = Greater(a, one)",
        "r = Add(d, one)",
        "m = Mul(d, d) r = Neg(m)",
        "c = CastLike(x, one) r = Equal(c, d)",
        "r = Cast<to=11>(i)",
        "s = Add(d, one) f = Cast<to=1>(s) r = Sub(f, x)",
    ],
)
def test_float32_stands_in(body):
    assert_agrees(model_of(body), FEEDS, 0)


@pytest.mark.parametrize(
    "body",
    [
        "s = Add(d, one) r = Sub(s, d)",
        "r = Greater(d, tenth)",
        "r = Sub(d, table)",
        "m = Mul(d, d) t = Transpose(m) r = IsInf(t)",
        "w = Cast<to=11>(i) r = Equal(w, d)",
        "w = CastLike(i, d) r = Cast<to=7>(w)",
        "r = ReduceSum(d)",
        "a = Abs(d) r = Exp(a)",
        "s = Add(d, one) r = If<then_branch=a() => (double[5] t) { t = Sub(s, d) }, "
        "else_branch=b() => (double[5] e) { e = Neg(d) }>(yes)",
        "s = If<then_branch=a() => (double[5] t) { t = Add(d, one) }, "
        "else_branch=b() => (double[5] e) { e = Neg(d) }>(yes) r = Sub(s, d)",
    ],
)
def test_what_needs_a_double_is_refused(body):
    with pytest.raises(NotImplementedError, match="the type double"):
        InferenceSession(model_of(body)).run(None, FEEDS)


@pytest.mark.slow
@pytest.mark.parametrize("exporter", ["script", "dynamo"])
def test_pytorchs_nan_to_num(tmp_path, exporter):
    import torch

    from .exports import export

    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.nan_to_num(x)

    feeds = {"x": FEEDS["x"]}
    path = export(Model(), {"x": torch.from_numpy(feeds["x"])}, tmp_path / "m.onnx", exporter)
    np.testing.assert_array_equal(
        InferenceSession(path).run(None, feeds)[0], np.nan_to_num(feeds["x"])
    )
