import pytest

import vkcompute as vc
from vkcompute._device import device as _device

from .fakes import Driver


@pytest.fixture
def private_devices(monkeypatch):
    """Devices that the test opens are its own, so it may close or break them."""
    monkeypatch.setattr(_device, "_open_devices", {})
    monkeypatch.setattr(_device, "_default", None)
    yield
    for device in list(_device._open_devices.values()):
        device.close()


@pytest.fixture
def fresh(private_devices):
    """A default device with empty caches, on the configuration's runtime."""
    return vc.default_device()


@pytest.fixture
def direct(private_devices):
    with vc.Device(runtime="direct") as device:
        yield device


@pytest.fixture
def kompute(private_devices):
    with vc.Device(runtime="kompute") as device:
        yield device


@pytest.fixture
def driver(direct):
    return Driver(direct._runtime._api)
