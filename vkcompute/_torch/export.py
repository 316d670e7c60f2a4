"""One ONNX model of dynamo's graph."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.export import Dim

from .arrays import to_array, to_tensor
from .signature import Signature
from .weights import Sessions

aten = torch.ops.aten


class Export:
    """Runs the graph for the arguments that it `fits`, and gives every result as a new tensor."""

    def __init__(
        self,
        graph: torch.fx.GraphModule,
        signature: Signature,
        arguments: Sequence[Any],
        options: Mapping[str, Any],
    ) -> None:
        module = _Functional(graph, signature, arguments)
        program = module.export(arguments)
        _check_not_training(program.exported_program.graph)
        names = program.exported_program.graph_signature
        if written := set(names.user_inputs_to_mutate.values()):
            positions = zip(module.inputs, names.user_inputs, strict=True)
            module.written = [i for i, name in positions if name in written]
            program = module.export(arguments)
        self._written = module.written
        self._floats = module.floats
        self._are_complex = signature.are_complex + [
            arguments[i].is_complex() for i in self._written
        ]
        weights = [i for i in signature.weights if i not in self._written]
        self._weights = {_name(i): i for i in weights}
        self._feeds = {_name(i): i for i in module.inputs if i not in weights}
        # The exporter may fix a size or an integer that dynamo left free.
        nodes = program.exported_program.graph.find_nodes(op="placeholder")[-len(module.inputs) :]
        self._fixed = [
            (i, axis, int(size))
            for i, node in zip(module.inputs, nodes, strict=False)
            if i not in weights
            for axis, size in enumerate(_sizes(node.meta["val"]))
            if isinstance(size, int) or size.node.expr.is_number
        ]
        self._sessions = Sessions(program.model_proto, options)

    def fits(self, arguments: Sequence[Any]) -> bool:
        return all(_sizes(arguments[i])[axis] == size for i, axis, size in self._fixed) and all(
            arguments[i].item().hex() == value.hex() for i, value in self._floats.items()
        )

    def run(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        for i in self._written:
            _check_unshared(i, arguments)
        session = self._sessions.session_for({k: arguments[i] for k, i in self._weights.items()})
        feeds = {}
        for declared in session.get_inputs():
            x = arguments[self._feeds[declared.name]]
            feeds[declared.name] = (
                to_array(x) if torch.is_tensor(x) else np.array(x, ndmin=len(declared.shape))
            )
        results = list(map(to_tensor, session.run(None, feeds), self._are_complex))
        with torch.no_grad():
            for i in reversed(self._written):
                arguments[i].copy_(results.pop())
        return results


class _Functional(torch.nn.Module):
    """The graph with only tensors for results. The arguments that it writes to come last."""

    def __init__(
        self, graph: torch.fx.GraphModule, signature: Signature, arguments: Sequence[Any]
    ) -> None:
        super().__init__()
        self.graph, self.signature = graph, signature
        self.floats = {i: np.float64(arguments[i].item()) for i in signature.floats}
        """NumPy's have the `item` method that the graph calls."""
        known = self.floats.keys() | signature.sizes.keys()
        self.inputs = [i for i in range(len(arguments)) if i not in known]
        self.written: list[int] = []

    def forward(self, *inputs: Any) -> list[torch.Tensor]:
        values: dict[int, Any] = dict(zip(self.inputs, inputs, strict=True)) | self.floats
        values |= {i: values[x].shape[axis] for i, (x, axis) in self.signature.sizes.items()}
        values |= {i: values[i].clone() for i in self.written}
        results = self.graph(*(values[i] for i in sorted(values)))
        return [_as_tensor(x) for x in (*results, *(values[i] for i in self.written))]

    def export(self, arguments: Sequence[Any]) -> Any:
        free_axes = self.signature.free_axes
        shapes = tuple(
            dict.fromkeys(free_axes[i], Dim.AUTO) if i in free_axes else Dim.AUTO
            for i in self.inputs
        )
        with torch.inference_mode(False), torch.no_grad(), _quietly():
            try:
                return torch.onnx.export(
                    self.eval(),
                    tuple(_placeholder(arguments[i]) for i in self.inputs),
                    input_names=list(map(_name, self.inputs)),
                    dynamic_shapes=(shapes,) if shapes else None,
                    verbose=False,
                )
            except torch.onnx.OnnxExporterError as error:
                cause: BaseException = error
                while cause.__cause__:
                    cause = cause.__cause__
                raise NotImplementedError(
                    f"vkcompute cannot run this graph, as PyTorch cannot export it to ONNX: {cause}"
                ) from error


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's advice, such as to install torchvision, is not for our users."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _check_not_training(graph: torch.fx.Graph) -> None:
    """The exporter silently drops the training mode of a norm that has running statistics."""
    norms = (aten._native_batch_norm_legit_functional.default, aten.instance_norm.default)
    for node in graph.nodes:
        if node.target in norms and node.args[3] is not None and node.args[5]:
            raise NotImplementedError(
                "vkcompute runs inference only, but this graph updates a norm's running "
                "statistics: call model.eval()"
            )


def _check_unshared(written: int, arguments: Sequence[Any]) -> None:
    """Each argument is uploaded by itself, so the others would not see the write."""
    target = arguments[written]
    for i, other in enumerate(arguments):
        if (
            i != written
            and torch.is_tensor(other)
            and other.untyped_storage() is target.untyped_storage()
            and np.shares_memory(to_array(other), to_array(target))
        ):
            raise NotImplementedError(
                "vkcompute cannot run a graph that writes to an argument which overlaps another"
            )


def _name(position: int) -> str:
    return f"argument_{position}"


def _sizes(value: Any) -> Sequence[Any]:
    return value.shape if torch.is_tensor(value) else [value]


def _placeholder(value: Any) -> Any:
    """The exporter needs no elements, and must not keep the weights alive."""
    return (
        torch.empty_strided(value.shape, value.stride(), dtype=value.dtype)
        if torch.is_tensor(value)
        else value
    )


def _as_tensor(value: Any) -> torch.Tensor:
    if torch.is_tensor(value):
        return value.clone()  # ONNX's outputs need names of their own
    is_bool, is_int = isinstance(value, bool | torch.SymBool), isinstance(value, int | torch.SymInt)
    dtype = torch.bool if is_bool else torch.int64 if is_int else torch.float32
    return torch.scalar_tensor(value, dtype=dtype)
