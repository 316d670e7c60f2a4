"""The table of operators, and what a translation is given."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx

from ..._base import dtypes
from ..._base.layout import Shape
from ..._tracing import record
from .._graph import Array, OnnxGraph, OnnxNode
from .._measures import Measures, as_items
from .limits import Steps
from .signatures import Signature

_Function = TypeVar("_Function", bound=Callable[..., Any])

DTYPES: dict[int, np.dtype[Any]] = {
    onnx.helper.np_dtype_to_tensor_dtype(dtype): dtype
    for dtype in (*dtypes.DTYPES, dtypes.load_bfloat16(), dtypes.float64)
}


@dataclass(frozen=True)
class Call:
    """One use of an operator. Indexing it gives an attribute."""

    node: OnnxNode
    xp: Any
    """The array namespace: NumPy when the node is folded, or else vkcompute."""
    half: bool
    """Whether float16 may stand in for the model's float32."""
    evaluate: Callable[[OnnxGraph, Sequence[Array]], list[Array]]
    """Gives the outputs of a subgraph."""
    values: Mapping[str, Array]
    """All that a subgraph can capture."""
    steps: Steps | None
    """Those unrolled so far, or `None` if the host runs the node between segments."""
    check_fits: Callable[[Iterable[int], Any], None]
    """Refuses a result of a shape and dtype that the device could not hold."""

    def __getitem__(self, name: str) -> Any:
        return self.node.attributes[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, default)

    def integers(self, name: str, given: Array) -> list[int] | None:
        """A list that is an input in newer opsets, and the attribute `name` in older ones."""
        values = self.get(name) if given is None else given
        return None if values is None else integers(values)

    def wants(self, output: int) -> bool:
        return any(self.node.outputs[output : output + 1])

    def cast(self, x: Array, dtype: Any) -> Array:
        if x.dtype == dtype:
            return x
        self.will_build(x.shape, dtype)
        return self.xp.astype(x, dtype)

    def will_build(self, shape: Iterable[int], dtype: Any) -> None:
        """Comes before each array that can outgrow the inputs, since NumPy builds it at once."""
        if self.xp is np:
            self.check_fits(shape, dtype)

    def will_broadcast(self, *operands: Array, dtype: Any = None) -> None:
        """The same for an element-wise result, by default of the operands' common dtype."""
        if self.xp is np:
            shape = np.broadcast_shapes(*(x.shape for x in operands))
            self.check_fits(shape, np.result_type(*operands) if dtype is None else dtype)

    def table(self, shape: Shape, dtype: Any, make: Callable[..., Any], *numbers: Any) -> Array:
        """The array `make(*numbers)`. On the device it is made again when a tracked one changes."""
        return (
            make(*numbers)
            if self.xp is np
            else record.table(shape, np.dtype(dtype), make, *numbers)
        )

    def widened(self, x: Array) -> Array:
        """A 16-bit float as float32, so that a formula of several steps rounds once."""
        return self.cast(x, np.float32) if dtypes.is_narrow_float(x.dtype) else x


@dataclass(frozen=True)
class Translation:
    translate: Callable[..., Any]
    """Takes a `Call` and the inputs, and returns one value or a list."""
    folds: bool = False
    """It is written against `Call.xp`, so it also works on constants and shapes on the host."""
    static: tuple[int, ...] = ()
    """The inputs that decide shapes. They arrive as NumPy arrays."""
    takes_measures: bool = False
    """Its static inputs may arrive as `Measures`. Otherwise their sizes are pinned."""
    inspects: tuple[int, ...] = ()
    """The inputs of which it reads only the shape or dtype."""
    prefers_known: tuple[int, ...] = ()
    """The inputs that arrive as NumPy arrays if they are known."""
    is_control_flow: bool = False
    """All inputs arrive as they are."""
    is_driven: bool = False
    """The host always runs it between segments, on real tensors."""
    gives_sequence: bool = False
    halved_dtype: np.dtype[Any] | None = None
    """The dtype of its float inputs under `precision="float16"`, if not their common one."""
    keeps_weights: bool = False
    """Its weights are never halved, since their rounding could grow, as a small divisor's does."""
    refuses: Callable[[OnnxNode], str | None] = lambda node: None
    """Names the option of a node that is not supported."""
    limits: str = ""
    """The same, for the table of operators."""
    derives: Callable[[OnnxNode], dict[str, Any]] = lambda node: {}
    """Further attributes of a node, which are made once, when the model is loaded."""
    signature: Signature | None = None
    """For an operator that the model's opset lacks. One of another domain is `domain.Operator`."""


TRANSLATIONS: dict[str, Translation] = {}


def translates(*names: str, **traits: Any) -> Callable[[_Function], _Function]:
    """Register a translation. The keywords are `Translation`'s fields."""

    def register(translate: _Function) -> _Function:
        for name in names:
            assert name not in TRANSLATIONS
            TRANSLATIONS[name] = Translation(translate, **traits)
        return translate

    return register


def refuse_double(node: OnnxNode) -> str | None:
    """For an operator whose attributes choose the type of a result on the device."""
    wanted = map(node.attributes.get, ("dtype", "to"))
    return "the type double" if onnx.TensorProto.DOUBLE in wanted else None


def folder(node: OnnxNode) -> Callable[..., Any]:
    """An element-wise node as a function of a few numbers in NumPy arrays."""
    call = Call(node, np, False, lambda *_: [], {}, Steps(), lambda *_: None)
    return functools.partial(TRANSLATIONS[node.op_type].translate, call)


def integers(values: Any) -> list[int]:
    if type(values) is Measures:
        return list(values.items.flat)
    return [int(value) for value in np.ravel(values)]


def number(x: Array) -> Any:
    """The only element, which may be tracked."""
    return as_items(x).item()


def along(x: Array, axis: int, key: Any) -> Array:
    """`x` indexed on one axis."""
    return x[(*[slice(None)] * checked_axis(axis, x.ndim), key, ...)]


def on_axis(x: Array, axis: int, rank: int) -> Array:
    """A vector as a tensor of that rank, to broadcast along every other axis."""
    axis = checked_axis(axis, rank)
    return x[tuple(slice(None) if i == axis else None for i in range(rank))]


def checked_axis(axis: int, rank: int) -> int:
    return int(np.lib.array_utils.normalize_axis_index(axis, rank))
