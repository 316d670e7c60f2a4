"""Each function gives NumPy's values, shapes and errors."""

import numpy as np
import pytest

import vkcompute as vc
from vkcompute import linalg

from .matrices import exact, normal, with_values

RNG = np.random.default_rng(0)
SQUARES = normal(RNG, (5, 3, 3)) + 2 * np.eye(3, dtype="float32")
SQUARE, VECTOR, TALL = SQUARES[0], normal(RNG, (3,)), normal(RNG, (10, 5, 3))
LOW_RANK = np.float32(RNG.integers(-3, 4, (10, 5, 2)) @ RNG.integers(-3, 4, (2, 3)))
DEFINITE = SQUARES @ SQUARES.mT
COMPLEX = normal(RNG, (5, 3, 3), "complex64")
ORDERS = [1, -1, np.inf, -np.inf]


def case(name, *arguments, marks=(), **options):
    label = "-".join([name, *(f"{key}={value}" for key, value in options.items())])
    return pytest.param(name, arguments, options, marks=marks, id=label)


def slow(*arguments, **options):
    return case(*arguments, marks=pytest.mark.slow, **options)


CASES = [
    case("cholesky", DEFINITE, upper=True),
    case("cond", TALL),
    slow("cond", SQUARES, p=1),
    slow("cond", np.zeros_like(SQUARES), p="fro"),
    case("cross", TALL, VECTOR),
    case("det", SQUARES),
    case("det", COMPLEX),
    case("diagonal", TALL, offset=-3),
    case("eigvalsh", SQUARES, UPLO="U"),
    case("inv", SQUARES),
    slow("lstsq", TALL[0], TALL[1]),
    slow("lstsq", LOW_RANK[0], TALL[1]),
    slow("lstsq", TALL[0].T, VECTOR),
    slow("lstsq", TALL[0], TALL[1], rcond=0.9),
    *(case("matrix_norm", TALL, ord=order) for order in [*ORDERS, "fro", "nuc", 2, -2]),
    *(case("matrix_power", SQUARES, n=n) for n in (-2, 0, 5)),
    case("matrix_power", np.int32([[1, 1], [1, 0]]), n=40),
    case("matrix_rank", LOW_RANK),
    slow("matrix_rank", TALL, tol=np.linspace(0, 3, 10)),
    slow("matrix_rank", TALL, rtol=0.5),
    case("matrix_rank", VECTOR),
    slow("multi_dot", [VECTOR, SQUARE, TALL[0].T, TALL[1], VECTOR]),
    case("norm", TALL),
    case("norm", np.float32([3e30, 4e30])),
    case("norm", np.float32([3e-30, 4e-30])),
    case("norm", np.int64([3, 4])),
    case("norm", COMPLEX, axis=1, keepdims=True),
    case("norm", TALL, ord=1, axis=(2, 0), keepdims=True),
    case("outer", VECTOR, TALL[0, :, 0]),
    case("pinv", LOW_RANK, rcond=1e-10),
    slow("pinv", TALL.mT, rtol=0.5),
    case("qr", TALL, mode="r"),
    case("slogdet", SQUARES * np.float32([0, 1, -1, 1e30, 1e-30])[:, None, None]),
    slow("slogdet", COMPLEX),
    case("solve", SQUARES, VECTOR),
    case("solve", SQUARE, TALL.mT),
    slow("solve", np.int8([[0, 2], [3, 1]]), np.int8([4, 5])),
    case("svd", TALL, compute_uv=False),
    slow("svd", SQUARES, compute_uv=False, hermitian=True),
    case("svdvals", TALL),
    slow("tensorinv", SQUARE.reshape(3, 1, 3)),
    slow("tensorsolve", SQUARE.reshape(3, 3, 1), VECTOR, axes=(0,)),
    case("trace", TALL, offset=1),
    *(case("vector_norm", TALL, axis=(0, 2), ord=order) for order in [*ORDERS, 0, 2.5, 100]),
]


