"""What is stored in half precision, and what must not be.

By default, float16 is only how a model's weights, inputs and outputs are stored: operators compute
in float32, and pass that on. With `precision="float16"`, weights and the operands of products are
float16, and everything else follows by promotion. So a mask made of -3.4e38, or positions cast from
integers, stay float32 until a product reads them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _array as gpu
from .._base.dtypes import float16, float32, is_bfloat16, is_floating, is_narrow_float
from ._deferred import copy_in_blocks, pieces
from ._graph import Array, is_known
from ._measures import Measures, on_device

_HALF = np.finfo(np.float16)
_LARGEST_COUNT = 2048  # float16 holds every whole number up to here


def halved(array: NDArray[Any]) -> NDArray[Any]:
    """A float32 array in float16, if it fits."""
    if array.dtype != np.float32 or not _fits(array):
        return array
    return copy_in_blocks(np.empty_like(array, np.float16), array)


def needs_float32(constant: Array) -> bool:
    """Whether a constant, on the host or uploaded, has values that float16 cannot hold."""
    return constant.dtype == np.float32 and not (is_known(constant) and _fits(constant))


def _fits(array: NDArray[Any]) -> bool:
    """In float16 it does not overflow or vanish, and it has no counts that would round."""
    largest = max(map(_largest_finite, pieces(array)), default=0)
    if not (largest == 0 or _HALF.smallest_normal <= largest <= _HALF.max):
        return False
    counts = largest > _LARGEST_COUNT and array.size > 1 and _survives(array, np.rint)
    return not counts or _survives(array, np.float16)


def _largest_finite(x: NDArray[Any]) -> Any:
    """In magnitude. The first way takes a third of the time."""
    largest = np.maximum(x.max(initial=0), -x.min(initial=0))
    return largest if np.isfinite(largest) else np.abs(x).max(initial=0, where=np.isfinite(x))


def _survives(array: NDArray[Any], rounding: Callable[[Any], Any]) -> bool:
    return all(np.array_equal(piece, rounding(piece)) for piece in pieces(array))


def is_float(value: Array) -> bool:
    return value is not None and is_floating(value.dtype)


def widened(x: Array) -> Array:
    return converted(x, float32) if is_narrow_float(x.dtype) else x


def unified(operands: list[Array], dtype: np.dtype[Any] | None) -> list[Array]:
    """The operands with one dtype for all floats: `dtype`, or else the narrowest that is safe."""
    if any(is_bfloat16(x.dtype) for x in operands):  # whose range float16 does not have
        dtype = float32
    if dtype is None:
        tensors = [x for x in operands if is_float(x) and not is_known(x)]
        arrays = [x for x in operands if is_float(x) and is_known(x)]
        dtypes = {x.dtype for x in (*tensors, *map(halved, arrays))}
        dtype = float16 if tensors and dtypes == {float16} else float32
    return [converted(x, dtype) if is_float(x) else x for x in operands]


def converted(x: Array, dtype: np.dtype[Any]) -> Array:
    if type(x) is Measures:
        x = on_device(x)
    return (np if is_known(x) else gpu).astype(x, dtype, copy=False)
