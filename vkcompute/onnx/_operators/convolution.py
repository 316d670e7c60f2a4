"""Convolution and its transpose."""

from typing import Any

from ..._base.dtypes import float16
from .._graph import Array
from .registry import Call, on_axis, translates
from .windows import Window, function_for, shared_out, spatially_padded


@translates("Conv", halved_dtype=float16, limits="1 to 3 spatial axes")
def convolve(op: Call, x: Array, weight: Array, bias: Array = None) -> Array:
    return function_for("conv", x)(x, weight, bias, *options(op, x, weight))


def options(op: Call, x: Array, weight: Array) -> tuple[Any, ...]:
    """The stride, padding, dilation and groups, as `nn` takes them."""
    if (added := op.get("added_channels")) and x.shape[1] != weight.shape[1]:
        raise ValueError(
            f"it takes {weight.shape[1] - added} channels: got {x.shape[1] - added}. "
            f"Those shapes count {added} more, which vkcompute adds"
        )
    window = Window.of(op, x.shape[2:], weight.shape[2:])
    padding = list(zip(window.before, window.after, strict=True))
    return window.strides, padding, window.dilations, op["group"]


@translates("ConvTranspose", halved_dtype=float16, limits="1 to 3 spatial axes")
def convolve_transposed(op: Call, x: Array, weight: Array, bias: Array = None) -> Array:
    rank = x.ndim - 2
    window = Window.of(op, x.shape[2:], weight.shape[2:])
    extra = op.get("output_padding") or [0] * rank
    wanted = op.get("output_shape")
    if not wanted and op["auto_pad"].startswith("SAME"):
        wanted = [size * stride for size, stride in zip(x.shape[2:], window.strides, strict=True)]
    function = function_for("conv_transpose", x)
    full = function(x, weight, stride=window.strides, groups=op["group"], dilation=window.dilations)
    pads = [*window.before, *window.after]
    if wanted:
        totals = [a + b - c for a, b, c in zip(full.shape[2:], extra, wanted[-rank:], strict=True)]
        pads = shared_out([max(total, 0) for total in totals], op["auto_pad"])
        extra = [more - min(total, 0) for more, total in zip(extra, totals, strict=True)]
    after = [more - amount for more, amount in zip(extra, pads[rank:], strict=True)]
    result = spatially_padded(op, full, [-amount for amount in pads[:rank]], after)
    return result if bias is None else result + on_axis(bias, 1, x.ndim)
