"""Importing `kp`, and having it open the right device."""

import logging
from functools import cache
from typing import Any

from ..._base.errors import DeviceError
from ..api import Functions, check, ffi, instance, listed, vk
from ..discovery import PhysicalDevice
from ..features import REQUIREMENTS
from ..info import DeviceInfo


def import_kompute() -> Any:
    # `import kp` calls `logging.basicConfig()`, which does nothing while there is a handler.
    guard = logging.NullHandler()
    logging.root.addHandler(guard)
    try:
        import kp
    except ImportError as error:
        raise DeviceError(
            "the Kompute runtime needs the `kp` package: install the `kompute` extra, "
            'or use runtime="direct"'
        ) from error
    finally:
        logging.root.removeHandler(guard)
    logger = logging.getLogger("kp")
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.WARNING)
    return kp


def open_manager(kp: Any, physical: PhysicalDevice, info: DeviceInfo) -> Any:
    """`kp` takes an index into its own list, which may lack devices or have another order."""
    identity, theirs = _identity(instance(), physical.handle), _listed_by_kompute()
    if identity not in theirs:
        raise DeviceError(
            f"Kompute cannot see {info.name}, as it does not ask the Vulkan loader for "
            'portability drivers: use runtime="direct"'
        )
    extensions = [name for f in info.features for name in REQUIREMENTS[f].extensions]
    manager = kp.Manager(theirs.index(identity), [physical.compute_family], extensions)
    if (opened := manager.get_device_properties()["device_name"]) != info.name:
        manager.destroy()
        raise DeviceError(f'Kompute opened {opened} in place of {info.name}: use runtime="direct"')
    return manager


@cache
def _listed_by_kompute() -> list[bytes]:
    """From an instance like its own: it tells only names, and aborts where it finds no driver."""
    application = vk.VkApplicationInfo(
        pApplicationName="Kompute", pEngineName="Kompute", apiVersion=vk.VK_MAKE_VERSION(1, 1, 0)
    )
    create_info = vk.VkInstanceCreateInfo(pApplicationInfo=application)
    handle = ffi.new("VkInstance*")
    result = vk.lib.vkCreateInstance(ffi.addressof(create_info), ffi.NULL, handle)
    if result == vk.VK_ERROR_INCOMPATIBLE_DRIVER:
        return []
    check(result, "vkCreateInstance")
    api = Functions(handle[0], vk.lib.vkGetInstanceProcAddr)
    try:
        devices = listed(api.vkEnumeratePhysicalDevices, api.handle, item="VkPhysicalDevice")
        return [_identity(api, device) for device in devices]
    except DeviceError:  # how some loaders say that no driver found its hardware
        return []
    finally:
        api.vkDestroyInstance(api.handle, ffi.NULL)


def _identity(api: Functions, device: Any) -> bytes:
    """Differs between two cards of one model, and between two drivers of one card."""
    ids = vk.VkPhysicalDeviceIDProperties()
    chain = vk.VkPhysicalDeviceProperties2(pNext=ids)
    api.vkGetPhysicalDeviceProperties2(device, ffi.addressof(chain))
    name: bytes = ffi.string(chain.properties.deviceName)
    return name + bytes(ids.deviceUUID) + bytes(ids.driverUUID)
