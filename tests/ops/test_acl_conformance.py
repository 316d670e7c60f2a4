"""Every table, dataset and configuration check of ACL's tests for these operators."""

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, random_array, recorded_dispatches
from vkcompute import ops

from . import acl_cases as acl
from . import reference
from .acl_cases import F16, F32, QASYMM8, U8, U16, U32
from .reference import run_as_in_acl

FLOAT_TYPES = pytest.mark.parametrize("described", [F32, F16], ids=["F32", "F16"])
ACCUMULATIONS = [ops.Accumulate(), ops.AccumulateWeighted(0.37), ops.AccumulateSquared(3)]
ACCUMULATE_SHAPES = list(dict.fromkeys(acl.SMALL_SHAPES_2020 + acl.SMALL_SHAPES))


def uniform(rng, info, bound):
    return rng.uniform(-bound, bound, info.shape).astype(info.dtype)


def on_every_tier(cases):
    return [pytest.param(case, marks=pytest.mark.tiers) for case in cases]


@pytest.mark.host
@pytest.mark.parametrize(("op", "inputs", "out", "broken_rule"), acl.VERDICTS)
def test_verdicts(op, inputs, out, broken_rule):
    status = op.validate(*inputs, out=out)
    assert bool(status) is (broken_rule is None)
    assert (broken_rule or "") in status.reason

    sketch = vc.Sketch()
    assert sketch.validate(op, *map(sketch.input, inputs), out=out) == status


@pytest.mark.parametrize("verdict", [v for v in acl.VERDICTS if v.broken_rule])
def test_a_call_is_refused_for_the_same_reason(verdict):
    op, infos, out_info, broken_rule = verdict
    inputs, out = list(map(vc.allocate, infos)), out_info and vc.allocate(out_info)
    for call in (op, op.configure):
        with recorded_dispatches() as dispatches:
            with pytest.raises(vc.ValidationError, match=broken_rule):
                call(*inputs, out=out)
            assert not dispatches


@pytest.mark.tiers
@FLOAT_TYPES
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("beta", [1.0, 2.0])
@pytest.mark.parametrize(
    "shape", acl.SOFTMAX_SMALL_SHAPES + acl.SOFTMAX_LARGE_SHAPES + acl.SOFTMAX_4D_SHAPES, ids=str
)
def test_softmax(rng, shape, beta, log, described):
    op, info = ops.Softmax(beta, log=log), described(*shape)
    x = uniform(rng, info, 10)
    reference.assert_softmax(run_as_in_acl(op, [info], [x], rng), op, x)


@pytest.mark.tiers
@pytest.mark.parametrize(("shapes", "described", "low", "high", "fuse"), acl.CLAMP_RUNS)
def test_clamp(rng, shapes, described, low, high, fuse):
    op = ops.Clamp(low, high)
    for info in (described(*shape) for shape in shapes):
        sketch = vc.Sketch()
        once = op(sketch.input(info))
        sketch.output(op(once) if fuse else once)
        workload = sketch.compile()
        assert (workload.dispatch_count, workload.auxiliary_bytes) == (1, 0)
        # None of ACL's own values lies between the bounds.
        for x in (np.resize(acl.CLAMP_FILL, info.shape).astype(info.dtype), uniform(rng, info, 1)):
            assert_same(workload(vc.asarray(x))[0], reference.clamp(op, x))
            assert_same(op(vc.asarray(x)), reference.clamp(op, x))


def check_gemm(rng, case, described, constant_b, with_c):
    m, k, n, alpha, beta = case
    op = ops.Gemm(alpha, beta, constant_b=constant_b)
    infos = [described(m, k), described(k, n), described(m, n)][: 2 + with_c]
    arrays = [uniform(rng, info, 1) for info in infos]
    reference.assert_gemm(run_as_in_acl(op, infos, arrays, rng), op, *arrays)


@FLOAT_TYPES
@pytest.mark.parametrize("constant_b", [True, *on_every_tier([False])])
@pytest.mark.parametrize("case", acl.SMALL_GEMMS + acl.LARGE_GEMMS, ids=str)
def test_gemm(rng, case, constant_b, described):
    check_gemm(rng, case, described, constant_b, with_c=True)


@pytest.mark.parametrize("constant_b", [True, False])
@pytest.mark.parametrize("case", acl.SMALL_GEMMS, ids=str)
def test_gemm_without_c(rng, case, constant_b):
    check_gemm(rng, case, F32, constant_b, with_c=False)


