"""The `state=` of a compiled function, as one more argument and one more result of its trace."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._tensor.tensor import Tensor
from .references import SCALARS
from .trees import Identity, map_leaves, with_items

_Container = list[Any] | dict[Any, Any]


class _Node:
    """In a trace's result: what was at this position among the nodes when the call began."""

    def __init__(self, position: int) -> None:
        self.position = position


class State:
    """The tree as it is before one call."""

    def __init__(self, tree: _Container) -> None:
        self._nodes: list[Any] = [tree]
        self._children: dict[int, slice] = {}
        """By a container's position: where its items are among the nodes."""
        self.containers: dict[int, int] = {}
        """The positions of the lists and dicts, by id."""
        inputs: list[Any] = []
        for position, node in enumerate(nodes := self._nodes):
            if type(node) is Tensor or type(node) in SCALARS or isinstance(node, np.generic):
                inputs.append(node)
            elif not isinstance(node, list | dict | tuple):
                inputs.append(Identity(node))
            elif id(node) in self.containers:
                inputs.append((range(self.containers[id(node)]),))
            else:
                if not isinstance(node, tuple):
                    self.containers[id(node)] = position
                self._children[position] = slice(len(nodes), len(nodes) + len(node))
                nodes += _items(node)
                # A range is no number, which might be taken for a run-time value.
                keys = frozenset(enumerate(node)) if isinstance(node, dict) else range(len(node))
                inputs.append((type(node), keys))
        self.inputs = tuple(inputs)
        """The tensors and numbers, and a description of each other node."""

    def call(
        self, function: Callable[..., Any], inputs: tuple[Any, ...], /, *args: Any, **kwargs: Any
    ) -> tuple[Any, list[Any]]:
        """The result, and the changes for `update`. Meanwhile, `inputs` stand in the tree."""
        nodes = [
            old if type(given) in (tuple, Identity) else given
            for old, given in zip(self._nodes, inputs, strict=True)
        ]
        for position, children in reversed(self._children.items()):
            if isinstance(nodes[position], tuple):
                nodes[position] = with_items(nodes[position], nodes[children])
        known = {id(x): _Node(i) for i, x in enumerate(nodes) if type(x) not in SCALARS}
        saved = {i: _copy(nodes[i]) for i in self.containers.values()}
        lent = {i: with_items(saved[i], nodes[self._children[i]]) for i in saved}
        try:
            for position, items in lent.items():
                _fill(nodes[position], items)
            result = function(*args, **kwargs)
            changes = [(_Node(i), _copy(nodes[i])) for i in lent if _differ(nodes[i], lent[i])]
            return map_leaves(lambda x: known.get(id(x), x), (result, changes), known)  # type: ignore[no-any-return]
        finally:
            for position, items in saved.items():
                _fill(nodes[position], items)

    def update(self, returned: tuple[Any, list[Any]]) -> Any:
        """Takes what a run of `call` returned, and gives the function's own result."""
        nodes = self._nodes
        result, changes = map_leaves(
            lambda x: nodes[x.position] if type(x) is _Node else x, returned
        )
        for container, items in changes:
            _fill(container, items)
        return result


def _items(container: Any) -> Any:
    return container.values() if isinstance(container, dict) else container


def _copy(container: _Container) -> _Container:
    return dict(container) if isinstance(container, dict) else list(container)


def _differ(new: _Container, old: _Container) -> bool:
    pairs = ([*new, *_items(new)], [*old, *_items(old)])
    return len(new) != len(old) or any(map(operator.is_not, *pairs))


def _fill(container: Any, items: Any) -> None:
    if isinstance(container, list):
        container[:] = items
        return
    if list(container) != list(items):
        container.clear()
    container.update(items)
