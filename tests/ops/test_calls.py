"""The ways to call an operator, and what it may and may not write."""

import dataclasses
import pickle

import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches
from vkcompute import ops

from . import reference
from .acl_cases import F16, F32, QASYMM8, S16, U8, U32

CALLS = [
    (ops.Softmax(2.0), [F16(37, 37)]),
    (ops.Clamp(-0.5, 0.5), [F16(37, 37)]),
    (ops.Gemm(0.5, 2.0), [F16(37, 37), F16(37, 37), F16(37, 37)]),
    (ops.Transpose1xW(), [QASYMM8(37, 37)]),
    (ops.Interleave4x4(), [U8(37, 37)]),
    (ops.Gather(0), [QASYMM8(37, 37), U32(37)]),
    (ops.Accumulate(), [U8(37, 37)]),
    (ops.AccumulateWeighted(0.3), [U8(37, 37)]),
    (ops.AccumulateSquared(2), [U8(37, 37)]),
]
EACH_OPERATOR = pytest.mark.parametrize(
    ("op", "infos"), CALLS, ids=[type(op).__name__ for op, _ in CALLS]
)


def filled(rng, info):
    tensor = vc.allocate(info)
    values = random_array(rng, info.shape, info.dtype)
    tensor[...] = values % 40 if info.dtype == np.uint32 else values
    return tensor


def example(rng, op, infos):
    """Inputs, the output's first values, and its values after a plain call."""
    inputs, out = [filled(rng, info) for info in infos], filled(rng, op.output_info(*infos))
    before = out.numpy()
    assert op(*inputs, out=out) is out
    return inputs, before, out.numpy()


def holding(values, info):
    tensor = vc.allocate(info)
    tensor[...] = values
    return tensor


@pytest.mark.tiers
@EACH_OPERATOR
def test_nothing_around_the_output_is_written(rng, op, infos):
    inputs, before, expected = example(rng, op, infos)
    info = op.output_info(*infos)
    rows, columns = info.shape
    surroundings = random_array(rng, (rows + 2, columns + 4), info.dtype)
    surroundings[1:-1, 1:-3] = before
    whole = holding(surroundings, dataclasses.replace(info, shape=surroundings.shape))
    op(*inputs, out=whole[1:-1, 1:-3])
    surroundings[1:-1, 1:-3] = expected
    assert_same(whole, surroundings)


@EACH_OPERATOR
def test_views_and_guaranteed_limits_give_the_same_results(rng, op, infos):
    inputs, before, expected = example(rng, op, infos)
    views = [holding(x.numpy().T[::-1], x.info)[::-1].T for x in inputs]
    with planned_for(**GUARANTEED):
        result = op(*views, out=holding(before, op.output_info(*infos))).numpy()
    # Other limits may mean another order of summation, and so the next float16.
    tolerance = 2**-10 if result.dtype.kind == "f" else 0
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance / 100)


@EACH_OPERATOR
def test_every_way_to_call_gives_the_same_bits(rng, op, infos):
    inputs, before, expected = example(rng, op, infos)
    info = op.output_info(*infos)
    compiled = vc.compile(lambda out, *inputs: op(*inputs, out=out))
    assert_same(compiled(holding(before, info), *inputs), expected)

    sketch = vc.Sketch()
    *placeholders, out = map(sketch.input, [*infos, info])
    sketch.output(op(*placeholders, out=out))
    assert_same(sketch.compile()(*inputs, holding(before, info))[0], expected)

    step = op.configure(*inputs, out=holding(before, info))
    assert_same(step.output, before)
    assert_same(step.run(), expected)
    step.output[...] = before
    vc.compile(step.run)()
    assert_same(step.output, expected)

    if op.validate(*infos):
        for result in (op(*inputs), op.configure(*inputs).run()):
            assert_same(result, expected)
            assert result.info == info


@EACH_OPERATOR
def test_out_costs_no_extra_dispatch(rng, op, infos):
    inputs, out = [filled(rng, info) for info in infos], filled(rng, op.output_info(*infos))
    with recorded_dispatches() as dispatches:
        op(*inputs, out=out)
    assert len(dispatches) == 1


