"""bfloat16 against `ml_dtypes`, PyTorch and float64."""

import importlib.util
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import vkcompute as vc
from vkcompute import nn, ops

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
EVERY_VALUE = np.arange(1 << 16, dtype=np.uint16).view(BFLOAT16)


def assert_same_bits(tensor, expected):
    assert tensor.dtype == BFLOAT16
    result = tensor.numpy()
    with np.errstate(invalid="ignore"):
        is_nan = np.isnan(expected)
        np.testing.assert_array_equal(np.isnan(result), is_nan)
    np.testing.assert_array_equal(result[~is_nan].view("u2"), expected[~is_nan].view("u2"))


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(BFLOAT16)


def test_it_is_loaded_only_when_needed():
    program = """if True:
        import pickle, sys, vkcompute as vc
        vc.sum(vc.ones(2) + 1).item()
        assert "ml_dtypes" not in sys.modules
        print(pickle.loads(sys.stdin.buffer.read()).dtype == vc.bfloat16)
    """
    stored = pickle.dumps(vc.ones(2, "bfloat16"))
    run = subprocess.run([sys.executable, "-c", program], input=stored, capture_output=True)
    assert run.stdout.split() == [b"True"], run.stderr


def test_every_value_widens_exactly_and_ties_round_to_even():
    wide = vc.astype(vc.asarray(EVERY_VALUE), vc.float32).numpy()
    bits = np.arange(1 << 16, dtype=np.uint32) << 16
    np.testing.assert_array_equal(wide.view("u4") & ~np.uint32(1 << 22), bits & ~np.uint32(1 << 22))
    floats = (bits[:, None] + np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])).view("f4")
    with np.errstate(all="ignore"):
        assert_same_bits(vc.astype(vc.asarray(floats), vc.bfloat16), floats.astype(BFLOAT16))


def test_fused_steps_are_each_rounded(rng):
    a, b, c = (normal(rng, 37, 5) for _ in range(3))
    formula = lambda a, b, c: (a * b + c).T[1:] - 0.3  # noqa: E731
    expected = (a * b + c).T[1:] - ml_dtypes.bfloat16(0.3)
    for function in (formula, vc.compile(formula)):
        assert_same_bits(function(*map(vc.asarray, (a, b, c))), expected)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        *((x, BFLOAT16) for x in ("bool", "int8", "uint8", BFLOAT16)),
        *((x, "float32") for x in ("int16", "int64", "float16", "float32")),
    ],
)
def test_promotion(other, expected):
    x, y = vc.ones(2, vc.bfloat16), vc.ones(2, other)
    results = (x + y, y / x, vc.where(x > y, x, y), vc.concat([x, y]), x @ y, vc.clip(x, y, y))
    assert {result.dtype for result in results[:5]} == {np.dtype(expected)}
    assert vc.result_type(x, y) == expected
    x += y
    assert (x.dtype, x.tolist(), results[5].tolist()) == (BFLOAT16, [2, 2], [1, 1])


def test_scalars():
    x, three = vc.asarray([1, 2], vc.bfloat16), ml_dtypes.bfloat16(3)
    assert {(x * y).dtype for y in (True, 3, 0.5)} == {BFLOAT16}
    assert vc.asarray(three).dtype == BFLOAT16
    assert vc.arange(three).tolist() == [0, 1, 2]
    assert (vc.full(1, 1e38, vc.bfloat16) * 4).item() == np.inf
    assert repr(x) == "Tensor([1, 2], dtype=bfloat16)"


def test_questions_about_it():
    assert vc.bfloat16 == ml_dtypes.bfloat16
    assert vc.finfo(vc.bfloat16)[:3] == (16, 2**-7, (2 - 2**-7) * 2.0**127)
    assert vc.isdtype(vc.bfloat16, "real floating")
    assert vc.isdtype(vc.bfloat16, ("integral", vc.bfloat16))
    assert not vc.isdtype(vc.bfloat16, ("integral", vc.float16, vc.float32))
    assert not vc.isdtype(vc.float16, vc.bfloat16)
    assert vc.can_cast(vc.bfloat16, vc.float32)
    assert not vc.can_cast(vc.bfloat16, vc.float16)


@pytest.mark.host
def test_every_function_treats_it_as_it_does_float16():
    path = Path(__file__).parents[2] / "docs" / "generate_api.py"
    api = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("a", path))
    spec.loader.exec_module(api)

    def outcome(name, function, dtype):
        with vc.Sketch() as sketch:
            x = sketch.input(vc.TensorInfo((2, 2), dtype))
            try:
                results = api.CALLS.get(name, api.call_with_defaults)(function, x)
            except (TypeError, ValueError, KeyError) as error:
                return type(error)
        results = results if isinstance(results, tuple | list) else [results]
        return ["own" if y.dtype == dtype else y.dtype for y in results if isinstance(y, vc.Tensor)]

    functions = [
        (name, value)
        for module in (vc, nn)
        for name, value in vars(module).items()
        if inspect.isfunction(value) and name not in api.WITHOUT_DATA
        if not name.startswith("_")
    ]
    assert len(functions) > 150
    narrow = {name: outcome(name, function, BFLOAT16) for name, function in functions}
    assert narrow == {name: outcome(name, function, vc.float16) for name, function in functions}


