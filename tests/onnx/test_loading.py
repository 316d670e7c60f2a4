import numpy as np
import onnx
import pytest

import vkcompute as vc
from vkcompute.onnx import InferenceSession, _files

from .support import assert_agrees, normal, parse, reference

W = np.arange(6, dtype=np.float32)
ADD = "(float[6] x) => (float[6] y) { sum = Add(x, w) y = HardSwish(sum) }"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 24\n"


def assert_runs(source):
    np.testing.assert_allclose(InferenceSession(source).run(None, {"x": W + 3})[0], 2 * W + 3)


def with_external_data(folder, location="weights.bin", **entries):
    model = parse(ADD, w=W)
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def test_takes_a_path_bytes_or_a_proto(tmp_path):
    model = parse(ADD, w=W)
    data = model.SerializeToString()
    path = tmp_path / "mon modèle.onnx"
    path.write_bytes(data)
    for source in (path, str(path), data, bytearray(data), model):
        assert_runs(source)
    assert model.SerializeToString() == data
    with pytest.raises(TypeError, match="got int"):
        InferenceSession(3)
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        InferenceSession(tmp_path / "absent.onnx")


def test_every_truncation_is_refused():
    data = parse(ADD, w=W).SerializeToString()
    for length in range(len(data)):
        with pytest.raises(vc.ValidationError, match="truncated"):
            InferenceSession(data[:length])


def test_a_file_too_big_to_be_a_model_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "_LARGEST_MODEL_BYTES", 99)
    (tmp_path / "weights.bin").write_bytes(bytes(100))
    with pytest.raises(vc.ValidationError, match="not an ONNX model: those are under 2 GiB"):
        InferenceSession(tmp_path / "weights.bin")


def test_an_output_that_is_added_by_its_name_alone():
    model = parse(ADD, w=W)
    model.graph.output.add(name="sum")
    assert_agrees(model, {"x": W})
    assert InferenceSession(model).get_outputs()[1].type == "tensor(float)"


def test_lfs_pointers(tmp_path):
    path = with_external_data(tmp_path)
    for name in ("weights.bin", "model.onnx"):
        (tmp_path / name).write_bytes(POINTER)
        with pytest.raises(vc.ValidationError, match=f"{name}' is a Git LFS pointer"):
            InferenceSession(path)


def test_external_data(tmp_path):
    path = with_external_data(tmp_path / "des poids", offset=3, length=24)
    with pytest.raises(
        FileNotFoundError, match=r"tensor 'w' is stored in .*weights.bin', which is missing"
    ):
        InferenceSession(path)
    data = path.with_name("weights.bin")
    data.write_bytes(b"abc" + W.tobytes())
    assert_runs(path)
    with pytest.raises(vc.ValidationError, match="pass the model's path"):
        InferenceSession(path.read_bytes())
    data.write_bytes(W.tobytes())
    with pytest.raises(vc.ValidationError, match="truncated: tensor 'w' ends at byte 27 of 24"):
        InferenceSession(path)
    with pytest.raises(vc.ValidationError, match="offset '-1'"):
        InferenceSession(with_external_data(path.parent, offset=-1))


@pytest.mark.parametrize(
    "location", ["../outside.bin", "absolute", pytest.param("link.bin", marks=pytest.mark.no_wine)]
)
def test_external_data_must_be_in_the_models_folder(tmp_path, location):
    outside, folder = tmp_path / "outside.bin", tmp_path / "model"
    outside.write_bytes(W.tobytes())
    folder.mkdir()
    if location == "link.bin":
        (folder / location).symlink_to(outside)
    model = with_external_data(folder, outside if location == "absolute" else location)
    with pytest.raises(vc.ValidationError, match="outside the model's folder"):
        InferenceSession(model)


@pytest.mark.no_wine
def test_a_hub_caches_links_are_followed(tmp_path):
    blob = with_external_data(tmp_path / "blobs")
    blob.with_name("0123").write_bytes(W.tobytes())
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(blob)
    (snapshot / "weights.bin").symlink_to(blob.with_name("0123"))
    assert_runs(snapshot / "model.onnx")


