"""Recurrent layers."""

import functools
from collections.abc import Callable

from ... import _array as gpu
from ..._base.dtypes import float32
from ..._kernels.recurrence import Scalar
from ...nn._cells import Activation, Cell, Weights, gru_cell, lstm_cell, rnn_cell, run_cell
from .._graph import Array, OnnxNode
from .registry import Call, translates

_ACTIVATIONS: dict[str, tuple[Callable[..., Scalar], dict[str, float]]] = {
    "affine": (lambda x, alpha, beta: x * alpha + beta, {"alpha": 1, "beta": 0}),
    "elu": (lambda x, alpha: x.apply("elu", 1, alpha, 1), {"alpha": 1}),
    "hardsigmoid": (
        lambda x, alpha, beta: (x * alpha + beta).apply("clip", 0, 1),
        {"alpha": 0.2, "beta": 0.5},
    ),
    "leakyrelu": (lambda x, alpha: x.apply("leaky_relu", alpha), {"alpha": 0.01}),
    "relu": (lambda x: x.apply("relu"), {}),
    "scaledtanh": (
        lambda x, alpha, beta: (x * beta).apply("tanh") * alpha,
        {"alpha": 1, "beta": 1},
    ),
    "sigmoid": (lambda x: x.apply("sigmoid"), {}),
    "softplus": (lambda x: x.apply("logaddexp", 0), {}),
    "softsign": (lambda x: x.apply("softsign"), {}),
    "tanh": (lambda x: x.apply("tanh"), {}),
    "thresholdedrelu": (lambda x, alpha: x.apply("less", alpha).apply("where", 0, x), {"alpha": 1}),
}
"""Each function, and the parameters that it takes with their defaults."""
_DEFAULT_ACTIVATIONS = {
    "RNN": ["Tanh"],
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
}
_GATES = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1]}
"""Where ONNX has each of PyTorch's gates."""


def _refuse_activation(node: OnnxNode) -> str | None:
    names = node.attributes.get("activations", ())
    return next((f"the activation {x}" for x in names if x.lower() not in _ACTIVATIONS), None)


@functools.lru_cache(64)
def _bound(function: Callable[..., Scalar], **parameters: float) -> Activation:
    """The same object for equal parameters, so that directions can be compared."""
    return functools.partial(function, **parameters)


def _activations(op: Call, directions: int) -> list[Activation]:
    """The alphas and betas go, in order, to the functions that take one."""
    given = {key: iter(op.get(f"activation_{key}", ())) for key in ("alpha", "beta")}
    functions: list[Activation] = []
    for name in op.get("activations") or _DEFAULT_ACTIVATIONS[op.node.op_type] * directions:
        function, defaults = _ACTIVATIONS[name.lower()]
        parameters = {key: next(given[key], default) for key, default in defaults.items()}
        functions.append(_bound(function, **parameters))
    return functions


def _clipped(function: Activation, limit: float | None) -> Activation:
    return function if limit is None else lambda x: function(x.apply("clip", -limit, limit))


def _cell(op: Call, weights: Weights, functions: list[Activation], peepholes: Array) -> Cell:
    gate, *others = (_clipped(function, op.get("clip")) for function in functions)
    if op.node.op_type == "RNN":
        return rnn_cell(weights, gate)
    if op.node.op_type == "GRU":
        return gru_cell(weights, gate, others[0], resets_first=not op["linear_before_reset"])
    if peepholes is not None:
        enter, leave, forget = gpu.unstack(gpu.reshape(peepholes, (len(peepholes), 3, -1)), axis=1)
        peepholes = [enter, forget, leave]
    activations = (gate, others[0], functions[2])
    return lstm_cell(weights, *activations, peepholes or (), is_coupled=op["input_forget"])


def _check_shapes(op: Call, x: Array, recurrences: Array, **others: Array) -> None:
    if x.ndim != 3 or recurrences.ndim != 3:
        raise ValueError(f"X and R must have 3 dimensions: got {x.shape} and {recurrences.shape}")
    directions, units = 1 + (op["direction"] == "bidirectional"), recurrences.shape[2]
    rows, state = len(_GATES[op.node.op_type]) * units, (directions, x.shape[1], units)
    shapes = {
        "W": (directions, rows, x.shape[2]),
        "R": (directions, rows, units),
        "B": (directions, 2 * rows),
        "sequence_lens": x.shape[1:2],
        "initial_h": state,
        "initial_c": state,
        "P": (directions, 3 * units),
    }
    for name, value in (others | {"R": recurrences}).items():
        if value is not None and value.shape != shapes[name]:
            raise ValueError(f"{name} must have shape {shapes[name]}: got {value.shape}")


@translates(*_DEFAULT_ACTIVATIONS, halved_dtype=float32, refuses=_refuse_activation)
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
    if batch_first:
        x, hidden, cell = (None if v is None else gpu.moveaxis(v, 0, 1) for v in (x, hidden, cell))
    given = {"W": weights, "B": biases, "initial_h": hidden, "initial_c": cell, "P": peepholes}
    _check_shapes(op, x, recurrences, sequence_lens=lengths, **given)
    directions, rows, units = recurrences.shape
    zeros = gpu.zeros((directions, x.shape[1], units), dtype=x.dtype)
    initial = [zeros if v is None else v for v in ([hidden, cell] if kind == "LSTM" else [hidden])]
    biases = gpu.zeros((directions, 2 * rows), dtype=x.dtype) if biases is None else biases
    activations, count = _activations(op, directions), len(_DEFAULT_ACTIVATIONS[kind])
    if len(activations) < directions * count:
        raise ValueError(f"it needs {directions * count} activations: got {len(activations)}")
    functions = [activations[d * count : (d + 1) * count] for d in range(directions)]
    are_reversed = [op["direction"] == "reverse", True][:directions]
    are_alike = functions[0] == functions[-1]
    results = []
    for part in [slice(0, directions)] if are_alike else [slice(0, 1), slice(1, 2)]:
        shifts = op.widened(biases[part])
        own = Weights(
            weights[part], recurrences[part], shifts[:, :rows], shifts[:, rows:], _GATES[kind]
        )
        layer = _cell(
            op, own, functions[part.start], None if peepholes is None else peepholes[part]
        )
        results.append(run_cell(layer, x, [v[part] for v in initial], lengths, are_reversed[part]))
    joined = (
        op.cast(gpu.concat(values, axis=-3), x.dtype) for values in zip(*results, strict=True)
    )
    return [gpu.moveaxis(v, -2, 0) if batch_first else v for v in joined]
