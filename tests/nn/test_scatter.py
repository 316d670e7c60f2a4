import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, random_array
from vkcompute import nn

UFUNCS = {"sum": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", [*UFUNCS, "mean"])
@pytest.mark.parametrize(("dtype", "axis"), [("float32", 1), ("int64", 0)])
def test_scatter_reduce_agrees_with_pytorch(rng, dtype, axis, reduce, include_self):
    x, src = ((rng.standard_normal(shape) * 3).astype(dtype) for shape in [(7, 6, 3), (6, 9, 4)])
    index = rng.integers(0, 6, (5, 6, 2))
    arguments = (x, axis, index, src, reduce)
    expected = torch.scatter_reduce(
        *(torch.tensor(a) if isinstance(a, np.ndarray) else a for a in arguments),
        include_self=include_self,
    )
    result = nn.scatter_reduce(*arguments, include_self=include_self).numpy()
    np.testing.assert_allclose(result, expected.numpy(), rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("dtype", "reduce", "count", "width"),
    [
        ("int32", "sum", 70_001, ()),
        ("uint64", "sum", 9_000, (3,)),
        ("int8", "prod", 50, (16,)),
        ("uint8", "amin", 1_031, (8,)),
        ("float16", "amax", 1, (5, 2)),
        ("bool", "sum", 40, ()),
        ("bool", "prod", 40, (4,)),
    ],
)
def test_index_reduce_is_exact(rng, dtype, reduce, count, width):
    x, source = (random_array(rng, (rows, *width), dtype) for rows in (37, count))
    index = rng.integers(-30, 5, count)
    with planned_for(**GUARANTEED):
        result = nn.index_reduce(x, 0, index, source, reduce)
    UFUNCS[reduce].at(x, index, source)
    assert_same(result, x)


def test_sums_have_the_same_bits_on_every_run_and_round_once(rng):
    values, index = rng.standard_normal(20_000), rng.integers(0, 3, 20_000)
    runs = [nn.scatter_add(vc.zeros(3), 0, index, values).numpy() for _ in range(3)]
    assert len({run.tobytes() for run in runs}) == 1
    np.testing.assert_allclose(runs[0], np.bincount(index, values), atol=1e-3)
    ones = vc.ones(5000, dtype=vc.float16)
    assert_same(nn.index_add(ones[:1] * 0, 0, np.zeros(5000, int), ones), np.float16([5000]))


def test_nan_and_infinity_stay_in_their_own_element():
    values = np.float32([np.nan, 1, np.inf, 2, 3])
    for reduce, last in (("sum", 5), ("amax", 3)):
        result = nn.index_reduce(vc.zeros(3), 0, [0, 0, 1, 2, 2], values, reduce)
        assert_same(result, np.float32([np.nan, np.inf, last]))


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16"])
def test_an_alpha_of_minus_one_subtracts(rng, dtype):
    x, source = (rng.integers(0, 99, shape).astype(dtype) for shape in [(3, 4), (3, 6)])
    index = rng.integers(0, 4, 6)
    result = nn.index_add(x, -1, index, source, alpha=-1)
    np.subtract.at(x, (slice(None), index), source)
    assert_same(result, x)


def test_no_values_leave_a_copy():
    x = vc.ones(3)
    result = nn.scatter_add(x, 0, vc.zeros(0, dtype=vc.int64), vc.zeros(0))
    x[...] = 2
    assert_same(result, np.ones(3, np.float32))


def test_what_does_not_fit_is_refused():
    x = vc.zeros((2, 3))
    with pytest.raises(IndexError):
        nn.scatter_add(x, 0, [[0, 2]], x).numpy()
    with pytest.raises(IndexError):
        nn.index_add(x[:0], 0, [0, 0], x).numpy()
    with pytest.raises(vc.ValidationError, match="no larger than src"):
        nn.scatter_add(x, 0, [[0, 0, 0, 0]], x)
    with pytest.raises(vc.ValidationError, match="a slice of input for each"):
        nn.index_add(x, 0, [0], x)
    with pytest.raises(vc.ValidationError, match="reduce must be one of"):
        nn.index_reduce(x, 0, [0, 1], x, "max")
    with pytest.raises(TypeError, match="index must hold integers"):
        nn.scatter_add(x, 0, x, x)
    with pytest.raises(TypeError, match="input's dtype"):
        nn.scatter_add(x, 0, [[0]], [[1]])
