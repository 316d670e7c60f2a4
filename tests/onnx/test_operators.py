"""What the node tests leave out, against onnxruntime: older opsets, and rarer attributes."""

import numpy as np
import onnx
import pytest

from vkcompute import nn
from vkcompute.onnx import InferenceSession

from .support import assert_agrees, normal, parse, reference

f32 = np.float32
RNG = np.random.default_rng(0)
IMAGE = normal(RNG, 2, 4, 7, 6)
SEQUENCES = normal(RNG, 4, 3, 2)
BYTES = RNG.integers(200, 256, (3, 2000), np.uint8)


def model_of(node, opset, x, **constants):
    """`y = node`, where the node reads the input `x` and the constants."""
    model = parse(
        f"(float x) => (y) {{ {node if '= ' in node else f'y = {node}'} }}", opset, **constants
    )
    code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", code, x.shape))
    del model.graph.output[:]
    model.graph.output.extend(
        onnx.ValueInfoProto(name=name) for name in model.graph.node[-1].output
    )
    return onnx.shape_inference.infer_shapes(model)


def case(node, opset, x=IMAGE, **constants):
    return pytest.param(node, opset, x, constants, id=f"{node}-{opset}")


def recurrent(gates):
    shapes = {"w": (2, gates * 5, 2), "r": (2, gates * 5, 5), "b": (2, gates * 10), "h": (2, 3, 5)}
    return {name: normal(RNG, *shape) for name, shape in shapes.items()} | {
        "n": np.int32([4, 1, 3])
    }


