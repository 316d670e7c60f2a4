"""Open devices, and the choice of the default one."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from ._kernels.shader import transfer_shader
from ._lru import LruCache
from ._runtime.info import DeviceInfo, up_to_tier
from ._runtime.interface import Download, Runtime, size_class
from ._runtime.selection import choose_device, choose_runtime

_open_devices: dict[tuple[int, str], Device] = {}
_opening = threading.RLock()
_entered: ContextVar[tuple[Device, ...]] = ContextVar("vkcompute_devices", default=())
_default: Device | None = None


def devices() -> list[DeviceInfo]:
    """The Vulkan devices that vkcompute can use."""
    from ._runtime.discovery import physical_devices

    return list(physical_devices())


def default_device() -> Device:
    """The device of the innermost `with device:` block, or else the machine's best one."""
    global _default
    if entered := _entered.get():
        return entered[-1]
    if _default is None or _default._runtime.failure is not None:
        _default = Device()
    return _default


def as_device(device: DeviceLike | None) -> Device:
    if device is None:
        return default_device()
    return device if isinstance(device, Device) else Device(device)


class Memory:
    """A device's memory, in bytes."""

    def __init__(self, runtime: Runtime[Any]) -> None:
        self._runtime = runtime

    @property
    def used(self) -> int:
        """What live tensors occupy."""
        return self._runtime.used_bytes

    @property
    def reserved(self) -> int:
        """What has been taken from the driver for tensors: `used`, and the pool."""
        return self._runtime.reserved_bytes

    def release(self) -> None:
        """Return pooled memory to the driver."""
        self._runtime.release_pool()

    def __repr__(self) -> str:
        return f"Memory(used={self.used}, reserved={self.reserved})"


class Storage:
    """The buffer that a tensor shares with its views. It returns to the pool with the last."""

    __slots__ = ("buffer", "device")

    def __init__(self, device: Device, buffer: Any) -> None:
        self.device = device
        self.buffer = buffer

    def __del__(self) -> None:
        self.device._runtime.free(self.buffer)


class Device:
    """An open device. There is one object for each device and runtime.

    `which` is an index, part of a name or a `DeviceInfo`; `runtime` is `"kompute"` or `"direct"`.
    `with device:` makes it the default inside the block, and does not close it.
    """

    _info: DeviceInfo
    _runtime: Runtime[Any]
    _plans: WeakKeyDictionary[Any, LruCache[Any, Any]]
    _fault: Storage | None
    _fault_is_possible: bool

    def __new__(
        cls, which: int | str | DeviceInfo | None = None, *, runtime: str | None = None
    ) -> Device:
        if not isinstance(which, int | np.integer | str | DeviceInfo | None):
            raise TypeError(f"a device is given by index, name or DeviceInfo: got {which!r}")
        info = choose_device(devices(), which.index if isinstance(which, DeviceInfo) else which)
        key = (info.index, choose_runtime(info, runtime)[0])
        with _opening:
            device = _open_devices.get(key)
            if device is None or device._runtime.failure is not None:
                if device is not None:
                    device.close()
                device = super().__new__(cls)
                device._open(info, key[1])
                _open_devices[key] = device
            return device

    def _open(self, info: DeviceInfo, runtime: str) -> None:
        from ._runtime.direct.runtime import DirectRuntime
        from ._runtime.discovery import physical_devices
        from ._runtime.kompute import KomputeRuntime

        physical = physical_devices()[info]
        allowed = up_to_tier(info, os.environ.get("VKCOMPUTE_TIER") or "matrix")
        if runtime == "kompute":
            self._runtime = KomputeRuntime(physical, allowed, transfer_shader())
        else:
            self._runtime = DirectRuntime(physical, allowed)
        self._info = info
        self._plans = WeakKeyDictionary()
        self._fault = None
        self._fault_is_possible = False

    @property
    def info(self) -> DeviceInfo:
        return self._info

    @property
    def runtime(self) -> str:
        return self._runtime.name

    @property
    def memory(self) -> Memory:
        return Memory(self._runtime)

    def synchronize(self) -> None:
        """Wait for all queued work."""
        self._download([])
        self._runtime.synchronize()

    def close(self) -> None:
        """Free everything on the device. Its tensors can no longer be used."""
        with _opening:
            key = (self._info.index, self.runtime)
            if _open_devices.get(key) is self:
                del _open_devices[key]
                self._runtime.close()
                self._plans.clear()
                self._fault = None

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        return f"<Device {self._info.index}: {self._info.name}, {self.runtime} runtime>"

    def _allocate(self, size: int) -> Storage:
        return Storage(self, self._runtime.allocate(size_class(size)))

    def _upload(self, array: np.ndarray[Any, Any]) -> Storage:
        """`array` is contiguous and in the machine's byte order."""
        storage = self._allocate(array.nbytes)
        self._runtime.upload(storage.buffer, array.reshape(-1).view(np.uint8))
        return storage

    def _fault_word(self) -> Storage:
        """The word that a shader sets when it meets an index out of range."""
        with _opening:
            if self._fault is None:
                self._fault = self._upload(np.zeros(1, np.uint32))
            return self._fault

    def _download(self, requests: Sequence[Download]) -> None:
        if not self._fault_is_possible:
            self._runtime.download(requests)
            return
        self._fault_is_possible = False
        fault, word = self._fault_word().buffer, np.zeros(4, np.uint8)
        self._runtime.download([*requests, Download(fault, 0, word)])
        if word.any():
            self._runtime.upload(fault, np.zeros(4, np.uint8))
            raise IndexError("an index on the device was out of range, in work since the last read")


DeviceLike = Device | DeviceInfo | int | str


@atexit.register
def _close_all() -> None:
    for device in list(_open_devices.values()):
        device.close()
