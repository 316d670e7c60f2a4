"""Weights of 4 and 8 bits. References decode the words with NumPy, and multiply in float64."""

import copy
import pickle

import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, recorded_dispatches
from vkcompute import nn


def decoded(weight):
    words, scales = weight.words.numpy(), weight.scales.numpy().astype(float)
    codes = words[..., None] >> np.arange(0, 32, weight.bits) & 2**weight.bits - 1
    levels = codes.reshape(weight.shape) - 2 ** (weight.bits - 1)
    return levels * np.repeat(scales, weight.group_size, axis=-1)


def random_packed(rng, shape, bits=4, group_size=32, dtype=np.float16):
    *rows, columns = shape
    words = rng.integers(2**32, size=(*rows, columns * bits // 32), dtype=np.uint32)
    scales = rng.standard_normal((*rows, columns // group_size)) / 2**bits
    return nn.PackedWeight(vc.asarray(words), vc.asarray(scales.astype(dtype)), bits)


def check_product(found, x, w, rounded_to=np.float32):
    x, w = x.astype(float), w.astype(rounded_to).astype(float)
    expected = x @ w.T
    assert found.shape == expected.shape
    bound = 3e-7 * (abs(x) @ abs(w).T) + float(vc.finfo(found.dtype).eps) * abs(expected)
    np.testing.assert_array_less(abs(found.numpy().astype(float) - expected), bound + 1e-7)


def on_all_tiers(*case):
    return pytest.param(*case, marks=pytest.mark.tiers)


def kernels(dispatches):
    return [dispatch.shader.name for dispatch in dispatches]


@pytest.mark.parametrize(
    ("bits", "dtype"), [(4, "float16"), (4, "float32"), (8, "float16"), (8, "bfloat16")]
)
def test_no_element_is_off_by_over_half_a_step(bits, dtype, rng):
    dtype = getattr(vc, dtype)
    limits = vc.finfo(dtype)
    w = rng.standard_normal((3, 12, 64)) * 10.0 ** rng.integers(-6, 3, (3, 12, 1))
    w[0, :4] = [0], [1.5], [-3], [float(limits.max)]
    w[0, 3, ::2] *= -0.99
    w[1] = abs(w[1])
    w = w.astype(dtype)
    packed = nn.quantize_weight(w, bits)
    assert (packed.shape, packed.dtype, packed.group_size) == (w.shape, dtype, 32)
    assert packed.nbytes == w.size * bits // 8 + w.nbytes // 32

    found, w = decoded(packed), w.astype(float)
    assert_same(nn.dequantize(packed), found.astype(np.float32))
    np.testing.assert_array_equal(found[0, :3], w[0, :3])
    assert abs(found).max() <= float(limits.max)
    steps = abs(packed.scales.numpy().astype(float))
    errors, largest = (abs(x).reshape(*steps.shape, 32).max(-1) for x in (found - w, w))
    errors[0, 3] /= 2  # beside the largest float, the nearest multiple may overflow
    assert (errors <= steps * 0.50001).all()
    finest = largest / (2 ** (bits - 1) - 0.5)
    assert (steps <= finest * (1 + float(limits.eps)) + 2.0**-24).all()


def test_a_group_that_is_not_finite_becomes_nan():
    w = np.ones((3, 12, 64), np.float16)
    w[0, 0, 3], w[0, 1, 40], w[0, 2, 0] = np.nan, np.inf, -np.inf
    is_finite = np.repeat(np.isfinite(w).reshape(3, 12, 2, 32).all(-1), 32, axis=-1)
    assert_same(nn.dequantize(nn.quantize_weight(w, 4)), np.where(is_finite, 1, np.float32("nan")))


@pytest.mark.parametrize(
    ("shape", "bits", "group_size", "dtype"),
    [
        on_all_tiers((37, 1056), 4, 32, "float16"),
        ((5, 16 * 67), 4, 16, "float32"),
        ((3, 24), 4, 24, "float16"),
        on_all_tiers((37, 576), 8, 64, "float16"),
        ((2, 9216), 4, 9216, "float32"),
    ],
)
def test_one_vector(shape, bits, group_size, dtype, rng):
    weight = random_packed(rng, shape, bits, group_size, dtype)
    x = rng.standard_normal((1, 1, shape[1])).astype(dtype)
    with recorded_dispatches() as dispatches:
        found = nn.linear(x, weight)
    assert (found.dtype, kernels(dispatches)) == (dtype, ["matvec_packed"])
    check_product(found, x, decoded(weight))


@pytest.mark.parametrize("rows", [18, 35])
def test_teams_of_several_rows_within_the_guaranteed_limits(rows, rng):
    weight, x = random_packed(rng, (rows, 4128)), np.float32(rng.standard_normal(4128))
    bias = np.float32(rng.standard_normal(rows))
    with planned_for(compute_units=1, **GUARANTEED):
        check_product(nn.linear(x, weight, bias) - bias, x, decoded(weight))


def test_several_loads_in_flight_as_on_a_gpu(rng):
    weight, x = random_packed(rng, (5, 5152)), np.float32(rng.standard_normal(5152))
    with planned_for(kind="discrete"):
        check_product(nn.linear(x, weight), x, decoded(weight))


def test_a_weight_larger_than_a_binding(rng, device):
    if device.runtime == "kompute":
        pytest.skip("Kompute binds tensors whole")
    weight, x = random_packed(rng, (1031, 256)), np.float32(rng.standard_normal((3, 256)))
    with planned_for(binding_bytes=1 << 16):
        check_product(nn.linear(x[0], weight), x[0], decoded(weight))
        check_product(nn.linear(x, weight), x, decoded(weight))


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("bits", "group_size", "dtype"),
    [(4, 8, "float16"), (8, 24, "float16"), (4, 24, "float32"), (4, 24, "bfloat16")],
)
def test_many_rows_expand_no_weight(bits, group_size, dtype, rng):
    dtype = getattr(vc, dtype)
    weight = random_packed(rng, (67, 72), bits, group_size, np.float32)
    x = rng.standard_normal((5, 7, 72)).astype(dtype)
    with recorded_dispatches() as dispatches:
        found = nn.linear(x, weight)
    assert (found.dtype, len(dispatches)) == (dtype, 1)
    check_product(found, x, decoded(weight).astype(np.float32), rounded_to=dtype)


@pytest.mark.parametrize("fusion", ["0", "1"])
def test_a_large_product_needs_no_scratch_for_its_weight(fusion, rng, monkeypatch):
    monkeypatch.setenv("VKCOMPUTE_FUSION", fusion)
    weight, sketch = random_packed(rng, (4096, 1024)), vc.Sketch()
    x = sketch.input(vc.TensorInfo((256, 1024), vc.float32))
    sketch.output(nn.linear(x, weight))
    assert sketch.compile().auxiliary_bytes < weight.nbytes


@pytest.mark.tiers
@pytest.mark.parametrize("bits", [4, 8])
def test_embedding(bits, rng):
    weight, tokens = random_packed(rng, (11, 48), bits, 16), np.array([[3, -1], [0, 3]])
    with recorded_dispatches() as dispatches:
        assert_same(nn.embedding(tokens, weight), decoded(weight)[tokens].astype(np.float16))
    assert len(dispatches) == 1
    with pytest.raises(IndexError):
        nn.embedding(tokens + 8, weight).numpy()


@pytest.mark.parametrize("norm", [nn.rms_norm, on_all_tiers(nn.layer_norm)])
def test_a_norm_and_a_gate_share_the_dispatch(norm, rng):
    gate, up = (random_packed(rng, (21, 1056)) for _ in range(2))
    x = rng.standard_normal(1056) + 1

    @vc.compile
    def layer(x, weights):
        h = norm(x, 1056, eps=0)
        return nn.relu(nn.linear(h, weights[0])) * nn.linear(h, weights[1])

    with recorded_dispatches() as dispatches:
        found = layer(np.float32(x), [gate, up]).numpy()
    assert kernels(dispatches) == ["matvec_packed"]
    x = x - x.mean() * (norm is nn.layer_norm)
    h = x / np.sqrt((x**2).mean())
    expected = np.maximum(decoded(gate) @ h, 0) * (decoded(up) @ h)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)


def test_weights_of_other_kinds_beside_each_other_keep_their_bits(rng):
    weights = [random_packed(rng, (8, 64), bits) for bits in (4, 8)] + [vc.ones((8, 64), "float16")]
    x = vc.asarray(rng.standard_normal(64), vc.float16)

    def products(x):
        return [nn.linear(x, weight) for weight in weights]

    for fused, eager in zip(vc.compile(products)(x), products(x), strict=True):
        assert_same(fused, eager.numpy())


@pytest.mark.parametrize(
    "product",
    [
        lambda x, w: w[1:, 8:] @ x[8:],
        lambda x, w: w[:, 3:] @ x[3:],
        lambda x, w: w[::-2] @ x,
        lambda x, w: x[:9] @ w,
        lambda x, w: w @ w.T,
        lambda x, w: w.reshape(3, 3, 64) @ x,
    ],
)
def test_any_view_of_a_dequantized_weight(product, rng):
    weight, x = random_packed(rng, (9, 64)), np.float32(rng.standard_normal(64))
    found = vc.compile(lambda x: product(x, nn.dequantize(weight)))(x)
    np.testing.assert_allclose(found.numpy(), product(x, decoded(weight)), rtol=1e-5, atol=1e-5)


def test_no_rows():
    assert nn.linear(vc.ones((2, 32)), nn.quantize_weight(vc.ones((0, 32)))).shape == (2, 0)
    assert nn.linear(vc.ones((0, 32)), nn.quantize_weight(vc.ones((2, 32)))).shape == (0, 2)


def test_it_pickles(rng):
    weight = random_packed(rng, (3, 32), 8, 16)
    for other in (pickle.loads(pickle.dumps(weight)), copy.deepcopy(weight)):
        np.testing.assert_array_equal(decoded(other), decoded(weight))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: nn.quantize_weight(w, bits=3), "bits must be 4 or 8"),
        (lambda w: nn.quantize_weight(w, group_size=12), "positive multiple of 8"),
        (lambda w: nn.quantize_weight(w, group_size=0), "positive multiple of 8"),
        (lambda w: nn.quantize_weight(w, group_size=40), "whole groups of 40"),
        (lambda w: nn.quantize_weight(w[0, 0]), "whole groups"),
        (lambda w: nn.linear(w[:, :32], nn.quantize_weight(w)), r"weight of \(2, 64\)"),
        (lambda w: nn.dequantize(nn.quantize_weight(w), 2.0), "its own scales"),
        (lambda w: nn.PackedWeight(w, w, 4), "must be uint32"),
        (lambda w: nn.PackedWeight(vc.astype(w, vc.uint32), w[:1], 4), "each row"),
        (lambda w: nn.PackedWeight(vc.astype(w, vc.uint32), w, 8), "not 64 groups"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(vc.ValidationError, match=message):
        call(vc.Sketch().input(vc.TensorInfo((2, 64), vc.float32)))
