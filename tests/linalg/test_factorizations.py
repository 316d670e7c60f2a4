"""Each factorization keeps its stated bound, on ill-conditioned and rank-deficient input too."""

import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, recorded_dispatches
from vkcompute import linalg

from .matrices import (
    EPSILON,
    adjoint,
    assert_orthonormal,
    assert_small,
    difficult,
    exact,
    normal,
    regular,
    size_of,
    with_values,
)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def everywhere(*values):
    return pytest.param(*values, marks=pytest.mark.tiers)


def check_solve(rng, size, dtype):
    a, b = regular(rng, size, dtype), normal(rng, (5, size, 3), dtype)
    x = exact(linalg.solve(a, b))
    assert_small(exact(a) @ x - b, size_of(exact(a)) * size_of(x), a.shape)


def check_cholesky(rng, size, dtype):
    roots = [with_values(rng, size, size, np.logspace(0, -n, size), dtype) for n in (0, 1, 2.5)]
    a = np.stack([root @ adjoint(root) * 10.0**n for root in roots for n in (-30, 30)])
    a = (a + adjoint(a)) / 2
    lower = exact(linalg.cholesky(np.where(np.tri(size, dtype=bool), a, np.nan)))
    assert not np.triu(lower, 1).any()
    assert (np.linalg.diagonal(lower).real > 0).all()
    assert_small(lower @ adjoint(lower) - a, size_of(exact(a)), a.shape)


def check_qr(rng, rows, columns, dtype, mode="reduced"):
    a = difficult(rng, rows, columns, dtype)
    q, r = map(exact, linalg.qr(a, mode))
    assert (q.shape, r.shape) == tuple(x.shape for x in np.linalg.qr(a, mode))
    assert not np.tril(r, -1).any()
    assert_orthonormal(q)
    # The bound holds for each column, however short it is beside the others.
    errors, lengths = (np.linalg.vector_norm(x, axis=1) for x in (q @ r - a, exact(a)))
    assert_small(errors[..., None, None], lengths, a.shape)
    return a, r


def check_eigh(rng, size, dtype):
    g = exact(difficult(rng, size, size, dtype))
    a = np.concat([g + adjoint(g), g[2:] @ adjoint(g[2:])]).astype(dtype)
    a = (a + adjoint(a)) / 2
    values, vectors = map(exact, linalg.eigh(np.where(np.tri(size, dtype=bool), a, np.nan)))
    assert (np.diff(values) >= 0).all()
    assert_orthonormal(vectors)
    assert_small(vectors * values[:, None] @ adjoint(vectors) - a, size_of(exact(a)), a.shape)


def check_svd(rng, rows, columns, dtype, is_full=False):
    a, rank = difficult(rng, rows, columns, dtype), min(rows, columns)
    u, s, vh = results = [exact(x) for x in linalg.svd(a, is_full)]
    assert [x.shape for x in results] == [x.shape for x in np.linalg.svd(a, is_full)]
    assert (np.diff(s) <= 0).all() and (s >= 0).all()
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))
    assert_small(u[..., :rank] * s[:, None] @ vh[:, :rank] - a, size_of(exact(a)), a.shape)


@pytest.mark.parametrize("check", [check_solve, check_cholesky, check_eigh])
@pytest.mark.parametrize(
    ("size", "dtype"),
    [
        (3, "float32"),
        (3, "complex64"),
        everywhere(35, "float32"),
        slow(32, "float32"),
    ],
)
def test_square_matrices(check, size, dtype, rng):
    check(rng, size, dtype)


@pytest.mark.parametrize(("rows", "columns"), [everywhere(5, 3), slow(141, 35)])
def test_qr_and_svd(rows, columns, rng):
    a, r = check_qr(rng, rows, columns, "float32")
    np.testing.assert_allclose(r[0], np.linalg.qr(a[0]).R, atol=1e21)  # with LAPACK's signs
    check_svd(rng, rows, columns, "float32")


def test_wide_matrices(rng):
    check_qr(rng, 3, 5, "float32")
    tall = vc.asarray(difficult(rng, 5, 3))
    u, s, vh = linalg.svd(tall, full_matrices=False)
    for ours, expected in zip(linalg.svd(tall.mT, False), (vh.mT, s, u.mT), strict=True):
        assert_same(ours, expected.numpy())


