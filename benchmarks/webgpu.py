"""onnxruntime's WebGPU provider, which also runs on Vulkan. It needs onnxruntime-ep-webgpu."""

from functools import cache
from importlib.util import find_spec

import onnxruntime


def is_installed() -> bool:
    return find_spec("onnxruntime_ep_webgpu") is not None


@cache
def options() -> onnxruntime.SessionOptions:
    import onnxruntime_ep_webgpu as webgpu

    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    devices = [x for x in onnxruntime.get_ep_devices() if x.ep_name == webgpu.get_ep_name()]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_provider_for_devices(devices[:1], {})
    return options