@pytest.mark.parametrize(
    ("op", "infos"),
    [
        (ops.Softmax(), [F32(70, 70)]),
        (ops.Clamp(0, 1), [F32(70, 70)]),
        (ops.Gemm(), [F32(70, 70)] * 3),
        (ops.Transpose1xW(), [U32(32, 128)]),
        (ops.Interleave4x4(), [U32(128, 32)]),
        (ops.Gather(0), [F32(70, 70), U32(70)]),
        (ops.AccumulateWeighted(0.5), [U8(70, 70)]),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("step", [1, -1])
def test_the_output_may_overlap_an_input(rng, op, infos, step):
    shape = op.output_info(*infos).shape
    for position in (i for i, info in enumerate(infos) if len(info.shape) == 2):
        inputs = [filled(rng, info) for info in infos]
        out = vc.reshape(inputs[position], shape)[::step]
        expected = op(*inputs, out=vc.asarray(out.numpy())).numpy()
        assert_same(op(*inputs, out=out), expected)


@pytest.mark.tiers
@pytest.mark.parametrize(("src_padding", "out_padding"), [(5, 5), (5, 0), (0, 5), (4, 4), (21, 6)])
def test_accumulation_with_any_padding(rng, src_padding, out_padding):
    src = filled(rng, vc.TensorInfo((2, 30, 27), "uint8", padding=src_padding))
    total = filled(rng, vc.TensorInfo((2, 30, 27), "int16", padding=out_padding))
    op, pixels, expected = ops.Accumulate(), src.numpy(), total.numpy()
    twice = vc.compile(lambda src, total: op(src, out=op(src, out=total)))
    op(src, out=total)
    twice(src, total)
    for _ in range(3):
        expected = reference.accumulate(op, pixels, expected)
    assert_same(total, expected)


def test_padded_rows_are_accumulated_in_whole_steps():
    src, total = map(vc.allocate, ops.Accumulate().configure_infos(U8(3, 27)))
    wide_src, wide_total = (x._view(x._layout._replace(shape=(3, 32))) for x in (src, total))
    wide_src[...], wide_total[...] = 1, 2
    ops.Accumulate()(src, out=total)
    assert_same(wide_total, np.full((3, 32), 3, np.int16))


@pytest.mark.parametrize("transpose_b", [False, True])
@pytest.mark.parametrize("constant_b", [False, True])
def test_a_step_reads_what_its_tensors_hold_when_it_runs(rng, constant_b, transpose_b):
    op = ops.Gemm(transpose_b=transpose_b, constant_b=constant_b)
    a, b = vc.zeros((5, 8)), vc.zeros((8, 8))
    step = op.configure(a, b)
    for run in range(3):
        a[...] = random_array(rng, a.shape, a.dtype)
        if run == 0 or not constant_b:
            b[...] = random_array(rng, b.shape, b.dtype)
        with recorded_dispatches() as dispatches:
            step.run()
        assert len(dispatches) == 1 + (run == 0 and constant_b and transpose_b)
        reference.assert_gemm(step.output, op, a.numpy(), b.numpy())


def test_a_plain_call_reads_a_constant_b_every_time():
    op, a, b = ops.Gemm(transpose_b=True, constant_b=True), vc.full((2, 3), 1.0), vc.zeros((4, 3))
    op(a, b)
    b[...] = 2
    assert_same(op(a, b), np.full((2, 4), 6, np.float32))


def test_equal_attributes_of_other_types_are_checked_afresh():
    src, total = vc.zeros(3, vc.uint8), vc.allocate(S16(3))
    ops.AccumulateSquared(1)(src, out=total)
    with pytest.raises(vc.ValidationError, match="shift must be an integer"):
        ops.AccumulateSquared(1.0)(src, out=total)


@pytest.mark.parametrize("way", ["__call__", "configure"])
def test_what_is_no_tensor_is_refused(way):
    call, x = getattr(ops.Clamp(0, 1), way), vc.zeros(3)
    with pytest.raises(vc.ValidationError, match="out must be a tensor on the device: got ndarray"):
        call(x, out=np.zeros(3, np.float32))
    with pytest.raises(vc.ValidationError, match="out must be writable"):
        call(x, out=vc.broadcast_to(x[:1], 3))
    assert "writable" in ops.Softmax().validate(x, out=vc.broadcast_to(x[:1], 3)).reason
    with pytest.raises(vc.ValidationError, match=r"got a TensorInfo; use vkcompute\.allocate"):
        call(x.info)
    with pytest.raises(vc.ValidationError, match="src must be a tensor"):
        call([1.0, 2.0])
    with pytest.raises(vc.ValidationError, match="out must be the accumulator"):
        getattr(ops.Accumulate(), way)(vc.zeros(3, vc.uint8))


def test_c_may_be_given_by_name():
    op, a, c = ops.Gemm(), vc.full((2, 2), 1.0), vc.full(2, 5.0)
    for result in (op(a, a, c=c), op.configure(a, a, c=c).run()):
        assert_same(result, np.full((2, 2), 7, np.float32))
    assert op.configure_infos(a, a, c=c) == (a.info, a.info, c.info, op.output_info(a, a, c=c))
    assert "c must broadcast" in op.validate(a, a, c=F32(3)).reason
    for inputs, named in (([a], {"c": c}), ([a, a, c], {"c": c}), ([a, a], {"bias": c})):
        assert "the inputs are a, b, c, in that order" in op.validate(*inputs, **named).reason


@pytest.mark.parametrize(
    ("op", "infos"),
    [
        (ops.Softmax(), [F32(300, 100)]),
        (ops.Clamp(0, 1), [F32(300, 100)]),
        (ops.Gemm(), [F32(600, 40), F32(40, 50), F32(50)]),
        (ops.Transpose1xW(), [U32(30, 10, 99)]),
        (ops.Interleave4x4(), [U32(300, 100)]),
        (ops.Gather(0), [F32(40, 100), U32(300)]),
        (ops.AccumulateWeighted(0.5), [U8(300, 400)]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_tensors_larger_than_a_binding_are_split_or_refused(rng, device, op, infos):
    inputs, before, expected = example(rng, op, infos)
    out = vc.asarray(before)
    with planned_for(binding_bytes=1 << 15):
        if device.runtime == "kompute":
            with pytest.raises(vc.DeviceError, match="Kompute binds tensors whole"):
                op(*inputs, out=out)
            assert_same(out, before)
        else:
            np.testing.assert_allclose(op(*inputs, out=out).numpy(), expected, rtol=0, atol=1e-5)


def test_a_gather_from_more_than_a_binding_is_refused_with_the_limit():
    src, out = vc.zeros((300, 100)), vc.full((2, 100), 1.0)
    with planned_for(binding_bytes=1 << 15):
        with pytest.raises(vc.DeviceError, match="maxStorageBufferRange"):
            ops.Gather(0)(src, np.int32([0, 299]), out=out)
        assert_same(out, np.ones((2, 100), np.float32))


def test_inputs_by_name_and_arrays_as_descriptions():
    a, b = np.ones((2, 3)), np.ones((3, 4), ">f4")
    assert ops.Gemm().validate(a, b=b)
    assert (ops.Gemm()(b=b, a=a).numpy() == 3).all()
    assert "keyword c" in ops.Gemm().validate(a, c=b).reason


def test_a_call_leaves_the_record_as_it_was():
    op, x = ops.Clamp(-0.0, -0.0), vc.ones(2)
    op(x)
    assert vars(op) == {"min": 0, "max": 0}
    assert pickle.loads(pickle.dumps(op)) == op
    plans = len(x.device._plans)
    assert np.signbit(ops.Clamp(-0.0, -0.0)(x).numpy()).all()
    assert len(x.device._plans) == plans
    assert not np.signbit(ops.Clamp(0.0, 0.0)(x).numpy()).any()
    with pytest.raises(vc.ValidationError, match="real number"):
        ops.Clamp([0], np.ones(1))(x)
