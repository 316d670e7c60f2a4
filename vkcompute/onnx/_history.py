"""Asking how a value was made, which is how patterns are matched."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ._graph import Node, Value, is_known

_MAY_ONLY_COPY = ("Identity", "Dropout", "Cast", "CastLike")


@dataclass
class History:
    """The values so far, and the nodes that made them."""

    values: Mapping[str, Value]
    half: bool
    producers: dict[str, Node] = field(default_factory=dict)

    def origin(self, name: str) -> str:
        """The value itself, or the one of which it is a plain copy."""
        while (node := self.producers.get(name)) and node.op_type in _MAY_ONLY_COPY:
            source = node.inputs[0]
            if self.values[source] is not self.values[name]:
                break
            name = source
        return name

    def made_by(self, name: str, *op_types: str) -> Node | None:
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
