"""PyTorch's scatters that combine the values for one element."""

from numpy.lib.array_utils import normalize_axis_index

from .._array.axes import with_length
from .._array.combining import COMBINATIONS, scattered
from .._array.manipulation import moveaxis
from .._array.promotion import as_tensor, warn_if_quantized
from .._base.dtypes import bool_, float32, int64, is_floating, is_integer, widened
from .._base.errors import ValidationError
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced

__all__ = ["index_add", "index_reduce", "scatter_add", "scatter_reduce"]


@traced
def scatter_reduce(
    input: Tensor, axis: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """A copy of `input`, with each element of `src` combined into the one that `index` names.

    `index` replaces an element's position along `axis`. `reduce` is "sum", "prod", "mean", "amax"
    or "amin". Without `include_self`, an element that gets any value drops its own.
    """
    x, index, values = _operands("scatter_reduce", input, index, src, reduce)
    axis = normalize_axis_index(axis, x.ndim)
    room = with_length(x.shape, axis, index.size)
    if not x.ndim == index.ndim == values.ndim or (
        index.size
        and any(n > min(others) for n, *others in zip(index.shape, values.shape, room, strict=True))
    ):
        raise ValidationError(
            "scatter_reduce: index must have the rank of input and src, and be no larger than src, "
            f"or than input off the axis: got {index.shape} for {x.shape} and {values.shape}"
        )
    key = [index if a == axis else record.axis_coordinates(index.shape, a) for a in range(x.ndim)]
    return scattered(x, key, values[tuple(map(slice, index.shape))], reduce, include_self)


def scatter_add(input: Tensor, axis: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_reduce` with "sum"."""
    return scatter_reduce(input, axis, index, src, "sum")


@traced
def index_reduce(
    input: Tensor,
    axis: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """A copy of `input`, with slice `i` of `source` along `axis` combined into slice `index[i]`.

    `reduce` and `include_self` are as for `scatter_reduce`.
    """
    x, index, values = _operands("index_reduce", input, index, source, reduce)
    axis = normalize_axis_index(axis, x.ndim)
    if index.ndim > 1 or values.shape != with_length(x.shape, axis, index.size):
        raise ValidationError(
            "index_reduce: index must be a vector, and source have a slice of input for each of "
            f"its elements: got {index.shape} and {values.shape} for axis {axis} of {x.shape}"
        )
    x, values = moveaxis(x, axis, 0), moveaxis(values, axis, 0)
    return moveaxis(scattered(x, [index], values, reduce, include_self), 0, axis)


@traced
def index_add(
    input: Tensor, axis: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    """`index_reduce` with the sum of `alpha * source`. An `alpha` of -1 subtracts."""
    x, index, values = _operands("index_add", input, index, source, "sum")
    if alpha != 1:
        if not (is_floating(x.dtype) or isinstance(alpha, int)):
            raise TypeError(f"index_add: alpha must be an int for {x.dtype}: got {alpha}")
        wide = widened(x.dtype)
        factor = record.cast(as_tensor(alpha, float32 if is_floating(wide) else int64), wide)
        scaled = record.cast(values, wide) * factor
        return record.cast(index_reduce(record.cast(x, wide), axis, index, scaled, "sum"), x.dtype)
    return index_reduce(x, axis, index, values, "sum")


def _operands(name: str, x: Tensor, index: Tensor, values: Tensor, reduce: str) -> list[Tensor]:
    x, index, values = map(as_tensor, (x, index, values))
    if reduce not in COMBINATIONS:
        raise ValidationError(f"{name}: reduce must be one of {[*COMBINATIONS]}: got {reduce!r}")
    if index.size and not is_integer(index.dtype):
        raise TypeError(f"{name}: index must hold integers: got {index.dtype}")
    if values.dtype != x.dtype:
        raise TypeError(f"{name}: the values must have input's dtype {x.dtype}: got {values.dtype}")
    if reduce == "mean" and x.dtype == bool_:
        raise TypeError(f"{name}: bools have no mean")
    warn_if_quantized(name, x, values)
    return [x._quantized(None), index, values._quantized(None)]
