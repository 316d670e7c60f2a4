"""Tells einops about tensors, whenever it is imported. It has no entry point for that."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from ._base.dtypes import is_exact
from ._tensor.tensor import Tensor

_BACKENDS = "einops._backends"
_defined: list[type] = []  # einops finds backends among the subclasses, which are held weakly


def _define_backend(backends: Any) -> None:
    class Backend(backends.NumpyBackend):  # type: ignore[misc]
        framework_name = "vkcompute"

        def __init__(self) -> None:
            self.np = sys.modules["vkcompute"]

        def is_appropriate_type(self, tensor: object) -> bool:
            return isinstance(tensor, Tensor)

        def is_float_type(self, x: Tensor) -> bool:
            return not is_exact(x.dtype)

        def from_numpy(self, x: Any) -> Any:
            return self.np.asarray(x)

        def to_numpy(self, x: Tensor) -> Any:
            return x.numpy()

    _defined.append(Backend)


class _ImportWatcher:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _BACKENDS or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_define(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == _BACKENDS:  # the loader of a zip file is shared
                _define_backend(module)

        loader.exec_module = execute_and_define
        return spec


if _BACKENDS in sys.modules:
    _define_backend(sys.modules[_BACKENDS])
else:
    sys.meta_path.insert(0, _ImportWatcher())
