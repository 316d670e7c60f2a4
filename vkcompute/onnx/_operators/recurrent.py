"""Recurrent layers, unrolled over time."""

from collections.abc import Callable
from dataclasses import dataclass

from ... import _array as gpu
from ... import nn
from ..._base.dtypes import float32
from .._graph import Array, OnnxNode
from .control_flow import UNROLLED, check_steps
from .registry import Call, translates
from .shapes import reversed_sequences

_ACTIVATIONS = {"Relu": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh"}
_DEFAULT_ACTIVATIONS = {
    "RNN": ["Tanh"],
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
}


@dataclass
class _Cell:
    """One direction's weights. A step maps the projected input and the state to a new state."""

    op: Call
    activations: list[str]
    recurrence: Array
    bias: Array
    peepholes: Array

    def activate(self, which: int, x: Array) -> Array:
        if (limit := self.op.get("clip")) is not None:
            x = gpu.clip(x, -limit, limit)
        return getattr(nn, _ACTIVATIONS[self.activations[which]])(x)

    def gates(self, x: Array) -> list[Array]:
        width = self.recurrence.shape[1]
        return [x[..., start : start + width] for start in range(0, x.shape[-1], width)]

    def rnn(self, x: Array, hidden: Array) -> list[Array]:
        return [self.activate(0, x + nn.linear(hidden, self.recurrence, self.bias))]

    def gru(self, x: Array, hidden: Array) -> list[Array]:
        x_update, x_reset, x_new = self.gates(x)
        update, reset, new = self.gates(nn.linear(hidden, self.recurrence, self.bias))
        update, reset = self.activate(0, x_update + update), self.activate(0, x_reset + reset)
        if self.op["linear_before_reset"]:
            new = reset * new
        else:
            last = slice(2 * hidden.shape[-1], None)
            new = nn.linear(reset * hidden, self.recurrence[last], self.bias[last])
        return [(1 - update) * self.activate(1, x_new + new) + update * hidden]

    def lstm(self, x: Array, hidden: Array, cell: Array) -> list[Array]:
        enter, leave, forget, new = self.gates(x + nn.linear(hidden, self.recurrence, self.bias))
        peepholes = None if self.peepholes is None else self.gates(self.peepholes)
        if peepholes:
            enter, forget = enter + peepholes[0] * cell, forget + peepholes[2] * cell
        enter = self.activate(0, enter)
        forget = 1 - enter if self.op["input_forget"] else self.activate(0, forget)
        cell = forget * cell + enter * self.activate(1, new)
        leave = self.activate(0, leave + peepholes[1] * cell if peepholes else leave)
        return [leave * getattr(nn, _ACTIVATIONS[self.activations[2]])(cell), cell]


def _refuse_activation(node: OnnxNode) -> str | None:
    names = node.attributes.get("activations", ())
    return next((f"the activation {name}" for name in names if name not in _ACTIVATIONS), None)


@translates(
    *_DEFAULT_ACTIVATIONS,
    halved_dtype=float32,
    refuses=_refuse_activation,
    limits=f"{UNROLLED}; activations {', '.join(_ACTIVATIONS)}",
)
def recurrent(
    op: Call,
    x: Array,
    weights: Array,
    recurrences: Array,
    biases: Array = None,
    lengths: Array = None,
    hidden: Array = None,
    cell: Array = None,
    peepholes: Array = None,
) -> list[Array]:
    kind, batch_first = op.node.op_type, op.get("layout")
    initial = [hidden, cell] if kind == "LSTM" else [hidden]
    if batch_first:
        x, *initial = (None if v is None else gpu.moveaxis(v, 0, 1) for v in (x, *initial))
    check_steps(x.shape[0])
    directions, rows, width = recurrences.shape
    zeros = gpu.zeros((directions, x.shape[1], width), dtype=x.dtype)
    biases = gpu.zeros((directions, 2 * rows), dtype=x.dtype) if biases is None else biases
    activations = op.get("activations") or _DEFAULT_ACTIVATIONS[kind] * directions
    results = []
    for d in range(directions):
        names = activations[d * len(_DEFAULT_ACTIVATIONS[kind]) :]
        layer = _Cell(
            op, names, recurrences[d], biases[d, rows:], None if peepholes is None else peepholes[d]
        )
        is_reversed = d == 1 or op["direction"] == "reverse"
        projected = nn.linear(_in_order(x, lengths, is_reversed), weights[d], biases[d, :rows])
        state = [(zeros if v is None else v)[d] for v in initial]
        outputs, state = _unrolled(getattr(layer, kind.lower()), projected, state, lengths)
        results.append([_in_order(outputs, lengths, is_reversed), *state])
    outputs, *state = (gpu.stack(values, axis=-3) for values in zip(*results, strict=True))
    return [gpu.moveaxis(v, -2, 0) if batch_first else v for v in (outputs, *state)]


def _in_order(x: Array, lengths: Array, is_reversed: bool) -> Array:
    if not is_reversed:
        return x
    return x[::-1] if lengths is None else reversed_sequences(x, lengths, 0, 1)


def _unrolled(
    step: Callable[..., list[Array]], projected: Array, state: list[Array], lengths: Array
) -> tuple[Array, list[Array]]:
    outputs = []
    for time in range(projected.shape[0]):
        new = step(projected[time], *state)
        if lengths is None:
            state = new
            outputs.append(new[0])
        else:
            is_active = time < lengths[:, None]
            state = [gpu.where(is_active, *pair) for pair in zip(new, state, strict=True)]
            outputs.append(gpu.where(is_active, new[0], 0))
    return gpu.stack(outputs), state
