"""The dispatches that some work would queue on a device that is only described."""

from collections.abc import Callable, Sequence

from vkcompute._base.lru import MemoryCache
from vkcompute._device.device import Device
from vkcompute._device.faults import Faults
from vkcompute._runtime.info import DeviceInfo
from vkcompute._runtime.interface import Buffer, Bytes, Dispatch, Download, Runtime


class _Collector(Runtime[Buffer]):
    """It has no memory and runs nothing, so all that is read from it is zeros."""

    name = "direct"

    def __init__(self, info: DeviceInfo) -> None:
        super().__init__(info)
        self.dispatches: list[Dispatch] = []

    def prepare(
        self, dispatches: Sequence[Dispatch], fixed: int = 0
    ) -> Callable[[Sequence[Buffer]], None]:
        return lambda buffers: self.dispatches.extend(dispatches)

    def download(self, requests: Sequence[Download]) -> None:
        for request in requests:
            request.destination[...] = 0

    def _create_buffer(self, size: int) -> Buffer:
        return Buffer(size)

    def _destroy_buffers(self, buffers: Sequence[Buffer]) -> None: ...

    def upload(self, buffer: Buffer, data: Bytes) -> None: ...

    def synchronize(self) -> None: ...

    def _destroy_device(self) -> None: ...


def dispatches_of(work: Callable[[], object], info: DeviceInfo) -> list[Dispatch]:
    """`work` makes its tensors on the default device."""
    device, collector = object.__new__(Device), _Collector(info)
    device._info, device._runtime = info, collector
    device._plans, device._faults = MemoryCache(256), Faults(collector)
    with device:
        work()
    return collector.dispatches
