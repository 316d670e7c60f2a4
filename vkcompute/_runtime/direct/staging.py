"""Transfers between host and device, through a ring of cached host memory."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from ..._base.integers import ceil_divide
from ..api import Functions
from ..discovery import PhysicalDevice
from ..interface import ALIGNMENT, Bytes, Download
from .host_copy import PARALLEL_COPY_BYTES, HostCopier
from .memory import STAGING_MEMORY, Block, DirectBuffer
from .queue import Queue

# The host copies one segment while the device copies another.
_SEGMENTS = 4
_SEGMENT_BYTES = 8 << 20


class Staging:
    def __init__(self, api: Functions, physical: PhysicalDevice, queue: Queue) -> None:
        self._queue = queue
        self._block = Block(api, physical, _SEGMENTS * _SEGMENT_BYTES, STAGING_MEMORY)
        try:
            self._memory = np.frombuffer(self._block.map(), np.uint8)
        except BaseException:
            self._block.destroy()
            raise
        self._last_use = [-1] * _SEGMENTS
        self._segment = self._filled = 0
        self._copier = HostCopier()

    def upload(self, buffer: DirectBuffer, data: Bytes) -> None:
        for start in range(0, data.size, _SEGMENT_BYTES):
            piece = data[start : start + _SEGMENT_BYTES]
            position = self._reserve(piece.size)
            self._copier.copy(self._memory[position : position + piece.size], piece)
            region = (position, buffer.offset + start, piece.size)
            self._queue.commands().copy(self._block.handle, buffer.block.handle, region)
            if piece.size >= PARALLEL_COPY_BYTES:
                self._queue.submit()

    def download(self, requests: Sequence[Download]) -> None:
        arriving: deque[tuple[int, int, Bytes]] = deque()

        def collect() -> None:
            submission, position, piece = arriving.popleft()
            self._queue.wait(submission)
            self._copier.copy(piece, self._memory[position : position + piece.size])

        for buffer, offset, destination in requests:
            assert isinstance(buffer, DirectBuffer)
            for start in range(0, destination.size, _SEGMENT_BYTES):
                piece = destination[start : start + _SEGMENT_BYTES]
                following = (self._segment + 1) % _SEGMENTS
                while arriving and arriving[0][1] // _SEGMENT_BYTES == following:
                    collect()
                position = self._reserve(piece.size)
                region = (buffer.offset + offset + start, position, piece.size)
                self._queue.commands().copy(buffer.block.handle, self._block.handle, region)
                arriving.append((self._queue.next_number, position, piece))
                if piece.size >= PARALLEL_COPY_BYTES:
                    self._queue.submit()
        while arriving:
            collect()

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
        self._copier.close()
        self._block.destroy()
