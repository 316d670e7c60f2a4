"""Walking a graph for some input shapes: folding what is known, recording the rest."""

from __future__ import annotations

import functools
import math
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _array as gpu
from .._base.dtypes import float16, float32, is_integer
from .._base.errors import ValidationError
from .._base.layout import broadcast_shapes
from .._device.device import Device
from .._tensor.tensor import Tensor
from ._deferred import without_repeats
from ._doubles import Doubles
from ._files import check_fits
from ._graph import Array, OnnxGraph, OnnxNode, is_known
from ._halving import delicate_nodes
from ._history import MOVES, REARRANGEMENTS, History
from ._measures import (
    ELEMENTWISE,
    LONGEST,
    REDUCTIONS,
    Measures,
    NumberFold,
    as_items,
    as_pinned,
    each_element,
    measured,
)
from ._operators import TRANSLATIONS
from ._operators.limits import Steps, TooManySteps, check_list
from ._operators.registry import Call, folder
from ._patterns import recognise
from ._precision import converted, unified
from ._weights import on_gpu

_SEE_THE_TYPE = (("BitCast", 0), ("IsInf", 0), ("CastLike", 1))
_KEEP_FLOAT16 = {*REARRANGEMENTS, "DequantizeLinear"}  # whose folded result is a weight


def _has_repeats(x: Array) -> bool:
    return type(x) is Tensor and 0 in x._layout.strides


@dataclass(frozen=True)
class Target:
    device: Device
    half: bool
    """Whether `precision="float16"` was asked for."""
    on_host: frozenset[str] = frozenset()
    """The values that decide a shape, an axis or a branch."""


