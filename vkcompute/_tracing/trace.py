"""One run of a function on placeholders, and the plan that it leaves."""

import contextvars
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

from .._base.integers import ceil_divide
from .._base.resolver import resolver
from .._base.sizes import NUMBERS, Tracked, example, larger, pinned
from .._base.tape import Tape
from .._device.device import Device, Storage
from .._planning.plan import Plan
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from .graph import Graph, recording
from .record import standalone
from .trees import Returned, leaves, map_leaves
from .variables import Number

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
Tracking = tuple[Tape, list[Number]]
"""A tape, and the arguments' numbers with its variables among them."""


class Trace:
    """A function's plan for one signature, and the shape of what it returns."""

    watch: Any = None
    """Of a compiled function: what it read from outside."""
    refusal: str | None = None
    """Why it must not be resized for later calls."""

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        device: Device,
        tracking: Tracking | None = None,
    ) -> None:
        """With `tracking` it cannot run itself: `resized` gives those that can."""
        device._runtime.check_usable()
        tape, numbers = tracking or (None, None)
        self.graph = graph = Graph(device, tape)
        try:
            if numbers is not None:
                arguments = _with_numbers(arguments, iter(numbers))
            result = run_on(graph, function, *_with_placeholders(graph, arguments))
            returned = dict.fromkeys(graph.base(tensor) for tensor in tensors_in(result))
            outputs = [variable for variable in returned if not variable.is_input]
            captures = {c.variable: s for s, c in graph.captured.items() if c.variable in returned}
            variables = [*(given.variable for given in graph.arguments), *outputs, *captures]
            positions = {variable: position for position, variable in enumerate(variables)}
            self.values: list[Any] = []
            """The layouts and tracked numbers in the result."""

            def stand_in(leaf: Any) -> Any:
                if type(leaf) is Tracked:
                    self.values.append(leaf)
                    return Returned(len(self.values) - 1)
                if type(leaf) is not Tensor:
                    return leaf
                self.values.append(leaf._layout)
                position, info = positions[graph.base(leaf)], _pinned_info(leaf._info)
                return Returned(len(self.values) - 1, position, leaf._dtype, info)

            self.result = map_leaves(stand_in, result)
            self.captured = frozenset(graph.captured)
            self._returned_captures = list(captures.values())
            with graph.tape.planning():
                self.plan = Plan(graph.computation([x.node for x in outputs]), device)
            self.pins = list(graph.tape.pins)
            if numbers is not None:
                self._resolve = resolver(graph.tape, numbers, (self.plan.outline, self.values))
        finally:
            graph.finish()

    def resized(self, numbers: list[Number]) -> Self | None:
        """The trace for a call with these numbers, if they pass its guards."""
        if (resolved := self._resolve(numbers)) is None:
            return None
        trace = object.__new__(type(self))
        vars(trace).update(vars(self))
        trace.plan, trace.values = self.plan.resized(resolved[0]), resolved[1]
        return trace

    def run(self, storages: list[Storage]) -> Any:
        """`storages` are the arguments', in the order in which they first appear."""
        self.plan.run(storages)
        if self._returned_captures:
            storages += self._returned_captures
        result, values = self.result, self.values
        if type(result) is Returned and result.dtype is not None:
            return Tensor._create(storages[result.position], values[0], result.dtype, result.info)
        return result if result is None else _filled(result, values, storages)


def _filled(result: Any, values: list[Any], storages: list[Storage]) -> Any:
    def fill(leaf: Any) -> Any:
        if type(leaf) is not Returned:
            return leaf
        if leaf.dtype is None:
            return values[leaf.value]
        return Tensor._create(storages[leaf.position], values[leaf.value], leaf.dtype, leaf.info)

    return map_leaves(fill, result)


def _pinned_info(info: TensorInfo | None) -> TensorInfo | None:
    if info is None:
        return None
    return replace(info, shape=tuple(map(pinned, info.shape)))


def _with_numbers(arguments: Arguments, numbers: Iterator[Any]) -> Any:
    def replaced(leaf: Any) -> Any:
        if type(leaf) is Tensor:
            return Tensor._create(leaf._storage, next(numbers), leaf._dtype, leaf._info)
        return next(numbers) if type(example(leaf)) in NUMBERS else leaf

    return map_leaves(replaced, arguments)


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(value) if type(leaf) is Tensor]


def _with_placeholders(graph: Graph, arguments: Arguments) -> Any:
    """Tensors that share a storage share a variable, so that each sees the others' writes."""
    extents: dict[Any, tuple[Any, int]] = {}
    for tensor in tensors_in(arguments):
        padding = tensor._info.padding if tensor._info and tensor._layout.size else 0
        dtype, end = tensor._dtype, tensor._layout.span.stop + padding
        other, size = extents.get(tensor._storage, (dtype, 0))
        if other.itemsize < dtype.itemsize:  # the variable has the widest of the views' dtypes
            size = ceil_divide(size * other.itemsize, dtype.itemsize)
        elif other != dtype:
            dtype, end = other, ceil_divide(end * dtype.itemsize, other.itemsize)
        extents[tensor._storage] = (dtype, larger(size, end) if size else end)
    variables = {storage: graph.add_argument(*extent) for storage, extent in extents.items()}

    def placeholder(leaf: Any) -> Any:
        if type(leaf) is Tensor:
            return Tensor._create(variables[leaf._storage], leaf._layout, leaf._dtype, leaf._info)
        return leaf

    return map_leaves(placeholder, arguments)


def run_on(graph: Graph, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call it with its operations recorded. Its own context ends that, wherever Ctrl-C strikes."""

    def run() -> Any:
        recording.set(graph)
        result = function(*args, **kwargs)
        return map_leaves(lambda x: standalone(x) if type(x) is Tensor else x, result)

    return contextvars.copy_context().run(run)
