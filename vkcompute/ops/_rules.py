"""The rules that several operators share. Each raises `ValidationError` when it is broken."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np

from .._base.dtypes import DTYPES, DType, float16, float32, is_bfloat16, is_floating, narrowed
from .._base.errors import ValidationError
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor

FLOATS = (float16, float32)
MAX_RANK = 8


def require(holds: bool, rule: str, received: object, instead: str | None = None) -> None:
    """`instead` is the general function that has no such rule."""
    if not holds:
        advice = f"; use vkcompute.{instead} for that" if instead else ""
        raise ValidationError(f"{rule}: got {received}{advice}")


def as_info(name: str, value: object, takes_bfloat16: bool = False) -> TensorInfo:
    """The description of something that a device can hold."""
    info = value.info if isinstance(value, Tensor) else value
    if isinstance(value, np.ndarray):
        info = TensorInfo(
            value.shape, narrowed(value.dtype) if is_floating(value.dtype) else value.dtype
        )
    if not isinstance(info, TensorInfo):
        raise ValidationError(
            f"{name} must be a tensor, or a TensorInfo where nothing runs: "
            f"got {type(value).__name__}"
        )
    is_known = info.dtype in DTYPES or (takes_bfloat16 and is_bfloat16(info.dtype))
    require(is_known, f"{name} must be bool, an integer, float16 or float32", info.dtype)
    require_rank(name, info, 0, MAX_RANK)
    return info


def type_name(info: TensorInfo) -> str:
    return f"{info.dtype} with {info.quantization}" if info.quantization else str(info.dtype)


def require_dtype(
    name: str,
    info: TensorInfo,
    dtypes: Sequence[DType],
    instead: str | None = None,
    if_quantized: str = "nn.dequantize",
) -> None:
    """One of `dtypes`, and not quantized. A general function would ignore the scale of that."""
    instead = if_quantized if instead and info._is_quantized else instead
    holds = info.dtype in dtypes and info.quantization is None
    require(holds, f"{name} must be {' or '.join(map(str, dtypes))}", type_name(info), instead)


def require_rank(
    name: str, info: TensorInfo, least: int, most: int, instead: str | None = None
) -> None:
    rule = f"{name} must have {least} to {most} dimensions"
    require(least <= len(info.shape) <= most, rule, f"shape {info.shape}", instead)


def require_axis(axis: int, info: TensorInfo) -> None:
    rank = len(info.shape)
    holds = isinstance(axis, Integral) and -rank <= axis < rank
    require(holds, f"axis must be in range for shape {info.shape}", repr(axis))


def require_flag(name: str, value: object) -> None:
    holds = isinstance(value, Integral | np.bool_) and value in (False, True)
    require(holds, f"{name} must be True or False", repr(value))


def as_float32(name: str, value: float) -> float:
    """An attribute as the device sees it: rounded to float32."""
    require(isinstance(value, Real), f"{name} must be a real number", repr(value))
    try:
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    except OverflowError:  # an integer past the range of float64
        return np.inf if value > 0 else -np.inf
