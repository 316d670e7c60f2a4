"""Adding values into bins with atomic integer additions, whose order changes no bit."""

import math

from .. import _array as xp
from .._array.complex_numbers import from_parts
from .._array.promotion import filled
from .._base.dtypes import DType, float32, int32, int64, is_complex, is_exact, uint32, uint64
from .._base.sizes import step
from .._tensor.tensor import Tensor
from .._tracing import record
from .float_parts import frexp, ldexp

# Threads that meet at one address take turns, so few bins are kept in several copies.
_TABLE_ENTRIES = 1 << 18
_VALUES_PER_ENTRY = 8
_MOST_COPIES = 1024
_POSITIVE_INFINITY, _NEGATIVE_INFINITY = 1, 1 << 32  # counted in the two words of a sum


def totals(positions: Tensor, values: Tensor, bins: int, *, checked: bool = False) -> Tensor:
    """Inside a traced function: for each bin, the sum of the rows of a matrix that go there.

    `positions` are as for `record.scatter`. The sums are int64 or uint32 for exact values.
    """
    if is_complex(values.dtype):
        parts = (part(values) for part in (xp.real, xp.imag))
        return from_parts(*(totals(positions, x, bins, checked=checked) for x in parts))
    if not is_exact(values.dtype):
        return _float_totals(positions, record.cast(values, float32), bins, checked)
    word = uint64 if values.dtype.itemsize == 8 else uint32
    return _combined(positions, record.cast(values, word), bins, "sum", checked)


def counts(positions: Tensor, bins: int) -> Tensor:
    """Inside a traced function: how often each bin is named, as int64."""
    word: DType = uint32 if positions.size < 1 << 32 else uint64
    return record.cast(totals(positions, filled((positions.size, 1), 1, word), bins)[:, 0], int64)


def _copies(count: int, bins: int, width: int) -> int:
    most = min(_TABLE_ENTRIES // max(bins * width, 1), count // max(bins * _VALUES_PER_ENTRY, 1))
    return 1 << min(max(most, 1), _MOST_COPIES).bit_length() - 1


def _combined(positions: Tensor, words: Tensor, bins: int, atomic: str, checked: bool) -> Tensor:
    count, width = words.shape
    copies = step(_copies, count, bins, width)
    table = filled((copies, bins, width), 0, words.dtype)
    rows, columns = (record.axis_coordinates(words.shape, axis) for axis in range(2))
    key = [rows & (copies - 1), positions[:, None], columns]
    record.scatter(table, key, words, checked=checked, atomic=atomic)
    if copies == 1:
        return table[0]
    return xp.sum(table, 0, words.dtype) if atomic == "sum" else xp.max(table, 0)


def _float_totals(positions: Tensor, values: Tensor, bins: int, checked: bool) -> Tensor:
    """In fixed point, with as many bits below each bin's largest value as the count leaves."""
    magnitudes = record.bitcast(abs(values), uint32)  # which are ordered as the floats are
    largest = record.bitcast(_combined(positions, magnitudes, bins, "maximum", checked), float32)
    bits = 62 - values.shape[0].bit_length()
    exponents = xp.where(xp.isfinite(largest), frexp(largest)[1], 1 << 10)
    own = record.gather(exponents, [positions[:, None], record.axis_coordinates(values.shape, 1)])
    fixed = record.cast(xp.round(ldexp(values, bits - own)), int64)
    # Beside an infinity or NaN, all numbers have been scaled to zero. NaN counts as both.
    flags = (~(values < math.inf)) * _POSITIVE_INFINITY + (
        ~(values > -math.inf)
    ) * _NEGATIVE_INFINITY
    sums = _combined(positions, record.cast(fixed + flags, uint64), bins, "sum", False)
    finite = ldexp(record.cast(record.cast(sums, int64), float32), exponents - bits)
    rises, falls = record.cast(sums, int32) != 0, sums >= _NEGATIVE_INFINITY
    infinite = xp.where(rises & falls, math.nan, xp.where(rises, math.inf, -math.inf))
    return xp.where(xp.isfinite(largest), finite, infinite)
