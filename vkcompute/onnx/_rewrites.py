"""What is done to the weights once, when a model is loaded."""

import functools
import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._hooks.cursor import VECTOR_BYTES
from .._kernels.convolution.narrow_groups import are_narrow
from ._evaluation import Scope, Target
from ._graph import OnnxGraph, OnnxNode
from ._operators.registry import integers
from ._precision import needs_float32

_COLOURS = 3


def prepared(graph: OnnxGraph, target: Target) -> OnnxGraph:
    graph = _with_constants_folded(graph, target)
    for rewrite in (
        _fold_paddings,
        _fold_batch_norms,
        functools.partial(_merge_projections, half=target.half),
        functools.partial(_widen_images, half=target.half),
        _store_channels_last,
    ):
        rewrite(graph)
        graph = graph.pruned(graph.outputs)
    return graph


def _with_constants_folded(graph: OnnxGraph, target: Target) -> OnnxGraph:
    scope = Scope(target)
    scope.values.update(graph.constants)
    nodes = []
    for node in graph.nodes:
        if scope.can_fold(node):
            scope.add(node)
        else:
            nodes.append(node)
    return OnnxGraph(graph.inputs, graph.outputs, nodes, dict(scope.values)).pruned(graph.outputs)


def _readers(graph: OnnxGraph) -> dict[str, list[OnnxNode]]:
    readers = defaultdict(list)
    for node in graph.nodes:
        for name in node.reads():
            readers[name].append(node)
    return readers


def _sole_readers(graph: OnnxGraph) -> dict[str, OnnxNode]:
    readers = _readers(graph).items()
    return {
        name: nodes[0] for name, nodes in readers if len(nodes) == 1 and name not in graph.outputs
    }


def _new_name(node: OnnxNode, role: str) -> str:
    return f"{node.outputs[0]}\0{role}"  # no exporter writes a NUL


def _add_constant(graph: OnnxGraph, node: OnnxNode, role: str, array: NDArray[Any]) -> str:
    name = _new_name(node, role)
    graph.constants[name] = array
    return name


def _fold_paddings(graph: OnnxGraph) -> None:
    """Let a convolution add the zeros that a `Pad` before it would."""
    paddings = {node.outputs[0]: node for node in graph.nodes if node.op_type == "Pad"}
    for conv in graph.nodes:
        pad = paddings.get(conv.inputs[0]) if conv.op_type == "Conv" else None
        if pad is None or conv.attributes["auto_pad"] != "NOTSET":
            continue
        if (amounts := _spatial_zero_padding(graph, pad)) is not None:
            own = conv.attributes.get("pads") or [0] * len(amounts)
            if len(own) == len(amounts):
                conv.attributes["pads"] = [a + b for a, b in zip(own, amounts, strict=True)]
                conv.inputs[0] = pad.inputs[0]


def _spatial_zero_padding(graph: OnnxGraph, pad: OnnxNode) -> list[int] | None:
    names = [name for name in pad.inputs[1:] if name]
    if pad.attributes["mode"] != "constant" or any(pad.inputs[3:]):
        return None
    if not all(name in graph.constants for name in names):
        return None
    given = [graph.constants[name] for name in names]
    amounts, *fill = given or (np.array(pad.attributes["pads"]), pad.attributes["value"])
    if amounts.size % 2 or np.any(fill) or np.any(amounts < 0):
        return None
    ends = amounts.reshape(2, -1)
    return None if ends[:, :2].any() else integers(ends[:, 2:])


def _fold_batch_norms(graph: OnnxGraph) -> None:
    """Scale a convolution's weights and bias in place of its result."""
    sole_readers, folded = _sole_readers(graph), set()
    for conv in graph.nodes:
        norm = sole_readers.get(conv.outputs[0])
        if conv.op_type != "Conv" or norm is None or norm.op_type != "BatchNormalization":
            continue
        names = [name for name in (*norm.inputs[1:], *conv.inputs[1:]) if name]
        if norm.attributes.get("training_mode") or not all(n in graph.constants for n in names):
            continue
        scale, shift, mean, variance, weight, *bias = (graph.constants[name] for name in names)
        if any(x.shape != weight.shape[:1] for x in (scale, shift, mean, variance, *bias)):
            continue
        factor = scale / np.sqrt(variance.astype(np.float64) + norm.attributes["epsilon"])
        new_weight = (weight.T * factor).T.astype(weight.dtype)
        new_bias = ((sum(bias) - mean.astype(np.float64)) * factor + shift).astype(weight.dtype)
        conv.inputs[1:] = [
            _add_constant(graph, conv, "weight", new_weight),
            _add_constant(graph, conv, "bias", new_bias),
        ]
        conv.outputs = norm.outputs[:1]
        folded.add(norm)
    graph.nodes = [node for node in graph.nodes if node not in folded]


