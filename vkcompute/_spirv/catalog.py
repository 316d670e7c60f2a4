"""The modules that `build_shaders.py` compiled, and which variant a device gets."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .._base.errors import DeviceError, ValidationError
from .module import Module

COMPILED = Path(__file__).parent / "compiled"
MANIFEST_NAME = "manifest.json"


@dataclass(frozen=True, eq=False)
class Variant:
    """One entry of the manifest."""

    file: str
    shader: str
    features: list[str]
    bindings: dict[str, bool]
    """Whether the shader writes each of its own buffers, in binding order."""
    push_constants: list[str]
    constants: dict[str, int]
    functions: dict[str, list[str]]
    """For each name the parameter types of its overloads, with spaces between them."""
    digest: str


@cache
def variants() -> list[Variant]:
    manifest = COMPILED / MANIFEST_NAME
    if not manifest.exists():
        raise DeviceError("the shaders are not compiled: run `python build_shaders.py`")
    return [Variant(file, **entry) for file, entry in json.loads(manifest.read_bytes()).items()]


@cache
def best_variants(features: frozenset[str]) -> dict[str, Variant]:
    """For each shader, the last declared variant that needs no other features."""
    return {v.shader: v for v in variants() if features.issuperset(v.features)}


@cache
def load(variant: Variant) -> Module:
    return Module.parse((COMPILED / variant.file).read_bytes())


@cache
def takes_complex(name: str) -> bool:
    """Whether the library has an overload of this function for complex numbers."""
    return any("vec2" in types.split() for v in variants() for types in v.functions.get(name, ()))


@cache
def library_function(
    name: str, parameter_types: tuple[str, ...], features: frozenset[str]
) -> tuple[Module, int]:
    """The library module that defines this overload, and the function's id in it."""
    for variant in best_variants(features).values():
        if " ".join(parameter_types) in variant.functions.get(name, ()):
            module = load(variant)
            return module, module.overloads[name][parameter_types]
    raise ValidationError(f"no SPIR-V library defines {name}({', '.join(parameter_types)})")
