"""The runtime's checks, and the renewal of Kompute's manager.

A manager keeps a record of every tensor, algorithm and sequence that it has made, and Python cannot
clear them. So a long run over changing work moves its tensors to a new manager now and then.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..._base.errors import DeviceError, OutOfMemoryError
from ..._base.integers import next_power_of_two
from ..discovery import PhysicalDevice
from ..info import DeviceInfo
from ..interface import Buffer, Bytes, Dispatch, Download, Runtime, Shader
from .manager import STAGING_ALLOCATIONS, Manager

_FEATURES = frozenset({"subgroups", "float_controls"})  # they need nothing but an extension
_SMALL_BYTES = 1 << 18
_BYTES_PER_RECORD = 256
_SPARE_RECORDS = 65536
# Moving a buffer makes about four objects. This keeps those a small part of all.
_SPARE_RECORDS_PER_BUFFER = 64
_BYTES_FOR_A_MANAGER = 512 << 20  # a second Vulkan device, and its staging tensors


class KomputeRuntime(Runtime[Buffer]):
    name = "kompute"

    def __init__(self, physical: PhysicalDevice, info: DeviceInfo, transfer: Shader) -> None:
        super().__init__(replace(info, features=info.features & _FEATURES))
        if "portability_subset" in info.features:  # `kp` would abort the process
            raise DeviceError(
                f"Kompute cannot set the portability flag that {info.name} needs: "
                'use runtime="direct"'
            )
        self._physical = physical
        self._open_manager = partial(Manager, physical, self.info, transfer, self._long_work)
        self._manager = self._open_manager()
        self._next_review = _SPARE_RECORDS

    def check_size(self, size: int) -> None:
        super().check_size(size)
        if size > (limit := self.info.limits.binding_bytes):
            raise DeviceError(
                f"a tensor of {size:,} bytes exceeds maxStorageBufferRange ({limit:,}) of "
                f'{self.info.name}, and Kompute binds tensors whole: use runtime="direct"'
            )

    def allocate(self, size: int) -> Buffer:
        """Each buffer needs pipelines of its own, so small ones come in few sizes, and recur."""
        return super().allocate(next_power_of_two(size) if size < _SMALL_BYTES else size)

    def _create_buffer(self, size: int) -> Buffer:
        limit = self._physical.properties.limits.maxMemoryAllocationCount
        if len(self._buffers) + STAGING_ALLOCATIONS >= limit:
            raise OutOfMemoryError(
                "Kompute makes an allocation for each tensor, and maxMemoryAllocationCount is "
                f'{limit:,} on {self.info.name}: use runtime="direct"'
            )
        buffer = Buffer(size)
        self._manager.create(buffer)
        return buffer

    def _destroy_buffers(self, buffers: Sequence[Buffer]) -> None:
        self._manager.destroy(buffers)

    def prepare(
        self, dispatches: Sequence[Dispatch], fixed: int = 0
    ) -> Callable[[Sequence[Buffer]], None]:
        if any(binding.offset for dispatch in dispatches for binding in dispatch.bindings):
            raise DeviceError(
                "Kompute binds tensors whole, so it cannot reach past maxStorageBufferRange "
                f'({self.info.limits.binding_bytes:,}) or element 2**31: use runtime="direct"'
            )

        def run(buffers: Sequence[Buffer]) -> None:
            with self.lock:
                queue = self._usable_manager().queue
                for dispatch in dispatches:
                    if self._timings is None:
                        queue(dispatch, buffers)
                    else:
                        self._time_on_host(dispatch, partial(queue, dispatch, buffers))

        return run

    def upload(self, buffer: Buffer, data: Bytes) -> None:
        with self.lock:
            self._with_room(partial(self._usable_manager().upload, buffer, data))

    def download(self, requests: Sequence[Download]) -> None:
        with self.lock:
            manager = self._usable_manager()
            for request in requests:
                self._with_room(partial(manager.download, request))

    def synchronize(self) -> None:
        with self.lock:
            self.check_usable()
            self._manager.submit()

    def _destroy_device(self) -> None:
        self._manager.close()

    def _usable_manager(self) -> Manager:
        self.check_usable()
        if self._manager.objects_made >= self._next_review:
            self._next_review = self._manager.objects_made + _SPARE_RECORDS // 16
            if self._is_worth_renewing():
                with suppress(OutOfMemoryError):  # until the next review
                    self._renew_manager()
        return self._manager

    def _is_worth_renewing(self) -> bool:
        """Whether the records outweigh the tensors, which would have to be moved."""
        live_buffers = len(self._buffers) - sum(map(len, self._pool.copy().values()))
        spare = _SPARE_RECORDS + _SPARE_RECORDS_PER_BUFFER * live_buffers
        return (self._manager.objects_made - spare) * _BYTES_PER_RECORD >= self.used_bytes

    def _renew_manager(self) -> None:
        """The old manager stays whole until the new one has everything, so a failure loses none."""
        self.release_pool()
        self._manager.check_budget(self._buffer_bytes + _BYTES_FOR_A_MANAGER)
        spare = self._open_manager()
        try:
            self._manager.copy_buffers_to(spare)
            self._manager, spare, self._next_review = spare, self._manager, _SPARE_RECORDS
        finally:
            spare.close()
