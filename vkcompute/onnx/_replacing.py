"""`replace_onnxruntime`."""

import os
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import Distribution, DistributionFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from ._environment import VERSION

_NAME = "onnxruntime"
# onnxruntime spreads over these modules what its package, and ours, has in one place.
_INNER_MODULES = ("_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state")
# These are plain Python over the public interface, so the installed ones work with ours.
_TOOLS = ("datasets", "quantization", "tools", "transformers")
_STAND_INS = str(Path(__file__).with_name("_stand_ins"))


def replace_onnxruntime() -> None:
    """Make `import onnxruntime` give `vkcompute.onnx`, in this process and from now on.

    Call it before importing the packages that use onnxruntime, which need not be installed.
    """
    ours = sys.modules[__name__.rpartition(".")[0]]
    if sys.modules.get(_NAME) is ours:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == _NAME]:
        del sys.modules[name]
    sys.modules.update({_NAME: ours, f"{_NAME}.capi": ours.capi, f"{_NAME}.backend": ours.backend})
    for name in _INNER_MODULES:
        setattr(ours.capi, name, ours)
        sys.modules[f"{_NAME}.capi.{name}"] = ours
    sys.meta_path.append(_Finder())
    vars(ours)["__getattr__"] = _tool


def _tool(name: str) -> ModuleType:
    """`from onnxruntime import quantization` would look for a module under our own name."""
    if name not in _TOOLS or find_spec(f"{_NAME}.{name}") is None:
        raise AttributeError(f"vkcompute.onnx, which replaces {_NAME}, has no {name!r}")
    return import_module(f"{_NAME}.{name}")


class _Finder(DistributionFinder):
    """Finds onnxruntime's tools, and the record by which clients check that it is installed."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, tool = name.partition(".")
        if package != _NAME or tool not in _TOOLS:
            return None
        installed = PathFinder.find_spec(_NAME)
        folders = (installed and installed.submodule_search_locations) or []
        return PathFinder.find_spec(name, [*folders, _STAND_INS])

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterator[Distribution]:
        if context and context.name == _NAME:
            yield _Record()


class _Record(Distribution):
    def read_text(self, filename: str) -> str | None:
        return f"Name: {_NAME}\nVersion: {VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Any:
        return Path(_STAND_INS, path)
