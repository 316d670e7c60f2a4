"""Imports point down, and only the runtimes see Vulkan or Kompute."""

import ast
from importlib.util import resolve_name

import pytest

from .processes import ROOT

pytestmark = pytest.mark.host

# From the bottom up. Each may import itself, and those on earlier lines.
LAYERS = [
    "_errors _integers _lru _dtypes _layout",
    "_tensor_info",
    "_runtime",
    "_spirv",
    "_kernels",
    "_device",
    "_tensor_methods _pickling _printing",
    "_tensor",
    "_fusion",
    "_array _profile",
    "nn random _user_kernel",
    "ops",
    "onnx _bench",
    "_cli",
    "__init__ __main__",
]
HEIGHTS = {name: height for height, line in enumerate(LAYERS) for name in line.split()}
SOURCES = sorted(path.relative_to(ROOT) for path in ROOT.glob("vkcompute/**/*.py"))


def layer_of(source):
    return source.parts[1].removesuffix(".py")


def imports(source):
    """The full names that a file imports when it runs, inside functions too."""
    nodes = [ast.parse((ROOT / source).read_bytes())]
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name(
                "." * node.level + (node.module or ""), ".".join(source.parent.parts)
            )
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            nodes.extend(ast.iter_child_nodes(node))


def test_every_module_has_a_layer():
    assert set(map(layer_of, SOURCES)) == set(HEIGHTS)


def test_imports_point_down():
    upward = []
    for source in SOURCES:
        own = layer_of(source)
        for name in imports(source):
            package, other, *_ = f"{name}.".split(".")
            if package == "vkcompute" and other != own and HEIGHTS.get(other, -1) >= HEIGHTS[own]:
                upward.append(f"{source} imports {name}")
    assert upward == []


def test_only_the_runtimes_import_the_bindings():
    users = {
        layer_of(source)
        for source in SOURCES
        for name in imports(source)
        if name.partition(".")[0] in ("vulkan", "kp") or name.startswith("vkcompute._runtime.api.")
    }
    assert users == {"_runtime"}
