import numpy as np
import pytest

import vkcompute as vc
from tests.nn.torch_reference import assert_close, channels_last, check, is_channels_last, reference
from tests.support import GUARANTEED, planned_for, random_array, recorded_dispatches


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("dtype", "image", "weight", "options"),
    [
        ("float16", (2, 3, 12, 11), (20, 3, 7, 7), {"stride": 2, "padding": 3}),
        ("float32", (2, 8, 9, 7), (5, 8, 3, 2), {"padding": "same", "dilation": (2, 3)}),
        ("float16", (2, 16, 5, 5), (40, 16, 1, 1), {}),
        ("float32", (1, 40), (17, 1, 5), {"stride": 3, "padding": "valid"}),
        ("float32", (2, 4, 4, 5, 6), (34, 2, 2, 3, 2), {"groups": 2, "padding": (0, 1, 1)}),
        ("float16", (2, 8, 7, 6), (8, 1, 3, 3), {"groups": 8, "padding": 1, "stride": 2}),
        ("float32", (1, 3, 9, 9), (6, 1, 5, 5), {"groups": 3, "padding": 2}),
        ("float32", (0, 4, 5, 5), (2, 4, 3, 3), {}),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_convolution_matches_pytorch(rng, dtype, image, weight, options):
    arrays = [random_array(rng, shape, dtype) for shape in (image, weight, weight[:1])]
    with planned_for(**GUARANTEED):
        check(f"conv{len(weight) - 2}d", *arrays, **options)


@pytest.mark.parametrize(
    ("dtype", "image", "weight", "options"),
    [
        ("float32", (2, 4, 5, 4), (4, 3, 4, 3), {"stride": 2, "padding": 1, "output_padding": 1}),
        ("float16", (1, 8, 3, 3), (8, 4, 2, 2), {"stride": 2}),
        ("float32", (4, 6), (4, 3, 3), {"stride": 3, "dilation": 2, "groups": 2, "padding": 2}),
        ("float32", (1, 4, 6, 6), (4, 2, 3, 2), {"padding": (1, 2), "dilation": (2, 1)}),
        ("float32", (1, 2, 2, 3, 2), (2, 1, 1, 3, 2), {"stride": 2, "groups": 2}),
    ],
)
def test_transposed_convolution_matches_pytorch(rng, dtype, image, weight, options):
    bias = (weight[1] * options.get("groups", 1),)
    arrays = [random_array(rng, shape, dtype) for shape in (image, weight, bias)]
    check(f"conv_transpose{len(weight) - 2}d", *arrays, **options)


@pytest.mark.parametrize(
    ("image", "weight", "options"),
    [
        ((2, 4, 5, 4), (4, 3, 4, 6), {"stride": 2, "padding": (1, 2), "output_padding": (1, 0)}),
        ((2, 4, 3, 4), (4, 4, 3, 5), {"stride": (2, 3), "padding": (1, 4), "output_padding": 1}),
        ((1, 4, 4, 5), (4, 9, 3, 6), {"stride": (1, 3), "dilation": (2, 1), "padding": (1, 7)}),
        (
            (1, 6, 2, 3, 2),
            (6, 2, 2, 3, 4),
            {"stride": (2, 3, 2), "groups": 3, "padding": (1, 0, 1)},
        ),
    ],
)
def test_undilated_strides_need_no_sum_of_overlaps(rng, image, weight, options):
    arrays = [random_array(rng, shape, "float32") for shape in (image, weight)]
    with recorded_dispatches() as dispatches:
        check(f"conv_transpose{len(weight) - 2}d", *arrays, **options)
    assert "reduce" not in [dispatch.shader.name for dispatch in dispatches]


@pytest.mark.parametrize(
    ("name", "weight", "options"),
    [
        ("conv2d", (8, 4, 3, 3), {"groups": 2}),
        ("conv2d", (8, 1, 3, 3), {"groups": 8, "stride": 2}),
        ("conv_transpose2d", (8, 2, 4, 4), {"stride": 2}),
        ("conv_transpose2d", (8, 2, 3, 3), {"stride": 2}),
    ],
)
def test_a_nan_reaches_only_the_outputs_that_read_it(rng, name, weight, options):
    x = random_array(rng, (1, 8, 9, 9), "float32")
    x[0, 5, 4, 4] = np.nan
    check(name, x, random_array(rng, weight, "float32"), **options)


@pytest.mark.tiers
def test_a_channels_last_block_is_one_dispatch_with_wide_loads(rng):
    x, weight = (random_array(rng, s, "float16") for s in [(2, 16, 9, 9), (16, 16, 3, 3)])
    block = vc.compile(lambda x, w: vc.nn.relu(vc.nn.conv2d(x, w, padding=[(2, 0), 1]) + x))
    tensors = channels_last(x), channels_last(weight)
    with recorded_dispatches() as dispatches:
        result = block(*tensors)
    sums = reference("conv2d", np.pad(x, [(0, 0), (0, 0), (2, 0), (1, 1)]), weight).numpy()
    assert_close(result, np.maximum(sums + x, 0), "float16")
    assert is_channels_last(result)
    (dispatch,) = dispatches
    steps = [step for _, hook in dispatch.shader.program.hooks for step in hook]
    loads = {s.detail[0] for s in steps if s.kind == "call" and s.detail[0].startswith("load")}
    assert loads <= {"load_64", "load_128"}


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        ((2, 3, 3, 3), {}, "takes 3 channels"),
        ((3, 2, 3, 3), {"groups": 2}, "groups must"),
        ((2, 4, 7, 3), {}, "does not fit"),
        ((2, 4, 3, 3), {"stride": 0}, "stride must be at least 1"),
        ((2, 4, 3, 3), {"stride": 2, "padding": "same"}, "needs a stride of 1"),
        ((2, 4, 3, 3), {"padding": (1, 1, 1)}, "one number or 2"),
    ],
)
def test_bad_arguments(weight, options, message):
    with pytest.raises(ValueError, match=message):
        vc.nn.conv2d(vc.zeros((1, 4, 5, 5)), vc.zeros(weight), **options)
