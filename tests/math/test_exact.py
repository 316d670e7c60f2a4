"""Functions whose results must equal NumPy's, for every dtype."""

import numpy as np
import pytest

import vkcompute as vc
from tests.support import INTEGERS, assert_same, random_array
from vkcompute._base.dtypes import DTYPES

from .reference import SPECIAL, all_pairs, edge_integers, on_device

pytestmark = pytest.mark.tiers

COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
# Each function, with the kinds of dtype for which it is exact.
UNARY = {
    **dict.fromkeys(["abs", "logical_not", "isnan", "isinf", "isfinite", "signbit"], "biuf"),
    **dict.fromkeys(["negative", "sign"], "iuf"),
    "square": "biu",
    "bitwise_invert": "biu",
}
BINARY = {
    **dict.fromkeys([*COMPARISONS, "maximum", "minimum"], "biuf"),
    **dict.fromkeys(["logical_and", "logical_or", "logical_xor"], "biuf"),
    **dict.fromkeys(["add", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor"], "biu"),
    **dict.fromkeys(["bitwise_left_shift", "bitwise_right_shift"], "biu"),
    "subtract": "iu",
    "floor_divide": "iu",
    "remainder": "iu",
}


def edges(dtype):
    with np.errstate(over="ignore"):
        return SPECIAL.astype(dtype) if dtype.kind == "f" else edge_integers(dtype)


def of_every_size(rng, count, dtype):
    return random_array(rng, count, dtype) >> rng.integers(0, 8 * dtype.itemsize, count, dtype)


def check(names, *arrays):
    """In batches of fewer than 1024, which keeps the pipelines to one lane and quick to build."""
    together = vc.compile(lambda *xs: [getattr(vc, name)(*xs) for name in names])
    for start in range(0, arrays[0].size, 1000):
        batch = [np.resize(x[start : start + 1000], 1000) for x in arrays]
        for name, actual in zip(names, together(*batch), strict=True):
            with np.errstate(all="ignore"):
                expected = getattr(np, name)(*batch)
            np.testing.assert_array_equal(actual.numpy(), expected, name, strict=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_unary(dtype):
    check([name for name, kinds in UNARY.items() if dtype.kind in kinds], edges(dtype))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_binary(dtype):
    names = [name for name, kinds in BINARY.items() if dtype.kind in kinds]
    check(names, *all_pairs(edges(dtype), edges(dtype)))


@pytest.mark.parametrize("dtype", [vc.int64, vc.uint64, vc.int32], ids=str)
def test_division_of_integers_of_every_size(dtype, rng):
    a, b = (of_every_size(rng, 20_000, dtype) for _ in range(2))
    near_multiples = a // (b | 1) * (b | 1) - rng.integers(0, 2, a.size, dtype)
    check(["floor_divide", "remainder"], np.append(a, near_multiples), np.append(b, b | 1))


@pytest.mark.parametrize("dtype", [vc.int8, vc.uint32, vc.int64, vc.uint64], ids=str)
def test_integer_powers(dtype):
    values = edges(dtype)
    check(["pow"], *all_pairs(values, values[values >= 0]))
    assert_same(vc.pow(values, 11), values**11)
    assert_same(vc.pow(values, 0), values**0)


@pytest.mark.parametrize("dtype", [vc.int32, vc.int64], ids=str)
def test_negative_integer_powers_give_the_whole_part(dtype):
    bases, exponents = all_pairs(np.array([1, -1, 2, -5], dtype), np.array([-1, -2, -33], dtype))
    assert_same(vc.pow(bases, exponents), (bases.astype(float) ** exponents).astype(dtype))
    assert_same(vc.reciprocal(bases), np.reciprocal(bases))


def test_int64_and_uint64_compare_exactly():
    signed, unsigned = all_pairs(edges(vc.int64), edges(vc.uint64))
    check(COMPARISONS, signed, unsigned)
    check(COMPARISONS, unsigned, signed)


@pytest.mark.parametrize("dtype", [vc.bool, vc.int16, vc.uint32, vc.int64, vc.float32], ids=str)
def test_where_and_clip(dtype, rng):
    arrays = rng.choice(edges(dtype), (3, 1000))
    chosen, clipped = on_device([vc.where, vc.clip], *arrays)
    np.testing.assert_array_equal(chosen, np.where(*arrays), strict=True)
    np.testing.assert_array_equal(clipped, np.clip(*arrays), strict=True)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_narrow_results_wrap_between_fused_steps(dtype, rng):
    def chain(xp, a, b):
        return xp.bitwise_right_shift(xp.maximum(xp.multiply(a, b), xp.negative(a)), 3)

    a, b = random_array(rng, (2, 1027), dtype)
    assert_same(vc.compile(lambda a, b: chain(vc, a, b))(a, b), chain(np, a, b))
