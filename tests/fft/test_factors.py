"""Every length that the kernel is given makes a group that fits the device."""

import math

import pytest

from tests.recorded_devices import RECORDED
from vkcompute._hooks.work import Work
from vkcompute._kernels.fourier.factors import is_smooth
from vkcompute._kernels.fourier.groups import choose_group, most_points
from vkcompute._runtime.info import DeviceInfo

pytestmark = pytest.mark.host


DEVICES = {"guaranteed limits": DeviceInfo(0, "least", "integrated"), **RECORDED}


@pytest.mark.parametrize("name", ["guaranteed limits", "skylake", "polaris", "adreno-740"])
@pytest.mark.parametrize("is_across", [False, True])
def test_groups_fit(name, is_across):
    work, limits = Work(DEVICES[name], "fft", None, (), (), None, None), DEVICES[name].limits
    for length in filter(is_smooth, range(2, most_points(work) + 1)):
        constants = choose_group(work, length, is_across).constants
        assert math.prod(constants[f"RADIX_{stage}"] for stage in range(5)) == length
        assert constants["THREADS"] <= limits.threads
        assert constants["ROWS"] * constants["ROW_STRIDE"] * 8 <= limits.shared_memory_bytes
        assert constants["HELD"] <= 48  # three of the largest butterflies


@pytest.mark.parametrize("is_across", [False, True])
def test_shared_memory_holds_more_than_a_wave_for_each_simd_of_gcn(is_across):
    """A compute unit has four SIMDs, and as much shared memory as one group may take."""
    work = Work(RECORDED["polaris"], "fft", None, (), (), None, None)
    for length in filter(is_smooth, range(2, most_points(work) + 1)):
        group = choose_group(work, length, is_across)
        groups = work.info.limits.shared_memory_bytes // (group.rows * group.row_stride * 8)
        assert groups * math.ceil(group.rows * group.team / 64) > 4, length
