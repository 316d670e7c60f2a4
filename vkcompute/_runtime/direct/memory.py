"""Device memory: a few large allocations, cut into the buffers that tensors use."""

import bisect
import itertools
import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..._base.errors import OutOfMemoryError
from ..api import Functions, ffi, vk
from ..discovery import PhysicalDevice
from ..interface import ALIGNMENT, Buffer

# A device may allow as few as 4096 allocations. Buffers over half a block get one of their own.
_BLOCK_BYTES = 64 << 20
_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)
_COHERENT = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
# Memory properties, best first. Vulkan guarantees the last.
_STAGING_PROPERTIES = (_COHERENT | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, _COHERENT)

DESCRIPTOR = struct.Struct("QQQ")  # VkDescriptorBufferInfo
_serial_numbers = itertools.count()


def choose_memory_type(physical: PhysicalDevice, allowed: int, heap: int | None) -> int:
    """One in that heap, or with no heap one for staging. Drivers list the faster types first."""
    listed = physical.memory.memoryTypes
    types = {i: listed[i] for i in range(physical.memory.memoryTypeCount) if allowed >> i & 1}
    if heap is None:
        return next(
            index
            for wanted in _STAGING_PROPERTIES
            for index in types
            if types[index].propertyFlags & wanted == wanted
        )
    local = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
    return max(types, key=lambda i: (types[i].heapIndex == heap, types[i].propertyFlags & local))


class Block:
    """One allocation, with one `VkBuffer` over all of it."""

    def __init__(
        self, api: Functions, physical: PhysicalDevice, size: int, heap: int | None
    ) -> None:
        self._api = api
        self.heap = heap
        """`None` for memory that the host can map."""
        self.size = size
        self.gaps = [(0, size)]
        """The start and end of each unused range, in order."""
        self.handle = api.create("Buffer", vk.VkBufferCreateInfo(size=size, usage=_USAGE))
        self.memory = ffi.NULL
        try:
            self._allocate(physical)
        except BaseException:
            self.destroy()
            raise

    def _allocate(self, physical: PhysicalDevice) -> None:
        needs = ffi.new("VkMemoryRequirements*")
        self._api.vkGetBufferMemoryRequirements(self._api.handle, self.handle, needs)
        memory_type = choose_memory_type(physical, needs.memoryTypeBits, self.heap)
        request = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=memory_type)
        self.memory = self._api.allocate_memory(request)
        self._api.call("vkBindBufferMemory", self.handle, self.memory, 0)

    def map(self) -> Any:
        address = ffi.new("void**")
        self._api.call("vkMapMemory", self.memory, 0, self.size, 0, address)
        return ffi.buffer(address[0], self.size)

    def take(self, size: int) -> int | None:
        """The start of the first unused range that is long enough."""
        for position, (start, end) in enumerate(self.gaps):
            if end - start >= size:
                self.gaps[position : position + 1] = [(start + size, end)] * (end > start + size)
                return start
        return None

    def give_back(self, start: int, size: int) -> None:
        end = start + size
        first = last = bisect.bisect(self.gaps, (start, end))
        if last < len(self.gaps) and self.gaps[last][0] == end:
            end, last = self.gaps[last][1], last + 1
        if first > 0 and self.gaps[first - 1][1] == start:
            start, first = self.gaps[first - 1][0], first - 1
        self.gaps[first:last] = [(start, end)]

    def destroy(self) -> None:
        self._api.destroy("Buffer", self.handle)
        if self.memory:
            self._api.destroy("DeviceMemory", self.memory)


class DirectBuffer(Buffer):
    """A range of a block. It notes its last uses, from which the barriers follow."""

    __slots__ = ("block", "descriptor", "offset", "serial", "used_in", "written_in")

    def __init__(self, block: Block, offset: int, size: int, binding_bytes: int) -> None:
        super().__init__(size)
        self.block = block
        self.offset = offset
        self.descriptor = self.describe(0, binding_bytes)
        self.serial = next(_serial_numbers)
        self.used_in = self.written_in = -1

    def describe(self, start: int, binding_bytes: int) -> bytes:
        handle = int(ffi.cast("uintptr_t", self.block.handle))
        return DESCRIPTOR.pack(handle, self.offset + start, min(self.size - start, binding_bytes))


class Allocator:
    def __init__(self, api: Functions, physical: PhysicalDevice, binding_bytes: int) -> None:
        self._api = api
        self._physical = physical
        self.binding_bytes = binding_bytes // ALIGNMENT * ALIGNMENT
        self.blocks: list[Block] = []

    def allocate(self, size: int) -> DirectBuffer:
        for block in reversed(self.blocks):
            if (offset := block.take(size)) is not None:
                return DirectBuffer(block, offset, size, self.binding_bytes)
        block = self._new_block(size)
        block.take(size)
        self.blocks.append(block)
        return DirectBuffer(block, 0, size, self.binding_bytes)

    def _new_block(self, size: int) -> Block:
        *better_heaps, last_heap = self._physical.heaps
        roomy = _BLOCK_BYTES if size <= _BLOCK_BYTES // 2 else size
        tries = [(roomy, heap) for heap in better_heaps if roomy <= self._room_in(heap)]
        tries += [(roomy, last_heap)] * (roomy > size)  # if that fails, the buffer alone may fit
        for length, heap in tries:
            with suppress(OutOfMemoryError):
                return Block(self._api, self._physical, length, heap)
        try:
            return Block(self._api, self._physical, size, last_heap)
        except OutOfMemoryError as error:
            raise OutOfMemoryError(f"cannot allocate {size:,} bytes: {error}") from None

    def _room_in(self, heap: int) -> int:
        """Windows grants more than a heap holds, and then pages. The desktop needs some too."""
        size: int = self._physical.memory.memoryHeaps[heap].size
        return size // 2 - sum(block.size for block in self.blocks if block.heap == heap)

    def free(self, buffers: Sequence[DirectBuffer]) -> None:
        for buffer in buffers:
            buffer.block.give_back(buffer.offset, buffer.size)
        for block in [block for block in self.blocks if block.gaps == [(0, block.size)]]:
            self.blocks.remove(block)
            block.destroy()

    def close(self) -> None:
        while self.blocks:
            self.blocks.pop().destroy()