def test_tensors_too_big_for_the_device():
    model = parse(ADD, w=W)
    model.graph.initializer[0].dims[:] = [1 << 20, 1 << 20]
    models = [
        model,
        parse("(float[n, 1048576, 1048576] w) => (float[n, ?, ?] y) { y = Neg(w) }"),
        parse("() => (float[?, ?] y) { w = ConstantOfShape(s) y = Neg(w) }", s=[1 << 20] * 2),
    ]
    for model in models:
        with pytest.raises(vc.OutOfMemoryError, match=r"'w' has shape .* 4,398,046,511,104 bytes"):
            InferenceSession(model)


def test_all_that_is_unsupported_is_in_one_message():
    graph = """(float[3] x, double[3] d, string[1] text, map(int64, float[1]) items, int64[3] i)
        => (float[?] y, float8e5m2[3] b, float[3] z) {
        first = StringSplit(text)
        second = StringSplit(text)
        custom = com.example.Magic(x)
        b = Cast<to=19>(x)
        z = RNN<activations=["Magic"]>(x, x, x)
        y = Neg(x)
    }"""
    with pytest.raises(NotImplementedError) as caught:
        InferenceSession(parse(graph, 21))
    for problem in (
        "the operator StringSplit ('first', 'second')",
        "the operator com.example.Magic ('custom')",
        "the type double ('d')",
        "the type string ('text')",
        "the type map ('items')",
        "the type float8e5m2 ('b')",
        "RNN with the activation Magic ('z')",
    ):
        assert problem in str(caught.value)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("wide = Cast<to=11>(i)", r"the type double \('wide'\)"),
        ("wide = CastLike(i, table)", r"the type double \('wide'\)"),
        ("wide = Gather(table, i)", r"the type double \('wide'\)"),
        ("t = Neg(table) wide = Gather(t, i)", r"the type double \('wide'\)"),
    ],
)
def test_float64_never_runs_as_float32(body, message):
    graph = f"(int64[1] i) => (int64[1] y) {{ {body} y = Cast<to=7>(wide) }}"
    with pytest.raises(NotImplementedError, match=message):
        InferenceSession(parse(graph, table=[2.0**24 + 1, 0])).run(None, {"i": [0]})


@pytest.mark.parametrize("opset", [6, 99])
def test_opsets_out_of_range(opset):
    with pytest.raises(NotImplementedError, match=f"Add of opset {opset}"):
        InferenceSession(parse("(float[3] x) => (float[3] y) { y = Add(x, x) }", opset))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Neg(z)", "Neg node 'y' reads 'z', which nothing defines"),
        ("y = Neg(z) z = Abs(y)", "cycle, Neg 'y' -> Abs 'z' -> Neg 'y'"),
        ("y = Neg(y)", "cycle, Neg 'y' -> Neg 'y'"),
        ("z = Neg(x)", "outputs reads 'y'"),
        ("y = Add(x)", "Add node 'y' cannot take 1 inputs"),
        ('y = Add(x, "")', "lacks its input 'B'"),
        ("y = Softmax<axes=0>(x)", "unknown or mistyped attribute 'axes'"),
        ("y = Softmax<axis=0.5>(x)", "unknown or mistyped attribute 'axis'"),
        ("y = LpNormalization<p=3>(x)", r"p=3, which is not one of \(1, 2\)"),
        ('y = Resize<mode="area">(x, "", x)', "mode='area', which is not one of"),
        ('y = Conv<auto_pad="same">(x, x)', "auto_pad='same', which is not one of"),
        ("y = Concat(x, x)", "lacks its attribute 'axis'"),
        ("i = Cast<to=7>(x) y = Add(x, i)", r"Add.*inconsistent type tensor\(int64\)"),
        ("y = Where(x, x, x)", r"Where.*condition.*unsupported type: tensor\(float\)"),
    ],
)
def test_malformed_graphs(body, message):
    with pytest.raises(vc.ValidationError, match=message):
        InferenceSession(parse(f"(float[3] x) => (float[3] y) {{ {body} }}"))