BOTH_WAYS = 'hidden_size=5, direction="bidirectional"'
CASES = [
    case("AffineGrid(x, n)", 20, normal(RNG, 1, 2, 3), n=[1, 1, 3, 4]),
    case("AffineGrid<align_corners=1>(x, n)", 20, normal(RNG, 2, 2, 3), n=[2, 1, 2, 1]),
    case("AffineGrid(x, n)", 20, normal(RNG, 1, 3, 4), n=[1, 1, 2, 1, 3]),
    case('Resize(x, "", "", n)', 18, IMAGE[:0], n=[0, 4, 9, 9]),
    case("ReduceL2(x)", 18, np.int32([50000, 0])),
    case("Pow(x, n)", 15, f32([-1, -2, -0.0, 3, -4]), n=[2**24 + 1, -3, -1, 0, 4]),
    case("Pow(x, n)", 15, np.int64([-1, -1, 1, 2, -3]), n=[-3, -2, -5, -1, 3]),
    case("Softmax(x)", 9),
    case("LogSoftmax<axis=2>(x)", 11),
    case("Hardmax<axis=-2>(x)", 11),
    case("Clip<min=-0.5>(x)", 9),
    case("Slice<starts=[1, -3], ends=[9, -1], axes=[2, 3]>(x)", 9),
    case("Slice(x, s, e, a, t)", 13, s=[-99], e=[-(2**63)], a=[2], t=[-1]),
    case("Pad<pads=[0, 0, 1, -2, 0, 1, 2, 1], value=3.0>(x)", 9),
    case('Pad<mode="reflect">(x, p)', 13, p=[0, 0, 2, -1, 0, 0, -2, 3]),
    case("y, z = Split<axis=2, split=[2, 5]>(x)", 11),
    case("Unsqueeze<axes=[-1, 0]>(x)", 11),
    case("y, z = TopK<k=2, axis=2>(x)", 9),
    case("ReduceL2<axes=[1, -1], keepdims=0>(x)", 11),
    case("ReduceLogSumExp<axes=[2]>(x)", 13, 100 * IMAGE),
    case("ReduceMean<axes=[1]>(x)", 13, np.int32([[-7, 2], [7, 2]])),
    case("MeanVarianceNormalization(x)", 9),
    case("Upsample(x, s)", 9, s=f32([1, 1, 2, 1.5])),
    case('Resize<mode="linear">(x, s)', 10, s=f32([1, 1, 2, 0.6])),
    case("Upsample(x, s)", 9, IMAGE.reshape(1, 1, 14, 24), s=f32([1, 1, 1.2, 4 / 3])),
    case(
        'Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, "", s)',
        13,
        s=f32([1, 1, 0.6, 1.2]),
    ),
    case('MaxPool<auto_pad="", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1>(x)', 12),
    case("Resize(x, s)", 10, s=f32([1, 1, 0.6, 2.5])),
    case(
        'Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, "", "", s)',
        13,
        s=[2, 4, 21, 10],
    ),
    case('Resize<mode="cubic", antialias=1, exclude_outside=1>(x, "", "", s)', 18, s=[2, 4, 3, 11]),
    case("Elu<alpha=0.3>(x)", 9),
    case("Softplus(x)", 9, 100 * IMAGE),
    case("PRelu(x, s)", 9, s=normal(RNG, 4, 1, 1)),
    case("Div(x, d)", 14, np.array([-(2**62) - 1, 7, -7, 6]), d=[3, -2, -2, -2]),
    case("Pow(x, e)", 15, np.array([7, -3, 2**20]), e=[18, 3, 3]),
    case("Pow(x, e)", 15, e=f32(3)),
    case(
        "Gemm<alpha=0.5, beta=2.0, transB=1>(x, w, c)",
        9,
        IMAGE[0, 0],
        w=IMAGE[1, 0],
        c=IMAGE[0, 1, :, :1],
    ),
    case(
        'Conv<auto_pad="SAME_UPPER", strides=[2, 2], group=2>(x, w)', 11, w=normal(RNG, 6, 2, 2, 3)
    ),
    case(
        "ConvTranspose<strides=[2, 3], pads=[1, 0, 0, 2], output_padding=[1, 1], group=2>(x, w, b)",
        11,
        w=normal(RNG, 4, 3, 3, 3),
        b=normal(RNG, 6),
    ),
    case(
        "y, z = MaxPool<kernel_shape=[3, 2], pads=[2, 0, 0, 1], strides=[2, 2], ceil_mode=1>(x)", 22
    ),
    case("y, z = MaxPool<kernel_shape=[2, 2], storage_order=1>(x)", 12),
    case(
        "AveragePool<kernel_shape=[3, 3], pads=[1, 0, 2, 1], strides=[2, 2], "
        "count_include_pad=1>(x)",
        19,
    ),
    case("AveragePool<kernel_shape=[2, 3], pads=[1, 1, 1, 1], strides=[2, 2], ceil_mode=1>(x)", 22),
    case(
        "AveragePool<kernel_shape=[3, 2], pads=[2, 1, 1, 0], dilations=[2, 3], strides=[2, 1]>(x)",
        19,
    ),
    case("AveragePool<kernel_shape=[900, 900], strides=[900, 900], ceil_mode=1>(x)", 19),
    case(
        "AveragePool<kernel_shape=[5, 2], pads=[1, 0, 4, 0], dilations=[2, 1], strides=[4, 2]>(x)",
        19,
    ),
    case("y, s, z = DynamicQuantizeLinear(x)", 11),
    case("y, s, z = DynamicQuantizeLinear(x)", 11, f32([0, 1, 2, np.nan])),
    case("y, s, z = DynamicQuantizeLinear(x)", 11, f32([np.nan, np.nan])),
    case("InstanceNormalization(x, s, s)", 9, s=normal(RNG, 4)),
    case('GridSample<padding_mode="reflection">(x, g)', 16, g=2 * normal(RNG, 2, 3, 5, 2)),
    case(
        'GridSample<mode="nearest", padding_mode="reflection", align_corners=1>(x, g)',
        20,
        g=2 * normal(RNG, 2, 3, 5, 2),
    ),
    case('Einsum<equation="bcij,bdkj->cdik">(x, x)', 12),
    case('Einsum<equation="...ij,jk,k">(x, w, v)', 12, w=normal(RNG, 6, 3), v=normal(RNG, 3)),
    case('Einsum<equation="...ii->...i">(x)', 12, IMAGE[:, :, :6]),
    case('Einsum<equation="abcd->db">(x)', 12),
    case("MatMulInteger(x, w, z)", 10, BYTES, w=BYTES.T, z=np.uint8(1)),
    case(f"y, z = RNN<{BOTH_WAYS}, clip=0.8>(x, w, r, b, n, h)", 14, SEQUENCES, **recurrent(1)),
    case(
        f"y, z = GRU<{BOTH_WAYS}, linear_before_reset=1>(x, w, r, b, n, h)",
        14,
        SEQUENCES,
        **recurrent(3),
    ),
    case(f"y, z, c = LSTM<{BOTH_WAYS}>(x, w, r, b, n, h, h)", 14, SEQUENCES, **recurrent(4)),
    case(
        """y, z = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
        scan_output_axes=[-1], body=step(float[4, 2] a, float[4, 2] b)
        => (float[4, 2] c, float[4, 2] d) { c = Add(a, b) d = Mul(c, s) }>(s, x)""",
        16,
        SEQUENCES,
        s=normal(RNG, 4, 2),
    ),
]


