"""Float functions against float64. The bounds are those of docs/numerics.md."""

import numpy as np
import pytest
from scipy import special

import vkcompute as vc

from .reference import SPECIAL, all_pairs, assert_within, floats, on_device, ulp_errors

pytestmark = pytest.mark.tiers

# The most ULP of error in float32. The functions of one group share a pipeline.
UNARY = {
    "signs": {"abs": 0, "negative": 0, "positive": 0, "sign": 0, "conj": 0, "real": 0},
    "rounding": {"floor": 0, "ceil": 0, "trunc": 0, "round": 0},
    "roots": {"square": 0.5, "sqrt": 3, "reciprocal": 3},
    "exponentials": {"exp": 2, "expm1": 2, "sinh": 4, "cosh": 3, "tanh": 5},
    "logarithms": {"log": 2, "log1p": 2, "log2": 3, "log10": 3},
    "trigonometry": {"sin": 4, "cos": 4, "tan": 6},
    "angles": {"asin": 3, "acos": 3, "atan": 3},
    "areas": {"asinh": 4, "acosh": 4, "atanh": 4},
}
BINARY = {
    "arithmetic": {"add": 0.5, "subtract": 0.5, "multiply": 0.5, "divide": 3, "copysign": 0},
    "division": {"remainder": 0.5, "floor_divide": 3},
    "geometry": {"atan2": 4, "hypot": 2},
    "power": {"pow": 1},
}
SAMPLES = 5000
ALL_HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16)


def check(bounds, *arrays):
    results = on_device([getattr(vc, name) for name in bounds], *arrays)
    for (name, ulps), actual in zip(bounds.items(), results, strict=True):
        with np.errstate(all="ignore"):
            exact = getattr(np, name)(*(x.astype(np.float64) for x in arrays))
        assert actual.dtype == arrays[0].dtype
        assert_within(ulps, actual, exact, *arrays, name=name)


def with_special_pairs(a, b):
    return [
        np.concatenate(parts) for parts in zip(all_pairs(SPECIAL, SPECIAL), (a, b), strict=True)
    ]


@pytest.mark.parametrize("group", UNARY)
def test_unary(group, rng):
    check(UNARY[group], np.concatenate([SPECIAL, floats(rng, SAMPLES)]))


@pytest.mark.parametrize("group", BINARY)
def test_binary(group, rng):
    check(
        BINARY[group],
        *with_special_pairs(floats(rng, SAMPLES), rng.permutation(floats(rng, SAMPLES))),
    )


@pytest.mark.slow
@pytest.mark.parametrize("group", UNARY)
def test_every_float16_is_rounded_once(group):
    check({name: min(ulps, 0.501) for name, ulps in UNARY[group].items()}, ALL_HALVES)


@pytest.mark.parametrize("group", UNARY)
def test_a_subnormal_counts_as_itself_or_as_zero(group):
    x = np.resize(np.float32([1e-45, -1e-45, 1e-38, -1e-38]), SPECIAL.size + 6 * SAMPLES)
    results = on_device([getattr(vc, name) for name in UNARY[group]], x)
    for (name, ulps), actual in zip(UNARY[group].items(), results, strict=True):
        with np.errstate(all="ignore"):
            kept, flushed = (getattr(np, name)(np.float64(x) * factor) for factor in (1, 0))
        assert np.minimum(ulp_errors(actual, kept), ulp_errors(actual, flushed)).max() <= ulps, name


def test_functions_that_work_on_bits_never_take_a_subnormal_for_zero(rng):
    """Code that finds `x == 0` false for one must not then get an infinity or a NaN from it."""
    subnormals = np.float32([1e-45, -1e-45, 3e-42, 1e-38, -1e-38])
    size = SPECIAL.size + 6 * SAMPLES
    check(UNARY["logarithms"], np.resize(subnormals, size))
    a, b = all_pairs(subnormals, SPECIAL)
    check(BINARY["power"], a, b)
    check({"remainder": 0.5}, b, a)


def test_angles_close_to_multiples_of_half_pi():
    # The second is the float32 that comes closest to one.
    hardest = [252.89820861816406, 16367173 * 2.0**72]
    angles = np.float32([*np.arange(1, 500) * np.pi / 2, *hardest])
    check(UNARY["trigonometry"], np.concatenate([angles, -angles]))


def test_powers_whose_results_span_the_range(rng):
    bases = abs(floats(rng, 2000))
    bases = bases[bases != 1]
    check(BINARY["power"], bases, np.float32(rng.uniform(-90, 90, bases.size) / np.log(bases)))


