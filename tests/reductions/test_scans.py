import numpy as np
import pytest

import vkcompute as vc
from tests.reductions.cases import EVERY_DTYPE, FORMS, check
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches
from vkcompute._kernels.reduction import scan


@pytest.mark.tiers
@pytest.mark.parametrize(("shape", "axis"), FORMS)
def test_every_form_is_exact(rng, shape, axis):
    check("cumulative_sum", random_array(rng, shape, np.int32), axis=axis, dtype=np.int32)


@pytest.mark.tiers
@pytest.mark.parametrize("axis", [0, 1])
def test_two_word_and_narrow_results(rng, axis):
    array = random_array(rng, (72, 40), np.int8)
    check("cumulative_sum", array, axis=axis)
    check("cumulative_prod", array | 1, axis=axis, dtype=np.int8, include_initial=True)


@pytest.mark.parametrize("dtype", EVERY_DTYPE)
@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod"])
def test_every_dtype(rng, name, dtype):
    array = random_array(rng, (6, 3), dtype)
    check(name, np.round(2 * array) if dtype.kind == "f" else array, axis=1)


def test_strided_views(rng):
    array = random_array(rng, (6, 8, 10), np.int64)
    view = vc.permute_dims(vc.asarray(array)[::-1, ::2], (2, 0, 1))
    for axis in (-1, 0, 1):
        expected = np.cumulative_sum(array[::-1, ::2].transpose(2, 0, 1), axis=axis)
        assert_same(vc.cumulative_sum(view, axis=axis), expected)


@pytest.mark.parametrize("shape", [(), (0,), (0, 2), (2, 0)])
@pytest.mark.parametrize("include_initial", [False, True])
def test_few_elements(shape, include_initial):
    check("cumulative_prod", np.full(shape, 3, np.float32), axis=0, include_initial=include_initial)


def test_nan_and_infinities_reach_only_later_elements():
    array = np.ones((2, 2000), np.float32)
    array[0, 777], array[1, 5], array[1, 1500] = np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        check("cumulative_sum", array, axis=1)


def test_long_scans_are_accurate_and_repeatable(rng):
    array = rng.random(1 << 20, np.float32)
    first, second = (vc.cumulative_sum(vc.asarray(array)).numpy() for _ in range(2))
    np.testing.assert_allclose(first, np.cumsum(array, dtype=np.float64), rtol=1e-6)
    np.testing.assert_array_equal(first, second)


def test_float16_is_added_up_in_float32():
    result = vc.cumulative_sum(vc.asarray(np.ones(5000, np.float16)))
    assert_same(result, np.arange(1, 5001).astype(np.float16))


def test_segments_of_segments_within_guaranteed_limits(rng, monkeypatch):
    monkeypatch.setattr(scan, "_MOST_LOADS", 2)
    with planned_for(without=["subgroups"], **GUARANTEED), recorded_dispatches() as dispatches:
        check("cumulative_sum", random_array(rng, 300_001, np.int64))
    assert len(dispatches) >= 5


def test_neighbours_are_fused(rng):
    array = random_array(rng, (5, 30), np.int64)
    with recorded_dispatches() as dispatches:
        result = vc.compile(lambda x: vc.cumulative_sum(x * x, axis=0) + x)(vc.asarray(array))
    assert len(dispatches) == 1
    assert_same(result, np.cumsum(array * array, axis=0) + array)


def test_an_axis_is_needed():
    with pytest.raises(ValueError, match="needs an axis"):
        vc.cumulative_sum(vc.zeros((2, 2)))
    with pytest.raises(np.exceptions.AxisError):
        vc.cumulative_sum(vc.zeros(2), axis=1)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32"])
@pytest.mark.parametrize(("axis", "n"), [(-1, 1), (0, 3), (0, 0), (1, 10**9)])
def test_diff(rng, dtype, axis, n):
    array = random_array(rng, (7, 4), dtype)
    assert_same(vc.diff(vc.asarray(array), axis=axis, n=n), np.diff(array, min(n, 9), axis))


def test_high_order_diff(rng):
    check("diff", random_array(rng, 50, np.int32), n=30)


def test_diff_with_ends(rng):
    array, end = (random_array(rng, (3, n), np.float32) for n in (4, 2))
    check("diff", array, prepend=np.float32(1), append=end)


def test_diff_refuses():
    with pytest.raises(ValueError, match="negative"):
        vc.diff(vc.zeros(3), n=-1)
    with pytest.raises(ValueError, match="dimension 0"):
        vc.diff(vc.zeros(()))
