"""Completing a model with the onnx package: the bodies of functions, and the types of outputs."""

import copy
from collections.abc import Iterable

import onnx
import onnx.inliner

from .._base.errors import ValidationError
from ._interface import unwrapped
from ._operators import TRANSLATIONS
from ._ordering import sort_nodes
from ._protos import (
    Schema,
    domain_of,
    graphs_in,
    nodes_in,
    opsets_of,
    schema_of,
    subgraphs_of,
    value_info,
    without_weights,
)
from ._values import type_name

_DOMAIN = "vkcompute.expanded"


def full_name(node: onnx.NodeProto) -> str:
    return f"{node.domain}.{node.op_type}" if domain_of(node) else node.op_type


def is_translated(node: onnx.NodeProto) -> bool:
    return full_name(node) in TRANSLATIONS


def foreign_schema(node: onnx.NodeProto) -> Schema | None:
    """That of a translated operator which is not the standard's."""
    signature = TRANSLATIONS[full_name(node)].signature if is_translated(node) else None
    return signature.schema(node.domain, node.op_type) if signature else None


def with_functions_expanded(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model without weights, with the same nodes but for functions."""
    if model.functions:
        model = _with_own_functions_inlined(model)
    # A body can depend on its inputs' types, and can call other functions.
    while any(_function_calls(model)):
        model = onnx.shape_inference.infer_shapes(model)
        types = _declared_types(model)
        for node, schema in _function_calls(model):
            body = _body(node, schema, opsets_of(model)[domain_of(node)], types)
            if body is not None:
                _call_locally(model, node, schema, body)
        if not model.functions:
            break
        model = onnx.inliner.inline_local_functions(model)
    return model


def _with_own_functions_inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """The inliner ignores default attributes, so it is given one level of calls at a time."""
    functions = {(f.domain, f.name, f.overload): copy.deepcopy(f) for f in model.functions}
    del model.functions[:]
    while functions:
        inner = {_callee(node) for function in functions.values() for node in nodes_in(function)}
        outermost = {key: functions.pop(key) for key in functions.keys() - inner}
        if not outermost:
            raise ValidationError("the model is malformed: one of its functions calls itself")
        for node in nodes_in(model.graph):
            if function := outermost.get(_callee(node)):
                _add_defaults(node, function.attribute_proto)
        for function in outermost.values():
            if _means_the_same(function, opsets_of(model)):
                _add_function(model, function)
        model = onnx.inliner.inline_local_functions(model)
        del model.functions[:]
    return model


def _callee(node: onnx.NodeProto) -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload


def _means_the_same(function: onnx.FunctionProto, opsets: dict[str, int]) -> bool:
    """Whether its operators are the same in these opsets as in its own."""
    own = opsets_of(function)
    pairs = ((schema_of(node, own), schema_of(node, own | opsets)) for node in nodes_in(function))
    return all(not a or (b and a.since_version == b.since_version) for a, b in pairs)


def _add_defaults(node: onnx.NodeProto, defaults: Iterable[onnx.AttributeProto]) -> None:
    given = {attribute.name for attribute in node.attribute}
    node.attribute.extend(item for item in defaults if item.type and item.name not in given)


def _add_function(model: onnx.ModelProto, function: onnx.FunctionProto) -> None:
    """The inliner passes over a function whose opsets are not the model's."""
    opsets = opsets_of(model)
    for entry in (*function.opset_import, onnx.helper.make_opsetid(function.domain, 1)):
        if domain_of(entry) not in opsets:
            model.opset_import.append(entry)
        entry.version = opsets.setdefault(domain_of(entry), entry.version)
    model.functions.append(function)


def typed_outputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The model's outputs. One that was added by its name alone gets its type by inference."""
    if not all(value.type.WhichOneof("value") for value in model.graph.output):
        model = onnx.shape_inference.infer_shapes(model)
    return list(model.graph.output)


def check_operand_types(model: onnx.ModelProto) -> None:
    """Raises `InferenceError` for a type that an operator's schema does not allow."""
    for node in nodes_in(model.graph):
        node.domain = domain_of(node)
    typed = onnx.shape_inference.infer_shapes(model, check_type=True)
    types = _types_in(typed.graph)
    for node in typed.graph.node:
        bodies = [_as_model(body, types, typed) for body in subgraphs_of(node)]
        for body in bodies:  # onnx's own check does not look inside
            check_operand_types(body)
        if bodies:
            _check_passed_types(node, types)


def _as_model(
    body: onnx.GraphProto, outer: dict[str, onnx.TypeProto], model: onnx.ModelProto
) -> onnx.ModelProto:
    """A subgraph by itself, with what it captures as further inputs."""
    alone = onnx.ModelProto(ir_version=onnx.IR_VERSION, opset_import=model.opset_import, graph=body)
    for name in sort_nodes(alone.graph):
        alone.graph.input.add(name=name, type=outer.get(name))
    return without_weights(alone)


def _check_passed_types(node: onnx.NodeProto, outer: dict[str, onnx.TypeProto]) -> None:
    """A value keeps its type into a subgraph, from step to step, and whichever branch gives it."""
    body, *others = subgraphs_of(node)
    if others:
        pairs = list(zip(body.output, others[0].output, strict=False))
    else:
        given = [onnx.ValueInfoProto(name=name, type=outer.get(name)) for name in node.input]
        scanned = sum(x.i for x in node.attribute if x.name == "num_scan_inputs")
        carried = body.input[node.op_type == "Loop" : len(body.input) - scanned]
        pairs = [*zip(given, body.input, strict=False), *zip(carried, body.output, strict=False)]
    for a, b in pairs:
        codes = [unwrapped(x.type)[1].tensor_type.elem_type for x in (a, b)]
        if all(codes) and codes[0] != codes[1]:
            first, second = map(type_name, codes)
            raise onnx.shape_inference.InferenceError(
                f"{node.op_type} node {node.name or node.output[0]!r} needs one type for "
                f"{a.name!r} and {b.name!r}: got {first} and {second}"
            )


def _function_calls(model: onnx.ModelProto) -> list[tuple[onnx.NodeProto, Schema]]:
    opsets = opsets_of(model)
    nodes = nodes_in(model.graph)
    schemas = ((node, schema_of(node, opsets)) for node in nodes if not is_translated(node))
    return [(node, schema) for node, schema in schemas if schema and has_body(schema)]


def has_body(schema: Schema) -> bool:
    return bool(schema.function_opset_versions or schema.context_dependent_function_opset_versions)


def _declared_types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    return {name: x for graph in graphs_in(model.graph) for name, x in _types_in(graph).items()}


def _types_in(graph: onnx.GraphProto) -> dict[str, onnx.TypeProto]:
    groups = (graph.output, graph.value_info, graph.input, map(value_info, graph.initializer))
    return {value.name: value.type for values in groups for value in values}


def _body(
    node: onnx.NodeProto, schema: Schema, opset: int, types: dict[str, onnx.TypeProto]
) -> onnx.FunctionProto | None:
    fixed = [version for version in schema.function_opset_versions if version <= opset]
    built = [v for v in schema.context_dependent_function_opset_versions if v <= opset]
    if fixed:
        body = schema.get_function_with_opset_version(max(fixed))
    elif built:
        known = [types.get(name, onnx.TypeProto()).SerializeToString() for name in node.input]
        body = schema.get_context_dependent_function_with_opset_version(
            max(built), node.SerializeToString(), known
        )
    else:
        return None
    return onnx.FunctionProto.FromString(body) if body else None


def _call_locally(
    model: onnx.ModelProto,
    node: onnx.NodeProto,
    schema: Schema,
    body: onnx.FunctionProto,
) -> None:
    """Make the body a function of the model, and the node a call to it, for the inliner."""
    _add_defaults(node, (attribute.default_value for attribute in schema.attributes.values()))
    node.domain = body.domain = _DOMAIN
    node.op_type = body.name = f"{node.op_type}{len(model.functions)}"
    _add_function(model, body)