@pytest.mark.host
@pytest.mark.parametrize("case", acl.SMALL_GEMMS, ids=str)
def test_gemm_needs_no_padding(case):
    a, b = F32(case.m, case.k), F32(case.k, case.n)
    assert ops.Gemm().configure_infos(a, b) == (a, b, F32(case.m, case.n))


def check_blocks(rng, op, expected, infos):
    for info in infos:
        x = random_array(rng, info.shape, info.dtype)
        out = run_as_in_acl(op, [info], [x], rng)
        assert_same(out, expected(x))
        assert out.info.quantization == info.quantization


@pytest.mark.tiers
@pytest.mark.parametrize("described", [U32, U16, U8], ids=["U32", "U16", "U8"])
def test_transpose_1xw(rng, described):
    infos = [described(*shape) for shape in acl.TRANSPOSE_1XW_SHAPES]
    check_blocks(rng, ops.Transpose1xW(), reference.transpose_1xw, infos)


@pytest.mark.tiers
@pytest.mark.parametrize("described", [U32, U16, QASYMM8], ids=["U32", "U16", "QASYMM8"])
def test_interleave_4x4(rng, described):
    infos = [described(*shape) for shape in acl.INTERLEAVE_4X4_SHAPES]
    check_blocks(rng, ops.Interleave4x4(), reference.interleave_4x4, infos)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (ops.Transpose1xW(), reference.transpose_1xw),
        (ops.Interleave4x4(), reference.interleave_4x4),
    ],
)
def test_blocks_need_no_padding(rng, op, expected):
    infos = [U32(*shape) for shape in acl.ZERO_PADDING_SHAPES]
    for info in infos:
        assert [configured.padding for configured in op.configure_infos(info)] == [0, 0]
    check_blocks(rng, op, expected, infos)


@pytest.mark.host
@FLOAT_TYPES
@pytest.mark.parametrize("case", acl.SMALL_GATHERS, ids=str)
def test_gather_configuration(case, described):
    *_, out = ops.Gather(case.axis).configure_infos(described(*case.src), U32(case.index_count))
    assert out == described(*case.out)
    assert (out.valid_region.start, out.valid_region.shape) == ((0,) * len(case.out), case.out)


@pytest.mark.parametrize("described", [F32, U16, *on_every_tier([F16, U8])])
@pytest.mark.parametrize("case", acl.SMALL_GATHERS + acl.LARGE_GATHERS, ids=str)
def test_gather(rng, case, described):
    op, info, length = ops.Gather(case.axis), described(*case.src), case.src[case.axis]
    is_float = info.dtype.kind == "f"
    x = uniform(rng, info, 1000) if is_float else random_array(rng, info.shape, info.dtype)
    indices = rng.integers(0, length + length // 9, case.index_count, np.uint32, endpoint=True)
    out = run_as_in_acl(op, [info, U32(case.index_count)], [x, indices], rng)
    assert out.shape == case.out
    assert_same(out, reference.gather(op, x, indices))


@pytest.mark.host
@pytest.mark.parametrize("op", ACCUMULATIONS, ids=repr)
@pytest.mark.parametrize("shape", ACCUMULATE_SHAPES, ids=str)
def test_accumulate_configuration(shape, op):
    src, total = op.configure_infos(U8(*shape))
    assert total.dtype == ("uint8" if isinstance(op, ops.AccumulateWeighted) else "int16")
    for info in (src, total):
        assert info.padding == -(-shape[-1] // 16) * 16 - shape[-1]
        assert (info.valid_region.start, info.valid_region.shape) == ((0,) * len(shape), shape)


@pytest.mark.parametrize("op", ACCUMULATIONS, ids=repr)
@pytest.mark.parametrize(
    "shape", on_every_tier(ACCUMULATE_SHAPES + acl.LARGE_SHAPES) + acl.LARGE_SHAPES_2018, ids=str
)
def test_accumulate(rng, shape, op):
    src, total = map(vc.allocate, op.configure_infos(U8(*shape)))
    step = op.configure(src, out=total)
    pixels = rng.integers(0, 256, shape, np.uint8)
    before = rng.integers(0, 256, shape, total.dtype)
    src[...], total[...] = pixels, before
    step.run()
    assert_same(total, reference.accumulate(op, pixels, before))
    assert_same(src, pixels)
