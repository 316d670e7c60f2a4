"""Running plans with NumPy in place of shaders, to test far more of them than a driver can compile.

Tracing, placement, grouping and the sharing of scratch buffers are the real ones. A kernel whose
threads race, which a software device would rarely show, is an error here.
"""

from contextlib import contextmanager
from unittest import mock

import numpy as np

import vkcompute as vc
from tests.support import planned_for
from vkcompute._hooks.primitive import Primitive
from vkcompute._nodes.operations import Apply, Constant, Copy, Gather, Iota, Update
from vkcompute._planning import schedule
from vkcompute._runtime.interface import Binding, Dispatch, Download
from vkcompute._tracing.variables import Changes

ANY_THREAD = -2


@contextmanager
def interpreted(**limits):
    runtime = vc.default_device()._runtime

    def run(dispatches, buffers):
        memory = {buffer: np.empty(buffer.size, np.uint8) for buffer in buffers}
        runtime.download([Download(buffer, 0, data) for buffer, data in memory.items()])
        for dispatch in dispatches:
            slots = zip(dispatch.shader.slots, dispatch.bindings, strict=True)
            dispatch.shader.run({slot: memory[buffers[binding.slot]] for slot, binding in slots})
        for buffer, data in memory.items():
            runtime.upload(buffer, data)

    def prepare(dispatches, fixed=0):
        return lambda buffers: run(dispatches, buffers)

    with (
        planned_for(**limits),
        mock.patch.object(schedule, "_plan", _plan),
        mock.patch.object(runtime, "prepare", prepare),
        # A kernel here reads its sizes from the nodes, so each call needs a trace of its own.
        mock.patch.object(Changes, "note", return_value=False),
    ):
        yield


def _plan(work, group):
    kernel = Kernel(work)
    scratch = work.primitive.operation.scratch_bindings if work.primitive else 0
    assert len(kernel.slots) + scratch <= work.info.limits.bindings
    bindings = tuple(Binding(slot, writes) for slot, writes in kernel.slots.items())
    work.dispatches.append(Dispatch(kernel, bindings, b"", (1, 1, 1), label=work.label))


def _positions(layout, elements):
    positions = np.full(elements.shape, layout.offset)
    for size, stride in zip(reversed(layout.shape), reversed(layout.strides), strict=True):
        elements, coordinates = np.divmod(elements, size)
        positions += coordinates * stride
    return positions


class Kernel:
    """One thread for each element. All loads come before all stores."""

    def __init__(self, work):
        self.work = work
        self.slots = {}
        for node in work.computed:
            for view in node.operands[isinstance(node.operation, Update) :]:
                if not work.computes(view.node):
                    self.slots[work.slot(view.node)] = False
            if node.operation.reports_faults:
                self.slots[work.slot(work.fault)] = True
        self.slots |= {work.slot(node): True for node in work.stored}

    def run(self, memory):
        self.memory, self.loads = memory, []
        stores = [(node, *self.prepare_store(node)) for node in self.work.stored]
        written = [(id(self.buffer(node)), p) for node, places, _ in stores for p in set(places)]
        assert len(set(written)) == len(written), "two nodes are written to one place"
        owners = {id(self.buffer(node)): self.work.slot(node) for node, _, _ in stores}
        assert len(owners) == len({self.work.slot(node) for node, _, _ in stores})
        for node, positions, values in stores:
            writer = np.full(node.size, -1)
            writer[positions] = np.arange(len(positions))
            for loaded, places, threads in self.loads:
                if self.buffer(loaded) is self.buffer(node):
                    assert self.work.slot(loaded) == self.work.slot(node), "shared too early"
                    assert np.all((writer[places] == -1) | (writer[places] == threads)), "a race"
            self.buffer(node).view(node.dtype)[positions] = values

    def buffer(self, node):
        return self.memory[self.work.slot(node)]

    def prepare_store(self, node):
        if not isinstance(node.operation, Update):
            threads = np.arange(node.size)
            return threads, self.evaluate(node, threads, threads)
        target, values, *indices = node.operands
        elements = threads = np.arange(values.layout.size)
        if indices:
            elements = self.look_up(target, indices, threads, threads)
        return _positions(target.layout, elements), self.read(values, threads, threads)

    def read(self, view, elements, threads):
        return self.evaluate(view.node, _positions(view.layout, elements), threads)

    def look_up(self, table, indices, elements, threads):
        return np.ravel_multi_index([self.read(i, elements, threads) for i in indices], table.shape)

    def evaluate(self, node, elements, threads):
        if not self.work.computes(node):
            self.loads.append((node, elements, threads))
            return self.buffer(node).view(node.dtype)[elements]
        match node.operation:
            case Constant(bits):
                return np.full(elements.shape, bits, f"u{node.dtype.itemsize}").view(node.dtype)
            case Iota():
                return elements.astype(node.dtype)
            case Copy():
                return self.read(node.operands[0], elements, threads).view(node.dtype)
            case Gather():
                source, *indices = node.operands
                return self.read(source, self.look_up(source, indices, elements, threads), threads)
            case Apply(function):
                values = [self.read(view, elements, threads) for view in node.operands]
                if not function.startswith("to_"):
                    values = [getattr(np, node.operation.name)(*values)]
                return values[0].astype(node.dtype)
        assert isinstance(node.operation, Primitive)
        if node is self.work.primitive:  # a product of one vector can be computed anywhere
            assert np.array_equal(elements, threads), "a thread has only its own result"
        operands = [
            self.read(view, np.arange(view.layout.size), ANY_THREAD).reshape(view.shape)
            for view in node.operands
        ]
        return _PRIMITIVES[node.operation.name](*operands).ravel()[elements]


def _softmax(x):
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


_PRIMITIVES = {"matmul": np.matmul, "softmax": _softmax}
