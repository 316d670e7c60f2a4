"""A model's inputs and outputs, and the check of feeds against them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import onnx

from .._base.dtypes import is_exact, is_floating
from .._base.errors import ValidationError
from .._tensor.tensor import Tensor
from ._graph import Array
from ._measures import LONGEST
from ._operators.registry import DTYPES
from ._values import OrtValue, type_name

_NO_VERSION = 2**63 - 1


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
    _is_optional: bool = field(default=False, repr=False)
    _is_sequence: bool = field(default=False, repr=False)
    """The dtype is then that of each tensor in it."""

    @classmethod
    def _of(cls, value: onnx.ValueInfoProto) -> Self:
        containers, element = unwrapped(value.type)
        tensor = element.tensor_type
        shape = [
            size.dim_value
            if size.HasField("dim_value") and size.dim_value >= 0
            else size.dim_param or None
            for size in tensor.shape.dim
        ]
        name, dtype = type_name(tensor.elem_type), DTYPES[tensor.elem_type]
        name = "".join(f"{kind}(" for kind in containers) + name + ")" * len(containers)
        kinds = ("optional" in containers, "seq" in containers)
        if "seq" in containers:  # as in onnxruntime, whose sequences may hold any shapes
            return cls(value.name, name, [], dtype, False, *kinds)
        return cls(value.name, name, shape, dtype, tensor.HasField("shape"), *kinds)

    @property
    def _is_container(self) -> bool:
        return self._is_optional or self._is_sequence

    @property
    def _is_short(self) -> bool:
        """Whether it is declared as so few whole numbers that the host may compute with it."""
        sizes = [size if isinstance(size, int) else math.inf for size in self.shape]
        is_whole = is_exact(self._dtype) and not self._is_container
        return is_whole and self._has_rank and math.prod(sizes) <= LONGEST

    def _copy(self) -> Self:
        """Callers write their batch size into `shape`, which must not change what is accepted."""
        return replace(self, shape=list(self.shape))


@dataclass(frozen=True)
class ModelMetadata:
    """What a model says about itself, as onnxruntime gives it."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]

    @classmethod
    def _of(cls, model: onnx.ModelProto) -> Self:
        return cls(
            producer_name=model.producer_name,
            graph_name=model.graph.name,
            domain=model.domain,
            description=model.doc_string,
            graph_description=model.graph.doc_string,
            version=model.model_version if model.HasField("model_version") else _NO_VERSION,
            custom_metadata_map={entry.key: entry.value for entry in model.metadata_props},
        )


def unwrapped(declared: onnx.TypeProto) -> tuple[list[str], onnx.TypeProto]:
    """Whether it is an `optional`, and whether a `seq`, and the type of what that holds."""
    containers = []
    if declared.HasField("optional_type"):
        containers, declared = ["optional"], declared.optional_type.elem_type
    if declared.HasField("sequence_type"):
        containers, declared = [*containers, "seq"], declared.sequence_type.elem_type
    return containers, declared


def ordered_feeds(inputs: Sequence[NodeArg], feeds: Mapping[str, Any]) -> list[Array]:
    """For each input an array or tensor, a tuple of them, or `None` for an empty optional."""
    if not isinstance(feeds, Mapping):
        raise TypeError(f"feeds are a dict from input names to arrays: got {type(feeds).__name__}")
    if len(feeds) == len(inputs):
        try:
            return [_as_value(expected, feeds[expected.name]) for expected in inputs]
        except KeyError:
            pass
    names = [expected.name for expected in inputs]
    missing = (x for x in inputs if x.name not in feeds and not x._is_optional)
    problems = [f"input {_describe(x)} is missing" for x in missing]
    problems += [f"{name!r} is not an input" for name in feeds if name not in names]
    if not problems:
        return [_as_value(expected, feeds.get(expected.name)) for expected in inputs]
    raise ValidationError(f"{'; '.join(problems)}. The model's inputs are {names}")


def _as_value(expected: NodeArg, feed: Any) -> Array:
    if feed is None and expected._is_optional:
        return None
    if expected._is_sequence:
        if not isinstance(feed, list | tuple):
            raise ValidationError(
                f"input {expected.name!r} is a list of arrays: got {type(feed).__name__}"
            )
        item = replace(expected, _is_sequence=False, _is_optional=False)
        return tuple(_as_value(item, x) for x in feed)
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
