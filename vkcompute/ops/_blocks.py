"""`Transpose1xW` and `Interleave4x4`, which rearrange matrices into blocks for a GEMM kernel."""

import math
from abc import abstractmethod
from dataclasses import dataclass

from .._array.manipulation import matrix_transpose, reshape
from .._base.dtypes import DType
from .._base.integers import ceil_divide
from .._hooks.cursor import VECTOR_BYTES
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from .._tracing import record
from ._operator import Operator
from ._rules import MAX_RANK, require_rank


class _Blocked(Operator):
    """Cuts each matrix into strips of some columns, and lays each strip out as one row."""

    _is_transposed = False

    @abstractmethod
    def _width(self, dtype: DType) -> int:
        """The number of columns in a strip."""

    def _infer(self, src: TensorInfo) -> TensorInfo:
        require_rank("src", src, 2, MAX_RANK)
        *batch, rows, columns = src.shape
        if self._is_transposed:
            rows, columns = columns, rows
        width = self._width(src.dtype)
        shape = (*batch, ceil_divide(columns, width), rows * width)
        return TensorInfo(shape, src.dtype, quantization=src.quantization)

    def _compute(self, src: Tensor) -> Tensor:
        result = self._infer(src.info).shape
        src = matrix_transpose(src) if self._is_transposed else src
        *batch, rows, columns = src.shape
        count, width = math.prod(batch), self._width(src.dtype)
        shape = (count, result[-2], rows, width)
        matrix, row = record.axis_coordinates(shape, 0), record.axis_coordinates(shape, 2)
        column = record.coordinates(shape, (0, width, 0, 1))  # past the last one, it gathers zeros
        strips = record.gather(reshape(src, (count, rows, columns)), [matrix, row, column])
        return reshape(strips, result)


@dataclass(frozen=True)
class Transpose1xW(_Blocked):
    """`out[j, r * W + k] = src[r, j * W + k]`, or 0 past the edge. W elements are 16 bytes."""

    def _width(self, dtype: DType) -> int:
        return VECTOR_BYTES // dtype.itemsize


@dataclass(frozen=True)
class Interleave4x4(_Blocked):
    """`out[i, c * 4 + k] = src[i * 4 + k, c]`, or 0 past the edge."""

    _is_transposed = True

    def _width(self, dtype: DType) -> int:
        return 4
