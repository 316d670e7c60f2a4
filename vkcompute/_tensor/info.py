"""Descriptions of tensors, which need no device."""

import operator
from dataclasses import dataclass, field
from typing import NamedTuple

from numpy.typing import DTypeLike

from .._base.dtypes import DType, numpy_dtype
from .._base.layout import Shape, ShapeLike, as_shape
from .channels import ChannelQuantization


@dataclass(frozen=True)
class Quantization:
    """An integer `q` stands for `scale * (q - zero_point)`. With uint8 this is ACL's QASYMM8."""

    scale: float
    zero_point: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", float(self.scale))
        object.__setattr__(self, "zero_point", operator.index(self.zero_point))


class ValidRegion(NamedTuple):
    start: Shape
    shape: Shape


@dataclass(frozen=True, init=False)
class TensorInfo:
    """A tensor's shape and dtype. `padding` is the number of spare elements after each row."""

    shape: Shape
    dtype: DType
    quantization: Quantization | None
    padding: int
    channel_quantization: ChannelQuantization | None = field(default=None, repr=False)
    """What `nn.quantize` sets in the place of `quantization`, when it is given an `axis`."""

    def __init__(
        self,
        shape: ShapeLike,
        dtype: DTypeLike,
        *,
        quantization: Quantization | None = None,
        padding: int = 0,
        channel_quantization: ChannelQuantization | None = None,
    ) -> None:
        if operator.index(padding) < 0:
            raise ValueError(f"padding must not be negative: got {padding}")
        if not isinstance(quantization, Quantization | None):
            raise TypeError(f"quantization must be a Quantization or None: got {quantization!r}")
        object.__setattr__(self, "shape", as_shape(shape))
        object.__setattr__(self, "dtype", numpy_dtype(dtype).newbyteorder("="))
        object.__setattr__(self, "quantization", quantization)
        object.__setattr__(self, "padding", operator.index(padding))
        object.__setattr__(self, "channel_quantization", channel_quantization)

    @property
    def _is_quantized(self) -> bool:
        return bool(self.quantization or self.channel_quantization)

    @property
    def valid_region(self) -> ValidRegion:
        """The box of elements that hold values. No operator leaves a border undefined."""
        return ValidRegion((0,) * len(self.shape), self.shape)
