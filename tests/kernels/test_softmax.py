"""The softmax kernels against float64."""

import numpy as np
import pytest
import scipy.special

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, recorded_dispatches
from vkcompute import nn, ops

pytestmark = pytest.mark.tiers


def check(x, beta=1.0, log=False):
    """Returns the names of the kernels that ran."""
    with recorded_dispatches() as dispatches:
        result = ops.Softmax(beta, log=log)(x).numpy()
    scaled = np.where(np.isneginf(x), -np.inf, np.nan_to_num(x, neginf=0).astype(np.float64) * beta)
    expected = scipy.special.log_softmax(scaled, -1)
    rounding = np.finfo(x.dtype)
    with np.errstate(over="ignore"):
        expected = (expected if log else np.exp(expected)).astype(x.dtype)
    tolerance = max(2e-5, float(rounding.eps))
    floor = 2e-6 if log else max(1e-30, float(rounding.smallest_subnormal))
    np.testing.assert_allclose(result, expected, tolerance, floor, strict=True)
    return [dispatch.shader.name for dispatch in dispatches]


def rows(rng, shape, dtype="float32"):
    return (4 * rng.standard_normal(shape)).astype(dtype)


@pytest.mark.parametrize("columns", [1, 3, 10, 128, 781, 1023, 1025, 1026, 2051, 4096])
def test_rows_that_fit_in_registers(rng, columns):
    assert check(rows(rng, (37, columns)), log=columns % 3 == 0) == ["softmax"]


@pytest.mark.parametrize("columns", [10, 256, 1031])
def test_float16_is_computed_in_float32(rng, columns):
    check(rows(rng, (5, columns), "float16"), beta=2.0, log=columns == 10)


def test_long_rows(rng):
    with planned_for(**GUARANTEED, compute_units=1):
        assert check(rows(rng, (2, 128 * 52))) == ["softmax"]
        assert check(rows(rng, (5, 128 * 52 + 1))) == ["softmax_long"]
        assert check(rows(rng, (1, 20_000)), log=True) == ["softmax_long"] * 2


@pytest.mark.slow
@pytest.mark.parametrize(("architecture", "longest"), [("apple", 512 * 48), ("amd-gcn", 1024 * 48)])
def test_fewer_registers_hold_shorter_rows(rng, architecture, longest):
    with planned_for(kind="discrete", architecture=architecture, threads=1024, compute_units=1):
        assert check(rows(rng, (4, longest))) == ["softmax"]
        assert check(rows(rng, (4, longest + 4))) == ["softmax_long"]


@pytest.mark.parametrize("columns", [1024, 1301])
def test_rows_over_the_binding_limit_are_cut(rng, device, columns):
    with planned_for(binding_bytes=65536):
        if device.runtime == "kompute":
            with pytest.raises(vc.DeviceError, match="binds tensors whole"):
                check(rows(rng, (37, columns)))
        else:
            assert len(check(rows(rng, (37, columns)))) > 1


def test_a_row_of_millions(rng):
    assert check(rows(rng, (1, 3_000_000))) == ["softmax_long"] * 2


def test_more_than_65535_groups(rng):
    with planned_for(threads=8):
        check(rows(rng, (70_000, 17)))


@pytest.mark.parametrize("beta", [1.0, -3.0, 0.0, 1e-38, 3e38])
@pytest.mark.parametrize("log", [False, True])
def test_extreme_and_masked_entries(beta, log):
    x = np.array([[3e38, -3e38, 0, 1], [-np.inf, 2, -np.inf, 2], [-3.4e38] * 4], np.float32)
    check(x[1:] if beta == 1e-38 else x, beta, log)


@pytest.mark.parametrize("columns", [4, 1301, 60_000])
def test_rows_without_an_answer_are_nan(columns):
    x = np.zeros((4, columns), np.float32)
    x[0], x[1, -1], x[2, 0], x[3, 1:] = -np.inf, np.nan, np.inf, -np.inf
    expected = np.full_like(x, np.nan)
    expected[3] = np.arange(columns) == 0
    assert_same(nn.softmax(x), expected)
    assert np.isnan(nn.log_softmax(x).numpy()[:3]).all()


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_any_axis(rng, axis):
    x = rows(rng, (5, 6, 7))
    expected = scipy.special.softmax(x.astype(np.float64), axis)
    np.testing.assert_allclose(nn.softmax(x, axis).numpy(), expected, rtol=1e-5)


def test_empty_and_0d():
    assert nn.softmax(vc.empty((3, 0))).shape == (3, 0)
    assert_same(nn.softmax(vc.asarray(5.0)), np.float32(1))
    with pytest.raises(TypeError, match="float16 or float32: got int32"):
        nn.softmax(vc.zeros(3, dtype=vc.int32))
