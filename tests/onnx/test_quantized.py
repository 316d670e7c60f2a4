"""Eight-bit operators, graphs and models against onnxruntime.

Weights have 7 bits: on some processors onnxruntime's kernels saturate with more.
"""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from tests.support import GUARANTEED, planned_for, random_array
from vkcompute import ValidationError
from vkcompute.onnx import InferenceSession

from .support import normal, parse, reference, workload_of
from .test_models import MINILM, SENTENCES, download, tokenized

f32, u8, i8 = np.float32, np.uint8, np.int8
RNG = np.random.default_rng(0)


def weights(*shape):
    return RNG.integers(-63, 64, shape, i8)


def scales(count):
    return f32(RNG.uniform(0.005, 0.02, count))


CONSTANTS = {
    "s": f32(0.0317), "z": u8(121), "t": f32(0.23), "u": u8(99), "small": f32(1 / 256),
    "ws": f32(0.013), "wz": i8(0), "zero": u8(0), "odd": f32(1 / 200.9),
    "w": weights(19, 20), "wt": weights(20, 19), "wv": scales(20), "wzv": np.zeros(20, i8),
    "zv": weights(20) // 8, "bias": RNG.integers(-9000, 9000, 20, np.int32),
    "fb": normal(RNG, 20), "f": weights(20, 3, 3, 3), "d3": weights(3, 1, 3, 3),
    "uf": random_array(RNG, (20, 3, 3, 3), u8),
}  # fmt: skip
MATRIX, IMAGE = random_array(RNG, (2, 9, 19), u8), random_array(RNG, (2, 3, 7, 6), u8)


def model_of(nodes, x, result="uint8", **constants):
    """Operators with an `@` are onnxruntime's own."""
    kind = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(x.dtype)).lower()
    body = nodes.replace("@", "com.microsoft.")
    model = parse(f"({kind}[] x) => ({result}[] y) {{ {body} }}", 21, **CONSTANTS | constants)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def check(nodes, x, result="uint8", **constants):
    """Beside a tie, another order of float32 operations may give the next level."""
    model, feeds = model_of(nodes, x, result, **constants), {"x": x}
    session = InferenceSession(model)
    (ours,), (expected,) = session.run(None, feeds), reference(model, feeds)
    assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
    assert len(np.unique(expected)) > 3
    if result == "float":
        np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-5)
    else:
        errors = np.abs(ours.astype(int) - expected)
        assert errors.max() <= (result != "int32") and errors.mean() < 0.01
    return workload_of(session, feeds)


@pytest.mark.parametrize(
    ("nodes", "x", "result"),
    [
        ("y = MatMulInteger(x, w, z, zv)", MATRIX, "int32"),
        ("y = MatMulInteger(x, w)", MATRIX[0, 0], "int32"),
        ("y = ConvInteger<pads=[1, 2, 0, 1], strides=[2, 1]>(x, uf, z, u)", IMAGE, "int32"),
        ("y = QLinearMatMul(x, s, z, w, wv, wzv, t, u)", MATRIX, "uint8"),
        ("y = QLinearConv<pads=[1, 1, 1, 1]>(x, s, z, f, wv, wzv, t, u, bias)", IMAGE, "uint8"),
        ("y = QLinearConv<group=3, pads=[1, 1, 1, 1]>(x, s, z, d3, ws, wz, t, u)", IMAGE, "uint8"),
        (
            """c = Transpose<perm=[0, 2, 3, 1]>(x)
            y = @QLinearConv<channels_last=1, pads=[1, 1, 1, 1]>(
                c, s, z, f, wv, wzv, t, u, bias)""",
            IMAGE,
            "uint8",
        ),
        ("y = @NhwcMaxPool<kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1>(x)", IMAGE, "uint8"),
        ("y = @QLinearSoftmax<opset=13, axis=1>(x, s, z, odd, zero)", IMAGE, "uint8"),
        ("y = @QGemm<transB=1, alpha=0.5>(x, s, z, wt, wv, wzv, bias, t, u)", MATRIX[0], "uint8"),
        ("y = @QGemm<transA=1>(x, s, z, w, ws, wz)", MATRIX[0].T.copy(), "float"),
        ("y = @MatMulIntegerToFloat(x, w, s, wv, z, zv, fb)", MATRIX, "float"),
        ("y = @DynamicQuantizeMatMul(x, w, ws, wz, fb)", normal(RNG, 2, 9, 19), "float"),
        ("y = @QLinearAdd(x, s, z, u, t, zero, t, u)", IMAGE, "uint8"),
        ("y = @QLinearMul(x, s, z, x, ws, u, s)", IMAGE, "uint8"),
        ("y = @QLinearSigmoid(x, s, z, small, zero)", IMAGE, "uint8"),
        ("y = @QLinearLeakyRelu<alpha=0.3>(x, s, z, ws, u)", IMAGE, "uint8"),
        ("y = @QLinearSoftmax<opset=13, axis=1>(x, s, z, small, zero)", IMAGE, "uint8"),
        ("y = @QLinearGlobalAveragePool<channels_last=1>(x, s, z, ws, u)", IMAGE, "uint8"),
        ("y = @QLinearAveragePool<kernel_shape=[3, 2]>(x, s, z, ws, u)", IMAGE, "uint8"),
        ("y = @QLinearConcat<axis=1>(s, z, x, s, z, x, ws, u)", IMAGE, "uint8"),
        ("c = Less(x, u) y = @QLinearWhere(c, x, s, z, x, ws, u, t, u)", IMAGE, "uint8"),
        ("d = @DequantizeLinear(x, s, z) y = @QuantizeLinear(d, t, u)", IMAGE, "uint8"),
        ("y = MaxPool<kernel_shape=[2, 2], pads=[1, 0, 0, 1]>(x)", IMAGE.view(i8), "int8"),
    ],
)  # fmt: skip
def test_operators(nodes, x, result):
    check(nodes, x, result)