@pytest.mark.parametrize("opset", [8, 18])
def test_a_name_that_is_not_text(opset):
    data = parse("(float[6] x) => (float[6] y) { y = Add(x, name) }", opset, name=W)
    with pytest.raises(vc.ValidationError, match="malformed"):
        InferenceSession(data.SerializeToString().replace(b"name", b"n\x9ame"))


def test_an_output_is_not_truncated_to_a_wrongly_declared_type():
    session = InferenceSession(parse("(float[1] x) => (int64[1] y) { y = Relu(x) }"))
    with pytest.raises(vc.ValidationError, match=r"'y' as tensor\(int64\), and .* as float32"):
        session.run(None, {"x": np.float32([1.5])})


def test_a_models_own_functions():
    model = parse(
        """(float[6] x) => (float[6] y) {
            h = local.Scale<by=2.0>(x, w)
            y = local.Scale<by=-1.0>(h, x)
        }
        <domain: "local", opset_import: ["": 18]>
        Scale <by> (a, b) => (c) {
            k = Constant<value_float: float = @by>()
            m = Mish(a)
            p = Mul(m, k)
            c = Add(p, b)
        }
        """,
        w=W,
    )
    model.opset_import.add(domain="local", version=1)
    assert_agrees(model, {"x": W - 2})


def with_functions(body, *functions, opset=18):
    """Each function is its opset, and its text."""
    texts = (f'<domain: "l", opset_import: ["": {n}, "l": 1]> {text}' for n, text in functions)
    model = parse(f"(float[1, 2] x) => (float[1, 2] y) {{ {body} }} {' '.join(texts)}", opset)
    model.opset_import.add(domain="l", version=1)
    return model


@pytest.mark.parametrize(
    ("call", "slope"),
    [("Leak(x)", 0.5), ("Leak<a=0.25>(x)", 0.25), ("Pass(x)", 0.5), ("Pass<b=2.0>(x)", 2)],
)
def test_a_functions_default_attributes(call, slope):
    model = with_functions(
        f"y = l.{call}",
        (18, "Leak <a: float = 0.5> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }"),
        (18, "Pass <b> (x) => (y) { y = l.Leak<a: float = @b>(x) }"),
    )
    (y,) = InferenceSession(model).run(None, {"x": np.float32([[-1, 3]])})
    assert y.tolist() == [[-slope, 3]]


def test_a_function_of_another_opset_runs_if_it_means_the_same():
    feeds = {"x": np.float32([[-1, 3]])}
    assert_agrees(with_functions("y = l.F(x)", (17, "F (x) => (y) { y = Relu(x) }")), feeds)
    older = (11, "F (x) => (y) { y = Softmax(x) }")
    model = with_functions("a = l.F(x) b = l.Unknown(a) y = Gelu(b)", older, opset=20)
    with pytest.raises(NotImplementedError, match=r"(?s)operator l\.F.*operator l\.Unknown"):
        InferenceSession(model)


def test_a_function_that_calls_itself():
    with pytest.raises(vc.ValidationError, match="calls itself"):
        InferenceSession(with_functions("y = l.F(x)", (18, "F (x) => (y) { y = l.F(x) }")))


def test_types_are_checked_inside_functions():
    model = with_functions("y = l.F(x)", (18, "F (x) => (y) { i = Cast<to=6>(x) y = Add(x, i) }"))
    with pytest.raises(vc.ValidationError, match="inconsistent type"):
        InferenceSession(model)


def test_the_default_domain_may_be_spelled_out():
    model = parse("(float[2] x) => (float[2] y) { y = ai.onnx.Neg(x) }")
    assert_agrees(model, {"x": np.float32([1, 2])})


def shuffled(model, rng):
    model = onnx.ModelProto.FromString(model.SerializeToString())
    bodies = [model.graph, *model.functions]
    for body in bodies:
        nodes = [body.node[i] for i in rng.permutation(len(body.node))]
        del body.node[:]
        body.node.extend(nodes)
        bodies += [item.g for node in body.node for item in node.attribute if item.HasField("g")]
    return model


