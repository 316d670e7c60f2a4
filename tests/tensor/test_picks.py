"""Writes through `x[k]`, where `k` is a 0-d tensor and stands in for one of NumPy's scalars."""

import warnings
import weakref

import numpy as np
import pytest

import vkcompute as vc

CUBE = np.arange(8, dtype=np.float32).reshape(2, 2, 2)


def run(program, x, k):
    exec(f"def write(x, k): {program}", names := {})
    names["write"](x, k)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(
    "program",
    [
        "x[k][0] = -1",
        "x[0][k][k] += 5",
        "x[:, k][1:] *= 2",
        "x[k] += 1",
        "row = x[k].copy(); row[0] = 9; row += 1",
        "element = x[k, 0, k]; element += 1",
    ],
)
def test_a_chained_write_does_what_numpys_does(program, is_compiled):
    wanted, x = CUBE.copy(), vc.asarray(CUBE)
    run(program, wanted, np.int64(1))
    with warnings.catch_warnings(action="error"):
        (vc.compile(run) if is_compiled else run)(program, x, vc.asarray(1))
    np.testing.assert_array_equal(x.numpy(), wanted)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(
    "program",
    ["row = x[k]; row[0] = 9", "row = x[k]; row += 1", "x[k][0][1] = 9", "x[k].fill(9)"],
)
def test_a_write_that_reaches_only_the_copy_warns(program, is_compiled):
    x = vc.asarray(CUBE)
    with pytest.warns(Warning, match="writes to a copy"):
        (vc.compile(run) if is_compiled else run)(program, x, vc.asarray(1))
    np.testing.assert_array_equal(x.numpy(), CUBE)


def test_the_copy_does_not_keep_its_origin():
    x = vc.asarray(CUBE)
    row, storage = x[vc.asarray(1)], weakref.ref(x._storage)
    del x
    assert storage() is None
    np.testing.assert_array_equal(row.numpy(), CUBE[1])
