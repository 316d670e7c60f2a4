"""Response norms, Lp pooling, unpooling, folding a batch norm, and saturating arithmetic."""

import operator

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.support import assert_same, random_array
from vkcompute import nn

from .torch_reference import assert_close, channels_last, check, is_channels_last, reference


@pytest.mark.parametrize(("size", "dtype"), [(1, "float32"), (4, "float32"), (21, "float16")])
def test_local_response_norm(rng, size, dtype):
    x = random_array(rng, (2, 8, 3, 5), dtype)
    check("local_response_norm", x[..., 0], size=size, alpha=2, k=0.5)
    assert is_channels_last(
        check("local_response_norm", x, upload=channels_last, size=size, alpha=3)
    )


@pytest.mark.parametrize(
    ("rank", "options"),
    [
        (1, {"norm_type": 1, "kernel_size": 3}),
        (2, {"norm_type": 2, "kernel_size": (3, 2), "stride": 2, "ceil_mode": True}),
        (3, {"norm_type": 4, "kernel_size": 2, "stride": 1}),
    ],
)
def test_lp_pool(rng, rank, options):
    x = random_array(rng, (2, 3, 8, 7, 4)[: rank + 2], "float16") * 200
    check(f"lp_pool{rank}d", x, **options)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_max_unpool(rng, rank):
    x, options = (
        random_array(rng, (2, 3, 8, 7, 4)[: rank + 2], "float32"),
        {"stride": 2, "padding": 1},
    )
    pooled = reference(f"max_pool{rank}d", x, kernel_size=3, return_indices=True, **options)
    values, indices = pooled[0].float().numpy(), pooled[1].numpy()
    check(f"max_unpool{rank}d", values, indices, kernel_size=3, output_size=x.shape, **options)
    check(f"max_unpool{rank}d", values[0], indices[0], kernel_size=4, **options)


@pytest.mark.parametrize("transpose", [False, True])
def test_folding_a_batch_norm(rng, transpose):
    weight = random_array(rng, (3, 5, 2, 2), "float32")
    bias, mean, variance, gain, shift = rng.random((5, weight.shape[transpose]), np.float32)
    given = [weight, None if transpose else bias, mean, variance, 0.01, gain, shift, transpose]
    wide = (torch.tensor(x).double() if isinstance(x, np.ndarray) else x for x in given)
    expected = torch.nn.utils.fuse_conv_bn_weights(*wide)
    for result, parameter in zip(nn.fuse_conv_bn_weights(*given), expected, strict=True):
        assert_close(result, parameter.detach(), "float32")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_saturating_arithmetic(rng, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, 0, 1, 2, 11, *random_array(rng, 10, dtype)], dtype)
    for function, name in (
        (operator.add, "add"),
        (operator.sub, "subtract"),
        (operator.mul, "multiply"),
    ):
        exact = function(x.astype(object)[:, None], x.astype(object))
        result = getattr(nn, f"saturating_{name}")(x[:, None], x)
        assert_same(result, exact.clip(limits.min, limits.max).astype(dtype))


def test_what_does_not_fit_is_refused():
    x = vc.ones((1, 2, 4))
    for message, call in {
        "at least 3 dimensions": lambda: nn.local_response_norm(x[0], 2),
        "positive size": lambda: nn.local_response_norm(x, 0),
        "norm_type must be positive": lambda: nn.lp_pool1d(x, 0, 2),
        "indices must be integers": lambda: nn.max_unpool1d(x, x, 2),
        "conv_b must have shape": lambda: nn.fuse_conv_bn_weights(x, x, x, x),
    }.items():
        with pytest.raises(vc.ValidationError, match=message):
            call()
    with pytest.raises(IndexError):
        nn.max_unpool1d(x, vc.full(x.shape, 8), 2).numpy()
    with pytest.raises(TypeError, match="8, 16 or 32 bits"):
        nn.saturating_add(x, 1)
    with pytest.raises(TypeError, match="applies no scale"):
        nn.saturating_add(nn.quantize(x, 0.5), 1)


def test_quantized_tensors_count_with_their_scales():
    x, box = np.float32([[[[1, -1], [2, 0.5]]]]), np.float32([[0, 0, 1, 0.5]])
    q, quantized_box = (nn.quantize(values, 0.5, 3) for values in (x, box))
    unpooled = nn.max_unpool1d(q[0], [[[0, 3], [1, 2]]], 2)
    assert_same(nn.dequantize(unpooled), np.float32([[[1, 0, 0, -1], [0, 2, 0.5, 0]]]))
    assert_same(nn.crop_and_resize(q, quantized_box, [0], 2), np.float32([[[[1, 0], [2, 1.25]]]]))
    assert_same(nn.clip_boxes_to_image(quantized_box, 1), box)
    with pytest.warns(UserWarning, match="ignores its scale"):
        nn.index_add(q, 0, [0], q)
