"""What one step of each recurrent layer computes, and running all steps.

All parameters and states have a first axis of directions, which run side by side.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._array.elementwise import clip, where
from .._array.joining import concat, stack
from .._array.linear_algebra import product
from .._array.manipulation import broadcast_to, moveaxis, reshape
from .._array.promotion import filled
from .._base.dtypes import float32, int32
from .._base.integers import next_power_of_two
from .._base.layout import Shape
from .._kernels.recurrence import Recurrence, Scalar, Scalars, Stage
from .._tensor.tensor import Tensor
from .._tracing import record

Activation = Callable[[Scalar], Scalar]


def unchanged(x: Scalar) -> Scalar:
    return x


class Weights(NamedTuple):
    """Each has the rows of one gate after those of another."""

    input: Tensor
    hidden: Tensor
    input_bias: Tensor
    hidden_bias: Tensor
    gates: Sequence[int]
    """The place of each gate, in PyTorch's order."""

    def split(self, x: Tensor) -> list[Tensor]:
        """The last axis, gate by gate."""
        units = x.shape[-1] // len(self.gates)
        return [x[..., gate * units : (gate + 1) * units] for gate in self.gates]

    @property
    def matrices(self) -> list[Tensor]:
        return self.split(self.hidden.mT)


class Cell(NamedTuple):
    weights: Weights
    bias: Tensor
    """All that is added to the product with the input."""
    stages: Sequence[tuple[Stage, Sequence[Tensor]]]
    """Each with the matrices that give its products, as (directions, sources, units)."""
    vectors: Sequence[Tensor] = ()
    """A value for each unit. Among a stage's terms they follow the input's share of each gate."""
    state_size: int = 1


def rnn_cell(weights: Weights, activation: Activation) -> Cell:
    def step(products: Scalars, terms: Scalars, state: Scalars) -> Scalars:
        return [activation(terms[0] + products[0])]

    return Cell(weights, weights.input_bias + weights.hidden_bias, [(step, weights.matrices)])


def gru_cell(
    weights: Weights, gate: Activation, candidate: Activation, resets_first: bool = False
) -> Cell:
    """With `resets_first`, the reset gate acts on the state, and not on its product."""

    def gates(products: Scalars, terms: Scalars) -> Scalars:
        return [gate(terms[i] + products[i]) for i in range(2)]

    def blend(update: Scalar, new: Scalar, hidden: Scalar) -> Scalars:
        return [(1 - update) * candidate(new) + update * hidden]

    def step(products: Scalars, terms: Scalars, state: Scalars) -> Scalars:
        reset, update = gates(products, terms)
        return blend(update, terms[2] + reset * (products[2] + terms[3]), state[0])

    def reset_state(products: Scalars, terms: Scalars, state: Scalars) -> Scalars:
        reset, update = gates(products, terms)
        return [reset * state[0], state[0], update]

    def update_state(products: Scalars, terms: Scalars, state: Scalars) -> Scalars:
        return blend(state[2], terms[2] + products[0], state[1])

    bias, matrices = weights.input_bias + weights.hidden_bias, weights.matrices
    if resets_first:
        return Cell(
            weights, bias, [(reset_state, matrices[:2]), (update_state, matrices[2:])], (), 3
        )
    last = weights.split(weights.hidden_bias)[2]  # it is reset too, and its place is always last
    units = last.shape[1]
    bias = concat([bias[:, :-units], weights.input_bias[:, -units:]], axis=1)
    return Cell(weights, bias, [(step, matrices)], [last])


def lstm_cell(
    weights: Weights,
    gate: Activation,
    candidate: Activation,
    output: Activation,
    peepholes: Sequence[Tensor] = (),
    *,
    is_coupled: bool = False,
    projection: Tensor | None = None,
    roundings: Sequence[Activation] = (unchanged, unchanged),
) -> Cell:
    """`peepholes` are those of the input, forget and output gates. `roundings` end each step."""
    round_hidden, round_cell = roundings

    def step(products: Scalars, terms: Scalars, state: Scalars) -> Scalars:
        enter, forget, new, leave = (terms[i] + products[i] for i in range(4))
        if peepholes:
            enter, forget = enter + terms[4] * state[1], forget + terms[5] * state[1]
        enter = gate(enter)
        forget = 1 - enter if is_coupled else gate(forget)
        cell = round_cell(forget * state[1] + enter * candidate(new))
        hidden = gate(leave + terms[6] * cell if peepholes else leave) * output(cell)
        return [round_hidden(hidden) if projection is None else hidden, cell]

    def project(products: Scalars, terms: Scalars, state: Scalars) -> Scalars:
        return [round_hidden(products[0]), state[1]]

    stages: list[tuple[Stage, Sequence[Tensor]]] = [(step, weights.matrices)]
    if projection is not None:
        stages.append((project, [projection.mT]))
    return Cell(weights, weights.input_bias + weights.hidden_bias, stages, peepholes, 2)


