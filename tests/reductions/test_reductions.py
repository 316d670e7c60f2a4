from dataclasses import replace

import numpy as np
import pytest

import vkcompute as vc
from tests.reductions.cases import EVERY_DTYPE, FORMS, check
from tests.support import (
    GUARANTEED,
    assert_same,
    planned_for,
    random_array,
    recorded_dispatches,
)
from vkcompute._kernels.reduction import reduce

EXACT = ["sum", "prod", "max", "min", "any", "all", "argmax", "argmin", "count_nonzero"]


@pytest.mark.tiers
@pytest.mark.parametrize(("shape", "axis"), FORMS)
def test_every_form_is_exact(rng, shape, axis):
    check("sum", random_array(rng, shape, np.int32), axis=axis, dtype=np.int32)
    check("argmax", rng.integers(0, 50, shape).astype(np.float32), axis=axis)


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "int64"])
def test_wide_loads_of_every_width(rng, dtype):
    array = random_array(rng, (72, 40), dtype)
    check("max", array, axis=0)
    check("min", array.ravel()[:-3])
    check("argmin", array, axis=1)


@pytest.mark.parametrize("length", [9, 16, 17])
def test_short_rows_as_a_gpu_gets_them(rng, device, monkeypatch, length):
    monkeypatch.setattr(device._runtime, "info", replace(device._runtime.info, kind="discrete"))
    with planned_for():
        check("sum", random_array(rng, (5, length, 36), np.int32), axis=1, dtype=np.int32)
        check("argmax", rng.integers(0, 5, (length, 301)).astype(np.float32), axis=0)


@pytest.mark.parametrize("dtype", EVERY_DTYPE)
@pytest.mark.parametrize("name", EXACT)
def test_every_dtype(rng, name, dtype):
    array = random_array(rng, (6, 4), dtype)
    if dtype.kind == "f":
        array = np.round(2 * array)  # so that sums and products are exact
    array[0], array[1, 2] = 0, 0
    check(name, array, axis=1)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float16", "bool"])
def test_dtype_converts_before_adding(dtype):
    check("sum", np.float32([[100.7, 100.7, 0.5, 3], [0, 0, 0, 0]]), axis=1, dtype=dtype)


def test_any_axes_of_strided_views(rng):
    array = random_array(rng, (6, 8, 10, 12), np.int32)
    tensor = vc.asarray(array)
    for _ in range(10):
        key = tuple(slice(None, None, int(rng.choice([1, 1, 2, -1]))) for _ in range(4))
        order = tuple(map(int, rng.permutation(4)))
        axes = tuple(int(a) - 4 for a in rng.permutation(4)[: rng.integers(0, 5)])
        options = {"axis": axes, "keepdims": bool(rng.integers(2))}
        with recorded_dispatches() as dispatches:
            result = vc.sum(vc.permute_dims(tensor[key], order), **options)
        assert all("sum" in dispatch.label for dispatch in dispatches)
        assert_same(result, np.sum(array[key].transpose(order), **options))


def test_flat_argmax_counts_in_row_major_order(rng):
    array = rng.integers(0, 3, (7, 5)).astype(np.int32)
    assert_same(vc.argmax(vc.asarray(array).T, keepdims=True), np.argmax(array.T, keepdims=True))


@pytest.mark.tiers
@pytest.mark.parametrize("name", ["sum", "max", "min", "argmax", "argmin", "all"])
def test_nan_and_infinities(name):
    nan, inf = np.nan, np.inf
    rows = [[1, nan, 3, -nan], [-inf] * 4, [inf] * 4, [inf, -inf, 1, 1], [-0.0, 0, -0.0, 0]]
    with np.errstate(invalid="ignore"):
        check(name, np.float32(rows), axis=1)


@pytest.mark.parametrize("name", [*EXACT, "mean", "var", "std"])
def test_no_dimensions(name):
    check(name, np.array(2.5, np.float32))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["sum", "prod", "any", "all", "count_nonzero", "mean", "var"])
def test_no_elements(name):
    check(name, np.empty((0, 3), np.float32), axis=0)
    check(name, np.empty((0, 3), np.float32), axis=1)


