import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.support import assert_same
from vkcompute import nn

pytestmark = pytest.mark.filterwarnings("ignore:.*quantize_per.*deprecated")

TORCH_DTYPES = {np.uint8: torch.quint8, np.int8: torch.qint8, np.int32: torch.qint32}


@pytest.mark.parametrize("dtype", TORCH_DTYPES)
def test_per_tensor_against_pytorch(dtype, rng):
    x = np.float32(rng.standard_normal((7, 200)) * 3)
    expected = torch.quantize_per_tensor(torch.tensor(x), 0.037, 11, TORCH_DTYPES[dtype])
    result = nn.quantize(x, 0.037, 11, dtype)
    assert_same(result, expected.int_repr().numpy())
    assert result.info.quantization == vc.Quantization(0.037, 11)
    assert_same(nn.dequantize(result.T), expected.dequantize().numpy().T)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_per_axis_against_pytorch(axis, rng):
    x = np.float32(rng.standard_normal((3, 4, 5)))
    scales = np.float32(rng.uniform(0.005, 0.05, x.shape[axis]))
    zero_points = rng.integers(-20, 20, x.shape[axis])
    tensors = map(torch.tensor, (x, scales, zero_points))
    expected = torch.quantize_per_channel(*tensors, axis % 3, torch.qint8)
    result = nn.quantize(x, scales, zero_points, vc.int8, axis=axis)
    assert_same(result, expected.int_repr().numpy())
    assert result.info.quantization is None
    assert_same(
        nn.dequantize(result, scales, zero_points, axis=axis), expected.dequantize().numpy()
    )


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.uint32])
def test_ties_go_to_even_and_the_rest_saturates(dtype):
    steps = np.array([*np.arange(-20, 20) + 0.5, 2**31, 1e30, -1e30, np.inf, -np.inf, np.nan])
    limits = np.iinfo(dtype)
    expected = np.clip(np.nan_to_num(np.rint(steps)) + 9, limits.min, limits.max).astype(dtype)
    assert_same(nn.quantize(np.float32(steps * 49), 49, 9, dtype), expected)


@pytest.mark.tiers
def test_ties_are_found_at_any_scale(rng):
    scales = np.float32(rng.integers(1, 128, 300) * 2.0 ** rng.integers(-124, 105, 300))
    ties = rng.integers(-30_000, 30_000, (4, 300)) // [[1], [10], [300], [10_000]] + 0.5
    steps = np.concatenate([ties, ties * (1 - 2**-21), ties * (1 + 2**-21)])
    result = nn.quantize(np.float32(steps * scales), scales, 0, vc.int16, axis=1)
    assert_same(result, np.int16(np.rint(steps)))


def test_a_round_trip_of_float16_inside_compile(rng):
    x = np.float16(rng.standard_normal(2000))
    round_trip = vc.compile(lambda x: nn.dequantize(nn.quantize(x, 1 / 16, 128), dtype=x.dtype))
    assert_same(round_trip(x), np.rint(x * 16) / 16)


def test_empty_and_0d():
    assert_same(nn.quantize(np.zeros((0, 3), np.float32), 0.5), np.zeros((0, 3), np.uint8))
    assert_same(nn.dequantize(nn.quantize(vc.asarray(3.2), 0.5)), np.float32(3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: nn.quantize(x, 0), ValueError, "positive"),
        (lambda x: nn.quantize(x, np.nan), ValueError, "positive"),
        (lambda x: nn.quantize(x, 1, 256), ValueError, "out of range for uint8"),
        (lambda x: nn.quantize(x, 1, 0.5), TypeError, "must be an integer"),
        (lambda x: nn.quantize(x, 1, 0, vc.int64), TypeError, "8, 16 or 32 bits"),
        (lambda x: nn.quantize(x, [1, 2, 3]), ValueError, "axis None"),
        (lambda x: nn.quantize(x, [1, 2, 3], axis=0), ValueError, r"shape \(3,\) for axis 0"),
        (lambda x: nn.quantize(np.int8(x), 1), TypeError, "float16 or float32"),
        (lambda x: nn.dequantize(np.int8(x)), ValueError, "needs a scale"),
        (lambda x: nn.dequantize(x, 1), TypeError, "integers"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((2, 3), np.float32))
