"""`GemmLowp` and its output stage, against Python's integers."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, random_array, recorded_dispatches
from vkcompute import nn, ops

from .acl_cases import F32, S32, U8

Stage = ops.GemmLowpOutputStage


def info(dtype, zero_point, *shape):
    return vc.TensorInfo(shape, dtype, quantization=vc.Quantization(0.5, zero_point))


def quantized(array, zero_point):
    tensor = vc.allocate(info(array.dtype, zero_point, *array.shape))
    tensor[...] = array
    return tensor


def scaled(x, multiplier, shift):
    """The first rounding takes halves upwards, and the second away from zero."""
    x = (x * 2 ** max(-shift, 0) + 2**31) % 2**32 - 2**31
    high = Fraction(x * multiplier, 2**31) + Fraction(1, 2)
    rest = Fraction(high // 1, 2 ** max(shift, 0))
    return (abs(rest) + Fraction(1, 2)) // 1 * (1 if rest > 0 else -1)


def staged(stage, sums):
    limits = np.iinfo(stage.dtype)
    numbers = (np.asarray(x).astype(object) for x in (sums, stage.multiplier, stage.shift))
    steps = np.frompyfunc(scaled, 3, 1)(*numbers)
    bounded = np.clip((steps + stage.zero_point).astype(np.int64), stage.min, stage.max)
    return np.clip(bounded, limits.min, limits.max).astype(stage.dtype)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "dtypes", "zero_points"),
    [
        ((13, 21), (21, 33), ("uint8", "uint8"), (-2, 300)),
        pytest.param((2, 13, 21), (21, 33), ("int8", "int8"), (-128, 5), marks=pytest.mark.slow),
        ((2, 1, 5, 21), (2, 21, 3), ("uint8", "int8"), (7, 0)),
        ((1, 21), (21, 33), ("uint8", "uint8"), (10, 3)),
        ((3, 0), (0, 2), ("uint8", "uint8"), (10, 3)),
    ],
)
def test_sums_are_exact(rng, a_shape, b_shape, dtypes, zero_points):
    a, b = map(random_array, [rng] * 2, (a_shape, b_shape), dtypes)
    bias = rng.integers(-(10**6), 10**6, b_shape[-1], np.int32)
    result = ops.GemmLowp()(*map(quantized, (a, b), zero_points), bias)
    right = b[:, None] if a.ndim == 4 else b
    exact = (a.astype(int) - zero_points[0]) @ (right.astype(int) - zero_points[1]) + bias
    assert_same(result, exact.astype(np.int32))
    assert result.info.quantization is None


@pytest.mark.tiers
def test_fixed_point_rounding_at_ties_and_extremes(rng):
    ties = [k * 2**n + d for k in (-3, -1, 1, 3) for n in range(0, 30, 3) for d in (-1, 0, 1)]
    sums = np.int32([*ties, -(2**31), 2**31 - 1, *rng.integers(-(2**20), 2**20, 50)])
    pairs = [(m, s) for m in (0, 1, 2**30, 1518500250, 2**31 - 1) for s in (-31, -3, 0, 1, 9, 31)]
    stage = Stage(*zip(*pairs, strict=True), dtype=vc.int16)
    sums = np.repeat(sums[:, None], len(pairs), axis=1)
    assert_same(stage(sums), staged(stage, sums))


@pytest.mark.parametrize(
    "stage",
    [Stage(1518500250, 7, 100), Stage(2**30, 3, -5, vc.int8, min=-5, max=1000, scale=0.25)],
)
def test_bias_zero_point_and_bounds(rng, stage):
    sums, bias = (rng.integers(-20_000, 20_000, shape, np.int32) for shape in [(9, 37), 37])
    result = stage(sums, bias)
    assert_same(result, staged(stage, sums + bias))
    assert result.info.quantization == vc.Quantization(stage.scale, stage.zero_point)


@pytest.mark.tiers
def test_a_layer_with_scales_for_each_column_is_one_dispatch(rng):
    x, w = np.float32(rng.standard_normal((20, 48))), np.float32(rng.standard_normal((12, 48)))
    scales, output = np.abs(w).max(axis=1) / 127, vc.Quantization(0.2, 120)
    a, b = nn.quantize(x, 0.03, 125), nn.quantize(w, scales, 0, vc.int8, axis=0).T
    stage = Stage.from_scale(0.03 * scales, output)
    with recorded_dispatches() as dispatches:
        result = vc.compile(lambda a, b: stage(ops.GemmLowp()(a, b)))(a, b)
    sums = (a.numpy().astype(int) - 125) @ b.numpy().astype(int)
    assert len(dispatches) == 1
    assert_same(result, staged(stage, sums))
    assert np.abs(nn.dequantize(result).numpy() - sums * 0.03 * scales).max() < 0.101


@pytest.mark.host
@pytest.mark.parametrize(
    ("ratio", "expected"),
    [(0.75, (3 << 29, 0)), (0.125, (1 << 30, 2)), (3, (3 << 29, -2)), (0, (0, 0)), (1e-12, (0, 0))],
)
def test_multipliers_from_scales(ratio, expected):
    stage = Stage.from_scale(ratio * 2, vc.Quantization(2, 3))
    assert stage == pickle.loads(pickle.dumps(stage)) == Stage(*expected, 3, scale=2.0)
    with pytest.raises(vc.ValidationError, match="at least 0"):
        Stage.from_scale(-1 - ratio, vc.Quantization(2, 3))


A, B = info("uint8", 3, 2, 5), info("uint8", 3, 5, 4)


@pytest.mark.host
@pytest.mark.parametrize(
    ("op", "inputs", "out", "rule"),
    [
        (ops.Gemm(), [A, B], None, r"a must be float16 .*use vkcompute.ops.GemmLowp"),
        (ops.Gemm(), [F32(2, 5), B], None, r"use vkcompute.nn.linear"),
        (ops.Clamp(0, 1), [A], None, r"use vkcompute.nn.dequantize"),
        (ops.GemmLowp(), [F32(2, 5), B], None, r"a must be quantized .*ops.Gemm "),
        (ops.GemmLowp(), [A, U8(5, 4)], None, "b must be quantized uint8 or int8: got uint8$"),
        (ops.GemmLowp(), [A, info("int16", 0, 5, 4)], None, "b must be quantized"),
        (ops.GemmLowp(), [A, info("int8", 1, 5, 4)], None, "b must be uint8 as a is"),
        (ops.GemmLowp(), [info("int8", 1, 2, 5), B], None, "b must be int8 as a is"),
        (ops.GemmLowp(), [A, info("uint8", 2**40, 5, 4)], None, "zero point must fit"),
        (ops.GemmLowp(), [A, A], None, "5 columns must match b's 2 rows"),
        (ops.GemmLowp(), [A, info("uint8", 0, 3, 5, 4)], None, "batch sizes"),
        (ops.GemmLowp(), [A, B, F32(4)], None, "bias must be int32"),
        (ops.GemmLowp(), [A, B, S32(1, 4)], None, r"bias must have shape \(4,\)"),
        (ops.GemmLowp(), [A, B], A, "out must be int32"),
        (Stage(1), [F32(2, 4)], None, "src must be int32"),
        (Stage(1), [S32(2, 4), S32(2)], None, "bias must have shape"),
        (Stage(1), [S32(2, 4)], U8(2, 4), "out must be uint8 with"),
        (Stage(2**31), [S32(4)], None, "multiplier must be a whole number"),
        (Stage(0.5), [S32(4)], None, "multiplier must be a whole number"),
        (Stage([1, 2]), [S32(4)], None, "one for each of 4 columns"),
        (Stage(1, 32), [S32(4)], None, "shift must be"),
        (Stage(1, zero_point=0.5), [S32(4)], None, "zero_point must be whole"),
        (Stage(1, 0, 1, vc.int16), [S32(4)], None, "0 for int16"),
        (Stage(1, dtype="nonsense"), [S32(4)], None, "dtype must be"),
        (Stage(1, min=5, max=4), [S32(4)], None, "min must be at most max"),
        (Stage(1, min=256), [S32(4)], None, "value of uint8"),
        (Stage(1, scale=0), [S32(4)], None, "scale must be positive"),
    ],
)
def test_rules(op, inputs, out, rule):
    with pytest.raises(vc.ValidationError, match=rule):
        raise vc.ValidationError(op.validate(*inputs, out=out).reason)


def test_rules_for_scales_per_channel():
    def validate(a, zero_point, axis):
        b = nn.quantize(np.ones((5, 5), np.float32), [1, 2, 3, 4, 5], zero_point, "int8", axis=axis)
        return ops.GemmLowp().validate(a or b, b).reason

    assert validate(A, 0, 1) == ""
    assert "along its last axis" in validate(A, 0, 0)
    assert "zero points of 0" in validate(A, 1, 1)
    assert "a must have one scale" in validate(None, 0, 1)
