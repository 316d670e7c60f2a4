import numpy as np
import pytest
import torch
import torch.nn.functional as F

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches
from vkcompute import nn
from vkcompute._kernels.normalization.normalize import LONGEST_ROW

TOLERANCES = {"float32": 5e-6, "float16": 1e-3}


def check(name, *arguments, **options):
    """Against PyTorch in float64."""

    def converted(convert):
        return [convert(a) if isinstance(a, np.ndarray) else a for a in arguments]

    result = getattr(nn, name)(*converted(vc.asarray), **options)
    options = {"dim" if key == "axis" else key: value for key, value in options.items()}
    expected = getattr(F, name)(*converted(lambda a: torch.tensor(a).double()), **options)
    assert (result.dtype, result.shape) == (arguments[0].dtype, expected.shape)
    tolerance = TOLERANCES[result.dtype.name]
    np.testing.assert_allclose(result.numpy(), expected, rtol=tolerance, atol=tolerance)


def arrays(rng, dtype, *shapes):
    return [random_array(rng, shape, dtype) for shape in shapes]


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("columns", "dtype"),
    [
        (1, "float32"),
        (7, "float16"),
        (100, "float32"),
        (768, "float16"),
        (1025, "float32"),
        (LONGEST_ROW, "float32"),
        (LONGEST_ROW + 1, "float16"),
    ],
)
def test_layer_and_rms_norm(rng, columns, dtype):
    x, weight, bias = arrays(rng, dtype, (5, columns), columns, columns)
    check("layer_norm", x + 1, (columns,), weight, bias)
    check("rms_norm", x, (columns,), weight, eps=1e-6)


def test_one_dispatch_for_several_axes_of_a_view(rng):
    x, weight, bias = arrays(rng, "float32", (6, 4, 300), (4, 6), (4, 6))
    with recorded_dispatches() as dispatches:
        result = nn.layer_norm(vc.asarray(x).T, (4, 6), vc.asarray(weight), vc.asarray(bias))
    assert len(dispatches) == 1
    expected = F.layer_norm(torch.tensor(x.T), (4, 6), torch.tensor(weight), torch.tensor(bias))
    np.testing.assert_allclose(result.numpy(), expected, atol=5e-6)


@pytest.mark.parametrize("columns", [100, LONGEST_ROW + 4])
def test_a_large_mean_costs_no_accuracy(rng, columns):
    x = np.float32([rng.standard_normal(columns) + 1e5, np.full(columns, 123456.7)])
    check("layer_norm", x, (columns,))


def test_nan_and_infinity_stay_in_their_rows(rng):
    x = random_array(rng, (3, 100), np.float32)
    x[0, 3], x[1, 99] = np.nan, np.inf
    check("layer_norm", x, (100,))
    check("rms_norm", x, (100,), eps=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_default_epsilon_of_rms_norm(rng, dtype):
    x = random_array(rng, (2, 7), dtype) / 1000
    expected = F.rms_norm(torch.tensor(x), (7,))
    np.testing.assert_allclose(nn.rms_norm(x, 7).numpy(), expected, rtol=2 * TOLERANCES[dtype])


def test_the_longest_row_in_a_smaller_team(rng):
    x, weight, bias = arrays(rng, "float32", (2, LONGEST_ROW), LONGEST_ROW, LONGEST_ROW)
    with planned_for(kind="discrete", architecture="apple"), recorded_dispatches() as dispatches:
        check("layer_norm", x, (LONGEST_ROW,), weight, bias)
    assert dispatches[0].shader.constants[0] <= 512


def test_guaranteed_limits(rng):
    x, weight, bias = arrays(rng, "float32", (2, 5000), 5000, 5000)
    with planned_for(without=["subgroups"], **GUARANTEED):
        check("layer_norm", x, (5000,), weight, bias)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((2, 6, 5, 4), "float16"), ((2, 6, 130, 130), "float32")]
)
def test_channel_norms(rng, shape, dtype):
    x, weight, bias, mean, spread = arrays(rng, dtype, shape, 6, 6, 6, 6)
    check("group_norm", x, 3, weight, bias)
    check("instance_norm", x, None, None, weight, bias)
    check("instance_norm", x, mean, abs(spread) + 1, use_input_stats=False)
    check("batch_norm", x, mean, abs(spread) + 1, weight, bias, eps=1e-3)


@pytest.mark.parametrize(("p", "axis"), [(2, 1), (1, 0), (0, 1), (3.5, (0, 1)), (np.inf, -1)])
def test_normalize(rng, p, axis):
    x = random_array(rng, (4, 9), np.float32)
    x[1] = 0
    check("normalize", x, p=p, axis=axis)


def test_normalize_float16_does_not_overflow():
    check("normalize", np.float16([[60_000, 60_000], [0, 0]]))


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 4, 0)])
def test_no_elements(shape):
    x = np.zeros(shape, np.float32)
    for result in (nn.layer_norm(x, shape[2:]), nn.group_norm(x, 2), nn.normalize(x)):
        assert_same(result, x)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: nn.layer_norm(x, (4,)), ValueError, "normalized_shape"),
        (lambda x: nn.layer_norm(x, ()), ValueError, "normalized_shape"),
        (lambda x: nn.rms_norm(x, (3,), x), ValueError, "weight must have shape"),
        (lambda x: nn.layer_norm(vc.astype(x, vc.int32), 3), TypeError, "float16 or float32"),
        (lambda x: nn.group_norm(x, 3), ValueError, "equal groups"),
        (lambda x: nn.group_norm(x, 0), ValueError, "equal groups"),
        (lambda x: nn.instance_norm(x[0]), ValueError, "at least 3 dimensions"),
        (lambda x: nn.instance_norm(x, x[0, :, 0]), ValueError, "does not update"),
        (lambda x: nn.batch_norm(x, None, None), ValueError, "running_mean"),
        (lambda x: nn.batch_norm(x, None, None, training=True), ValueError, "inference"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(vc.zeros((2, 4, 3)))
