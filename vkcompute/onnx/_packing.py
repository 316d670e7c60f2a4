"""Storing the constants behind `DequantizeLinear` as kernels read them: as packed, unsigned codes.

A matrix that only `MatMul` reads becomes the weight of `MatMulNBits`. Any other constant of 4 bits
is replaced by a node that unpacks it. No step expands a weight on the device. Values of 4 bits that
the model computes are kept in bytes.
"""

from collections import ChainMap, Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx.helper import tensor_dtype_to_np_dtype

from .._base.dtypes import DType, float32, int8, uint8
from .._base.integers import ceil_divide
from .._base.layout import Shape
from .._kernels.weight_layouts import WeightLayout, filter_layout, matrix_layout
from ._deferred import LARGEST_KEPT_BYTES, Deferred
from ._files import NIBBLE_TYPES
from ._graph import Array, OnnxGraph, OnnxNode
from ._operators.packed_weights import UNPACK
from ._quantized_graphs import is_dequantization, is_quantization

_NARROW_DTYPES = tuple(map(tensor_dtype_to_np_dtype, NIBBLE_TYPES))
_GATHER = "com.microsoft.GatherBlockQuantized"
_CLIP_OPSET = 13
_CODES_IN_A_WORD = 8
_MOST_PADDING = 1 / 8


def misplaced_narrow_constants(
    graph: OnnxGraph, outer: Mapping[str, Array]
) -> Iterator[tuple[str, str]]:
    """The type and name of each one that is read as anything but a weight or a zero point."""
    constants = {**outer, **graph.constants}

    def is_narrow(name: str) -> bool:
        return name in constants and constants[name].dtype in _NARROW_DTYPES

    misplaced = [*filter(is_narrow, graph.outputs)]
    for node in graph.nodes:
        place = _place_of_zero_points(node)
        names = [name for name in node.inputs[:1] + node.inputs[place : place + 1] if name]
        is_constant = place and all(name in constants for name in names)
        allowed: tuple[int, ...] = ()
        if is_constant and len({constants[name].dtype for name in names}) == 1:
            allowed = (0, place)
        elif is_quantization(node) or (is_dequantization(node) and not is_constant):
            allowed = (2,)
        misplaced += [x for i, x in enumerate(node.inputs) if is_narrow(x) and i not in allowed]
        for subgraph in node.subgraphs:
            yield from misplaced_narrow_constants(subgraph, constants)
    yield from ((constants[name].dtype.name, name) for name in misplaced)


def _place_of_zero_points(node: OnnxNode) -> int:
    """0 if the node dequantizes nothing."""
    return 2 if is_dequantization(node) else 3 if node.op_type == _GATHER else 0


def pack_weights(graph: OnnxGraph, outer: Mapping[str, Array]) -> None:
    packer = _Packer(graph, ChainMap(graph.constants, dict(outer)))
    for node in graph.nodes:
        for subgraph in node.subgraphs:
            pack_weights(subgraph, packer.constants)
        packer.add(node)
    graph.nodes = packer.nodes
    pruned = graph.pruned(graph.outputs)
    graph.nodes, graph.constants = pruned.nodes, pruned.constants


