"""The random operators: their distributions, and when their numbers repeat."""

import re

import numpy as np
import pytest
from scipy import stats

from vkcompute.onnx import InferenceSession

from .support import parse

X = {"x": np.zeros((100, 200), np.float32)}


def session_of(node, result="float"):
    return InferenceSession(parse(f"(float[m, n] x) => ({result}[] y) {{ y = {node} }}", 22))


@pytest.mark.parametrize(
    ("node", "distribution"),
    [
        ("RandomNormal<shape=[100, 200], mean=2.0, scale=3.0, seed=1.0>()", stats.norm(2, 3)),
        ("RandomNormalLike<seed=1.5>(x)", stats.norm()),
        ("RandomUniform<shape=[100, 200], seed=-1.0>()", stats.uniform()),
        ("RandomUniformLike<low=-1.0, high=4.0, seed=0.0>(x)", stats.uniform(-1, 5)),
    ],
)
def test_each_run_draws_afresh_and_a_seed_repeats_the_runs(node, distribution):
    first, second = ([s.run(None, X)[0] for _ in range(3)] for s in map(session_of, [node] * 2))
    np.testing.assert_array_equal(first, second)
    assert first[0].shape == (100, 200) and np.mean(first[1] == first[2]) < 0.01
    assert stats.kstest(np.ravel(first), distribution.cdf).pvalue > 0.001


def test_without_a_seed_sessions_differ_and_sizes_stay_tracked():
    one, other = (session_of("RandomNormalLike(x)") for _ in range(2))
    draws = [one.run(None, {"x": X["x"][:3, :n]})[0] for n in (35, 37, 39, 41, 43)]
    assert len({x[0, 0] for x in (*draws, other.run(None, X)[0])}) == 6
    assert re.search(r": [12] plans?$", str(one)), str(one)


def test_bernoulli():
    chances = np.float32([[0], [0.1], [0.75], [1]]).repeat(20_000, axis=1)
    (y,) = session_of("Bernoulli<dtype=9, seed=1.0>(x)", "bool").run(None, {"x": chances})
    np.testing.assert_allclose(y.mean(axis=1), chances[:, 0], atol=0.01)
    assert y.dtype == bool and not y[0].any() and y[3].all()


def test_multinomial():
    logits = np.float32([[0, 1, -np.inf, 2], [900, 900, 900, 0]])
    session = session_of("Multinomial<sample_size=20000, seed=1.0>(x)", "int32")
    (y,) = session.run(None, {"x": logits})
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares = np.mean(y[..., None] == np.arange(4), axis=1)
    np.testing.assert_allclose(shares, weights / weights.sum(axis=1, keepdims=True), atol=0.01)
    assert shares[0, 2] == shares[1, 3] == 0


def test_doubles_are_refused():
    with pytest.raises(NotImplementedError, match="RandomNormalLike with the type double"):
        session_of("RandomNormalLike<dtype=11>(x)")
