"""The bits and bytes of elements."""

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .. import _array as xp
from .._array.padding import padded
from .._array.promotion import Operand, as_tensor
from .._array.ufuncs import unary
from .._base.dtypes import DType, as_dtype, bool_, is_exact, uint8, uint32, uint64
from .._base.integers import ceil_divide
from .._base.layout import Layout
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .mathematics import magnitude
from .operands import ArrayLike, counter, flat

__all__ = ["bitwise_count", "packbits", "unpackbits"]


@unary
def bitwise_count(x: Operand, /) -> Tensor:
    """How many bits of the absolute value are set, as uint8."""
    values = as_tensor(x)
    if not is_exact(values.dtype):
        raise TypeError(f"bitwise_count takes integers: got {values.dtype}")
    counts = record.apply("op_bitwise_count", uint32, record.cast(magnitude(values), uint64))
    return record.cast(counts, uint8)


@traced
def packbits(a: ArrayLike, /, axis: int | None = None, bitorder: str = "big") -> Tensor:
    """Each eight elements along an axis as the bits of one uint8."""
    rows, axis = _rows(a, axis)
    if not is_exact(rows.dtype):
        raise TypeError(f"packbits takes integers or bools: got {rows.dtype}")
    bits = _lengthened(record.cast(rows, bool_), 8 * ceil_divide(rows.shape[-1], 8))
    return xp.moveaxis(_joined(bits, _shifts(bitorder), uint8), -1, axis)


@traced
def unpackbits(
    a: ArrayLike, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Tensor:
    """Each uint8 as its eight bits. `count` says how many to keep, or if negative to drop."""
    rows, axis = _rows(a, axis)
    if rows.dtype != uint8:
        raise TypeError(f"unpackbits takes uint8: got {rows.dtype}")
    bits = _split(rows, _shifts(bitorder)) & 1
    if count is not None:
        if -count > bits.shape[-1]:
            raise ValueError(f"unpackbits: cannot drop {-count} of {bits.shape[-1]} bits")
        bits = _lengthened(bits, count if count >= 0 else bits.shape[-1] + count)
    return xp.moveaxis(bits, -1, axis)


def viewed(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    """`x.view(dtype)`"""
    dtype = x.dtype if dtype is None else as_dtype(dtype)
    if dtype == x.dtype:
        return x[...]
    old, new = x.dtype.itemsize, dtype.itemsize
    if old == new:
        return Tensor._create(x._storage, x._layout, dtype)
    shape, strides, offset = x._layout
    if x.ndim == 0 or shape[-1] * old % new:
        raise ValueError(
            f"view: the rows of shape {x.shape} in {x.dtype} hold no whole number of {dtype}"
        )
    steps = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
    is_aligned = not any(step * old % new for step in (offset, *steps[:-1]))
    if x.size and not (is_aligned and (shape[-1] == 1 or steps[-1] == 1)):
        raise ValueError(
            f"view: each row must be contiguous, and start at a multiple of {new} bytes, to be "
            f"seen as {dtype}: copy the tensor first"
        )
    layout = Layout(
        (*shape[:-1], shape[-1] * old // new),
        (*(step * old // new for step in steps[:-1]), 1),
        offset * old // new,
    )
    return Tensor._create(x._storage, layout, dtype)


def _rows(a: ArrayLike, axis: int | None) -> tuple[Tensor, int]:
    x = flat(a) if axis is None else as_tensor(a)
    axis = normalize_axis_index(axis or 0, x.ndim)
    return xp.moveaxis(x, axis, -1), axis


def _shifts(bitorder: str) -> Tensor:
    if bitorder not in ("big", "little"):
        raise ValueError(f"bitorder must be 'big' or 'little': got {bitorder!r}")
    return counter(8)[:: -1 if bitorder == "big" else 1]


def _lengthened(rows: Tensor, length: int) -> Tensor:
    return padded(rows, [(0, 0)] * (rows.ndim - 1) + [(0, length - rows.shape[-1])])


def _split(rows: Tensor, shifts: Tensor) -> Tensor:
    parts = rows[..., None] >> record.cast(shifts, rows.dtype)
    return xp.reshape(parts, (*rows.shape[:-1], rows.shape[-1] * shifts.size))


def _joined(rows: Tensor, shifts: Tensor, dtype: DType) -> Tensor:
    parts = xp.reshape(rows, (*rows.shape[:-1], rows.shape[-1] // shifts.size, shifts.size))
    return xp.sum(record.cast(parts, dtype) << record.cast(shifts, dtype), -1, dtype)
