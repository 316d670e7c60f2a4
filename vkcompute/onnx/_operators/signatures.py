"""Schemas for operators that the onnx package does not define, such as onnxruntime's own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import onnx
from onnx.defs import OpSchema

from .._graph import OnnxNode

_OPTIONS = {
    "?": OpSchema.FormalParameterOption.Optional,
    "!": OpSchema.FormalParameterOption.Optional,
    "*": OpSchema.FormalParameterOption.Variadic,
}


@dataclass(frozen=True)
class Signature:
    inputs: str
    """Their names. An optional one ends in `?`, a refused one in `!`, a variadic one in `*`."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The attributes that have one."""
    required: Mapping[str, Any] = field(default_factory=dict)
    """Each attribute with an example, which only shows its type."""
    optional: Mapping[str, Any] = field(default_factory=dict)
    """The same for those that may be missing."""
    outputs: str = "Y"
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The attributes that are refused unless they have their default, which is given here."""

    def refusal(self, node: OnnxNode) -> str | None:
        """Names the option of a node that is not supported."""
        for formals, names in ((self.inputs, node.inputs), (self.outputs, node.outputs)):
            for formal, name in zip(formals.split(), names, strict=False):
                if name and formal.endswith("!"):
                    return formal[:-1]
        changed = (key for key, value in self.fixed.items() if node.attributes[key] != value)
        return next((f"{key}={node.attributes[key]}" for key in changed), None)

    def schema(self, domain: str, op_type: str) -> OpSchema:
        """It says nothing about types, which are the translation's to check."""
        attributes = [
            OpSchema.Attribute(name, onnx.helper.make_attribute(name, value))
            for name, value in {**self.defaults, **self.fixed}.items()
        ]
        for name, example in {**self.required, **self.optional}.items():
            kind = OpSchema.Attribute(name, onnx.helper.make_attribute(name, example)).type
            attributes.append(OpSchema.Attribute(name, kind, required=name in self.required))
        inputs, outputs = map(_parameters, (self.inputs, self.outputs))
        return OpSchema(op_type, domain, 1, inputs=inputs, outputs=outputs, attributes=attributes)


def _parameters(names: str) -> list[OpSchema.FormalParameter]:
    single = OpSchema.FormalParameterOption.Single
    return [
        OpSchema.FormalParameter(
            name.rstrip("?!*"), "tensor(float)", param_option=_OPTIONS.get(name[-1], single)
        )
        for name in names.split()
    ]
