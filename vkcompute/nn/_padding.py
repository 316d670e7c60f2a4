"""Padding and cropping."""

from collections.abc import Sequence

from .._array.levels import channel_axis, is_quantized, levels_of
from .._array.manipulation import permute_dims
from .._array.padding import padded
from .._array.promotion import as_tensor
from .._base.errors import ValidationError
from .._base.sizes import as_index
from .._hooks.index import INDEX_LIMIT
from .._tensor.tensor import Tensor
from .._tracing.calls import traced

__all__ = ["pad"]

_MODES = ("constant", "reflect", "replicate", "circular")


@traced
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add elements around the last axes; `pad` is (before, after) for each, the last axis first.

    A negative amount crops. `mode` is "constant", "reflect", "replicate" or "circular". A quantized
    tensor keeps its quantization, and gets the level nearest to `value`.
    """
    x, amounts = as_tensor(input), [as_index(amount) for amount in pad]
    if mode not in _MODES:
        raise ValueError(f"pad: mode must be one of {', '.join(_MODES)}: got {mode!r}")
    if len(amounts) % 2 or len(amounts) > 2 * x.ndim:
        raise ValueError(
            f"pad takes two amounts for each of the last axes: got {tuple(amounts)} for shape "
            f"{x.shape}"
        )
    if mode != "constant" and value:
        raise ValueError(f"pad: only mode 'constant' takes a value: got {value} with {mode!r}")
    amounts += [0] * (2 * x.ndim - len(amounts))
    margins = list(zip(amounts[::2], amounts[1::2], strict=True))[::-1]
    for axis, (length, margin) in enumerate(zip(x.shape, margins, strict=True)):
        _check_margin(axis, length, *margin, mode)
    order = x._layout.memory_order
    x, margins = permute_dims(x, order), [margins[axis] for axis in order]
    if not is_quantized(x):
        result = padded(x, margins, mode, value)
    elif (channels := channel_axis(x)) is None or margins[channels] == (0, 0):
        level = levels_of(x, 0 if value is None else value)
        result = padded(x._quantized(None), margins, mode, level)._quantized(x._quantization)
    else:
        raise ValidationError(f"pad: axis {order[channels]} has scales of its own, so it must stay")
    return permute_dims(result, [order.index(axis) for axis in range(x.ndim)])


def _check_margin(axis: int, length: int, before: int, after: int, mode: str) -> None:
    kept = length + min(before, 0) + min(after, 0)
    most = {"reflect": length - 1, "circular": kept}.get(mode, INDEX_LIMIT)
    if before + length + after < 0 or (mode in ("constant", "circular") and kept < 0):
        problem = "crops more than there is"
    elif max(before, after) > 0 and mode != "constant" and length == 0:
        problem = "has no element to repeat"
    elif max(before, after) > max(most, 0) and most < INDEX_LIMIT:
        problem = f"is more than the {most} that mode {mode!r} can add"
    elif max(before, 0) + length + max(after, 0) >= INDEX_LIMIT:
        problem = "makes it 2**31 elements or longer"
    else:
        return
    raise ValueError(f"pad: ({before}, {after}) on axis {axis}, of size {length}, {problem}")
