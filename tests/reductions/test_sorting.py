import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.reductions.cases import EVERY_DTYPE
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches
from vkcompute import nn
from vkcompute._kernels.sorting import sort

TILE = sort._THREADS * sort._SOFTWARE_ITEMS
SPECIAL = [np.nan, 0.0, -np.inf, -0.0, 1e-45, np.inf, -np.nan, -1e-45, 0.0, -1, np.nan, 3e38]


def stable_order(array, axis=-1, descending=False):
    if not descending:
        return np.argsort(array, axis, stable=True)
    backwards = np.argsort(np.flip(array, axis), axis, stable=True)
    return np.flip(array.shape[axis] - 1 - backwards, axis)


def check_argsort(array, **options):
    assert_same(vc.argsort(vc.asarray(array), **options), stable_order(array, **options))


def check_sort(array, axis=-1, descending=False):
    """Bit for bit, so that the order of zeros and of NaNs counts."""
    result = vc.sort(vc.asarray(array), axis=axis, descending=descending)
    expected = np.take_along_axis(array, stable_order(array, axis, descending), axis)
    assert_same(result, expected)
    assert result.numpy().tobytes() == expected.tobytes()


@pytest.mark.tiers
@pytest.mark.parametrize(
    "shape", [(700, 1), (300, 4), (9, 192), (9, 193), (2, TILE), (2, TILE + 1), (3, 5 * TILE - 7)]
)
def test_every_length_is_stable(rng, shape):
    check_argsort(rng.integers(-20, 20, shape).astype(np.float32))


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["float16", "int64"])
def test_long_rows_of_other_widths(rng, dtype):
    check_sort(rng.choice(random_array(rng, 3000, dtype), 20_000), descending=True)


@pytest.mark.parametrize(
    "array",
    [np.arange(30_000), np.arange(30_000)[::-1], np.full(30_000, 2**32 - 1)],
    ids=["sorted", "reversed", "largest key"],
)
def test_lopsided_merges(array):
    check_argsort(array.astype(np.uint32))


@pytest.mark.parametrize("dtype", EVERY_DTYPE)
def test_every_dtype(rng, dtype):
    array = rng.choice(random_array(rng, 8, dtype), (3, 12))
    if dtype.itemsize == 8:
        array[0] >>= 40
    check_sort(array)
    check_argsort(array, descending=True)


@pytest.mark.tiers
@pytest.mark.parametrize("descending", [False, True])
def test_nan_is_largest_and_zeros_are_equal(descending):
    check_sort(np.float32(SPECIAL), descending=descending)


@pytest.mark.parametrize("axis", [0, -2])
def test_any_axis_of_a_view(rng, axis):
    array = random_array(rng, (5, 12, 7), np.int32)
    assert_same(vc.sort(vc.asarray(array)[::-1, ::2], axis=axis), np.sort(array[::-1, ::2], axis))


def test_few_elements():
    for shape in [(0,), (0, 3), (3, 0)]:
        check_sort(np.zeros(shape, np.float32))
        check_argsort(np.zeros(shape, np.float32))
    assert_same(vc.argsort(vc.zeros(())), np.argsort(np.zeros(())))
    with pytest.raises(np.exceptions.AxisError):
        vc.sort(vc.zeros(()))


@pytest.mark.parametrize(
    ("dtype", "limits"), [("uint64", GUARANTEED), pytest.param("int8", {}, marks=pytest.mark.slow)]
)
def test_the_tiles_of_a_gpu(rng, monkeypatch, dtype, limits):
    monkeypatch.setattr(sort, "_SOFTWARE_ITEMS", sort._ITEMS)
    with planned_for(**limits):
        check_argsort(random_array(rng, (2, 7000), dtype))


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("dtype", "columns", "device"),
    [
        ("float32", 4096, {}),
        ("float32", 4097, {"kind": "discrete"}),
        ("int64", 5000, GUARANTEED),
    ],
)
def test_by_radix(rng, monkeypatch, dtype, columns, device):
    monkeypatch.setattr(sort, "_MERGES_FOR_A_RADIX_PASS", 0)
    array = rng.choice(random_array(rng, 900, dtype), (3, columns))
    array[1] = array.max()
    if dtype == "float32":
        array[2, -len(SPECIAL) :] = SPECIAL
    with planned_for(**device), recorded_dispatches() as dispatches:
        check_argsort(array)
    assert {dispatch.shader.name[:5] for dispatch in dispatches} == {"radix"}


@pytest.mark.parametrize("columns", [64 * TILE, 64 * TILE + 1])
def test_both_sides_of_the_length_for_radix(rng, columns):
    array = rng.integers(-5000, 5000, columns).astype(np.float32)
    check_sort(array, descending=True)
    assert_same(nn.topk(array, 2 * TILE).indices, stable_order(array, 0, True)[: 2 * TILE])


def test_short_rows_take_one_dispatch(rng):
    array = random_array(rng, (4, 100), np.float32)
    with recorded_dispatches() as dispatches:
        result = vc.compile(lambda x: vc.sort(x) * 2)(vc.asarray(array))
    assert len(dispatches) == 1
    assert_same(result, np.sort(array) * 2)


@pytest.mark.slow
def test_millions(rng):
    check_sort(random_array(rng, 3_000_001, np.float32))


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize(("k", "axis"), [(0, 0), (1, 0), (1, 1), (4, -1), (6, 0)])
def test_topk(rng, k, axis, largest):
    array = rng.integers(0, 6, (6, 40)).astype(np.float32)
    array[2, 3] = np.nan
    result = nn.topk(vc.asarray(array), k, axis, largest)
    assert_same(result.values, torch.topk(torch.tensor(array), k, axis, largest).values.numpy())
    assert_same(result.indices, stable_order(array, axis, largest).take(range(k), axis))


@pytest.mark.parametrize("k", [5, TILE // 4, TILE // 4 + 1, TILE + 1])
@pytest.mark.parametrize("columns", [6 * TILE, 5 * TILE + 3])
def test_topk_of_long_rows(rng, columns, k):
    array = rng.integers(0, 300, (2, columns)).astype(np.float32)
    array[0, -1] = 300
    values, indices = nn.topk(vc.asarray(array), k)
    assert_same(indices, stable_order(array, descending=True)[:, :k])
    assert_same(values, -np.sort(-array)[:, :k])


def test_topk_of_no_dimensions():
    values, indices = nn.topk(vc.full((), 2.0), 1)
    assert_same(values, np.float32(2))
    assert_same(indices, np.int64(0))


@pytest.mark.parametrize("k", [-1, 4])
def test_topk_refuses(k):
    with pytest.raises(ValueError, match="k must be from 0 to 3"):
        nn.topk(vc.zeros(3), k)
