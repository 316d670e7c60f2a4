"""From the protocol buffer to an `OnnxGraph`, finding everything that is unsupported on the way."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx

from .._base.errors import ValidationError
from ._deferred import Deferred
from ._demands import Demands
from ._files import NIBBLE_TYPES, ModelReader
from ._functions import (
    check_operand_types,
    foreign_schema,
    full_name,
    is_translated,
    typed_outputs,
    with_functions_expanded,
)
from ._graph import OnnxGraph, OnnxNode
from ._interface import NodeArg, unwrapped
from ._operators import TRANSLATIONS
from ._operators.control_flow import check_subgraphs, declared_steps
from ._operators.registry import DTYPES
from ._operators.selection import in_parts
from ._opsets import later_operator, upgraded, version_problem
from ._ordering import sort_nodes
from ._packing import misplaced_narrow_constants
from ._protos import domain_of, opsets_of, schema_of, without_weights
from ._quantized_graphs import is_quantization
from ._schemas import check_signature

_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")
_NAMES_IN_A_MESSAGE = 3
_FIRST_IR_WITH_DEFAULTS = 4  # before it, every initializer had to be listed as an input


def overridable_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The inputs that have an initializer for a default."""
    if model.ir_version < _FIRST_IR_WITH_DEFAULTS:
        return []
    names = {tensor.name for tensor in model.graph.initializer}
    inputs = (value for value in model.graph.input if value.name in names)
    return [value for value in inputs if value.type.tensor_type.elem_type in DTYPES]


def import_graph(reader: ModelReader) -> tuple[OnnxGraph, list[onnx.ValueInfoProto]]:
    """The graph and its outputs. A refusal gives all its reasons."""
    model = reader.model
    with _reported_as_malformed():
        outline = without_weights(model)
        for body in (outline.graph, *outline.functions):
            sort_nodes(body)
        outputs = typed_outputs(outline)
        expanded = upgraded(with_functions_expanded(outline))
    importer = _Importer(reader, opsets_of(expanded))
    graph = importer.graph(model.graph, expanded.graph.node, set())
    for value in (*model.graph.input, *outputs):
        if value.name not in graph.constants or value.name in graph.outputs:
            importer.check_interface(value)
    graph = graph.pruned(graph.outputs)
    graph.make_names_unique()
    inputs = [x for x in model.graph.input if x.name in graph.inputs and _is_supported(x)]
    for name in Demands(graph, list(map(NodeArg._of, inputs))).doubles:
        importer.refuse("the type double", repr(name))
    for type_name, name in misplaced_narrow_constants(graph, {}):
        importer.refuse(f"the type {type_name}", repr(name))
    if importer.problems:
        lines = (f"- {what} ({_some(list(places))})" for what, places in importer.problems.items())
        raise NotImplementedError("\n".join(["vkcompute cannot run this model. It has:", *lines]))
    with _reported_as_malformed():  # last, since the checks above have better messages
        check_operand_types(expanded)
    return graph, outputs


@contextmanager
def _reported_as_malformed() -> Iterator[None]:
    try:
        yield
    except (
        RuntimeError,
        UnicodeDecodeError,
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
        onnx.version_converter.ConvertError,
    ) as error:
        raise ValidationError(f"the model is malformed: {error}") from None


def _is_supported(value: onnx.ValueInfoProto) -> bool:
    return unwrapped(value.type)[1].tensor_type.elem_type in DTYPES


def _some(places: list[str]) -> str:
    more = len(places) - _NAMES_IN_A_MESSAGE
    return ", ".join(places[:_NAMES_IN_A_MESSAGE]) + (f" and {more} more" if more > 0 else "")


