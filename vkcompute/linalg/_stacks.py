"""Stacks: what is factored. One is (matrices, rows, columns), of float32 or complex64.

All here but `raises_at_once` is for use inside traced functions.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from numpy.linalg import LinAlgError

from .. import _array as gpu
from .._array.complex_numbers import from_parts
from .._array.promotion import as_tensor, promote, warn_if_quantized
from .._base.dtypes import DType, complex64, float32, int32, is_complex, is_exact
from .._base.layout import Shape
from .._base.sizes import pinned, smaller
from .._device.device import Storage
from .._kernels.linalg.panels import WIDEST, panel_width
from .._runtime.vendors import FACTS
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.trace import tensors_in

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_HALF_EXPONENT = 14  # the one that `op_half_shift` aims at
_SATURATING_SHIFT = 300  # it takes any float to zero or infinity


def raises_at_once(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """An eager call waits for the device, to raise what its kernels found, as NumPy would."""

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        result = function(*args, **kwargs)
        storage = tensors_in(result)[0]._storage
        if type(storage) is Storage and storage.suspicions:
            storage.device._faults.download([], [storage])
        return result

    return call


class Form(NamedTuple):
    """What an argument had that its stack lacks."""

    batch: Shape
    dtype: DType

    def restore(self, x: Tensor) -> Tensor:
        """A result for each matrix."""
        return gpu.reshape(rounded(x, self.dtype), (*self.batch, *x.shape[1:]))


def rounded(result: Tensor, dtype: DType) -> Tensor:
    """For an argument of that dtype. A real result stays real."""
    return result if is_complex(dtype) else record.cast(result, dtype)


def inexact(name: str, *operands: Any) -> list[Tensor]:
    """In their common dtype, or in float32 if that is exact."""
    warn_if_quantized(name, *operands)
    return [as_tensor(x, float32 if is_exact(x.dtype) else x.dtype) for x in promote(*operands)]


def widened(x: Tensor) -> Tensor:
    return record.cast(x, complex64 if is_complex(x.dtype) else float32)


def check_matrices(name: str, x: Tensor, *, square: bool = False) -> None:
    if x.ndim < 2:
        raise LinAlgError(f"{name} needs at least 2 dimensions: got shape {x.shape}")
    if square and x.shape[-2] != x.shape[-1]:
        raise LinAlgError(f"{name} needs square matrices in the last 2 dimensions: got {x.shape}")


def as_stack(name: str, x: Any, *, square: bool = False) -> tuple[Tensor, Form]:
    (matrices,) = inexact(name, x)
    check_matrices(name, matrices, square=square)
    form = Form(matrices.shape[:-2], matrices.dtype)
    return gpu.reshape(widened(matrices), (math.prod(form.batch), *matrices.shape[-2:])), form


def panels(stack: Tensor) -> list[tuple[int, int]]:
    """Where each starts and stops, along the diagonal. A sketch has no device to fit them to."""
    columns, width = pinned(smaller(*stack.shape[1:])), WIDEST
    if stack.device:
        width = panel_width(stack.dtype, FACTS[stack.device._runtime.info.architecture])
    return [(start, min(start + width, columns)) for start in range(0, columns, width)]


def adjoint(x: Tensor) -> Tensor:
    return (gpu.conj(x) if is_complex(x.dtype) else x).mT


def identities(shape: Shape, dtype: DType) -> Tensor:
    return gpu.broadcast_to(gpu.eye(shape[-2], shape[-1], dtype=dtype), shape)


def past_diagonal(x: Tensor) -> Tensor:
    """For each element of a matrix, its column less its row."""
    return record.coordinates(x.shape[-2:], (-1, 1))


def padded(x: Tensor, rows: int, columns: int) -> Tensor:
    """A new stack, with zeros below and to the right."""
    shape = (x.shape[0], rows, columns)
    if shape == x.shape:
        return record.copy(x)
    return record.gather(x, [record.axis_coordinates(shape, axis) for axis in range(3)])


def rows_at(x: Tensor, order: Tensor) -> Tensor:
    """Of each matrix, the rows that its own row of uint32 `order` names."""
    shape = (*order.shape, x.shape[2])
    matrix, column = (record.axis_coordinates(shape, axis) for axis in (0, 2))
    return record.gather(x, [matrix, order[:, :, None], column])


def shift_to_one(size: Tensor) -> Tensor:
    """The power of two that brings `size` between 1 and 2. Scaling by it is exact."""
    return record.apply("op_half_shift", int32, size) - _HALF_EXPONENT


def largest(x: Tensor, axis: int | tuple[int, ...]) -> Tensor:
    return gpu.max(gpu.abs(x), axis=axis, keepdims=True)


def shifted(x: Tensor, shift: Tensor) -> Tensor:
    """`x * 2**shift`, for a shift of up to 378 either way."""
    if is_complex(x.dtype):
        return from_parts(shifted(gpu.real(x), shift), shifted(gpu.imag(x), shift))
    return record.apply("op_scale_by", float32, x, shift)


def shifted_far(x: Tensor, shift: Tensor) -> Tensor:
    return shifted(x, gpu.clip(shift, -_SATURATING_SHIFT, _SATURATING_SHIFT))


def lengths(x: Tensor, axis: int | tuple[int, ...]) -> Tensor:
    """The 2-norms along axes, which are kept. No square that counts overflows or vanishes."""
    shift = shift_to_one(largest(x, axis))
    scaled = shifted(x, shift)
    squares = gpu.square(gpu.real(scaled))
    if is_complex(x.dtype):
        squares = squares + gpu.square(gpu.imag(scaled))
    return shifted(gpu.sqrt(gpu.sum(squares, axis=axis, keepdims=True)), -shift)
