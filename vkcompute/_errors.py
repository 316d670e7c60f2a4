"""The library's exceptions."""


class ValidationError(ValueError):
    """The arguments break one of an operator's documented rules."""


class DeviceError(RuntimeError):
    """There is no usable device, or the device cannot do what was asked."""


class DeviceLostError(DeviceError):
    """The driver lost the device. Its tensors are gone; open a new `Device`."""


class OutOfMemoryError(MemoryError):
    """The device has no room for an allocation. The device and its tensors stay usable."""
