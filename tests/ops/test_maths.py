"""Results that ACL's fixtures never ask for, and places where ACL departs from its reference."""

from fractions import Fraction

import numpy as np
import pytest

import vkcompute as vc
from tests.support import DTYPES, FLOATS, assert_same, random_array, recorded_dispatches
from vkcompute import ops

from . import reference

EACH_FLOAT = pytest.mark.parametrize("dtype", FLOATS, ids=str)


@pytest.mark.tiers
@pytest.mark.parametrize("length", [5, 300, 40_000])
@pytest.mark.parametrize("beta", [-2.0, 0.0, 1e-3, 50.0])
def test_softmax_is_stable_for_any_beta(rng, beta, length):
    x = rng.uniform(-100, 100, (2, length)).astype(np.float32)
    for op in (ops.Softmax(beta), ops.Softmax(beta, log=True)):
        reference.assert_softmax(op(x), op, x)


@pytest.mark.tiers
@EACH_FLOAT
@pytest.mark.parametrize("beta", [3.0, -3.0])
def test_softmax_of_the_largest_values(dtype, beta):
    x = np.array([[1, -1, 0, 1, -1]], dtype) * np.finfo(dtype).max
    assert_same(ops.Softmax(beta)(x), (0.5 * (x * np.sign(beta) > 0)).astype(dtype))


@pytest.mark.tiers
@EACH_FLOAT
def test_softmax_of_infinities_and_nan(dtype):
    x = np.array([[-np.inf, 2], [-np.inf, -np.inf], [np.nan, 1], [np.inf, 1]], dtype)
    nans = [[np.nan, np.nan]] * 3
    assert_same(ops.Softmax()(x), np.array([[0, 1], *nans], dtype))
    assert_same(ops.Softmax(log=True)(x), np.array([[-np.inf, 0], *nans], dtype))


@pytest.mark.tiers
@EACH_FLOAT
@pytest.mark.parametrize("bounds", [(0.1, 0.6), (2, 2), (-np.inf, 0), (-1e6, 1e6)])
def test_clamp_of_special_values(dtype, bounds):
    op = ops.Clamp(*bounds)
    x = np.array([np.nan, np.inf, -np.inf, 65504, -65504, 0.1, 0.3, 0.6, 6e-8], dtype)
    for values in (x, np.resize(x, 2051)):
        assert_same(op(values), reference.clamp(op, values))


def test_clamp_bounds_are_float32_before_they_are_float16():
    just_over_a_tie = 1 + 2.0**-11 + 2.0**-30
    assert_same(ops.Clamp(0, just_over_a_tie)(np.float16([2])), np.float16([1]))


def test_two_different_clamps_both_act_in_one_dispatch(rng):
    x = rng.uniform(0, 1, 3000).astype(np.float32)
    both, tensor = vc.compile(lambda x: ops.Clamp(0.1, 0.6)(ops.Clamp(0.3, 0.9)(x))), vc.asarray(x)
    with recorded_dispatches() as dispatches:
        result = both(tensor)
    assert len(dispatches) == 1
    assert_same(result, x.clip(0.3, 0.6))


@EACH_FLOAT
@pytest.mark.parametrize(("transpose_a", "transpose_b"), [(0, 1), (1, 0), (1, 1)])
def test_gemm_transposes(rng, transpose_a, transpose_b, dtype):
    op = ops.Gemm(-0.7, 1.3, bool(transpose_a), bool(transpose_b))
    a = random_array(rng, (2, 19, 37) if transpose_a else (2, 37, 19), dtype)
    b = random_array(rng, (23, 19) if transpose_b else (19, 23), dtype)
    c = random_array(rng, (37, 23), dtype)
    reference.assert_gemm(op(a, b, c), op, a, b, c)


@pytest.mark.parametrize("beta", [1.0, -0.5])
@pytest.mark.parametrize("shape", [(9, 11), (11,), (9, 1), ()], ids=str)
def test_gemm_adds_all_of_c_after_scaling(rng, shape, beta):
    op = ops.Gemm(0.25, beta)
    a, b, c = (random_array(rng, shape, np.float32) for shape in ((9, 7), (7, 11), shape))
    reference.assert_gemm(op(a, b, c), op, a, b, c)


@pytest.mark.parametrize("batch", [(), (3,), (2, 3)], ids=str)
def test_gemm_batches(rng, batch):
    a, b = (random_array(rng, shape, np.float32) for shape in ((2, 3, 5, 7), (*batch, 7, 6)))
    reference.assert_gemm(ops.Gemm()(a, b), ops.Gemm(), a, b)


def test_gemm_pairs_b_with_the_first_axis_when_the_second_is_1(rng):
    a, b = (random_array(rng, shape, np.float32) for shape in ((3, 1, 5, 7), (3, 7, 6)))
    reference.assert_gemm(ops.Gemm()(a, b), ops.Gemm(), a, b[:, None])


@EACH_FLOAT
def test_gemm_reads_neither_c_nor_out_without_beta(rng, dtype):
    a, b = (random_array(rng, shape, dtype) for shape in ((9, 7), (7, 11)))
    nans = np.full((9, 11), np.nan, dtype)
    for op, c in ((ops.Gemm(beta=0), nans), (ops.Gemm(beta=0), nans[:2]), (ops.Gemm(), None)):
        reference.assert_gemm(op(a, b, c, out=vc.asarray(nans)), op, a, b)


