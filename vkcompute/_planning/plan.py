"""A computation made ready to run on one device."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from .._device.device import Device, Storage, check_same_device
from .._nodes.node import Node
from .._nodes.operations import Clone, Constant
from .._runtime.interface import Dispatch
from .schedule import schedule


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


class Plan:
    def __init__(self, computation: Computation, device: Device) -> None:
        nodes, arguments, captured, embedded, updates, results = computation
        for storage in captured:
            check_same_device(device, storage.device)
        sources = [*captured.values(), *embedded, *arguments]
        taken, outputs = set(sources), []
        for node in results:
            if node in taken and node.size:
                node = Node(Clone(), node.dtype, node.shape, (node.whole(),))
                nodes.append(node)
            outputs.append(node)
            taken.add(node)
            device._runtime.check_size(node.size * node.dtype.itemsize)

        self.device = device
        self.schedule = schedule(nodes, sources, outputs, [*updates.values()], device._runtime.info)
        device._runtime.check_size(max(self.schedule.scratch_sizes, default=0))
        self.captured = frozenset(captured)
        self.updated_arguments = [i for i, node in enumerate(arguments) if node in updates]
        self._updated_captures = {s for s, node in captured.items() if node in updates}
        scalars = [node.dtype for node in nodes if isinstance(node.operation, Constant)]
        self.scalar_dtype = scalars[0] if len(scalars) == 1 and scalars[0].itemsize <= 4 else None
        """If it has exactly one scalar, of one word."""
        self._held = [*captured, *map(device._upload, embedded.values())]
        self._held_buffers = [storage.buffer for storage in self._held]
        self._fault = device._fault_word() if self.schedule.reports_faults else None
        self._queue = device._runtime.prepare(self.schedule.dispatches, fixed=len(self._held))

    def with_dispatches(self, dispatches: list[Dispatch]) -> Self:
        """A plan that queues these instead, on the same buffers."""
        plan = copy.copy(self)
        plan.schedule = self.schedule._replace(dispatches=dispatches)
        plan._queue = self.device._runtime.prepare(dispatches, fixed=len(self._held))
        return plan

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
        if outputs:
            for given, size in zip(outputs, output_sizes, strict=True):
                storages.append(given or Storage(device, allocate(size)))
        else:
            for size in output_sizes:
                storages.append(Storage(device, allocate(size)))
        buffers = self._held_buffers.copy()
        for storage in storages:
            buffers.append(storage.buffer)
        if not scratch_sizes and self._fault is None:
            self._queue(buffers)
            return
        scratch = [Storage(device, allocate(size)) for size in scratch_sizes]
        buffers += [storage.buffer for storage in scratch]
        if self._fault is not None:
            buffers.append(self._fault.buffer)
        self._queue(buffers)
        if self._fault is not None:
            device._fault_is_possible = True
        # They go back to the pool in reverse order, so the next run gets the same ones.
        while scratch:
            scratch.pop()
