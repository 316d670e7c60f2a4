"""`GemmLowp` and `GemmLowpOutputStage`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._array.byte_products import BYTES, byte_product
from .._array.elementwise import clip
from .._array.levels import parameters_of
from .._base.dtypes import DType, int8, int16, int32, uint8
from .._tensor.info import Quantization, TensorInfo
from .._tensor.tensor import Tensor
from .._tracing import record
from ._gemm import paired_with, product_shape
from ._operator import Operator
from ._rules import as_float32, require, require_dtype, require_rank, type_name

_ONE = 1 << 31
"""As a fixed-point multiplier."""
_LONGEST_SHIFT = 31


@dataclass(frozen=True)
class GemmLowp(Operator):
    """The exact int32 sums of `(a - a's zero point) @ (b - b's zero point) + bias`."""

    _inputs = ("a", "b")
    _optional_inputs = ("bias",)

    def _infer(self, a: TensorInfo, b: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        for name, info in (("a", a), ("b", b)):
            instead = "ops.Gemm" if info.dtype.kind == "f" else None
            is_valid = info.dtype in BYTES and info._is_quantized
            require(is_valid, f"{name} must be quantized uint8 or int8", type_name(info), instead)
            _require_zero_point(f"{name}'s zero point", info.quantization)
        require(a.quantization is not None, "a must have one scale", a.channel_quantization)
        shape = product_shape(a, b)
        if channels := b.channel_quantization:
            rule = "b's scales must lie along its last axis"
            require(channels.axis == len(b.shape) - 1, rule, channels, "nn.linear")
            rule = "with a scale for each column, b must be int8 with zero points of 0"
            is_symmetric = b.dtype == int8 and not any(channels.zero_points)
            require(is_symmetric, rule, f"{b.dtype} with {channels}", "nn.linear")
        elif b.quantization and not (b.dtype == int8 and b.quantization.zero_point == 0):
            rule = f"b must be {a.dtype} as a is, or int8 with a zero point of 0"
            require(b.dtype == a.dtype, rule, type_name(b), "nn.linear")
        _require_bias(bias, shape[-1])
        return TensorInfo(shape, int32)

    def _compute(self, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
        b = paired_with(a, b)
        sums = byte_product(a, b, parameters_of(a)[1], parameters_of(b)[1])
        return sums if bias is None else sums + bias._quantized(None)


@dataclass(frozen=True)
class GemmLowpOutputStage(Operator):
    """`(src + bias) * multiplier / 2**(31 + shift) + zero_point`, in fixed point and saturated.

    `multiplier` and `shift` are numbers, or have one for each column. `min` and `max` are further
    bounds on the stored integers. `scale` only goes into the result's quantization.
    """

    multiplier: int | Sequence[int]
    shift: int | Sequence[int] = 0
    zero_point: int = 0
    dtype: DTypeLike = uint8
    min: int | None = None
    max: int | None = None
    scale: float = 1.0

    _optional_inputs = ("bias",)

    def __post_init__(self) -> None:
        for name in ("multiplier", "shift"):
            if isinstance(value := getattr(self, name), list | np.ndarray):
                numbers = value.tolist() if isinstance(value, np.ndarray) else value
                object.__setattr__(self, name, tuple(numbers) if type(numbers) is list else numbers)

    @classmethod
    def from_scale(
        cls,
        src_scale: float | Sequence[float],
        quantization: Quantization,
        dtype: DTypeLike = uint8,
        min: int | None = None,
        max: int | None = None,
    ) -> GemmLowpOutputStage:
        """The stage from sums with one scale, or one for each column, to that quantization."""
        with np.errstate(all="ignore"):
            ratios = np.asarray(src_scale, np.float32) / np.float32(quantization.scale)
        is_valid = ratios.ndim <= 1 and bool(np.all((ratios >= 0) & (ratios < _ONE)))
        rule = "GemmLowpOutputStage: src_scale / scale must be at least 0 and below 2**31"
        require(is_valid, rule, ratios)
        pairs = np.array([_in_fixed_point(float(x)) for x in ratios.flat], np.int64)
        multiplier, shift = (x.reshape(ratios.shape).tolist() for x in pairs.reshape(-1, 2).T)
        return cls(multiplier, shift, quantization.zero_point, dtype, min, max, quantization.scale)

    def _infer(self, src: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        dtype = self._output_dtype()
        require_dtype("src", src, [int32])
        require_rank("src", src, 1, 4)
        _require_bias(bias, src.shape[-1])
        _require_numbers("multiplier", self.multiplier, 0, _ONE - 1, src.shape[-1])
        _require_numbers("shift", self.shift, -_LONGEST_SHIFT, _LONGEST_SHIFT, src.shape[-1])
        is_positive = 0 < as_float32("scale", self.scale) < math.inf
        require(is_positive, "scale must be positive and finite", self.scale)
        require(isinstance(self.zero_point, Integral), "zero_point must be whole", self.zero_point)
        quantization = Quantization(self.scale, self.zero_point)
        _require_zero_point("zero_point", quantization)
        require(
            dtype != int16 or not self.zero_point, "zero_point must be 0 for int16", quantization
        )
        for name, bound in (("min", self.min), ("max", self.max)):
            require(isinstance(bound, Integral | None), f"{name} must be whole", repr(bound))
        low, high = self._bounds()
        rule = f"min must be at most max, with a value of {dtype} between them"
        require(low <= high, rule, f"min={self.min} and max={self.max}")
        return TensorInfo(src.shape, dtype, quantization=quantization)

    def _compute(self, src: Tensor, bias: Tensor | None = None) -> Tensor:
        sums = src if bias is None else src + bias._quantized(None)
        steps = record.apply(
            "op_scale_fixed_point", int32, sums, _numbers(self.multiplier), _numbers(self.shift)
        )
        zero_point = int(self.zero_point)
        low, high = (bound - zero_point for bound in self._bounds())
        return record.cast(clip(steps, low, high) + zero_point, self._output_dtype())

    def _output_dtype(self) -> DType:
        found = [dtype for dtype in (uint8, int8, int16) if _names(self.dtype, dtype)]
        require(bool(found), "dtype must be uint8, int8 or int16", repr(self.dtype))
        return found[0]

    def _bounds(self) -> tuple[int, int]:
        limits = np.iinfo(self._output_dtype())
        return (
            limits.min if self.min is None else max(int(self.min), limits.min),
            limits.max if self.max is None else min(int(self.max), limits.max),
        )


def _names(name: Any, dtype: DType) -> bool:
    try:
        return bool(np.dtype(name) == dtype)
    except (TypeError, ValueError):
        return False


def _require_zero_point(name: str, quantization: Quantization | None) -> None:
    """As in ACL, it need not be a value of the tensor's dtype."""
    limits, zero_point = np.iinfo(int16), quantization.zero_point if quantization else 0
    require(limits.min <= zero_point <= limits.max, f"{name} must fit in int16", zero_point)