@pytest.mark.parametrize("function", [vc.max, vc.min, vc.argmax, vc.argmin])
def test_extremes_need_elements(function):
    assert function(vc.zeros((0, 3)), axis=1).shape == (0,)
    with pytest.raises(ValueError, match="no elements"):
        function(vc.zeros((0, 3)), axis=0)


def test_bad_axes():
    x = vc.zeros((2, 3))
    with pytest.raises(np.exceptions.AxisError):
        vc.sum(x, axis=2)
    with pytest.raises(ValueError, match="repeated"):
        vc.mean(x, axis=(1, -1))
    with pytest.raises(TypeError):
        vc.argmax(x, axis=(0, 1))


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 2e-6), ("float16", 1e-3), ("int16", 2e-6)])
def test_statistics(rng, dtype, rtol):
    array = (1000 + 10 * rng.standard_normal((5, 300))).astype(dtype)
    exact, tensor = array.astype(np.float64), vc.asarray(array)
    for result, expected in [
        (vc.mean(tensor, axis=1), exact.mean(1)),
        (vc.var(tensor, axis=1, correction=1), exact.var(1, ddof=1)),
        (vc.std(tensor, axis=1, keepdims=True), exact.std(1, keepdims=True)),
    ]:
        assert result.dtype == (dtype if array.dtype.kind == "f" else np.float32)
        assert result.shape == expected.shape
        np.testing.assert_allclose(result.numpy(), expected, rtol=rtol)


def test_variance_without_degrees_of_freedom():
    tensor = vc.asarray(np.float32([[1, 1], [1, 2]]))
    assert_same(vc.var(tensor, axis=1, correction=3), np.float32([np.nan, np.inf]))


def test_float16_is_added_up_in_float32():
    check("mean", np.full(5000, 60_000, np.float16))
    assert_same(vc.sum(vc.asarray(np.ones(5000, np.float16))), np.float16(5000))


@pytest.mark.parametrize(("shape", "axis"), [((1 << 26,), 0), ((1 << 22, 4), 0)])
def test_long_sums_stay_accurate(shape, axis):
    tenths = vc.broadcast_to(vc.full(shape[1:], 0.1), shape)
    with planned_for(compute_units=1):
        total = vc.sum(tenths, axis=axis).numpy()
    np.testing.assert_allclose(total, float(np.float32(0.1)) * shape[0], rtol=3e-6)


def test_the_same_bits_every_time(rng):
    tensor = vc.asarray(random_array(rng, 100_000, np.float32))
    assert len({vc.sum(tensor).numpy().tobytes() for _ in range(5)}) == 1


def test_segments_of_segments(rng, monkeypatch):
    monkeypatch.setattr(reduce, "_MOST_LOADS", 2)
    with planned_for(**GUARANTEED), recorded_dispatches() as dispatches:
        check("argmax", random_array(rng, 300_000, np.int64))
    assert len(dispatches) >= 3


def test_neighbours_are_fused(rng):
    a, b = (random_array(rng, shape, np.int32) for shape in [(9, 70), (70, 12)])
    product = vc.compile(lambda a, b: vc.sum(a[:, :, None] * b, axis=1, dtype=vc.int32) + 1)
    with recorded_dispatches() as dispatches:
        result = product(vc.asarray(a), vc.asarray(b))
    assert len(dispatches) == 1
    assert_same(result, a @ b + 1)


@pytest.mark.parametrize("name", ["max", "cumulative_sum", "sort"])
def test_a_result_may_overwrite_its_input(rng, name):
    def overwrite(x):
        x[...] = getattr(vc, name)(x, axis=0)

    array = random_array(rng, (900, 3), np.int64)
    tensor = vc.asarray(array)
    vc.compile(overwrite)(tensor)
    assert_same(tensor, np.broadcast_to(getattr(np, name)(array, axis=0), array.shape))


@pytest.mark.parametrize(("shape", "axis"), [FORMS[4], FORMS[6]])
def test_guaranteed_limits(rng, shape, axis):
    with planned_for(without=["subgroups"], **GUARANTEED):
        check("argmin", random_array(rng, shape, np.uint64), axis=axis)
