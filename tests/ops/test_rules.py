"""The rules that ACL's tables do not reach. None of this needs a device."""

import dataclasses
import pickle
import re

import numpy as np
import pytest

import vkcompute as vc
from vkcompute import ops

from .acl_cases import F16, F32, QASYMM8, S16, S32, U8, U32, described

pytestmark = pytest.mark.host
F64, S64 = described("float64"), described("int64")
A, B = F32(2, 3), F32(3, 4)

ACCEPTED = [
    (ops.Softmax(beta=-3, axis=np.int64(1)), [F16(1, 5)], F16(1, 5)),
    (ops.Softmax(log=np.True_), [F32(7)], F32(7)),
    (ops.Clamp(1, 1), [F32()], F32()),
    (ops.Clamp(-np.inf, 10**400), [F16(0, 3)], F16(0, 3)),
    (ops.Clamp(0.1 + 1e-12, 0.1), [A], A),  # equal in float32
    (ops.Gemm(transpose_a=True, transpose_b=True), [F32(3, 2), F32(4, 3)], F32(2, 4)),
    (ops.Gemm(), [A, B, None], F32(2, 4)),
    (ops.Gemm(beta=0.5), [A, B, F32(4)], F32(2, 4)),
    (ops.Gemm(beta=0), [A, B, F64(9, 9)], F32(2, 4)),
    (ops.Gemm(), [F32(5, 6, 2, 3), F32(6, 3, 4)], F32(5, 6, 2, 4)),
    (ops.Gemm(), [F32(5, 1, 2, 3), F32(5, 3, 4)], F32(5, 1, 2, 4)),
    (ops.Transpose1xW(), [QASYMM8(2, 3, 17)], QASYMM8(2, 2, 48)),
    (ops.Transpose1xW(), [S64(3, 5)], S64(3, 6)),
    (ops.Interleave4x4(), [F16(5, 3)], F16(2, 12)),
    (ops.Gather(-2), [QASYMM8(1, 31), S32(4)], QASYMM8(4, 31)),
    (ops.Accumulate(), [U8(3, 4)], S16(3, 4)),
    (ops.AccumulateWeighted(1), [U8()], U8()),
    (ops.AccumulateSquared(np.uint8(15)), [U8(4)], S16(4)),
]

