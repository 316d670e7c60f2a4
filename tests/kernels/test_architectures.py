"""The tiles and code that other vendors' GPUs get, run on this device against float64."""

from contextlib import contextmanager

import numpy as np
import pytest

import vkcompute as vc
from tests.nn import torch_reference
from tests.support import planned_for, random_array, recorded_dispatches
from vkcompute._kernels.matmul import tiled, tiles

from . import test_byte_products
from .test_matmul import multiply, only

slow = pytest.mark.slow


@contextmanager
def as_on(architecture, compute_units=1):
    """Gives the device's record."""
    with planned_for(kind="discrete", architecture=architecture, compute_units=compute_units):
        yield vc.default_device()._runtime.info


def constants_of(dispatch, *names):
    shader = dispatch.shader
    return tuple(shader.constants[shader.variant.constants[name]] for name in names)


@pytest.mark.parametrize(
    ("architecture", "count"),
    [
        ("intel-xe", 1),
        pytest.param("intel-xe", None, marks=slow),
        pytest.param("apple", 1, marks=slow),
        pytest.param("mali", None, marks=slow),
    ],
)
def test_register_tiles(rng, architecture, count):
    with as_on(architecture) as info:
        for number, choice in enumerate(tiles.usable_tiles(info, False, (True, True))[:count]):
            tile = choice[0]
            with only(choice):
                sizes = (tile.rows + 1, 3 * tile.depth - 1, 2 * tile.columns - 4)
                multiply(rng, sizes, "float32", transposed=(number // 2 % 2, number % 2))


@slow
@pytest.mark.parametrize("architecture", ["intel-xe", "mali"])
def test_the_largest_tile_for_bytes(rng, architecture):
    with as_on(architecture), planned_for(without=["cooperative_matrix"]):
        assert test_byte_products.check(rng, (120, 144, 124)) == ["matmul_bytes"]


@pytest.mark.tiers
def test_narrow_matrix_units(rng, monkeypatch):
    monkeypatch.setattr(tiled, "_unrolls", lambda work: False)  # which compiles far sooner
    with as_on("intel-xe2") as info:
        if "cooperative_matrix" not in info.features or info.limits.subgroup_size > 16:
            pytest.skip("the device has no cooperative matrices for subgroups this narrow")
        with only(tiles.usable_tiles(info, True, (True, False))[0]):
            assert multiply(rng, (136, 88, 248), "float16") == ["matmul_matrix"]
        assert test_byte_products.check(rng, (120, 144, 124)) == ["matmul_matrix_bytes"]
        for size in (40, 72):
            arrays = [random_array(rng, (1, n, size), "float16") for n in (140, 45, 45)]
            assert attend(*arrays, is_causal=True).shader.name == "attention_matrix"


@slow
def test_ragged_halves_in_words_get_smaller_blocks(rng):
    lacking = ["narrow_storage", "cooperative_matrix"]
    with as_on("amd-gcn"), planned_for(without=lacking), recorded_dispatches() as dispatches:
        multiply(rng, (125, 32, 127), "float16")
    assert constants_of(dispatches[0], "BLOCKS_DOWN", "BLOCKS_ACROSS") == (2, 1)


def attend(*arrays, **options):
    """Check it, and return its first dispatch."""
    with recorded_dispatches() as dispatches:
        torch_reference.check("scaled_dot_product_attention", *arrays, **options)
    return dispatches[0]


@pytest.mark.parametrize(
    ("architecture", "queries", "size", "group"),
    [
        ("amd-gcn", 70, 84, (256, 2)),
        ("intel-xe", 70, 44, (128, 4)),
        pytest.param("amd-gcn", 9, 61, (128, 1), marks=slow),
        pytest.param("amd-gcn", 20, 128, (256, 1), marks=slow),
        pytest.param("amd-rdna", 70, 96, (128, 4), marks=slow),
        pytest.param("intel-xe", 70, 80, (256, 2), marks=slow),
        pytest.param("intel-xe", 20, 128, (128, 2), marks=slow),
        pytest.param("intel-xe", 70, 63, (256, 2), marks=slow),
        pytest.param("adreno", 20, 136, (128, 2), marks=slow),
        pytest.param("mali", 70, 64, (256, 1), marks=slow),
    ],
)
def test_attention(rng, architecture, queries, size, group):
    """The group is its threads, and the queries for each."""
    arrays = [random_array(rng, (2, n, size), "float32") for n in (queries, 75, 75)]
    mask = np.where(rng.random((queries, 75)) < 0.8, np.float32(0.5), np.float32("-inf"))
    with as_on(architecture), planned_for(shared_memory_bytes=32768):
        assert constants_of(attend(*arrays, mask), "THREADS", "ROWS") == group


def test_a_convolution_takes_the_pixels_that_its_registers_hold(rng):
    arrays = [random_array(rng, shape, "float32") for shape in [(2, 8, 20, 23), (8, 1, 3, 3)]]
    with as_on("intel-xe"), recorded_dispatches() as dispatches:
        torch_reference.check(
            "conv2d", *arrays, upload=torch_reference.channels_last, groups=8, padding=1
        )
    (kernel,) = (dispatch for dispatch in dispatches if dispatch.shader.name == "narrow_groups")
    assert constants_of(kernel, "PIXELS") == (6,)