def _merge_projections(graph: OnnxGraph, half: bool) -> None:
    """Make one product of those that share an input, such as attention's Q, K and V."""
    readers, sole_readers = _readers(graph), _sole_readers(graph)
    siblings = defaultdict(list)
    for node in graph.nodes:
        weight = graph.constants.get(node.inputs[1]) if node.op_type == "MatMul" else None
        # Merging would store a shared weight twice.
        if weight is not None and weight.ndim == 2 and len(readers[node.inputs[1]]) == 1:
            is_wide = half and needs_float32(weight)
            siblings[node.inputs[0], len(weight), weight.dtype, is_wide].append(node)
    replacements: dict[OnnxNode, list[OnnxNode]] = {}
    for products in siblings.values():
        if len(products) > 1:
            parts = [
                _Projection(graph, node, sole_readers.get(node.outputs[0])) for node in products
            ]
            replacements |= {node: [] for part in parts for node in part.nodes}
            replacements[products[0]] = _merged(graph, parts)
    graph.nodes = [new for node in graph.nodes for new in replacements.get(node, [node])]


class _Projection:
    """A product with a constant matrix, and the addition of its bias if one follows."""

    def __init__(self, graph: OnnxGraph, product: OnnxNode, reader: OnnxNode | None) -> None:
        self.nodes = [product]
        self.weight = graph.constants[product.inputs[1]]
        self.bias = np.zeros(self.weight.shape[1], self.weight.dtype)
        if reader is not None and reader.op_type == "Add":
            for name in reader.inputs:
                if name in graph.constants and graph.constants[name].shape == self.bias.shape:
                    self.bias = graph.constants[name]
                    self.nodes.append(reader)


def _merged(graph: OnnxGraph, parts: list[_Projection]) -> list[OnnxNode]:
    first = parts[0].nodes[0]
    weight = _add_constant(graph, first, "weight", np.hstack([part.weight for part in parts]))
    bias = _add_constant(graph, first, "bias", np.hstack([part.bias for part in parts]))
    product, total = _new_name(first, "product"), _new_name(first, "sum")
    split = {"axis": -1, "split": [len(part.bias) for part in parts]}
    return [
        OnnxNode("MatMul", [first.inputs[0], weight], [product], {}, first.opset, first.name),
        OnnxNode("Add", [product, bias], [total], {}, first.opset),
        OnnxNode(
            "Split", [total], [part.nodes[-1].outputs[0] for part in parts], split, first.opset
        ),
    ]


def _widen_images(graph: OnnxGraph, half: bool) -> None:
    """Fill an image's three channels up to a vector with zeros.

    The convolution would do so by itself, but to its weights too, on every run.
    """
    nodes = []
    for node in graph.nodes:
        weight = graph.constants.get(node.inputs[1]) if node.op_type == "Conv" else None
        if (
            weight is not None
            and weight.shape[1:2] == (_COLOURS,)
            and node.attributes["group"] == 1
            and not _is_narrow(node, weight)
        ):
            amounts = np.zeros((weight.ndim, 2), int)
            amounts[1, 1] = VECTOR_BYTES // (2 if half else weight.itemsize) - _COLOURS
            image, pad = _new_name(node, "image"), {"mode": "constant", "pads": integers(amounts.T)}
            nodes.append(OnnxNode("Pad", node.inputs[:1], [image], pad, node.opset, node.name))
            node.inputs[:2] = image, _add_constant(graph, node, "wide", np.pad(weight, amounts))
            node.attributes["added_channels"] = int(amounts[1, 1])
        nodes.append(node)
    graph.nodes = nodes


def _is_narrow(convolution: OnnxNode, weight: NDArray[Any]) -> bool:
    groups, (outputs, inputs, *window) = convolution.attributes["group"], weight.shape
    return groups > 0 and are_narrow(groups, inputs, outputs // groups, math.prod(window))


def _store_channels_last(graph: OnnxGraph) -> None:
    """Put convolution weights in the order in which the kernels read them."""
    for node in graph.nodes:
        weight = graph.constants.get(node.inputs[1]) if node.op_type == "Conv" else None
        if weight is not None and weight.ndim > 2:
            summed = [*range(2, weight.ndim), 1]
            order = [*summed, 0] if _is_narrow(node, weight) else [0, *summed]
            stored = np.ascontiguousarray(weight.transpose(order))
            graph.constants[node.inputs[1]] = stored.transpose(np.argsort(order))
