"""Looking up rows of a table."""

from .._array.indexing import take
from .._array.levels import channel_axis, real_values
from .._array.manipulation import reshape
from .._array.promotion import as_tensor
from .._base.dtypes import is_integer
from .._tensor.tensor import Tensor
from .._tracing.calls import traced
from ._packing import PackedWeight, unpacked

__all__ = ["embedding"]


@traced
def embedding(
    input: Tensor, weight: Tensor | PackedWeight, padding_idx: int | None = None
) -> Tensor:
    """The rows of `weight` that the integers in `input` name.

    One that is out of range raises `IndexError`, no later than the next read. `padding_idx` only
    matters to training, so it changes nothing.
    """
    indices = as_tensor(input)
    table = (
        unpacked(weight, weight.dtype) if isinstance(weight, PackedWeight) else as_tensor(weight)
    )
    if not is_integer(indices.dtype):
        raise TypeError(f"embedding takes integer indices: got {indices.dtype}")
    if table.ndim != 2:
        raise ValueError(f"embedding takes a weight of 2 dimensions: got shape {table.shape}")
    if padding_idx is not None and not -table.shape[0] <= padding_idx < table.shape[0]:
        raise ValueError(f"embedding: padding_idx {padding_idx} is not a row of {table.shape}")
    if channel_axis(table) is not None:  # the rows that are taken could not keep their scales
        table = real_values(table)
    rows = take(table, reshape(indices, (indices.size,)), axis=0)
    return reshape(rows, (*indices.shape, table.shape[1]))
