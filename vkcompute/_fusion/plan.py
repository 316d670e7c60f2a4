"""A graph made ready to run on one device."""

import copy
from collections.abc import Sequence
from typing import Self

from .._device import Device, Storage
from .._kernels.index import OverLimit
from .._kernels.nodes import Node
from .._kernels.operations import Clone, Constant
from .._runtime.interface import Dispatch
from .graph import Graph, check_same_device
from .schedule import schedule


class Plan:
    def __init__(self, graph: Graph, results: Sequence[Node], device: Device) -> None:
        """Each of `results` gets a buffer of its own on every run. The graph is not changed."""
        inputs = [*graph.arguments, *graph.captured.values()]
        updated = [given.variable.node for given in inputs if given.is_updated]
        needed = graph.needed_for([*results, *updated])
        captured = {s: given for s, given in graph.captured.items() if given.node in needed}
        embedded = {node: array for node, array in graph.embedded.items() if node in needed}
        for storage in captured:
            check_same_device(device, storage.device)
        sources = [given.node for given in captured.values()]
        sources += [*embedded, *(given.node for given in graph.arguments)]

        nodes = [node for node in graph.nodes if node in needed]
        taken, outputs = set(sources), []
        for node in results:
            if node in taken and node.size:
                node = Node(Clone(), node.dtype, node.shape, (node.whole(),))
                nodes.append(node)
            outputs.append(node)
            taken.add(node)

        self.device = device
        try:
            self.schedule = schedule(nodes, sources, outputs, updated, device._runtime.info)
        except OverLimit:
            for node in outputs:  # a result that could never exist is the better explanation
                device._runtime.check_size(node.size * node.dtype.itemsize)
            raise
        self.captured = frozenset(captured)
        self.updated_arguments = [i for i, given in enumerate(graph.arguments) if given.is_updated]
        self._updated_captures = {s for s, given in captured.items() if given.is_updated}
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
