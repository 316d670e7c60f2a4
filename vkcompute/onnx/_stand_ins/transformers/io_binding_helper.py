"""The conversions of type names that optimum uses."""

from importlib import import_module
from typing import Any

import numpy as np
import onnx


class TypeHelper:
    """From a name such as `"tensor(float)"` to a type."""

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        name = ort_type.removeprefix("tensor(").removesuffix(")").upper()
        return onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(name)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        dtype = np.dtype(TypeHelper.ort_type_to_numpy_type(ort_type))
        return getattr(import_module("torch"), dtype.name)
