"""The small interface behind which both runtimes stand.

Python raises `KeyboardInterrupt` after any call and at the end of any loop's turn. The runtimes
order their steps so that this may at worst leave an object unused, and never leaves a wrong state.
"""

from __future__ import annotations

import operator
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.errors import DeviceError, OutOfMemoryError
from .._base.integers import ceil_divide
from .._base.lru import MemoryCache
from .._base.sizes import larger
from .info import DeviceInfo, Limits
from .vendors import most_flops

Bytes = NDArray[np.uint8]

# The largest `minStorageBufferOffsetAlignment` that Vulkan allows. Buffer sizes are multiples of
# it too, so a vector load that starts inside a buffer ends inside it.
ALIGNMENT = 256
_SPARE_POOL_BYTES = 64 << 20
_MOST_CACHED_BYTES = 128 << 20  # in each cache
_FLOPS_PER_BYTE = 16  # a GPU does about this many in the time that it moves a byte
# The most `Dispatch.work` in a submission. On a slow GPU it is less, to stay clear of its watchdog.
_LONG_WORK = 8 << 30
_LONG_WORK_IN_SOFTWARE = 256 << 20


class Shader(Protocol):
    """A compute shader, specialized. Equal shaders share a pipeline."""

    @property
    def name(self) -> str: ...

    @property
    def constants(self) -> tuple[int, ...]:
        """The specialization constants' bits, by id."""

    @property
    def subgroup_size(self) -> int:
        """The subgroup width that it depends on, or 0."""

    @property
    def ignores_spare_groups(self) -> bool:
        """Whether it may be run with more groups than a dispatch asks for."""

    def spirv(self) -> bytes: ...

    def __hash__(self) -> int: ...


class Binding(NamedTuple):
    slot: int
    """The buffer's position in the list that a batch runs on."""
    writes: bool
    offset: int = 0
    """In bytes. The binding reaches from here to the buffer's end or the device's limit."""
    discards: bool = False
    """Whether a scratch buffer starts on another value here, so that what it held may be lost."""


