"""The order that sorting and searching share: NaN is the largest value, and -0.0 equals 0.0."""

from .._base.dtypes import uint32, uint64
from .._base.errors import DeviceError
from .._hooks.index import INDEX_LIMIT
from .._tensor.tensor import Tensor
from .._tracing import record


def order_keys(x: Tensor, kind: str = "ascending") -> Tensor:
    """Inside a traced function: unsigned keys, by `<kind>_key` of `library/ordering.comp`."""
    return record.apply(f"{kind}_key", uint64 if x.dtype.itemsize == 8 else uint32, x)


def check_positions(name: str, count: int) -> None:
    """Kernels hold a position in one word."""
    if count > INDEX_LIMIT:
        raise DeviceError(f"{name} goes through at most 2**31 elements at a time: got {count:,}")
