"""Recurrent layers, unrolled over time."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from ... import _array as gpu
from ... import nn
from ..._base.dtypes import float32
from .._graph import Array, OnnxNode
from .limits import UNROLLED
from .registry import Call, translates
from .shapes import reversed_sequences

_ACTIVATIONS: dict[str, tuple[Callable[..., Array], dict[str, float]]] = {
    "affine": (lambda x, alpha, beta: alpha * x + beta, {"alpha": 1, "beta": 0}),
    "elu": (nn.elu, {"alpha": 1}),
    "hardsigmoid": (
        lambda x, alpha, beta: gpu.clip(alpha * x + beta, 0, 1),
        {"alpha": 0.2, "beta": 0.5},
    ),
    "leakyrelu": (lambda x, alpha: nn.leaky_relu(x, alpha), {"alpha": 0.01}),
    "relu": (nn.relu, {}),
    "scaledtanh": (lambda x, alpha, beta: alpha * nn.tanh(beta * x), {"alpha": 1, "beta": 1}),
    "sigmoid": (nn.sigmoid, {}),
    "softplus": (lambda x: gpu.logaddexp(x, 0), {}),
    "softsign": (nn.softsign, {}),
    "tanh": (nn.tanh, {}),
    "thresholdedrelu": (lambda x, alpha: gpu.where(x < alpha, 0, x), {"alpha": 1}),
}
"""Each function, and the parameters that it takes with their defaults."""
_DEFAULT_ACTIVATIONS = {
    "RNN": ["Tanh"],
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
}


@dataclass
class _Cell:
    """One direction's weights. A step maps the projected input and the state to a new state."""

    op: Call
    activations: list[Callable[[Array], Array]]
    recurrence: Array
    bias: Array
    peepholes: Array

    def activate(self, which: int, x: Array) -> Array:
        if (limit := self.op.get("clip")) is not None:
            x = gpu.clip(x, -limit, limit)
        return self.activations[which](x)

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
        return [leave * self.activations[2](cell), cell]


def _refuse_activation(node: OnnxNode) -> str | None:
    names = node.attributes.get("activations", ())
    return next((f"the activation {x}" for x in names if x.lower() not in _ACTIVATIONS), None)


def _activations(op: Call, directions: int) -> list[Callable[[Array], Array]]:
    """The alphas and betas go, in order, to the functions that take one."""
    given = {key: iter(op.get(f"activation_{key}", ())) for key in ("alpha", "beta")}
    functions: list[Callable[[Array], Array]] = []
    for name in op.get("activations") or _DEFAULT_ACTIVATIONS[op.node.op_type] * directions:
        function, defaults = _ACTIVATIONS[name.lower()]
        parameters = {key: next(given[key], default) for key, default in defaults.items()}
        functions.append(functools.partial(function, **parameters))
    return functions


@translates(
    *_DEFAULT_ACTIVATIONS, halved_dtype=float32, refuses=_refuse_activation, limits=UNROLLED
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
    op.steps.take(x.shape[0])
    directions, rows, width = recurrences.shape
    zeros = gpu.zeros((directions, x.shape[1], width), dtype=x.dtype)
    biases = gpu.zeros((directions, 2 * rows), dtype=x.dtype) if biases is None else biases
    activations = _activations(op, directions)
    results = []
    for d in range(directions):
        own = activations[d * len(_DEFAULT_ACTIVATIONS[kind]) :]
        layer = _Cell(
            op, own, recurrences[d], biases[d, rows:], None if peepholes is None else peepholes[d]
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
    return gpu.stack(outputs) if outputs else state[0][None][:0], state
