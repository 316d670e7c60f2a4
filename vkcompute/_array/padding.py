"""A tensor with margins, as a gather that takes no memory."""

from collections.abc import Sequence

from .._base.dtypes import bool_
from .._base.layout import Shape
from .._tensor.tensor import Tensor
from .._tracing import record
from .elementwise import clip, minimum, where
from .manipulation import broadcast_to
from .promotion import Operand, as_tensor


def padded(
    x: Tensor,
    margins: Sequence[tuple[int, int]],
    mode: str = "constant",
    value: Operand | None = None,
) -> Tensor:
    """Inside a traced function: `x` with (before, after) more elements along each axis."""
    shape = tuple(sum(margin, length) for length, margin in zip(x.shape, margins, strict=True))
    if x.ndim == 0:
        return record.copy(x)
    indices = [
        _source_index(record.axis_coordinates(shape, axis, offset=-margin[0]), n, *margin, mode)
        for axis, (n, margin) in enumerate(zip(x.shape, margins, strict=True))
    ]
    result = record.gather(x, indices)
    if value is None or mode != "constant":
        return result
    inside = record.gather(all_true(x.shape), indices)
    return where(inside, result, broadcast_to(as_tensor(value, x.dtype), shape))


def _source_index(position: Tensor, length: int, before: int, after: int, mode: str) -> Tensor:
    """Which element stands at a position that may lie outside `range(length)`."""
    if mode == "constant" or max(before, after) <= 0:
        return position
    last = length - 1
    if mode == "symmetric":
        folded = position % (2 * length)
        return minimum(folded, 2 * length - 1 - folded)
    if mode != "replicate" and max(before, after) > (last if mode == "reflect" else length):
        period = max(2 * last, 1) if mode == "reflect" else length  # it goes round more than once
        return _source_index(position % period, length, 0, min(last, 1), mode)
    if mode == "reflect":
        return last - abs(last - abs(position))
    if mode == "replicate":
        return clip(position, 0, last)
    start, stop = max(-before, 0), length + min(after, 0)
    wrapped = where(position < start, position + (stop - start), position)
    return where(position >= stop, position - (stop - start), wrapped)


def all_true(shape: Shape) -> Tensor:
    """Gathered in the place of a tensor, this tells its elements from the padding."""
    return broadcast_to(record.constant(True, bool_), shape)
