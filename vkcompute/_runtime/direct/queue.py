"""Batched, asynchronous submission."""

import time
from collections import deque
from typing import Any, NamedTuple

from ..api import Functions, ffi, vk
from .commands import CommandBuffer
from .ownership import Owner

# A submission costs the host as much as ten calls. The first batch after a wait is small, so that
# the device starts soon, and each further one is twice as large.
_FIRST_BATCH_DISPATCHES = 64
_FIRST_BATCH_WORK = 64 << 20
_LARGEST_BATCH_DISPATCHES = 512
_MOST_IN_FLIGHT = 16
_ALWAYS_IN_FLIGHT = 3  # however long they run: the device must not go idle between them
_WAIT_NANOSECONDS = 50_000_000  # Python sees Ctrl-C between waits
# A thread that blocks wakes 30 to 65 us late on an H100. After this long, that hardly counts.
_POLL_SECONDS = 0.002


class _Submission(NamedTuple):
    number: int
    fence: Any
    commands: CommandBuffer
    work_before: int
    """That of all earlier submissions together."""


class Queue:
    def __init__(
        self,
        api: Functions,
        family: int,
        owner: Owner,
        binding_bytes: int,
        most_work: int,
        polls: bool,
    ) -> None:
        """With `most_work` in flight, the host waits before it queues more. A batch has half."""
        self._api = api
        self._owner = owner
        self._binding_bytes = binding_bytes
        self._most_work = most_work
        self._poll_seconds = _POLL_SECONDS if polls else 0.0
        handle = ffi.new("VkQueue*")
        api.vkGetDeviceQueue(api.handle, family, 0, handle)
        self._handle = handle[0]
        pool_info = vk.VkCommandPoolCreateInfo(
            flags=vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, queueFamilyIndex=family
        )
        self._pool = api.create("CommandPool", pool_info)
        self._submit_info = ffi.new("VkSubmitInfo*", (vk.VK_STRUCTURE_TYPE_SUBMIT_INFO,))
        self._submit_info.commandBufferCount = 1
        self._in_flight: deque[_Submission] = deque()
        self._idle_commands: list[CommandBuffer] = []
        self._fences: list[Any] = []
        self._idle_fences: list[Any] = []
        self._work = 0
        self.open: CommandBuffer | None = None
        """The commands that are recorded and not yet submitted."""
        self.next_number = 0
        """The number that the next submission gets."""
        self._start_small()

    def _start_small(self) -> None:
        self.batch_dispatches = _FIRST_BATCH_DISPATCHES
        self.batch_work = _FIRST_BATCH_WORK

    def new_command_buffer(self, *, is_recording: bool = False) -> CommandBuffer:
        return CommandBuffer(self._api, self._pool, self._owner, self._binding_bytes, is_recording)

    def commands(self) -> CommandBuffer:
        if self.open is None:
            self._make_room()
            idle = self._idle_commands
            commands = idle.pop() if idle else self.new_command_buffer()
            commands.begin()
            self.open = commands
        return self.open

    def submit_if_full(self) -> None:
        commands = self.open
        if commands and (
            commands.dispatches >= self.batch_dispatches or commands.work >= self.batch_work
        ):
            self.submit()
            self.batch_dispatches = min(2 * self.batch_dispatches, _LARGEST_BATCH_DISPATCHES)
            self.batch_work = min(2 * self.batch_work, self._most_work // 2)

    def submit(self) -> None:
        api, commands = self._api, self.open
        if commands is None:
            return
        self._submit_info.pCommandBuffers = commands.handles
        fence = self._idle_fences.pop() if self._idle_fences else self._new_fence()
        submission = _Submission(self.next_number, fence, commands, self._work)
        end, submit = api.vkEndCommandBuffer, api.vkQueueSubmit

        # Ctrl-C strikes after a call. From here on, every step must happen all the same.
        self.open = None
        self.next_number += 1
        self._work += commands.work
        self._in_flight += (submission,)
        ended = 0
        try:
            ended = end(commands.handle)
        finally:
            result = ended or submit(self._handle, 1, self._submit_info, fence[0])
        if result:
            # Whatever the reason, work that was promised has not run: no later result can be right.
            api.lose(result, "vkEndCommandBuffer" if ended else "vkQueueSubmit")

    def wait(self, number: int) -> None:
        """Wait for the submission with this number and all before it."""
        if number >= self.next_number:
            self.submit()
        if self._poll_seconds:
            self._poll(number)
        while self._in_flight and self._in_flight[0].number <= number:
            self._retire_oldest()
        if not self._in_flight:
            self._start_small()

    def _poll(self, number: int) -> None:
        """Briefly. The blocking wait that follows reports any failure."""
        if fences := [x.fence[0] for x in self._in_flight if x.number <= number]:
            status, device = self._api.vkGetFenceStatus, self._api.handle
            end = time.perf_counter() + self._poll_seconds
            while status(device, fences[-1]) == vk.VK_NOT_READY and time.perf_counter() < end:
                pass

    def _make_room(self) -> None:
        in_flight = self._in_flight
        while len(in_flight) >= _ALWAYS_IN_FLIGHT and (
            len(in_flight) >= _MOST_IN_FLIGHT
            or self._work - in_flight[0].work_before > self._most_work
        ):
            self._retire_oldest()

    def _retire_oldest(self) -> None:
        api, oldest = self._api, self._in_flight[0]
        result = api.vkWaitForFences(api.handle, 1, oldest.fence, True, _WAIT_NANOSECONDS)
        if result == vk.VK_TIMEOUT:
            return
        if result:
            api.lose(result, "vkWaitForFences")
        self._in_flight.popleft()
        api.call("vkResetFences", 1, oldest.fence)
        self._idle_fences.append(oldest.fence)
        oldest.commands.held.clear()
        self._idle_commands.append(oldest.commands)

    def _new_fence(self) -> Any:
        self._fences.append(ffi.new("VkFence*", self._api.create("Fence", vk.VkFenceCreateInfo())))
        return self._fences[-1]

    def close(self) -> None:
        """The device is idle."""
        self._owner.close()
        for fence in self._fences:
            self._api.destroy("Fence", fence[0])
        self._api.destroy("CommandPool", self._pool)
        self._in_flight.clear()
        self._idle_commands.clear()
        self.open = None
