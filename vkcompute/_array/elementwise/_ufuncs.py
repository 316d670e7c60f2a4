"""Recording a function of the shader library under the type rules of a NumPy ufunc."""

from typing import Any

import numpy as np

from ..._base.dtypes import DType, bool_, float16, float32, is_bfloat16, narrowed
from ..._tensor.tensor import Tensor
from ..._tracing import record
from ..promotion import as_operand, as_tensor, warn_if_quantized

# Beside the tests, which give bool, these make sense on the integers of a quantized tensor.
_NO_ARITHMETIC = (
    *(np.maximum, np.minimum, np.positive, np.conjugate),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.left_shift, np.right_shift),
)


def _type_of(operand: Any) -> DType | type:
    """A Python number is weak, which NumPy is told by its type."""
    if isinstance(operand, Tensor | np.generic):
        return operand.dtype
    if isinstance(operand, bool):
        return np.dtype(bool)
    return int if isinstance(operand, int) else float if isinstance(operand, float) else complex


def _signature(ufunc: np.ufunc, types: list[Any]) -> list[DType]:
    """bfloat16 follows the rules of float16. Together they make float32."""
    dtypes = [x for x in types if isinstance(x, np.dtype)]
    narrow = next(filter(is_bfloat16, dtypes), None)
    if narrow is None:
        return list(map(narrowed, ufunc.resolve_dtypes((*types, None))))
    stand_in = float32 if float16 in dtypes else float16
    found = _signature(ufunc, [stand_in if x == narrow else x for x in types])
    return [narrow if dtype == float16 else dtype for dtype in found]


def resolve(ufunc: np.ufunc, *operands: Any) -> tuple[list[Tensor], DType]:
    """The operands in the dtypes that `ufunc` computes with, and the dtype of its result."""
    operands = tuple(map(as_operand, operands))
    *inputs, output = _signature(ufunc, list(map(_type_of, operands)))
    if output != bool_ and ufunc not in _NO_ARITHMETIC:
        warn_if_quantized(ufunc.__name__, *operands)
    return [as_tensor(x, dtype) for x, dtype in zip(operands, inputs, strict=True)], output


def apply_as(ufunc: np.ufunc, function: str, *operands: Any, costly: bool = False) -> Tensor:
    """`function` on each element. It promotes, and refuses dtypes, as `ufunc` does."""
    tensors, dtype = resolve(ufunc, *operands)
    return record.apply(function, dtype, *tensors, costly=costly)
