"""A model's inputs and outputs, and the check of feeds against them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import onnx

from .._base.dtypes import is_exact, is_floating
from .._base.errors import ValidationError
from .._tensor.tensor import Tensor
from ._graph import Array
from ._operators.registry import DTYPES
from ._values import OrtValue, type_name


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as onnxruntime describes it."""

    name: str
    type: str
    """Such as `"tensor(float)"`."""
    shape: list[int | str | None]
    """A free size is its name, or `None`."""
    _dtype: np.dtype[Any] = field(repr=False)
    _has_rank: bool = field(repr=False)

    @classmethod
    def _of(cls, value: onnx.ValueInfoProto) -> Self:
        tensor = value.type.tensor_type
        shape = [
            size.dim_value
            if size.HasField("dim_value") and size.dim_value >= 0
            else size.dim_param or None
            for size in tensor.shape.dim
        ]
        name, dtype = type_name(tensor.elem_type), DTYPES[tensor.elem_type]
        return cls(value.name, name, shape, dtype, tensor.HasField("shape"))

    def _copy(self) -> Self:
        """Callers write their batch size into `shape`, which must not change what is accepted."""
        return replace(self, shape=list(self.shape))


def ordered_feeds(inputs: Sequence[NodeArg], feeds: Mapping[str, Any]) -> list[Array]:
    """An array or tensor for each input."""
    if not isinstance(feeds, Mapping):
        raise TypeError(f"feeds are a dict from input names to arrays: got {type(feeds).__name__}")
    if len(feeds) == len(inputs):
        try:
            return [_as_value(expected, feeds[expected.name]) for expected in inputs]
        except KeyError:
            pass
    names = [expected.name for expected in inputs]
    problems = [f"input {_describe(x)} is missing" for x in inputs if x.name not in feeds]
    problems += [f"{name!r} is not an input" for name in feeds if name not in names]
    raise ValidationError(f"{'; '.join(problems)}. The model's inputs are {names}")


def _as_value(expected: NodeArg, feed: Any) -> Array:
    if isinstance(feed, OrtValue):
        return feed._data
    if isinstance(feed, np.ndarray | Tensor):
        return feed
    try:
        array = np.asarray(feed)
        if hasattr(feed, "dtype"):
            return array
        # Python's numbers have no width, so they take the input's if they are of its kind.
        are_floats = is_floating(array.dtype) and is_floating(expected._dtype)
        if array.size == 0 or is_exact(array.dtype) or are_floats:
            return np.asarray(feed, expected._dtype)
    except (ValueError, OverflowError) as error:
        raise ValidationError(
            f"input {_describe(expected)} cannot hold its feed: {error}"
        ) from None
    return array


def check_feed(expected: NodeArg, feed: Array) -> None:
    sizes = zip(expected.shape, feed.shape, strict=False)
    fits = len(expected.shape) == feed.ndim and all(a == b for a, b in sizes if isinstance(a, int))
    if feed.dtype.newbyteorder("=") != expected._dtype or (expected._has_rank and not fits):
        raise ValidationError(
            f"input {_describe(expected)} was fed {feed.dtype.name} of shape {list(feed.shape)}"
        )


def _describe(value: NodeArg) -> str:
    sizes = ", ".join("?" if size is None else str(size) for size in value.shape)
    return f"{value.name!r} ({value._dtype}{f' of shape [{sizes}]' if value._has_rank else ''})"
