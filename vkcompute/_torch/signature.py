"""What dynamo knows of a graph's arguments and results."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch


class View(NamedTuple):
    """A result that shares the memory of a value. Values are the arguments, then the results."""

    base: int
    layout: list[Any]
    """The offset from the base, the sizes and the strides, as ints or SymPy's expressions."""


class Signature:
    """Arguments and results are known by their positions."""

    def __init__(self, graph: torch.fx.Graph) -> None:
        nodes = graph.find_nodes(op="placeholder")
        arguments = [node.meta["example_value"] for node in nodes]
        results = [node.meta["example_value"] for node in graph.output_node().args[0]]
        _check_supported(arguments, results)
        self.free_axes = {i: _free_axes(x) for i, x in enumerate(arguments) if torch.is_tensor(x)}
        self.weights = [i for i, x in self.free_axes.items() if _is_weight(nodes[i]) and not x]
        self.floats = [i for i, x in enumerate(nodes) if x.meta["grapharg"].pass_arg_as_tensor]
        """Python's floats, which dynamo wraps in tensors if they may change."""
        self._symbols = {
            _expression(x): i for i, x in enumerate(arguments) if isinstance(x, torch.SymInt)
        }
        self.sizes = {
            self._symbols[size]: (i, axis)
            for i, axes in self.free_axes.items()
            for axis in axes
            if (size := _expression(arguments[i].shape[axis])) in self._symbols
        }
        """For each integer that is a tensor's size, that tensor and its axis."""
        self.are_complex = [torch.is_tensor(x) and x.is_complex() for x in results]
        self.numbers = [i for i, x in enumerate(results) if not torch.is_tensor(x)]
        self.views = {
            i: view
            for i, x in enumerate(results)
            if torch.is_tensor(x) and (view := _as_view(x, arguments, results))
        }

    def make_view(self, view: View, values: Sequence[Any]) -> torch.Tensor:
        offset, *rest = (
            x
            if isinstance(x, int)
            else int(x.subs({s: values[i] for s, i in self._symbols.items()}))
            for x in view.layout
        )
        base, rank = values[view.base], len(rest) // 2
        return base.as_strided(rest[:rank], rest[rank:], base.storage_offset() + offset)


def _check_supported(arguments: list[Any], results: list[Any]) -> None:
    for tensor in filter(torch.is_tensor, [*arguments, *results]):
        if tensor.device.type != "cpu":
            raise NotImplementedError(
                f"vkcompute takes a model and inputs on the CPU: got a tensor on {tensor.device}"
            )
    if any(x.grad_fn is not None for x in filter(torch.is_tensor, results)):
        raise NotImplementedError(
            "vkcompute runs inference only, but this graph needs gradients: call the model under "
            "torch.no_grad() or torch.inference_mode()"
        )


def _is_weight(node: torch.fx.Node) -> bool:
    is_held_by_a_module = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    return bool(is_held_by_a_module) or isinstance(node.meta["example_value"], torch.nn.Parameter)


def _expression(size: Any) -> Any:
    value = size if isinstance(size, int) else size.node.expr
    return int(value) if isinstance(value, int) or value.is_number else value


def _free_axes(tensor: torch.Tensor) -> list[int]:
    return [axis for axis, x in enumerate(tensor.shape) if not isinstance(_expression(x), int)]


def _as_view(result: torch.Tensor, arguments: list[Any], results: list[Any]) -> View | None:
    """After a graph break, the program may write to a view and expect its base to change."""
    for position, base in enumerate([*arguments, *results]):
        if not torch.is_tensor(base) or base.dtype != result.dtype:
            continue
        if base.untyped_storage() is not result.untyped_storage():
            continue
        # A session's results are contiguous, and have only their own elements.
        if position < len(arguments) or (base is result._base and base.is_contiguous()):
            offset = result.storage_offset() - base.storage_offset()
            layout = [_expression(x) for x in (offset, *result.shape, *result.stride())]
            return View(position, layout)
    return None