def test_complete_bases(rng):
    check_qr(rng, 5, 3, "float32", "complete")
    check_svd(rng, 5, 3, "float32", is_full=True)


@pytest.mark.slow
def test_panels_with_more_rows_than_a_team_has_threads(rng):
    check_solve(rng, 141, "complex64")
    check_cholesky(rng, 141, "complex64")


@pytest.mark.slow
def test_complex_panels_are_narrower_in_few_registers(rng):
    with planned_for(kind="discrete", architecture="apple"), recorded_dispatches() as dispatches:
        check_solve(rng, 17, "complex64")
        check_cholesky(rng, 17, "complex64")
        check_qr(rng, 259, 17, "complex64")
    for kernel in ("lu_panel", "cholesky_panel", "qr_panel"):
        panels = [dispatch.shader for dispatch in dispatches if dispatch.shader.name == kernel]
        assert len(panels) == 2
        assert all(shader.constants[0] <= 256 for shader in panels)


@pytest.mark.slow
def test_long_matrices_are_factored_in_slices(rng):
    check_qr(rng, 4099, 3, "float32")


@pytest.mark.slow
def test_the_guaranteed_limits_are_enough(rng):
    with planned_for(without=["subgroups"], **GUARANTEED):
        check_eigh(rng, 19, "complex64")
        check_svd(rng, 5, 3, "complex64")


def test_a_batch_is_split_to_fit_a_binding(rng, on_direct):
    a = normal(rng, (600, 3, 3)) + 9 * np.eye(3, dtype="float32")
    with planned_for(binding_bytes=1 << 15):
        x, values = linalg.solve(a, a), linalg.eigvalsh(a)
    np.testing.assert_allclose(x, np.broadcast_to(np.eye(3), a.shape), atol=1e-6)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(a), rtol=2e-6)


@pytest.mark.slow
def test_small_rotations_are_not_lost_from_the_diagonal(rng):
    """That error would grow with the number of rows, and pass the bound at about a thousand."""
    a = normal(rng, (96, 96))
    a += a.T
    values, expected = linalg.eigvalsh(a).numpy(), np.linalg.eigvalsh(exact(a))
    assert abs(values - expected).max() < 10 * EPSILON * size_of(exact(a))


def test_small_eigenvalues_of_a_scaled_definite_matrix_keep_their_digits(rng):
    scales = np.array([1e-2, 1e2, 1.0])
    a = np.float32(scales[:, None] * np.corrcoef(normal(rng, (3, 20))) * scales)
    np.testing.assert_allclose(linalg.eigvalsh(a), np.linalg.eigvalsh(exact(a)), rtol=1e-5)


@pytest.mark.parametrize("size", [3, 35])
def test_singular_and_indefinite_matrices_raise(size, rng):
    a = regular(rng, size)
    a[3, :, 1] = 0
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        linalg.solve(a, normal(rng, (5, size, 3)))
    for last in (-1, 0, np.nan):
        a = np.stack([np.eye(size, dtype="float32")] * 6)
        a[4, -1, -1] = last
        with pytest.raises(np.linalg.LinAlgError, match="positive definite"):
            linalg.cholesky(a)


def test_equal_rows_cancel_exactly(rng):
    a = regular(rng, 3)
    a[:, 2] = a[:, 0]
    assert_same(linalg.det(a), np.zeros(5, "float32"))
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        linalg.inv(a)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_spectra_of_what_is_not_finite_raise(bad, rng):
    tall, square = difficult(rng, 5, 3), normal(rng, (18, 3, 3))
    tall[4, 2, 1] = square[4, 2, 1] = bad
    for function, a in ((linalg.svd, tall), (linalg.eigh, square)):
        with pytest.raises(np.linalg.LinAlgError, match="converge"):
            function(a)


def test_a_compiled_function_raises_at_the_next_read(rng):
    solve, b = vc.compile(linalg.solve), normal(rng, (5, 3, 3))
    x = solve(np.zeros_like(b), b)
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        x.numpy()
    np.testing.assert_allclose(solve(b, b), np.broadcast_to(np.eye(3), b.shape), atol=1e-5)


@pytest.mark.slow
def test_a_determinant_outlives_the_overflow_of_its_first_factors():
    a = np.diag(np.repeat(np.float32([1e30, -1e-30, 2]), [35, 35, 1]))[::-1]
    np.testing.assert_allclose(linalg.det(a), np.linalg.det(a), rtol=1e-5)
