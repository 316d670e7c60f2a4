"""The format of pickled tensors.

Pickles are stored data, and they name `vkcompute._pickling.restore_tensor`. That function must keep
its name and place, and must go on reading every version that was ever written.
"""

from __future__ import annotations

import pickle
from typing import TYPE_CHECKING, Any

import numpy as np

import vkcompute as vc

from ._device import stand_in_if_forked
from ._tensor_info import Quantization, TensorInfo

if TYPE_CHECKING:
    from ._tensor import Tensor

_VERSION = 1
_FIRST_PROTOCOL_WITH_BUFFERS = 5


def reduce_tensor(tensor: Tensor, protocol: int) -> tuple[Any, ...]:
    """Only built-in types are written, so that a pickle depends on no version of NumPy."""
    data = np.asarray(tensor.numpy(), tensor.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    has_buffers = protocol >= _FIRST_PROTOCOL_WITH_BUFFERS
    fields: dict[str, Any] = {
        "shape": tensor.shape,
        "dtype": tensor.dtype.name,
        "data": pickle.PickleBuffer(data.data) if has_buffers else data.tobytes(),
    }
    if (quantization := tensor.info.quantization) is not None:
        fields["quantization"] = (quantization.scale, quantization.zero_point)
    return restore_tensor, (_VERSION, fields)


def restore_tensor(version: int, fields: dict[str, Any]) -> Tensor:
    """The tensor, on the default device."""
    if version > _VERSION:
        raise pickle.UnpicklingError(
            f"this tensor was pickled in format {version}, but vkcompute {vc.__version__} reads "
            f"formats up to {_VERSION}: upgrade vkcompute"
        )
    dtype = np.dtype(fields["dtype"]).newbyteorder("<")
    values = np.frombuffer(fields["data"], dtype).reshape(fields["shape"])
    tensor = vc.asarray(values, device=stand_in_if_forked())
    if "quantization" in fields:
        quantization = Quantization(*fields["quantization"])
        tensor._info = TensorInfo(tensor.shape, tensor.dtype, quantization=quantization)
    return tensor
