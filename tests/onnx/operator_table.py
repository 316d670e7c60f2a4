"""`python -m tests.onnx.operator_table` rewrites `docs/onnx-operators.md`."""

import textwrap
from collections import defaultdict
from pathlib import Path

import onnx

from vkcompute.onnx._functions import has_body
from vkcompute.onnx._operators import NEWEST_OPSET, OLDEST_OPSET, TRANSLATIONS

PAGE = Path(__file__).parents[2] / "docs" / "onnx-operators.md"

_TEMPLATE = """\
# ONNX operators

The operators of opsets {oldest} to {newest}.
`python -m tests.onnx.operator_table` generates this page.

## Translated

| Family | Operators |
|---|---|
{families}

A *static* input decides a shape, an axis or a branch, so the host must know it. If it follows from
constants, shapes and inputs of at most 64 integers by the operators below, the host computes it.
Otherwise the device does, and [the host reads it](onnx.md#shapes-and-branches-that-depend-on-data).

{folded}

| Operator | Static inputs | Limits |
|---|---|---|
{limits}

The device has no double. Inside a model, float32 stands in for one where the answer is the same: a
float32 that is cast to double can be compared, selected, rearranged, and take part in one `Add`,
`Sub`, `Mul`, `Div` or `Sqrt` before it is cast back. Anything else is refused.

## Expanded

The onnx package defines these as functions of other operators. Each runs if its body, for the
model's opset and attributes, has only supported operators and types.

{expanded}

## onnxruntime's own

Its optimizers, quantizers and onnxruntime-genai's builder write these, in the domain
`com.microsoft` or in none. It also writes `LayerNormalization` into opsets before 17.

| Operator | Refused inputs, outputs and attributes |
|---|---|
{foreign}

## Not supported

{missing}
"""


def _foreign_row(name):
    signature = TRANSLATIONS[name].signature
    formals = f"{signature.inputs} {signature.outputs}".split()
    refused = [x[:-1] for x in formals if x.endswith("!")] + sorted(signature.fixed)
    return f"| {name.removeprefix('com.microsoft.')} | {', '.join(f'`{x}`' for x in refused)} |"


def page():
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    known = sorted(name for name in names if onnx.defs.has(name, NEWEST_OPSET))
    families, limits, expanded, missing = defaultdict(list), [], [], []
    for name in known:
        schema, translation = onnx.defs.get_schema(name, NEWEST_OPSET), TRANSLATIONS.get(name)
        if translation is None:
            (expanded if has_body(schema) else missing).append(name)
            continue
        families[translation.translate.__module__.rpartition(".")[2].replace("_", " ")].append(name)
        static = [f"`{x.name}`" for i, x in enumerate(schema.inputs) if i in translation.static]
        if static or translation.limits:
            limits.append(f"| {name} | {', '.join(static)} | {translation.limits} |")
    return _TEMPLATE.format(
        oldest=OLDEST_OPSET,
        newest=NEWEST_OPSET,
        families="\n".join(f"| {key} | {', '.join(families[key])} |" for key in sorted(families)),
        limits="\n".join(limits),
        folded=textwrap.fill(
            ", ".join(n for n in known if n in TRANSLATIONS and TRANSLATIONS[n].folds), 100
        ),
        expanded=textwrap.fill(", ".join(expanded), 100),
        foreign="\n".join(
            _foreign_row(name)
            for name in sorted(TRANSLATIONS.keys() - names)
            if TRANSLATIONS[name].signature
        ),
        missing=textwrap.fill(", ".join(missing), 100),
    )


if __name__ == "__main__":
    PAGE.write_text(page())
