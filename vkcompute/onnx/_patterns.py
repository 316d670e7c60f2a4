"""Recognising layer and RMS norm, GELU, log-softmax and attention where they are spelled out.

A pattern is matched backwards from its last node, when every shape and constant is known. The nodes
before it have been recorded already: the sketch drops those that nothing else reads.
"""

import math
from collections.abc import Callable

import numpy as np

from .. import _array as gpu
from .. import nn
from .._tensor.tensor import Tensor
from ._graph import Array, OnnxNode, is_known
from ._history import MOVES, History
from ._operators.activations import log_softmax
from ._operators.products import oriented
from ._precision import is_float, widened
from ._weights import on_gpu


def recognise(history: History, node: OnnxNode) -> Tensor | None:
    """The node's result from one fused function, if it ends a pattern."""
    if node.op_type in _PATTERNS and is_float(history.values[node.inputs[-1]]):
        for pattern in _PATTERNS[node.op_type]:
            if (result := pattern(history, *map(history.origin, node.inputs))) is not None:
                return result
    return None


def _tensor(history: History, name: str) -> Tensor:
    value = history.values[name]
    return on_gpu(value if history.half else widened(value))


def _rows_of(history: History, name: str, reduction: str) -> str | None:
    """If the value is that reduction of another over its last axis, which is kept: that other."""
    if node := history.made_by(name, reduction):
        shape = history.values[node.inputs[0]].shape
        if shape and history.values[name].shape == (*shape[:-1], 1):
            return history.origin(node.inputs[0])
    return None


def _is_square(history: History, name: str, root: str) -> bool:
    is_product = (root, root) in history.operands(name, "Mul")
    return is_product or history.with_number(name, "Pow") == (root, 2)


def _epsilon(history: History, name: str, x: str) -> float | None:
    """If the value is `sqrt(mean(x ** 2) + epsilon)`: that number."""
    root = history.made_by(name, "Sqrt")
    shifted = root and history.with_number(root.inputs[0], "Add")
    squares = shifted and _rows_of(history, shifted[0], "ReduceMean")
    return shifted[1] if shifted and squares and _is_square(history, squares, x) else None


def _layer_norm(history: History, centred: str, deviation: str) -> Tensor | None:
    """`(x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + epsilon)`"""
    if (epsilon := _epsilon(history, deviation, centred)) is not None:
        for name, mean in history.operands(centred, "Sub"):
            if _rows_of(history, mean, "ReduceMean") == name:
                x = _tensor(history, name)
                return nn.layer_norm(x, x.shape[-1:], eps=epsilon)
    return None


def _rms_norm(history: History, name: str, root: str) -> Tensor | None:
    """`x / sqrt(mean(x ** 2) + epsilon)`, in float32 as its square is."""
    if (epsilon := _epsilon(history, root, name)) is None:
        return None
    x = on_gpu(widened(history.values[name]))
    return nn.rms_norm(x, x.shape[-1:], eps=epsilon)


def _rms_norm_by_reciprocal(history: History, first: str, second: str) -> Tensor | None:
    for x, factor in [(first, second), (second, first)]:
        node = history.made_by(factor, "Reciprocal", "Div")
        if not node or any(history.number(one) != 1 for one in node.inputs[:-1]):
            continue
        root = node.inputs[-1]
        is_broadcast = history.values[root].shape != history.values[factor].shape
        if not is_broadcast and (result := _rms_norm(history, x, root)) is not None:
            return result
    return None


def _gelu(history: History, first: str, second: str) -> Tensor | None:
    """`x * (1 + erf(x / sqrt(2))) / 2`, with the half anywhere."""
    if history.number(first) is not None:
        first, second = second, first
    if (number := history.number(second)) is not None:
        products = list(history.operands(first, "Mul")) if history.values[second].ndim == 0 else []
    else:
        products, number = [(first, second), (second, first)], 1.0
    for linear, gate in products:
        x, x_scale = history.unscaled(linear)
        gate, gate_scale = history.unscaled(gate)
        shifted = history.with_number(gate, "Add")
        erf = shifted and shifted[1] == 1 and history.made_by(shifted[0], "Erf")
        if erf and number * x_scale * gate_scale == 0.5:
            argument, scale = history.unscaled(erf.inputs[0])
            if argument == x and math.isclose(scale, math.sqrt(0.5), rel_tol=1e-6):
                return nn.gelu(_tensor(history, x))
    return None


def _log_softmax(history: History, shifted: str, logarithm: str) -> Tensor | None:
    """`shifted - log(sum(exp(shifted)))`, where `shifted` is `x - max(x)`."""
    log = history.made_by(logarithm, "Log")
    total = log and history.made_by(log.inputs[0], "ReduceSum")
    exp = total and history.made_by(total.inputs[0], "Exp")
    if not exp or history.origin(exp.inputs[0]) != shifted:
        return None
    x, reduced = history.values[shifted], history.values[logarithm]
    is_shifted = any(
        history.made_by(top, "ReduceMax") for _, top in history.operands(shifted, "Sub")
    )
    if not is_shifted or reduced.ndim != x.ndim:
        return None
    axes = [axis for axis in range(x.ndim) if x.shape[axis] != reduced.shape[axis]]
    return log_softmax(_tensor(history, shifted), axes[0]) if len(axes) == 1 else None


