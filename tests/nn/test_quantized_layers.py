"""Layers of quantized tensors, against PyTorch in float64 on the values that those stand for."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.support import assert_same, random_array, recorded_dispatches
from vkcompute import nn

F = torch.nn.functional


class Quantized(NamedTuple):
    tensor: vc.Tensor
    real: torch.Tensor
    scale: np.ndarray
    zero_point: np.ndarray

    def levels(self, real):
        limits = np.iinfo(self.tensor.dtype)
        steps = np.rint(real.numpy() / self.scale) + self.zero_point
        return np.clip(steps, limits.min, limits.max).astype(self.tensor.dtype)


def draw(rng, shape, dtype="uint8", axis=None, order=None):
    """The scales are powers of two, so that the reference meets the same ties."""
    own = [size if i == axis else 1 for i, size in enumerate(shape)]
    scale = 2.0 ** rng.integers(-7, -3, own)
    zero_point = random_array(rng, own, dtype) // 2 + np.iinfo(dtype).max // 4
    real = (random_array(rng, shape, dtype).astype(float) - zero_point) * scale
    order = order or range(len(shape))
    stored = vc.permute_dims(vc.asarray(real.transpose(order).copy()), np.argsort(order).tolist())
    tensor = nn.quantize(stored, scale.ravel(), zero_point.ravel(), dtype, axis=axis)
    return Quantized(tensor, torch.from_numpy(real), scale, zero_point)


def assert_close(result, expected):
    assert result.dtype == vc.float32 and result.info.quantization is None
    np.testing.assert_allclose(result.numpy(), expected, rtol=2e-6, atol=2e-4)


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "dtypes", "axes"),
    [
        ((2, 9, 37), (35, 37), ("uint8", "int8"), (None, 0)),
        pytest.param((18, 37), (35, 37), ("int8", "uint8"), (None, None), marks=pytest.mark.slow),
        ((37,), (35, 37), ("uint8", "int8"), (None, 0)),
        pytest.param((18, 37), (37,), ("uint8", "uint8"), (None, None), marks=pytest.mark.slow),
        ((18, 37), (35, 37), ("uint8", "int8"), (0, 1)),
    ],
)
def test_linear(rng, x_shape, w_shape, dtypes, axes):
    x, w = map(draw, [rng] * 2, (x_shape, w_shape), dtypes, axes)
    bias = np.float32(rng.standard_normal(w_shape[:-1]))
    assert_close(nn.linear(x.tensor, w.tensor, bias), F.linear(x.real, w.real).numpy() + bias)


def test_floats_beside_quantized_operands(rng):
    x, w = np.float16(rng.standard_normal((18, 37))), draw(rng, (35, 37), "int8", 0)
    bias = nn.quantize(np.arange(35, dtype=np.float32), 2**-10, 0, vc.int32)
    expected = x.astype(float) @ w.real.numpy().T + np.arange(35)
    assert_close(nn.linear(x, w.tensor, bias), expected)
    with pytest.raises(vc.ValidationError, match="must be a float or quantized too: got plain"):
        nn.linear(x, w.tensor, np.arange(35))


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "options"),
    [
        ((2, 16, 7, 6), (20, 16, 3, 3), {"padding": 1}),
        pytest.param(
            (1, 3, 9, 9),
            (20, 3, 3, 3),
            {"padding": 2, "stride": 2, "dilation": 2},
            marks=pytest.mark.slow,
        ),
        ((2, 8, 7, 6), (8, 1, 3, 3), {"padding": 1, "groups": 8}),
        pytest.param(
            (1, 10, 11), (36, 5, 2), {"padding": "same", "groups": 2}, marks=pytest.mark.slow
        ),
        ((1, 4, 11), (6, 2, 3), {"padding": 1, "groups": 2}),
        pytest.param((2, 300), (2, 1, 290), {"groups": 2}, marks=pytest.mark.slow),
        pytest.param((1, 7, 1, 1), (20, 7, 1, 1), {}, marks=pytest.mark.slow),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding")
def test_convolution(rng, x_shape, w_shape, options):
    x, w = draw(rng, x_shape), draw(rng, w_shape, "int8", 0)
    bias, name = np.float32(rng.standard_normal(w_shape[0])), f"conv{len(w_shape) - 2}d"
    expected = getattr(F, name)(x.real, w.real, torch.tensor(bias).double(), **options)
    assert_close(getattr(nn, name)(x.tensor, w.tensor, bias, **options), expected)


def test_transposed_convolution(rng):
    x, w = draw(rng, (1, 4, 9)), draw(rng, (4, 6, 2), "int8", 1)
    assert_close(nn.conv_transpose1d(x.tensor, w.tensor), F.conv_transpose1d(x.real, w.real))


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("name", "shapes", "orders", "options", "kernel"),
    [
        ("linear", [(9, 48), (20, 48)], [None] * 2, {}, "bytes"),
        ("conv1d", [(2, 16, 9), (20, 16, 3)], [(0, 2, 1)] * 2, {"padding": 1}, "bytes"),
        ("conv1d", [(2, 8, 9), (8, 1, 3)], [(0, 2, 1), (2, 1, 0)], {"groups": 8}, "narrow_groups"),
    ],
)
def test_a_compiled_layer_is_one_dispatch(rng, name, shapes, orders, options, kernel):
    x, w = map(draw, [rng] * 2, shapes, ("uint8", "int8"), (None, 0), orders)
    bias = np.float32(rng.integers(-50, 50, shapes[1][0]))

    @vc.compile
    def layer(x, w, bias):
        return nn.relu(nn.quantize(getattr(nn, name)(x, w, bias, **options), 2.0, 100))

    with recorded_dispatches() as dispatches:
        result = layer(x.tensor, w.tensor, bias)
    real = getattr(F, name)(x.real, w.real, torch.tensor(bias).double(), **options).relu()
    assert_same(result, np.uint8(np.minimum(np.rint(real.numpy() / 2) + 100, 255)))
    assert result.info.quantization == vc.Quantization(2.0, 100)
    assert [dispatch.shader.name.endswith(kernel) for dispatch in dispatches] == [True]


KEEPING = {
    "relu": lambda nn, x: nn.relu(x),
    "relu6": lambda nn, x: nn.relu6(x),
    "hardtanh": lambda nn, x: nn.hardtanh(x, -0.3, 0.7),
    "threshold": lambda nn, x: nn.threshold(x, 0.25, -0.4),
    "max_pool": lambda nn, x: nn.max_pool2d(x, 3, 2, 1),
    "avg_pool": lambda nn, x: nn.avg_pool2d(x, 2, 1, 1),
    "adaptive_avg_pool": lambda nn, x: nn.adaptive_avg_pool2d(x, (4, 2)),
    "interpolate": lambda nn, x: nn.interpolate(x, None, 2, "bilinear"),
    "nearest": lambda nn, x: nn.interpolate(x, (3, 9)),
    "unpool": lambda nn, x: nn.max_unpool2d(*nn.max_pool2d(x, 3, 2, return_indices=True), 3, 2),
    "pad": lambda nn, x: nn.pad(x, (1, 2, 0, -1)),
    "pad with a value": lambda nn, x: nn.pad(x, (1, 2, 0, -1), value=0.3),
    "reflect": lambda nn, x: nn.pad(x, (1, 2, 0, 1), "reflect"),
}


@pytest.mark.parametrize("name", KEEPING)
@pytest.mark.parametrize(
    ("dtype", "axis"), [("uint8", None), pytest.param("int8", 1, marks=pytest.mark.slow)]
)
def test_layers_that_keep_the_quantization(rng, name, dtype, axis):
    x = draw(rng, (2, 3, 5, 7), dtype, axis, order=(0, 2, 3, 1))
    result = KEEPING[name](nn, x.tensor)
    assert_same(result, x.levels(KEEPING[name](F, x.real)))
    assert result._quantization == x.tensor._quantization


def test_embedding_applies_scales_per_row(rng):
    table, rows = draw(rng, (9, 8), "int8", 0), np.array([[8, 0], [3, 3]])
    assert_close(nn.embedding(rows, table.tensor), table.real[rows])


@pytest.mark.slow
def test_attention_and_topk_see_the_real_values(rng):
    x, rows = draw(rng, (1, 5, 8), axis=2), draw(rng, (5, 8))
    expected = F.scaled_dot_product_attention(*[x.real] * 3)
    assert_close(nn.scaled_dot_product_attention(*[x.tensor] * 3), expected)
    assert_close(nn.topk(x.tensor, 3).values, x.real.topk(3).values)
    assert_close(nn.dequantize(nn.topk(rows.tensor, 3).values), rows.real.topk(3).values)


def test_activations_in_place():
    x = nn.quantize(vc.asarray([-1, 0.5]), 0.5, 128)
    assert nn.dequantize(nn.relu(x, inplace=True)).tolist() == nn.dequantize(x).tolist() == [0, 0.5]
    x = nn.quantize(vc.asarray([-4, 0.5]), 0.5, 128)
    assert nn.dequantize(nn.leaky_relu(x, 0.25, inplace=True)).tolist() == [-1, 0.5]


@pytest.mark.parametrize("name", ["sigmoid", "gelu", "softmax"])
def test_other_layers_apply_the_scale(rng, name):
    x, arguments = draw(rng, (4, 9)), [-1] * (name == "softmax")
    assert_close(getattr(nn, name)(x.tensor, *arguments), getattr(F, name)(x.real, *arguments))


@pytest.mark.parametrize("name", ["max_pool", "avg_pool", "pad"])
def test_scales_along_an_axis_that_changes_are_refused(rng, name):
    with pytest.raises(vc.ValidationError, match="scales"):
        KEEPING[name](nn, draw(rng, (2, 3, 5, 7), axis=3).tensor)


VIEWS = [
    lambda x: x.T,
    lambda x: x[:, ::-1][1:, 1::2],
    lambda x: x[:, 2],
    lambda x: x[1, None, :, ::-2],
    lambda x: x.reshape(3, 6, 20),
    lambda x: x.reshape(3, 6, 2, 10)[..., 3:],
]


@pytest.mark.parametrize("view", VIEWS)
def test_scales_follow_their_channels_into_views(rng, view):
    x = draw(rng, (3, 6, 4, 5), axis=1)
    assert_same(nn.dequantize(view(x.tensor)), np.float32(view(x.real.numpy())))


@pytest.mark.parametrize("shape", [(18, 20), (3, 2, 3, 20), (3, 20, 6), (-1,)])
def test_a_reshape_through_the_channels_drops_their_scales(rng, shape):
    with pytest.raises(ValueError, match="needs a scale"):
        nn.dequantize(draw(rng, (3, 6, 4, 5), axis=1).tensor.reshape(shape))


FOLLOWED = [
    "x[:, [4, -1, 4]]",
    "x[:, [3]]",
    "x[:, np.arange(6) % 2 == 0]",
    "x[xp.asarray([[2, 0]])]",
    "x[..., xp.asarray([3, 0])]",
    "x.transpose(0, 2, 1)[[1, 0], [2, 2]]",
    "xp.take(x, [5, 0], axis=1)",
    "xp.take_along_axis(x, np.zeros((3, 6, 2), int), axis=2)",
    "xp.concat([x, y, x[:, :1], y[:, :0]], axis=1)",
    "xp.stack([x, x[::-1]])",
    "xp.roll(x, (1, 2), (0, 1))",
    "xp.tile(x, (2, 2, 1))",
    "xp.repeat(x, 2, axis=1)",
    "xp.sort(x, axis=2)",
    "xp.where(np.arange(4) < 2, x, x[0])",
]
LOST = [
    "x[:, xp.asarray([4, 0])]",
    "x[[0, 1], [4, 0]]",
    "xp.take_along_axis(x, np.zeros((3, 2, 4), int), axis=1)",
    "xp.concat([x, y])",
    "xp.concat([x[:, 0], y[:, 0]])",
    "xp.concat([x, xp.zeros(x.shape, x.dtype)], axis=1)",
    "xp.sort(x, axis=1)",
    "xp.where(np.arange(4) < 2, x, y)",
    "xp.tril(x[:, 0])",
    "xp.pad(x, ((0, 0), (1, 0), (0, 0)), 'edge')",
    "x.reshape(18, 4)[[3, 1]].T.copy().T",
]


@pytest.fixture
def pair(rng):
    return draw(rng, (3, 6, 4), axis=1), draw(rng, (3, 6, 4), axis=1)


def evaluated(expression, xp, x, y):
    return eval(expression, {"np": np, "xp": xp, "x": x, "y": y})


@pytest.mark.parametrize("expression", FOLLOWED)
def test_scales_follow_their_channels_into_copies(pair, expression):
    result = evaluated(expression, vc, *(x.tensor for x in pair))
    assert_same(
        nn.dequantize(result), evaluated(expression, np, *(np.float32(x.real) for x in pair))
    )


@pytest.mark.parametrize("expression", LOST)
def test_a_layer_refuses_integers_whose_scales_were_lost(pair, expression):
    result = evaluated(expression, vc, *(x.tensor for x in pair))
    integers = evaluated(expression, np, *(x.tensor.numpy() for x in pair))
    for tensor in (result, pickle.loads(pickle.dumps(result))):
        assert_same(tensor, integers)
        with pytest.raises(vc.ValidationError, match="its own were lost"):
            nn.linear(tensor, vc.ones((2, tensor.shape[-1])))
    assert_same(nn.dequantize(result, 0.5, 3), (np.float32(integers) - 3) / 2)


def test_integers_that_are_put_among_other_numbers_warn(pair):
    x, y = (part.tensor for part in pair)
    x[0] = x[1]
    for _ in range(2):
        with pytest.warns(UserWarning, match="other scales"):
            x[0] = y[1]
        with pytest.warns(UserWarning, match="among floats"):
            vc.concat([x, vc.ones(x.shape)])


def test_scales_per_channel_pickle_in_a_format_that_the_first_release_refuses(rng):
    x = draw(rng, (3, 6), axis=1)
    assert_same(nn.dequantize(pickle.loads(pickle.dumps(x.tensor))), np.float32(x.real))
    assert x.tensor.__reduce_ex__(4)[1][0] == 2
    assert draw(rng, (3, 6)).tensor.__reduce_ex__(4)[1][0] == 1


def test_scales_per_channel_pass_through_a_sketch(rng):
    x, sketch = draw(rng, (3, 6), axis=1), vc.Sketch()
    sketch.output(nn.relu(sketch.input(x.tensor.info)))
    workload = sketch.compile()
    assert_same(nn.dequantize(*workload(x.tensor)), np.float32(x.real.relu()))
    with pytest.raises(vc.ValidationError, match="scales that it declared"):
        workload(draw(rng, (3, 6), axis=0).tensor)


def test_scales_on_the_host_are_checked():
    with pytest.raises(vc.ValidationError, match="positive"):
        nn.quantize(vc.ones(2), [1, -1], axis=0)
    with pytest.raises(vc.ValidationError, match="out of range"):
        nn.quantize(vc.ones(2), 1, [0, 256], axis=0)


def test_general_functions_keep_to_the_integers_and_warn(rng):
    x = draw(rng, (4, 4)).tensor
    for function, advice in [(vc.matmul, "nn.linear"), (vc.add, "nn.dequantize")] * 2:
        with pytest.warns(UserWarning, match=advice):
            assert_same(function(x, x), getattr(np, function.__name__)(x.numpy(), x.numpy()))
