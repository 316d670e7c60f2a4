"""Importing and validating need no Vulkan. The first real use says what is missing."""

import sys
from pathlib import Path

import pytest

import vkcompute as vc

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
@pytest.mark.no_wine
def test_no_driver(tmp_path, runtime):
    process = python("-c", PROGRAM, VKCOMPUTE_RUNTIME=runtime, **without_drivers(tmp_path))
    assert_each_use_says(process, "no Vulkan driver", "mesa-vulkan-drivers")


def test_no_loader(tmp_path):
    # This is how importing the bindings ends on a machine that has no loader.
    (tmp_path / "vulkan.py").write_text("raise OSError('Cannot find Vulkan SDK version.')")
    process = python("-c", PROGRAM, cwd=tmp_path)
    assert_each_use_says(process, "Vulkan loader is not installed", "libvulkan1")


@pytest.mark.skipif(sys.platform != "linux", reason="it makes Linux look like a Mac")
@pytest.mark.parametrize(
    ("variable", "library"),
    [
        ("HOMEBREW_PREFIX", "lib/libvulkan.1.dylib"),
        ("HOME", "VulkanSDK/1.4.335.0/macOS/lib/libMoltenVK.dylib"),
    ],
)
def test_a_library_that_the_binding_cannot_find_is_opened(tmp_path, variable, library):
    vc.devices()
    loader = next(x for x in Path("/proc/self/maps").read_text().split() if "/libvulkan.so" in x)
    found, broken = tmp_path / "préfixe un" / library, tmp_path / "sdk" / "lib"
    found.parent.mkdir(parents=True)
    broken.mkdir(parents=True)
    for name in ("libvulkan.so.1", "libvulkan.1.dylib"):
        (broken / name).touch()
    variables = {variable: tmp_path / "préfixe un", "VULKAN_SDK": broken.parent}
    variables |= {"LD_LIBRARY_PATH": broken, "VKCOMPUTE_RUNTIME": "direct"}

    process = python("-c", PROGRAM, **variables)
    assert_each_use_says(process, "loader is not installed", "libvulkan.1.dylib' is there, but")
    found.symlink_to(loader)
    program = "import vkcompute as vc; print(vc.ones(2).numpy())"
    assert python("-c", program, **variables).stdout == "[1. 1.]\n"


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
