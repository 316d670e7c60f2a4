"""Element-wise functions of complex numbers, against NumPy in complex128."""

import sys

import numpy as np
import pytest

import vkcompute as vc

from .reference import LARGEST, TINY, all_pairs, floats

pytestmark = pytest.mark.tiers

# The error in units of 2**-23, relative to the result's absolute value. docs/numerics.md has these.
BOUNDS = {
    **dict.fromkeys(["abs", "angle", "reciprocal", "sign", "sqrt", "square"], 3),
    **dict.fromkeys(["exp", "expm1", "log", "log1p", "log2", "log10"], 5),
    **dict.fromkeys(["cos", "cosh", "sin", "sinh"], 5),
    **dict.fromkeys(["tan", "tanh"], 8),
    **dict.fromkeys(["acos", "acosh", "asin", "asinh", "atan", "atanh"], 5),
}
LANDMARKS = np.float32([0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 200, -200, np.inf, -np.inf, np.nan])


def from_parts(real, imag):
    return np.stack([real, imag], -1).astype(np.float32).view(np.complex64)[..., 0]


def log1p(z):
    """NumPy's loses its digits near zero."""
    is_small = abs(z) < 0.5
    result = np.empty_like(z)
    result.real = np.where(
        is_small,
        np.log1p(z.real * (2 + z.real) + z.imag**2) / 2,
        np.log(np.hypot(z.real + 1, z.imag)),
    )
    result.imag = np.arctan2(z.imag, z.real + 1)
    return result


def expm1(z):
    """NumPy's has other special values than the standard."""
    result = np.exp(z)
    result.real = np.where(abs(z.real) < 1, np.expm1(z).real + 0.0, result.real - 1)
    return result


def tanh(z):
    """The standard gives this zero the sign of the imaginary part, and C that of its sine."""
    result = np.tanh(z)
    result.imag = np.where(np.isinf(z.real), np.copysign(0, z.imag), result.imag)
    return result


def swapped(z):
    return np.stack([z.imag, z.real], -1).view(z.dtype)[..., 0]


REFERENCES = {
    "expm1": expm1,
    "log1p": log1p,
    "tanh": tanh,
    "tan": lambda z: swapped(tanh(swapped(z))),
    "sign": lambda z: np.where(np.isnan(z), complex(np.nan, np.nan), np.sign(z)),
}


def exactly(name, *operands):
    with np.errstate(all="ignore"):
        return REFERENCES.get(name, getattr(np, name))(*(z.astype(complex) for z in operands))


def relative_errors(actual, exact):
    """In units of 2**-23. A part that is too large for float32 must be infinite."""
    with np.errstate(all="ignore"):
        parts = [
            np.clip(p(z), -LARGEST, LARGEST) for z in (actual, exact) for p in (np.real, np.imag)
        ]
        a, b, c, d = (part.astype(float) for part in parts)
        error = np.maximum(np.hypot(a - c, b - d) - 2 * TINY, 0)
        return np.where(error == 0, 0, error / abs(exact) * 2**23)


def assert_close(name, bound, actual, exact, *operands):
    excess = np.nan_to_num(relative_errors(actual, exact), nan=np.inf) - bound
    worst = np.argmax(excess)
    assert excess[worst] <= 0, (
        f"{name}{tuple(z[worst] for z in operands)} is {actual[worst]}, not {exact[worst]}: "
        f"{excess[worst]:.3g} past the bound"
    )


def numbers(rng, count=1000):
    """Parts of like sizes and of unlike ones, and points near the unit circle and the axes."""
    x, y = floats(rng, count), floats(rng, count)
    circle = np.exp(1j * rng.uniform(-4, 4, count) * 2 ** rng.uniform(-20, 0, count))
    pieces = [(x, y), (x, rng.permutation(y)), (x, 0 * y), (0 * x, y), (np.sign(x), y)]
    return np.concatenate([*(from_parts(*parts) for parts in pieces), np.complex64(circle)])


