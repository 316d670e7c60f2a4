"""Between PyTorch's tensors and NumPy's arrays, without a copy."""

from typing import Any

import numpy as np
import torch
from ml_dtypes import bfloat16
from numpy.typing import NDArray


def to_array(tensor: torch.Tensor) -> NDArray[Any]:
    if tensor.dtype == torch.bfloat16:
        return np.asarray(to_array(tensor.detach().view(torch.int16)).view(bfloat16))
    if tensor.is_complex():  # as the exporter has them
        return to_array(torch.view_as_real(tensor.resolve_conj()))
    return np.asarray(tensor.numpy(force=True))


def to_tensor(array: NDArray[Any], is_complex: bool) -> torch.Tensor:
    if is_complex:
        return torch.view_as_complex(torch.from_numpy(array))
    if array.dtype == bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
