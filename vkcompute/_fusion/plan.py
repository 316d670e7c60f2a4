"""A graph made ready to run on one device."""

from collections.abc import Sequence

from .._device import Device, Storage
from .._kernels.nodes import Node
from .graph import Graph, check_same_device
from .schedule import schedule


class Plan:
    def __init__(self, graph: Graph, results: Sequence[Node], device: Device) -> None:
        """Each of `results` gets a new buffer on every run. None is an input, updated or not."""
        for storage in graph.captured:
            check_same_device(device, storage.device)
        variables = [*graph.arguments, *graph.captured.values()]
        inputs = [node for node, _ in (*variables, *graph.embedded)]
        # Equal results, and embedded data, would otherwise share one buffer between tensors.
        nodes, taken, outputs = graph.nodes, set(inputs), []
        for node in results:
            outputs.append(graph.clone(node) if node in taken else node)
            taken.add(node)
        self.updated = [i for i, (first, now) in enumerate(variables) if now.node is not first]
        """The positions of the inputs that it writes to."""
        updates = [variables[position][1].node for position in self.updated]
        self.schedule = schedule(nodes, inputs, outputs, updates, device._runtime.info)
        self.device = device
        self.held = [*graph.captured, *(device._upload(array) for _, array in graph.embedded)]
        self._fault = device._fault_word() if self.schedule.reports_faults else None
        self._queue = device._runtime.prepare(self.schedule.dispatches)

    def run(self, storages: list[Storage], outputs: Sequence[Storage | None] = ()) -> None:
        """`storages` are the arguments'. The held ones and the outputs are appended to it."""
        device = self.device
        runtime, (_, output_sizes, scratch_sizes) = device._runtime, self.schedule
        if self.held:
            storages += self.held
        for position in self.updated:
            if storages.count(storages[position]) > 1:
                raise ValueError(
                    "a tensor that is updated in place is also passed or captured as another input"
                )
        if outputs:
            for given, size in zip(outputs, output_sizes, strict=True):
                storages.append(given or Storage(device, runtime.allocate(size)))
        else:
            for size in output_sizes:
                storages.append(Storage(device, runtime.allocate(size)))
        buffers = [storage.buffer for storage in storages]
        if not scratch_sizes and self._fault is None:
            self._queue(buffers)
            return
        # They go back to the pool in reverse order, so the next run gets the same ones.
        scratch = [Storage(device, runtime.allocate(size)) for size in scratch_sizes]
        buffers += [storage.buffer for storage in scratch]
        if self._fault is not None:
            buffers.append(self._fault.buffer)
        self._queue(buffers)
        if self._fault is not None:
            device._fault_is_possible = True
        while scratch:
            scratch.pop()
