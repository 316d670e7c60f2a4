"""Tensor operators on any Vulkan GPU."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from . import _array as _array
from . import _einops as _einops
from . import _pickling as _pickling
from . import _tracing as _tracing
from . import nn as nn
from . import ops as ops
from ._array.complex_numbers import *
from ._array.conversion import *
from ._array.creation import *
from ._array.dtype_functions import *
from ._array.elementwise import *
from ._array.indexing import *
from ._array.inspection import *
from ._array.joining import *
from ._array.linear_algebra import *
from ._array.manipulation import *
from ._array.reductions import *
from ._array.scalar_types import scalar_type as _scalar_type
from ._array.scans import *
from ._array.searching import *
from ._array.sets import *
from ._array.sorting import *
from ._base import dtypes as _dtypes
from ._base.errors import DeviceError as DeviceError
from ._base.errors import DeviceLostError as DeviceLostError
from ._base.errors import OutOfMemoryError as OutOfMemoryError
from ._base.errors import ValidationError as ValidationError
from ._base.version import VERSION as _VERSION
from ._device.device import Device as Device
from ._device.device import default_device as default_device
from ._device.device import devices as devices
from ._device.profile import *
from ._device.transfers import transfer_guard as transfer_guard
from ._runtime.info import DeviceInfo as DeviceInfo
from ._tensor.info import Quantization as Quantization
from ._tensor.info import TensorInfo as TensorInfo
from ._tensor.tensor import Tensor as Tensor
from ._tracing.compiled import compile as compile
from ._tracing.sketch import *
from ._tracing.user_kernel import *

bool = _scalar_type(_dtypes.bool_)
int8 = _scalar_type(_dtypes.int8)
int16 = _scalar_type(_dtypes.int16)
int32 = _scalar_type(_dtypes.int32)
int64 = _scalar_type(_dtypes.int64)
uint8 = _scalar_type(_dtypes.uint8)
uint16 = _scalar_type(_dtypes.uint16)
uint32 = _scalar_type(_dtypes.uint32)
uint64 = _scalar_type(_dtypes.uint64)
float16 = _scalar_type(_dtypes.float16)
float32 = _scalar_type(_dtypes.float32)
float64 = _scalar_type(_dtypes.float64)
complex64 = _scalar_type(_dtypes.complex64)
complex128 = _scalar_type(_dtypes.complex128)

__version__ = _VERSION
__array_api_version__ = "2024.12"

# These, and the names that NumPy has beyond the standard, are imported when they are first used.
_SUBPACKAGES = ("fft", "lib", "linalg", "random", "testing")

if _TYPE_CHECKING:
    from . import fft as fft
    from . import lib as lib
    from . import linalg as linalg
    from . import random as random
    from . import testing as testing
    from ._numpy import *

    bfloat16 = _scalar_type(_dtypes.load_bfloat16())
else:

    def __getattr__(name: str) -> _Any:
        value: _Any
        if name == "__all__":
            return [name for name in __dir__() if not name.startswith("_")]
        if name.startswith("_") or name == "onnx":  # `from . import onnx` asks before it imports
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "bfloat16":
            value = _scalar_type(_dtypes.load_bfloat16())
        elif name in _SUBPACKAGES:
            value = _import_module(f"{__name__}.{name}")
        else:
            value = _import_module(f"{__name__}._numpy.lookup").find(name)
        return globals().setdefault(name, value)

    def __dir__() -> list[str]:
        later = _import_module(f"{__name__}._numpy.lookup").NAMES
        return list({*globals(), *_SUBPACKAGES, *later, "bfloat16"})