@pytest.mark.tiers
@pytest.mark.parametrize("rows", [1, 32])
def test_float16_gemm_rounds_only_once(rows):
    a, b = np.ones((rows, 4096), np.float16), np.full((4096, 32), 32, np.float16)
    c = np.full(32, -65504, np.float16)
    # The sum is 2**17, which no float16 holds.
    assert_same(ops.Gemm(0.5)(a, b, c), np.full((rows, 32), 32, np.float16))
    assert_same(ops.Gemm(-1)(a, b), np.full((rows, 32), -np.inf, np.float16))


@pytest.mark.tiers
def test_gemm_with_high_precision(rng):
    a, b, c = (random_array(rng, shape, np.float32) for shape in ((40, 70), (70, 50), (50,)))
    exact = 2 * a.astype(np.float64) @ b + c
    error = 2**-19 * (np.abs(a) @ np.abs(b))
    reference.assert_within(ops.Gemm(2, precision="high")(a, b, c), exact, error, np.float32)


def test_gemm_of_empty_matrices():
    c = np.float32([1, 2, 3])
    assert_same(ops.Gemm(beta=2)(vc.zeros((2, 0)), vc.zeros((0, 3)), c), np.tile(2 * c, (2, 1)))
    assert_same(ops.Gemm()(vc.zeros((0, 2)), vc.zeros((2, 3)), c), np.zeros((0, 3), np.float32))


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "int64"])
@pytest.mark.parametrize("shape", [(2, 3, 21, 37), (64, 96), (0, 5), (5, 0)], ids=str)
def test_blocks_of_any_dtype_and_batch(rng, shape, dtype):
    x = random_array(rng, shape, dtype)
    assert_same(ops.Transpose1xW()(x), reference.transpose_1xw(x))
    assert_same(ops.Interleave4x4()(x), reference.interleave_4x4(x))


def test_blocks_at_the_highest_rank(rng):
    x = random_array(rng, (2, 1, 3, 1, 1, 2, 5, 6), np.uint16)
    assert_same(ops.Interleave4x4()(vc.asarray(x)[::-1]), reference.interleave_4x4(x[::-1]))


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_gather_copies_bits_and_gives_zeros_out_of_range(rng, dtype):
    x = random_array(rng, (5, 256), bool if dtype.kind == "b" else f"u{dtype.itemsize}").view(dtype)
    indices = np.int32([4, -1, 0, 5, 256, 2**31 - 1, -(2**31), 2**16 + 1, 255, 4])
    for op in (ops.Gather(0), ops.Gather(1)):
        result = op(x, indices).numpy()
        assert result.dtype == dtype
        assert result.tobytes() == reference.gather(op, x, indices).tobytes()


@pytest.mark.parametrize(("shape", "count"), [((3, 4), 0), ((0, 4), 2), ((3, 0), 2), ((0,), 0)])
def test_gather_with_nothing(shape, count):
    x, indices = np.ones(shape, np.float32), np.zeros(count, np.uint32)
    assert_same(ops.Gather(0)(x, indices), reference.gather(ops.Gather(0), x, indices))


@pytest.mark.tiers
@pytest.mark.parametrize("op", [ops.Accumulate(), *map(ops.AccumulateSquared, range(16))], ids=repr)
def test_sums_saturate_and_may_be_negative(op):
    totals = np.int16([-32768, -32767, -300, -1, 0, 32511, 32512, 32513, 32766, 32767])
    pixels, totals = np.meshgrid(np.arange(256, dtype=np.uint8), totals)
    assert_same(op(pixels, out=vc.asarray(totals)), reference.accumulate(op, pixels, totals))


@pytest.mark.tiers
def test_the_weighted_average_is_exact_for_every_pair_of_values(rng):
    pixels, averages = np.meshgrid(*[np.arange(256, dtype=np.uint8)] * 2)
    edges = [0, 1, 0.5, 0.1, 1 / 3, 1 / 255, 2**-8, 1 - 2**-24, 1e-3, 1e-12, 1e-45]
    for alpha in np.float32([*edges, *rng.random(20), *rng.random(10) / 100]):
        steps = np.array([Fraction(float(alpha)) * d // 1 for d in range(-255, 256)])
        exact = (averages + steps[pixels.astype(int) - averages + 255]).astype(np.uint8)
        assert_same(ops.AccumulateWeighted(alpha)(pixels, out=vc.asarray(averages)), exact)


def test_an_accumulator_is_never_cleared():
    total = vc.zeros((3, 5), vc.int16)
    step = ops.Accumulate().configure(np.full((3, 5), 255, np.uint8), out=total)
    for count in (100, 29):
        for _ in range(count):
            step.run()
        assert_same(total, np.full((3, 5), 25500 if count == 100 else 32767, np.int16))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3)], ids=str)
def test_0_d_and_empty_tensors(shape):
    src, total = map(vc.allocate, ops.Accumulate().configure_infos(vc.TensorInfo(shape, "uint8")))
    src[...], total[...] = 3, 4
    assert_same(ops.Accumulate().configure(src, out=total).run(), np.full(shape, 7, np.int16))
    assert_same(ops.Clamp(1, 2)(vc.zeros(shape)), np.ones(shape, np.float32))
