"""Kernel choice for devices that are not here. Planning needs no device."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from tests.recorded_devices import RECORDED
from vkcompute._kernels.matmul import tiles
from vkcompute._runtime.info import DeviceInfo, Limits
from vkcompute._runtime.vendors import compute_units

pytestmark = pytest.mark.host

MATRIX = frozenset({"cooperative_matrix"})
H100 = DeviceInfo(
    0,
    "H100",
    "discrete",
    compute_units=132,
    limits=Limits(
        shared_memory_bytes=49152, threads=1024, subgroup_size=32, matrix_shapes=((16, 16, 16),)
    ),
    features=MATRIX,
    architecture="nvidia",
)


DEVICES = {
    "H100": H100,
    "16 KiB with matrix units": replace(
        H100, limits=replace(H100.limits, shared_memory_bytes=16384)
    ),
    "guaranteed limits": DeviceInfo(0, "least", "integrated", compute_units=4),
} | RECORDED


def choose(info, sizes, is_half):
    return tiles.choose(info, compute_units(info), sizes, is_half, along_k=(True, True))


@pytest.mark.parametrize("name", DEVICES)
@pytest.mark.parametrize("is_half", [False, True])
def test_every_choice_fits_the_device(name, is_half):
    info = DEVICES[name]
    for sizes in itertools.product([1, 512], [2, 429, 4096], [2, 4097], [1, 64, 923, 1 << 20]):
        tile, threads, split_depth, matrix_shape = choose(info, sizes, is_half)
        assert threads <= info.limits.threads
        assert split_depth % tile.depth == 0 and split_depth <= 1 << 15
        assert (matrix_shape is not None) == (is_half and info.features >= MATRIX)
        bytes_each = 2 if matrix_shape else 4
        assert (
            bytes_each * tile.depth * (tile.rows + tile.columns) < info.limits.shared_memory_bytes
        )


@pytest.mark.parametrize("is_half", [False, True])
def test_an_h100_is_kept_busy(is_half):
    large = choose(H100, (1, 4096, 4096, 4096), is_half)
    assert (large.tile.rows, large.tile.columns, large.split_depth) == (128, 128, 4096)
    for sizes in [(1, 1024, 1024, 1024), (1, 64, 64, 65536), (1, 429, 871, 923)]:
        tile, _, split_depth, _ = choose(H100, sizes, is_half)
        groups = np.ceil(np.divide(sizes[1:], (tile.rows, tile.columns, split_depth))).prod()
        assert groups >= H100.compute_units / 2