class Dispatch(NamedTuple):
    shader: Shader
    bindings: tuple[Binding, ...]
    push_constants: bytes
    groups: tuple[int, int, int]
    traffic: int = 0
    """The bytes that it must read and write."""
    flops: int = 0
    label: str = ""
    """What it computes, for people."""
    guessed_flops: int = 0
    """Where `flops` is not known. It only sizes submissions."""
    spent_flops: int = 0
    """The float32 operations that would take as long, with padding and all."""

    @property
    def work(self) -> int:
        """Roughly how long it runs, as the bytes that could be moved in that time."""
        stated = self.traffic + (self.flops + self.guessed_flops) // _FLOPS_PER_BYTE
        return larger(stated, self.spent_flops // _FLOPS_PER_BYTE)


class Timing(NamedTuple):
    """In seconds, from any origin."""

    dispatch: Dispatch
    start: float
    end: float


class Buffer:
    """Device memory. A runtime may add what it needs to bind it."""

    __slots__ = ("release", "size")
    release: Callable[[], None]
    """Returns it to the pool, even while queued work uses it. One atomic step, with no lock."""

    def __init__(self, size: int) -> None:
        self.size = size


class Finalized:
    """Calls what is assigned to its `__del__` when it goes.

    Python drops a Ctrl-C that strikes inside a `__del__` method. None can strike inside a built-in
    callable, which is quicker too.
    """

    __slots__ = ("__del__",)
    __del__: Callable[[], None]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy must not finalize the original."""
        return object, ()


class Download(NamedTuple):
    buffer: Buffer
    offset: int
    destination: Bytes


BufferT = TypeVar("BufferT", bound=Buffer)
_Result = TypeVar("_Result")


def size_class(size: int, limits: Limits) -> int:
    """Round up by at most a sixteenth, so that freed buffers fit later requests.

    A size that is within one of the device's limits stays within it.
    """
    step = max(ALIGNMENT, 1 << max(size.bit_length() - 5, 0))
    rounded = max(ceil_divide(size, step), 1) * step
    for limit in (limits.binding_bytes, limits.allocation_bytes):
        if rounded > limit and size <= limit // ALIGNMENT * ALIGNMENT:
            rounded = limit // ALIGNMENT * ALIGNMENT
    return rounded


class Runtime(ABC, Generic[BufferT]):
    """One open device: a pool of buffers and one queue, on which work runs in order."""

    name: str
    clock = "host"
    """Whose clock times the dispatches."""

    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        """The device, with only the features that this runtime has enabled."""
        self.failure: Callable[[], BaseException] | None = None
        """Makes the error that says why the device can no longer be used."""
        self.lock = threading.RLock()
        longest = _LONG_WORK_IN_SOFTWARE if info.kind == "software" else _LONG_WORK
        self._long_work = min(longest, most_flops(info) // _FLOPS_PER_BYTE)
        self._buffers: set[BufferT] = set()
        self._pool: defaultdict[int, list[BufferT]] = defaultdict(list)
        self._buffer_bytes = 0
        self._peak_used_bytes = 0
        self._timings: list[Timing] | None = None
        self._caches: dict[int, weakref.ref[MemoryCache[Any, Any]]] = {}

    def check_usable(self) -> None:
        if self.failure is not None:
            raise self.failure()

    def fail(self, failure: Callable[[], BaseException]) -> None:
        """From now on every call raises the error that this makes, or one that came before it."""
        self.failure = self.failure or failure
        self._pool.clear()

    def allocate(self, size: int) -> BufferT:
        """A buffer of `size` bytes, which is a `size_class`, with unspecified contents."""
        try:
            return self._pool[size].pop()
        except IndexError:
            pass
        with self.lock:
            self.check_usable()
            self.check_size(size)
            peak = max(self._peak_used_bytes, self.used_bytes + size)
            if self._buffer_bytes + size > 2 * peak + _SPARE_POOL_BYTES:
                self.release_pool()
            buffer = self._with_room(partial(self._create_within_heap, size))
            buffer.release = partial(self._pool[size].append, buffer)
            self._peak_used_bytes = peak
            self._buffer_bytes += size
            self._buffers.add(buffer)
            return buffer

    def scratch_kind(self, size: int) -> int:
        """A plan's values share a scratch buffer only if their sizes are of one kind."""
        return 0

    def _with_room(self, attempt: Callable[[], _Result]) -> _Result:
        try:
            return attempt()
        except OutOfMemoryError:
            pass
        self.release_all()
        return attempt()

    def _create_within_heap(self, size: int) -> BufferT:
        # Some drivers promise more than they have, and the process is killed when it is touched.
        check_room(size, self.info.memory_bytes - self._buffer_bytes, self.info.name)
        return self._create_buffer(size)

    @property
    def used_bytes(self) -> int:
        if self.failure is not None:
            return 0
        pool = self._pool.copy()
        return self._buffer_bytes - sum(map(operator.mul, pool, map(len, pool.values())))

    @property
    def reserved_bytes(self) -> int:
        return self._buffer_bytes

    def charge(self, cache: MemoryCache[Any, Any], key: Any, size: int) -> None:
        """Note that an entry of a cache holds this much of the device's memory."""
        self._caches[id(cache)] = weakref.ref(cache, partial(self._caches.pop, id(cache)))
        cache.charge(key, size, self.cache_budget)

    @property
    def cache_budget(self) -> int:
        return min(self.info.memory_bytes // 16, _MOST_CACHED_BYTES)

    def release_all(self) -> None:
        """Give back all that no tensor needs: what caches hold, and the pool."""
        for reference in self._caches.copy().values():
            if (cache := reference()) is not None:
                cache.release()
        self.release_pool()

    def release_pool(self) -> None:
        """Give the pooled buffers back to the driver."""
        with self.lock:
            # Nothing can be queued while the lock is held, so after this no buffer is in use.
            self.synchronize()
            unused = [buffer for free in self._pool.copy().values() for buffer in _drain(free)]
            self._buffer_bytes -= sum(buffer.size for buffer in unused)
            self._peak_used_bytes = 0
            self._destroy_buffers(unused)
            self._buffers.difference_update(unused)
            for buffer in unused:
                del buffer.release

    def close(self) -> None:
        with self.lock:
            self.fail(partial(DeviceError, f"{self.info.name} has been closed"))
            self._buffer_bytes = 0
            self._destroy_device()
            self._buffers.clear()

    @contextmanager
    def timing(self, timings: list[Timing]) -> Iterator[None]:
        """When the block has ended, `timings` has one for each dispatch that ran in it."""
        try:
            with self.lock:
                self.check_usable()
                if self._timings is not None:
                    raise RuntimeError(f"{self.info.name} is already being profiled")
                self._start_clock()
                self._timings = timings
            yield
        finally:
            with self.lock:
                if self._timings is timings:
                    self._timings = None
                    timings += self._stop_clock()

    def _start_clock(self) -> None:
        """The device's own, if the runtime reads it."""

    def _stop_clock(self) -> list[Timing]:
        return []

    def _time_on_host(self, dispatch: Dispatch, queue: Callable[[], None]) -> None:
        assert self._timings is not None
        self.synchronize()
        queue()
        start = time.perf_counter()
        self.synchronize()
        self._timings.append(Timing(dispatch, start, time.perf_counter()))

    def check_size(self, size: int) -> None:
        """Refuse a buffer that could not be made even on an empty device."""
        for limit, name in (
            (self.info.memory_bytes, "its memory"),
            (self.info.limits.allocation_bytes, "maxMemoryAllocationSize"),
        ):
            if size > limit:
                raise OutOfMemoryError(
                    f"cannot allocate {size:,} bytes on {self.info.name}: {name} is {limit:,}"
                )

    @abstractmethod
    def _create_buffer(self, size: int) -> BufferT: ...

    @abstractmethod
    def _destroy_buffers(self, buffers: Sequence[BufferT]) -> None:
        """No queued work uses them."""

    @abstractmethod
    def prepare(
        self, dispatches: Sequence[Dispatch], fixed: int = 0
    ) -> Callable[[Sequence[BufferT]], None]:
        """A function that queues the dispatches, in order, on the buffers that it is given.

        The first `fixed` buffers are the same on every call.
        """

    def prepare_resizable(
        self, dispatches: Sequence[Dispatch], fixed: int, varying: Sequence[bool]
    ) -> Callable[[Sequence[Dispatch]], Callable[[Sequence[BufferT]], None]]:
        """A quick `prepare` for dispatches with the shaders and bindings of these.

        Only the `varying` ones differ at all.
        """
        return partial(self.prepare, fixed=fixed)

    @abstractmethod
    def upload(self, buffer: BufferT, data: Bytes) -> None:
        """Fill the start of a buffer. `data` may change as soon as this returns."""

    @abstractmethod
    def download(self, requests: Sequence[Download]) -> None:
        """Wait for the queued work, and fill each request's destination."""

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def _destroy_device(self) -> None: ...


def check_room(size: int, free: int, device_name: str) -> None:
    if size > free:
        raise OutOfMemoryError(
            f"cannot allocate {size:,} bytes on {device_name}: {max(free, 0):,} are free"
        )


def _drain(buffers: list[BufferT]) -> list[BufferT]:
    taken = []
    try:
        while True:
            taken.append(buffers.pop())
    except IndexError:
        return taken


def fold_groups(count: int) -> tuple[int, int, int]:
    """At least `count` workgroups, with no more than the guaranteed 65,535 along any axis."""
    rows = ceil_divide(count, 65535)
    return ceil_divide(count, rows), rows, 1
