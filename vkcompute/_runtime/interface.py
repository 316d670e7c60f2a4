"""The small interface behind which both runtimes stand."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._errors import DeviceError, OutOfMemoryError
from .info import DeviceInfo

Bytes = NDArray[np.uint8]

# The largest `minStorageBufferOffsetAlignment` that Vulkan allows. Buffer sizes are multiples of
# it too, so a vector load that starts inside a buffer ends inside it.
ALIGNMENT = 256
_SPARE_POOL_BYTES = 64 << 20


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

    def spirv(self) -> bytes: ...

    def __hash__(self) -> int: ...


class Binding(NamedTuple):
    slot: int
    """The buffer's position in the list that a batch runs on."""
    writes: bool
    offset: int = 0
    """In bytes. The binding reaches from here to the buffer's end or the device's limit."""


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


class Timing(NamedTuple):
    """In seconds, from any origin."""

    dispatch: Dispatch
    start: float
    end: float


class Buffer:
    """Device memory. Each runtime adds what it needs to bind it."""

    __slots__ = ("size",)
    size: int


class Download(NamedTuple):
    buffer: Buffer
    offset: int
    destination: Bytes


BufferT = TypeVar("BufferT", bound=Buffer)


def size_class(size: int) -> int:
    """Round up by at most a sixteenth, so that freed buffers fit later requests."""
    step = max(ALIGNMENT, 1 << max(size.bit_length() - 5, 0))
    return max(-(-size // step), 1) * step


class Runtime(ABC, Generic[BufferT]):
    """One open device: a pool of buffers and one queue, on which work runs in order."""

    name: str
    clock = "host"
    """Whose clock times the dispatches."""

    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        """The device, with only the features that this runtime has enabled."""
        self.failure: tuple[type[DeviceError], str] | None = None
        """Why the device can no longer be used."""
        self._lock = threading.RLock()
        self._pool: defaultdict[int, list[BufferT]] = defaultdict(list)
        self._buffer_bytes = 0
        self._peak_used_bytes = 0
        self._timings: list[Timing] | None = None

    def check_usable(self) -> None:
        if self.failure is not None:
            raise self.failure[0](self.failure[1])

    def allocate(self, size: int) -> BufferT:
        """A buffer of `size` bytes, which is a `size_class`, with unspecified contents."""
        try:
            return self._pool[size].pop()
        except IndexError:
            pass
        self._check_size(size)
        with self._lock:
            self.check_usable()
            peak = max(self._peak_used_bytes, self.used_bytes + size)
            if self._buffer_bytes + size > 2 * peak + _SPARE_POOL_BYTES:
                self.release_pool()
            try:
                buffer = self._create_buffer(size)
            except OutOfMemoryError:
                self.release_pool()
                buffer = self._create_buffer(size)
            self._buffer_bytes += size
            self._peak_used_bytes = peak
            return buffer

    def free(self, buffer: BufferT) -> None:
        """Return a buffer to the pool, even one that queued work still uses.

        The garbage collector calls this at any moment, so it is one atomic step with no lock.
        """
        self._pool[buffer.size].append(buffer)

    @property
    def used_bytes(self) -> int:
        if self.failure is not None:
            return 0
        return self._buffer_bytes - sum(n * len(free) for n, free in self._pool.copy().items())

    @property
    def reserved_bytes(self) -> int:
        return self._buffer_bytes

    def release_pool(self) -> None:
        """Give the pooled buffers back to the driver."""
        with self._lock:
            # Take them before waiting: another thread may be about to take one as well.
            unused = [buffer for free in self._pool.copy().values() for buffer in _drain(free)]
            try:
                self.synchronize()
            except BaseException:
                for buffer in unused:
                    self.free(buffer)
                raise
            self._destroy_buffers(unused)
            self._buffer_bytes -= sum(buffer.size for buffer in unused)
            self._peak_used_bytes = 0

    def start_timing(self) -> None:
        with self._lock:
            self.check_usable()
            if self._timings is not None:
                raise RuntimeError(f"{self.info.name} is already being profiled")
            self._timings = []

    def stop_timing(self) -> list[Timing]:
        """The timings of the dispatches since `start_timing`."""
        with self._lock:
            timings, self._timings = self._timings, None
            return timings or []

    def _time_on_host(self, dispatch: Dispatch, queue: Callable[[], None]) -> None:
        assert self._timings is not None
        self.synchronize()
        queue()
        start = time.perf_counter()
        self.synchronize()
        self._timings.append(Timing(dispatch, start, time.perf_counter()))

    def _check_size(self, size: int) -> None:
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
    def prepare(self, dispatches: Sequence[Dispatch]) -> Callable[[Sequence[BufferT]], None]:
        """A function that queues the dispatches, in order, on the buffers that it is given."""

    @abstractmethod
    def upload(self, buffer: BufferT, data: Bytes) -> None:
        """Fill the start of a buffer. `data` may change as soon as this returns."""

    @abstractmethod
    def download(self, requests: Sequence[Download]) -> None:
        """Wait for the queued work, and fill each request's destination."""

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


def _drain(buffers: list[BufferT]) -> list[BufferT]:
    taken = []
    try:
        while True:
            taken.append(buffers.pop())
    except IndexError:
        return taken


def fold_groups(count: int) -> tuple[int, int, int]:
    """At least `count` workgroups, with no more than the guaranteed 65,535 along any axis."""
    rows = -(-count // 65535)
    return -(-count // rows), rows, 1
