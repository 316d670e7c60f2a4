"""The onnx package's backend interface, which `onnx.backend.test` drives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import BackendRep

from ._session import InferenceSession

__all__ = ["prepare", "run_model", "supports_device"]


class _Prepared(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            names = [value.name for value in self._session.get_inputs()]
            values = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
            if len(values) != len(names):
                raise ValueError(f"the model's inputs are {names}: got {len(values)} values")
            inputs = dict(zip(names, values, strict=True))
        return tuple(self._session.run(None, inputs))


def supports_device(device: str) -> bool:
    """Whether `device` is `"CPU"`: the interface's name for where inputs and outputs are."""
    return device == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
    """Load a model on the default Vulkan device. The result's `run` takes a list or a dict."""
    if not supports_device(device):
        raise ValueError(f"the backend's device is 'CPU', which holds its arrays: got {device!r}")
    return _Prepared(InferenceSession(model, precision=kwargs.get("precision", "float32")))


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
) -> tuple[Any, ...]:
    """Load a model and run it once."""
    return prepare(model, device, **kwargs).run(inputs)