def test_a_sum_of_nothing_but_ties():
    nodes = "y = @QLinearAdd(x, twice, middle, top, once, zero, twice, zero)"
    check(nodes, IMAGE, once=f32(1 / 255), twice=f32(2 / 255), middle=u8(128), top=u8(255))


@pytest.mark.slow
def test_a_dynamic_convolution_on_the_least_device():
    nodes = "q, k, p = DynamicQuantizeLinear(x) y = ConvInteger<pads=[1, 1, 1, 1]>(q, uf, p, u)"
    with planned_for(**GUARANTEED):
        check(nodes, f32(IMAGE) - 90, "int32")


def test_quantized_attention():
    nodes = "y = @QAttention<num_heads=2>(x, qkv, shifts, small, ws, ends, z, wz)"
    check(
        nodes, MATRIX, "float", qkv=weights(19, 24), shifts=normal(RNG, 24), ends=np.int32([9, 4])
    )


def test_quantized_embeddings():
    nodes = """y, lengths = @QEmbedLayerNormalization(
        x, x, table, table, table, gamma, beta, , s, t, ws, s, ws, z, u, z, u, z)"""
    table = MATRIX.reshape(18, 19)
    tokens = np.int32([[3, 0, 1], [2, 2, 17]])
    check(nodes, tokens, "float", table=table, gamma=table[0], beta=table[1])