def test_nodes_may_come_in_any_order(rng):
    model = with_functions(
        """a = Neg(x) b = l.F(a) c = Mish(b) yes = Constant<value = bool {1}>()
        d = If(yes) <
            then_branch = g () => (float[1, 2] r) { t = Abs(c) u = Exp(t) r = Sub(u, a) },
            else_branch = g () => (float[1, 2] r) { t = Sin(b) r = Cos(t) }
        >
        y = Mul(d, x)""",
        (18, "F (x) => (y) { p = Tanh(x) q = Add(p, x) y = Mul(q, p) }"),
    )
    model.graph.output.add(name="c")
    feeds = {"x": np.float32([[-1, 0.5]])}
    for _ in range(8):
        mixed = shuffled(model, rng)
        before = mixed.SerializeToString()
        results = InferenceSession(mixed).run(None, feeds)
        np.testing.assert_allclose(results, reference(model, feeds), 1e-5)
        assert mixed.SerializeToString() == before


def test_a_cycle_through_a_subgraph():
    branch = "g () => (float[3] r) { r = Neg(y) }"
    body = f"z = If(c) <then_branch = {branch}, else_branch = {branch}> y = Abs(z)"
    with pytest.raises(vc.ValidationError, match="cycle, If 'z' -> Abs 'y' -> If 'z'"):
        InferenceSession(parse(f"(bool c) => (float[3] y) {{ {body} }}"))


@pytest.mark.parametrize("opset", [7, 8])
@pytest.mark.parametrize(
    "body",
    [
        "c = Conv(x, w) n = BatchNormalization<spatial=1>(c, v, v, v, v) y = PRelu(n, one)",
        "p = MaxPool<kernel_shape=[2, 2]>(x) y = Upsample<scales=[1.0, 1.0, 2.0, 3.0]>(p)",
        'y = Upsample<mode="linear", scales=[1.0, 1.0, 2.0, 2.0]>(x)',
        "f = Flatten(x) g = Gemm<transB=1>(f, f, one) m = MatMul(g, f) y = Reshape(m, shape)",
        "k = Constant<value = float {0.5}>() g = Greater(x, k) c = Cast<to=1>(g) y = Max(c, x)",
        "d = Dropout(x) l = LRN<size=3>(d) s = Sum(l, x) y = ai.onnx.Mean(s, x)",
    ],
)
def test_opsets_7_and_8(rng, opset, body):
    weights = {"w": normal(rng, 8, 8, 4, 4), "v": W[1:2].repeat(8), "one": W[1:2]}
    graph = f"(float[n, 8, 4, 4] x) => (float[?, ?, ?, ?] y) {{ {body} }}"
    model = parse(graph, opset, shape=[-1, 2, 8, 8], **weights)
    assert_agrees(model, {"x": normal(rng, 2, 8, 4, 4)}, 1e-4)


@pytest.mark.parametrize(
    ("opset", "body", "problem"),
    [
        (17, "y = Gelu(x)", "Gelu in opset 17, though it exists only from opset 20 on"),
        (13, "y = Mish(x)", "Mish in opset 13, though it exists only from opset 18 on"),
        (8, "y = Erf(x)", "Erf in opset 8, though it exists only from opset 9 on"),
        (8, "y = Magic(x)", "the operator Magic"),
        (7, "y = BatchNormalization<spatial=0>(x, x, x, x, x)", "opset 7, with spatial=0"),
        (
            8,
            'y = Scan<num_scan_inputs=1, body = g (float a) => (float b) { b = Neg(a) }>("", x)',
            "Scan of opset 8, with its batch axis",
        ),
    ],
)
def test_an_operator_that_its_opset_keeps_from_running(opset, body, problem):
    graph = f"(float[1, 3] x) => (float[1, 3] y, float[3, 1] z) {{ {body} z = Flatten<axis=2>(x) }}"
    with pytest.raises(NotImplementedError, match=problem + r" \('y'\)$"):
        InferenceSession(parse(graph, opset))
