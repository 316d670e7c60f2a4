"""Writes to `x[k]`, where `k` is a 0-d tensor.

Such a tensor stands in for NumPy's scalars, with which `x[k]` is a view. Here it is a copy, as only
the device knows `k`. So that `x[k][j] = value` is not lost, the copy remembers where it came from.
"""

import sys
import weakref
from typing import Any, NamedTuple

from .._base.dtypes import DType
from .._base.errors import warn
from .._base.layout import Layout
from .._tensor.tensor import Tensor


class Origin(NamedTuple):
    storage: weakref.ref[Any]
    """Weak, so that a small copy does not keep a large tensor."""
    layout: Layout
    dtype: DType
    key: Any
    """`None` for a part of the copy."""


def note_origin(result: Tensor, x: Tensor, key: Any) -> None:
    """`result` is `x[key]`, which NumPy would give as a view."""
    if x._origin is not None:
        result._origin = x._origin._replace(key=None)
    else:
        result._origin = Origin(weakref.ref(x._storage), x._layout, x._dtype, key)


def after_item_assignment(copy: Tensor, references: int) -> None:
    """A copy that nothing else refers to was written for the sake of its origin."""
    storage, layout, dtype, key = copy._origin
    if key is None or references > _Probe.references:
        _warn_of_lost_write(copy)
    elif (source := storage()) is not None:
        Tensor._create(source, layout, dtype)[key] = copy


def after_operator(copy: Tensor, references: int) -> None:
    """`x[k] += y` goes on to assign the copy, but `row += y` does not."""
    if references > _Probe.references:
        _warn_of_lost_write(copy)


def _warn_of_lost_write(copy: Tensor) -> None:
    if copy._origin.storage() is not None:
        warn(
            "this writes to a copy, as `x[k]` is one if `k` is a tensor. To change `x`, index it "
            "once, as in `x[k, j] = value`, or with `int(k)`. If a copy is meant, call `copy()`"
        )


class _Probe:
    """Counts the references that this interpreter has to a temporary in its own method."""

    references: int

    def __setitem__(self, key: object, value: object) -> None:
        _Probe.references = sys.getrefcount(self)


_Probe()[0] = None