def test_results_that_are_floats_are_exact(rng):
    a, b = np.float32(rng.integers(1, 4096, (2, 1000)))
    results = on_device(
        [
            lambda a, b: vc.divide(vc.multiply(a, b), b),
            lambda a, b: vc.sqrt(vc.square(a)),
            lambda a, b: vc.floor_divide(vc.subtract(vc.multiply(vc.add(a, 1), b), 1), b),
        ],
        a,
        b,
    )
    for result in results:
        np.testing.assert_array_equal(result, a)


def test_whole_powers_and_their_logarithms_are_exact():
    bases, exponents = all_pairs(np.arange(-40.0, 41), np.arange(25.0))
    fits = abs(bases**exponents) <= 2**24
    powers = vc.pow(bases[fits], exponents[fits])
    np.testing.assert_array_equal(powers.numpy(), bases[fits] ** exponents[fits])
    twos, tens = np.arange(-126.0, 128), np.arange(11.0)
    np.testing.assert_array_equal(vc.pow(2, twos).numpy(), 2**twos)
    np.testing.assert_array_equal(vc.log2(2**twos).numpy(), twos)
    np.testing.assert_array_equal(vc.log10(10**tens).numpy(), tens)


def test_scalar_exponents(rng):
    x, exponents = np.concatenate([SPECIAL, floats(rng, 100)]), [0, 1, 2, 3.0, -1, 0.5]
    results = on_device([lambda x, n=n: vc.pow(x, n) for n in exponents], x)
    for n, actual in zip(exponents, results, strict=True):
        with np.errstate(all="ignore"):
            exact = np.power(x.astype(np.float64), np.full(x.shape, n))
        assert_within(1.5, actual, exact, x, name=f"power {n} of ")


def test_logaddexp(rng):
    a, b = with_special_pairs(floats(rng, 2000), rng.permutation(floats(rng, 2000)))
    with np.errstate(invalid="ignore"):
        exact = np.logaddexp(a.astype(np.float64), b)
    # The sum cancels where the result is near 0, so only its absolute error is small there.
    np.testing.assert_allclose(vc.logaddexp(a, b).numpy(), exact, rtol=2**-22, atol=2**-22)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_nextafter(dtype):
    with np.errstate(all="ignore"):
        values = np.append(
            SPECIAL.astype(dtype), np.finfo(dtype).smallest_subnormal * dtype([1, -1])
        )
        a, b = all_pairs(values, values)
        expected = np.nextafter(a, b)
    actual = vc.nextafter(a, b).numpy()
    np.testing.assert_array_equal(actual, expected, strict=True)
    # The standard asks for x2 where the two are equal, and that decides the sign of a zero.
    signs = np.signbit(np.where(a == b, b, expected))
    np.testing.assert_array_equal(np.signbit(actual)[expected == 0], signs[expected == 0])


def test_fusion_changes_no_bit(rng):
    def chain(x, y):
        waves = vc.add(vc.multiply(vc.tanh(x), y), vc.exp(vc.sin(x)))
        return vc.subtract(vc.nn.gelu(vc.nn.silu(waves)), vc.log(vc.square(vc.divide(x, y))))

    for dtype in (np.float32, np.float16):
        x, y = map(vc.asarray, dtype(rng.standard_normal((2, 1000))))
        np.testing.assert_array_equal(vc.compile(chain)(x, y).numpy(), chain(x, y).numpy())


# With AVX-512, LLVM 15 and 22 miscompile these short chains if `copy_sign` is a bit-select.
@pytest.mark.parametrize("name", ["tanh", "sinh", "asinh", "expm1"])
def test_a_sign_is_copied_from_a_selected_value(name, rng):
    x, y = np.float32(rng.standard_normal((2, 15)))
    chain = vc.compile(lambda x, y: vc.nn.sigmoid(y) * getattr(vc, name)(vc.nn.sigmoid(x)))
    exact = special.expit(np.float64(y)) * getattr(np, name)(special.expit(np.float64(x)))
    np.testing.assert_allclose(chain(x, y).numpy(), exact, rtol=2e-6)


@pytest.mark.parametrize("name", ["tanh", "asinh", "expm1", "log1p", "asin", "floor", "round"])
def test_a_copied_sign_is_selected_beside_its_source(name, rng):
    x, keep = np.float32(rng.uniform(-0.9, 0.9, 15)), np.arange(15) % 2 == 0
    chain = vc.compile(lambda keep, x: vc.where(keep, x, getattr(vc, name)(x)))
    exact = np.where(keep, x, getattr(np, name)(np.float64(x)))
    np.testing.assert_allclose(chain(keep, x).numpy(), exact, rtol=1e-6)
