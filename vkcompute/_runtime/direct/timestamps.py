"""Timing dispatches with the device's own clock."""

from collections.abc import Sequence
from functools import partial

from ..api import Functions, ffi, vk
from ..interface import Dispatch, Timing
from .commands import BoundDispatch, Hazards
from .memory import DirectBuffer
from .ownership import Owner
from .queue import Queue

_QUERIES = 2048  # two for each dispatch
_STAGE = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT


class Timestamps:
    """Puts each dispatch between two timestamps, behind a barrier so that it runs alone."""

    def __init__(
        self, api: Functions, queue: Queue, owner: Owner, valid_bits: int, period: float
    ) -> None:
        """`period` is the nanoseconds in one tick."""
        self._api = api
        self._queue = queue
        info = vk.VkQueryPoolCreateInfo(queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=_QUERIES)
        self._pool = api.create("QueryPool", info)
        self._token = owner.own(partial(api.destroy, "QueryPool", self._pool))
        self._mask = (1 << valid_bits) - 1
        self._seconds_per_tick = period * 1e-9
        self._unread: list[Dispatch] = []
        self._previous_tick: int | None = None
        self._ticks = 0
        self._timings: list[Timing] = []

    def dispatch(
        self, bound: BoundDispatch, buffers: Sequence[DirectBuffer], hazards: Hazards
    ) -> None:
        if 2 * len(self._unread) == _QUERIES:
            self.read()
        api, commands, query = self._api, self._queue.commands(), 2 * len(self._unread)
        commands.held.append(self._token)
        api.vkCmdResetQueryPool(commands.handle, self._pool, query, 2)
        commands.barrier(hazards)
        api.vkCmdWriteTimestamp(commands.handle, _STAGE, self._pool, query)
        commands.dispatch(bound, buffers, hazards)
        api.vkCmdWriteTimestamp(commands.handle, _STAGE, self._pool, query + 1)
        self._unread.append(bound.dispatch)

    def read(self) -> list[Timing]:
        """Wait, and return the timings of all dispatches so far."""
        self._queue.wait(self._queue.next_number)
        unread, self._unread = self._unread, []
        if unread:
            ticks = ffi.new("uint64_t[]", 2 * len(unread))
            results = (ffi.sizeof(ticks), ticks, 8, vk.VK_QUERY_RESULT_64_BIT)
            self._api.call("vkGetQueryPoolResults", self._pool, 0, len(ticks), *results)
            times = [self._seconds(tick) for tick in ticks]
            self._timings += map(Timing, unread, times[::2], times[1::2])
        return self._timings

    def _seconds(self, tick: int) -> float:
        """Since the first timestamp. The counter may wrap, so add up its steps."""
        if self._previous_tick is not None:
            self._ticks += (tick - self._previous_tick) & self._mask
        self._previous_tick = tick
        return self._ticks * self._seconds_per_tick
