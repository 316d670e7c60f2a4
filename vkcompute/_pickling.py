"""The format of pickled tensors, and the module paths that older pickles name.

Pickles are stored data, and they name `vkcompute._pickling.restore_tensor`. That function must keep
its name and place, and must go on reading every version that was ever written.
"""

from __future__ import annotations

import pickle
import sys
from importlib import import_module
from typing import Any

import numpy as np

from ._array.conversion import asarray
from ._base.dtypes import numpy_dtype
from ._base.version import VERSION
from ._device.device import stand_in_if_forked
from ._tensor.channels import ChannelQuantization
from ._tensor.info import Quantization, TensorInfo
from ._tensor.tensor import Tensor

_VERSION = 3
_FIRST_VERSION_WITH = {"bfloat16": 2, "channel_quantization": 2, "complex64": 3}
"""Any other tensor is written in format 1, which every release reads."""
_FIRST_PROTOCOL_WITH_BUFFERS = 5
# A module that defines a public class or function stays importable under each name that it had.
_FORMER_NAMES = {
    "_errors": "_base.errors",
    "_fusion": "_tracing",
    "_fusion.compiled": "_tracing.compiled",
    "_fusion.sketch": "_tracing.sketch",
    "_fusion.workload": "_tracing.workload",
    "_profile": "_device.profile",
    "_tensor_info": "_tensor.info",
    "_user_kernel": "_tracing.user_kernel",
}
for _former, _present in _FORMER_NAMES.items():
    sys.modules[f"vkcompute.{_former}"] = import_module(f"vkcompute.{_present}")


def reduce_tensor(tensor: Tensor, protocol: int) -> tuple[Any, ...]:
    """Only built-in types are written, so that a pickle depends on no version of NumPy."""
    data = np.asarray(tensor.numpy(), tensor.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    has_buffers = protocol >= _FIRST_PROTOCOL_WITH_BUFFERS
    fields: dict[str, Any] = {
        "shape": tensor.shape,
        "dtype": tensor.dtype.name,
        "data": pickle.PickleBuffer(data.data) if has_buffers else data.tobytes(),
    }
    if (channels := tensor.info.channel_quantization) is not None:
        fields["channel_quantization"] = (channels.scales, channels.zero_points, channels.axis)
    if (quantization := tensor.info.quantization) is not None:
        fields["quantization"] = (quantization.scale, quantization.zero_point)
    version = max(_FIRST_VERSION_WITH.get(name, 1) for name in (tensor.dtype.name, *fields))
    return restore_tensor, (version, fields)


def restore_tensor(version: int, fields: dict[str, Any]) -> Tensor:
    """The tensor, on the default device."""
    if version > _VERSION:
        raise pickle.UnpicklingError(
            f"this tensor was pickled in format {version}, but vkcompute {VERSION} reads "
            f"formats up to {_VERSION}: upgrade vkcompute"
        )
    dtype = numpy_dtype(fields["dtype"]).newbyteorder("<")
    values = np.frombuffer(fields["data"], dtype).reshape(fields["shape"])
    tensor = asarray(values, device=stand_in_if_forked())
    if "quantization" in fields:
        quantization = Quantization(*fields["quantization"])
        tensor._info = TensorInfo(tensor.shape, tensor.dtype, quantization=quantization)
    if "channel_quantization" in fields:
        return tensor._quantized(ChannelQuantization(*fields["channel_quantization"]))
    return tensor