REFUSED = [
    (ops.Softmax(), [F32(2, 0)], None, "must not be empty.*nn.softmax"),
    (ops.Softmax(), [F32()], None, "1 to 4 dimensions.*nn.softmax"),
    (ops.Softmax(log=True), [F32(1, 1, 1, 2, 3)], None, "1 to 4 dimensions.*nn.log_softmax"),
    (ops.Softmax(axis=0), [F32(1, 31)], None, "must be the last.*nn.softmax"),
    (ops.Softmax(axis=1.0), [A], None, "axis must be in range"),
    (ops.Softmax(beta="1"), [A], None, "beta must be a real number: got '1'"),
    (ops.Softmax(log="no"), [A], None, "log must be True or False"),
    (ops.Softmax(), [F32(1, 31)], F32(31), r"out must have shape \(1, 31\): got \(31,\)"),
    (ops.Softmax(), [F64(3)], None, "got float64"),
    (ops.Softmax(), [], None, "the inputs are src: got 0"),
    (ops.Softmax(), [A, A], None, "the inputs are src: got 2"),
    (ops.Softmax(), [None], None, "src must be a tensor.*NoneType"),
    (ops.Softmax(), [A], (2, 3), "out must be a tensor.*tuple"),
    (ops.Clamp(np.nan, 1), [A], None, "min must be at most max"),
    (ops.Clamp(None, 1), [A], None, "min must be a real number"),
    (ops.Clamp(0, 1), [S32(3)], None, "float16 or float32: got int32.*vkcompute.clip"),
    (ops.Clamp(0, 1), [F32(*[1] * 9)], None, "0 to 8 dimensions"),
    (ops.Gemm(), [A, A], None, r"3 columns must match b's 2 rows: got shapes \(2, 3\)"),
    (ops.Gemm(transpose_a=True), [A, B], None, "2 columns must match b's 3 rows"),
    (ops.Gemm(), [A, F16(3, 4)], None, "b must be float32.*matmul"),
    (ops.Gemm(), [S32(2, 3), S32(3, 4)], None, "a must be float16 or float32.*matmul"),
    (ops.Gemm(), [F32(3), B], None, "a must have 2 to 4 dimensions.*matmul"),
    (ops.Gemm(), [A, F32(1, 3, 4)], None, "batch sizes.*matmul"),
    (ops.Gemm(), [F32(5, 2, 3), F32(6, 3, 4)], None, "batch sizes"),
    (ops.Gemm(), [F32(5, 6, 2, 3), F32(5, 3, 4)], None, "batch sizes"),
    (ops.Gemm(), [F32(5, 1, 2, 3), F32(6, 3, 4)], None, "batch sizes"),
    (ops.Gemm(), [A, B, F32(2)], None, r"c must broadcast to shape \(2, 4\)"),
    (ops.Gemm(), [A, B, F32(1, 2, 4)], None, "c must broadcast"),
    (ops.Gemm(), [A, B, F16(2, 4)], None, "c must be float32"),
    (ops.Gemm(), [A, B], F32(4, 2), "out must have shape"),
    (ops.Gemm(alpha=1j), [A, B], None, "alpha must be a real number"),
    (ops.Gemm(beta=np.ones(2)), [A, B, F32(4)], None, "beta must be a real number"),
    (ops.Gemm(precision="low"), [A, B], None, "precision must be one of"),
    (ops.Transpose1xW(), [U8(5)], None, "2 to 8 dimensions"),
    (ops.Transpose1xW(), [U32(3, 8)], U32(12, 2), r"out must have shape \(2, 12\)"),
    (ops.Interleave4x4(), [QASYMM8(4, 4)], U8(1, 16), "out must be uint8 with Quantization"),
    (ops.Interleave4x4(), [described("complex64")(4, 4)], None, "got complex64"),
    (ops.Gather(), [A, S64(4)], None, "indices must be uint32 or int32.*take"),
    (ops.Gather(), [A, U32()], None, "indices must be 1-D.*take"),
    (ops.Gather(), [F32(27, 27), U32(10)], F32(10, 27), "out must have shape"),
    (ops.Gather(), [U8(3), U32(2)], QASYMM8(2), "out must be uint8: got uint8 with"),
    (ops.Gather(axis=None), [A, U32(1)], None, "axis must be in range"),
    (ops.Accumulate(), [U8(3)], None, "out must be the accumulator"),
    (ops.Accumulate(), [U8(3)], U8(3), "out must be int16"),
    (ops.Accumulate(), [U8(3, 4)], S16(4, 3), "out must have shape"),
    (ops.Accumulate(), [QASYMM8(3)], S16(3), "src must be uint8"),
    (ops.AccumulateWeighted(0.5), [U8(3)], S16(3), "out must be uint8"),
    *[(ops.AccumulateWeighted(a), [U8(3)], U8(3), "alpha must") for a in (-0.1, 1.1, np.nan, "")],
    *[(ops.AccumulateSquared(s), [U8(3)], S16(3), "shift must") for s in (-1, 16, 1.0, None)],
]


@pytest.mark.parametrize(("op", "inputs", "out"), ACCEPTED)
def test_accepted(op, inputs, out):
    status = op.validate(*inputs, out=out)
    assert status
    assert status.reason == ""
    assert op.output_info(*inputs) == out


@pytest.mark.parametrize(("op", "inputs", "out", "reason"), REFUSED)
def test_refused(op, inputs, out, reason):
    status = op.validate(*inputs, out=out)
    assert not status
    assert re.search(f"^{type(op).__name__}: .*{reason}", status.reason), status.reason


def test_inference_raises_the_reason():
    op = ops.Gemm()
    for infer in (op.output_info, op.configure_infos):
        with pytest.raises(vc.ValidationError) as caught:
            infer(A, A)
        assert str(caught.value) == op.validate(A, A).reason


def test_configured_infos_have_only_the_padding_that_the_kernel_likes():
    padded = vc.TensorInfo((3, 27), "uint8", padding=2)
    assert [info.padding for info in ops.Accumulate().configure_infos(padded)] == [5, 5]
    assert [info.padding for info in ops.Interleave4x4().configure_infos(padded)] == [0, 0]
    assert ops.Gemm().configure_infos(A, B, None) == (A, B, F32(2, 4))


@pytest.mark.parametrize("op", [op for op, *_ in ACCEPTED], ids=lambda op: type(op).__name__)
def test_operators_are_frozen_values(op):
    copy = pickle.loads(pickle.dumps(op))
    assert copy == op
    assert hash(copy) == hash(op)
    with pytest.raises(dataclasses.FrozenInstanceError):
        op.axis = 0


def test_tensor_info_refuses_nonsense():
    with pytest.raises(ValueError, match="negative dimensions"):
        vc.TensorInfo((2, -1), "uint8")
    with pytest.raises(ValueError, match="padding must not be negative"):
        vc.TensorInfo(2, "uint8", padding=-1)
    with pytest.raises(TypeError, match="quantization must be"):
        vc.TensorInfo(2, "uint8", quantization=(0.5, 3))
