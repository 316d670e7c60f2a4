"""The documented operators' maths, in NumPy and in float64."""

import numpy as np

import vkcompute as vc
from tests.support import random_array
from vkcompute import ops

FLOAT32_EPSILON = float(np.finfo(np.float32).eps)


def run_as_in_acl(op, infos, arrays, rng):
    """Configure, allocate, fill, run. The output starts out random, so all of it must be set."""
    *inputs, out = map(vc.allocate, op.configure_infos(*infos))
    step = op.configure(*inputs, out=out)
    for tensor, array in zip(inputs, arrays, strict=True):
        tensor[...] = array
    out[...] = random_array(rng, out.shape, out.dtype)
    step.run()
    assert step.output is out
    return out


def assert_within(tensor, exact, error, dtype):
    """Within `error` of `exact`, before one rounding to `dtype`."""
    result, limits = tensor.numpy(), np.finfo(dtype)
    assert (result.shape, result.dtype) == (exact.shape, dtype)
    # float32 subnormals may flush to zero; float16 ones may not.
    floor = float(limits.smallest_subnormal) / 2 + float(np.finfo(np.float32).smallest_normal)
    allowed = error + (np.abs(exact) + error) * float(limits.eps) / 2 + floor
    np.testing.assert_array_less(np.abs(result - exact) / allowed, 1 + 1e-9)


def assert_softmax(tensor, op, x):
    z = x.astype(np.float64) * float(np.float32(op.beta))
    z -= z.max(-1, keepdims=True)
    logarithm = z - np.log(np.exp(z).sum(-1, keepdims=True))
    # Vulkan allows exp(z) an error of 3 + 2 * |z| units in the last place.
    error = FLOAT32_EPSILON * (8 + 2 * np.abs(z))
    if op.log:
        assert_within(tensor, logarithm, error, x.dtype)
    else:
        assert_within(tensor, np.exp(logarithm), error * np.exp(logarithm), x.dtype)


def assert_gemm(tensor, op, a, b, c=None):
    dtype = a.dtype
    alpha, beta = float(np.float32(op.alpha)), float(np.float32(op.beta))
    a = (a.mT if op.transpose_a else a).astype(np.float64)
    b = (b.mT if op.transpose_b else b).astype(np.float64)
    addend = 0 if c is None or beta == 0 else beta * c.astype(np.float64)
    magnitude = abs(alpha) * (np.abs(a) @ np.abs(b)) + np.abs(addend)
    assert_within(tensor, alpha * (a @ b) + addend, 4 * FLOAT32_EPSILON * magnitude, dtype)


def clamp(op, x):
    with np.errstate(over="ignore"):
        low, high = np.float32([op.min, op.max]).astype(x.dtype)
    return np.minimum(high, np.maximum(low, x))


def _padded(x, axis, multiple):
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, -x.shape[axis] % multiple)
    return np.pad(x, widths)


def transpose_1xw(x):
    width = 16 // x.itemsize
    *batch, rows, columns = (x := _padded(x, -1, width)).shape
    strips = x.reshape(*batch, rows, columns // width, width).swapaxes(-3, -2)
    return strips.reshape(*batch, columns // width, rows * width)


def interleave_4x4(x):
    *batch, rows, columns = (x := _padded(x, -2, 4)).shape
    return x.reshape(*batch, rows // 4, 4, columns).mT.reshape(*batch, rows // 4, columns * 4)


def gather(op, x, indices):
    length = x.shape[op.axis]
    zeros = np.zeros_like(x, shape=np.moveaxis(x, op.axis, 0).shape[1:])
    with_zeros = np.concatenate([x, np.expand_dims(zeros, op.axis)], op.axis)
    return with_zeros.take(np.minimum(indices.astype(np.uint32), length), op.axis)


def accumulate(op, src, total):
    dtype, src, total = total.dtype, src.astype(np.int64), total.astype(np.int64)
    if isinstance(op, ops.AccumulateWeighted):
        alpha = float(np.float32(op.alpha))
        return np.trunc((1 - alpha) * total + alpha * src).astype(dtype)
    addend = src * src >> op.shift if isinstance(op, ops.AccumulateSquared) else src
    return np.clip(total + addend, -32768, 32767).astype(dtype)
