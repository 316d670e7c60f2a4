"""Walking and copying a model's protocol buffer."""

from collections.abc import Iterator
from typing import Any

import onnx

Schema = Any
"""`onnx.defs.OpSchema`, whose type stubs lack its functions."""

_LARGEST_SHAPE_CONSTANT = 64  # elements; type inference needs the values of no larger tensor


def opsets_of(model: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in model.opset_import}


def domain_of(item: onnx.NodeProto | onnx.OperatorSetIdProto) -> str:
    return "" if item.domain == "ai.onnx" else item.domain


def schema_of(node: onnx.NodeProto, opsets: dict[str, int]) -> Schema | None:
    try:
        return onnx.defs.get_schema(node.op_type, opsets.get(domain_of(node), 0), domain_of(node))
    except (onnx.defs.SchemaError, TypeError):  # a name that is not UTF-8 comes as bytes
        return None


def subgraphs_of(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def graphs_in(graph: Any) -> Iterator[Any]:
    """A graph or a function, and the graphs inside it."""
    yield graph
    for node in graph.node:
        for subgraph in subgraphs_of(node):
            yield from graphs_in(subgraph)


def nodes_in(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    return (node for part in graphs_in(graph) for node in part.node)


def value_info(tensor: onnx.TensorProto) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, list(tensor.dims))


def without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy whose weights are inputs, since each pass of the onnx package copies the model."""
    graph = model.graph
    inputs = {value.name: value for value in graph.input}
    small = []
    for tensor in graph.initializer:
        inputs[tensor.name] = value_info(tensor)
        is_short = len(tensor.dims) <= 1 and sum(tensor.dims) <= _LARGEST_SHAPE_CONSTANT
        if is_short and tensor.data_location != onnx.TensorProto.EXTERNAL:
            small.append(tensor)
    return onnx.ModelProto(
        ir_version=onnx.IR_VERSION,
        opset_import=model.opset_import,
        functions=model.functions,
        graph=onnx.GraphProto(
            node=graph.node,
            input=inputs.values(),
            output=graph.output,
            initializer=small,
            value_info=graph.value_info,
        ),
    )
