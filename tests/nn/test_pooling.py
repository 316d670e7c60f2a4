import numpy as np
import pytest

import vkcompute as vc
from tests.nn.torch_reference import channels_last, check, is_channels_last, reference
from tests.support import assert_same, random_array

OVERHANGING = {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}


@pytest.mark.parametrize(("dtype", "upload"), [("float32", vc.asarray), ("float16", channels_last)])
@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("max_pool1d", (2, 3, 11), {"kernel_size": 2, "dilation": 3}),
        ("max_pool2d", (2, 8, 16, 15), OVERHANGING),
        ("max_pool3d", (1, 2, 4, 5, 6), {"kernel_size": (2, 1, 3)}),
        ("max_pool2d", (2, 8, 12, 11), OVERHANGING | {"kernel_size": 4}),
        ("max_pool2d", (2, 8, 12, 11), OVERHANGING | {"kernel_size": (3, 6), "dilation": (2, 1)}),
        ("avg_pool3d", (1, 4, 7, 8, 6), OVERHANGING | {"count_include_pad": False}),
        ("avg_pool1d", (2, 3, 8), OVERHANGING),
        ("avg_pool2d", (2, 4, 8, 7), OVERHANGING | {"count_include_pad": False}),
        ("avg_pool3d", (1, 2, 4, 5, 6), {"kernel_size": 2, "divisor_override": 3}),
        ("adaptive_avg_pool1d", (2, 3, 4), {"output_size": 7}),
        ("adaptive_avg_pool2d", (2, 8, 7, 7), {"output_size": 1}),
        ("adaptive_avg_pool2d", (2, 4, 10, 7), {"output_size": (3, None)}),
    ],
)
def test_matches_pytorch(rng, name, shape, options, dtype, upload):
    result = check(name, random_array(rng, shape, dtype), upload=upload, **options)
    assert upload is not channels_last or is_channels_last(result)


@pytest.mark.parametrize("size", [3, 5])
def test_indices_with_ties_nan_and_infinity(rng, size):
    options = OVERHANGING | {"kernel_size": size, "return_indices": True}
    x = rng.choice([-np.inf, -np.inf, 0, 1, np.nan], (3, 8, 9), p=[0.4, 0.4, 0.05, 0.1, 0.05])
    results = vc.nn.max_pool2d(vc.asarray(x), **options)
    values, indices = reference("max_pool2d", x, **options)
    assert_same(results[0], values.float().numpy())
    assert_same(results[1], indices.numpy())


def test_bad_arguments():
    x = vc.zeros((1, 2, 4, 4))
    with pytest.raises(ValueError, match="at most half"):
        vc.nn.max_pool2d(x, 2, padding=2)
    with pytest.raises(ValueError, match="does not fit"):
        vc.nn.avg_pool2d(x, 5)
    with pytest.raises(ValueError, match="3 dimensions"):
        vc.nn.max_pool1d(x, 2)
    with pytest.raises(TypeError, match="stride must be whole numbers"):
        vc.nn.max_pool2d(x, 2, 1.5)
    with pytest.raises(ValueError, match=r"limited to 2\*\*27"):
        vc.nn.adaptive_avg_pool2d(x, (1, 2**27 + 1))


@pytest.mark.parametrize("stride", [None, [], np.int64(2)])
def test_ways_to_give_a_stride(stride):
    assert vc.nn.max_pool1d(vc.zeros((1, 6)), 2, stride).shape == (1, 3)