@pytest.mark.parametrize("name", BOUNDS)
def test_accuracy_and_special_values(name, rng):
    if sys.platform == "win32" and name in ("acosh", "cos", "cosh", "exp", "expm1", "tan", "tanh"):
        pytest.skip("on Windows, NumPy's special values are not those of C99")
    z, special = numbers(rng), from_parts(*all_pairs(LANDMARKS, LANDMARKS))
    if name in ("square", "reciprocal"):  # formulas whose steps may overflow, as NumPy's do
        z = z[(abs(z.astype(complex)) < 1e19) & (z != 0)]
    results = getattr(vc, name)(np.concatenate([z, special])).numpy()
    assert results.dtype == (np.float32 if name in ("abs", "angle") else np.complex64)
    assert_close(name, BOUNDS[name], results[: z.size], exactly(name, z), z)
    if name == "reciprocal":
        return

    with np.errstate(over="ignore"):
        actual, exact = results[z.size :], exactly(name, special).astype(results.dtype)
    # The standard leaves some signs open where the imaginary part is not finite, or a part is NaN.
    has_signs = np.isfinite(special) | ~(np.isnan(exact) | np.isnan(special) | (exact == 0))
    for part in (np.real, np.imag):
        a, b = (np.where(has_signs, part(x), abs(part(x))) for x in (actual, exact))
        is_right = np.isclose(a, b, rtol=2e-6, atol=1e-7) & (np.signbit(a) == np.signbit(b))
        wrong = ~(is_right | np.isnan(a) & np.isnan(b))
        assert not wrong.any(), list(zip(special[wrong], actual[wrong], exact[wrong], strict=True))


@pytest.mark.parametrize(
    ("name", "bound"), [("add", 0.5), ("subtract", 0.5), ("multiply", 1.2), ("divide", 3)]
)
def test_arithmetic(name, bound, rng):
    a, b = numbers(rng), rng.permutation(numbers(rng))
    sizes = abs(np.stack([a, b]).astype(complex))
    a, b = (z[((sizes < 1e18) & (sizes > 1e-15)).all(axis=0)] for z in (a, b))
    assert_close(name, bound, getattr(vc, name)(a, b).numpy(), exactly(name, a, b), a, b)

    special = from_parts(*all_pairs(LANDMARKS, LANDMARKS))
    a, b = all_pairs(special, special)
    actual, exact = getattr(vc, name)(a, b).numpy(), exactly(name, a, b)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(actual), part(exact), rtol=1e-6)


def test_division_squares_nothing():
    z = np.complex64([3e30 + 4e30j, 3e-30 - 4e-30j, 1e38 + 1e-30j])
    np.testing.assert_allclose(vc.divide(z, z).numpy(), 1, rtol=2e-7)


def test_powers(rng):
    z = from_parts(*rng.uniform(-3, 3, (2, 3000)))
    w = np.concatenate([z[:1000][::-1], z.real[:1000], rng.integers(-20, 20, 1000)]).astype(z.dtype)
    bound = 5 + 3 * abs(w) * (1 + abs(exactly("log", z)))
    assert_close("pow", bound, vc.pow(z, w).numpy(), exactly("pow", z, w), z, w)

    z, w = np.complex64([[0, 0, 0, np.nan, 1j, 1 + 1j, 2j], [0, 2 + 1j, -1, 0, 99, 8, -2]])
    expected = np.complex64([1, 0, complex(np.nan, np.nan), 1, -1j, 16, -0.25])
    np.testing.assert_array_equal(vc.pow(z, w).numpy(), expected)
    np.testing.assert_array_equal((vc.asarray(z) ** 2).numpy(), z * z)


def test_exact_functions():
    z = from_parts(*all_pairs(LANDMARKS, np.float32([*LANDMARKS, 2.5, -1.5])))
    names = [
        "conj",
        "imag",
        "iscomplex",
        "isfinite",
        "isinf",
        "isnan",
        "isreal",
        "negative",
        "positive",
        "real",
        "round",
    ]
    results = vc.compile(lambda z: [getattr(vc, name)(z) for name in names])(z)
    for name, result in zip(names, results, strict=True):
        expected = np.ascontiguousarray(getattr(np, name)(z))
        actual = result.numpy()
        assert actual.dtype == expected.dtype
        if actual.dtype != bool:
            actual, expected = actual.view(np.float32), expected.view(np.float32)
            assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all(), name
        np.testing.assert_array_equal(actual, expected, err_msg=name)
    a, b = all_pairs(z, z)
    np.testing.assert_array_equal(vc.equal(a, b).numpy(), a == b)
    np.testing.assert_array_equal(vc.not_equal(a, b).numpy(), a != b)
