"""`Softmax`."""

from dataclasses import dataclass

from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from ..nn._softmax import scaled_softmax
from ._operator import Operator
from ._rules import (
    FLOATS,
    as_float32,
    require,
    require_axis,
    require_dtype,
    require_flag,
    require_rank,
)


@dataclass(frozen=True)
class Softmax(Operator):
    """The softmax of `beta * src` along the last axis, or with `log` its logarithm."""

    beta: float = 1.0
    axis: int = -1
    log: bool = False

    def _infer(self, src: TensorInfo) -> TensorInfo:
        as_float32("beta", self.beta)
        require_flag("log", self.log)
        general = "nn.log_softmax" if self.log else "nn.softmax"
        require_dtype("src", src, FLOATS)
        require_rank("src", src, 1, 4, general)
        require(0 not in src.shape, "src must not be empty", f"shape {src.shape}", general)
        require_axis(self.axis, src)
        is_last = self.axis in (-1, len(src.shape) - 1)
        require(is_last, f"axis must be the last of shape {src.shape}", self.axis, general)
        return TensorInfo(src.shape, src.dtype)

    def _compute(self, src: Tensor) -> Tensor:
        return scaled_softmax(src, -1, as_float32("beta", self.beta), bool(self.log))
