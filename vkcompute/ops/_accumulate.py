"""The Accumulate family, which adds uint8 images to an accumulator in place."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

from .._base.dtypes import DType, int16, uint8, uint32
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from .._tracing import record
from ._operator import Operator
from ._rules import as_float32, require, require_dtype

_STEP = 16
"""With rows padded to a multiple of this, an image is one unbroken run of wide loads."""

_SMALLEST_ALPHA = 2.0**-8
"""Any positive alpha up to this gives the same results, since `alpha * 255` is below 1."""


class _Accumulation(Operator):
    _needs_out = True
    _accumulator_dtype: ClassVar[DType] = int16

    def _infer(self, src: TensorInfo) -> TensorInfo:
        require_dtype("src", src, [uint8])
        return TensorInfo(src.shape, self._accumulator_dtype)

    def _padding(self, info: TensorInfo) -> int:
        return -info.shape[-1] % _STEP if info.shape else 0

    def _store(self, inputs: Sequence[Any], out: Tensor) -> None:
        (src,) = inputs
        padding = self._padding(src.info)
        if 0 < padding <= min(src.info.padding, out.info.padding):
            shape = (*src.shape[:-1], src.shape[-1] + padding)
            src, out = (x._view(x._layout._replace(shape=shape)) for x in (src, out))
        record.assign(out, self._compute(src, out))


@dataclass(frozen=True)
class Accumulate(_Accumulation):
    """`out += src`, saturating in int16."""

    def _compute(self, src: Tensor, total: Tensor) -> Tensor:
        return record.apply("op_accumulate", int16, total, src)


@dataclass(frozen=True)
class AccumulateWeighted(_Accumulation):
    """`out = (1 - alpha) * out + alpha * src` in uint8, computed exactly and rounded down."""

    alpha: float

    _accumulator_dtype = uint8

    def _infer(self, src: TensorInfo) -> TensorInfo:
        require(0 <= as_float32("alpha", self.alpha) <= 1, "alpha must be in [0, 1]", self.alpha)
        return super()._infer(src)

    def _compute(self, src: Tensor, average: Tensor) -> Tensor:
        alpha = as_float32("alpha", self.alpha)
        # From the smallest alpha up, every float32 is a whole multiple of 2**-31.
        weight = record.constant(alpha and int(max(alpha, _SMALLEST_ALPHA) * 2**31), uint32)
        return record.apply("op_accumulate_weighted", uint8, average, src, weight)


@dataclass(frozen=True)
class AccumulateSquared(_Accumulation):
    """`out += (src * src) >> shift`, saturating in int16."""

    shift: int

    def _infer(self, src: TensorInfo) -> TensorInfo:
        holds = isinstance(self.shift, Integral) and 0 <= self.shift <= 15
        require(holds, "shift must be an integer from 0 to 15", repr(self.shift))
        return super()._infer(src)

    def _compute(self, src: Tensor, total: Tensor) -> Tensor:
        shift = record.constant(self.shift, uint32)
        return record.apply("op_accumulate_squared", int16, total, src, shift)
