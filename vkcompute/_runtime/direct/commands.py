"""Recording dispatches into a command buffer, with barriers only where they are needed."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from ..api import Functions, check, ffi, vk
from ..interface import Dispatch
from .memory import DirectBuffer
from .ownership import Owner
from .pipelines import Pipeline, PipelineLayout

_COMPUTE = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
_TRANSFER = vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_SHADER_STAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_NULL = ffi.NULL
_SETS_PER_POOL = 64
_NOTHING_INHERITED = ffi.new(
    "VkCommandBufferInheritanceInfo*", (vk.VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO,)
)


def _memory_barrier(written: int, then: int) -> Any:
    return ffi.new("VkMemoryBarrier*", (vk.VK_STRUCTURE_TYPE_MEMORY_BARRIER, _NULL, written, then))


_SHADER_ACCESS = vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_SHADER_WRITE_BIT
_TRANSFER_ACCESS = vk.VK_ACCESS_TRANSFER_READ_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
_BETWEEN_DISPATCHES = _memory_barrier(vk.VK_ACCESS_SHADER_WRITE_BIT, _SHADER_ACCESS)
_BEFORE_COPY = _memory_barrier(vk.VK_ACCESS_SHADER_WRITE_BIT, _TRANSFER_ACCESS)
_AFTER_COPY = _memory_barrier(
    vk.VK_ACCESS_TRANSFER_WRITE_BIT,
    _SHADER_ACCESS | _TRANSFER_ACCESS | vk.VK_ACCESS_HOST_READ_BIT,
)


class BoundDispatch(NamedTuple):
    """A dispatch with its pipeline, laid out for quick recording."""

    dispatch: Dispatch
    work: int
    pipeline: Pipeline
    slots: list[int]
    written: list[int]
    is_windowed: bool

    @classmethod
    def of(cls, dispatch: Dispatch, pipeline: Pipeline) -> Self:
        slots = [binding.slot for binding in dispatch.bindings]
        written = [binding.slot for binding in dispatch.bindings if binding.writes]
        is_windowed = any(binding.offset for binding in dispatch.bindings)
        return cls(dispatch, dispatch.work, pipeline, slots, written, is_windowed)

    def resized(self, dispatch: Dispatch) -> Self:
        return tuple.__new__(type(self), (dispatch, dispatch.work, *self[2:]))


class Hazards:
    """Counts the stretches between barriers. A buffer notes the last ones that used it."""

    __slots__ = ("stretch",)
    _numbers = itertools.count()

    def __init__(self) -> None:
        self.start_stretch()

    def start_stretch(self) -> None:
        self.stretch = next(self._numbers)


class CommandBuffer:
    """A command buffer with its descriptor sets, and all that its commands refer to."""

    def __init__(
        self, api: Functions, pool: Any, owner: Owner, binding_bytes: int, is_recording: bool
    ) -> None:
        """A recording is made once, and other command buffers `replay` it."""
        self._api = api
        self._owner = owner
        self._binding_bytes = binding_bytes
        handles = ffi.new("VkCommandBuffer*")
        request = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        if is_recording:
            request.level = vk.VK_COMMAND_BUFFER_LEVEL_SECONDARY
        api.call("vkAllocateCommandBuffers", ffi.addressof(request), handles)
        self.handles, self.handle = handles, handles[0]
        self._token = owner.own(partial(api.vkFreeCommandBuffers, api.handle, pool, 1, handles))
        self._begin_info = ffi.new(
            "VkCommandBufferBeginInfo*", (vk.VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,)
        )
        if is_recording:
            self._begin_info.flags = vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
            self._begin_info.pInheritanceInfo = _NOTHING_INHERITED
        else:
            self._begin_info.flags = vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        self.held: list[object] = []

    def begin(self) -> None:
        check(self._api.vkBeginCommandBuffer(self.handle, self._begin_info), "vkBeginCommandBuffer")
        self.held.clear()
        self.dispatches = self.work = 0
        self._pipeline: Pipeline | None = None
        self._pushed: bytes | None = None
        self._descriptor_pool: Any = None
        self._sets_left = self._descriptors_left = 0

    def end(self) -> None:
        check(self._api.vkEndCommandBuffer(self.handle), "vkEndCommandBuffer")

    def barrier(self, hazards: Hazards) -> None:
        self._api.vkCmdPipelineBarrier(
            self.handle, _COMPUTE, _COMPUTE, 0, 1, _BETWEEN_DISPATCHES, 0, _NULL, 0, _NULL
        )
        hazards.start_stretch()

    def dispatch(
        self, bound: BoundDispatch, buffers: Sequence[DirectBuffer], hazards: Hazards
    ) -> None:
        # This is the cost of every eager call, so it is written for speed.
        api, commands, stretch = self._api, self.handle, hazards.stretch
        dispatch, work, pipeline, slots, written, is_windowed = bound
        hazard = False
        for slot in slots:
            if buffers[slot].written_in == stretch:
                hazard = True
        for slot in written:
            if buffers[slot].used_in == stretch:
                hazard = True
        if hazard:
            self.barrier(hazards)
            stretch = hazards.stretch
        descriptors = b""
        for slot in slots:
            buffer = buffers[slot]
            buffer.used_in = stretch
            descriptors += buffer.descriptor
        for slot in written:
            buffers[slot].written_in = stretch

        _, bindings, push_constants, groups, _, _, _, _, _ = dispatch
        if is_windowed:
            descriptors = b"".join(
                buffers[slot].describe(offset, self._binding_bytes)
                for slot, _, offset, _ in bindings
            )
        layout = pipeline.layout
        if pipeline is not self._pipeline:
            self._pipeline = self._pushed = None
            self.held.append(pipeline)
            api.vkCmdBindPipeline(commands, _BIND_POINT, pipeline.handle)
            self._pipeline = pipeline
        if layout.pushes_descriptors:
            api.vkCmdPushDescriptorSetWithTemplateKHR(
                commands, layout.template, layout.handle, 0, descriptors
            )
        else:
            self._bind_set(layout, descriptors, len(bindings))
        if push_constants is not self._pushed and push_constants:
            self._pushed = None
            api.vkCmdPushConstants(
                commands, layout.handle, _SHADER_STAGE, 0, len(push_constants), push_constants
            )
            self._pushed = push_constants
        api.vkCmdDispatch(commands, *groups)
        self.dispatches += 1
        self.work += work

    def replay(self, recording: "CommandBuffer", hazards: Hazards) -> None:
        """Run a recording after all earlier work and before all later work.

        The barriers are ours and not the recording's: on NVIDIA's driver 580, one at the start of
        a secondary command buffer does not wait for the dispatches before that buffer.
        """
        self._pipeline = None  # it leaves nothing bound
        self.held.append(recording)
        self.barrier(hazards)
        try:
            self._api.vkCmdExecuteCommands(self.handle, 1, recording.handles)
        finally:
            self.barrier(hazards)
        self.dispatches += recording.dispatches
        self.work += recording.work

    def copy(self, source: Any, target: Any, region: tuple[int, int, int]) -> None:
        """Copy between two `VkBuffer`s, after all earlier work and before all later work."""
        api, commands = self._api, self.handle
        later = _COMPUTE | _TRANSFER | vk.VK_PIPELINE_STAGE_HOST_BIT
        barrier = api.vkCmdPipelineBarrier
        barrier(commands, _COMPUTE, _TRANSFER, 0, 1, _BEFORE_COPY, 0, _NULL, 0, _NULL)
        try:
            api.vkCmdCopyBuffer(commands, source, target, 1, ffi.new("VkBufferCopy*", region))
        finally:
            barrier(commands, _TRANSFER, later, 0, 1, _AFTER_COPY, 0, _NULL, 0, _NULL)
        self.dispatches += 1
        self.work += region[2]

    def _bind_set(self, layout: PipelineLayout, descriptors: bytes, count: int) -> None:
        api = self._api
        if not self._sets_left or self._descriptors_left < count:
            size = vk.VkDescriptorPoolSize(
                vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, _SETS_PER_POOL * count
            )
            info = vk.VkDescriptorPoolCreateInfo(maxSets=_SETS_PER_POOL, pPoolSizes=[size])
            pool = api.create("DescriptorPool", info)
            self.held.append(self._owner.own(partial(api.destroy, "DescriptorPool", pool)))
            self._descriptor_pool = pool
            self._sets_left, self._descriptors_left = _SETS_PER_POOL, _SETS_PER_POOL * count
        self._sets_left -= 1
        self._descriptors_left -= count
        request = vk.VkDescriptorSetAllocateInfo(
            descriptorPool=self._descriptor_pool, pSetLayouts=[layout.set_layout]
        )
        sets = ffi.new("VkDescriptorSet*")
        api.call("vkAllocateDescriptorSets", ffi.addressof(request), sets)
        api.vkUpdateDescriptorSetWithTemplate(api.handle, sets[0], layout.template, descriptors)
        api.vkCmdBindDescriptorSets(self.handle, _BIND_POINT, layout.handle, 0, 1, sets, 0, _NULL)
