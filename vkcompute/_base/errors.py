"""The library's exceptions, and the verdict that stands in for one."""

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
