"""Sums into bins, which use atomic additions."""

import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, random_array

pytestmark = pytest.mark.tiers


# Many copies of the bins, a few, one, and so large a target that the values are sorted instead.
@pytest.mark.parametrize("bins", [3, 1000, 70_000, 400_000])
def test_floats_are_as_good_as_a_float64_sum(rng, bins):
    labels = rng.integers(min(bins, 5000), size=20_001)
    values = rng.standard_normal(labels.size, np.float32) * np.float32(10.0 ** (labels % 60 - 30))
    sums = [vc.zeros(bins) for _ in range(2)]
    for x in sums:
        vc.add.at(x, labels, values)
    assert_same(sums[0], sums[1].numpy())
    error = abs(sums[0].numpy() - np.bincount(labels, values, bins))
    assert (error <= 2e-7 * np.bincount(labels, abs(values), bins)).all()


def test_a_sum_does_not_stall_or_overflow():
    ones, labels = np.ones(20_001, np.float32), np.zeros(20_001, np.int64)
    ones[0] = 2**24
    assert vc.bincount(labels, ones).tolist() == [2**24 + 20_000]
    assert vc.bincount([0, 0, 0], np.float32([3e38, 3e38, -3e38])).item() == np.float32(3e38)


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_integers_wrap_as_in_numpy(rng, dtype):
    labels, values = rng.integers(-7, 7, 5001), random_array(rng, (5001, 3), dtype)
    expected = random_array(rng, (7, 3), dtype)
    x = vc.asarray(expected)
    np.add.at(expected, labels, values)
    with planned_for(**GUARANTEED):
        vc.add.at(x, vc.asarray(labels), values)
    assert_same(x, expected)


def test_nothing_is_added_twice_after_a_fused_kernel(rng):
    def tally(xp, matrix, vector):
        counts = xp.zeros(5, xp.int32)
        for labels in (matrix @ vector, matrix.sum(1), matrix @ matrix.T):
            xp.add.at(counts, labels.astype(xp.int32) % 5, 1)
        return counts

    operands = [rng.integers(4, size=shape).astype(np.float32) for shape in ((37, 70), 70)]
    assert_same(vc.compile(tally)(vc, *operands), tally(np, *operands))
