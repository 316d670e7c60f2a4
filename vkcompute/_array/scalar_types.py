"""What a call such as `vkcompute.float32(1.5)` does."""

from typing import Any

from .._base.dtypes import DType
from .._base.scalar_types import ScalarType
from .._tensor.tensor import Tensor
from .conversion import asarray
from .creation import full


def scalar_type(dtype: DType) -> ScalarType:
    return ScalarType(dtype, _converted)


def _converted(values: Any, dtype: DType) -> Tensor:
    is_number = isinstance(values, int | float)  # which needs no upload
    return full((), values, dtype) if is_number else asarray(values, dtype, copy=True)
