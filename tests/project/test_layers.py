"""Imports point down and form no circle, and only the runtimes see Vulkan or Kompute."""

import ast
import graphlib
from importlib.util import resolve_name

import pytest

from .processes import ROOT

pytestmark = pytest.mark.host

# From the bottom up. Each may import itself, and those on earlier lines.
LAYERS = [
    "_base",
    "_runtime _nodes",
    "_spirv",
    "_hooks",
    "_kernels",
    "_device",
    "_planning _tensor",
    "_tracing",
    "_array",
    "fft linalg nn _einops _pickling",
    "ops random _numpy",
    "lib testing",
    "__init__ onnx _bench",
    "_cli _torch",
    "__main__",
]
REACHES_UP = "vkcompute._tensor.methods"
HEIGHTS = {name: height for height, line in enumerate(LAYERS) for name in line.split()}
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in ROOT.glob("vkcompute/**/*.py")
}


def layer_of(module):
    return module.split(".")[1]


def imported_names(module):
    """All that it imports: inside functions, and for type checkers, too."""
    for node in ast.walk(ast.parse(SOURCES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def imported_modules(module):
    for name in imported_names(module):
        parent = name.rpartition(".")[0]
        files = (name, f"{name}.__init__", parent, f"{parent}.__init__")
        if name.partition(".")[0] == "vkcompute":
            yield next(file for file in files if file in SOURCES)


IMPORTS = {module: set(imported_modules(module)) for module in SOURCES.keys() - {REACHES_UP}}


def test_every_module_has_a_layer():
    assert set(map(layer_of, SOURCES)) == set(HEIGHTS)


def test_imports_point_down():
    upward = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        for other in others
        if layer_of(other) != layer_of(module)
        and HEIGHTS[layer_of(other)] >= HEIGHTS[layer_of(module)]
    ]
    assert upward == []


def test_one_module_reaches_up_through_the_package():
    assert [m for m in SOURCES if "vkcompute.__init__" in imported_modules(m)] == [REACHES_UP]


def test_imports_form_no_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == set(SOURCES)


def test_only_the_runtimes_import_the_bindings():
    users = {
        layer_of(module)
        for module in SOURCES
        for name in imported_names(module)
        if name.partition(".")[0] in ("vulkan", "kp") or name.startswith("vkcompute._runtime.api.")
    }
    assert users == {"_runtime"}
