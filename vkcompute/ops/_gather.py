"""`Gather`."""

from dataclasses import dataclass

from .._array.axes import with_length
from .._array.manipulation import reshape
from .._base.dtypes import int32, uint32
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from .._tracing import record
from ._operator import Operator
from ._rules import require, require_axis, require_dtype, require_rank


@dataclass(frozen=True)
class Gather(Operator):
    """The slices of `src` at `indices` along an axis. A negative or too large index gives zeros."""

    axis: int = -1

    _inputs = ("src", "indices")

    def _infer(self, src: TensorInfo, indices: TensorInfo) -> TensorInfo:
        require_rank("src", src, 1, 4, "take")
        require_axis(self.axis, src)
        require_dtype("indices", indices, (uint32, int32), "take")
        require(len(indices.shape) == 1, "indices must be 1-D", f"shape {indices.shape}", "take")
        shape = with_length(src.shape, self.axis, indices.shape[0])
        return TensorInfo(shape, src.dtype, quantization=src.quantization)

    def _compute(self, src: Tensor, indices: Tensor) -> Tensor:
        shape = with_length(src.shape, self.axis, indices.size)
        where = [record.axis_coordinates(shape, axis) for axis in range(src.ndim)]
        where[self.axis] = reshape(indices, with_length((1,) * src.ndim, self.axis, indices.size))
        return record.gather(src, where)
