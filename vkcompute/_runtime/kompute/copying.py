"""The host's copies into and out of mirrors."""

from functools import partial

import numpy as np

from ..._base.integers import ceil_divide
from ..api import vk
from ..direct.crew import Crew
from ..discovery import PhysicalDevice
from ..interface import Bytes

_MOST_PIECES = 16
_LEAST_PIECE = 1 << 20
_LEAST_UNCACHED_PIECE = 1 << 16
_MAPPED = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT


def _mirrors_are_cached(physical: PhysicalDevice) -> bool:
    """`kp` takes the first coherent type of memory. AMD's drivers list an uncached one first."""
    types = (physical.memory.memoryTypes[i] for i in range(physical.memory.memoryTypeCount))
    first = next(t.propertyFlags for t in types if t.propertyFlags & _MAPPED == _MAPPED)
    return bool(first & vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT)


class Copier:
    """Shares copies among threads. A core waits for each uncached read, so those far sooner."""

    def __init__(self, physical: PhysicalDevice) -> None:
        self._least_read = _LEAST_PIECE if _mirrors_are_cached(physical) else _LEAST_UNCACHED_PIECE
        self._crew: Crew | None = None
        self._is_busy = False

    def write(self, mirror: Bytes, source: Bytes) -> None:
        self._copy(mirror[: source.size], source, _LEAST_PIECE)

    def read(self, mirror: Bytes, target: Bytes) -> None:
        self._copy(target, mirror[: target.size], self._least_read)

    def _copy(self, target: Bytes, source: Bytes, least_piece: int) -> None:
        if source.size < 2 * least_piece:
            target[:] = source
            return
        piece = least_piece * ceil_divide(source.size, least_piece * _MOST_PIECES)
        pieces = [slice(start, start + piece) for start in range(0, source.size, piece)]
        self._crew = self._crew or Crew()
        self._is_busy = True
        self._crew.run(partial(np.copyto, target[part], source[part]) for part in pieces)
        self._is_busy = False

    def settle(self) -> None:
        """Wait for any copy that an interrupt left running."""
        if self._is_busy:
            self.close()

    def close(self) -> None:
        if self._crew is not None:
            self._crew.close()
        self._crew, self._is_busy = None, False
