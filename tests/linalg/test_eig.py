"""General eigenproblems: each pair belongs to a nearby matrix, and none is found twice."""

import numpy as np
import pytest

import vkcompute as vc
from vkcompute import linalg

from .matrices import assert_small, difficult, exact, normal, size_of


def unsymmetric(rng, size, dtype):
    """Also cyclic, which stalls the plain shifts, defective, and with imaginary eigenvalues."""
    plain, identity = normal(rng, (size, size), dtype), np.eye(size)
    others = [plain - plain.T, np.roll(identity, 1, 0), np.eye(size, k=-1), np.tri(size).T]
    return np.concat([difficult(rng, size, size, dtype), others]).astype(dtype)


@pytest.mark.parametrize(
    ("size", "dtype"),
    [
        pytest.param(5, "float32", marks=pytest.mark.tiers),
        pytest.param(35, "complex64", marks=pytest.mark.slow),
    ],
)
def test_pairs_have_small_residuals(size, dtype, rng):
    a = unsymmetric(rng, size, dtype)
    values, vectors = map(exact, linalg.eig(a))
    errors = (exact(a) @ vectors - vectors * values[:, None]).mT[..., None]
    assert_small(errors, size_of(exact(a))[:, None], a.shape)
    np.testing.assert_allclose(np.linalg.vector_norm(vectors, axis=1), 1, rtol=1e-6)
    # The first has well-conditioned eigenvalues.
    distances = abs(values[0, :, None] - np.linalg.eigvals(exact(a[0])))
    assert distances.min(axis=0).max() < 1e-5 * size_of(exact(a[0]))
    if dtype == "float32":
        np.testing.assert_array_equal(np.sort(values), np.sort(values.conj()))


@pytest.mark.slow
def test_results_are_real_where_numpys_are():
    chain, turn = np.float32([[0.9, 0.5], [0.1, 0.5]]), np.float32([[0, -1], [1, 0]])
    for a in (chain, turn, chain @ chain.T, np.zeros((0, 0), "f4")):
        for ours, theirs in zip(linalg.eig(a), np.linalg.eig(a), strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        ours, theirs = np.sort(linalg.eigvals(a).numpy()), np.sort(np.linalg.eigvals(a))
        np.testing.assert_allclose(ours, theirs, atol=1e-6, strict=True)
    assert vc.compile(linalg.eigvals)(chain).dtype == vc.complex64


def test_balancing_keeps_small_eigenvalues_beside_huge_elements(rng):
    roots, a = [1, 30, 1e3, 3e4, 1e6], unsymmetric(rng, 5, "float32")
    a[0] = np.eye(5, k=-1)
    a[0, 0] = -np.poly(roots)[1:]
    np.testing.assert_allclose(np.sort(linalg.eig(a).eigenvalues[0].numpy()), roots, rtol=1e-4)


def test_what_is_not_finite_is_refused(rng):
    a = unsymmetric(rng, 5, "float32")
    a[3, 0, 4] = np.inf
    with pytest.raises(np.linalg.LinAlgError, match="infs or NaNs"):
        linalg.eig(a)