def _phase(history: History, is_left: str, turned: str, angle: str) -> Tensor | None:
    """`atan2(y, x)` as PyTorch exports it, of a transform whose zeros are a matter of rounding.

    At `y == 0` the export gives -pi or NaN, where the model was trained on pi or 0. A vocoder
    relies on the transform to miss zero there, as onnxruntime's does but for powers of two.
    """
    atan, turn = history.made_by(angle, "Atan"), history.made_by(turned, "Where")
    ratio = atan and history.made_by(atan.inputs[0], "Div")
    if not (ratio and turn):
        return None
    y, x = map(history.origin, ratio.inputs)
    is_up, more, less = turn.inputs
    half_turn = (angle, float(np.float32(math.pi)))
    matches = (
        history.with_number(is_left, "Less") == (x, 0)
        and history.with_number(is_up, "Greater") == (y, 0)
        and history.with_number(more, "Add") == half_turn == history.with_number(less, "Sub")
    )
    source = y
    while move := history.made_by(source, *MOVES):
        source = move.inputs[0]
    transform = history.made_by(source, "STFT")
    if not (matches and transform and any(transform.inputs[2:3])):
        return None
    if (size := history.values[transform.inputs[2]].size) & (size - 1) == 0:
        return None
    imaginary, real = (_tensor(history, name) for name in (y, x))
    return gpu.atan2(gpu.where(imaginary == 0, 0, imaginary), real)


def _zeroes_masked_rows(history: History, guard: OnnxNode, mask: str) -> bool:
    """Whether a `Where` after the softmax puts zeros in the rows that are fully masked."""
    condition, fill, weights = map(history.origin, guard.inputs)
    if (
        history.number(fill) != 0
        or history.values[guard.outputs[0]].shape != history.values[weights].shape
    ):
        return False
    if test := history.made_by(condition, "IsNaN"):  # PyTorch's way
        return history.origin(test.inputs[0]) == weights
    largest = history.with_number(condition, "Equal")  # the Attention operator's
    return bool(
        largest and largest[1] == -math.inf and _rows_of(history, largest[0], "ReduceMax") == mask
    )


def _attention(history: History, weights: str, value: str) -> Tensor | None:
    """`softmax(scale * query @ key + mask) @ value`, with the scale on any of the three."""
    guard = history.made_by(weights, "Where")
    softmax = history.made_by(guard.inputs[2] if guard else weights, "Softmax")
    shape = history.values[weights].shape
    if not softmax or len(shape) < 3 or softmax.attributes["axis"] not in (-1, len(shape) - 1):
        return None
    logits = softmax.inputs[0]
    for scores, mask in [(logits, ""), *history.operands(logits, "Add")]:
        scores, scale = history.unscaled(scores)
        product = history.made_by(scores, "MatMul", "com.microsoft.FusedMatMul")
        if not product or history.values[scores].shape != shape or 0 in shape:
            continue
        if guard and not _zeroes_masked_rows(history, guard, mask):
            continue
        (query, query_scale), (key, key_scale) = (_operand(history, x) for x in product.inputs)
        operands = [_tensor(history, name) for name in (query, key, value)]
        operands[:2] = oriented(product, *operands[:2])
        scale *= product.attributes.get("alpha", 1)
        if any(x.shape[:-2] != shape[:-2] for x in operands):
            continue
        if history.half:
            dtype = history.product_dtype([query, key, value])
            operands = [gpu.astype(x, dtype, copy=False) for x in operands]
        q, k, v = operands
        bias = gpu.broadcast_to(on_gpu(history.values[mask]), shape) if mask else None
        # Recorded first, so that the attention's own kernel can apply it.
        is_nan = _fully_masked(history.values[mask]) if mask and not guard else None
        result = nn.scaled_dot_product_attention(
            q, k.mT, v, attn_mask=bias, scale=scale * query_scale * key_scale
        )
        return result if is_nan is None else gpu.where(is_nan, math.nan, result)
    return None


def _operand(history: History, name: str) -> tuple[str, float]:
    """Without its scale, unless it may need that to fit in float16."""
    unscaled, scale = history.unscaled(name)
    is_wide = history.half and history.values[unscaled].dtype == np.float32
    return (name, 1.0) if is_wide else (unscaled, scale)


def _fully_masked(mask: Array) -> Tensor | None:
    """The rows of only `-inf`, if there can be any. ONNX gives them NaN, and `nn` zeros."""
    xp = np if is_known(mask) else gpu
    rows = xp.max(xp.reshape(mask, mask.shape or (1,)), axis=-1, keepdims=True) == -math.inf
    return None if is_known(rows) and not rows.any() else on_gpu(rows)


_PATTERNS: dict[str, list[Callable[..., Tensor | None]]] = {
    "Div": [_layer_norm, _rms_norm],
    "Mul": [_gelu, _rms_norm_by_reciprocal],
    "Sub": [_log_softmax],
    "Where": [_phase],
    "MatMul": [_attention],
}
