"""The operations that `traced` functions are made of. Their callers do most checks."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._base import errors
from .._base.dtypes import DType, bool_, compute_type, int32, is_complex, uint8
from .._base.layout import Layout, Shape, broadcast_shapes
from .._base.sizes import step
from .._hooks.primitive import Primitive
from .._kernels.user import UserDispatch, Written
from .._nodes.node import Elementwise, Source, View
from .._nodes.operations import (
    Apply,
    Concatenate,
    Constant,
    Copy,
    CostlyApply,
    Dequantize,
    Gather,
    Iota,
    Pack,
    Unpack,
    Update,
)
from .._spirv.catalog import takes_complex
from .._tensor.tensor import Tensor
from .graph import Alias, Graph, Variable, recording
from .reinterpreting import reinterpreted


def current_graph() -> Graph:
    graph = recording.get()
    assert graph is not None, "only a traced function can record"
    return graph


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Now, and on each later call that reuses this trace."""
    current_graph().warnings.append((message, category))
    errors.warn(message, category)


def _bits(value: Any, dtype: DType) -> int:
    with np.errstate(over="ignore"):
        return int.from_bytes(np.array(value, dtype).tobytes(), sys.byteorder)


def constant(value: Any, dtype: DType) -> Tensor:
    """A 0-d tensor whose value travels in push constants."""
    return current_graph().placeholder(
        current_graph().add(Constant(step(_bits, value, dtype)), dtype, ())
    )


def table(shape: Shape, dtype: DType, make: Callable[..., Any], *numbers: Any) -> Tensor:
    """The array `make(*numbers)`. It is made on the host, again for each value of a tracked one."""
    return current_graph().table(shape, dtype, make, *numbers)


def coordinates(shape: Shape, strides: Sequence[int], offset: int = 0) -> Tensor:
    """The read-only int32 tensor of `offset + sum(strides[i] * coordinate[i])`, in no memory.

    As an index of `gather` it is understood symbolically: loads stay wide, and need no bounds test
    where it cannot leave the range.
    """
    iota = current_graph().placeholder(current_graph().add(Iota(), int32, (1,)))
    return iota._view(Layout(shape, tuple(strides), offset))


def axis_coordinates(shape: Shape, axis: int, stride: int = 1, offset: int = 0) -> Tensor:
    """`offset + stride * coordinate[axis]`"""
    return coordinates(shape, [stride * (i == axis) for i in range(len(shape))], offset)


def uninitialized(shape: Shape, dtype: DType) -> Tensor:
    graph = current_graph()
    tensor = graph.placeholder(graph.add(Source(), dtype, shape))
    graph.variable(tensor).is_writable = True
    return tensor


def _elementwise(operation: Elementwise, dtype: DType, operands: Sequence[Tensor]) -> Tensor:
    """The result is laid out like its largest operand, as in NumPy."""
    graph = current_graph()
    shape = broadcast_shapes(*(operand.shape for operand in operands))
    given = [graph.view(operand) for operand in operands]
    layouts = [view.layout.broadcast_to(shape) for view in given]
    in_memory = [view.layout.size * (not view.node.is_free) for view in given]
    order = layouts[in_memory.index(max(in_memory))].memory_order
    views = [
        View(view.node, layout.permute(order)) for view, layout in zip(given, layouts, strict=True)
    ]
    result = graph.placeholder(graph.add(operation, dtype, views[0].shape, *views))
    return result._view(result._layout.permute([order.index(a) for a in range(len(shape))]))


def apply(function: str, dtype: DType, *operands: Tensor, costly: bool = False) -> Tensor:
    """A function of the shader library on each element. The operands broadcast.

    The overload is picked by the operands' compute types, and must return that of `dtype`.
    """
    if not all(takes_complex(function) for x in operands if is_complex(x.dtype)):
        is_cast = function.startswith("to_")
        raise errors.complex_refusal(
            f"a cast to {dtype}" if is_cast else function.removeprefix("op_")
        )
    return _elementwise(CostlyApply(function) if costly else Apply(function), dtype, operands)


