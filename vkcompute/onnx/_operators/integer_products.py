"""Products and convolutions of quantized bytes, which are summed exactly."""

from ... import _array as gpu
from ..._array import levels
from ..._array.byte_products import BYTES, byte_product, is_number
from ..._array.padding import padded
from ..._base.dtypes import float32
from ..._base.layout import broadcasts_to
from ...nn._convolution import convolve_bytes
from .._graph import Array, is_known
from .._weights import on_gpu
from .convolution import options
from .registry import Call, on_axis, translates
from .windows import function_for


def _zero_point(given: Array) -> levels.ZeroPoint:
    """A number if it is one that is known, since a kernel has less to do for some."""
    if given is None or (is_known(given) and given.size == 1):
        return 0 if given is None else int(given.item())
    tensor = on_gpu(given)
    return gpu.reshape(tensor, ()) if tensor.size == 1 else tensor


def per_row(parameter: Array, a: Array) -> Array:
    """A parameter of the left factor, to broadcast against the result."""
    is_vector = not isinstance(parameter, int) and parameter.ndim == 1
    return parameter[:, None] if is_vector and a.ndim > 1 else parameter


def _check_bytes(*operands: Array) -> None:
    for x in operands:
        if x.dtype not in BYTES:
            raise TypeError(f"it multiplies int8 or uint8: got {x.dtype}")


@translates("MatMulInteger", prefers_known=(2, 3))
def matmul_integer(
    op: Call, a: Array, b: Array, a_zero: Array = None, b_zero: Array = None
) -> Array:
    _check_bytes(a, b)
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    if min(a.ndim, b.ndim) == 0 or left.shape[-1] != right.shape[-2]:
        raise ValueError("the inner sizes of its factors differ")
    zero_points = per_row(_zero_point(a_zero), a), _zero_point(b_zero)
    shapes = (*left.shape[:-1], 1), (*right.shape[:-2], 1, right.shape[-1])
    for zero_point, shape in zip(zero_points, shapes, strict=True):
        if not (isinstance(zero_point, int) or broadcasts_to(zero_point.shape, shape)):
            raise ValueError("it takes one zero point, or one for each row of A or column of B")
    sums = byte_product(left, right, *zero_points)
    sums = sums[..., 0, :] if a.ndim == 1 else sums
    return sums[..., 0] if b.ndim == 1 else sums


@translates("ConvInteger", prefers_known=(2, 3), limits="1 to 3 spatial axes")
def convolve_integer(
    op: Call, x: Array, w: Array, x_zero: Array = None, w_zero: Array = None
) -> Array:
    function_for("conv", x)  # which refuses other ranks
    zero, own = _zero_point(x_zero), _zero_point(w_zero)
    shapes = [() if isinstance(point, int) else point.shape for point in (zero, own)]
    if shapes[0] or shapes[1] not in ((), w.shape[:1]):
        raise ValueError("x takes one zero point, and w one or one for each output channel")
    if added := op.get("added_channels"):
        margins = [(0, added * (axis == 1)) for axis in range(x.ndim)]
        x = padded(x, margins, value=None if is_number(zero, 0) else zero)
    return convolve_bytes(x, w, (zero, own), *options(op, x, w))


def requantized(sums: Array, scale: Array, y_scale: Array, y_zero: Array) -> Array:
    steps = gpu.astype(sums, float32) * levels.in_steps(scale, y_scale, y_zero.dtype)
    if steps.size != sums.size:
        raise ValueError("its scales do not fit its result")
    return levels.nearest_levels(gpu.reshape(steps, sums.shape), y_zero, y_zero.dtype)


@translates("QLinearMatMul", prefers_known=(2, 5), halved_dtype=float32)
def matmul_quantized(op: Call, *inputs: Array) -> Array:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = inputs
    scale = op.widened(per_row(a_scale, a)) * op.widened(b_scale)
    sums = matmul_integer(op, a, b, a_zero, b_zero)
    scale = gpu.reshape(scale, ()) if scale.size == 1 else scale
    return requantized(sums, scale, op.widened(y_scale), y_zero)


@translates("QLinearConv", prefers_known=(2, 5), halved_dtype=float32, limits="1 to 3 spatial axes")
def convolve_quantized(op: Call, *inputs: Array) -> Array:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias = inputs
    sums = convolve_integer(op, x, w, x_zero, w_zero)
    if bias and bias[0] is not None:
        sums = sums + on_axis(bias[0], 1, x.ndim)
    scale = x_scale * on_axis(gpu.reshape(w_scale, -1), 1, x.ndim)
    return requantized(sums, scale, y_scale, y_zero)