class Scope:
    """The values of one graph, in front of those of the graphs around it."""

    def __init__(
        self, target: Target, outer: Scope | None = None, steps: Steps | None = None
    ) -> None:
        """`steps` are those of the loops around the graph."""
        self._target = target
        self._steps = steps
        self.values: ChainMap[str, Array] = outer.values.new_child() if outer else ChainMap()
        constants = set(outer._history.constants) if outer else set()
        self._history: History = History(self.values, target.half, constants)
        self._doubles: Doubles = Doubles(self.values, outer._doubles if outer else None)
        self._delicate: set[OnnxNode] = set()

    def evaluate(self, graph: OnnxGraph, inputs: Sequence[Array]) -> list[Array]:
        self.values.update(graph.constants)
        self._history.constants.update(graph.constants)
        self.values.update(zip(graph.inputs, inputs, strict=True))
        if self._target.half:
            self._delicate = delicate_nodes(graph)
        for node in graph.nodes:
            self.add(node)
        self._doubles.check_none(graph.outputs)
        return [self.values[name] for name in graph.outputs]

    def can_fold(self, node: OnnxNode) -> bool:
        translation = TRANSLATIONS[node.op_type]
        return translation.folds and all(
            name in self.values and (i in translation.inspects or is_known(self.values[name]))
            for i, name in enumerate(node.inputs)
            if name
        )

    def add(self, node: OnnxNode) -> None:
        try:
            with np.errstate(all="ignore"):
                results = self._results(node)
        except TooManySteps:
            raise TooManySteps(node) from None
        except NotImplementedError as error:
            raise NotImplementedError(f"{node}: {error}") from error
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            shapes = ", ".join(str(self.values[name].shape) for name in node.inputs if name)
            raise ValidationError(f"{node}, with inputs of shape {shapes}: {error}") from error
        for position, name in enumerate(node.outputs):
            if name:
                result = results[position]
                if not isinstance(result, Tensor | Measures):
                    result = np.asarray(result)
                    self._check_fits(name, result.shape, result.dtype)
                self.values[name] = result
        self._history.add(node)

    def _check_fits(self, name: str, shape: Iterable[int], dtype: Any) -> None:
        """An empty axis counts as one, since a reduction or a table can drop it."""
        sizes = (size or 1 for size in shape)
        check_fits(repr(name), sizes, np.dtype(dtype).itemsize, self._target.device)

    def _results(self, node: OnnxNode) -> Sequence[Array]:
        folds = self.can_fold(node)
        if not folds and (results := self._measured(node)) is not None:
            return results
        self._check_inputs(node, folds)
        if self._history.is_idle_cast(node):
            return [self.values[node.inputs[0]]]
        if not folds and (fused := recognise(self._history, node)) is not None:
            return [fused]
        inputs = [self._input(node, i, folds) if x else None for i, x in enumerate(node.inputs)]
        if folds:
            return self._translated(node, True, inputs)
        operands = self._operands(node, inputs)
        if node.op_type in ELEMENTWISE and any(map(_has_repeats, operands)):
            return self._once_for_repeats(node, operands)
        return self._translated(node, False, operands)

    def _once_for_repeats(self, node: OnnxNode, operands: list[Array]) -> Sequence[Array]:
        """A broadcast stays one. Exports spread a mask over all queries before they convert it."""
        shape = broadcast_shapes(*(x.shape for x in operands if x is not None))
        distinct = [without_repeats(x) if _has_repeats(x) else x for x in operands]
        return [gpu.broadcast_to(x, shape) for x in self._translated(node, False, distinct)]

    def _measured(self, node: OnnxNode) -> Sequence[Array] | None:
        """Shape arithmetic with tracked sizes. What grows with them is left to the device."""
        translation = TRANSLATIONS[node.op_type]
        inputs: list[Array] = [self.values[name] if name else None for name in node.inputs]
        read = [x for i, x in enumerate(inputs) if i not in translation.inspects]
        if not translation.folds or Tensor in map(type, read):
            return None
        is_short = all(x is not None and x.size <= LONGEST for x in inputs)
        if node.op_type in ELEMENTWISE and is_short:
            fold = NumberFold(repr((node.op_type, node.attributes)), folder(node), inputs)
            return [each_element(node.op_type, fold, inputs)]
        moved = len(inputs) if node.op_type == "Concat" else 1
        if node.op_type in MOVES and Measures not in map(type, inputs[moved:]):
            results = self._translated(
                node, True, [*map(as_items, inputs[:moved]), *inputs[moved:]]
            )
            if all(x.size <= LONGEST for x in results):
                return [measured([*x.flat], x.shape, inputs[0].dtype) for x in results]
        if node.op_type in REDUCTIONS and inputs[0].ndim == 1 and is_integer(inputs[0].dtype):
            shape = self._translated(node, True, [np.ones(inputs[0].shape), *inputs[1:]])[0].shape
            if math.prod(shape) == 1 <= inputs[0].size:
                total = REDUCTIONS[node.op_type](as_items(inputs[0]))
                return [measured([total], shape, inputs[0].dtype)]
        if self._target.on_host.isdisjoint(node.outputs):
            return None
        return self._translated(node, True, list(map(as_pinned, inputs)))

    def _translated(self, node: OnnxNode, folds: bool, inputs: list[Array]) -> Sequence[Array]:
        steps = self._steps or Steps()
        call = Call(
            node,
            np if folds else gpu,
            self._target.half,
            functools.partial(self._evaluate_subgraph, steps),
            self.values,
            steps,
            functools.partial(self._check_fits, node.outputs[0]),
        )
        results = TRANSLATIONS[node.op_type].translate(call, *inputs)
        return results if isinstance(results, list | tuple) else [results]

    def _check_inputs(self, node: OnnxNode, folds: bool) -> None:
        translation, operands = TRANSLATIONS[node.op_type], []
        for position, name in enumerate(node.inputs):
            if name and position in translation.static:
                if type(self.values[name]) is Tensor:
                    raise NotImplementedError(f"its input {position} depends on data")
                check_list(self.values[name].size)
            elif name and position not in translation.inspects:
                stays_on_host = position in translation.prefers_known and is_known(
                    self.values[name]
                )
                operands += [] if stays_on_host else [name]
        if translation.is_control_flow:
            self._doubles.check_none(operands)
        elif not folds:
            self._doubles.admit(node, operands)

    def _input(self, node: OnnxNode, position: int, folds: bool) -> Array:
        """An operator that computes takes float16 as float32."""
        translation, name = TRANSLATIONS[node.op_type], node.inputs[position]
        if (node.op_type, position) in _SEE_THE_TYPE:
            return self._history.as_declared(name)
        x = self.values[name]
        if type(x) is Measures and position not in translation.inspects:
            if position in translation.static:
                return x if translation.takes_measures else as_pinned(x)
            is_number = position in translation.prefers_known and translation.takes_measures
            return x if translation.is_control_flow or (is_number and not x.ndim) else on_gpu(x)
        if (
            x.dtype != float16
            or node.op_type in _KEEP_FLOAT16
            or translation.is_control_flow
            or position in (*translation.static, *translation.inspects)
            or (self._target.half and not folds)
        ):
            return x
        if is_known(x):
            self._check_fits(name, x.shape, float32)
        return converted(self._history.unrounded(name), float32)

    def _operands(self, node: OnnxNode, inputs: list[Array]) -> list[Array]:
        """The inputs as the operator takes them on the device."""
        translation = TRANSLATIONS[node.op_type]
        if translation.is_control_flow:
            return inputs
        as_given = (*translation.static, *translation.inspects, *translation.prefers_known)
        positions = [i for i, x in enumerate(inputs) if x is not None and i not in as_given]
        operands = [inputs[position] for position in positions]
        operands = [converted(x, float32) if x.dtype == np.float64 else x for x in operands]
        if self._target.half:
            operands = unified(operands, self._halved_dtype(node))
        tensors = dict(zip(positions, map(on_gpu, operands), strict=True))
        return [tensors.get(position, x) for position, x in enumerate(inputs)]

    def _halved_dtype(self, node: OnnxNode) -> np.dtype[Any] | None:
        """The operator's `halved_dtype`, unless this use of it would leave float16's range."""
        translation = TRANSLATIONS[node.op_type]
        dtype, as_given = translation.halved_dtype, translation.prefers_known
        if node in self._delicate:
            return float32
        if dtype == float16:
            return self._history.product_dtype(
                name for position, name in enumerate(node.inputs) if position not in as_given
            )
        is_square = node.op_type == "Mul" and len(set(map(self._history.origin, node.inputs))) == 1
        return float32 if is_square else dtype

    def _evaluate_subgraph(
        self, steps: Steps, graph: OnnxGraph, inputs: Sequence[Array]
    ) -> list[Array]:
        return Scope(self._target, self, steps if steps.taken else None).evaluate(graph, inputs)
