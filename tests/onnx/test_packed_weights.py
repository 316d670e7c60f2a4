"""Weights of a few bits, against onnxruntime. None may be expanded on the device."""

import re
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import onnx
import pytest

import vkcompute as vc
from tests.support import recorded_dispatches
from vkcompute.onnx import InferenceSession

from .support import assert_agrees, cosines, normal, parse, reference, workload_of
from .test_microsoft import model_of
from .test_models import MINILM, SENTENCES, SMALLEST_COSINE, download, tokenized


def levels(rng, dtype, *shape):
    dtype = getattr(ml_dtypes, dtype, dtype)
    limits = ml_dtypes.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def check(nodes, feeds, **weights):
    """Returns the kernels that ran."""
    with recorded_dispatches() as dispatches:
        assert_agrees(model_of(nodes, feeds, opset=21, **weights), feeds, tolerance=1e-4)
    return [dispatch.shader.name for dispatch in dispatches]


@pytest.mark.parametrize("rows", [(), (2, 3)])
@pytest.mark.parametrize(
    ("bits", "depth", "block", "zero_points"),
    [
        (4, 96, 32, None),
        (4, 80, 32, "bytes"),
        (8, 96, 32, "bytes"),
        (2, 80, 16, "bytes"),
        (4, 37, 16, "floats"),
    ],
)
def test_matmul_n_bits(rows, bits, depth, block, zero_points, rng):
    blocks = -(-depth // block)
    weights = {
        "w": levels(rng, "uint8", 7, blocks, block * bits // 8),
        "s": normal(rng, 7 * blocks) / 2**bits,
        "b": normal(rng, 7),
    }
    if zero_points:
        in_bytes = levels(rng, "uint8", 7, -(-blocks * bits // 8))
        weights["z"] = in_bytes if zero_points == "bytes" else normal(rng, 7, blocks) + 8
    node = f"""y = ms.MatMulNBits<K={depth}, N=7, bits={bits}, block_size={block}>(
        x, w, s, {"z" * bool(zero_points)}, , b)"""
    vector_kernel = "matvec" if zero_points == "floats" else "matvec_packed"
    kernels = check(node, {"x": normal(rng, 1, *rows, depth)}, **weights)
    assert kernels == ["matmul" if rows else vector_kernel]


def test_matmul_n_bits_with_fed_weights_in_reordered_groups(rng):
    feeds = {"x": normal(rng, 3, 64), "w": levels(rng, "uint8", 5, 4, 8), "s": normal(rng, 5, 4)}
    groups = rng.permutation(np.arange(64, dtype=np.int32) // 16)
    node = "y = ms.MatMulNBits<K=64, N=5, block_size=16>(x, w, s, , g)"
    check(node, feeds, g=groups)


@pytest.mark.parametrize(("kind", "outputs", "depth"), [(0, 6, 48), (1, 6, 48), (1, 5, 37)])
def test_matmul_bnb4(kind, outputs, depth, rng):
    size = outputs * depth
    node = f"y = ms.MatMulBnb4<K={depth}, N={outputs}, block_size=32, quant_type={kind}>(x, w, s)"
    weights = {"w": levels(rng, "uint8", -(-size // 2)), "s": normal(rng, -(-size // 32))}
    assert check(node, {"x": normal(rng, 3, depth)}, **weights) == ["matmul"]


@pytest.mark.parametrize(
    ("dtype", "options", "shape", "scales", "zero_points"),
    [
        ("int4", "", (9, 48), (9, 3), None),
        ("uint4", "", (9, 37), (9, 3), None),
        ("int4", ", gather_axis=1, quantize_axis=0", (32, 9), (2, 9), (2, 9)),
        ("uint8", "", (9, 24), (9, 3), (9, 2)),
        ("uint8", ", bits=8", (9, 48), (9, 3), None),
    ],
)
def test_gather_block_quantized(dtype, options, shape, scales, zero_points, rng):
    weights = {"w": levels(rng, dtype, *shape), "s": normal(rng, *scales)}
    weights |= {"z": levels(rng, dtype, *zero_points)} if zero_points else {}
    node = (
        f"y = ms.GatherBlockQuantized<block_size=16{options}>(w, i, s{', z' * bool(zero_points)})"
    )
    assert check(node, {"i": np.array([[8, 0, 9], [-9, -1, -10]])}, **weights) == ["map"]


@pytest.mark.parametrize(
    ("dtype", "options", "shape", "scales", "reader", "kernel"),
    [
        ("int4", "<axis=0, block_size=32>", (96, 7), (3, 7), "MatMul(x, w)", "matvec_packed"),
        ("uint4", "<axis=0, block_size=32>", (88, 7), (3, 7), "MatMul(x, w)", "matvec_packed"),
        ("int8", "<axis=0, block_size=32>", (96, 7), (3, 7), "MatMul(x, w)", "matvec_packed"),
        ("int8", "", (96, 7), (7,), "MatMul(x, w)", "matvec_packed"),
        ("int4", "", (96, 7), (), "MatMul(x, w)", "matvec_packed"),
        ("int4", "<axis=0, block_size=32>", (37, 7), (2, 7), "MatMul(x, w)", "matvec"),
        ("int4", "<axis=1, block_size=5>", (37, 7), (37, 2), "MatMul(x, w)", "matvec"),
        ("uint4", "<block_size=32>", (7, 96), (7, 3), "Gemm<transB=1>(x, w)", "matvec_packed"),
        ("int8", "<axis=0>", (70, 96), (70,), "Gemm<transB=1>(x, w)", "matvec"),
        ("int8", "<block_size=32>", (70, 96), (70, 3), "Gemm<transB=1>(x, w)", "matvec"),
    ],
)
def test_a_product_reads_a_dequantized_constant_in_place(
    dtype, options, shape, scales, reader, kernel, rng
):
    weights = {"q": levels(rng, dtype, *shape), "z": levels(rng, dtype, *scales)}
    feeds = {"x": normal(rng, 1, shape["Gemm" in reader])}
    nodes = f"w = DequantizeLinear{options}(q, s, z)  y = {reader}"
    assert check(nodes, feeds, s=normal(rng, *scales) / 64, **weights) == [kernel]


def test_filters_and_branches_of_4_bits(rng):
    nodes = """w = DequantizeLinear<axis=0>(q, s)  h = Conv(x, w)  y = If(c) <
        then_branch = a () => (float[] t) { v = DequantizeLinear<axis=0>(r, s)  t = Mul(h, v) },
        else_branch = b () => (float[] e) { e = Neg(h) }>"""
    weights = {"q": levels(rng, "int4", 5, 4, 3, 3), "r": levels(rng, "uint4", 5, 1, 1)}
    check(nodes, {"x": normal(rng, 1, 4, 6, 6), "c": np.array(True)}, s=normal(rng, 5), **weights)


@pytest.mark.parametrize("dtype", ["int4", "uint4", None])
def test_activations_of_4_bits_saturate(dtype, rng):
    options, zero = ("", ", z") if dtype else ("<output_dtype=22>", "")
    nodes = f"q = QuantizeLinear{options}(x, s{zero})  y = DequantizeLinear(q, s{zero})"
    weights = {"z": levels(rng, dtype, 3)} if dtype else {}
    check(nodes, {"x": normal(rng, 20, 3) * 4}, s=np.float32([0.5, 0.25, 1]), **weights)


@pytest.mark.parametrize("per_channel", [False, True])
def test_onnxruntimes_static_quantizer_with_weights_of_4_bits(per_channel, rng, tmp_path):
    from onnxruntime.quantization import QuantType, quantize_static

    graph = """(float[2, 4, 3, 3] x) => (float[2, 5] y) {
        h = Conv(x, w)  f = Flatten(h)  y = Gemm<transB=1>(f, m) }"""
    model = parse(graph, 21, w=normal(rng, 8, 4, 3, 3), m=normal(rng, 5, 8))
    feeds, path = {"x": normal(rng, 2, 4, 3, 3)}, tmp_path / "model.onnx"
    samples = SimpleNamespace(get_next=[None, feeds].pop)
    quantize_static(model, path, samples, per_channel=per_channel, weight_type=QuantType.QInt4)
    assert_agrees(path, feeds)


def packed_products(workload):
    return len(re.findall(r"matmul\w*: .*dequantize", str(workload)))


def projections(rng, dtype=np.float32):
    """Three of one input, each with a bias, and a table: all in large constants."""
    nodes, weights = "e = ms.GatherBlockQuantized<block_size=32>(t, i, ts)", {}
    for n in "abc":
        nodes += f""" {n}w = DequantizeLinear<axis=0, block_size=32>({n}q, {n}s, {n}z)
            {n}p = MatMul(e, {n}w)  {n} = Add({n}p, {n}b)"""
        weights |= {f"{n}q": levels(rng, "int4", 256, 1024), f"{n}z": levels(rng, "int4", 8, 1024)}
        weights |= {f"{n}s": dtype(normal(rng, 8, 1024) / 64), f"{n}b": dtype(normal(rng, 1024))}
    weights |= {"t": levels(rng, "uint4", 1024, 256), "ts": dtype(normal(rng, 1024, 8) / 8)}
    feeds = {"i": np.array([3, 1000])}
    return model_of(
        f"{nodes} m = Max(a, b, c)  y = Cast<to=1>(m)", feeds, opset=21, **weights
    ), feeds


@pytest.mark.parametrize(
    ("dtype", "precision", "tolerance"),
    [
        (np.float32, "float32", 1e-5),
        pytest.param(np.float32, "float16", 1e-2, marks=pytest.mark.tiers),
        (np.float16, "float32", 1e-2),
    ],
)
def test_a_file_is_no_larger_on_the_device(dtype, precision, tolerance, rng, tmp_path, device):
    model, feeds = projections(rng, dtype)
    onnx.save(model, path := tmp_path / "model.onnx")
    before = device.memory.used
    session = InferenceSession(path, precision=precision)
    assert device.memory.used - before <= 1.2 * path.stat().st_size
    (found,), (expected,) = session.run(None, feeds), reference(model, feeds)
    np.testing.assert_allclose(found, expected, tolerance, tolerance)
    workload = workload_of(session, feeds)
    assert packed_products(workload) == 1
    assert workload.auxiliary_bytes < path.stat().st_size / 4


def test_4_bits_in_external_data(rng, tmp_path):
    model, feeds = projections(rng)
    (expected,) = reference(model, feeds)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    (found,) = InferenceSession(tmp_path / "model.onnx").run(None, feeds)
    np.testing.assert_allclose(found, expected, 1e-5, 1e-5)


def test_4_bits_are_only_for_weights(rng):
    graph = "(float[2] x) => (float[2] y) { f = Cast<to=1>(q)  y = Add(x, f) }"
    with pytest.raises(NotImplementedError, match=r"the type int4 \('q'\)"):
        InferenceSession(parse(graph, 21, q=levels(rng, "int4", 2)))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (
            "MatMulNBits<K=64, N=4, block_size=32>(x, w, s)",
            r"B must have the size of shape \(4, 32\)",
        ),
        ("MatMulNBits<K=32, N=4, block_size=16>(x, w, s)", r"scales must have the size"),
        ("MatMulNBits<K=30, N=4, block_size=32>(x, w, s)", "A must be rows of 30"),
        ("MatMulNBits<K=32, N=4, block_size=0>(x, w, s)", "must be positive"),
        ("MatMulBnb4<K=32, N=4, block_size=32, quant_type=2>(x, w, s)", "quant_type must be"),
    ],
)
def test_sizes_that_do_not_fit(node, message, rng):
    feeds = {"x": normal(rng, 2, 32)}
    model = model_of(f"y = ms.{node}", feeds, w=levels(rng, "uint8", 64), s=normal(rng, 4))
    with pytest.raises(vc.ValidationError, match=message):
        InferenceSession(model).run(None, feeds)


def quantized_minilm(kind):
    from onnxruntime.quantization import QuantFormat
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model = onnx.load(download(MINILM, "onnx/model.onnx"))
    if kind != "Bnb4":  # for int4, the quantizer would only relabel the opset
        model = onnx.version_converter.convert_version(model, 21)
    if kind == "Bnb4":
        quantizer = MatMulBnb4Quantizer(model, MatMulBnb4Quantizer.NF4, 64)
    else:
        quantizer = MatMulNBitsQuantizer(
            model,
            block_size=32,
            quant_format=QuantFormat[kind],
            op_types_to_quantize=("MatMul", "Gather") if kind == "QOperator" else ("MatMul",),
        )
    quantizer.process()
    return quantizer.model.model


@pytest.mark.download
@pytest.mark.parametrize("kind", ["QOperator", "QDQ", "Bnb4"])
def test_minilm_from_onnxruntimes_quantizers(kind, tmp_path, device):
    onnx.save(quantized_minilm(kind), path := tmp_path / "model.onnx")
    before = device.memory.used
    session, feeds = InferenceSession(path), tokenized(SENTENCES[1:], 8)
    assert device.memory.used - before <= 1.2 * path.stat().st_size
    (found,), (expected,) = session.run(None, feeds), reference(path, feeds)
    assert cosines(found, expected).min() >= SMALLEST_COSINE["float32"]
    assert packed_products(workload_of(session, feeds)) == 6 * 4
