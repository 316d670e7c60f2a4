"""Describing work once, on placeholders."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

from .._base.errors import Status
from .._base.layout import check_rank
from .._device.device import DeviceLike, as_device
from .._nodes.node import Node
from .._planning.plan import Plan
from .._runtime.interface import Finalized
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from .graph import FOREIGN_PLACEHOLDER, Graph, recording
from .workload import Port, Workload

__all__ = ["Sketch", "Workload"]


class Sketch:
    """Records what is done to its placeholders, to be fused into a `Workload`. Needs no device.

    Any call with a placeholder among its arguments is recorded. Inside `with sketch:` all others
    are too, such as `vkcompute.zeros` or a function of real tensors alone. Real tensors are
    captured: the workload reads them afresh on each run.
    """

    def __init__(self) -> None:
        self._graph = Graph(device=None)
        self._inputs: list[Port] = []
        self._outputs: list[tuple[Node, Port]] = []
        self._entries: list[Graph | None] = []
        """What was being recorded outside each `with`."""
        self._finalizer = Finalized()  # the graph is a cycle, which is collected much later
        self._finalizer.__del__ = self._graph.captured.clear

    def input(self, info: TensorInfo) -> Tensor:
        """A placeholder for the workload's next argument."""
        if not isinstance(info, TensorInfo):
            raise TypeError(f"Sketch.input takes a TensorInfo: got {type(info).__name__}")
        check_rank(info.shape)
        port = Port.of(f"input {len(self._inputs)}", info)
        self._inputs.append(port)
        return port.tensor(self._graph.add_argument(port.dtype, port.extent))

    def validate(self, op: Any, *inputs: Any, out: Any = None) -> Status:
        """Whether an operator would accept these placeholders. The sketch is not changed."""
        if not hasattr(op, "validate"):
            raise TypeError(
                f"Sketch.validate takes an operator of vkcompute.ops: got {op!r}. A function has "
                "no `validate`: it checks its arguments when it is called on the placeholders"
            )
        if any(isinstance(x, Tensor) and self._graph.is_foreign(x) for x in (*inputs, out)):
            return Status(f"{type(op).__name__}: {FOREIGN_PLACEHOLDER}")
        *infos, out_info = (x.info if isinstance(x, Tensor) else x for x in (*inputs, out))
        status: Status = op.validate(*infos, out=out_info)
        return status

    def output(self, tensor: Tensor) -> None:
        """Make the value that `tensor` has now the workload's next result."""
        if not isinstance(tensor, Tensor):
            raise TypeError(f"Sketch.output takes a placeholder: got {type(tensor).__name__}")
        info = replace(tensor.info, padding=0)
        self._outputs.append(
            (self._graph.result(tensor), Port.of(f"out[{len(self._outputs)}]", info))
        )

    def compile(self, device: DeviceLike | None = None) -> Workload:
        """Fuse and plan what has been recorded so far, by default where its captured tensors are.

        The sketch is not changed: it can be added to, and compiled again for any device.
        """
        graph = self._graph
        if not (self._outputs or graph.has_updates):
            raise ValueError("the sketch has no result: name one with `sketch.output`")
        if device is None and graph.captured:
            device = next(iter(graph.captured)).device
        device = as_device(device)
        device._runtime.check_usable()
        plan = Plan(graph.computation([node for node, _ in self._outputs]), device)
        return Workload(plan, self._inputs, [port for _, port in self._outputs])

    def __enter__(self) -> Self:
        outer, depth = recording.get(), len(self._entries)
        try:
            self._entries.append(outer)
            self._graph.sees_every_call = True
            recording.set(self._graph)
        except BaseException:  # Ctrl-C, after which no `__exit__` would come
            recording.set(outer)
            del self._entries[depth:]
            self._graph.sees_every_call = bool(depth)
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        recording.set(self._entries.pop())
        self._graph.sees_every_call = bool(self._entries)

    def __copy__(self) -> Self:
        """A second object would share the graph, and lose its captured tensors with the first."""
        return self

    def __repr__(self) -> str:
        return f"<Sketch: inputs {len(self._inputs)}, outputs {len(self._outputs)}>"
