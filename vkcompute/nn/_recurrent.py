"""Recurrent layers, with the arguments of `torch.lstm` and its like."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._array.joining import concat, stack
from .._array.manipulation import moveaxis, reshape
from .._array.promotion import as_floats, as_tensor, filled
from .._base.dtypes import DType, float32, is_floating, is_integer
from .._base.errors import ValidationError
from .._base.layout import Shape
from .._kernels.recurrence import Scalar
from .._tensor.info import Quantization
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._cells import Activation, Cell, Weights, gru_cell, lstm_cell, rnn_cell, run_cell, unchanged
from ._quantization import quantize

__all__ = ["gru", "lstm", "rnn_relu", "rnn_tanh"]

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


class _Options(NamedTuple):
    has_biases: bool
    num_layers: int
    dropout: float
    train: bool
    bidirectional: bool
    batch_first: bool


def _layer(name: str, summary: str) -> Callable[..., tuple[Tensor, ...]]:
    def layer(
        input: Tensor,
        hx: Tensor | Sequence[Tensor] | None,
        params: Sequence[Tensor],
        has_biases: bool = True,
        num_layers: int = 1,
        dropout: float = 0.0,
        train: bool = False,
        bidirectional: bool = False,
        batch_first: bool = False,
        *,
        lengths: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        options = _Options(has_biases, num_layers, dropout, train, bidirectional, batch_first)
        return _run(name, input, hx, params, lengths, options)

    layer.__name__ = layer.__qualname__ = name
    layer.__doc__ = f"""{summary}

    `input` is (steps, batch, inputs). A state in `hx` is (layers * directions, batch, units), and
    `None` stands for zeros. `params` are those of PyTorch's module, in the order of its
    `parameters()`. With `lengths`, each sequence ends after its own number of steps.
    """
    return traced(layer)


rnn_tanh = _layer("rnn_tanh", "An Elman network with tanh: its outputs, and its last state.")
rnn_relu = _layer("rnn_relu", "An Elman network with ReLU: its outputs, and its last state.")
gru = _layer("gru", "Gated recurrent units: their outputs, and their last state.")
lstm = _layer("lstm", "Long short-term memory: its outputs, and its last hidden and cell states.")


def _run(
    name: str, input: Tensor, hx: Any, params: Sequence[Tensor], lengths: Any, options: _Options
) -> tuple[Tensor, ...]:
    x = _real(name, input)
    if options.train and options.dropout:
        raise ValidationError(f"{name} is for inference: train must be False, or dropout 0")
    if x.ndim != 3:
        raise ValidationError(f"{name}: input must have steps, a batch and features: got {x.shape}")
    x, directions = moveaxis(x, 0, 1) if options.batch_first else x, 1 + options.bidirectional
    groups = _grouped(name, params, x.shape[2], options)
    rows, width = groups[0][1].shape
    widths = [width, rows // 4] if name == "lstm" else [width]
    given = _states(name, hx, [(len(groups), x.shape[1], size) for size in widths], x.dtype)
    initial = [_real(name, state) for state in given]
    if lengths is not None:
        lengths = as_tensor(lengths)
        if not is_integer(lengths.dtype):
            raise TypeError(f"{name}: lengths must be integers: got {lengths.dtype}")
        _check_shape(name, "lengths", lengths, x.shape[1:2])
    like = [state if is_integer(state.dtype) else x for state in given]
    last = []
    for first in range(0, len(groups), directions):
        layer = slice(first, first + directions)
        cell = _cell(name, list(map(stack, zip(*groups[layer], strict=True))), like)
        states = [state[layer] for state in initial]
        x, *states = run_cell(cell, x, states, lengths, [False, True][:directions])
        x = reshape(moveaxis(x, 1, 2), (x.shape[0], x.shape[2], directions * width))
        last.append(states)
    outputs = moveaxis(x, 0, 1) if options.batch_first else x
    return _stored(outputs, like[0]), *map(_stored, map(concat, zip(*last, strict=True)), like)


def _real(name: str, x: Tensor) -> Tensor:
    x = as_tensor(x)
    return as_floats(name, x)


def _check_shape(name: str, label: str, x: Tensor, shape: Shape) -> None:
    if x.shape != shape:
        raise ValidationError(f"{name}: {label} must have shape {shape}: got {x.shape}")


def _grouped(
    name: str, params: Sequence[Tensor], inputs: int, options: _Options
) -> list[list[Tensor]]:
    """For each direction of each layer: two weights, two float32 biases, and any projection."""
    directions, labels = 1 + options.bidirectional, ["weight_ih", "weight_hh"]
    labels += ["bias_ih", "bias_hh"] if options.has_biases else []
    count = options.num_layers * directions
    if projects := name == "lstm" and len(params) == count * (len(labels) + 1):
        labels.append("weight_hr")
    if count < 1 or len(params) != count * len(labels):
        raise ValidationError(
            f"{name}: params must be {', '.join(labels)} for each direction of one or more layers: "
            f"got {len(params)} for {options.num_layers} layers in {directions} directions"
        )
    tensors = [_real(name, x) for x in params]
    if tensors[1].ndim != 2 or tensors[1].size == 0:
        raise ValidationError(f"{name}: weight_hh must be a matrix with units: {tensors[1].shape}")
    rows, width = tensors[1].shape
    units = max(rows // 4, width) if projects else width
    rows, groups = _GATES[name] * units, []
    for number in range(count):
        shapes = {
            "weight_ih": (rows, inputs if number < directions else directions * width),
            "weight_hh": (rows, width),
            "weight_hr": (width, units),
        }
        group = tensors[number * len(labels) : (number + 1) * len(labels)]
        for label, x in zip(labels, group, strict=True):
            _check_shape(name, f"{label}_l{number // directions}", x, shapes.get(label, (rows,)))
        if not options.has_biases:
            group[2:2] = [filled((rows,), 0, float32)] * 2
        group[2:4] = [record.cast(bias, float32) for bias in group[2:4]]
        groups.append(group)
    return groups


def _states(name: str, hx: Any, shapes: Sequence[Shape], dtype: DType) -> list[Tensor]:
    if hx is None:
        return [filled(shape, 0, dtype) for shape in shapes]
    if name == "lstm" and not (isinstance(hx, tuple | list) and len(hx) == 2):
        raise ValidationError("lstm: hx must be a pair of the hidden and the cell state, or None")
    states = [as_tensor(state) for state in (hx if name == "lstm" else [hx])]
    for state, shape in zip(states, shapes, strict=True):
        _check_shape(name, "a state in hx", state, shape)
        if not (is_floating(state.dtype) or name == "lstm"):
            raise TypeError(f"{name}: hx must be float16 or float32: got {state.dtype}")
    return states


def _cell(name: str, group: Sequence[Tensor], like: Sequence[Tensor]) -> Cell:
    weights = Weights(group[0], group[1], group[2], group[3], range(_GATES[name]))
    sigmoid, tanh, relu = (
        functools.partial(Scalar.apply, function=name) for name in ("sigmoid", "tanh", "relu")
    )
    if name == "lstm":
        projection, roundings = group[4] if group[4:] else None, list(map(_rounding, like))
        return lstm_cell(weights, sigmoid, tanh, tanh, projection=projection, roundings=roundings)
    if name == "gru":
        return gru_cell(weights, sigmoid, tanh)
    return rnn_cell(weights, relu if name == "rnn_relu" else tanh)


def _levels(state: Tensor) -> tuple[float, int]:
    quantization = state.info.quantization
    if not (isinstance(quantization, Quantization) and isinstance(quantization.scale, float)):
        raise ValidationError("lstm: a quantized state must have one scale and zero point")
    return quantization.scale, quantization.zero_point


def _rounding(like: Tensor) -> Activation:
    """To the nearest value that a quantized state can hold."""
    if is_floating(like.dtype):
        return unchanged
    (scale, zero), limits = _levels(like), np.iinfo(like.dtype)
    low, high = limits.min - zero, limits.max - zero
    return lambda x: x.apply("divide", scale).apply("round").apply("clip", low, high) * scale


def _stored(x: Tensor, like: Tensor) -> Tensor:
    if is_floating(like.dtype):
        return record.cast(x, like.dtype)
    return quantize(x, *_levels(like), like.dtype)
