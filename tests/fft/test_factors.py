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