class _Packer:
    def __init__(self, graph: OnnxGraph, constants: ChainMap[str, Array]) -> None:
        self.nodes: list[OnnxNode] = []
        self.constants = constants
        self._graph = graph
        self._reads = Counter([*graph.outputs, *(x for node in graph.nodes for x in node.reads())])
        self._weighted = {node.inputs[1]: node for node in graph.nodes if len(node.inputs) > 1}
        # Where activations are quantized too, bytes are multiplied as integers.
        self._claims_bytes = all(
            node.inputs[0] in constants for node in graph.nodes if is_dequantization(node)
        )

    def add(self, node: OnnxNode) -> None:
        place = _place_of_zero_points(node)
        weight = self.constants.get(node.inputs[0]) if place else None
        if weight is not None and weight.dtype in (*_NARROW_DTYPES, int8, uint8):
            node.attributes["is_weight"] = True
            node.inputs += [""] * (place + 1 - len(node.inputs))
            if self._becomes_a_product(node, weight):
                return
            if weight.dtype in _NARROW_DTYPES:
                self._unpack_for(node, weight, place)
        self.nodes.append(node)
        if is_quantization(node) or is_dequantization(node):
            self._keep_in_bytes(node)

    def _keep_in_bytes(self, node: OnnxNode) -> None:
        """If it takes or gives 4 bits. What it gives is then clipped to their range."""
        zero = self.constants.get(node.inputs[2]) if node.inputs[2:] else None
        if zero is None and node.attributes.get("output_dtype") in NIBBLE_TYPES:
            zero = np.zeros((), tensor_dtype_to_np_dtype(node.attributes["output_dtype"]))
        if zero is None or zero.dtype not in _NARROW_DTYPES:
            return
        dtype, lowest = (int8, -8) if _is_signed(zero) else (uint8, 0)

        def constant(role: str, values: Any) -> str:
            self._graph.constants[name := f"{node.outputs[0]}\0{role}"] = np.asarray(values, dtype)
            return name

        node.inputs[2:] = [constant("zero", zero)]
        if is_quantization(node):
            node.attributes.pop("output_dtype", None)
            unclipped = f"{node.outputs[0]}\0bytes"
            inputs = [unclipped, constant("lowest", lowest), constant("highest", lowest + 15)]
            self.nodes.append(OnnxNode("Clip", inputs, node.outputs, {}, _CLIP_OPSET, node.name))
            node.outputs = [unclipped]

    def _only_reader(self, node: OnnxNode) -> OnnxNode | None:
        """If that takes the node's result as its weight, and nothing else needs the constant."""
        is_only = self._reads[node.inputs[0]] == self._reads[node.outputs[0]] == 1
        return self._weighted.get(node.outputs[0]) if is_only and is_dequantization(node) else None

    def _constant(
        self,
        node: OnnxNode,
        role: str,
        shape: Shape,
        dtype: DType,
        make: Callable[[], Any],
        form: Hashable,
    ) -> str:
        name = f"{node.outputs[0]}\0{role}"
        constant = Deferred(shape, dtype, make, source=(role, form))
        is_large = constant.nbytes > LARGEST_KEPT_BYTES
        self._graph.constants[name] = constant if is_large else np.array(constant)
        return name

    def _unpack_for(self, node: OnnxNode, weight: Array, place: int) -> None:
        layout, bits = WeightLayout(weight.shape, tuple(range(weight.ndim))), _bits_of(weight)
        reader = self._only_reader(node)
        if reader and reader.op_type == "MatMul" and weight.ndim > 1:
            layout = matrix_layout(weight.shape, itemsize=1)
        elif reader and reader.op_type == "Conv" and weight.ndim > 2:
            groups = max(reader.attributes["group"], 1)
            layout = filter_layout(weight.shape, groups, float32.itemsize)._replace(
                shape=weight.shape
            )

        def make() -> NDArray[Any]:
            return _packed(_codes(weight).transpose(layout.order).ravel(), bits)

        size = ceil_divide(weight.size * bits, 8)
        packed = self._constant(node, "codes", (size,), uint8, make, (_source(weight), layout))
        node.inputs[0] = codes = f"{node.outputs[0]}\0unpacked"
        attributes = {"bits": bits, "layout": layout}
        self.nodes.append(OnnxNode(UNPACK, [packed], [codes], attributes, node.opset, node.name))
        zero = (
            self.constants[node.inputs[place]] if node.inputs[place] else np.zeros((), weight.dtype)
        )
        make_zero = partial(_codes, zero)
        node.inputs[place] = self._constant(
            node, "zero codes", zero.shape, uint8, make_zero, _source(zero)
        )
        node.attributes["is_unpacked"] = True

    def _becomes_a_product(self, node: OnnxNode, weight: Array) -> bool:
        reader, bits = self._only_reader(node), _bits_of(weight)
        block = node.attributes.get("block_size", 0)
        if not (reader and reader.op_type == "MatMul" and weight.ndim == 2 and weight.size):
            return False
        if not all(name in self.constants for name in node.inputs if name):
            return False
        if node.attributes.get("output_dtype") or not (bits < 8 or block or self._claims_bytes):
            return False
        scale = self.constants[node.inputs[1]]
        zero = (
            self.constants[node.inputs[2]]
            if node.inputs[2]
            else np.zeros(scale.shape, weight.dtype)
        )
        (depth, outputs), axis = weight.shape, node.attributes.get("axis", 1)
        if block:
            fits = axis in (0, -2) and scale.shape == (ceil_divide(depth, block), outputs)
        else:
            fits = scale.size == 1 or (axis in (1, -1) and scale.shape == (outputs,))
        block = min(block or depth, ceil_divide(depth, _CODES_IN_A_WORD) * _CODES_IN_A_WORD)
        padding = -depth % block
        if not fits or block <= 0 or block % _CODES_IN_A_WORD or padding > depth * _MOST_PADDING:
            return False
        if (zero.size, zero.dtype) != (scale.size, weight.dtype):
            return False
        blocks = (depth + padding) // block

        def for_each_row(parameter: NDArray[Any]) -> NDArray[Any]:
            return np.broadcast_to(parameter.reshape(blocks, -1), (blocks, outputs)).T.copy()

        def make_codes() -> NDArray[Any]:
            return _packed(np.pad(_codes(weight).T, [(0, 0), (0, padding)]), bits)

        form, row_bytes = _source(weight), blocks * block * bits // 8
        zero_points = for_each_row(_codes(zero))
        reader.inputs[1:] = [
            self._constant(node, "packed", (outputs, row_bytes), uint8, make_codes, form),
            self._constant(
                node,
                "scales",
                (outputs, blocks),
                scale.dtype,
                lambda: for_each_row(np.asarray(scale)),
                form,
            ),
        ]
        if np.any(zero_points != 1 << bits - 1):
            packed = _packed(zero_points, bits)
            reader.inputs.append(
                self._constant(node, "zero", packed.shape, uint8, lambda: packed, form)
            )
        reader.op_type = "com.microsoft.MatMulNBits"
        reader.attributes = {"K": depth, "N": outputs, "bits": bits, "block_size": block}
        return True


def _bits_of(levels: Array) -> int:
    return 4 if levels.dtype in _NARROW_DTYPES else 8


def _is_signed(levels: Array) -> bool:
    return levels.dtype in (int8, _NARROW_DTYPES[0])


def _source(constant: Array) -> Hashable:
    """Weights that are made alike from one source share their buffer."""
    return constant.source if isinstance(constant, Deferred) else object()


def _codes(levels: Array) -> NDArray[Any]:
    """As bytes that count from the lowest value of their type."""
    offset = _is_signed(levels) << _bits_of(levels) - 1
    return np.asarray(np.add(np.asarray(levels).astype(uint8), offset, dtype=uint8))


def _packed(codes: NDArray[Any], bits: int) -> NDArray[Any]:
    """Along the last axis, the first in the lowest bits."""
    per_byte = 8 // bits
    packed = np.zeros((*codes.shape[:-1], ceil_divide(codes.shape[-1], per_byte)), uint8)
    for place in range(per_byte):
        fields = codes[..., place::per_byte]
        packed[..., : fields.shape[-1]] |= fields << place * bits
    return packed
