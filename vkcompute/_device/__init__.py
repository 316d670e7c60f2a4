"""Open devices: their memory, and their profile. Pickles name what is imported here."""

from .device import Device, default_device, devices, restore_device

__all__ = ["Device", "default_device", "devices", "restore_device"]
restore_device.__module__ = __name__
