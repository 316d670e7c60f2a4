import os
import re
import signal
import zlib
from pathlib import Path

import numpy as np
import pytest

import vkcompute as vc
from tests.garbage import garbage_in_buffers

os.environ["VKCOMPUTE_CACHE_DIR"] = ""  # no test may write to the user's own cache
# A shell's background job inherits that Ctrl-C is ignored, and the tests of Ctrl-C would then hang.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The Khronos validation layer prints to the process's standard output.
VALIDATION_MESSAGE = re.compile(r"Validation (Error|Warning|Performance)|SYNC-HAZARD|VUID-")

# What each configuration of `ci/with-driver` must really get, so that none passes by running
# something else: the runtime, part of the device's name, and features.
CONFIGURATIONS = {
    "kompute": ("kompute", "llvmpipe", set()),
    "direct": ("direct", "llvmpipe", {"narrow_storage", "native_half", "subgroups"}),
    "matrix": ("direct", "llvmpipe", {"cooperative_matrix"}),
    "portable": ("direct", "SwiftShader", set()),
}


def pytest_addoption(parser):
    parser.addoption("--shard", default="1/1", help="such as 1/2, for half of the test files")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    number, count = map(int, config.getoption("--shard").split("/"))
    items[:] = [x for x in items if zlib.crc32(x.path.name.encode()) % count == number - 1]
    for item in items:
        if item.path.parent.name in ("runtime", "ops"):
            item.add_marker("runtimes")
        needs_kp = "kompute" in item.fixturenames or item.path.name.startswith("test_kompute")
        if needs_kp or item.path.parent.name in ("spirv", "user_kernels"):
            item.add_marker("no_wine")


@pytest.fixture(scope="session", autouse=True)
def _configuration_is_real():
    if name := os.environ.get("VKCOMPUTE_TEST_CONFIGURATION"):
        runtime, device_name, features = CONFIGURATIONS[name]
        device = vc.default_device()
        assert device.runtime == runtime
        assert device_name in device.info.name
        assert features <= device._runtime.info.features
        assert "khronos_validation" in Path("/proc/self/maps").read_text(), "the layer did not load"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A hook and not a fixture, so that it also covers what fixtures of any scope allocate."""
    if item.get_closest_marker("no_garbage"):
        return (yield)
    with garbage_in_buffers(seed=item.nodeid):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    output = report.capstdout + report.capstderr
    if call.when == "teardown" and VALIDATION_MESSAGE.search(output):
        report.outcome = "failed"
        report.longrepr = f"the Vulkan validation layer reported:\n{output}"
    return report


@pytest.fixture
def device():
    return vc.default_device()


@pytest.fixture
def rng():
    return np.random.default_rng(20261225)


@pytest.fixture
def on_direct():
    """For tensors over the binding limit, which Kompute refuses."""
    with vc.Device(runtime="direct"):
        yield
