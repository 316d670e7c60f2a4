"""Open devices, and the choice of the default one."""

from __future__ import annotations

import atexit
import functools
import os
import threading
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn, Self

import numpy as np

from .._base.callers import called_function
from .._base.errors import DeviceError
from .._base.lru import MemoryCache
from .._hooks.shader import transfer_shader
from .._runtime.info import DeviceInfo, up_to_tier
from .._runtime.interface import Buffer, Download, Finalized, Runtime, size_class
from .._runtime.selection import choose_device, choose_runtime, is_fallback
from .faults import Faults, Suspicion
from .transfers import Transfer

_CACHED_PLANS = 2048  # of all library functions together

_open_devices: dict[tuple[int, str], Device] = {}
_opening = threading.RLock()
_entered: ContextVar[tuple[Device, ...]] = ContextVar("vkcompute_devices", default=())
_default: Device | None = None
_driver_process: int | None = None
"""The process that loaded the drivers. Their threads and handles do not survive a fork."""
_is_exiting = False
_EXITING = (
    "Python is exiting, and vkcompute has closed its devices. An `atexit` handler that needs them "
    "must be registered after vkcompute is imported"
)
_FORKED = (
    "Vulkan was started before this process was forked, and cannot be used in it. Start processes "
    'with the `spawn` method: multiprocessing.get_context("spawn")'
)
CAPTURED_TENSOR = (
    "a sketch or workload that has captured a tensor cannot be pickled or deep-copied: make that "
    "tensor one of its inputs"
)


def devices() -> list[DeviceInfo]:
    """The Vulkan devices that vkcompute can use."""
    global _driver_process
    with _opening:
        from .._runtime.discovery import physical_devices

        _driver_process = _driver_process or os.getpid()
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
        """Return pooled memory to the driver, with the tables that cached plans hold."""
        self._runtime.release_all()

    def __repr__(self) -> str:
        return f"Memory(used={self.used}, reserved={self.reserved})"


class Storage(Finalized):
    """The buffer that a tensor shares with its views. It returns to the pool with the last."""

    __slots__ = ("__weakref__", "buffer", "device", "suspicions")

    def __init__(self, device: Device, buffer: Any) -> None:
        self.device = device
        self.buffer = buffer
        self.suspicions: Collection[Suspicion] = ()
        self.__del__ = buffer.release

    def __reduce__(self) -> NoReturn:
        """A copy would put a buffer that does not exist into the pool. Tensors never get here."""
        raise TypeError(CAPTURED_TENSOR)


class Device:
    """An open device. There is one object for each device and runtime.

    `which` is an index, part of a name or a `DeviceInfo`; `runtime` is `"kompute"` or `"direct"`.
    `with device:` makes it the default inside the block, and does not close it.
    """

    _info: DeviceInfo
    _runtime: Runtime[Any]
    _plans: MemoryCache[Any, Any]
    _faults: Faults
    _transfers: list[Transfer] | None = None
    """While it is profiled."""

    def __new__(
        cls, which: int | str | DeviceInfo | None = None, *, runtime: str | None = None
    ) -> Device:
        if not isinstance(which, int | np.integer | str | DeviceInfo | None):
            raise TypeError(f"a device is given by index, name or DeviceInfo: got {which!r}")
        info = choose_device(devices(), which.index if isinstance(which, DeviceInfo) else which)
        key = (info.index, choose_runtime(info, runtime)[0])
        if is_forked():
            raise DeviceError(_FORKED)
        with _opening:
            if _is_exiting:
                raise _exiting_error()
            if is_fallback(info, which):
                _announce_fallback(info.name)
            device = _open_devices.get(key)
            if device is None or device._runtime.failure is not None:
                if device is not None:
                    device.close()
                device = super().__new__(cls)
                device._open(info, key[1])
                _open_devices[key] = device
            return device

    def _open(self, info: DeviceInfo, runtime: str) -> None:
        from .._runtime.direct.runtime import DirectRuntime
        from .._runtime.discovery import physical_devices
        from .._runtime.kompute.runtime import KomputeRuntime

        physical = physical_devices()[info]
        physical.identity.check_trusted()
        allowed = up_to_tier(info, os.environ.get("VKCOMPUTE_TIER") or "matrix")
        if runtime == "kompute":
            self._runtime = KomputeRuntime(physical, allowed, transfer_shader())
        else:
            self._runtime = DirectRuntime(physical, allowed)
        self._info = info
        self._plans = MemoryCache(_CACHED_PLANS)
        self._faults = Faults(self._runtime)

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
        self._faults.download([], [])
        self._runtime.synchronize()

    def close(self) -> None:
        """Free everything on the device. Its tensors can no longer be used."""
        with _opening:
            key = (self._info.index, self.runtime)
            if _open_devices.get(key) is self:
                del _open_devices[key]
                self._runtime.close()
                self._plans.clear()

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_device, (self._info.index, self.runtime)

    def __repr__(self) -> str:
        return f"<Device {self._info.index}: {self._info.name}, {self.runtime} runtime>"

    def _allocate(self, size: int) -> Storage:
        runtime = self._runtime
        return Storage(self, runtime.allocate(size_class(size, runtime.info.limits)))

    def _upload(self, array: np.ndarray[Any, Any]) -> Storage:
        """`array` is contiguous and in the machine's byte order."""
        storage = self._allocate(array.nbytes)
        self._runtime.upload(storage.buffer, array.reshape(-1).view(np.uint8))
        if self._transfers is not None:
            self._transfers.append(Transfer("upload", array.nbytes, called_function()))
        return storage

    def _download(self, requests: Sequence[Download], sources: Sequence[Storage]) -> None:
        self._faults.download(requests, sources)
        if self._transfers is not None:
            size = sum(request.destination.nbytes for request in requests)
            self._transfers.append(Transfer("download", size, called_function()))


