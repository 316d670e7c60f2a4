import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, random_array
from vkcompute._base.dtypes import DTYPES

from .reference import SPECIAL, edge_integers, floats, on_device

pytestmark = pytest.mark.tiers


def wrapped(values, dtype):
    """NumPy leaves floats that do not fit unspecified. We wrap them, and give 0 for NaN."""
    whole = [int(x) % 2**64 if np.isfinite(x) else 0 for x in values]
    return np.array(whole, np.uint64).astype(dtype)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_every_pair(source, rng):
    with np.errstate(over="ignore"):
        if source.kind == "f":
            values = np.concatenate([SPECIAL, floats(rng, 150)]).astype(source)
        else:
            values = np.append(edge_integers(source), random_array(rng, 500, source))
        results = on_device([lambda x, t=t: vc.astype(x, t) for t in DTYPES], values)
        for target, actual in zip(DTYPES, results, strict=True):
            truncates = source.kind == "f" and target.kind in "iu"
            expected = wrapped(values, target) if truncates else values.astype(target)
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("dtype", [vc.int32, vc.uint32, vc.int64, vc.uint64], ids=str)
def test_integers_round_once_to_float32(dtype):
    ties = [(2**24 + odd) << n for odd in (1, 3, 2**24 - 1) for n in range(40)]
    near = [sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
    values = np.array([n for n in near if np.iinfo(dtype).min <= n <= np.iinfo(dtype).max], dtype)
    assert_same(vc.astype(vc.asarray(values), vc.float32), values.astype(np.float32))


def assert_same_with_signs(tensor, expected):
    assert_same(tensor, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(
        np.signbit(tensor.numpy()[numbers]), np.signbit(expected[numbers])
    )


def test_every_float16_widens_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    assert_same_with_signs(vc.astype(vc.asarray(halves), vc.float32), halves.astype(np.float32))


def test_float16_rounds_to_nearest_even_around_every_tie():
    finite = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (finite + np.append(finite[1:], np.float32(65536))) / 2
    values = np.concatenate([finite, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.concatenate([values, -values, SPECIAL])
    with np.errstate(over="ignore"):
        expected = values.astype(np.float16)
    assert_same_with_signs(vc.astype(vc.asarray(values), vc.float16), expected)
    there_and_back = vc.compile(lambda x: vc.astype(vc.astype(x, vc.float16), vc.float32))
    assert_same_with_signs(there_and_back(values), expected.astype(np.float32))
