"""The device has no float64. float32 stands in for an inner double where the answer is the same."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base.dtypes import float32, is_floating
from ._graph import Array, OnnxNode, is_known
from ._history import CASTS, REARRANGEMENTS
from ._operators.registry import DTYPES
from ._precision import is_float

# Rounding the operands of these gives the rounded result.
_SELECTIONS = (
    "Abs Clip GatherElements GatherND IsNaN Max Min Neg Pad ReduceMax ReduceMin Relu Scatter "
    "ScatterElements ScatterND Trilu Where"
)
_TAKE_ROUNDED = {*REARRANGEMENTS, *_SELECTIONS.split()}
_DECISIONS = (
    "ArgMax ArgMin Ceil Equal Floor Greater GreaterOrEqual IsInf Less LessOrEqual Round Sign TopK"
)
# Of float32 operands, these give the same whether they round to float64 first or not.
_ROUND_ONCE = {"Add", "Div", "Mul", "Reciprocal", "Sqrt", "Sub"}
TAKE_DOUBLES = {*_TAKE_ROUNDED, *_DECISIONS.split(), *_ROUND_ONCE}


class Doubles:
    """The tensors whose type in the model is double."""

    def __init__(self, values: Mapping[str, Array], outer: "Doubles | None") -> None:
        self._values = values
        self._is_exact: dict[str, bool] = dict(outer._is_exact) if outer else {}
        """Otherwise it is the nearest float32."""

    def admit(self, node: OnnxNode, operands: Iterable[str]) -> None:
        """Take note of a node that runs on the device, or refuse it."""
        doubles = {name: self._exactness(name) for name in operands if self._is_double(name)}
        rounded = [name for name, is_exact in doubles.items() if not is_exact]
        if node.op_type not in TAKE_DOUBLES:
            refuse_doubles(doubles)
        elif node.op_type not in _TAKE_ROUNDED:
            refuse_doubles(rounded)
        is_double, is_exact = bool(doubles), not rounded and node.op_type not in _ROUND_ONCE
        if node.op_type in CASTS:
            target = self._target_of(node)
            if not is_floating(target):
                refuse_doubles(rounded)
            is_double = target == np.float64
            is_exact &= bool(doubles) or np.can_cast(self._values[node.inputs[0]].dtype, float32)
        if is_double:
            self._is_exact.update(dict.fromkeys(node.outputs, is_exact))

    def check_none(self, names: Iterable[str]) -> None:
        """For the values that pass to or from a subgraph, where they have other names."""
        refuse_doubles(name for name in names if name in self._is_exact and self._is_double(name))

    def _target_of(self, cast: OnnxNode) -> np.dtype[Any]:
        if cast.op_type == "Cast":
            return DTYPES[cast.attributes["to"]]
        like = cast.inputs[1]
        return np.dtype(np.float64 if self._is_double(like) else self._values[like].dtype)

    def _is_double(self, name: str) -> bool:
        x = self._values[name]
        return x.dtype == np.float64 or (name in self._is_exact and is_float(x))

    def _exactness(self, name: str) -> bool:
        x = self._values[name]
        if is_known(x) and x.dtype == np.float64:
            return np.array_equal(x, x.astype(np.float32), equal_nan=True)
        return self._is_exact[name]


def refuse_doubles(names: Iterable[str]) -> None:
    for name in names:
        raise NotImplementedError(f"it needs the type double ({name!r}), which the device lacks")
