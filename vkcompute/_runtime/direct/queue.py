"""Batched, asynchronous submission."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._errors import DeviceLostError
from ..api import Functions, check, ffi, vk
from .commands import CommandBuffer
from .ownership import Owner

_MOST_IN_FLIGHT = 16
_WAIT_NANOSECONDS = 50_000_000  # Python sees Ctrl-C between waits


class _Submission(NamedTuple):
    number: int
    fence: Any
    reusable: CommandBuffer | None
    recording: CommandBuffer | None


class Queue:
    def __init__(
        self,
        api: Functions,
        family: int,
        owner: Owner,
        binding_bytes: int,
        on_lost: Callable[[DeviceLostError], None],
    ) -> None:
        self._api = api
        self._owner = owner
        self._binding_bytes = binding_bytes
        self._on_lost = on_lost
        handle = ffi.new("VkQueue*")
        api.vkGetDeviceQueue(api.handle, family, 0, handle)
        self._handle = handle[0]
        pool_info = vk.VkCommandPoolCreateInfo(
            flags=vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, queueFamilyIndex=family
        )
        self._pool = api.create("CommandPool", pool_info)
        self._command_buffers = ffi.new("VkCommandBuffer[2]")
        self._submit_info = ffi.new("VkSubmitInfo*", (vk.VK_STRUCTURE_TYPE_SUBMIT_INFO,))
        self._submit_info.pCommandBuffers = self._command_buffers
        self._in_flight: deque[_Submission] = deque()
        self._idle_commands: list[CommandBuffer] = []
        self._idle_fences: list[Any] = []
        self.open: CommandBuffer | None = None
        """The commands that are recorded and not yet submitted."""
        self.next_number = 0
        """The number that the next submission gets."""

    def new_command_buffer(self) -> CommandBuffer:
        return CommandBuffer(self._api, self._pool, self._owner, self._binding_bytes)

    def commands(self) -> CommandBuffer:
        if self.open is None:
            self._make_room()
            idle = self._idle_commands
            commands = idle.pop() if idle else self.new_command_buffer()
            commands.begin()
            self.open = commands
        return self.open

    def submit(self, recording: CommandBuffer | None = None) -> None:
        """Submit the open commands, if any, and then `recording`."""
        if recording is not None:
            self._make_room()
        batch = [commands for commands in (self.open, recording) if commands is not None]
        if not batch:
            return
        fence = self._idle_fences.pop() if self._idle_fences else self._new_fence()
        reusable, self.open = self.open, None
        if reusable is not None:
            reusable.end()
        for position, commands in enumerate(batch):
            self._command_buffers[position] = commands.handle
        self._submit_info.commandBufferCount = len(batch)
        result = self._api.vkQueueSubmit(self._handle, 1, self._submit_info, fence[0])
        if result:
            self._idle_fences.append(fence)
            self._lose(result, "vkQueueSubmit")
        self._in_flight.append(_Submission(self.next_number, fence, reusable, recording))
        self.next_number += 1

    def wait(self, number: int) -> None:
        """Wait for the submission with this number and all before it."""
        if number >= self.next_number:
            self.submit()
        while self._in_flight and self._in_flight[0].number <= number:
            self._retire_oldest(_WAIT_NANOSECONDS)

    def _make_room(self) -> None:
        while len(self._in_flight) >= _MOST_IN_FLIGHT:
            self._retire_oldest(_WAIT_NANOSECONDS)

    def _retire_oldest(self, timeout: int) -> None:
        api, oldest = self._api, self._in_flight[0]
        result = api.vkWaitForFences(api.handle, 1, oldest.fence, True, timeout)
        if result == vk.VK_TIMEOUT:
            return
        if result:
            self._lose(result, "vkWaitForFences")
        self._in_flight.popleft()
        api.call("vkResetFences", 1, oldest.fence)
        self._idle_fences.append(oldest.fence)
        if oldest.reusable is not None:
            oldest.reusable.held.clear()
            self._idle_commands.append(oldest.reusable)

    def _lose(self, result: int, call: str) -> None:
        """Whatever the reason, work that was promised has not run: no later result can be right."""
        try:
            check(result, call)
        except Exception as error:
            lost = error if isinstance(error, DeviceLostError) else DeviceLostError(str(error))
            self._on_lost(lost)
            raise lost from None

    def _new_fence(self) -> Any:
        return ffi.new("VkFence*", self._api.create("Fence", vk.VkFenceCreateInfo()))

    def close(self) -> None:
        """The device is idle, and the command buffers have been freed."""
        for fence in self._idle_fences + [submission.fence for submission in self._in_flight]:
            self._api.destroy("Fence", fence[0])
        self._api.destroy("CommandPool", self._pool)
        self._in_flight.clear()
        self._idle_commands.clear()
        self.open = None
