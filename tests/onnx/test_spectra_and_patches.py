import re

import numpy as np
import pytest
import torch

from tests.sizes.test_models import check_runs
from vkcompute.onnx import InferenceSession

from .support import assert_agrees, normal, parse, reference


@pytest.mark.parametrize(("size", "hop", "parts"), [(20, 5, 1), (400, 160, 1), (13, 17, 2)])
def test_stft(rng, size, hop, parts):
    graph = (
        f"(float[2, n, {parts}] x) => (float[] y) {{ y = STFT<onesided={2 - parts}>(x, hop, w) }}"
    )
    window = np.hanning(size).astype(np.float32)
    session = InferenceSession(parse(graph, hop=hop, w=window))
    for samples in (size + 35 * hop + 1, size + 37 * hop + 3, size + 39 * hop + 1):
        x = normal(rng, 2, samples, parts)
        frames = np.lib.stride_tricks.sliding_window_view(x @ [1, 1j][:parts], size, 1)[:, ::hop]
        expected = np.fft.fft(frames * window)[..., : size if parts == 2 else size // 2 + 1]
        (y,) = session.run(None, {"x": x})
        np.testing.assert_allclose(y @ [1, 1j], expected, atol=2e-6 * size**0.5, strict=True)
    assert re.search(r": [12] plans?$", str(session)), str(session)
    with pytest.raises(ValueError, match=f"frames of {size} samples"):
        session.run(None, {"x": x[:, : size - 1]})


@pytest.mark.parametrize(("size", "angle"), [(20, np.pi), (16, -np.pi)])
def test_the_phase_of_a_real_bin(size, angle):
    """As in Kokoro's vocoder, where a silent stretch is a negative constant."""
    graph = """(float[1, n, 1] x) => (float[] y) {
        bins = STFT(x, hop, w) re = Gather<axis=3>(bins, first) im = Gather<axis=3>(bins, second)
        ratio = Div(im, re) atan = Atan(ratio) more = Add(atan, pi) less = Sub(atan, pi)
        up = Greater(im, zero) turned = Where(up, more, less)
        left = Less(re, zero) y = Where(left, turned, atan)
    }"""
    numbers = {"hop": 5, "first": 0, "second": 1, "zero": np.float32(0), "pi": np.float32(np.pi)}
    model = parse(graph, w=np.hanning(size + 1)[:-1].astype(np.float32), **numbers)
    feeds = {"x": np.full((1, 45, 1), -0.03, np.float32)}
    (y,), (expected,) = InferenceSession(model).run(None, feeds), reference(model, feeds)
    np.testing.assert_allclose([y[..., 0], expected[..., 0]], angle, atol=1e-5)
    assert size == 16 or np.isfinite(y).all()


@pytest.mark.parametrize("numbers", [(80, 400, 16000), (5, 1024, 22050)])
def test_mel_weights(numbers):
    constants = dict(zip("abcde", (*numbers, np.float32(20), np.float32(7600)), strict=True))
    assert_agrees(
        parse("() => (float[] y) { y = MelWeightMatrix(a, b, c, d, e) }", **constants), {}
    )


def test_columns_to_image(rng):
    graph = """(float[b, 18, 30] x) => (float[] y) {
        y = Col2Im<strides=[2, 3], dilations=[3, 2], pads=[1, 2, 1, 2]>(x, image, block)
    }"""
    x = normal(rng, 2, 18, 30)
    (y,) = InferenceSession(parse(graph, image=[11, 16], block=[2, 3])).run(None, {"x": x})
    expected = torch.nn.functional.fold(torch.tensor(x), (11, 16), (2, 3), (3, 2), (1, 2), (2, 3))
    np.testing.assert_allclose(y, expected.numpy(), atol=1e-6, strict=True)
    with pytest.raises(ValueError, match="takes 35 columns"):
        InferenceSession(parse(graph, image=[11, 19], block=[2, 3])).run(None, {"x": x})


def test_deformable_convolution(rng):
    graph = """(float[2, 12, 9, n] x, float[2, 36, 5, n] at, float[2, 18, 5, n] mask)
    => (float[] y) {
        y = DeformConv<group=2, offset_group=3, strides=[2, 1], dilations=[1, 2],
                       pads=[1, 0, 1, 2]>(x, w, at, b, mask)
    }"""
    model = parse(graph, 22, w=normal(rng, 4, 6, 3, 2), b=normal(rng, 4))
    shapes = {"x": (2, 12, 9), "at": (2, 36, 5), "mask": (2, 18, 5)}
    runs = [{k: 2 * normal(rng, *shape, n) for k, shape in shapes.items()} for n in (7, 9, 11)]
    assert re.search(r": [12] plans?$", str(check_runs(model, runs)))
