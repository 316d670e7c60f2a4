"""Scatters that combine the values for one element, in an order that no run changes."""

from collections.abc import Sequence

from .._base.dtypes import bool_, is_integer, uint32, widened
from .._kernels.reduction.accumulators import Fold
from .._kernels.reduction.keyed_scan import KeyedScan
from .._tensor.tensor import Tensor
from .._tracing import record
from .elementwise import floor_divide
from .index_positions import element_indices, merge_indexed_axes
from .manipulation import reshape
from .promotion import filled
from .sorting import sorting_columns

COMBINATIONS = {
    "sum": "add",
    "prod": "multiply",
    "mean": "add",
    "amax": "maximum",
    "amin": "minimum",
}
_OF_BOOLS = {"add": "maximum", "multiply": "minimum"}


def scattered(
    x: Tensor, key: Sequence[Tensor], values: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    """Inside a traced function: a copy of `x`, with `values` combined into `x[*key]`."""
    result = record.copy(x)
    if values.size:
        combine_into(*merge_indexed_axes(result, key, 0), values, reduce, include_self)
    return result


def combine_into(
    places: Tensor, positions: Tensor, values: Tensor, reduce: str, include_self: bool = True
) -> None:
    """Inside a traced function: combine `values` into `places[positions]`.

    The values are sorted by their places and scanned, so the last for each place has the total.
    """
    count, positions = positions.size, reshape(positions, -1)
    order = sorting_columns(positions)
    positions = record.gather(positions, [order])
    shape, wide = (count, *places.shape[1:]), places.dtype
    if places.dtype != bool_:
        wide = widened(places.dtype, 8 if reduce == "mean" and is_integer(places.dtype) else 4)
    values = reshape(values, shape)
    function = COMBINATIONS[reduce]
    function = _OF_BOOLS.get(function, function) if wide == bool_ else function

    def running(terms: Tensor) -> Tensor:
        rows, scan = reshape(terms, (count, -1)), KeyedScan(Fold(function, wide))
        return reshape(record.primitive(scan, wide, rows.shape, rows, positions), terms.shape)

    totals = running(record.gather(values, element_indices(values, order, 0)))
    if include_self:
        own = record.gather(places, element_indices(places, positions, 0))
        totals = record.apply(f"op_{function}", wide, record.cast(own, wide), totals)
    if reduce == "mean":
        counts = running(filled((count, *[1] * (len(shape) - 1)), 1, wide)) + int(include_self)
        totals = floor_divide(totals, counts) if is_integer(wide) else totals / counts
    # Counted from 1, so that the zero that `gather` gives past the end equals no valid position.
    numbers = record.gather(record.coordinates(places.shape[:1], [1], 1), [positions], checked=True)
    is_last = numbers != record.gather(numbers, [record.coordinates((count,), [1], 1)])
    targets = record.apply("position_if", uint32, is_last, positions)
    record.scatter(places, element_indices(places, targets, 0), record.cast(totals, places.dtype))
