"""The runtime's checks, and the renewal of Kompute's manager.

A manager keeps a record of every tensor, algorithm and sequence that it has made, and Python cannot
clear them. So a long run over changing work moves its tensors to a new manager now and then.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ..._base.errors import DeviceError, OutOfMemoryError
from ..._base.integers import next_power_of_two
from ..discovery import PhysicalDevice
from ..info import DeviceInfo
from ..interface import Buffer, Bytes, Dispatch, Download, Runtime, Shader
from .batch import Job
from .queue import Queue
from .tensors import SMALL_BYTES, spare_size

_FEATURES = frozenset({"subgroups", "float_controls"})  # they need nothing but an extension
_BYTES_PER_RECORD = 256
_SPARE_RECORDS = 65536
# Moving a buffer makes about four objects. This keeps those a small part of all.
_SPARE_RECORDS_PER_BUFFER = 64
_BYTES_FOR_A_MANAGER = 512 << 20  # a second Vulkan device, and its staging tensors


class KomputeRuntime(Runtime[Buffer]):
    name = "kompute"

    def __init__(self, physical: PhysicalDevice, info: DeviceInfo, transfer: Shader) -> None:
        if "portability_subset" in info.features:  # `kp` would abort the process
            raise DeviceError(
                f"Kompute cannot set the portability flag that {info.name} needs: "
                'use runtime="direct"'
            )
        own_heap = physical.memory.memoryHeaps[physical.main_heap].size  # `kp` uses no other
        super().__init__(replace(info, features=info.features & _FEATURES, memory_bytes=own_heap))
        self._open_queue = partial(Queue, self, physical, transfer, self._long_work, self._pooled)
        self._queue = self._open_queue()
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
        buffer = super().allocate(next_power_of_two(size) if size < SMALL_BYTES else size)
        self._queue.blank.add(buffer)
        return buffer

    def scratch_kind(self, size: int) -> int:
        """A value is copied as a whole buffer, so it must not be put in a much larger one."""
        return spare_size(size)

    def _pooled(self, size: int) -> Sequence[Buffer]:
        return self._pool.get(size, ())

    def _create_buffer(self, size: int) -> Buffer:
        buffer = Buffer(size)
        self._queue.manager.tensors.create(buffer)
        return buffer

    def _destroy_buffers(self, buffers: Sequence[Buffer]) -> None:
        self._queue.destroy(buffers)

    def prepare(
        self, dispatches: Sequence[Dispatch], fixed: int = 0
    ) -> Callable[[Sequence[Buffer]], None]:
        if any(binding.offset for dispatch in dispatches for binding in dispatch.bindings):
            raise DeviceError(
                "Kompute binds tensors whole, so it cannot reach past maxStorageBufferRange "
                f'({self.info.limits.binding_bytes:,}) or element 2**31: use runtime="direct"'
            )
        job, is_accepted = Job(dispatches), False

        def run(buffers: Sequence[Buffer]) -> None:
            nonlocal is_accepted
            with self.lock:
                queue = self._usable_queue()
                if not is_accepted:  # a refused shader must fail its own call, and not a batch
                    for dispatch in dispatches:
                        if not queue.manager.accepted.find(dispatch.shader):
                            queue.compile(dispatch, buffers)
                    is_accepted = True
                if self._timings is not None:
                    for dispatch in dispatches:
                        queue.compile(dispatch, buffers)  # before the clock starts
                        add = partial(queue.add, Job([dispatch]), tuple(buffers))
                        self._time_on_host(dispatch, add)
                elif dispatches:
                    queue.add(job, tuple(buffers))

        return run

    def upload(self, buffer: Buffer, data: Bytes) -> None:
        with self.lock:
            self._with_room(partial(self._usable_queue().upload, buffer, data))

    def download(self, requests: Sequence[Download]) -> None:
        with self.lock:
            self._with_room(partial(self._usable_queue().download, requests))

    def synchronize(self) -> None:
        with self.lock:
            self.check_usable()
            self._queue.submit()

    def _destroy_device(self) -> None:
        self._queue.close()

    def _usable_queue(self) -> Queue:
        self.check_usable()
        if (made := self._queue.manager.objects_made) >= self._next_review:
            self._next_review = made + _SPARE_RECORDS // 16
            if self._is_worth_renewing():
                with suppress(OutOfMemoryError):  # until the next review
                    self._renew_manager()
        return self._queue

    def _is_worth_renewing(self) -> bool:
        """Whether the records outweigh the tensors, which would have to be moved."""
        live_buffers = len(self._buffers) - sum(map(len, self._pool.copy().values()))
        spare = _SPARE_RECORDS + _SPARE_RECORDS_PER_BUFFER * live_buffers
        return (self._queue.manager.objects_made - spare) * _BYTES_PER_RECORD >= self.used_bytes

    def _renew_manager(self) -> None:
        """The old manager stays whole until the new one has everything, so a failure loses none."""
        self.release_pool()
        self._queue.manager.tensors.check_budget(self._buffer_bytes + _BYTES_FOR_A_MANAGER)
        other = self._open_queue()
        try:
            for buffer in self._buffers.intersection(self._queue.manager.tensors.handles):
                contents = np.empty(buffer.size, np.uint8)
                self._queue.download([Download(buffer, 0, contents)])
                other.manager.tensors.create(buffer)
                other.upload(buffer, contents)
            other.submit()
            self._queue, other, self._next_review = other, self._queue, _SPARE_RECORDS
        finally:
            other.close()