def in_double(x):
    if isinstance(x, list):
        return list(map(in_double, x))
    return exact(x) if x.dtype.kind in "fc" else x


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_like(results, expected):
    assert getattr(results, "_fields", None) == getattr(expected, "_fields", None)
    for result, wanted in zip(as_tuple(results), map(np.asarray, as_tuple(expected)), strict=True):
        assert (result.shape, result.dtype.kind) == (wanted.shape, wanted.dtype.kind)
        scale = np.min(abs(wanted), initial=1, where=wanted != 0) if wanted.ndim == 0 else 1
        np.testing.assert_allclose(result.numpy(), wanted, rtol=2e-5, atol=2e-6 * scale)


@pytest.mark.parametrize(("name", "arguments", "options"), CASES)
def test_values(name, arguments, options):
    expected = getattr(np.linalg, name)(*map(in_double, arguments), **options)
    assert_like(getattr(linalg, name)(*arguments, **options), expected)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0), (2, 0, 3), (2, 3, 0)])
def test_empty_matrices_and_batches(shape):
    a = np.zeros(shape, "float32")
    names = ["matrix_norm", "norm", "pinv", "qr", "svd", "svdvals"]
    if shape[-2] == shape[-1]:
        names += ["cholesky", "det", "eigh", "eigvalsh", "inv", "slogdet"]
        assert_like(linalg.solve(a, a), np.linalg.solve(a, a))
    for name in names:
        assert_like(getattr(linalg, name)(a), getattr(np.linalg, name)(a))


def test_float16_is_computed_in_float32_and_rounded_once():
    a = np.float16(SQUARES)
    np.testing.assert_array_equal(
        linalg.inv(a).numpy(), np.float16(linalg.inv(np.float32(a)).numpy()), strict=True
    )


@pytest.mark.slow
def test_least_squares_keeps_short_columns_and_drops_dependent_ones(rng):
    scales = np.float32([1e4, 1e-4, 1])
    a, b = TALL[0] * scales, TALL[1]
    x, _, rank, _ = linalg.lstsq(a, b)
    assert rank.item() == 3
    expected = np.linalg.lstsq(exact(a), exact(b))[0]
    np.testing.assert_allclose(x * scales[:, None], expected * scales[:, None], atol=1e-5)
    dependent = with_values(rng, 5, 3, np.array([3.0, 1.0]), "float64")
    assert_like(linalg.lstsq(dependent, b), np.linalg.lstsq(dependent, b))


REFUSED = [
    case("cholesky", VECTOR),
    case("cond", TALL, p=1),
    case("cond", np.zeros((0, 0))),
    case("cross", TALL, TALL, axis=1),
    case("det", TALL),
    case("eigh", SQUARE, UPLO="x"),
    case("lstsq", TALL, TALL),
    case("lstsq", TALL[0], VECTOR),
    case("matrix_norm", SQUARE, ord=3),
    case("matrix_power", SQUARE, n=1.5),
    case("matrix_power", TALL, n=2),
    case("matrix_rank", SQUARE, tol=1, rtol=1),
    case("multi_dot", [SQUARE]),
    case("norm", TALL, ord=2),
    case("norm", VECTOR, ord="fro"),
    case("outer", SQUARE, VECTOR),
    case("pinv", SQUARE, rcond=1, rtol=1),
    case("qr", SQUARE, mode="x"),
    case("solve", SQUARE, TALL),
    case("svd", VECTOR),
    case("tensorinv", SQUARE, ind=0),
    case("tensorsolve", TALL, VECTOR),
]


@pytest.mark.host
@pytest.mark.parametrize(("name", "arguments", "options"), REFUSED)
def test_bad_arguments_raise_numpys_error(name, arguments, options):
    with pytest.raises((TypeError, ValueError)) as theirs:
        getattr(np.linalg, name)(*arguments, **options)
    with pytest.raises(theirs.type), vc.Sketch():
        getattr(linalg, name)(*arguments, **options)
