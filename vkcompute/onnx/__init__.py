"""ONNX models on any Vulkan GPU, behind onnxruntime's interface."""

from importlib.util import find_spec as _find_spec

if _find_spec("onnx") is None:
    raise ModuleNotFoundError(
        "vkcompute.onnx needs the onnx package: pip install 'vkcompute[onnx]'", name="onnx"
    )

from . import backend
from ._binding import IOBinding
from ._session import InferenceSession
from ._values import OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "backend"]
