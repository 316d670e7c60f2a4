"""Walking a graph for one set of input shapes: folding what is known, recording the rest."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _array as gpu
from .._base.dtypes import float16, float32
from .._base.errors import ValidationError
from .._device.device import Device
from .._tensor.tensor import Tensor
from ._files import check_fits
from ._graph import Array, OnnxGraph, OnnxNode, is_known
from ._halving import delicate_nodes
from ._history import REARRANGEMENTS, History
from ._operators import TRANSLATIONS
from ._operators.registry import Call
from ._patterns import recognise
from ._precision import unified, widened
from ._weights import on_gpu

_SEE_THE_TYPE = (("IsInf", 0), ("CastLike", 1))
_KEEP_FLOAT16 = {*REARRANGEMENTS, "DequantizeLinear"}  # whose folded result is a weight


@dataclass(frozen=True)
class Target:
    device: Device
    half: bool
    """Whether `precision="float16"` was asked for."""


class Scope:
    """The values of one graph, in front of those of the graphs around it."""

    def __init__(self, target: Target, outer: Scope | None = None) -> None:
        self._target = target
        self.values: ChainMap[str, Array] = outer.values.new_child() if outer else ChainMap()
        constants = set(outer._history.constants) if outer else set()
        self._history: History = History(self.values, target.half, constants)
        self._delicate: set[OnnxNode] = set()

    def evaluate(self, graph: OnnxGraph, inputs: Sequence[Array]) -> list[Array]:
        self.values.update(graph.constants)
        self._history.constants.update(graph.constants)
        self.values.update(zip(graph.inputs, inputs, strict=True))
        if self._target.half:
            self._delicate = delicate_nodes(graph)
        for node in graph.nodes:
            self.add(node)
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
        except NotImplementedError as error:
            raise NotImplementedError(f"{node}: {error}") from error
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            shapes = ", ".join(str(self.values[name].shape) for name in node.inputs if name)
            raise ValidationError(f"{node}, with inputs of shape {shapes}: {error}") from error
        for position, name in enumerate(node.outputs):
            if name:
                result = results[position]
                if not isinstance(result, Tensor):
                    result = np.asarray(result)
                    check_fits(repr(name), result.shape, result.itemsize, self._target.device)
                self.values[name] = result
        self._history.add(node)

    def _results(self, node: OnnxNode) -> Sequence[Array]:
        translation = TRANSLATIONS[node.op_type]
        folds = self.can_fold(node)
        if not folds and (fused := recognise(self._history, node)) is not None:
            return [fused]
        inputs = [self._input(node, i, folds) if x else None for i, x in enumerate(node.inputs)]
        if not folds:
            inputs = self._operands(node, inputs)
        call = Call(node, np if folds else gpu, self._target.half, self._evaluate_subgraph)
        results = translation.translate(call, *inputs)
        return results if isinstance(results, list | tuple) else [results]

    def _input(self, node: OnnxNode, position: int, folds: bool) -> Array:
        """An operator that computes takes float16 as float32."""
        translation, name = TRANSLATIONS[node.op_type], node.inputs[position]
        if (node.op_type, position) in _SEE_THE_TYPE:
            return self._history.as_declared(name)
        x = self.values[name]
        if (
            x.dtype != float16
            or node.op_type in _KEEP_FLOAT16
            or translation.is_control_flow
            or position in (*translation.static, *translation.inspects)
            or (self._target.half and not folds)
        ):
            return x
        return widened(self._history.unrounded(name))

    def _operands(self, node: OnnxNode, inputs: list[Array]) -> list[Array]:
        """The inputs as the operator takes them on the device."""
        translation = TRANSLATIONS[node.op_type]
        for position in translation.static:
            if position < len(inputs) and isinstance(inputs[position], Tensor):
                raise NotImplementedError(f"its input {position} depends on data")
        if translation.is_control_flow:
            return inputs
        as_given = (*translation.static, *translation.inspects, *translation.prefers_known)
        positions = [i for i, x in enumerate(inputs) if x is not None and i not in as_given]
        operands = [inputs[position] for position in positions]
        if any(x.dtype == np.float64 for x in operands):
            raise NotImplementedError("it would compute with the type double on the device")
        if self._target.half:
            operands = unified(operands, self._halved_dtype(node))
        converted = dict(zip(positions, map(on_gpu, operands), strict=True))
        return [converted.get(position, x) for position, x in enumerate(inputs)]

    def _halved_dtype(self, node: OnnxNode) -> np.dtype[Any] | None:
        """The operator's `halved_dtype`, unless this use of it would leave float16's range."""
        dtype = TRANSLATIONS[node.op_type].halved_dtype
        if node in self._delicate:
            return float32
        if dtype == float16:
            return self._history.product_dtype(node.inputs)
        is_square = node.op_type == "Mul" and len(set(map(self._history.origin, node.inputs))) == 1
        return float32 if is_square else dtype

    def _evaluate_subgraph(self, graph: OnnxGraph, inputs: Sequence[Array]) -> list[Array]:
        return Scope(self._target, self).evaluate(graph, inputs)
