"""Finding where a mask is true, for the functions whose result's shape depends on the data."""

from typing import NamedTuple

from .._base.dtypes import bool_, int32, int64
from .._base.layout import Shape
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .conversion import asarray, is_recorded
from .elementwise import floor_divide, remainder
from .manipulation import reshape
from .ordering import check_positions
from .scans import scan


def eager_input(name: str, x: Tensor) -> Tensor:
    """`x` as a tensor, unless the call is being traced."""
    x = asarray(x)
    if is_recorded(x):
        raise TypeError(
            f"{name} is eager-only: the shape of its result depends on the data, so it cannot be "
            "part of vkcompute.compile or a sketch. Call it outside, or use vkcompute.where"
        )
    check_positions(name, x.size + 1)
    return x


class Tally(NamedTuple):
    """Of a tensor's elements in row-major order."""

    running: Tensor
    """For each, as int32, how many up to and including it are not zero."""
    total: int

    @staticmethod
    def of(mask: Tensor) -> "Tally":
        """Waits for the device."""
        running = running_count(mask)
        return Tally(running, int(running[-1].numpy()) if mask.size else 0)

    def positions(self) -> Tensor:
        """Inside a traced function: the int32 numbers of the elements that are not zero."""
        shape = self.running.shape
        previous = record.gather(self.running, [record.coordinates(shape, [1], offset=-1)])
        is_counted = record.apply("op_not_equal", bool_, self.running, previous)
        slots = record.apply("op_where", int32, is_counted, previous, record.constant(-1, int32))
        positions = record.uninitialized((self.total,), int32)
        record.scatter(positions, [slots], record.coordinates(shape, [1]))
        return positions


@traced
def running_count(mask: Tensor) -> Tensor:
    return scan("count", "add", int32, reshape(record.cast(mask, bool_), (-1,)), axis=0)


def nonzero_indices(x: Tensor) -> tuple[Tensor, ...]:
    return indices_of(Tally.of(x), x.shape)


@traced
def indices_of(tally: Tally, shape: Shape) -> tuple[Tensor, ...]:
    rest, indices = tally.positions(), []
    for size in reversed(shape[1:]):
        indices.append(remainder(rest, size))
        rest = floor_divide(rest, size)
    return tuple(record.cast(index, int64) for index in (rest, *reversed(indices)))
