"""Transfers between host and device, through a ring of cached host memory."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ..._base.integers import ceil_divide, round_up
from ..api import Functions
from ..discovery import PhysicalDevice
from ..interface import ALIGNMENT, Bytes, Download
from .crew import Crew
from .memory import Block, DirectBuffer
from .queue import Queue

# The host copies one segment while the device copies another.
_SEGMENTS = 4
_SEGMENT_BYTES = 8 << 20
# One core cannot keep up with the bus.
_PARALLEL_COPY_BYTES = 2 << 20
_COPY_THREADS = 4


def _pieces(data: Bytes) -> Iterator[tuple[int, Bytes]]:
    """Each with its start. They are about equal, since one core would copy a short last one."""
    if count := ceil_divide(data.size, _SEGMENT_BYTES):
        size = round_up(ceil_divide(data.size, count), ALIGNMENT)
        yield from ((start, data[start : start + size]) for start in range(0, data.size, size))


class Staging:
    def __init__(self, api: Functions, physical: PhysicalDevice, queue: Queue, crew: Crew) -> None:
        self._queue = queue
        self._crew = crew
        self._block = Block(api, physical, _SEGMENTS * _SEGMENT_BYTES, heap=None)
        try:
            self._memory = np.frombuffer(self._block.map(), np.uint8)
        except BaseException:
            self._block.destroy()
            raise
        self._last_use = [-1] * _SEGMENTS
        self._segment = self._filled = 0

    def upload(self, buffer: DirectBuffer, data: Bytes) -> None:
        for start, piece in _pieces(data):
            position = self._reserve(piece.size)
            self._copy(self._memory[position : position + piece.size], piece)
            region = (position, buffer.offset + start, piece.size)
            self._queue.commands().copy(self._block.handle, buffer.block.handle, region)
            if piece.size >= _PARALLEL_COPY_BYTES:
                self._queue.submit()

    def download(self, requests: Sequence[Download]) -> None:
        arriving: deque[tuple[int, int, Bytes]] = deque()

        def collect() -> None:
            submission, position, piece = arriving.popleft()
            self._queue.wait(submission)
            self._copy(piece, self._memory[position : position + piece.size])

        for buffer, offset, destination in requests:
            assert isinstance(buffer, DirectBuffer)
            for start, piece in _pieces(destination):
                following = (self._segment + 1) % _SEGMENTS
                while arriving and arriving[0][1] // _SEGMENT_BYTES == following:
                    collect()
                position = self._reserve(piece.size)
                region = (buffer.offset + offset + start, position, piece.size)
                self._queue.commands().copy(buffer.block.handle, self._block.handle, region)
                arriving.append((self._queue.next_number, position, piece))
                if piece.size >= _PARALLEL_COPY_BYTES:
                    self._queue.submit()
        while arriving:
            collect()

    def _copy(self, target: Bytes, source: Bytes) -> None:
        if source.size < _PARALLEL_COPY_BYTES:
            target[:] = source
            return
        share = ceil_divide(source.size, _COPY_THREADS)
        parts = [slice(start, start + share) for start in range(0, source.size, share)]
        self._crew.run([partial(np.copyto, target[part], source[part]) for part in parts])

    def _reserve(self, size: int) -> int:
        """Where the next submission may put `size` bytes."""
        if self._filled + size > _SEGMENT_BYTES:
            following = (self._segment + 1) % _SEGMENTS
            self._queue.wait(self._last_use[following])
            self._segment, self._filled = following, 0
        position = self._segment * _SEGMENT_BYTES + self._filled
        self._filled += ceil_divide(size, ALIGNMENT) * ALIGNMENT
        self._last_use[self._segment] = self._queue.next_number
        return position

    def close(self) -> None:
        self._block.destroy()