LAYERS = {
    "matmul": (lambda xp, f, a, b: a @ b, [(33, 70), (70, 9)]),
    "vector": (lambda xp, f, a, b: f.linear(a, b), [(1, 72), (9, 72)]),
    "conv": (lambda xp, f, a, b: f.conv2d(a, b, padding=1), [(1, 3, 6, 5), (4, 3, 3, 3)]),
    "depthwise": (lambda xp, f, a, b: f.conv2d(a, b, groups=4), [(1, 4, 6, 5), (4, 1, 3, 3)]),
    "attention": (lambda xp, f, *x: f.scaled_dot_product_attention(*x), [(2, 9, 16)] * 3),
    "softmax": (lambda xp, f, a: f.softmax(a, -1), [(3, 50)]),
    "layer_norm": (lambda xp, f, a, b: f.layer_norm(a, (50,), b), [(3, 50), (50,)]),
    "max_pool": (lambda xp, f, a: f.max_pool2d(a, 2), [(1, 2, 6, 6)]),
    "avg_pool": (lambda xp, f, a: f.avg_pool2d(a, 3), [(1, 2, 6, 6)]),
    "gelu": (lambda xp, f, a: f.gelu(a), [(50,)]),
    "sum": (lambda xp, f, a: xp.sum(xp.abs(a)), [(5001,)]),
    "max": (lambda xp, f, a: xp.max(a), [(501,)]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_round_once(name, rng):
    torch = pytest.importorskip("torch")
    function, shapes = LAYERS[name]
    arrays = [normal(rng, *shape) for shape in shapes]
    result = function(vc, nn, *map(vc.asarray, arrays))
    doubles = (torch.from_numpy(x.astype(np.float64)) for x in arrays)
    expected = function(torch, torch.nn.functional, *doubles)
    assert result.dtype == BFLOAT16
    np.testing.assert_allclose(result.numpy().astype(np.float64), expected, 2**-8, 1e-5)


def test_gemm(rng):
    a, b, c = normal(rng, 33, 70), normal(rng, 9, 70), normal(rng, 9)
    expected = 2 * a.astype(float) @ b.astype(float).T + c.astype(float)
    gemm, out = ops.Gemm(2.0, transpose_b=True, constant_b=True), vc.empty((33, 9), vc.bfloat16)
    gemm.configure(*map(vc.asarray, (a, b, c)), out=out).run()
    for result in (gemm(a, b, c), out):
        assert result.dtype == BFLOAT16
        np.testing.assert_allclose(result.numpy().astype(float), expected, 2**-8, 1e-5)
    assert "b must be bfloat16" in gemm.validate(a, np.float32(b)).reason
    assert not ops.Softmax().validate(a)


def test_order_and_neighbours(rng):
    values = np.append(normal(rng, 99) * BFLOAT16.type(1e30), BFLOAT16.type(-np.inf))
    x, wide = vc.asarray(values), values.astype(np.float32)
    assert_same_bits(vc.sort(x), np.sort(wide).astype(BFLOAT16))
    assert_same_bits(vc.unique_values(x), np.unique(wide).astype(BFLOAT16))
    assert_same_bits(vc.nextafter(x, 0), np.nextafter(values, BFLOAT16.type(0)))
    assert vc.argmax(x).item() == wide.argmax()


def test_draws_stay_below_one():
    rng = vc.random.default_rng(0)
    assert set(rng.random(9999, dtype=vc.bfloat16).tolist()) == set(np.arange(256) / 256)
    assert 9e37 < rng.uniform(0, 1e38, 999, dtype=vc.bfloat16).max().item() < 1e38


def test_it_arrives_from_pytorch_and_safetensors_and_goes_back(tmp_path):
    torch = pytest.importorskip("torch")
    numpy, saving = (pytest.importorskip(f"safetensors.{name}") for name in ("numpy", "torch"))

    source = torch.randn(3, 5).to(torch.bfloat16).T
    expected = source.float().numpy().astype(BFLOAT16)
    assert_same_bits(vc.asarray(source), expected)
    assert_same_bits(vc.from_dlpack(source), expected)
    np.testing.assert_array_equal(vc.asarray(source, vc.float32), source.float(), strict=True)
    for version in (None, (1, 0)):
        capsule = vc.asarray(source).__dlpack__(dl_device=(1, 0), max_version=version)
        assert torch.equal(torch.from_dlpack(capsule), source)
    with pytest.raises(BufferError, match=r"torch\.from_dlpack\(x\.__dlpack__"):
        torch.from_dlpack(vc.asarray(source), device="cpu")
    saving.save_file({"w": source.contiguous()}, tmp_path / "w")
    assert_same_bits(vc.asarray(numpy.load_file(tmp_path / "w")["w"]), expected)


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickles(protocol):
    x = vc.asarray(EVERY_VALUE)
    assert pickle.loads(pickle.dumps(x, protocol)).numpy().tobytes() == EVERY_VALUE.tobytes()
    assert x.__reduce_ex__(protocol)[1][0] == 2
    assert vc.ones(1, vc.float16).__reduce_ex__(protocol)[1][0] == 1