def test_a_dynamic_lstm_is_the_lstm_of_its_real_weights():
    w, r, x = weights(2, 3, 20), weights(2, 5, 20), normal(RNG, 4, 2, 3)
    constants = {"w": w, "r": r, "each": scales((2, 20)), "zs": weights(2, 20) // 8}
    constants |= {"one": scales(2), "zo": i8([0, 0]), "b": normal(RNG, 2, 40)}
    options = '<hidden_size=5, direction="bidirectional">'
    nodes = f"y = @DynamicQuantizeLSTM{options}(x, w, r, b, , , , , each, zs, one, zo)"
    (result,) = InferenceSession(model_of(nodes, x, "float", **constants)).run(None, {"x": x})
    constants["w"] = (w.mT - constants["zs"][..., None]) * constants["each"][..., None]
    constants["r"] = r.mT * constants["one"][:, None, None]
    plain = model_of(f"y = LSTM{options}(x, w, r, b)", x, "float", **constants)
    np.testing.assert_allclose(result, *reference(plain, {"x": x}), atol=1e-5)
    constants |= {"w": w, "r": r, "zs": 0 * constants["zs"]}
    model = model_of(nodes, x, "float", **constants)
    (result,) = InferenceSession(model).run(None, {"x": x})
    np.testing.assert_allclose(result, *reference(model, {"x": x}), atol=0.02)


def test_a_quantized_mean():
    model = model_of("y = @QLinearReduceMean<axes=[1, -1], keepdims=0>(x, s, z, ws, u)", IMAGE)
    exact = (IMAGE - 121.0).mean(axis=(1, 3)) * 0.0317 / 0.013 + 99
    (result,) = InferenceSession(model).run(None, {"x": IMAGE})
    np.testing.assert_array_equal(result, u8(np.rint(exact)), strict=True)


INPUT, OUTPUT = "a = DequantizeLinear(x, s, z)", "y = QuantizeLinear(p, t, u)"


@pytest.mark.parametrize(
    ("nodes", "x", "kernels"),
    [
        ("b = DequantizeLinear(w, ws) p = MatMul(a, b)", MATRIX, ["bytes"]),
        (
            "c = DequantizeLinear<axis=0>(wt, wv, zv) b = Transpose(c) p = MatMul(a, b)",
            MATRIX,
            ["bytes"],
        ),
        (
            """b = DequantizeLinear<axis=0>(wt, wv)
            p = Gemm<transB=1, alpha=0.5, beta=2.0>(a, b, fb)""",
            MATRIX[0],
            ["bytes"],
        ),
        (
            """c = Transpose<perm=[0, 2, 1]>(a) q = QuantizeLinear(c, s, z)
            b = DequantizeLinear(q, s, z) p = MatMul(a, b)""",
            MATRIX,
            ["bytes"],
        ),
        (
            """b = DequantizeLinear<axis=0>(f, wv, wzv) c = DequantizeLinear(bias, small)
            d = Conv<pads=[1, 1, 1, 1]>(a, b, c) e = QuantizeLinear(d, t, u)
            g = DequantizeLinear(e, t, u) p = MaxPool<kernel_shape=[2, 2]>(g)""",
            IMAGE,
            ["map", "bytes", "reduce", "map"],
        ),
        # Scales along the summed axis cannot be applied after the sum.
        ("b = DequantizeLinear<axis=0>(w, along) p = MatMul(a, b)", MATRIX, ["map", "matmul"]),
    ],
)
def test_a_qdq_graph_runs_on_its_integers(nodes, x, kernels):
    workload = check(f"{INPUT} {nodes} {OUTPUT}", x, along=scales(19))
    names = [dispatch.shader.name for dispatch in workload._plan.schedule.dispatches]
    assert [name.rpartition("_")[2] for name in names] == kernels


def test_a_large_table_stays_in_bytes(device):
    table, rows = weights(4096, 64), np.array([4095, 0, 7])
    nodes = "d = DequantizeLinear(table, ws) y = Gather(d, x)"
    session = InferenceSession(model_of(nodes, rows, "float", table=table))
    np.testing.assert_array_equal(session.run(None, {"x": rows})[0], table[rows] * CONSTANTS["ws"])
    workload = workload_of(session, {"x": rows})
    assert session._model.weight_bytes(workload) + workload.auxiliary_bytes < 1.2 * table.nbytes


def test_one_plan_serves_several_lengths(rng):
    nodes = "p = @DynamicQuantizeMatMul(x, w, ws) q = QuantizeLinear(p, s, z)"
    model = model_of(f"{nodes} y = QLinearMatMul(q, s, z, wt, ws, wz, t, u)", normal(rng, 1))
    session = InferenceSession(model)
    for length in (9, 10, 13, 11):
        feeds = {"x": normal(rng, length, 19)}
        np.testing.assert_allclose(*(session.run(None, feeds)[0], *reference(model, feeds)), atol=1)
    assert str(session._model) == "1 plan"


@pytest.mark.parametrize(
    ("nodes", "x", "result", "rule"),
    [
        ("y = @MatMulIntegerToFloat(x, wt, s, s)", MATRIX, "float", "inner sizes"),
        ("y = @MatMulIntegerToFloat(x, w, s, s)", f32(MATRIX), "float", "int8 or uint8"),
        ("y = MatMulInteger(x, w, z, d3)", MATRIX, "int32", "one for each row"),
        ("y = ConvInteger(x, f, z, w)", IMAGE, "int32", "one for each output"),
        ("y = ConvInteger(x, f)", IMAGE[:, :2], "int32", "takes 3 channels: got 2"),
        ("y = @QLinearSigmoid(x, wv, z, s, z)", IMAGE, "uint8", "one scale"),
        ("y = @QLinearConcat<axis=1>(s, z, x, s)", IMAGE, "uint8", "needs a scale and a zero"),
    ],
)
def test_operands_that_do_not_fit(nodes, x, result, rule):
    with pytest.raises(ValidationError, match=rule):
        InferenceSession(model_of(nodes, x, result)).run(None, {"x": x})


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self._batches = iter([feeds])

    def get_next(self):
        return next(self._batches, None)


def minilm(folder):
    return download(MINILM, "onnx/model.onnx"), tokenized(SENTENCES[:2], 16)


def resnet18(folder):
    import torch
    from safetensors.torch import load_file

    from .exports import ResNet18, export

    model, image = ResNet18(), normal(np.random.default_rng(0), 1, 3, 64, 64)
    model.load_state_dict(load_file(download("timm/resnet18.a1_in1k", "model.safetensors")))
    path = export(model, {"image": torch.from_numpy(image)}, folder / "original.onnx", "script")
    return path, {"image": image}


def cut_at_levels(model, feeds):
    """Make each quantized value an output, and let its readers take onnxruntime's instead.

    Otherwise one level that rounds the other way would change many more in the layers after it.
    """
    graph, kind = model.graph, onnx.TensorProto.UINT8
    names = [n.output[0] for n in graph.node if n.op_type.startswith(("Q", "DynamicQ"))]
    graph.output.extend(onnx.helper.make_tensor_value_info(name, kind, None) for name in names)
    expected = reference(model, feeds)
    for name, value in zip(names, expected[-len(names) :], strict=True):
        graph.input.append(onnx.helper.make_tensor_value_info(f"{name}'", kind, value.shape))
        feeds[f"{name}'"] = value
    for node in graph.node:
        node.input[:] = [f"{name}'" if f"{name}'" in feeds else name for name in node.input]
    return expected


def assert_as_near_the_original(session, path, original, feeds):
    """As onnxruntime is, whose own optimization levels differ by 5% in this."""
    exact = reference(original, feeds)[0]
    results = session.run(None, feeds)[0], reference(path, feeds)[0]
    ours, theirs = (np.linalg.norm(x - exact) / np.linalg.norm(exact) for x in results)
    assert ours <= 1.15 * theirs < 0.6


@pytest.mark.download
@pytest.mark.parametrize(
    ("make", "form"), [(minilm, "dynamic"), (minilm, "QOperator"), (resnet18, "QDQ")]
)
def test_what_onnxruntime_quantizes(tmp_path, device, make, form):
    (original, feeds), path = make(tmp_path), tmp_path / "quantized.onnx"
    unsigned, options = quantization.QuantType.QUInt8, {"reduce_range": True}
    if form == "dynamic":
        quantization.quantize_dynamic(original, path, weight_type=unsigned, **options)
    else:
        options |= {"activation_type": unsigned, "per_channel": make is resnet18}
        kind = quantization.QuantFormat[form]
        quantization.quantize_static(original, path, Calibration(feeds), kind, **options)
    before = device.memory.used
    session = InferenceSession(path)
    # Kompute rounds each small buffer up to a power of two, and MiniLM has many of 144 KiB.
    most = 1.2 if device.runtime == "kompute" else 1.05
    assert device.memory.used - before <= most * path.stat().st_size
    assert " matmul:" not in str(workload_of(session, feeds))
    if form != "QOperator":  # whose rounded mask leaves nothing of MiniLM, on onnxruntime too
        assert_as_near_the_original(session, path, original, feeds)
    expected = cut_at_levels(model := onnx.load(path), feeds)
    result, *levels = InferenceSession(model).run(None, feeds)
    np.testing.assert_allclose(result, expected[0], atol=1e-4)
    pairs = zip(levels, expected[1:], strict=True)
    errors = np.concatenate([np.abs(a.astype(int) - b).ravel() for a, b in pairs])
    assert errors.max() <= 1 and errors.mean() < 1e-4
