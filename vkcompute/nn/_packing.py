"""Weights whose integer codes lie side by side in words, with a scale for each group."""

import math
import operator
from dataclasses import dataclass

import numpy as np

from .._array import elementwise, reductions
from .._array.manipulation import reshape
from .._array.promotion import as_floats
from .._base.dtypes import DType, float32, float_limits, int32, is_floating, uint8, uint32
from .._base.errors import ValidationError
from .._base.layout import Shape
from .._base.sizes import pinned
from .._device.device import Device
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .._tracing.trees import Bundle

__all__ = ["PackedWeight", "quantize_weight"]

_GROUP_MULTIPLE = 8  # no word holds codes of two groups


@dataclass(frozen=True, eq=False, slots=True)
class PackedWeight(Bundle):
    """What `quantize_weight` gives. A code `q` stands for `scale * (q - 2**(bits - 1))`.

    The uint32 `words` hold the codes along the last axis, the first in the lowest bits. `scales`
    has one float for each group of them.
    """

    words: Tensor
    scales: Tensor
    bits: int

    def __post_init__(self) -> None:
        words, scales = self.words.shape, self.scales.shape
        _check_bits(self.bits)
        if self.words.dtype != uint32 or not is_floating(self.scales.dtype):
            raise ValidationError(
                f"words must be uint32 and scales floats: got {self.words.dtype} and {self.dtype}"
            )
        if not (words and scales and words[:-1] == scales[:-1] and words[-1] and scales[-1]):
            raise ValidationError(f"each row needs words and scales: got {words} and {scales}")
        if self.shape[-1] % (scales[-1] * _GROUP_MULTIPLE):
            raise ValidationError(
                f"a row of {self.shape[-1]} codes is not {scales[-1]} groups of a multiple of "
                f"{_GROUP_MULTIPLE}"
            )

    @property
    def shape(self) -> Shape:
        """That of the weight which it stands for."""
        *rows, words = self.words.shape
        return (*rows, words * 32 // self.bits)

    @property
    def dtype(self) -> DType:
        """That of the weight which it stands for, and of the scales."""
        return self.scales.dtype

    @property
    def group_size(self) -> int:
        """How many codes share a scale."""
        return self.shape[-1] // self.scales.shape[-1]

    @property
    def nbytes(self) -> int:
        """Of the words and the scales."""
        return self.words.nbytes + self.scales.nbytes

    @property
    def device(self) -> Device:
        """Where they are."""
        return self.words.device


def _check_bits(bits: int) -> None:
    if operator.index(bits) not in (4, 8):
        raise ValidationError(f"bits must be 4 or 8: got {bits}")


def unpacked(weight: PackedWeight, dtype: DType) -> Tensor:
    """Inside a traced function: its values. They take no memory unless they are returned."""
    # A model has few shapes of weights, and a kernel's indices are simpler if it knows them.
    shape = tuple(map(pinned, weight.shape))
    groups = (pinned(weight.scales.size), pinned(weight.group_size))
    codes = reshape(record.unpack(weight.words, weight.bits), groups)
    middle = record.constant(1 << weight.bits - 1, uint8)
    values = record.dequantize(codes, middle, reshape(weight.scales, (groups[0], 1)), dtype)
    return reshape(values, shape)


def dtype_of_weights(x: Tensor) -> DType:
    """For a product with `x`. Matrix units need them rounded; one vector is quicker without."""
    return float32 if math.prod(x.shape[:-1]) == 1 else x.dtype


@traced
def quantize_weight(w: Tensor, bits: int = 4, group_size: int = 32) -> PackedWeight:
    """`w` in 4 or 8 bits, for `linear`, `embedding` and `dequantize`.

    Each `group_size` elements along the last axis share a scale in `w`'s dtype, and are rounded to
    its nearest multiple. A group that holds NaN or an infinity becomes all NaN.
    """
    w = as_floats("quantize_weight", w)
    _check_bits(bits)
    bits, group_size = int(bits), operator.index(group_size)
    if group_size <= 0 or group_size % _GROUP_MULTIPLE:
        raise ValidationError(
            f"group_size must be a positive multiple of {_GROUP_MULTIPLE}: got {group_size}"
        )
    if w.ndim == 0 or w.shape[-1] == 0 or w.shape[-1] % group_size:
        raise ValidationError(
            f"the last axis must be one or more whole groups of {group_size}: got shape {w.shape}"
        )
    *rows, columns = w.shape
    count, per_word, middle = math.prod(w.shape), 32 // bits, 1 << bits - 1
    groups = reshape(w, (count // group_size, group_size))
    scales = _scales(groups, middle)

    steps = record.cast(scales, float32)
    most = elementwise.floor(float(float_limits(w.dtype).max) / abs(steps))  # or it would overflow
    levels = elementwise.clip(elementwise.round(groups / steps), -most, most)
    levels = record.cast(elementwise.clip(levels, -middle, middle - 1), int32)  # NaN gives 0
    codes = reshape(record.cast(levels + middle, uint32), (count // per_word, per_word))
    shifts = record.cast(record.axis_coordinates(codes.shape, 1, bits), uint32)
    words = reductions.sum(codes << shifts, axis=1, dtype=uint32)
    return PackedWeight(
        reshape(words, (*rows, columns // per_word)),
        reshape(scales, (*rows, columns // group_size)),
        bits,
    )


def _scales(groups: Tensor, middle: int) -> Tensor:
    """For levels from `-middle` to `middle - 1`, so that no element is off by over half a step.

    The sign gives the side with more levels to the element of the largest magnitude.
    """
    highest, lowest = (
        record.cast(extreme(groups, axis=1, keepdims=True), float32)
        for extreme in (reductions.max, reductions.min)
    )
    larger, smaller = (
        pick(highest, -lowest) for pick in (elementwise.maximum, elementwise.minimum)
    )
    wanted = elementwise.maximum(larger / middle, smaller / (middle - 0.5))
    nearest = record.cast(
        elementwise.where(elementwise.isfinite(wanted), wanted, np.nan), groups.dtype
    )
    pattern = record.bitcast(nearest, np.dtype(f"u{nearest.dtype.itemsize}"))
    rounded_up = record.bitcast(pattern + (nearest < wanted), nearest.dtype)
    return elementwise.where(highest > -lowest, -rounded_up, rounded_up)
