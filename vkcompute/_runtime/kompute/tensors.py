"""The tensors of one `kp.Manager`: one for each buffer, and those for staging and to spare."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..._base.errors import OutOfMemoryError
from ..._base.integers import next_power_of_two
from ..discovery import PhysicalDevice
from ..info import DeviceInfo
from ..interface import Buffer, Bytes, check_room

SMALL_BYTES = 1 << 18
# An H100 copies this much in 0.1 ms and PCIe 3 in 0.35, and a submission through `kp` took 0.6.
LARGEST_SPARE = 4 << 20
_SPARES_OF_A_SIZE = 96
_SPARE_BYTES_OF_A_SIZE = 32 << 20
_MIRRORED_BUFFERS = 512
# Kompute copies a tensor whole, so a transfer uses the smallest of these that holds it.
_STAGING_SIZES = (1 << 12, 1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24)


def spare_size(size: int) -> int:
    """Of the spare tensors for a buffer, or 0 if copying it would cost too much."""
    if size > LARGEST_SPARE:
        return 0
    return next_power_of_two(size) if size > 1 << 16 else 1 << 16


class Tensors:
    def __init__(self, kp: Any, manager: Any, physical: PhysicalDevice, info: DeviceInfo) -> None:
        self.made = 0
        self.handles: dict[Buffer, Any] = {}
        self.mirrored: set[Buffer] = set()
        """Those with a copy in host memory, which takes a second allocation."""
        self._kinds, self._manager, self._physical, self._info = (
            kp.TensorTypes,
            manager,
            physical,
            info,
        )
        self._staging: dict[int, Buffer] = {}
        self._spares: defaultdict[int, list[Buffer]] = defaultdict(list)

    def check_budget(self, size: int) -> None:
        """Kompute crashes if the driver refuses memory, so ask first."""
        if (available := self._physical.available_bytes()) is not None:
            check_room(size, available, self._info.name)

    def create(self, buffer: Buffer) -> None:
        mirrors = len(self.mirrored) - sum(map(len, self._spares.values()))
        self._create(buffer, mirrored=buffer.size <= SMALL_BYTES and mirrors < _MIRRORED_BUFFERS)

    def _create(self, buffer: Buffer, *, mirrored: bool, is_staging: bool = False) -> None:
        limit = self._physical.properties.limits.maxMemoryAllocationCount
        # Those of the staging tensors are set aside, or a full device could not be read.
        set_aside = 2 * (len(_STAGING_SIZES) - len(self._staging) - is_staging)
        if len(self.handles) + len(self.mirrored) + 1 + mirrored + set_aside > limit:
            raise OutOfMemoryError(
                "Kompute makes an allocation for each tensor, and maxMemoryAllocationCount is "
                f'{limit:,} on {self._info.name}: use runtime="direct"'
            )
        self.check_budget(buffer.size * (1 + mirrored))
        kind = self._kinds.device if mirrored else self._kinds.storage
        self.handles[buffer] = self._manager.tensor_t(np.empty(buffer.size // 4, np.uint32), kind)
        self.made += 1
        if mirrored:
            self.mirrored.add(buffer)

    def destroy(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            self.mirrored.discard(buffer)
            self.handles.pop(buffer).destroy()

    def mirror(self, buffer: Buffer) -> Bytes:
        """It dangles once the tensor is destroyed."""
        mapped: Bytes = self.handles[buffer].data().view(np.uint8)
        return mapped

    def staging(self, size: int) -> Buffer:
        capacity = next((s for s in _STAGING_SIZES if s >= size), _STAGING_SIZES[-1])
        if capacity not in self._staging:
            staging = Buffer(capacity)
            self._create(staging, mirrored=True, is_staging=True)
            self._staging[capacity] = staging
        return self._staging[capacity]

    def spares(self, size: int) -> Iterator[Buffer]:
        """Always in the same order. More are made as they are asked for, while there is room."""
        spares = self._spares[size]
        yield from spares
        most_bytes = min(_SPARE_BYTES_OF_A_SIZE, self._info.memory_bytes // 64)
        while len(spares) < min(_SPARES_OF_A_SIZE, most_bytes // size):
            spare = Buffer(size)
            try:
                self._create(spare, mirrored=True)
            except OutOfMemoryError:
                return
            spares.append(spare)
            yield spare

    def give_up_spares(self) -> list[Buffer]:
        """They are the caller's to destroy."""
        spares = [spare for of_a_size in self._spares.values() for spare in of_a_size]
        self._spares.clear()
        return spares
