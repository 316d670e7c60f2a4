"""Tensor operators on any Vulkan GPU."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import _array as _array
from . import _pickling as _pickling
from . import _tracing as _tracing
from . import fft as fft
from . import nn as nn
from . import ops as ops
from . import random as random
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
from ._array.scans import *
from ._array.searching import *
from ._array.sets import *
from ._array.sorting import *
from ._base import dtypes as _dtypes
from ._base.dtypes import bool_ as _bool
from ._base.dtypes import complex64 as complex64
from ._base.dtypes import complex128 as complex128
from ._base.dtypes import float16 as float16
from ._base.dtypes import float32 as float32
from ._base.dtypes import float64 as float64
from ._base.dtypes import int8 as int8
from ._base.dtypes import int16 as int16
from ._base.dtypes import int32 as int32
from ._base.dtypes import int64 as int64
from ._base.dtypes import uint8 as uint8
from ._base.dtypes import uint16 as uint16
from ._base.dtypes import uint32 as uint32
from ._base.dtypes import uint64 as uint64
from ._base.errors import DeviceError as DeviceError
from ._base.errors import DeviceLostError as DeviceLostError
from ._base.errors import OutOfMemoryError as OutOfMemoryError
from ._base.errors import ValidationError as ValidationError
from ._base.version import VERSION as _VERSION
from ._device.device import Device as Device
from ._device.device import default_device as default_device
from ._device.device import devices as devices
from ._device.profile import *
from ._runtime.info import DeviceInfo as DeviceInfo
from ._tensor.info import Quantization as Quantization
from ._tensor.info import TensorInfo as TensorInfo
from ._tensor.tensor import Tensor as Tensor
from ._tracing.compiled import compile as compile
from ._tracing.sketch import *
from ._tracing.user_kernel import *

bool = _bool
__version__ = _VERSION
__array_api_version__ = "2024.12"

if _TYPE_CHECKING:
    bfloat16: _dtypes.DType
else:

    def __getattr__(name: str) -> _dtypes.DType:
        if name == "bfloat16":
            return _dtypes.load_bfloat16()
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), "bfloat16"]
