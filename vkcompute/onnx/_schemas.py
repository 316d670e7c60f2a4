"""Checking a node against its operator's schema."""

from typing import Any

import onnx

from .._base.errors import ValidationError
from ._graph import OnnxNode

_DIRECTIONS = {"direction": ("forward", "reverse", "bidirectional")}
_CHOICES_OF_ALL: dict[str, tuple[Any, ...]] = {
    "auto_pad": ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
}
# Schemas give these in prose only, and a translation would take any other value for one of them.
_CHOICES: dict[str, dict[str, Any]] = {
    "BitShift": {"direction": ("LEFT", "RIGHT")},
    "DepthToSpace": {"mode": ("DCR", "CRD")},
    "GRU": _DIRECTIONS,
    "com.microsoft.DynamicQuantizeLSTM": _DIRECTIONS,
    "GridSample": {
        "mode": ("nearest", "linear", "cubic", "bilinear", "bicubic"),
        "padding_mode": ("zeros", "border", "reflection"),
    },
    "LSTM": _DIRECTIONS,
    "LpNormalization": {"p": (1, 2)},
    "Pad": {"mode": ("constant", "reflect", "edge", "wrap")},
    "RNN": _DIRECTIONS,
    "Resize": {
        "mode": ("nearest", "linear", "cubic"),
        "nearest_mode": ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "keep_aspect_ratio_policy": ("stretch", "not_larger", "not_smaller"),
    },
    "RoiAlign": {
        "mode": ("avg", "max"),
        "coordinate_transformation_mode": ("half_pixel", "output_half_pixel"),
    },
    "SpaceToDepth": {"mode": ("DCR", "CRD")},
    "TensorScatter": {"mode": ("linear", "circular")},
    "Upsample": {"mode": ("nearest", "linear")},
}


def check_signature(node: OnnxNode, proto: onnx.NodeProto, schema: onnx.defs.OpSchema) -> None:
    if not schema.min_input <= len(node.inputs) <= schema.max_input:
        raise ValidationError(f"{node} cannot take {len(node.inputs)} inputs")
    if not schema.min_output <= len(node.outputs) <= schema.max_output:
        raise ValidationError(f"{node} cannot give {len(node.outputs)} outputs")
    for name, formal in zip(node.inputs, schema.inputs, strict=False):
        if not name and formal.option != onnx.defs.OpSchema.FormalParameterOption.Optional:
            raise ValidationError(f"{node} lacks its input {formal.name!r}")
    declared: dict[str, Any] = schema.attributes
    for given in proto.attribute:
        if given.name not in declared or given.type != int(declared[given.name].type):
            raise ValidationError(f"{node} has an unknown or mistyped attribute {given.name!r}")
    for name, attribute in declared.items():
        if attribute.required and name not in node.attributes:
            raise ValidationError(f"{node} lacks its attribute {name!r}")
    for name, choices in (_CHOICES_OF_ALL | _CHOICES.get(node.op_type, {})).items():
        if (value := node.attributes.get(name, choices[0])) not in choices:
            raise ValidationError(f"{node} has {name}={value!r}, which is not one of {choices}")
