"""The direct runtime: every feature enabled, and nothing waits until a result is read."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from ..._base.lru import LruCache
from ..api import ffi
from ..discovery import PhysicalDevice
from ..info import DeviceInfo
from ..interface import Bytes, Dispatch, Download, Runtime, Timing
from .commands import BoundDispatch, CommandBuffer, Hazards
from .crew import Crew
from .disk_cache import DiskCache, cache_folder
from .logical_device import open_device
from .memory import Allocator, DirectBuffer
from .ownership import Owner
from .pipelines import Pipelines
from .queue import Queue
from .staging import Staging
from .timestamps import Timestamps

# From this many dispatches on, replaying costs the host less than recording again.
_REPLAY_FROM = 2
_REPLAY_STRETCHES_FROM = 3
_RECORDINGS_PER_BATCH = 8

_Run = Callable[[Sequence[DirectBuffer]], None]


def _run_each(runs: Sequence[Any], buffers: Sequence[DirectBuffer]) -> None:
    for run in runs:
        run(buffers)


class DirectRuntime(Runtime[DirectBuffer]):
    name = "direct"

    def __init__(self, physical: PhysicalDevice, info: DeviceInfo) -> None:
        super().__init__(info)
        assert physical.compute_family is not None
        self._owner = owner = Owner()
        self._hazards = Hazards()
        folder = cache_folder()
        identity = physical.driver_identity + repr(sorted(info.features)).encode()
        with ExitStack() as opened:
            self._api = api = open_device(physical, info.features)
            opened.callback(api.vkDestroyDevice, api.handle, ffi.NULL)
            opened.callback(api.destroy_orphans)
            self._allocator = Allocator(api, physical, info.limits.binding_bytes)
            opened.callback(self._allocator.close)
            crew = Crew()
            opened.callback(crew.close)
            disk = DiskCache(folder, identity) if folder else None
            self._pipelines = Pipelines(api, info, owner, disk, crew)
            opened.callback(self._pipelines.close)
            self._queue = Queue(
                api,
                physical.compute_family,
                owner,
                self._allocator.binding_bytes,
                self._long_work,
                polls=info.kind != "software",  # which needs the core itself
            )
            opened.callback(self._queue.close)
            self._staging = Staging(api, physical, self._queue, crew)
            opened.callback(self._staging.close)
            opened.callback(crew.close)  # first, as a job may still be using the others
            self._opened = opened.pop_all()
        api.on_lost = self.fail
        valid_bits = physical.queue_families[physical.compute_family].timestampValidBits
        self.clock = "device" if valid_bits else "host"
        self._counter = (valid_bits, physical.properties.limits.timestampPeriod)
        self._timestamps: Timestamps | None = None

    @property
    def reserved_bytes(self) -> int:
        return sum(block.size for block in self._allocator.blocks)

    def _create_buffer(self, size: int) -> DirectBuffer:
        return self._allocator.allocate(size)

    def _destroy_buffers(self, buffers: Sequence[DirectBuffer]) -> None:
        self._allocator.free(buffers)
        self._owner.collect()

    def prepare(self, dispatches: Sequence[Dispatch], fixed: int = 0) -> _Run:
        bound = self._bind(dispatches)
        return self._replaying(bound, slice(fixed, None), self._recording_now(bound))

    def prepare_resizable(
        self, dispatches: Sequence[Dispatch], fixed: int, varying: Sequence[bool]
    ) -> Callable[[Sequence[Dispatch]], _Run]:
        """A new size records only what varies: a decoder's other stretches are replayed."""
        outline = self._bind(dispatches)
        changed = list(itertools.compress(range(len(outline)), varying))
        stretches: list[slice | _Run] = []
        recorded = start = 0
        for varies, group in itertools.groupby(varying):
            stop = start + len(list(group))
            if not varies and stop - start >= _REPLAY_STRETCHES_FROM:
                same = outline[start:stop]
                slots = {slot for d in same for slot in d.slots if not 0 <= slot < fixed}
                replay = self._replaying(same, sorted(slots), self._recording_now(same))
                stretches += (slice(recorded, start), replay)
                recorded = stop
            start = stop

        def resize(dispatches: Sequence[Dispatch]) -> _Run:
            bound = outline.copy()
            for position in changed:
                bound[position] = outline[position].resized(dispatches[position])
            run = last = self._recording_now(bound[recorded:])
            if stretches:
                runs = [self._recording_now(bound[x]) if type(x) is slice else x for x in stretches]
                run = partial(_run_each, [*runs, last])
            return self._replaying(bound, slice(fixed, None), run)

        return resize

    def _bind(self, dispatches: Sequence[Dispatch]) -> list[BoundDispatch]:
        with self.lock:
            self.check_usable()
            return list(map(BoundDispatch.of, dispatches, self._pipelines.get(dispatches)))

    def _recording_now(self, bound: Sequence[BoundDispatch]) -> _Run:
        queue, hazards, lock = self._queue, self._hazards, self.lock

        def run(buffers: Sequence[DirectBuffer]) -> None:
            with lock:
                if self.failure is not None or self._timings is not None:
                    self._record_timed(bound, buffers)
                    return
                for dispatch in bound:
                    commands = queue.open or queue.commands()
                    commands.dispatch(dispatch, buffers, hazards)
                    if (
                        commands.dispatches >= queue.batch_dispatches
                        or commands.work >= queue.batch_work
                    ):
                        queue.submit_if_full()

        return run

    def _replaying(
        self, bound: Sequence[BoundDispatch], slots: slice | list[int], first_time: _Run
    ) -> _Run:
        """`slots` hold the buffers that may change. A recording pays only if they come again."""
        if len(bound) < _REPLAY_FROM:
            return first_time
        queue, hazards, lock = self._queue, self._hazards, self.lock
        recordings: LruCache[tuple[int, ...], list[CommandBuffer]] = LruCache(_RECORDINGS_PER_BATCH)

        def run(buffers: Sequence[DirectBuffer]) -> None:
            used = buffers[slots] if isinstance(slots, slice) else map(buffers.__getitem__, slots)
            key = tuple([buffer.serial for buffer in used])
            with lock:
                if self.failure is not None or self._timings is not None:
                    self._record_timed(bound, buffers)
                    return
                parts = recordings.find(key)
                if parts is None:
                    recordings.remember(key, [])
                    first_time(buffers)
                    return
                for part in parts or recordings.remember(key, self._record(bound, buffers)):
                    queue.commands().replay(part, hazards)
                    queue.submit_if_full()

        return run

    def _record(
        self, dispatches: Sequence[BoundDispatch], buffers: Sequence[DirectBuffer]
    ) -> list[CommandBuffer]:
        # Recording overwrites the buffers' notes of their last uses, so settle those first.
        self._queue.commands().barrier(self._hazards)
        parts: list[CommandBuffer] = []
        hazards = Hazards()
        for dispatch in dispatches:
            if not parts or (parts[-1].work and parts[-1].work + dispatch.work > self._long_work):
                parts.append(self._queue.new_command_buffer(is_recording=True))
                parts[-1].begin()
            parts[-1].dispatch(dispatch, buffers, hazards)
        for part in parts:
            part.end()
        return parts

    def _start_clock(self) -> None:
        if self.clock == "device":
            self._timestamps = Timestamps(self._api, self._queue, self._owner, *self._counter)

    def _stop_clock(self) -> list[Timing]:
        timestamps, self._timestamps = self._timestamps, None
        return timestamps.read() if timestamps and self.failure is None else []

    def _record_timed(
        self, dispatches: Sequence[BoundDispatch], buffers: Sequence[DirectBuffer]
    ) -> None:
        self.check_usable()
        for bound in dispatches:
            if self._timestamps is None:
                self._time_on_host(bound.dispatch, partial(self._record_one, bound, buffers))
            else:
                self._timestamps.dispatch(bound, buffers, self._hazards)
                self._queue.submit_if_full()

    def _record_one(self, bound: BoundDispatch, buffers: Sequence[DirectBuffer]) -> None:
        self._queue.commands().dispatch(bound, buffers, self._hazards)

    def upload(self, buffer: DirectBuffer, data: Bytes) -> None:
        with self.lock:
            self.check_usable()
            self._staging.upload(buffer, data)
            self._queue.submit_if_full()

    def download(self, requests: Sequence[Download]) -> None:
        with self.lock:
            self.check_usable()
            self._staging.download(requests)

    def synchronize(self) -> None:
        with self.lock:
            self.check_usable()
            self._queue.wait(self._queue.next_number)

    def _destroy_device(self) -> None:
        # On a lost device this fails, and everything may be destroyed all the same.
        self._api.vkDeviceWaitIdle(self._api.handle)
        self._opened.close()
