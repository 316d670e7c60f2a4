"""Set functions. They are eager-only. Values come sorted, and each NaN counts as distinct."""

from typing import NamedTuple

from .._base.dtypes import int64
from .._base.layout import Shape
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .compaction import Tally, eager_input
from .elementwise import equal, logical_or, not_equal, subtract, where
from .manipulation import reshape
from .sorting import at_columns, sorting_columns

__all__ = ["unique_all", "unique_counts", "unique_inverse", "unique_values"]


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


@traced
def sorted_runs(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The sorted elements, where each came from, and whether it starts a run of equal ones."""
    flat = reshape(x, (-1,))
    origins = sorting_columns(flat)
    values = at_columns(flat, origins)
    previous = record.gather(values, [record.coordinates(flat.shape, [1], offset=-1)])
    is_first = equal(record.coordinates(flat.shape, [1]), 0)
    return values, origins, logical_or(is_first, not_equal(values, previous))


@traced
def describe_runs(
    values: Tensor, origins: Tensor, runs: Tally, shape: Shape, fields: tuple[str, ...]
) -> list[Tensor]:
    """Those fields of `UniqueAll`. The others are never computed."""
    starts = runs.positions()
    following = record.coordinates(starts.shape, [1], offset=1)
    ends = where(equal(following, runs.total), values.size, record.gather(starts, [following]))
    inverse = record.uninitialized(values.shape, int64)
    record.scatter(inverse, [origins], record.cast(subtract(runs.running, 1), int64))
    described = UniqueAll(
        values=record.gather(values, [starts]),
        indices=record.cast(record.gather(origins, [starts]), int64),
        inverse_indices=reshape(inverse, shape),
        counts=record.cast(subtract(ends, starts), int64),
    )
    return [getattr(described, field) for field in fields]


def _unique(name: str, x: Tensor, fields: tuple[str, ...]) -> list[Tensor]:
    x = eager_input(name, x)
    values, origins, starts_run = sorted_runs(x)
    return describe_runs(values, origins, Tally.of(starts_run), x.shape, fields)


def unique_all(x: Tensor, /) -> UniqueAll:
    """The distinct values, where each is first, which one each element is, and their counts."""
    return UniqueAll(*_unique("unique_all", x, UniqueAll._fields))


def unique_counts(x: Tensor, /) -> UniqueCounts:
    """The distinct values, and how often each occurs."""
    return UniqueCounts(*_unique("unique_counts", x, UniqueCounts._fields))


def unique_inverse(x: Tensor, /) -> UniqueInverse:
    """The distinct values, and for each element the index of its value among them."""
    return UniqueInverse(*_unique("unique_inverse", x, UniqueInverse._fields))


def unique_values(x: Tensor, /) -> Tensor:
    """The distinct values, in ascending order."""
    return _unique("unique_values", x, ("values",))[0]
