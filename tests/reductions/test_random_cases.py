"""Seeded random shapes, views and dtypes, planned for a large GPU."""

import numpy as np
import pytest

import vkcompute as vc
from tests.support import INTEGERS, assert_same, planned_for, random_array

SIZES = [1, 2, 3, 4, 7, 8, 12, 33, 64, 257, 1000, 4100, 20_000]
NAMES = ["sum", "max", "argmin", "count_nonzero", "cumulative_sum", "sort"]


def random_view(rng):
    shape = rng.choice(SIZES, rng.integers(1, 4))
    while shape.prod() > 300_000:
        shape = rng.choice(SIZES, len(shape))
    array = random_array(rng, tuple(shape), INTEGERS[rng.integers(len(INTEGERS))])
    slices = [slice(None)] * 4 + [slice(1, None), slice(None, None, -1), slice(None, None, 2)]
    key = tuple(rng.choice(slices) if size > 1 else slice(None) for size in shape)
    order = tuple(map(int, rng.permutation(len(shape))))
    return vc.permute_dims(vc.asarray(array)[key], order), array[key].transpose(order)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 6)) for seed in range(120)]
)
def test_matches_numpy(seed):
    rng, name = np.random.default_rng(seed), NAMES[seed % len(NAMES)]
    tensor, array = random_view(rng)
    axis = int(rng.integers(array.ndim))
    with planned_for(compute_units=132):
        assert_same(getattr(vc, name)(tensor, axis=axis), getattr(np, name)(array, axis=axis))