def run_cell(
    cell: Cell,
    x: Tensor,
    initial: Sequence[Tensor],
    lengths: Tensor | None,
    are_reversed: Sequence[bool],
) -> list[Tensor]:
    """Inside a traced function: the outputs for (steps, batch, inputs), and the last states.

    All are float32. The outputs are (steps, directions, batch, units), and zeros after a
    sequence's length.
    """
    steps, (directions, batch, units) = x.shape[0], initial[-1].shape
    initial = [record.cast(state, float32) for state in initial]
    if steps == 0 or batch == 0:
        return [filled((steps, *initial[0].shape), 0, float32), *initial]
    ends = None if lengths is None else record.cast(clip(lengths, 0, steps), int32)[:, None]
    x = _turned(broadcast_to(x[:, None], (steps, directions, *x.shape[1:])), are_reversed, ends)
    inputs = reshape(
        moveaxis(record.cast(x, float32), 1, 0), (directions, steps * batch, x.shape[3])
    )
    shares = product(inputs, record.cast(cell.weights.input, float32).mT) + cell.bias[:, None]
    shares = moveaxis(reshape(shares, (directions, steps, batch, shares.shape[2])), 0, 1)
    matrices = [_interleaved(gates, (directions, units, units)) for _, gates in cell.stages]
    parameters = [
        broadcast_to(each[:, None], (directions, batch, *each.shape[1:]))
        for each in _in_one_buffer([*matrices, *cell.vectors])
    ]
    history = record.primitive(
        Recurrence(tuple(stage for stage, _ in cell.stages), cell.state_size),
        float32,
        (steps, directions * batch, units, len(initial)),
        _interleaved(initial, (directions, batch, units)),
        *parameters[: len(matrices)],
        *cell.weights.split(shares),
        *(broadcast_to(vector, (steps, *vector.shape)) for vector in parameters[len(matrices) :]),
    )
    history = reshape(history, (steps, directions, batch, units, len(initial)))
    states = [history[..., : state.shape[2], i] for i, state in enumerate(initial)]
    outputs = _turned(states[0], are_reversed, ends)
    if ends is None:
        return [outputs, *(state[steps - 1] for state in states)]
    last = (_at_times(state, ends[None, None] - 1)[0] for state in states)
    return [
        where(record.axis_coordinates(outputs.shape, 0) < ends, outputs, 0),
        *(where(ends > 0, *pair) for pair in zip(last, initial, strict=True)),
    ]


def _at_times(x: Tensor, times: Tensor) -> Tensor:
    shape = (times.shape[0], *x.shape[1:])
    return record.gather(x, [times, *(record.axis_coordinates(shape, axis) for axis in (1, 2, 3))])


def _turned(x: Tensor, are_reversed: Sequence[bool], ends: Tensor | None) -> Tensor:
    """The sequences of no direction, of all, or of the second, reversed within their lengths."""
    if not any(are_reversed):
        return x
    shape = (*x.shape[:3], 1)
    forwards = record.axis_coordinates(shape, 0)
    backwards = (x.shape[0] if ends is None else ends) - 1 - forwards
    if all(are_reversed):
        return _at_times(x, backwards)
    return _at_times(x, where(record.axis_coordinates(shape, 1) > 0, backwards, forwards))


def _interleaved(matrices: Sequence[Tensor], shape: Shape) -> Tensor:
    """Along a new last axis, which one load covers. Zeros fill what is missing."""
    coordinates = [record.axis_coordinates(shape, axis) for axis in range(len(shape))]
    layers = [record.cast(record.gather(matrix, coordinates), float32) for matrix in matrices]
    spare = next_power_of_two(len(layers)) - len(layers)
    return stack([*layers, *[filled(shape, 0, float32)] * spare], axis=-1)


def _in_one_buffer(tensors: Sequence[Tensor]) -> list[Tensor]:
    """As float32. A device may bind no more than four buffers."""
    joined = record.pack(concat([reshape(record.cast(x, float32), -1) for x in tensors]))
    starts = itertools.accumulate((x.size for x in tensors), initial=0)
    pairs = zip(tensors, starts, strict=False)
    return [reshape(joined[start : start + x.size], x.shape) for x, start in pairs]
