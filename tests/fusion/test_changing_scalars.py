from unittest import mock

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, planned_for, random_array
from vkcompute._planning import plan

FLOATS = [0.5, -3.0, 0.0, -0.0, 1.0, 2.0, np.inf, np.nan, 1e6]
INTEGERS = [3, 0, 1, 100, 7]


@pytest.mark.parametrize("size", [5, 1500])
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int64"])
def test_each_value_gives_its_own_result(rng, dtype, size):
    array = random_array(rng, size, dtype)
    x = vc.asarray(array)
    for scalar in FLOATS + INTEGERS if array.dtype.kind == "f" else INTEGERS:
        with np.errstate(all="ignore"):
            assert_same(vc.multiply(x, scalar), array * scalar)
            assert_same(vc.subtract(scalar, x), scalar - array)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide"])
def test_a_new_value_is_not_planned_again(name):
    array = np.float32([1, 2, 4])
    x = vc.asarray(array)
    with planned_for(), mock.patch.object(plan, "schedule", wraps=plan.schedule) as schedule:
        for scalar in (0.5, 4.0, -8.0, 1.0, 0.5):
            assert_same(getattr(vc, name)(x, scalar), getattr(np, name)(array, scalar))
    assert schedule.call_count == 2  # for the first value, and for any


def test_a_new_value_is_still_checked():
    x = vc.zeros(3, "uint8")
    assert_same(vc.add(x, 255), np.full(3, 255, np.uint8))
    for scalar in (256, -1):
        with pytest.raises(OverflowError):
            vc.add(x, scalar)
    for scalar in (1, 2):
        assert_same(vc.add(x[:0], scalar), np.zeros(0, np.uint8))
