"""Norms over neighbouring pixels or channels, and undoing a max pooling."""

import math
from collections.abc import Sequence

from .._array import reductions
from .._array.elementwise import square
from .._array.levels import is_quantized
from .._array.manipulation import permute_dims, reshape
from .._array.promotion import as_floats, as_tensor, filled
from .._base.dtypes import float32, is_integer
from .._base.errors import ValidationError
from .._base.sizes import as_index, smaller
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._pooling import avg_pool1d, avg_pool2d, avg_pool3d
from ._quantized_layers import keeping_levels
from ._windows import Sizes, check_spatial_rank, sizes

__all__ = [
    "local_response_norm",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]


@traced
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """`x / (k + alpha * mean(x**2))**beta`, with the mean over `size` neighbouring channels."""
    size = as_index(size)
    return response_normalized(
        as_floats("local_response_norm", input), size, size // 2, alpha, beta, k
    )


def response_normalized(
    x: Tensor, size: int, before: int, alpha: float, beta: float, k: float
) -> Tensor:
    """Inside a traced function. A channel's window has `before` earlier channels."""
    if x.ndim < 3 or size < 1:
        raise ValidationError(
            "a local response norm takes a positive size and at least 3 dimensions: got "
            f"{size} and shape {x.shape}"
        )
    before, after = (smaller(reach, x.shape[1]) for reach in (before, size - 1 - before))
    order = x._layout.memory_order
    source, channels = record.cast(permute_dims(x, order), float32), order.index(1)
    shape = (*source.shape, before + 1 + after)
    indices = [record.axis_coordinates(shape, axis) for axis in range(x.ndim)]
    steps = [int(axis in (channels, x.ndim)) for axis in range(len(shape))]
    indices[channels] = record.coordinates(shape, steps, -before)
    sums = reductions.sum(square(record.gather(source, indices)), axis=-1)
    result = record.cast(source / (k + alpha / size * sums) ** beta, x.dtype)
    return permute_dims(result, [order.index(axis) for axis in range(x.ndim)])


@traced
def lp_pool1d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`sum(x**norm_type) ** (1 / norm_type)` of each window of (N, C, L)."""
    return _lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


@traced
def lp_pool2d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`sum(x**norm_type) ** (1 / norm_type)` of each window of (N, C, H, W)."""
    return _lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


@traced
def lp_pool3d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`sum(x**norm_type) ** (1 / norm_type)` of each window of (N, C, D, H, W)."""
    return _lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode)


def _lp_pool(
    rank: int, input: Tensor, p: float, size: Sizes, stride: Sizes | None, ceil_mode: bool
) -> Tensor:
    """As in PyTorch, a window that overhangs is scaled up to a whole one."""
    name = f"lp_pool{rank}d"
    if is_quantized(input):
        options = (p, size, stride, ceil_mode)
        return keeping_levels(name, input, rank, lambda steps: _lp_pool(rank, steps, *options))
    x, window = as_floats(name, input), sizes(name, "kernel_size", size, rank)
    check_spatial_rank(name, x, rank)
    if not 0 < p < math.inf:
        raise ValidationError(f"{name}: norm_type must be positive and finite: got {p}")
    average = (avg_pool1d, avg_pool2d, avg_pool3d)[rank - 1]
    means = average(record.cast(x, float32) ** p, window, stride, ceil_mode=ceil_mode)
    return record.cast((means * math.prod(window)) ** (1 / p), x.dtype)


@traced
def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Zeros, with the results of `max_pool1d` back at their `indices`."""
    return _max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


@traced
def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Zeros, with the results of `max_pool2d` back at their `indices`."""
    return _max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


@traced
def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Zeros, with the results of `max_pool3d` back at their `indices`."""
    return _max_unpool(3, input, indices, kernel_size, stride, padding, output_size)


def _max_unpool(
    rank: int,
    input: Tensor,
    indices: Tensor,
    size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> Tensor:
    name, x, indices = f"max_unpool{rank}d", as_tensor(input), as_tensor(indices)
    check_spatial_rank(name, x, rank)
    if is_quantized(x):
        options = (indices, size, stride, padding, output_size)
        return keeping_levels(name, x, rank, lambda steps: _max_unpool(rank, steps, *options))
    if indices.shape != x.shape or not is_integer(indices.dtype):
        raise ValidationError(
            f"{name}: indices must be integers of the input's shape {x.shape}: got "
            f"{indices.dtype} of shape {indices.shape}"
        )
    axes = zip(
        x.shape[-rank:],
        sizes(name, "kernel_size", size, rank),
        sizes(name, "stride", size if stride is None else stride, rank),
        sizes(name, "padding", padding, rank, least=0),
        strict=True,
    )
    if output_size is None:
        output_size = [(count - 1) * step + taps - 2 * pad for count, taps, step, pad in axes]
    elif isinstance(output_size, Sequence) and len(output_size) == x.ndim:
        output_size = output_size[-rank:]
    lengths = sizes(name, "the output's size", output_size, rank)
    shape = math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:])
    result = filled((shape[0], math.prod(lengths)), 0, x.dtype)
    result[record.axis_coordinates(shape, 0), reshape(indices, shape)] = reshape(x, shape)
    return reshape(result, (*x.shape[:-rank], *lengths))