class _Importer:
    def __init__(self, reader: ModelReader, opsets: dict[str, int]) -> None:
        self.problems: dict[str, dict[str, None]] = {}
        """Each problem, and the ordered set of places that have it."""
        self._reader = reader
        self._opsets = opsets
        self._may_load_again = bool(overridable_inputs(reader.model))

    def refuse(self, problem: str, place: str) -> None:
        self.problems.setdefault(problem, {})[place] = None

    def check_interface(self, value: onnx.ValueInfoProto) -> None:
        _, element = unwrapped(value.type)
        if (kind := element.WhichOneof("value")) == "tensor_type":
            self._check_type(element.tensor_type.elem_type, repr(value.name), on_device=True)
        else:
            self.refuse(f"the type {(kind or 'undefined').removesuffix('_type')}", repr(value.name))

    def graph(
        self, proto: onnx.GraphProto, nodes: Iterable[onnx.NodeProto], outer: set[str]
    ) -> OnnxGraph:
        constants = {tensor.name: self._tensor(tensor) for tensor in proto.initializer}
        for sparse in proto.sparse_initializer:
            self.refuse("a sparse tensor", repr(sparse.values.name))
            constants[sparse.values.name] = np.zeros(())
        inputs = [value.name for value in proto.input if value.name not in constants]
        graph = OnnxGraph(inputs, [value.name for value in proto.output], [], constants)
        defined = outer.union(inputs, constants, [""])
        for node_proto in nodes:
            node = self._node(node_proto, defined)
            _check_defined(node.inputs, defined, str(node))
            defined.update(node.outputs)
            if node.op_type == "Constant" and isinstance(node.attributes.get("value"), Deferred):
                constants[node.outputs[0]] = node.attributes["value"]
            else:
                graph.nodes += in_parts(node)
        _check_defined(graph.outputs, defined, "the graph's list of outputs")
        return graph

    def _node(self, proto: onnx.NodeProto, defined: set[str]) -> OnnxNode:
        name, opset = full_name(proto), self._opsets.get(domain_of(proto), 0)
        node = OnnxNode(name, list(proto.input), list(proto.output), {}, opset, proto.name)
        place = repr(proto.name or next(iter(proto.output), ""))
        standard = schema_of(proto, self._opsets)
        schema = standard or foreign_schema(proto)
        declared = schema.attributes.values() if schema else ()
        defaults = {item.name: item.default_value for item in declared if item.default_value.type}
        for key, attribute in (defaults | {item.name: item for item in proto.attribute}).items():
            node.attributes[key] = self._attribute(attribute, defined, place)
            if isinstance(node.attributes[key], Deferred) and name != "Constant":
                node.attributes[key] = np.array(node.attributes[key])
        if node.attributes.get("auto_pad") == "":  # which some converters write
            node.attributes["auto_pad"] = "NOTSET"
        if schema is None or not is_translated(proto):
            self.refuse(later_operator(proto, opset) or f"the operator {name}", place)
        elif (
            standard and not domain_of(proto) and (problem := version_problem(proto, schema, opset))
        ):
            self.refuse(problem, place)
        else:
            check_signature(node, proto, schema)
            if TRANSLATIONS[name].is_control_flow:
                check_subgraphs(node)
                node.attributes["declared"] = declared_steps(proto)
            for key in _TYPE_ATTRIBUTES:
                if is_quantization(node) and node.attributes.get(key) in NIBBLE_TYPES:
                    continue
                if node.attributes.get(key) or (key == "to" and key in node.attributes):
                    self._check_type(node.attributes[key], place)
            signature = None if standard else TRANSLATIONS[name].signature
            if option := (signature and signature.refusal(node)) or TRANSLATIONS[name].refuses(
                node
            ):
                self.refuse(f"{name} with {option}", place)
            node.attributes |= TRANSLATIONS[name].derives(node)
        return node

    def _attribute(self, attribute: onnx.AttributeProto, defined: set[str], place: str) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        match attribute.type:
            case onnx.AttributeProto.STRING:
                return value.decode(errors="replace")
            case onnx.AttributeProto.STRINGS:
                return [item.decode(errors="replace") for item in value]
            case onnx.AttributeProto.TENSOR:
                return self._tensor(value, place)
            case onnx.AttributeProto.GRAPH:
                return self.graph(value, value.node, defined)
        return value

    def _tensor(self, tensor: onnx.TensorProto, place: str = "") -> np.ndarray[Any, Any] | Deferred:
        is_checked_later = tensor.data_type in NIBBLE_TYPES and not place
        if is_checked_later or self._check_type(tensor.data_type, place or repr(tensor.name)):
            return self._reader.read(tensor, lasting=self._may_load_again)
        return np.zeros(())

    def _check_type(self, code: int, place: str, on_device: bool = False) -> bool:
        """float64 is fine in constants and shape arithmetic, which never reach the device."""
        if code in DTYPES and not (on_device and DTYPES[code] == np.float64):
            return True
        is_named = code in onnx.TensorProto.DataType.values()
        name = onnx.TensorProto.DataType.Name(code).lower() if is_named else code
        self.refuse(f"the type {name}", place)
        return False


def _check_defined(names: list[str], defined: set[str], reader: str) -> None:
    for name in names:
        if name not in defined:
            raise ValidationError(f"{reader} reads {name!r}, which nothing defines")
