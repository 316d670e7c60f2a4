"""Stacks of difficult matrices. One shape serves them all, and so do its pipelines."""

import numpy as np

EPSILON = float(np.finfo(np.float32).eps)


def normal(rng, shape, dtype="float32"):
    real, imaginary = rng.standard_normal((2, *shape))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


def exact(x):
    """In double precision, on the host."""
    x = np.asarray(x)
    return x.astype(np.result_type(x, float))


def adjoint(x):
    return np.conj(x).mT


def size_of(x):
    return np.linalg.matrix_norm(x, ord=2)


def with_values(rng, rows, columns, values, dtype="float32"):
    shapes = ((rows, len(values)), (columns, len(values)))
    u, v = (np.linalg.qr(exact(normal(rng, shape, dtype))).Q for shape in shapes)
    return (u * values @ adjoint(v)).astype(dtype)


def regular(rng, size, dtype="float32"):
    """Random, ill-conditioned, with zeros on the diagonal, huge and tiny."""
    plain = normal(rng, (size, size), dtype)
    ill = with_values(rng, size, size, np.logspace(0, -6, size), dtype)
    hollow = plain - np.diag(np.diag(plain)) * (size > 1)
    return np.stack([plain, ill, hollow, plain * 1e25, plain * 1e-25])


def difficult(rng, rows, columns, dtype="float32"):
    """Also of low rank, with equal singular values, and with rows or columns of unlike sizes."""
    plain, rank = normal(rng, (rows, columns), dtype), min(rows, columns)
    spectra = [np.logspace(0, -12, rank), np.arange(rank) < rank // 2, np.ones(rank)]
    return np.stack(
        [
            plain * 1e25,
            plain * 1e-25,
            *(with_values(rng, rows, columns, values, dtype) for values in spectra),
            plain * rng.permutation(np.logspace(0, -9, columns)),
            plain * rng.permutation(np.logspace(0, -9, rows))[:, None],
            plain * (np.arange(columns) % 2),
            np.ones_like(plain),
            np.zeros_like(plain),
        ],
        dtype=dtype,
        casting="same_kind",
    )


def assert_small(error, scale, shape):
    """The bound of `docs/linalg.md`, for each matrix of that shape."""
    bound = 4 * np.sqrt(shape[-2:]).sum() * EPSILON * np.asarray(scale, float)
    assert (size_of(error) <= bound).all(), size_of(error) / bound


def assert_orthonormal(columns):
    assert_small(adjoint(columns) @ columns - np.eye(columns.shape[-1]), 1, columns.shape)
