"""A loaded model: its weights on a device, and a workload for each set of input shapes."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .. import _array as gpu
from .._array.download import download
from .._base.dtypes import is_floating
from .._base.errors import ValidationError
from .._base.lru import LruCache
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from .._tracing.sketch import Sketch
from .._tracing.workload import Workload
from ._evaluation import Scope
from ._graph import Array
from ._interface import NodeArg, check_feed, ordered_feeds
from ._loading import Loader
from ._weights import on_gpu

CACHED_WORKLOADS = 64
CACHED_OVERRIDES = 4
LARGEST_SHAPE_INPUT = 64
"""In elements. A larger input is data, and data is never computed with on the host."""


class Model:
    def __init__(self, loader: Loader, overridden: frozenset[str] = frozenset()) -> None:
        self._graph, self.inputs, self._decides_shapes, self._weights = loader.load(overridden)
        self.outputs, self.overridable = loader.outputs, loader.overridable
        self.data_paths = loader.data_paths
        self._target, self.device = loader.target, loader.target.device
        self._loader = loader if loader.overridable and not overridden else None
        self._overridable_names = frozenset(value.name for value in self.overridable)
        self._overrides: LruCache[frozenset[str], Model] = LruCache(CACHED_OVERRIDES)
        self._workloads: LruCache[Hashable, Workload] = LruCache(CACHED_WORKLOADS)
        self._compiling = threading.Lock()

    def run(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> list[NDArray[Any]]:
        workload, arguments = self.bind(output_names, feeds)
        return download(workload(*arguments))

    def bind(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> tuple[Workload, list[Tensor]]:
        """The workload that computes those outputs from such feeds, and its arguments."""
        if self._loader is not None and (model := self._overriding(self._loader, feeds)):
            return model.bind(output_names, feeds)
        values = ordered_feeds(self.inputs, feeds)
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list of names, or None: got {output_names!r}")
        names = tuple(output_names or ())
        key: list[Hashable] = [names]
        data = []
        for position, value in enumerate(values):
            key += (value.shape, value.dtype)
            if self._decides_shapes[position]:
                values[position] = self._shape_input(self.inputs[position], value)
                key.append(values[position].tobytes())
            else:
                data.append(value)
        workload = self._workloads.find(tuple(key))
        if workload is None:
            with self._compiling:
                workload = self._workloads.find(tuple(key)) or self._compile(names, values)
                self._workloads.remember(tuple(key), workload)
        return workload, [
            x
            if type(x) is Tensor and x.device is self.device
            else gpu.asarray(x, device=self.device)
            for x in data
        ]

    def weight_bytes(self, workload: Workload) -> int:
        """The device memory of the weights, and of the constants that one workload adds."""
        storages: set[Any] = {*workload._plan.held, *(x._storage for x in self._weights)}
        return sum(storage.buffer.size for storage in storages)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "an InferenceSession belongs to its device and cannot be pickled or deep-copied: open "
            "one in each process. Threads may share one"
        )

    def _overriding(self, loader: Loader, feeds: Mapping[str, Any]) -> "Model | None":
        """This model has its initializers folded in, so feeding some takes another."""
        if not (
            isinstance(feeds, Mapping) and (names := self._overridable_names.intersection(feeds))
        ):
            return None
        with self._compiling:
            model = self._overrides.find(names) or Model(loader, names)
            self._overrides.remember(names, model)
        return model

    def _shape_input(self, expected: NodeArg, feed: Array) -> Array:
        check_feed(expected, feed)
        if feed.size > LARGEST_SHAPE_INPUT:
            raise NotImplementedError(
                f"a shape or branch depends on the values of input {expected.name!r}, so it may "
                f"have at most {LARGEST_SHAPE_INPUT} elements: got {feed.size}"
            )
        return np.asarray(feed).astype(expected._dtype)

    def _compile(self, output_names: Sequence[str], feeds: list[Array]) -> Workload:
        declared = {value.name: value for value in self.outputs}
        names = output_names or [value.name for value in self.outputs]
        for name in names:
            if name not in declared:
                raise ValidationError(f"{name!r} is not among the outputs, {list(declared)}")
        sketch = Sketch()
        inputs = []
        for expected, feed, is_shape in zip(self.inputs, feeds, self._decides_shapes, strict=True):
            check_feed(expected, feed)
            info = TensorInfo(feed.shape, expected._dtype)
            inputs.append(feed if is_shape else sketch.input(info))
        with sketch:
            results = Scope(self._target).evaluate(self._graph.pruned(names), inputs)
            for name, result in zip(names, results, strict=True):
                sketch.output(_as_declared(result, declared[name]))
        return sketch.compile(self.device)


def _as_declared(result: Array, output: NodeArg) -> Tensor:
    """Only floats may differ from their declared type, since `precision` changes them."""
    if result.dtype != output._dtype and not all(map(is_floating, (result.dtype, output._dtype))):
        raise ValidationError(
            f"the model is malformed: it declares {output.name!r} as {output.type}, "
            f"and computes it as {result.dtype}"
        )
    return gpu.astype(on_gpu(result), output._dtype, copy=False)
