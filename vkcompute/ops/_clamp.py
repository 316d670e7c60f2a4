"""`Clamp`."""

from dataclasses import dataclass

from .._array.elementwise import clip
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from .._tracing import record
from ._operator import Operator
from ._rules import FLOATS, as_float32, require, require_dtype


@dataclass(frozen=True)
class Clamp(Operator):
    """`src` limited to `[min, max]`, with the bounds rounded to its dtype. NaN stays NaN."""

    min: float
    max: float

    def _bounds(self) -> tuple[float, float]:
        return as_float32("min", self.min), as_float32("max", self.max)

    def _infer(self, src: TensorInfo) -> TensorInfo:
        low, high = self._bounds()
        require_dtype("src", src, FLOATS, "clip")
        require(low <= high, "min must be at most max", f"min={self.min} and max={self.max}")
        return TensorInfo(src.shape, src.dtype)

    def _compute(self, src: Tensor) -> Tensor:
        low, high = (record.constant(bound, src.dtype) for bound in self._bounds())
        return clip(src, low, high)
