from functools import partial

import numpy as np
import pytest
import torch
from scipy import special

import vkcompute as vc
from tests.support import assert_same, recorded_dispatches
from vkcompute import nn

from .reference import SPECIAL, assert_within, floats, on_device

# The functions of one group share a pipeline.
CALLS = {
    "rectifiers": [
        ("relu", {}),
        ("relu6", {}),
        ("leaky_relu", {}),
        ("leaky_relu", {"negative_slope": -1.5}),
        ("hardtanh", {}),
        ("hardtanh", {"min_val": -0.3, "max_val": 2}),
        ("threshold", {"threshold": 0.5, "value": -7}),
    ],
    "hard": [
        ("hardsigmoid", {}),
        ("hardswish", {}),
        ("hardshrink", {}),
        ("softshrink", {"lambd": 1.5}),
        ("softsign", {}),
    ],
    "exponential": [
        ("elu", {}),
        ("elu", {"alpha": 0.3}),
        ("selu", {}),
        ("celu", {"alpha": 2.0}),
        ("celu", {"alpha": -2.0}),
    ],
    "logistic": [("sigmoid", {}), ("silu", {}), ("tanh", {}), ("tanhshrink", {}), ("mish", {})],
    "soft": [("logsigmoid", {}), ("softplus", {}), ("softplus", {"beta": -2, "threshold": 3})],
    "gaussian": [("gelu", {}), ("gelu", {"approximate": "tanh"}), ("erf", {})],
}


def pytorch(name, *arrays, **options):
    function = torch.erf if name == "erf" else getattr(torch.nn.functional, name)
    return function(*(torch.tensor(x, dtype=torch.float64) for x in arrays), **options).numpy()


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("group", CALLS)
def test_against_pytorch(group, dtype, rng):
    with np.errstate(over="ignore"):
        x = np.concatenate([SPECIAL, floats(rng, 160)]).astype(dtype)
    results = on_device([partial(getattr(nn, n), **options) for n, options in CALLS[group]], x)
    # Half a float16 ULP: the result is rounded only once.
    rtol = 1e-6 if dtype is np.float32 else 2**-11 * 1.01
    for (name, options), actual in zip(CALLS[group], results, strict=True):
        exact = pytorch(name, x, **options)
        with np.errstate(over="ignore"):
            exact = np.where(np.isinf(exact.astype(dtype)), exact.astype(dtype), exact)
        assert actual.dtype == dtype
        np.testing.assert_allclose(actual, exact, rtol, atol=2e-7, err_msg=f"{name} {options}")


@pytest.mark.tiers
def test_small_results_keep_their_relative_accuracy(rng):
    x = floats(rng, 5000)
    x = x[(x > -87) & (abs(x) > 1e-30)]
    exact = x.astype(np.float64)
    table = {
        "erf": (special.erf(exact), 4),
        "sigmoid": (special.expit(exact), 5),
        "logsigmoid": (np.minimum(special.log_expit(exact), -1e-300), 4),
        "silu": (exact * special.expit(exact), 6),
        "mish": (exact * np.tanh(np.logaddexp(0, exact)), 7),
        # Below zero, GELU magnifies a relative change of x by x**2.
        "gelu": (exact * special.ndtr(exact), 16 + 3 * np.minimum(exact, 0) ** 2),
    }
    for name, actual in zip(
        table, on_device([getattr(nn, name) for name in table], x), strict=True
    ):
        kept = (exact > -12.5) | (name != "gelu")
        values, ulps = table[name]
        ulps = np.broadcast_to(ulps, x.shape)
        assert_within(ulps[kept], actual[kept], values[kept], x[kept], name=name)


@pytest.mark.parametrize(
    ("shape", "slopes"), [((), 1), ((5,), 1), ((2, 3), 3), ((2, 3, 4, 50), 3), ((0, 3, 2), 1)]
)
def test_prelu(shape, slopes, rng):
    x, weight = (np.asarray(rng.standard_normal(size), np.float32) for size in (shape, slopes))
    assert_same(nn.prelu(x, weight), np.float32(pytorch("prelu", x, weight)))


@pytest.mark.parametrize(("axis", "dtype"), [(-1, np.float32), (0, np.float16), (1, np.float32)])
def test_glu(axis, dtype, rng):
    x = dtype(rng.standard_normal((4, 6, 100)))
    with recorded_dispatches() as dispatches:
        result = nn.glu(x, axis)
    assert len(dispatches) == 1
    assert result.dtype == dtype
    rtol = 1e-6 if dtype is np.float32 else 2**-11 * 1.01
    np.testing.assert_allclose(result.numpy(), pytorch("glu", x, dim=axis), rtol, atol=3e-8)


def test_in_place_on_a_view():
    x = vc.asarray([[-1.0, 9.0], [-3.0, 8.0]])
    nn.relu6(x[1], inplace=True)
    nn.leaky_relu(x[:, 0], 0.5, inplace=True)
    assert_same(x, np.float32([[-0.5, 9], [0, 6]]))


@pytest.mark.parametrize("function", [nn.relu, nn.silu])
def test_in_place_on_a_numpy_array_is_refused(function):
    array = np.float32([-1, 1])
    for call in (
        lambda: function(array, inplace=True),
        vc.compile(lambda: function(array, inplace=True)),
    ):
        with pytest.raises(TypeError, match="cannot write to a NumPy array"):
            call()
    with pytest.raises(TypeError, match="needs a tensor"):
        function([-1.0], inplace=True)


def test_integers():
    x = np.int32([-7, 0, 3, 9])
    assert_same(nn.relu(x), np.int32([0, 0, 3, 9]))
    assert_same(nn.relu6(x), np.int32([0, 0, 3, 6]))
    assert_same(nn.threshold(x, 3, -1), np.int32([-1, -1, -1, 9]))
    assert_same(nn.sigmoid(x), nn.sigmoid(np.float32(x)).numpy())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: nn.gelu(x, "fast"), ValueError, "approximate"),
        (lambda x: nn.silu(np.int32(x)), TypeError, "silu takes float16 or float32: got int32"),
        (lambda x: nn.hardtanh(x, 1, -1), ValueError, "greater than max_val"),
        (lambda x: nn.celu(x, 0), ValueError, "alpha"),
        (lambda x: nn.softshrink(x, -1), ValueError, "lambd"),
        (lambda x: nn.glu(x), ValueError, "even"),
        (lambda x: nn.glu(x, 2), np.exceptions.AxisError, "axis 2"),
        (lambda x: nn.prelu(x, np.ones(2)), ValueError, "3 channels"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((2, 3), np.float32))