def _require_bias(bias: TensorInfo | None, columns: int) -> None:
    """Its quantization, if it has one, is taken to be that of the sums."""
    if bias is not None:
        require(bias.dtype == int32, "bias must be int32", type_name(bias))
        require(bias.shape == (columns,), f"bias must have shape ({columns},)", bias.shape)


def _require_numbers(name: str, value: Any, least: int, most: int, columns: int) -> None:
    numbers = value if isinstance(value, tuple) else (value,)
    rule = f"{name} must be one number, or one for each of {columns} columns"
    require(numbers is not value or len(numbers) == columns, rule, len(numbers))
    for number in numbers:
        is_valid = isinstance(number, Integral) and least <= int(number) <= most
        require(is_valid, f"{name} must be a whole number from {least} to {most}", repr(number))


def _numbers(value: int | Sequence[int]) -> Tensor:
    if isinstance(value, Sequence):
        return record.current_graph().embed(np.array(value, int32))
    return record.constant(value, int32)


def _in_fixed_point(ratio: float) -> tuple[int, int]:
    """A multiplier and a shift. They are exact, as a float32 has fewer digits."""
    fraction, exponent = math.frexp(ratio)
    return (int(fraction * _ONE), -exponent) if -exponent <= _LONGEST_SHIFT else (0, 0)