DeviceLike = Device | DeviceInfo | int | str


class _ForkedDevice(Device):
    """What a forked child unpickles onto. It raises when it is used, and no sooner.

    An error while unpickling would kill a pool's worker, and the pool would wait for ever.
    """

    def __getattr__(self, name: str) -> NoReturn:
        raise DeviceError(_FORKED)

    def __repr__(self) -> str:
        return "<Device, unusable after a fork>"

    def _upload(self, array: np.ndarray[Any, Any]) -> Storage:
        buffer = Buffer(array.nbytes)
        buffer.release = lambda: None
        return Storage(self, buffer)


def check_same_device(
    first: Device, second: Device, advice: str = "move one with `to_device`"
) -> None:
    if first is not second:
        for device in (first, second):
            device._runtime.check_usable()
        raise ValueError(f"tensors are on two devices, {first} and {second}: {advice}")


def is_forked() -> bool:
    return _driver_process not in (None, os.getpid())


def stand_in_if_forked() -> Device | None:
    return object.__new__(_ForkedDevice) if is_forked() else None


def restore_device(index: int, runtime: str) -> Device:
    """Pickles name this function, so it must keep its name and place."""
    return stand_in_if_forked() or Device(index, runtime=runtime)


@functools.cache
def _announce_fallback(name: str) -> None:
    import logging

    logging.getLogger("vkcompute").warning(
        "vkcompute found no GPU and runs on %s, a slow software device. Install your GPU's Vulkan "
        "driver, or choose this device with VKCOMPUTE_DEVICE to hide this notice.",
        name,
    )


def _exiting_error() -> BaseException:
    """`SystemExit` ends a daemon thread quietly."""
    return (SystemExit if threading.current_thread().daemon else DeviceError)(_EXITING)


@atexit.register
def _close_at_exit() -> None:
    """Drivers crash if the process ends while they work."""
    global _is_exiting
    with _opening:
        _is_exiting = True
        for device in list(_open_devices.values()):
            device._runtime.fail(_exiting_error)
            device.close()


def _disown_all() -> None:
    """In a forked child: the parent's devices must be neither used nor destroyed."""
    global _opening
    _opening = threading.RLock()  # the thread that held a lock may be gone
    if _driver_process is None:
        return
    from .._runtime.forking import keep_forever, skip_driver_cleanup

    skip_driver_cleanup()
    while _open_devices:
        runtime = _open_devices.popitem()[1]._runtime
        runtime.lock._at_fork_reinit()  # type: ignore[attr-defined]
        runtime.fail(functools.partial(DeviceError, _FORKED))
        keep_forever(runtime)  # Kompute's objects call the driver when they go


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
