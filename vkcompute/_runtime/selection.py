"""Which device and which runtime a program gets."""

import os
from collections.abc import Sequence
from importlib.util import find_spec

from .._base.errors import DeviceError
from .info import DeviceInfo

RUNTIMES = ("kompute", "direct")
_PREFERENCE = ("discrete", "integrated", "virtual", "software")


def choose_device(devices: Sequence[DeviceInfo], which: int | str | None) -> DeviceInfo:
    """The best device among those with this index, or with this text in their name."""
    if which is None:
        which = os.environ.get("VKCOMPUTE_DEVICE", "")
    text = str(which)
    if not isinstance(which, str) or text in (str(device.index) for device in devices):
        matches = [device for device in devices if str(device.index) == text]
    else:
        # A lone digit is an index, though some device's name is likely to hold it.
        is_name = not (text.isdigit() and len(text) == 1)
        matches = [d for d in devices if is_name and text.casefold() in d.name.casefold()]
    if not matches:
        known = ", ".join(f"{device.index}: {device.name}" for device in devices)
        raise DeviceError(f"no Vulkan device matches {which!r}. The devices are {known}")
    return min(matches, key=lambda device: _PREFERENCE.index(device.kind))


def is_fallback(device: DeviceInfo, which: object) -> bool:
    """Whether this is a software device that nobody asked for."""
    return device.kind == "software" and which is None and not os.environ.get("VKCOMPUTE_DEVICE")


def choose_runtime(device: DeviceInfo, requested: str | None) -> tuple[str, str]:
    """The runtime's name, and the reason for it."""
    reason = "it was asked for"
    if requested is None:
        requested, reason = os.environ.get("VKCOMPUTE_RUNTIME") or None, "VKCOMPUTE_RUNTIME is set"
    if requested is not None:
        if requested not in RUNTIMES:
            raise ValueError(f"unknown runtime {requested!r}: choose from {', '.join(RUNTIMES)}")
        return requested, reason
    if find_spec("kp") is None:
        return "direct", "kp is not installed"
    if device.kind != "software" and "cooperative_matrix" in device.features:
        return "direct", "Kompute cannot enable this GPU's matrix units"
    if "portability_subset" in device.features:
        return "direct", "Kompute cannot set the portability flag that this device needs"
    if "host_heap" in device.features:
        return "direct", "Kompute can use only the small part of memory that is set aside for it"
    return "kompute", "kp is installed, and Kompute is the standard runtime"
