"""Padding, resampling and embedding."""

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.nn.torch_reference import channels_last, check, is_channels_last
from tests.support import assert_same, random_array


@pytest.mark.parametrize("amounts", [(2, 3, 1, 0), (-1, 3, 2, -2)])
@pytest.mark.parametrize(
    "options",
    [{}, {"value": -2.5}, {"mode": "reflect"}, {"mode": "replicate"}, {"mode": "circular"}],
)
def test_pad_matches_pytorch(rng, amounts, options):
    x = random_array(rng, (2, 8, 9, 10), "float16")
    assert is_channels_last(check("pad", x, upload=channels_last, pad=amounts, **options))


def test_pad_keeps_every_bit_of_an_integer(rng):
    x = random_array(rng, (5,), "int64")
    assert_same(vc.nn.pad(x, (1, 2), value=2**60 + 1), np.pad(x, (1, 2), constant_values=2**60 + 1))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("options", [{"size": (23, 5)}, {"scale_factor": (1.7, 2)}])
def test_nearest_picks_the_elements_that_pytorch_does(rng, mode, options):
    x = random_array(rng, (2, 3, 14, 9), "float32")
    expected = torch.nn.functional.interpolate(torch.tensor(x), mode=mode, **options)
    assert_same(vc.nn.interpolate(x, mode=mode, **options), expected.numpy())


@pytest.mark.parametrize(
    ("dtype", "shape", "options"),
    [
        ("float32", (2, 3, 9), {"mode": "linear", "scale_factor": 0.6}),
        ("float16", (2, 8, 5, 7), {"mode": "bilinear", "scale_factor": 2}),
        ("float32", (1, 4, 5, 7), {"mode": "bilinear", "size": (13, 1), "align_corners": True}),
        ("float32", (1, 2, 3, 4, 5), {"mode": "trilinear", "size": (4, 4, 3)}),
    ],
)
def test_linear_interpolation_matches_pytorch(rng, dtype, shape, options):
    x = random_array(rng, shape, dtype)
    assert is_channels_last(check("interpolate", x, upload=channels_last, **options))


@pytest.mark.parametrize(
    ("mode", "antialias"),
    [("bicubic", False), ("bicubic", True), ("bilinear", True), ("area", False)],
)
@pytest.mark.parametrize(
    "options",
    [
        {"size": (4, 23)},
        {"scale_factor": (0.6, 1.05)},
        {"size": (45, 2), "align_corners": True},
        {"size": (7, 4), "align_corners": True},
    ],
)
def test_other_filters_match_pytorch(rng, mode, antialias, options):
    x = random_array(rng, (2, 4, 37, 9), "float32")
    options = options | {"mode": mode, "antialias": antialias}
    if mode == "area":
        options.pop("align_corners", None)
    assert is_channels_last(check("interpolate", x, upload=channels_last, **options))


def test_embedding(rng):
    table, indices = random_array(rng, (11, 8), "float16"), rng.integers(0, 11, (3, 5))
    assert_same(vc.nn.embedding(indices, table), table[indices])
    with pytest.raises(IndexError):
        vc.nn.embedding(vc.asarray(indices + 11), table).numpy()


def test_bad_arguments():
    x = vc.zeros((1, 2, 4))
    with pytest.raises(ValueError, match="more than the 3"):
        vc.nn.pad(x, (4, 0), mode="reflect")
    with pytest.raises(ValueError, match="crops more"):
        vc.nn.pad(x, (-3, -2))
    with pytest.raises(ValueError, match="either size or scale_factor"):
        vc.nn.interpolate(x)
    with pytest.raises(ValueError, match="takes 4 dimensions"):
        vc.nn.interpolate(x, 3, mode="bilinear")


def test_options_that_are_refused():
    x = vc.zeros((1, 2, 4, 4))
    assert vc.nn.interpolate(x, size=3, antialias=False).shape == (1, 2, 3, 3)
    with pytest.raises(ValueError, match="antialias"):
        vc.nn.interpolate(x, size=3, mode="area", antialias=True)
    with pytest.raises(ValueError, match=r"limited to 2\*\*27"):
        vc.nn.interpolate(x, size=(1, 2**27 + 1))
    with pytest.raises(TypeError, match="size must be a number or a tuple, not a tensor"):
        vc.nn.interpolate(x, size=np.array([3, 3]))
