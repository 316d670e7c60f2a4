"""The top-level names over `linalg`, and programs as NumPy's users write them."""

import numpy as np
import pytest

import vkcompute as vc
from tests.numpy_names.test_cases import run

from .matrices import exact, normal

RNG = np.random.default_rng(0)
INPUTS = {
    "m": normal(RNG, (5, 3)),
    "v": normal(RNG, (5,)),
    "z": normal(RNG, (2, 3), "complex64"),
    "years": np.float32([2001, 2004, 2005, 2011, 2020]),
    "counts": np.int32([1, 3, 2, 0, 1]),
}


def slow(line):
    return pytest.param(line, marks=pytest.mark.slow)


LINES = [
    "np.vdot(m, m[::-1]), np.vdot(z, z[::-1]), np.inner(m, m), np.inner(2, v)",
    "np.kron(m, v), np.kron(counts[:2], counts), np.kron(2, m)",
    "np.cross(m, m[0]), np.cross(m.T, m[::-1].T, axis=0), np.cross(m, m[1], axisc=0)",
    slow("np.cross(m[:, :2], m[0]), np.cross(m[:, :2], m[0, :2])"),
    "np.cov(m, rowvar=False), np.cov(m.T, bias=True), np.cov(v)",
    slow("np.cov(years, counts), np.cov(z)"),
    slow("np.cov(m.T, fweights=counts, aweights=abs(v) + 1, ddof=2)"),
    "np.corrcoef(m.T), np.corrcoef(m.T * 1e30)",
    slow("np.corrcoef(years, v), np.corrcoef(z), np.corrcoef(v)"),
    "np.polyfit(years, v, 2)",
    slow("np.polyfit(v, m, 2, full=True)[:4]"),
    slow("np.polyfit(v, m, 2, w=counts + 1, cov=True), np.polyfit(years, v, 2, cov='unscaled')"),
    # Principal components, in both usual ways. The signs of the axes are arbitrary.
    "c = m - m.mean(axis=0); u, s, vt = np.linalg.svd(c, full_matrices=False); "
    "abs(c @ vt[:2].T), s[:2] ** 2 / np.sum(s**2)",
    slow(
        "values, vectors = np.linalg.eig(np.cov(m, rowvar=False)); "
        "order = np.argsort(values)[::-1]; abs(np.dot(m, vectors[:, order[:2]]))"
    ),
    slow(
        "a = np.column_stack([np.ones(len(m)), m[:, :2]]); "
        "x, residuals, rank, s = np.linalg.lstsq(a, v, rcond=None); "
        "x, np.linalg.solve(a.T @ a, a.T @ v), np.linalg.pinv(a) @ v, np.linalg.norm(a @ x - v)"
    ),
]


def assert_close(ours, theirs):
    if not isinstance(theirs, tuple):
        np.testing.assert_allclose(exact(ours), exact(theirs), rtol=3e-5, atol=1e-6, strict=True)
        return
    for pair in zip(ours, theirs, strict=True):
        assert_close(*pair)


@pytest.mark.filterwarnings("ignore:Arrays of 2-dimensional vectors")
@pytest.mark.parametrize("line", LINES)
def test_agrees_with_numpy_in_double_precision(line):
    expected = run(line, np, {n: x if n == "counts" else exact(x) for n, x in INPUTS.items()})
    tensors = {name: vc.asarray(x) for name, x in INPUTS.items()}
    with vc.transfer_guard():
        eager = run(line, vc, tensors)
    assert_close(eager, expected)


def test_a_large_mean_does_not_spoil_a_covariance():
    x = INPUTS["m"] + np.float32(1e6)
    assert_close(vc.cov(x, rowvar=False), np.cov(x, rowvar=False))


@pytest.mark.slow
def test_a_fit_to_too_few_points_warns_and_is_numpys():
    with pytest.warns(np.exceptions.RankWarning):
        ours = vc.polyfit([1, 2], [3, 5], 2)
    assert_close(ours, np.polyfit([1, 2], [3, 5], 2, full=True)[0])


@pytest.mark.parametrize(
    "line",
    [
        "np.cov(m[None])",
        "np.cov(m, ddof=0.5)",
        "np.cov(v, fweights=v * v)",
        "np.cov(v, aweights=-counts)",
        "np.cov(m, fweights=counts)",
        "np.cross(v, v)",
        "np.inner(m, v)",
        "np.polyfit(v, v, -1)",
        "np.polyfit(v, v[1:], 1)",
        "np.polyfit(m, v, 1)",
        "np.vdot(m, v)",
    ],
)
def test_bad_arguments_raise_numpys_error(line):
    with pytest.raises((RuntimeError, TypeError, ValueError)) as theirs:
        run(line, np, INPUTS)
    with pytest.raises(theirs.type):
        run(line, vc, INPUTS)
