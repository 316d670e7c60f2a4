"""Which device and runtime a program gets, on machines that are only described."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import vkcompute as vc
from tests.recorded_devices import RECORDED
from vkcompute._runtime import api, discovery, selection
from vkcompute._runtime.api import ffi, vk
from vkcompute._runtime.direct import logical_device
from vkcompute._runtime.features import REQUIREMENTS
from vkcompute._runtime.kompute.runtime import KomputeRuntime

from .fakes import run_python

pytestmark = pytest.mark.host

SOFTWARE = vc.DeviceInfo(0, "llvmpipe (LLVM 15, 256 bits)", "software")
INTEGRATED = replace(RECORDED["skylake"], index=1)
DISCRETE = vc.DeviceInfo(2, "RTX 4090", "discrete", features=frozenset({"cooperative_matrix"}))
APPLE = vc.DeviceInfo(0, "Apple M2", "integrated", features=frozenset({"portability_subset"}))
LAPTOP = [SOFTWARE, INTEGRATED, DISCRETE]
ENUMERATION = "VK_KHR_portability_enumeration"


@pytest.fixture(autouse=True)
def _no_overrides(monkeypatch):
    monkeypatch.delenv("VKCOMPUTE_DEVICE", raising=False)
    monkeypatch.delenv("VKCOMPUTE_RUNTIME", raising=False)


@pytest.mark.parametrize(
    ("machine", "which", "expected"),
    [
        (LAPTOP, None, DISCRETE),
        (LAPTOP[:2], None, INTEGRATED),
        (LAPTOP[:1], None, SOFTWARE),
        (LAPTOP, 0, SOFTWARE),
        (LAPTOP, "1", INTEGRATED),
        (LAPTOP, "intel(r)", INTEGRATED),
        (LAPTOP, "4090", DISCRETE),
    ],
)
def test_device_choice(machine, which, expected):
    assert selection.choose_device(machine, which) is expected


@pytest.mark.parametrize("which", [3, -1, 4090, "4", "Radeon"])
def test_an_unknown_device_lists_the_known_ones(which):
    with pytest.raises(vc.DeviceError, match="2: RTX 4090"):
        selection.choose_device(LAPTOP, which)


def test_variables_override_defaults_but_not_arguments(monkeypatch):
    monkeypatch.setenv("VKCOMPUTE_DEVICE", "llvm")
    monkeypatch.setenv("VKCOMPUTE_RUNTIME", "kompute")
    assert selection.choose_device(LAPTOP, None) is SOFTWARE
    assert selection.choose_device(LAPTOP, 1) is INTEGRATED
    assert selection.choose_runtime(DISCRETE, None)[0] == "kompute"
    assert selection.choose_runtime(DISCRETE, "direct")[0] == "direct"
    with pytest.raises(ValueError, match="kompute, direct"):
        selection.choose_runtime(DISCRETE, "cuda")


@pytest.mark.parametrize(
    ("device", "has_kp", "expected"),
    [
        (INTEGRATED, True, "kompute"),
        (SOFTWARE, True, "kompute"),
        (DISCRETE, True, "direct"),
        (APPLE, True, "direct"),
        (replace(RECORDED["renoir"], features=frozenset({"host_heap"})), True, "direct"),
        (INTEGRATED, False, "direct"),
    ],
)
def test_runtime_choice(monkeypatch, device, has_kp, expected):
    monkeypatch.setattr(selection, "find_spec", lambda name: has_kp or None)
    assert selection.choose_runtime(device, None)[0] == expected


def test_kompute_is_refused_where_it_would_abort():
    with pytest.raises(vc.DeviceError, match="portability"):
        KomputeRuntime(None, APPLE, None)


def test_only_an_unasked_software_device_is_a_fallback(monkeypatch):
    assert selection.is_fallback(SOFTWARE, None)
    assert not selection.is_fallback(SOFTWARE, 0) and not selection.is_fallback(INTEGRATED, None)
    monkeypatch.setenv("VKCOMPUTE_DEVICE", "0")
    assert not selection.is_fallback(SOFTWARE, None)


def test_a_fallback_is_said_once():
    program = """
        import vkcompute as vc
        for _ in range(2):
            vc.Device(runtime="direct").close()
        print(vc.Device(runtime="direct").info.kind)
    """
    process = run_python(program, VKCOMPUTE_DEVICE=None)
    assert process.stderr.count("software device") == (process.stdout == "software\n")
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("families", "expected"),
    [("GCT T CT", 2), ("G GC", 1), ("T G", None)],
)
def test_a_queue_family_without_graphics_is_preferred(families, expected):
    bits = {"G": 1, "C": 2, "T": 4}
    device = object.__new__(discovery.PhysicalDevice)
    device.queue_families = [
        SimpleNamespace(queueFlags=sum(map(bits.get, family)), timestampValidBits=64)
        for family in families.split()
    ]
    assert device.compute_family == expected


def enabled_extensions(create_info):
    names = create_info.ppEnabledExtensionNames
    return {ffi.string(names[i]).decode() for i in range(create_info.enabledExtensionCount)}


def described_loader(monkeypatch, extensions, create):
    def enumerate_extensions(layer, count, items):
        count[0] = len(extensions)
        for item, name in zip(items or (), extensions, strict=False):
            item.extensionName = name.encode()
        return 0

    loader = SimpleNamespace(
        vkEnumerateInstanceExtensionProperties=enumerate_extensions,
        vkCreateInstance=create,
        vkGetInstanceProcAddr=None,
    )
    monkeypatch.setattr(vk, "lib", loader)


@pytest.mark.parametrize("offered", [[], [ENUMERATION]])
def test_the_portability_flag_is_set_only_where_the_loader_has_it(monkeypatch, offered):
    asked = []

    def create(info, allocator, handle):
        asked.append((info.flags, enabled_extensions(info)))
        return 0

    described_loader(monkeypatch, ["VK_KHR_surface", *offered], create)
    api.instance.__wrapped__()
    assert asked == [(len(offered), set(offered))]


def test_a_loader_without_drivers_says_what_to_install(monkeypatch):
    described_loader(monkeypatch, [], lambda *_: vk.VK_ERROR_INCOMPATIBLE_DRIVER)
    with pytest.raises(vc.DeviceError, match="mesa-vulkan-drivers"):
        api.instance.__wrapped__()


@pytest.mark.parametrize(
    ("device", "expected"), [(APPLE, {"VK_KHR_portability_subset"}), (SOFTWARE, set())]
)
def test_a_portability_device_is_opened_with_its_extension(monkeypatch, device, expected):
    asked = []

    def create(physical, info, allocator, handle):
        asked.append((enabled_extensions(info), info.pQueueCreateInfos[0].queueFamilyIndex))
        return 0

    monkeypatch.setattr(logical_device, "instance", lambda: SimpleNamespace(vkCreateDevice=create))
    logical_device.open_device(SimpleNamespace(handle=None, compute_family=2), device.features)
    assert asked == [(expected, 2)]


def test_every_vulkan_name_that_we_use_exists():
    """Some are reached only on hardware that the tests may not have."""
    source = "".join(p.read_text() for p in Path(api.__file__).parent.rglob("*.py"))
    names = set(re.findall(r"\bvk\.(\w+)", source))
    structures = set(re.findall(r'query\(\s*"\w+",\s*"(\w+)"', source))
    for structure, flag in (pair for need in REQUIREMENTS.values() for pair in need.flags):
        assert getattr(api.device_structure(structure, **{flag: 1}), flag) == 1
    names |= {f"VkPhysicalDevice{name}" for name in structures}
    assert len(names) > 50 and not [name for name in names if not hasattr(vk, name)]
    for function in set(re.findall(r'[."](vk[A-Z]\w+)["(,]', source)):
        ffi.typeof(f"PFN_{function}")
