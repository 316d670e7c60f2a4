"""What layers share to take quantized tensors."""

from collections.abc import Callable
from typing import Any

from .._array import levels
from .._array.byte_products import BYTES
from .._array.promotion import as_tensor
from .._base.dtypes import float32, is_integer
from .._base.errors import ValidationError
from .._tensor.tensor import Tensor
from .._tracing import record


def real_operands(name: str, *operands: Tensor | None) -> list[Any]:
    """If one is quantized, all of them in float32. Plain integers beside it would be ambiguous."""
    if not any(map(levels.is_quantized, operands)):
        return list(operands)
    tensors = [None if x is None else levels.real_values(as_tensor(x)) for x in operands]
    if plain := [x.dtype for x in tensors if x is not None and is_integer(x.dtype)]:
        raise ValidationError(
            f"{name}: beside a quantized tensor, an operand must be a float or quantized too: got "
            f"plain {plain[0]}. Give it its scale with vkcompute.nn.quantize or dequantize"
        )
    return [None if x is None else record.cast(x, float32) for x in tensors]


def multiply_as_bytes(x: Tensor, weight: Tensor) -> bool:
    """Whether both hold bytes whose scales can be applied after the sum."""
    return (
        all(levels.is_quantized(y) and y.dtype in BYTES for y in (x, weight))
        and levels.channel_axis(x) is None
        and levels.channel_axis(weight) in ((None, 0) if weight.ndim > 1 else (None,))
    )


def scaled_sums(sums: Tensor, x_scale: levels.Scale, weight_scale: levels.Scale) -> Tensor:
    scale = levels.operand(x_scale, float32) * levels.operand(weight_scale, float32)
    return record.cast(sums, float32) * scale


def keeping_levels(name: str, x: Tensor, rank: int, layer: Callable[[Tensor], Tensor]) -> Tensor:
    """A layer that averages along the last `rank` axes, on a quantized tensor."""
    check_scales_are_kept(name, x, rank)
    _, zero_point = levels.parameters_of(x)
    means = layer(levels.dequantized(x, 1.0, zero_point))
    return levels.nearest_levels(means, zero_point, x.dtype)._quantized(x._quantization)


def check_scales_are_kept(name: str, x: Tensor, rank: int) -> None:
    """For a layer that mixes the elements along the last `rank` axes."""
    if (axis := levels.channel_axis(x)) is not None and axis >= x.ndim - rank:
        raise ValidationError(
            f"{name}: the scales must not differ along an axis that it changes: got scales along "
            f"axis {axis} of shape {x.shape}"
        )
