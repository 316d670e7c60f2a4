"""Reading elements by index: `x[key]`, `take` and `take_along_axis`."""

from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from .._base.dtypes import bool_, int64
from .._base.layout import broadcast_shapes
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .axes import with_length
from .conversion import as_argument
from .index_keys import as_index_array, checked_on_host, select
from .index_positions import element_indices, merge_indexed_axes, positions_along
from .manipulation import broadcast_to
from .moved_scales import gathered_from, reordered_from
from .outputs import stored
from .picks import note_origin

__all__ = ["take", "take_along_axis"]


def get_item(x: Tensor, key: Any) -> Tensor:
    """`x[key]`: a view, or a copy if the key holds arrays."""
    selection = select(x, key)
    result, arrays, axis = selection
    if arrays:
        result = _taken(result, selection.indices(), axis)
    elif x._origin is None:
        return result
    if result.ndim and all(isinstance(index, Tensor) and not index.ndim for index in arrays):
        note_origin(result, x, key)
    return result


def take(
    x: Any,
    /,
    indices: Tensor,
    axis: int | None = None,
    out: Tensor | None = None,
    mode: str = "raise",
) -> Tensor:
    """The slices of `x` at `indices` along an axis, by default of the flattened `x`."""
    if mode != "raise":
        x = as_argument(x)
        extent = x.size if axis is None else x.shape[normalize_axis_index(axis, x.ndim)]
        indices = brought_in_range(as_index_array(indices), extent, mode)
    taken = _taken(*_arguments("take", x, indices, axis))
    return taken if out is None else stored("take", taken, out)


def brought_in_range(index: Any, extent: int, mode: str) -> Any:
    """Under NumPy's `mode` for indices out of range. With "raise" they stay as they are."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip': got {mode!r}")
    if mode == "raise" or extent == 0:
        return index
    index = index.astype(int64)
    return index % extent if mode == "wrap" else index.clip(0, extent - 1)


def take_along_axis(x: Tensor, indices: Tensor, /, axis: int | None = -1) -> Tensor:
    """For each line of `x` along an axis, the elements that its line of `indices` names."""
    return _gather_along(*_arguments("take_along_axis", x, indices, axis))


def _arguments(name: str, x: Any, indices: Any, axis: int | None) -> tuple[Any, list[Any], int]:
    x, index = as_argument(x), as_index_array(indices)
    if index.dtype == bool_:
        raise IndexError(f"{name}: indices must be integers: got bool")
    if axis is None:
        x, axis = x.reshape(-1), 0
    axis = normalize_axis_index(axis, x.ndim)
    return x, [checked_on_host(index, x.shape[axis])], axis


def _taken(view: Tensor, indices: list[Any], axis: int) -> Tensor:
    """Outside the traced function, where indices on the host can still choose among scales."""
    result = _gather(view, indices, axis)
    return result if result._info is None else gathered_from(view, result, indices, axis)


@traced
def _gather(view: Tensor, indices: list[Any], axis: int) -> Tensor:
    table, positions = merge_indexed_axes(view, indices, axis)
    gathered = record.gather(table, element_indices(table, positions, axis), checked=True)
    return gathered._quantized_like(view)


@traced
def _gather_along(x: Tensor, indices: list[Tensor], axis: int) -> Tensor:
    (index,) = indices
    if index.ndim != x.ndim:
        raise ValueError(
            f"take_along_axis: indices of shape {index.shape} need the rank of shape {x.shape}"
        )
    try:
        shape = broadcast_shapes(with_length(x.shape, axis, 1), index.shape)
    except ValueError:
        raise IndexError(
            f"take_along_axis: shapes {x.shape} and {index.shape} differ outside axis {axis}"
        ) from None
    table = broadcast_to(x, with_length(shape, axis, x.shape[axis]))
    coordinates = [record.axis_coordinates(shape, i) for i in range(x.ndim)]
    coordinates[axis] = positions_along(index, x.shape[axis])
    return reordered_from(x, record.gather(table, coordinates, checked=True), axis)