@pytest.mark.parametrize(("node", "opset", "x", "constants"), CASES)
def test_agrees_with_onnxruntime(node, opset, x, constants):
    assert_agrees(model_of(node, opset, x, **constants), {"x": x}, tolerance=2e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("node", "opset", "x", "constants"), CASES)
def test_a_constant_input_gives_the_same(node, opset, x, constants):
    """Most of these fold on the host, through NumPy."""
    model = model_of(node, opset, x, **constants)
    expected = reference(model, {"x": x})
    model.graph.initializer.append(onnx.numpy_helper.from_array(x, "x"))
    for result, wanted in zip(InferenceSession(model).run(None, {}), expected, strict=True):
        np.testing.assert_allclose(result, wanted, 2e-5, 2e-5, strict=True)


@pytest.mark.parametrize(
    ("node", "numbers", "error", "message"),
    [
        ('Resize(x, "", "", n)', [2**27 + 1], NotImplementedError, "limit is 134,217,728"),
        ('Pad<mode="edge">(x, n)', [0, 2**27], NotImplementedError, "limit is 134,217,728"),
        ('Resize(x, "", n)', f32([-1]), ValueError, "scales must be positive"),
    ],
)
def test_sizes_that_are_refused(node, numbers, error, message):
    session = InferenceSession(parse(f"(float[2] x) => (float[?] y) {{ y = {node} }}", n=numbers))
    with pytest.raises(error, match=message):
        session.run(None, {"x": f32([1, 2])})


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
@pytest.mark.parametrize("is_folded", [False, True])
def test_quantization_gives_the_zero_point_for_nan_as_nn_does(dtype, is_folded):
    x = f32([np.nan, 3, np.inf, -np.inf])
    source = "c" if is_folded else "x"
    model = model_of(f"QuantizeLinear({source}, s, z)", 21, x, c=x, s=f32(0.5), z=dtype(10))
    (result,) = InferenceSession(model).run(None, {"x": x})
    assert result.tolist() == [10, 16, np.iinfo(dtype).max, np.iinfo(dtype).min]
    np.testing.assert_array_equal(result, nn.quantize(x, 0.5, 10, dtype).numpy(), strict=True)


def test_mean_variance_normalization_of_data_with_an_offset():
    x = IMAGE / 10 + 200
    (result,) = InferenceSession(model_of("MeanVarianceNormalization(x)", 13, x)).run(
        None, {"x": x}
    )
    exact, axes = x.astype(np.float64), {"axis": (0, 2, 3), "keepdims": True}
    np.testing.assert_allclose(result, (exact - exact.mean(**axes)) / exact.std(**axes), atol=1e-3)
