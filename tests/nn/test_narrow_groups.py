"""The kernel for convolutions with few channels in a group, against PyTorch."""

import pytest

from tests.nn.torch_reference import channels_last, check
from tests.support import planned_for, random_array, recorded_dispatches
from vkcompute._kernels.convolution import narrow_groups


@pytest.fixture
def as_if_large(monkeypatch):
    """Each thread takes as many pixels as it would in a large convolution on a GPU."""
    monkeypatch.setattr(narrow_groups, "_THREADS_PER_UNIT", 1)
    monkeypatch.setattr(narrow_groups, "_MOST_SOFTWARE_PIXELS", narrow_groups.MOST_PIXELS)
    with planned_for(compute_units=1):
        yield


def convolve(rng, image, weight, dtype="float32", **options):
    """Check it, and return how many dispatches of the kernel it took."""
    arrays = [random_array(rng, shape, dtype) for shape in (image, weight, weight[:1])]
    groups = image[1] // weight[1]
    with recorded_dispatches() as dispatches:
        check(f"conv{len(weight) - 2}d", *arrays, upload=channels_last, groups=groups, **options)
    return sum(dispatch.shader.name == "narrow_groups" for dispatch in dispatches)


@pytest.mark.tiers
@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize(
    ("dtype", "image", "weight", "options"),
    [
        ("float16", (2, 8, 5, 23), (8, 1, 3, 3), {"padding": 1}),
        ("float32", (2, 6, 9, 33), (6, 1, 2, 7), {"stride": 2, "padding": (0, 3)}),
        ("float32", (3, 4, 41), (4, 1, 8), {"padding": 5}),
        ("float32", (1, 3, 6, 29), (6, 1, 3, 3), {"stride": (1, 3), "dilation": 2}),
        ("float16", (2, 24, 4, 17), (12, 8, 3, 3), {"padding": 1}),
        ("float32", (1, 12, 3, 4, 9), (6, 6, 2, 3, 2), {"padding": (1, 0, 1)}),
        ("float32", (2, 3, 8, 1), (16, 3, 3, 1), {}),
    ],
)
def test_threads_with_several_pixels(rng, dtype, image, weight, options):
    assert convolve(rng, image, weight, dtype, **options) == 1


@pytest.mark.parametrize(
    ("image", "weight", "is_narrow"),
    [
        ((1, 10, 6), (32, 5, 3), True),
        ((1, 10, 6), (34, 5, 3), False),
        ((1, 4, 6), (2, 4, 3), True),
        ((1, 5, 6), (2, 5, 3), False),
        ((1, 2, 1030), (2, 1, 1024), True),
        ((1, 2, 1030), (2, 1, 1025), False),
    ],
)
def test_both_sides_of_each_threshold(rng, image, weight, is_narrow):
    assert convolve(rng, image, weight) == is_narrow


@pytest.mark.usefixtures("on_direct", "as_if_large")
def test_a_result_over_the_binding_limit_is_cut_inside_lines(rng):
    with planned_for(binding_bytes=4096):
        assert convolve(rng, (1, 2, 3, 101), (32, 1, 3, 3), padding=1) > 3
