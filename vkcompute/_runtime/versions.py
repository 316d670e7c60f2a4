"""The numbers that tell one loader, driver or GPU from another in a bug report."""

from .api import ffi, vk
from .discovery import physical_devices
from .info import DeviceInfo


def loader_version() -> str:
    version = ffi.new("uint32_t*", vk.VK_MAKE_VERSION(1, 0, 0))
    if hasattr(vk.lib, "vkEnumerateInstanceVersion"):  # it came with 1.1
        vk.lib.vkEnumerateInstanceVersion(version)
    return _dotted(version[0])


def identifiers(info: DeviceInfo) -> dict[str, str]:
    found = physical_devices()[info].properties
    return {
        "vendor_and_device": f"{found.vendorID:04x}:{found.deviceID:04x}",
        "driver_version": f"{found.driverVersion:#010x}",  # each vendor packs it in its own way
        "Vulkan_version": _dotted(found.apiVersion),
    }


def _dotted(version: int) -> str:
    parts = (vk.VK_VERSION_MAJOR, vk.VK_VERSION_MINOR, vk.VK_VERSION_PATCH)
    return ".".join(str(part(version)) for part in parts)
