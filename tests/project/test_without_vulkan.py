"""Importing and validating need no Vulkan. The first real use says what is missing."""

import pytest

from .processes import python, without_drivers

pytestmark = pytest.mark.host

PROGRAM = """
import vkcompute as vc

info = vc.TensorInfo((2, 3), "float32")
assert vc.ops.Softmax().validate(info)
assert not vc.ops.Gemm().validate(info, info)
sketch = vc.Sketch()
sketch.output(vc.ops.Clamp(0, 1)(sketch.input(info)))

for use in (vc.devices, vc.default_device, lambda: vc.zeros(3), sketch.compile):
    try:
        use()
    except vc.DeviceError as error:
        print(error)
"""


def assert_each_use_says(process, *phrases):
    messages = process.stdout.splitlines()
    assert len(messages) == 4
    assert all(phrase in message for message in messages for phrase in phrases)


@pytest.mark.parametrize("runtime", ["kompute", "direct"])
def test_no_driver(tmp_path, runtime):
    process = python("-c", PROGRAM, VKCOMPUTE_RUNTIME=runtime, **without_drivers(tmp_path))
    assert_each_use_says(process, "no Vulkan driver", "mesa-vulkan-drivers")


def test_no_loader(tmp_path):
    # This is how importing the bindings ends on a machine that has no loader.
    (tmp_path / "vulkan.py").write_text("raise OSError('Cannot find Vulkan SDK version.')")
    process = python("-c", PROGRAM, cwd=tmp_path)
    assert_each_use_says(process, "Vulkan loader is not installed", "libvulkan1")


def test_importing_loads_no_package_but_numpy():
    program = """
import sys
import numpy

before = set(sys.modules)
import vkcompute

loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
print(*sorted(loaded - sys.stdlib_module_names - {"numpy"}))
"""
    assert python("-c", program).stdout.split() == ["vkcompute"]
