"""The products of bytes against NumPy in int64."""

import itertools
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

import vkcompute as vc
from tests.programs.test_surroundings import in_garbage
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches
from vkcompute._array.byte_products import byte_product
from vkcompute._kernels.matmul import bytes as planner
from vkcompute._kernels.matmul import tiled, tiles
from vkcompute._runtime.vendors import compute_units
from vkcompute._tracing.calls import traced

from .test_choices import DEVICES
from .test_matmul import stored

multiply = traced(byte_product)


def check(rng, sizes, dtypes=("uint8", "int8"), zero_points=(3, -7), transposed=(False, True)):
    """Returns the names of the kernels that ran."""
    *batch, m, k, n = sizes
    a, b = (
        random_array(rng, (*batch, m, k), dtypes[0]),
        random_array(rng, (*batch, k, n), dtypes[1]),
    )
    operands = stored(a, transposed[0]), stored(b, transposed[1])
    with recorded_dispatches() as dispatches:
        result = multiply(*operands, *zero_points)
    exact = (a.astype(np.int64) - zero_points[0]) @ (b.astype(np.int64) - zero_points[1])
    assert_same(result, exact.astype(np.int32))
    return [dispatch.shader.name for dispatch in dispatches]


@pytest.fixture
def kernel(device):
    info = device._runtime.info
    has_units = "cooperative_matrix" in info.features and info.limits.int8_matrix_shapes
    return "matmul_matrix_bytes" if has_units else "matmul_bytes"


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("sizes", "dtypes", "zero_points", "transposed"),
    [
        ((31, 7, 33), ("uint8", "uint8"), (0, 255), (False, False)),
        ((33, 36, 31), ("int8", "uint8"), (-128, 128), (False, True)),
        ((32, 128, 40), ("int8", "int8"), (0, 0), (False, True)),
        ((65, 48, 64), ("uint8", "int8"), (128, 127), (False, True)),
        pytest.param(
            (2, 3, 9, 131, 12), ("uint8", "int8"), (9, 0), (True, False), marks=pytest.mark.slow
        ),
    ],
)
def test_sizes_types_and_layouts(rng, kernel, sizes, dtypes, zero_points, transposed):
    assert check(rng, sizes, dtypes, zero_points, transposed) == [kernel]


@pytest.mark.tiers
@pytest.mark.parametrize("sizes", [(2, 37, 48, 70), (2, 1, 50, 7), (2, 6, 50, 1)])
def test_zero_points_of_rows_and_columns(rng, sizes):
    batch, m, _, n = sizes
    zero_points = random_array(rng, (batch, m, 1), "uint8"), random_array(rng, (n,), "int8")
    assert len(check(rng, sizes, zero_points=zero_points)) == 1


@pytest.mark.tiers
@pytest.mark.slow
def test_every_tile_of_this_device(rng, device):
    """A software driver has one or two; a GPU has many."""
    for choice in tiles.usable_byte_tiles(device._runtime.info):
        tile, element_bytes = choice[0], 2 if choice[2] else 4
        chooser = mock.Mock(return_value=tiles.Choice(tile, choice[1], 0, choice[2]))
        with (
            mock.patch.object(tiles, "_byte_chooser", return_value=(chooser, element_bytes)),
            planned_for(),
        ):
            check(rng, (tile.rows + 8, 3 * tile.depth * element_bytes - 16, 2 * tile.columns - 8))


@pytest.mark.tiers
def test_the_unrolled_code_that_a_gpu_gets(rng):
    with mock.patch.object(tiled, "_unrolls", return_value=True), planned_for():
        check(rng, (40, 32, 40))


@pytest.mark.tiers
@pytest.mark.parametrize("without", [["cooperative_matrix"], ["cooperative_matrix", "packed_dot"]])
def test_the_lower_tiers(rng, without):
    with planned_for(without=without):
        assert check(rng, (70, 144, 36)) == ["matmul_bytes"]


@pytest.mark.tiers
def test_operands_that_are_copied_first(rng, kernel):
    with (
        mock.patch.object(planner, "_TRANSPOSE_FROM_FLOPS", 0),
        mock.patch.object(tiled, "repays_repacking", return_value=True),
        planned_for(),
    ):
        assert check(rng, (2, 35, 45, 21), transposed=(False, False)) == ["map", "map", kernel]


@pytest.mark.tiers
def test_long_sums_wrap_as_int32_does():
    depth = 2 * planner.MOST_TERMS + 16
    a, b = np.full((2, depth), 255, np.uint8), np.full((2, depth), -128, np.int8)
    a[1, ::3] = 1
    exact = a.astype(np.int64) @ (b.T.astype(np.int64) - 127)
    assert_same(multiply(a, vc.asarray(b).T, 0, 127), exact.astype(np.int32))


@pytest.mark.tiers
@pytest.mark.parametrize("depth", [19, 48])
def test_bytes_around_the_operands_are_not_summed(rng, depth):
    a, b = random_array(rng, (35, depth), "uint8"), random_array(rng, (39, depth), "int8")
    exact = (a.astype(np.int32) - 3) @ (b.T.astype(np.int32) + 7)
    assert_same(multiply(in_garbage(a), in_garbage(b).T, 3, -7), exact)


def test_one_matrix_with_zero_points_for_each_batch(rng):
    a, b = random_array(rng, (2, 37, 48), "uint8"), random_array(rng, (48, 70), "int8")
    zero_points = random_array(rng, (2, 1, 70), "int8")
    assert_same(multiply(a, b, 0, zero_points), a @ (b.astype(np.int32) - zero_points))


def test_a_large_matmul_of_bytes_uses_the_tiles_and_wraps(rng, kernel):
    a, b = (random_array(rng, (128, 64), "uint8") for _ in range(2))
    with recorded_dispatches() as dispatches:
        assert_same(vc.asarray(a) @ vc.asarray(b).T, a @ b.T)
    assert [dispatch.shader.name for dispatch in dispatches] == [kernel]


def test_empty_products(rng):
    for sizes in [(3, 0, 4), (0, 5, 4), (3, 5, 0)]:
        check(rng, sizes)


def test_on_the_least_device(rng):
    zero_points = random_array(rng, (37, 1), "uint8"), random_array(rng, (70,), "int8")
    with planned_for(**GUARANTEED):
        check(rng, (37, 48, 70), zero_points=zero_points)


def test_a_result_larger_than_a_binding(rng, device):
    if device.runtime == "kompute":
        pytest.skip("Kompute binds tensors whole")
    with planned_for(binding_bytes=1 << 15):
        assert len(check(rng, (300, 32, 40))) > 1


@pytest.mark.host
@pytest.mark.parametrize("name", DEVICES)
@pytest.mark.parametrize("shapes", [(), ((16, 16, 32), (16, 8, 32)), ((16, 16, 16),)])
def test_every_choice_fits_the_device(name, shapes):
    info = DEVICES[name]
    limits = replace(info.limits, int8_matrix_shapes=shapes)
    info = replace(info, limits=limits, features=info.features | {"native_int8", "packed_dot"})
    for sizes in itertools.product([1, 512], [2, 4096], [2, 4097], [1, 923, planner.MOST_TERMS]):
        choice = tiles.choose_for_bytes(info, compute_units(info), sizes)
        assert bool(choice.matrix_shape) == bool(shapes and "cooperative_matrix" in info.features)
        assert choice.threads <= limits.threads
        assert choice.split_depth * choice.element_bytes >= sizes[3]
        lines = choice.tile.rows + choice.tile.columns
        assert lines * (choice.tile.depth * choice.element_bytes + 8) <= limits.shared_memory_bytes
