"""What is done to the weights once, when a model is loaded."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.layout import Shape
from .._kernels.weight_layouts import WeightLayout, filter_layout, matrix_layout
from ._constant_folding import with_constants_folded
from ._deferred import Deferred, copy_in_blocks
from ._evaluation import Target
from ._graph import Array, OnnxGraph, OnnxNode
from ._operators.registry import integers
from ._packing import pack_weights
from ._precision import needs_float32
from ._quantized_graphs import is_dequantization, widens_a_weight, with_integers_kept

_ALWAYS_MERGED_BYTES = 32 << 20
_PACKED_PRODUCTS = ("com.microsoft.MatMulNBits", "com.microsoft.MatMulBnb4")
_FOLDED_PAIR = ("Conv", "BatchNormalization")
_FILTERS = {
    "Conv": 1,
    "ConvInteger": 1,
    "QLinearConv": 3,
    "com.microsoft.FusedConv": 1,
    "com.microsoft.QLinearConv": 3,
}
_BYTE_WEIGHTS = {
    "ConvInteger": (1, 3),
    "MatMulInteger": (1, 3),
    "QLinearConv": (3, 5),
    "QLinearMatMul": (3, 5),
    "com.microsoft.DynamicQuantizeMatMul": (1, 3),
    "com.microsoft.MatMulIntegerToFloat": (1, 5),
    "com.microsoft.QAttention": (1, 7),
    "com.microsoft.QGemm": (3, 5),
    "com.microsoft.QLinearConv": (3, 5),
}
"""Which inputs are the weight and its zero points."""


def prepared(graph: OnnxGraph, target: Target) -> OnnxGraph:
    """A weight that a rewrite makes is `Deferred`, so it is computed just before its upload."""
    pack_weights(graph, {})
    graph = with_constants_folded(graph, target, keeps=is_dequantization)
    if any(map(is_dequantization, graph.nodes)):
        graph = with_integers_kept(graph)
        graph = with_constants_folded(graph, target, keeps=partial(widens_a_weight, graph))
    for rewrite in (
        _fold_paddings,
        partial(_lay_out_filters, half=target.half),
        _lay_out_bytes,
        _fold_batch_norms,
        partial(_merge_projections, half=target.half),
    ):
        rewrite(graph)
        graph = graph.pruned(graph.outputs)
    return graph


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


def _add_constant(graph: OnnxGraph, node: OnnxNode, role: str, array: Array) -> str:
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
    given = [np.asarray(graph.constants[name]) for name in names]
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
        is_laid_out = _new_name(conv, "filters") in conv.inputs
        if not (is_laid_out and norm and (conv.op_type, norm.op_type) == _FOLDED_PAIR):
            continue
        names = [name for name in (*norm.inputs[1:], *conv.inputs[1:]) if name]
        if norm.attributes.get("training_mode") or not all(n in graph.constants for n in names):
            continue
        scale, shift, mean, variance, weight, *bias = (graph.constants[name] for name in names)
        if any(x.shape != weight.shape[:1] for x in (scale, shift, mean, variance, *bias)):
            continue
        scale, shift, mean, variance, *bias = map(np.asarray, (scale, shift, mean, variance, *bias))
        factor = scale / np.sqrt(variance.astype(np.float64) + norm.attributes["epsilon"])
        make = partial(_scaled, weight, factor)
        new_weight = Deferred(weight.shape, weight.dtype, make, _new_name(conv, "weight"))
        new_bias = ((sum(bias) - mean.astype(np.float64)) * factor + shift).astype(weight.dtype)
        conv.inputs[1:] = [
            _add_constant(graph, conv, "weight", new_weight),
            _add_constant(graph, conv, "bias", new_bias),
        ]
        conv.outputs = norm.outputs[:1]
        folded.add(norm)
    graph.nodes = [node for node in graph.nodes if node not in folded]


def _scaled(filters: Deferred, factors: NDArray[Any]) -> NDArray[Any]:
    result = filters.make()  # a new array each time
    np.multiply(result.T, factors, out=result.T)
    return result


def _merge_projections(graph: OnnxGraph, half: bool) -> None:
    """Make one product of those that share an input, such as attention's Q, K and V."""
    readers, sole_readers = _readers(graph), _sole_readers(graph)
    siblings = defaultdict(list)
    for node in graph.nodes:
        if not node.inputs or len(readers[node.inputs[0]]) < 2:  # its weights need not be read
            continue
        # Merging would store a shared weight twice.
        if all(name in graph.constants and len(readers[name]) == 1 for name in node.inputs[1:]):
            weights = [graph.constants[name] for name in node.inputs[1:]]
            if kind := _kind_of_product(node, weights, half):
                siblings[node.inputs[0], kind].append(node)
    replacements: dict[OnnxNode, list[OnnxNode]] = {}
    # While it is made, a merged weight and its parts take no more memory than the largest one.
    most_bytes = max([_ALWAYS_MERGED_BYTES, *(x.nbytes // 2 for x in graph.constants.values())])
    for products in (run for nodes in siblings.values() for run in _runs(graph, nodes, most_bytes)):
        if len(products) > 1:
            parts = [
                _Projection(graph, node, sole_readers.get(node.outputs[0])) for node in products
            ]
            replacements |= {node: [] for part in parts for node in part.nodes}
            replacements[products[0]] = _merged(graph, parts)
    graph.nodes = [new for node in graph.nodes for new in replacements.get(node, [node])]


def _kind_of_product(node: OnnxNode, weights: list[Array], half: bool) -> Hashable:
    """What products must share to be merged. `None` for any other node."""
    if node.op_type == "MatMul" and (weight := weights[0]).ndim == 2:
        return weight.shape[0], weight.dtype, half and needs_float32(np.asarray(weight))
    if node.op_type in _PACKED_PRODUCTS and len(weights) <= 3:
        options = dict(node.attributes)
        outputs, whole = options.pop("N"), options["K"] % max(options["block_size"], 1) == 0
        in_rows = outputs > 0 and all(x.size and x.size % outputs == 0 for x in weights)
        if in_rows and (node.op_type == _PACKED_PRODUCTS[0] or (whole and options["transB"])):
            return *sorted(options.items()), *((x.dtype, x.size // outputs) for x in weights)
    return None


def _runs(graph: OnnxGraph, products: list[OnnxNode], most_bytes: int) -> Iterator[list[OnnxNode]]:
    run: list[OnnxNode] = []
    for node in products:
        if sum(graph.constants[x.inputs[1]].nbytes for x in (*run, node)) > most_bytes:
            yield run
            run = []
        run.append(node)
    yield run


class _Projection:
    """A product with a constant matrix, packed or not, and the addition of any bias after it."""

    def __init__(self, graph: OnnxGraph, product: OnnxNode, reader: OnnxNode | None) -> None:
        self.nodes = [product]
        self.weights = [graph.constants[name] for name in product.inputs[1:]]
        """The matrix, or else its codes, scales and any zero points."""
        if product.op_type == "MatMul":
            self.bias = np.zeros(self.weights[0].shape[1], self.weights[0].dtype)
        else:
            self.bias = np.zeros(product.attributes["N"], self.weights[1].dtype)
        if reader is not None and reader.op_type == "Add":
            for name in reader.inputs:
                if name in graph.constants and graph.constants[name].shape == self.bias.shape:
                    self.bias = np.asarray(graph.constants[name])
                    self.nodes.append(reader)


def _merged(graph: OnnxGraph, parts: list[_Projection]) -> list[OnnxNode]:
    first = parts[0].nodes[0]
    inputs, outputs = first.inputs[:1], sum(len(part.bias) for part in parts)
    for place, weights in enumerate(zip(*(part.weights for part in parts), strict=True), 1):
        if first.op_type == "MatMul":
            shape, make = (weights[0].shape[0], outputs), partial(np.hstack, weights)
        else:  # each output has a row
            shape = (outputs, weights[0].size // first.attributes["N"])
            make = partial(_joined_rows, weights, shape)
        source = tuple(part.nodes[0].inputs[place] for part in parts)
        merged = Deferred(shape, weights[0].dtype, make, source)
        inputs.append(_add_constant(graph, first, f"weight {place}", merged))
    attributes = first.attributes and first.attributes | {"N": outputs}
    bias = _add_constant(graph, first, "bias", np.hstack([part.bias for part in parts]))
    product, total = _new_name(first, "product"), _new_name(first, "sum")
    split = {"axis": -1, "split": [len(part.bias) for part in parts]}
    return [
        replace(first, inputs=inputs, outputs=[product], attributes=attributes),
        OnnxNode("Add", [product, bias], [total], {}, first.opset),
        OnnxNode(
            "Split", [total], [part.nodes[-1].outputs[0] for part in parts], split, first.opset
        ),
    ]


def _joined_rows(weights: Sequence[Array], shape: Shape) -> NDArray[Any]:
    return np.concat([np.reshape(np.asarray(weight), (-1, shape[1])) for weight in weights])


def _lay_out_filters(graph: OnnxGraph, half: bool) -> None:
    """Store convolutions' weights as their kernels want them, and widen the images to match."""
    nodes = []
    for node in graph.nodes:
        place = _FILTERS.get(node.op_type, 0)
        weight = graph.constants.get(node.inputs[place]) if place else None
        if weight is not None and weight.ndim > 2 and (groups := node.attributes["group"]) > 0:
            is_float = node.op_type not in _BYTE_WEIGHTS
            itemsize = 2 if half and is_float else weight.dtype.itemsize
            layout = filter_layout(weight.shape, groups, itemsize)
            if groups > 1:  # `Pad` cannot add channels to each group
                layout = layout._replace(shape=weight.shape)
            added = node.attributes["added_channels"] = layout.shape[1] - weight.shape[1]
            if added and is_float:  # the others add their zero point themselves
                pads = [0] * (weight.ndim + 1) + [added] + [0] * (weight.ndim - 2)
                image, pad = _new_name(node, "image"), {"mode": "constant", "pads": pads}
                nodes.append(OnnxNode("Pad", node.inputs[:1], [image], pad, node.opset, node.name))
                node.inputs[0] = image
            make = partial(_laid_out, weight, layout)
            stored = Deferred(layout.shape, weight.dtype, make, (node.inputs[place], layout))
            node.inputs[place] = _add_constant(graph, node, "filters", stored)
        nodes.append(node)
    graph.nodes = nodes


def _lay_out_bytes(graph: OnnxGraph) -> None:
    """Store matrices of bytes along K, and make one number of zero points that are all equal."""
    readers = _readers(graph)
    sources = Counter(x.source for x in graph.constants.values() if isinstance(x, Deferred))
    for node in graph.nodes:
        if node.op_type not in _BYTE_WEIGHTS:
            continue
        place, zero_place = _BYTE_WEIGHTS[node.op_type]
        if zero_place < len(node.inputs) and node.inputs[zero_place] in graph.constants:
            zero_points = np.asarray(graph.constants[node.inputs[zero_place]])
            if zero_points.size > 1 and zero_points.min() == zero_points.max():
                number = np.array(zero_points.flat[0])
                node.inputs[zero_place] = _add_constant(graph, node, "zero point", number)
        name = node.inputs[place]
        weight = graph.constants.get(name)
        if weight is None or weight.ndim != 2 or node.attributes.get("transB"):
            continue
        # A second layout would store a weight twice, such as one that is an embedding too.
        is_shared = isinstance(weight, Deferred) and sources[weight.source] > 1
        if not is_shared and all(reader.op_type == node.op_type for reader in readers[name]):
            layout = matrix_layout(weight.shape, weight.dtype.itemsize)
            make = partial(_laid_out, weight, layout)
            stored = Deferred(weight.shape, weight.dtype, make, (name, layout))
            node.inputs[place] = _add_constant(graph, node, "matrix", stored)


def _laid_out(weight: Array, layout: WeightLayout) -> NDArray[Any]:
    stored = np.zeros([layout.shape[axis] for axis in layout.order], weight.dtype)
    result = stored.transpose(np.argsort(layout.order))
    copy_in_blocks(result[*map(slice, weight.shape)], np.asarray(weight))
    return result
