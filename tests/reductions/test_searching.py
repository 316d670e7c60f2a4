import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, random_array

UNIQUE = ["unique_all", "unique_counts", "unique_inverse"]


def assert_all_same(tensors, arrays):
    for tensor, array in zip(tensors, arrays, strict=True):
        assert_same(tensor, array)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float16"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(rng, dtype, side):
    pool = random_array(rng, 60, dtype)
    elements, queries = np.sort(rng.choice(pool, 100)), rng.choice(pool, (3, 100))
    result = vc.searchsorted(vc.asarray(elements), vc.asarray(queries).T, side=side)
    assert_same(result, np.searchsorted(elements, queries.T, side))


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_special_values_through_a_sorter(side):
    values = np.float32([np.nan, 0.0, -np.inf, -0.0, np.inf, 1, np.nan])
    sorter = np.argsort(values)
    with planned_for(**GUARANTEED):
        result = vc.searchsorted(vc.asarray(values), values, side=side, sorter=sorter)
    assert_same(result, np.searchsorted(values, values, side, sorter))


def test_searchsorted_scalars_and_no_elements():
    assert_same(vc.searchsorted(vc.asarray([1, 2, 3]), 2.5), np.int64(2))
    assert_same(vc.searchsorted(vc.asarray(np.int8([1, 2])), 1000), np.int64(2))
    assert_same(vc.searchsorted(vc.asarray(np.float16([1, 2])), 1.0001), np.int64(1))
    assert_same(vc.searchsorted(vc.asarray(np.uint64([2**60, 2**60 + 1])), 2**60 + 1), np.int64(1))
    assert_same(vc.searchsorted(vc.zeros(0), vc.zeros(2)), np.int64([0, 0]))
    assert_same(vc.searchsorted(vc.zeros(2), vc.zeros(0)), np.int64([]))


def test_searchsorted_refuses():
    x = vc.zeros(3)
    with pytest.raises(ValueError, match="side"):
        vc.searchsorted(x, x, side="middle")
    with pytest.raises(ValueError, match="vector"):
        vc.searchsorted(x[None], x)
    with pytest.raises(ValueError, match="sorter"):
        vc.searchsorted(x, x, sorter=vc.asarray([0, 1]))
    with pytest.raises(IndexError):
        vc.searchsorted(x, x, sorter=vc.asarray([0, 7, 1])).numpy()


@pytest.mark.parametrize(
    ("shape", "share"), [((70_001,), 0.3), ((4, 5, 6), 0.5), ((4, 5), 0), ((4, 5), 1), ((2, 0), 1)]
)
def test_nonzero(rng, shape, share):
    mask = rng.random(shape) < share
    assert_all_same(vc.nonzero(vc.asarray(mask).T), np.nonzero(mask.T))


def test_nonzero_of_numbers():
    for array in (np.float32([0, np.nan, -0.0, 0.5]), np.int64([0, 1 << 32, -1])):
        assert_all_same(vc.nonzero(vc.asarray(array)), np.nonzero(array))
    with pytest.raises(ValueError, match="at least 1 dimension"):
        vc.nonzero(vc.zeros(()))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((90, 100), "int64"), ((4, 5), "bool"), ((30,), "float16"), ((), "uint8"), ((0, 2), "int32")],
)
def test_unique_all(rng, shape, dtype):
    array = np.asarray(rng.choice(random_array(rng, 12, dtype), shape))
    assert_all_same(vc.unique_all(vc.asarray(array).T), np.unique_all(array.T))


@pytest.mark.parametrize("name", UNIQUE)
def test_nans_are_distinct_and_zeros_are_not(name):
    array = np.float32([np.nan, 0.0, 2, -0.0, np.nan, 2, -np.inf])
    result, expected = getattr(vc, name)(vc.asarray(array)), np.unique_all(array)
    assert result._fields == getattr(np, name)(array)._fields
    assert_all_same(result, [getattr(expected, field) for field in result._fields])
    assert_same(vc.unique_values(vc.asarray(array)), expected.values)


@pytest.mark.parametrize("name", ["nonzero", "unique_values", *UNIQUE])
def test_data_dependent_shapes_are_eager_only(name):
    function = getattr(vc, name)
    with pytest.raises(TypeError, match=f"{name} is eager-only"):
        vc.compile(function)(vc.zeros(3))
    with pytest.raises(TypeError, match=f"{name} is eager-only"):
        function(vc.Sketch().input(vc.TensorInfo((3,), vc.float32)))
