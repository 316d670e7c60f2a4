"""Weights that stay in their files until they are uploaded, and feeds that override them."""

import gc
import subprocess
import sys
import tempfile

import numpy as np
import onnx
import onnxruntime
import pytest

import vkcompute as vc
from vkcompute.onnx import InferenceSession, _files, _rewrites
from vkcompute.onnx._deferred import LARGEST_KEPT_BYTES

from .support import assert_agrees, normal, parse, reference, workload_of

MIB = 1 << 20
COUNT = LARGEST_KEPT_BYTES // 4


def saved(model, path, **options):
    onnx.save(onnx.ModelProto.FromString(model.SerializeToString()), path, **options)
    return path


def sources_of(model, folder):
    external = {"save_as_external_data": True, "convert_attribute": True}
    return [
        model,
        model.SerializeToString(),
        saved(model, folder / "whole.onnx"),
        saved(model, folder / "split.onnx", location="split.data", **external),
    ]


@pytest.mark.parametrize("count", [COUNT // 2, COUNT, COUNT + 1, 5 * COUNT])
@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8", "u4", "?"])
def test_every_encoding_of_a_tensor(tmp_path, rng, dtype, raw, count):
    w = rng.integers(-99 * (dtype[0] != "u"), 99, count).astype(dtype)
    model = parse("(float[n] x) => (float[n] y) { f = Cast<to=1>(w) y = Add(x, f) }")
    code = onnx.helper.np_dtype_to_tensor_dtype(w.dtype)
    tensor = onnx.helper.make_tensor("w", code, w.shape, w.tobytes() if raw else w, raw)
    model.graph.initializer.append(tensor)
    for source in sources_of(model, tmp_path):
        (y,) = InferenceSession(source).run(None, {"x": np.ones(count, "f4")})
        np.testing.assert_array_equal(y, w.astype("f4") + 1)


def test_weights_in_constant_nodes_subgraphs_and_functions(tmp_path, rng):
    constant = "Constant<value = float[1] {0}>()"
    branch = f"g () => (float[n] r) <float[1] v = {{0}}> {{ k = {constant} r = Sum(k, v, b) }}"
    model = parse(f"""(float[n] x, bool c) => (float[n] y) {{
        w = {constant} a = Mul(x, w) b = l.F(a)
        y = If(c) <then_branch = {branch}, else_branch = {branch}>
    }}
    <domain: "l", opset_import: ["": 18]> F (x) => (y) {{ k = {constant} y = Sub(x, k) }}""")
    model.opset_import.add(domain="l", version=1)
    branches = [attribute.g for attribute in model.graph.node[-1].attribute]
    tensors = [body.node[0].attribute[0].t for body in (model.graph, *model.functions, *branches)]
    for tensor in (*tensors, *(body.initializer[0] for body in branches)):
        tensor.CopyFrom(onnx.numpy_helper.from_array(normal(rng, 2 * COUNT), tensor.name))
    for source in sources_of(model, tmp_path):
        session = InferenceSession(source)
        for choice in (True, False):
            feeds = {"x": normal(rng, 2 * COUNT), "c": np.array(choice)}
            np.testing.assert_allclose(session.run(None, feeds), reference(model, feeds), atol=1e-5)


@pytest.mark.parametrize("raw", [True, False])
def test_damage_to_a_large_tensor_is_refused(raw):
    model = parse("(float[n] x) => (float[n] y) { y = Add(x, w) }")
    w = np.ones(4 * COUNT, "f4" if raw else "f2")
    model.graph.initializer.append(
        onnx.helper.make_tensor("w", 1 if raw else 10, w.shape, w.tobytes() if raw else w, raw)
    )
    data = model.SerializeToString()
    for length in (*range(100), *range(100, len(data), 997), *range(len(data) - 99, len(data))):
        with pytest.raises(vc.ValidationError, match="truncated"):
            InferenceSession(data[:length])
    model.graph.node[0].CopyFrom(onnx.helper.make_node("Cast", ["w"], ["y"], to=1))
    model.graph.initializer[0].dims[0] += 1
    for source in (model, model.SerializeToString()):
        with pytest.raises(vc.ValidationError, match="'w' does not match its shape"):
            InferenceSession(source)


def test_a_session_does_not_depend_on_its_file(tmp_path, rng):
    graph = """(float[2] x) => (float[2] y, float[2] z) {
        part = Slice(w, start, stop) y = Add(x, part)
        n = Shape(x) more = Slice(table, start, n) f = Cast<to=1>(more) z = Add(x, f)
    }"""
    w = normal(rng, 2 * COUNT)
    path = saved(parse(graph, w=w, table=w.astype("f8"), start=[0], stop=[2]), tmp_path / "m.onnx")
    session = InferenceSession(path)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    np.testing.assert_array_equal(session.run(None, {"x": w[:2]}), [2 * w[:2]] * 2)


def test_a_file_for_each_tensor(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(_files, "_MOST_OPEN_FILES", 1)
    weights = {name: normal(rng, 2 * COUNT) for name in "abc"}
    model = parse("(float[n] x) => (float[n] y) { y = Sum(x, a, b, c) }", **weights)
    options = {"save_as_external_data": True, "all_tensors_to_one_file": False}
    assert_agrees(saved(model, tmp_path / "m.onnx", **options), {"x": normal(rng, 2 * COUNT)})


def test_a_computed_weight_and_its_transpose_share_a_buffer(rng):
    graph = """(int64[n] i) => (float[n, 128] y) {
        w = Cast<to=1>(stored) e = Gather(w, i) t = Transpose(w) p = MatMul(e, t)
        other = Neg(t) y = MatMul(p, other)
    }"""
    model = parse(graph, stored=(normal(rng, 128, 128) / 8).astype("f2"))
    assert_agrees(model, {"i": np.arange(3)})
    assert len(InferenceSession(model)._model._weights) == 2


@pytest.mark.parametrize(("matrices", "products"), [(4, 1), (3, 2), (2, 2), (1, 4)])
def test_merged_products_are_bounded(rng, monkeypatch, matrices, products):
    monkeypatch.setattr(_rewrites, "_ALWAYS_MERGED_BYTES", matrices * 80 * 80 * 4)
    body = " ".join(f"p{name} = MatMul(x, {name})" for name in "abcd")
    graph = f"(float[5, 80] x) => (float[5, 80] y) {{ {body} y = Max(pa, pb, pc, pd) }}"
    model = parse(graph, **{name: normal(rng, 80, 80) / 9 for name in "abcd"})
    assert_agrees(model, {"x": normal(rng, 5, 80)})
    nodes = InferenceSession(model)._model._graph.nodes
    assert sum(node.op_type == "MatMul" for node in nodes) == products


DEFAULTS = """(float[n, 80] x, float[80, k] a, float[80, 80] b, float[1] scale, int64[2] shape)
    => (float[?, ?] y, float[n, 80] z) {
    square = Mul(scale, scale)
    p = MatMul(x, a) q = MatMul(x, b) s = Mul(p, square)
    y = Reshape(s, shape)
    z = MatMul(q, fixed)
}"""


def with_defaults(rng):
    weights = {name: normal(rng, 80, 80) / 9 for name in ("a", "b", "fixed")}
    return parse(DEFAULTS, scale=np.float32([3]), shape=[-1, 2], **weights)


def test_a_feed_overrides_an_initializer_that_is_an_input(tmp_path, rng):
    model, x = with_defaults(rng), {"x": normal(rng, 3, 80)}
    overrides = {"a": normal(rng, 80, 6), "scale": np.float32([2]), "shape": np.array([1, -1])}
    sessions = [InferenceSession(source) for source in sources_of(model, tmp_path)]
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    cases = [x | {name: overrides[name] for name in names} for names in (["a"], ["scale"], [])]
    expected = [(feeds, theirs.run(None, feeds)) for feeds in (x, *cases, x | overrides, cases[0])]
    model.graph.initializer[-2].raw_data = b""
    for path in tmp_path.iterdir():
        path.unlink()
    for session in sessions:
        for method in ("get_inputs", "get_overridable_initializers"):
            ours, others = (getattr(s, method)() for s in (session, theirs))
            assert [(v.name, v.type, v.shape) for v in ours] == [
                (v.name, v.type, v.shape) for v in others
            ]
        for feeds, results in expected:
            for result, wanted in zip(session.run(None, feeds), results, strict=True):
                np.testing.assert_allclose(result, wanted, atol=1e-4, strict=True)


def test_defaults_cost_nothing_until_they_are_fed(device, rng):
    listed, plain, x = with_defaults(rng), onnx.ModelProto(), {"x": normal(rng, 3, 80)}
    plain.CopyFrom(listed)
    del plain.graph.input[1:]
    sessions, sizes = [], []
    for model in (plain, listed):
        gc.collect()
        before = device.memory.used
        sessions.append(InferenceSession(model))
        sizes.append(device.memory.used - before)
    assert sizes[0] == sizes[1]
    assert str(workload_of(sessions[0], x)) == str(workload_of(sessions[1], x))
    before = device.memory.used
    sessions[1].run(None, x | {"scale": np.float32([2])})
    assert device.memory.used - before < 80 * 80 * 4


def test_defaults_stay_in_memory_if_no_temporary_file_can_be_made(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert_agrees(with_defaults(rng), {"x": normal(rng, 3, 80), "scale": np.float32([2])}, 1e-4)


def test_bad_overrides(tmp_path, rng):
    model, x = with_defaults(rng), {"x": normal(rng, 3, 80)}
    path = saved(model, tmp_path / "m.onnx")
    session = InferenceSession(path)
    for feeds, message in [
        (x | {"fixed": x["x"]}, "'fixed' is not an input"),
        (
            x | {"b": x["x"]},
            r"'b' \(float32 of shape \[80, 80\]\) was fed float32 of shape \[3, 80",
        ),
        ({"scale": [1.0]}, "'x' .* is missing"),
    ]:
        with pytest.raises(vc.ValidationError, match=message):
            session.run(None, feeds)
    with path.open("ab") as file:
        file.write(b"more")
    with pytest.raises(vc.ValidationError, match=r"m\.onnx' has changed since the session was"):
        session.run(None, x | {"shape": [2, -1]})
    assert session.run(["y"], x)[0].shape == (120, 2)
    model.ir_version = 3
    assert InferenceSession(model).get_overridable_initializers() == []
    with pytest.raises(vc.ValidationError, match="'scale' is not an input"):
        InferenceSession(model).run(None, x | {"scale": [1.0]})


def test_an_override_that_the_device_cannot_take():
    model = parse("(double[1] w) => (float[1] y) { y = Cast<to=1>(w) }", w=[2.0])
    session = InferenceSession(model)
    with pytest.raises(NotImplementedError, match=r"with \['w'\] fed, .* the type double"):
        session.run(None, {"w": np.ones(1)})
    assert session.run(None, {})[0] == 2


# A software device's memory is the process's own, and it grows during a load. So that it cannot
# hide a copy on the host, the peak is taken between each two uploads.
MEASURE = """
import re, sys
import numpy as np, vkcompute as vc
from vkcompute.onnx import InferenceSession

def resident(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1])

def note_peak():
    on_device = uploaded if device.info.kind == "software" else 0
    peaks.append(resident("VmHWM") - start - on_device)
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")

def upload(device, array, original=vc.Device._upload):
    global uploaded
    note_peak()
    storage = original(device, array)
    device.synchronize()
    uploaded += array.nbytes
    note_peak()
    return storage

device = vc.default_device()
InferenceSession(sys.argv[3])
warm = vc.asarray(np.ones(48 << 20, np.uint8))  # the runtime keeps its staging memory
device.synchronize()
vc.Device._upload, uploaded, peaks, start = upload, 0, [], resident("VmRSS")
note_peak()
peaks.clear()
session = InferenceSession(sys.argv[1], precision=sys.argv[2])
note_peak()
print(max(peaks), uploaded)
"""


def host_peak(path, precision):
    """The most that a load takes beyond the device's copy, and that copy's size."""
    tiny = saved(parse("(float x) => (float y) { y = Neg(x) }"), path.with_name("tiny.onnx"))
    command = [sys.executable, "-c", MEASURE, path, precision, tiny]
    return map(int, subprocess.check_output(command).split())


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("precision", "external"), [("float32", False), ("float16", True)])
def test_a_load_holds_one_tensor_at_a_time(tmp_path, rng, precision, external):
    """Each layer has weights that are merged, folded and laid out anew."""
    body, weights = ["x0 = Gather(table, i)"], {"table": normal(rng, 16384, 512)}
    for n in range(12):
        body.append(f"""q{n} = MatMul(x{n}, a{n}) k{n} = MatMul(x{n}, b{n}) s{n} = Mul(q{n}, k{n})
            w{n} = Cast<to=1>(h{n}) c{n} = Conv(s{n}, w{n})
            x{n + 1} = BatchNormalization(c{n}, v, v, v, v)""")
        matrix = weights["table"][:1024]
        weights |= {f"a{n}": matrix.T, f"b{n}": matrix.T, "v": np.ones(512, "f4")}
        weights[f"h{n}"] = matrix.reshape(512, 512, 2).astype("f2")
    model = parse(f"(int64[n, m] i) => (float[?, ?, ?] x12) {{ {' '.join(body)} }}", **weights)
    path = saved(model, tmp_path / "m.onnx", save_as_external_data=external)
    peak, uploaded = host_peak(path, precision)
    assert uploaded >= 104 * MIB // (2 if precision == "float16" else 1)
    assert peak <= weights["table"].nbytes + 16 * MIB
