"""A node's bytes as elements of another dtype, for a storage that one call sees as both."""

from collections.abc import Callable

import numpy as np

from .._base.dtypes import DType, compute_type, float32, int32, is_complex
from .._base.layout import Layout
from .._nodes.node import Node, View
from .._nodes.operations import Apply, Copy, Iota


def reinterpreted(add: Callable[..., Node], node: Node, dtype: DType) -> Node:
    """`add` is that of the graph. Bytes at the end that fill no element are left out."""
    old, new = node.dtype.itemsize, dtype.itemsize

    def apply(function: str, result: DType, *views: View) -> View:
        return add(Apply(function), result, views[0].shape, *views).whole()

    def cast(view: View, size: int) -> View:
        return apply(f"to_{compute_type(_unsigned(size))}", _unsigned(size), view)

    def shifted(side: str, view: View, strides: tuple[int, ...], offset: int = 0) -> View:
        counts = View(add(Iota(), int32, (1,)), Layout(view.shape, strides, offset))
        size = view.dtype.itemsize
        return apply(f"op_bitwise_{side}_shift", view.dtype, view, cast(counts, size))

    bits = add(Copy(), _unsigned(old), node.shape, node.whole()).whole()
    if old > new:
        repeated = View(bits.node, Layout((node.size, old // new), (1, 0)))
        bits = cast(shifted("right", repeated, (0, 8 * new)), new)
    elif old < new:
        count = new // old
        pieces = [View(bits.node, Layout((node.size // count,), (count,), i)) for i in range(count)]
        bits = cast(pieces[0], new)
        for i in range(1, count):
            piece = shifted("left", cast(pieces[i], new), (0,), 8 * old * i)
            bits = apply("op_bitwise_or", bits.dtype, bits, piece)
    return add(Copy(), dtype, bits.shape, bits)


def complex_part(add: Callable[..., Node], node: Node, dtype: DType, layout: Layout) -> View | None:
    """The same for only the real or only the imaginary parts, in a form that fuses better."""
    shape, strides, offset = layout
    if not is_complex(node.dtype) or dtype != float32 or any(step % 2 for step in strides):
        return None
    numbers = Layout(shape, tuple(step // 2 for step in strides), offset // 2)
    order = numbers.memory_order
    ordered = View(node, numbers.permute(order))
    part = add(Apply("op_imag" if offset % 2 else "op_real"), dtype, ordered.shape, ordered)
    return View(part, part.whole().layout.permute([order.index(a) for a in range(len(shape))]))


def _unsigned(size: int) -> DType:
    return np.dtype(f"u{size}")
