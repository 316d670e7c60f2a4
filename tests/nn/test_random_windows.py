"""Seeded random window arguments, against PyTorch."""

import numpy as np
import pytest

import vkcompute as vc
from tests.nn.torch_reference import channels_last, check
from tests.support import random_array


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))]
)
def test_random_windows(seed):
    rng = np.random.default_rng(seed)

    def pair(low, high):
        return tuple(rng.integers(low, high, 2, endpoint=True).tolist())

    groups, (channels, outputs), window = pair(1, 3)[0], pair(1, 5), pair(1, 4)
    outputs += 16 * (seed % 3 == 1)  # too many for the kernel of narrow groups
    x = random_array(rng, (2, groups * channels, *pair(7, 12)), "float32")
    weight = random_array(rng, (groups * outputs, channels, *window), "float32")
    transposed = random_array(rng, (groups * channels, outputs, *window), "float32")
    common = {"stride": pair(1, 3), "upload": (vc.asarray, channels_last)[seed % 2]}
    convolution = common | {"padding": pair(0, 3), "dilation": pair(1, 2), "groups": groups}
    pool = common | {"kernel_size": window, "padding": pair(0, min(window) // 2)}
    pool["ceil_mode"] = seed % 3 > 0
    check("conv2d", x, weight, **convolution)
    check("conv_transpose2d", x, transposed, **convolution)
    check("max_pool2d", x, dilation=pair(1, 2), **pool)
    check("avg_pool2d", x, count_include_pad=seed % 4 < 2, **pool)
