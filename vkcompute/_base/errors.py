"""The library's exceptions, and the verdict that stands in for one."""

import inspect
import warnings
from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    """A verdict of `validate`. It is true, or else false with the broken rule as its `reason`."""

    reason: str = ""

    def __bool__(self) -> bool:
        return not self.reason


class ValidationError(ValueError):
    """The arguments break one of an operator's documented rules."""


class DeviceError(RuntimeError):
    """There is no usable device, or the device cannot do what was asked."""


class DeviceLostError(DeviceError):
    """The driver lost the device. Its tensors are gone; open a new `Device`."""


class OutOfMemoryError(MemoryError):
    """The device has no room for an allocation. The device and its tensors stay usable."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning that points at the line which called the library."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("vkcompute."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
