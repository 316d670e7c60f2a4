"""Which versions of an operator can run, and the conversion of older models."""

import onnx
import onnx.version_converter

from ._operators import NEWEST_OPSET, OLDEST_OPSET
from ._protos import Schema, domain_of, nodes_in, opsets_of, schema_of

OLDEST_CONVERTED_OPSET = 7


def upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model without weights, in an opset that the translations know if it can be converted."""
    opsets = opsets_of(model)
    if not OLDEST_CONVERTED_OPSET <= opsets.get("", 0) < OLDEST_OPSET:
        return model
    nodes = list(nodes_in(model.graph))
    if any(schema_of(node, opsets) is None or _lost_form(node) for node in nodes):
        return model  # to be refused for those nodes
    for item in (*nodes, *model.opset_import):
        item.domain = domain_of(item)
    return onnx.version_converter.convert_version(model, OLDEST_OPSET)


def version_problem(node: onnx.NodeProto, schema: Schema, opset: int) -> str | None:
    """What keeps a translated operator from running in this opset."""
    name = node.op_type
    if OLDEST_CONVERTED_OPSET <= opset < OLDEST_OPSET:
        return (form := _lost_form(node)) and f"{name} of opset {opset}, with {form}"
    # An opset outside the range will do for the operators that are the same in it.
    nearest = schema_of(node, {"": min(max(opset, OLDEST_OPSET), NEWEST_OPSET)})
    is_same = nearest is not None and nearest.since_version == schema.since_version
    if is_same and opset <= onnx.defs.onnx_opset_version():
        return None
    return f"{name} of opset {opset}, outside {OLDEST_CONVERTED_OPSET} to {NEWEST_OPSET}"


def later_operator(node: onnx.NodeProto, opset: int) -> str | None:
    """The problem, if the node's operator is newer than the model's opset."""
    if domain_of(node) or schema_of(node, {"": opset}):
        return None
    for later in range(max(opset, 0), onnx.defs.onnx_opset_version() + 1):
        if schema_of(node, {"": later}):
            return f"{node.op_type} in opset {opset}, though it exists only from opset {later} on"
    return None


def _lost_form(node: onnx.NodeProto) -> str | None:
    """What opset 9 dropped. The converter would fail on it, or change its meaning."""
    if node.op_type == "Scan":
        return "its batch axis"
    is_per_element = any(item.name == "spatial" and item.i != 1 for item in node.attribute)
    return "spatial=0" if is_per_element else None
