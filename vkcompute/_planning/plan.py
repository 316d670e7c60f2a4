"""A computation made ready to run on one device."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from .._base.integers import next_power_of_two
from .._base.progress import progress
from .._base.resolver import varies
from .._device.device import Device, Storage, check_same_device
from .._nodes.node import Node
from .._nodes.operations import Clone
from .._runtime.info import DeviceInfo
from .schedule import Schedule, schedule

_MOST_ROOMY_OUTPUT = 1 << 20  # a result may be kept for long

Outline = tuple[Schedule, list[NDArray[Any]]]
"""All of a plan that depends on tracked numbers. The arrays are tables to upload."""


class Computation(NamedTuple):
    """What a plan is made from."""

    nodes: list[Node]
    """In program order. All are needed."""
    arguments: list[Node]
    captured: dict[Storage, Node]
    embedded: dict[Node, NDArray[Any]]
    updates: dict[Node, Node]
    """The last state of each argument and captured tensor that is written to."""
    results: Sequence[Node]
    """Each gets a buffer of its own on every run."""


def _with_room_to_grow(schedule: Schedule, info: DeviceInfo) -> Schedule:
    """Where sizes change, nearby ones should find the same buffers in the pool."""
    most = min(info.memory_bytes // 16, info.limits.binding_bytes, info.limits.allocation_bytes)
    outputs = [_roomy(size, _MOST_ROOMY_OUTPUT) for size in schedule.output_sizes]
    return Schedule(schedule.dispatches, outputs, [_roomy(n, most) for n in schedule.scratch_sizes])


def _roomy(size: int, most: int) -> int:
    rounded = next_power_of_two(size)
    return rounded if rounded <= most else size


class Plan:
    """One that was made with tracked numbers is an outline, and only what `resized` gives runs."""

    def __init__(self, computation: Computation, device: Device) -> None:
        nodes, arguments, captured, embedded, updates, results = computation
        for storage in captured:
            check_same_device(device, storage.device)
        tables = {node: array for node, array in embedded.items() if varies(array)}
        fixed = {node: array for node, array in embedded.items() if node not in tables}
        sources = [*captured.values(), *fixed, *tables, *arguments]
        taken, outputs, runtime = set(sources), [], device._runtime
        for node in results:
            if node in taken and node.size:
                node = Node(Clone(), node.dtype, node.shape, (node.whole(),))
                nodes.append(node)
            outputs.append(node)
            taken.add(node)
            runtime.check_size(node.size * node.dtype.itemsize)

        self.device = device
        with progress("planning"):
            self.schedule = schedule(
                nodes, sources, outputs, [*updates.values()], runtime.info, runtime.scratch_kind
            )
        self.captured = frozenset(captured)
        self.updated_arguments = [i for i, node in enumerate(arguments) if node in updates]
        self._updated_captures = {s for s, node in captured.items() if node in updates}
        self._reports_faults = self.schedule.reports_faults
        self._fixed = len(captured) + len(fixed)
        self._hold([*captured, *map(device._upload, fixed.values())])
        self.outline: Outline = (self.schedule, [*tables.values()])
        dispatches = self.schedule.dispatches
        if varies(self.outline):
            self._resizings = itertools.count()
            varying = [varies(dispatch) for dispatch in dispatches]
            self._prepare = runtime.prepare_resizable(dispatches, self._fixed, varying)
        else:
            runtime.check_size(max(self.schedule.scratch_sizes, default=0))
            self._queue = runtime.prepare(dispatches, self._fixed)

    def resized(self, outline: Outline) -> Self:
        """The plan for other numbers, from the `outline` with those filled in."""
        if outline is self.outline:  # nothing in it varies
            return self
        plan = object.__new__(type(self))
        vars(plan).update(vars(self))
        plan.schedule, tables = outline
        if next(self._resizings):
            plan.schedule = _with_room_to_grow(plan.schedule, self.device._runtime.info)
        plan._queue = self._prepare(plan.schedule.dispatches)
        if tables:
            plan._hold([*self.held[: self._fixed], *map(self.device._upload, tables)])
        return plan

    def _hold(self, storages: list[Storage]) -> None:
        self.held = storages
        self.own_bytes = sum(storage.buffer.size for storage in storages[len(self.captured) :])
        """The device memory that goes when the plan does."""
        self._held_buffers = [storage.buffer for storage in storages]

    def check_aliases(self, arguments: Sequence[Storage]) -> None:
        """The plan takes its inputs for separate memory, so it would miss such an update."""
        is_shared = not self._updated_captures.isdisjoint(arguments)
        for position in self.updated_arguments:
            is_shared |= arguments[position] in self.captured
            is_shared |= arguments.count(arguments[position]) > 1
        if is_shared:
            raise ValueError(
                "a tensor that is updated in place shares its memory with another argument or a "
                "captured tensor: pass a copy"
            )

    def run(self, storages: list[Storage], outputs: Sequence[Storage | None] = ()) -> None:
        """`storages` are the arguments'. The outputs', new unless given, are appended to it."""
        device = self.device
        allocate, (_, output_sizes, scratch_sizes) = device._runtime.allocate, self.schedule
        if self._updated_captures or self.updated_arguments:
            self.check_aliases(storages)
        given_count = len(storages)
        if outputs:
            for given, size in zip(outputs, output_sizes, strict=True):
                storages.append(given or Storage(device, allocate(size)))
        else:
            for size in output_sizes:
                storages.append(Storage(device, allocate(size)))
        buffers, is_suspect = self._held_buffers.copy(), self._reports_faults
        for storage in storages:
            buffers.append(storage.buffer)
            if storage.suspicions:
                is_suspect = True
        if not (scratch_sizes or is_suspect):
            self._queue(buffers)
            return
        scratch = [Storage(device, allocate(size)) for size in scratch_sizes]
        buffers += [storage.buffer for storage in scratch]
        if self._reports_faults:
            buffers.append(device._faults.own_word().buffer)
        self._queue(buffers)
        if is_suspect:
            written = [*storages[given_count:], *(storages[i] for i in self.updated_arguments)]
            device._faults.pass_on(
                storages, [*written, *self._updated_captures], self._reports_faults
            )
        # They go back to the pool in reverse order, so the next run gets the same ones.
        while scratch:
            scratch.pop()