def unpack(words: Tensor, bits: int) -> Tensor:
    """The fields of 2, 4 or 8 bits in bytes or uint32 words, as uint8 along the last axis."""
    graph, (*rows, count) = current_graph(), words.shape
    shape = (*rows, count * 8 * words.dtype.itemsize // bits)
    return graph.placeholder(graph.add(Unpack(bits), uint8, shape, graph.view(words)))


def dequantize(codes: Tensor, zero_points: Tensor, scales: Tensor, dtype: DType) -> Tensor:
    """`scales * (codes - zero_points)`, which each kernel that reads it computes for itself.

    Codes are bytes or floats, and zero points are floats or of the codes' dtype.
    """
    return _elementwise(Dequantize(), dtype, (codes, zero_points, scales))


def cast(x: Tensor, dtype: DType) -> Tensor:
    """`x` itself, if it has that dtype."""
    return x if x.dtype == dtype else apply(f"to_{compute_type(dtype)}", dtype, x)


def bitcast(x: Tensor, dtype: DType) -> Tensor:
    """A copy of the bits, as another dtype of the same size."""
    return _elementwise(Copy(), dtype, [x])


def copy(x: Tensor) -> Tensor:
    """A row-major copy. It is only really made if it is returned or written to."""
    return current_graph().placeholder(
        current_graph().add(Copy(), x.dtype, x.shape, current_graph().view(x))
    )


def pack(x: Tensor) -> Tensor:
    """A row-major copy that is really made, for a kernel that reads faster from it."""
    return current_graph().placeholder(
        current_graph().add(Pack(), x.dtype, x.shape, current_graph().view(x))
    )


def concatenation(bits: Tensor, dtype: DType, axis: int) -> Tensor:
    """A `bitcast` that tells the planner what it is of, as `Concatenate` describes."""
    return _elementwise(Concatenate(axis), dtype, [bits])


def standalone(x: Tensor) -> Tensor:
    """`x`, or a copy if it is a view of `coordinates`, which can have no buffer."""
    return copy(x) if isinstance(current_graph().view(x).node.operation, Iota) else x


def gather(source: Tensor, indices: Sequence[Tensor], *, checked: bool = False) -> Tensor:
    """`source[indices[0], indices[1], ...]`, with one int32 or uint32 index for each axis.

    The indices broadcast. One that is out of range, as every negative one is, gives zero; if
    `checked`, it also makes the next read raise `IndexError`.
    """
    graph = current_graph()
    shape = broadcast_shapes(*(index.shape for index in indices))
    if source.size == 0:
        if checked and 0 not in shape:
            raise IndexError(f"cannot index a tensor of shape {source.shape}, which is empty")
        return copy(_spread(constant(0, source.dtype), shape))
    views = [graph.view(_spread(index, shape)) for index in indices]
    node = graph.add(Gather(checked), source.dtype, shape, graph.view(source), *views)
    return graph.placeholder(node)


def assign(target: Tensor, values: Tensor) -> None:
    """`target[...] = values`, which have its dtype and broadcast to its shape."""
    order = target._layout.memory_order
    values = _spread(values, target.shape)
    target, values = (x._view(x._layout.permute(order)) for x in (target, values))
    graph = current_graph()
    variable = graph.variable(target)
    if graph.base(values) is graph.base(target) and values._layout == target._layout:
        return  # as in the last step of `x[key] += y`
    if variable.is_input or not View(variable.node, target._layout).is_whole:
        _update(Update(), target, values)
    else:  # nothing of the old value is left, so this can fuse like any other operation
        variable.node, variable.is_writable = graph.view(copy(values)).node, False
        _write_back(variable)


def _write_back(variable: Variable) -> None:
    if isinstance(variable, Alias):
        graph, base = current_graph(), variable.base
        new = graph.placeholder(reinterpreted(graph.add, variable.node, base.node.dtype))
        assign(Tensor._create(base, new._layout, new.dtype), new)


def scatter(
    target: Tensor,
    indices: Sequence[Tensor],
    values: Tensor,
    *,
    checked: bool = False,
    atomic: str | None = None,
) -> None:
    """`target[indices[0], indices[1], ...] = values`, with indices as for `gather`.

    Values for the same element must be equal, unless `atomic` combines them, as in `Update`.
    """
    shape = broadcast_shapes(values.shape, *(index.shape for index in indices))
    if target.size == 0 and checked and 0 not in shape:
        raise IndexError(f"cannot index a tensor of shape {target.shape}, which is empty")
    operands = (_spread(x, shape) for x in (values, *indices))
    _update(Update(checked, atomic), target, *operands)


def in_place(operation: UserDispatch, tensors: Sequence[Tensor], writes: Sequence[bool]) -> None:
    """Run a kernel that binds each tensor as a row-major buffer, and writes to some of them.

    A view that is no such buffer goes through a copy.
    """
    graph = current_graph()
    targets = [x for x, is_written in zip(tensors, writes, strict=True) if is_written and x.size]
    for target in targets:
        _check_target(target)

    def place(x: Tensor) -> tuple[Variable, Layout]:
        return graph.base(x), x._layout.reshape((x.size,)) or x._layout

    def starts_buffer(x: Tensor) -> bool:
        is_alias = isinstance(graph.variable(x), Alias)
        return x._layout.offset == 0 and x._layout.is_contiguous and not is_alias

    def read_from(x: Tensor) -> Tensor:
        is_computed = isinstance(graph.view(x).node.operation, Elementwise)
        is_overwritten = any(graph.base(x) is variable for variable, _ in written)
        return x if starts_buffer(x) and not (is_computed or is_overwritten) else pack(x)

    # Narrow values may be written as whole words, which must not reach past a view's end.
    written = {
        place(x): (x, x if starts_buffer(x) and x.size * x.dtype.itemsize % 4 == 0 else copy(x))
        for x in targets
    }
    shared = {key: copy(x) for key, (x, _) in written.items() if _overlaps_another(key, written)}
    bound = [
        written[place(x)][1] if is_written and x.size else read_from(x)
        for x, is_written in zip(tensors, writes, strict=True)
    ]
    variables = dict.fromkeys(graph.variable(buffer) for _, buffer in written.values())
    for variable in variables:
        graph.make_writable(variable)
    done = graph.add(operation, int32, (1,), *map(graph.view, bound)).whole()
    for variable in variables:
        old = variable.node
        variable.node = graph.add(Written(), old.dtype, old.shape, old.whole(), done)
    for key, (target, buffer) in written.items():
        if buffer is not target:
            assign(target, _changes_over(target, shared[key], buffer) if key in shared else buffer)


def _overlaps_another(
    place: tuple[Variable, Layout], places: Iterable[tuple[Variable, Layout]]
) -> bool:
    span = place[1].span
    others = (layout.span for variable, layout in places if variable is place[0])
    return sum(other.start < span.stop and span.start < other.stop for other in others) > 1


def _changes_over(target: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """`target`, with the elements whose bits differ between `before` and `after`."""
    words = np.dtype(f"u{target.dtype.itemsize}")
    now, old, new = (bitcast(x, words) for x in (target, before, after))
    merged = apply("op_where", words, apply("op_not_equal", bool_, old, new), new, now)
    return bitcast(merged, target.dtype)


def check_writable(view: Tensor) -> None:
    """Not for the target of a scatter, whose merged axis may span the memory of the others."""
    if view._layout.repeats_elements:
        raise ValueError("assignment destination is read-only: it is a broadcast view")
    if view.size > view._layout.span.size:
        raise ValueError("assignment destination is read-only: its windows overlap")


def _check_target(target: Tensor, is_scattered: bool = False) -> None:
    if not is_scattered:
        check_writable(target)
    if not (current_graph().sees_every_call or isinstance(target._storage, Variable)):
        raise TypeError(
            "a placeholder can be written into a real tensor only inside `with sketch:`. Outside, "
            "later calls on that tensor would run at once and miss the write"
        )


def _update(operation: Update, target: Tensor, *operands: Tensor) -> None:
    _check_target(target, is_scattered=len(operands) > 1)
    graph = current_graph()
    variable = graph.variable(target)
    # An operand that overlaps the target needs a node of its own, which can be stored first.
    views = [graph.view(copy(x) if graph.base(x) is variable else x) for x in operands]
    if target.size and operands[0].size:
        graph.make_writable(variable)
        old = View(variable.node, target._layout)
        variable.node = graph.add(operation, old.dtype, old.node.shape, old, *views)
        _write_back(variable)


def primitive(operation: Primitive, dtype: DType, shape: Shape, *operands: Tensor) -> Tensor:
    """A row-major result. If it is empty, no kernel runs."""
    graph = current_graph()
    return graph.placeholder(graph.add(operation, dtype, shape, *map(graph.view, operands)))


def _spread(x: Tensor, shape: Shape) -> Tensor:
    return x._view(x._layout.broadcast_to(shape))
