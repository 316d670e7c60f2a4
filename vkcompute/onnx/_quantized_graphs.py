"""Running a QDQ graph on its integers.

Such a graph spells a quantized operator as a float one between `DequantizeLinear` and
`QuantizeLinear`. Here each value that is only scaled integers gets a twin that is those integers.
Products read the twins, and the float nodes that nothing reads any more are pruned.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from .._array.byte_products import BYTES
from .._base.dtypes import float32, uint8
from ._deferred import LARGEST_KEPT_BYTES
from ._graph import OnnxGraph, OnnxNode

_QUANTIZE = ("QuantizeLinear", "com.microsoft.QuantizeLinear")
_DEQUANTIZE = ("DequantizeLinear", "com.microsoft.DequantizeLinear")
_CHOOSE_ELEMENTS = "Flatten Gather Identity MaxPool Reshape Slice Squeeze Transpose Unsqueeze"
# A float32 with this many binary digits before or after the point leaves room for any level.
_MOST_SCALE_DIGITS = 100


def is_quantization(node: OnnxNode) -> bool:
    return node.op_type in _QUANTIZE


def is_dequantization(node: OnnxNode) -> bool:
    return node.op_type in _DEQUANTIZE


def widens_a_weight(graph: OnnxGraph, node: OnnxNode) -> bool:
    """Whether folding it would store many bytes as floats. The device widens those as it reads."""
    weight = graph.constants.get(node.inputs[0]) if is_dequantization(node) else None
    return weight is not None and weight.dtype in BYTES and 4 * weight.size > LARGEST_KEPT_BYTES


def with_integers_kept(graph: OnnxGraph) -> OnnxGraph:
    rewriter = _Rewriter(graph)
    for node in graph.nodes:
        rewriter.add(node)
    return replace(graph, nodes=rewriter.nodes).pruned(graph.outputs)


class _Twin(NamedTuple):
    """Bytes, and the constants that make a value of them."""

    name: str
    scale: NDArray[Any]
    zero_point: NDArray[Any]
    axis: int | None
    """Along which the constants are vectors."""

    def is_like(self, other: "_Twin") -> bool:
        return (
            self.axis is other.axis is None
            and self.zero_point.dtype == other.zero_point.dtype
            and (self.scale, self.zero_point) == (other.scale, other.zero_point)
        )


class _Rewriter:
    def __init__(self, graph: OnnxGraph) -> None:
        self.nodes: list[OnnxNode] = []
        self._constants = graph.constants
        self._twins: dict[str, _Twin] = {}
        self._dtypes = {name: constant.dtype for name, constant in graph.constants.items()}
        self._shapes = {name: constant.shape for name, constant in graph.constants.items()}

    def add(self, node: OnnxNode) -> None:
        twins = [self._twins.get(name) for name in node.inputs]
        if is_dequantization(node):
            if twin := self._described(node, self._dtypes.get(node.inputs[0])):
                self._twins[node.outputs[0]] = twin
        elif is_quantization(node):
            own = self._described(node, None if node.attributes.get("output_dtype") else uint8)
            if own:
                self._dtypes[node.outputs[0]] = own.zero_point.dtype
            if own and twins[0] and own.is_like(twins[0]):
                node = replace(node, op_type="Identity", inputs=[twins[0].name], attributes={})
        elif node.op_type in _CHOOSE_ELEMENTS.split() and twins[0]:
            self._rearrange(node, twins[0])
        elif node.op_type in ("Conv", "Gemm", "MatMul") and twins[0] and twins[1]:
            self.nodes += self._in_integers(node, twins[0], twins[1]) or [node]
            return
        self.nodes.append(node)

    def _described(self, node: OnnxNode, dtype: Any) -> _Twin | None:
        """By the node's constants. `dtype` is that of the integers if there is no zero point."""
        names = [name for name in node.inputs[1:] if name]
        is_special = any(node.attributes.get(key) for key in ("block_size", "precision"))
        if is_dequantization(node):
            is_special |= node.attributes.get("output_dtype", 0) not in (0, TensorProto.FLOAT)
        if is_special or not all(name in self._constants for name in names):
            return None
        scale, *given = (np.asarray(self._constants[name]) for name in names)
        zero_point = given[0] if given else np.zeros(scale.shape, dtype)
        if scale.dtype != float32 or zero_point.dtype not in BYTES or zero_point.size != scale.size:
            return None
        if not np.all((scale > 2.0**-_MOST_SCALE_DIGITS) & (scale < 2.0**_MOST_SCALE_DIGITS)):
            return None
        if scale.size == 1:
            return _Twin(node.inputs[0], scale.reshape(()), zero_point.reshape(()), None)
        shape, axis = self._shapes.get(node.inputs[0], ()), node.attributes.get("axis", 1)
        if not -len(shape) <= axis < len(shape) or scale.shape != (shape[axis],):
            return None
        return _Twin(node.inputs[0], scale, zero_point.ravel(), axis % len(shape))

    def _rearrange(self, node: OnnxNode, twin: _Twin) -> None:
        shape, axis = self._shapes.get(twin.name), twin.axis
        name = f"{node.outputs[0]}\0integers"
        if node.op_type == "Transpose" and shape is not None:
            order = list(node.attributes.get("perm") or reversed(range(len(shape))))
            if sorted(order) != list(range(len(shape))):
                return
            self._shapes[name] = tuple(shape[source] for source in order)
            axis = None if axis is None else order.index(axis)
        elif axis is not None:
            return
        self.nodes.append(
            replace(node.copy(), inputs=[twin.name, *node.inputs[1:]], outputs=[name])
        )
        self._twins[node.outputs[0]] = twin._replace(name=name, axis=axis)

    def _in_integers(self, node: OnnxNode, x: _Twin, weight: _Twin) -> list[OnnxNode]:
        """Nodes that sum in int32 and scale afterwards. None, if the scales do not allow that."""
        attributes, rank = node.attributes, len(self._shapes.get(weight.name, ()))
        is_conv = node.op_type == "Conv"
        outputs_axis = 0 if is_conv or attributes.get("transB") else max(rank - 1, 1)
        if x.axis is not None or weight.axis not in (None, outputs_axis) or (is_conv and rank < 3):
            return []
        nodes: list[OnnxNode] = []

        def constant(role: str, array: Any) -> str:
            self._constants[name := f"{node.outputs[0]}\0{role}"] = np.asarray(array)
            return name

        def step(op_type: str, *inputs: str, **attributes: Any) -> str:
            name = f"{node.outputs[0]}\0{len(nodes)}"
            nodes.append(OnnxNode(op_type, [*inputs], [name], attributes, node.opset, node.name))
            return name

        factors = [
            step("Transpose", twin.name) if attributes.get(key) else twin.name
            for twin, key in ((x, "transA"), (weight, "transB"))
        ]
        factors += constant("x zero", x.zero_point), constant("weight zero", weight.zero_point)
        scale = x.scale * weight.scale * np.float32(attributes.get("alpha", 1))
        bias, beta = next(iter(node.inputs[2:]), ""), attributes.get("beta", 1)
        if is_conv:
            along_channels = (-1, *[1] * (rank - 2))
            sums, scale = step("ConvInteger", *factors, **attributes), scale.reshape(along_channels)
            bias = bias and step("Reshape", bias, constant("shape", np.array(along_channels)))
        else:
            sums = step("MatMulInteger", *factors)
        result = step("Mul", step("Cast", sums, to=TensorProto.FLOAT), constant("scale", scale))
        if bias and beta:
            bias = bias if beta == 1 else step("Mul", bias, constant("beta", np.float32(beta)))
            step("Add", result, bias)
        nodes[-1].outputs = node.outputs
        return nodes
