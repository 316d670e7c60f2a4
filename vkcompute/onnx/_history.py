"""Asking how a value was made, which is how patterns are matched."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import TensorProto

from .._base.dtypes import float16, float32
from ._graph import Array, OnnxNode, is_known
from ._precision import converted, is_float, needs_float32

CASTS = ("Cast", "CastLike")
_MAY_ONLY_COPY = ("Identity", "Dropout", *CASTS)
_MOVES = "Concat Expand Flatten Gather Reshape Slice Split Squeeze Tile Transpose Unsqueeze"
MOVES = {"Identity", *_MOVES.split()}
REARRANGEMENTS = {*_MAY_ONLY_COPY, *MOVES}


@dataclass
class History:
    """The values so far, and the nodes that made them."""

    values: Mapping[str, Array]
    half: bool
    constants: set[str]
    """The weights, and the values that only rearrange them."""
    producers: dict[str, OnnxNode] = field(default_factory=dict)
    widened: set[str] = field(default_factory=set)
    """The values that are float16 in the model, and float32 here."""

    def add(self, node: OnnxNode) -> None:
        outputs = [name for name in node.outputs if name]
        self.producers.update(dict.fromkeys(outputs, node))
        floats = [name for name in node.inputs if name and is_float(self.values[name])]
        if not floats:
            return
        if node.op_type in REARRANGEMENTS and all(map(self._is_constant, floats)):
            self.constants.update(outputs)
        is_half = floats[0] in self.widened or self.values[floats[0]].dtype == float16
        if is_half and not self.half and (node.op_type not in CASTS or self.is_idle_cast(node)):
            self.widened.update(name for name in outputs if self.values[name].dtype == float32)

    def is_idle_cast(self, node: OnnxNode) -> bool:
        """Whether it casts to float16 what already is that in the model."""
        is_to_half = node.op_type == "Cast" and node.attributes["to"] == TensorProto.FLOAT16
        return is_to_half and node.inputs[0] in self.widened

    def as_declared(self, name: str) -> Array:
        """The value in the model's own type, for an operator that tells the two apart."""
        return converted(self.values[name], float16) if name in self.widened else self.values[name]

    def unrounded(self, name: str) -> Array:
        """The value as it was before a cast to float16, which arithmetic does not see."""
        name = self.origin(name)
        if self.values[name].dtype == float16 and (cast := self.made_by(name, *CASTS)):
            return self.values[cast.inputs[0]]
        return self.values[name]

    def _is_constant(self, name: str) -> bool:
        return name in self.constants or is_known(self.values[name])

    def product_dtype(self, operands: Iterable[str]) -> np.dtype[Any]:
        """Under `precision="float16"`: that, unless one of these constants does not fit in it."""
        constants = (self.values[name] for name in operands if name and self._is_constant(name))
        return float32 if any(map(needs_float32, constants)) else float16

    def origin(self, name: str) -> str:
        """The value itself, or the one of which it is a copy, be that in float16."""
        while (node := self.producers.get(name)) and node.op_type in _MAY_ONLY_COPY:
            source = node.inputs[0]
            is_rounding = self.values[name].dtype == float16 and is_float(self.values[source])
            if self.values[source] is not self.values[name] and not is_rounding:
                break
            name = source
        return name

    def made_by(self, name: str, *op_types: str) -> OnnxNode | None:
        node = self.producers.get(self.origin(name))
        return node if node is not None and node.op_type in op_types else None

    def operands(self, name: str, op_type: str) -> Iterator[tuple[str, str]]:
        """If that binary operator made the value: its operands, in each order that is right."""
        if node := self.made_by(name, op_type):
            first, second = map(self.origin, node.inputs)
            yield first, second
            if op_type in ("Add", "Mul"):
                yield second, first

    def with_number(self, name: str, op_type: str) -> tuple[str, float] | None:
        """If the value is `x <op_type> number` and has the shape of `x`: both of them."""
        for x, other in self.operands(name, op_type):
            number = self.number(other)
            if number is not None and self.values[x].shape == self.values[name].shape:
                return x, number
        return None

    def number(self, name: str) -> float | None:
        value = self.values[name]
        return float(value.item()) if is_known(value) and value.size == 1 else None

    def unscaled(self, name: str) -> tuple[str, float]:
        """The value as another one and the product of the numbers that multiply and divide it."""
        scale = 1.0
        while True:
            if found := self.with_number(name, "Mul"):
                name, scale = found[0], scale * found[1]
            elif (found := self.with_number(name, "Div")) and found[1]:
                name, scale = found[0], scale / found[1]
            else:
                return self.origin(name), scale
