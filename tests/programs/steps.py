"""The steps of random programs. Each takes a namespace, `numpy` or `vkcompute`, and operands.

A step reads its sizes from its operands, so it serves any. On NumPy arrays it raises one of
`UNSUITABLE` unless its result is exact, which it is for sums of small whole numbers.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import vkcompute as vc
from tests.support import INTEGERS
from vkcompute._tracing import record
from vkcompute._tracing.calls import traced

DTYPES = ["float32"] * 6 + ["float16", "int32"] * 2 + ["bool", *(d.name for d in INTEGERS)]
LARGEST_WHOLE_FLOAT = 1 << 24
MOST_ELEMENTS = 200_000

VIEWS = {
    "all": lambda x, offset: x[...],
    "transposed": lambda x, offset: x.mT if x.ndim > 1 else x[...],
    "reversed": lambda x, offset: x[::-1],
    "mirrored": lambda x, offset: x[..., ::-1],
    "head": lambda x, offset: x[: -1 - offset],
    "tail": lambda x, offset: x[1 + offset :],
    "left": lambda x, offset: x[..., : -1 - offset],
    "right": lambda x, offset: x[..., offset:],
    "even": lambda x, offset: x[..., ::2],
    "odd": lambda x, offset: x[..., 1::2],
    "thirds backwards": lambda x, offset: x[..., -1 - offset :: -3],
    "row": lambda x, offset: x[-1 - offset, ...],
    "column": lambda x, offset: x[..., offset : offset + 1],
}


class Step(NamedTuple):
    name: str
    weight: int
    """How often it is drawn."""
    function: Callable
    arity: int
    takes: str | None = None
    """`"offset"` or `"scalar"`, which it gets as a keyword."""


class Unsuitable(Exception):
    """The step does not apply to these operands."""


UNSUITABLE = (Unsuitable, ValueError, IndexError, TypeError)


def require(condition):
    if not condition:
        raise Unsuitable


def is_exact(x):
    return x.dtype.kind != "f" or bool(np.all(np.abs(x, dtype=float) < LARGEST_WHOLE_FLOAT))


def fitted(*operands):
    """Views that broadcast together: along each axis, all are cut to the shortest above 1."""
    rank = max(x.ndim for x in operands)
    shapes = [(1,) * (rank - x.ndim) + x.shape for x in operands]
    shape = [min(set(sizes) - {1}, default=1) for sizes in zip(*shapes, strict=True)]
    require(math.prod(shape) <= MOST_ELEMENTS)
    return [x[..., *map(slice, shape[rank - x.ndim :])] for x in operands]


def copy(xp, x):
    return np.array(x, order="C") if xp is np else vc.asarray(x, copy=True)


def flat(xp, x):
    return x if x.ndim == 1 else xp.reshape(copy(xp, x), (-1,))


def cast(xp, x, dtype):
    if x.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
        x = xp.astype(x, "int32")
    if x.dtype.kind in "iu" and np.dtype(dtype).kind == "f":
        x = xp.bitwise_and(x, 7)
    return xp.astype(x, dtype)


def like(xp, x, other):
    return x if x.dtype == other.dtype else cast(xp, x, other.dtype)


def binary(name, xp, a, b):
    a, b = fitted(a, b)
    return getattr(xp, name)(a, like(xp, b, a))


def select(xp, *operands):
    a, b, c = fitted(*operands)
    return xp.where(xp.less(a, like(xp, b, a)), like(xp, c, a), a)


def assign(xp, target, values, key=...):
    target, values = fitted(target, values) if key is ... else (target, values)
    values = like(xp, values, target)
    target[key] = values.copy() if xp is np else values


def accumulate(xp, target, values):
    target, values = fitted(target, values)
    require(xp is not np or is_exact(target + like(xp, values, target)))
    operator.iadd(target, like(xp, values, target))


def matmul(xp, a, b, dtype):
    require(a.ndim and b.ndim)
    depth = min(a.shape[-1], b.shape[-min(b.ndim, 2)])
    a, b = a[..., :depth], b[:depth] if b.ndim == 1 else b[..., :depth, :]
    require(depth and a.size * b.size <= MOST_ELEMENTS * depth**2)
    a, b = (x if x.dtype == dtype else cast(xp, x, dtype) for x in (a, b))
    if xp is not np:
        return a @ b
    a, b = a.astype(float), b.astype(float)
    require(is_exact(abs(a) @ abs(b)))
    return (a @ b).astype(dtype)


def row_maxima(xp, x):
    require(x.dtype == "float32" and x.ndim and x.size)
    if xp is np:
        return (x == x.max(axis=-1, keepdims=True)).astype(x.dtype)
    return vc.astype(vc.less(0.5 / MOST_ELEMENTS, vc.nn.softmax(x * 64)), x.dtype)


@traced
def gather(source, indices):
    return record.gather(source, [indices], checked=True)


@traced
def scatter(target, indices, values):
    record.scatter(target, [indices], values, checked=True)


def plain_gather(xp, x, keys):
    require(x.size)
    indices = xp.bitwise_and(cast(xp, keys, "int32"), (1 << x.size.bit_length() - 1) - 1)
    return flat(xp, x)[indices].copy() if xp is np else gather(flat(xp, x), indices)


def plain_scatter(xp, target, values):
    require(target.ndim == 1 and values.shape in (target.shape, ()) and target.size)
    indices = np.roll(np.arange(target.size, dtype=np.int32), 1)
    if xp is np:
        assign(xp, target, values, indices)
    else:
        scatter(target, indices, like(xp, values, target))


def permute_in_place(xp, x):
    """The indices, the values and the target all lie in one tensor."""
    require(x.ndim == 1 and x.dtype == "int32" and x.size)
    x[...] = xp.asarray(np.roll(np.arange(x.size, dtype=np.int32), 1))
    if xp is np:
        x[x.copy()] = x[::-1].copy()
    else:
        scatter(x, x, x[::-1])


def core_steps(rng):
    """Those that `tests/fusion/interpreter.py` can run too."""
    view, dtype = rng.choice(list(VIEWS)), rng.choice(DTYPES)
    floats = rng.choice(["float32", "float32", "float16"])
    return [
        Step(f"view: {view}", 8, lambda xp, x, offset: VIEWS[view](x, offset), 1, "offset"),
        Step("broadcast", 1, lambda xp, x: xp.broadcast_to(x, (2, *x.shape)[-3:]), 1),
        Step("add", 5, partial(binary, "add"), 2),
        Step("subtract", 3, partial(binary, "subtract"), 2),
        Step("multiply", 2, partial(binary, "multiply"), 2),
        Step("plus scalar", 3, lambda xp, x, scalar: xp.add(x, scalar), 1, "scalar"),
        Step("full", 1, lambda xp, x, scalar: xp.full(x.shape, scalar, dtype=x.dtype), 1, "scalar"),
        Step(f"cast: {dtype}", 2, partial(cast, dtype=dtype), 1),
        Step("select", 1, select, 3),
        Step("copy", 1, copy, 1),
        Step("reshape", 1, lambda xp, x: xp.reshape(copy(xp, x), x.shape[::-1]), 1),
        Step("plain gather", 2, plain_gather, 2),
        Step("plain scatter", 3, plain_scatter, 2),
        Step("permute in place", 2, permute_in_place, 1),
        Step("assign", 4, assign, 2),
        Step("accumulate", 3, accumulate, 2),
        Step(f"matmul: {floats}", 3, partial(matmul, dtype=floats), 2),
        Step("row maxima", 1, row_maxima, 1),
    ]


def indices_below(xp, keys, extent, dtype):
    """Of the keys' shape: spread over all that `dtype` reaches, with duplicates and negatives.

    Without a dtype they are the keys themselves, which a kernel then loads straight from memory.
    """
    require(extent and keys.ndim)
    if dtype is None:
        require(keys.dtype.kind in "iu")
        require(xp is not np or (-extent <= keys.min() and keys.max() < extent))
        return keys
    low, high = max(np.iinfo(dtype).min, -extent), min(np.iinfo(dtype).max + 1, extent)
    mixed = cast(xp, keys, "int32") * 101 + xp.arange(keys.shape[-1], dtype="int32") * 7919
    return xp.astype(mixed % (high - low) + low, dtype)


def take(xp, x, keys, axis, dtype):
    indices = indices_below(xp, keys, x.shape[axis], dtype)
    require(x.ndim + keys.ndim <= 4 and x.size // x.shape[axis] * keys.size <= MOST_ELEMENTS)
    return x[indices] if axis == 0 else x[..., indices]


def take_pairs(xp, x, rows, columns, dtype):
    require(x.ndim == 2)
    pairs = zip(fitted(rows, columns), x.shape, strict=True)
    return x[*(indices_below(xp, keys, extent, dtype) for keys, extent in pairs)]


def take_along_axis(xp, x, keys, axis, dtype):
    require(x.ndim == keys.ndim > 0)
    others = [slice(min(sizes)) for sizes in zip(x.shape, keys.shape, strict=True)]
    others[axis] = slice(None)
    x, keys = x[*others], keys[*others]
    return xp.take_along_axis(x, indices_below(xp, keys, x.shape[axis], dtype), axis=axis)


def embedding(xp, x, keys, dtype):
    table = x[:, None] if x.ndim == 1 else x
    require(table.ndim == 2 and keys.ndim < 3 and keys.size * table.shape[1] <= MOST_ELEMENTS)
    indices = indices_below(xp, keys, table.shape[0], dtype)
    return table[indices] if xp is np else vc.nn.embedding(indices, table)


def put(xp, target, keys, values, axis, dtype):
    """Of several values for one element, the last stays."""
    require(target.ndim and values.ndim == target.ndim)
    others = [slice(min(sizes)) for sizes in zip(target.shape, values.shape, strict=True)]
    count = min(keys.size, values.shape[axis])
    others[axis] = slice(None)
    target = target[*others]
    others[axis] = slice(count)
    indices = indices_below(xp, flat(xp, keys)[:count], target.shape[axis], dtype)
    indices = indices.copy() if xp is np else indices
    assign(xp, target, values[*others], (indices,) if axis == 0 else (..., indices))


def as_mask(keys):
    return keys if keys.dtype == bool else keys > 0


def masked(x, keys):
    x, keys = fitted(x, keys)
    require(x.ndim and x.shape == keys.shape)
    return x, as_mask(keys)


def fill_mask(xp, target, keys, scalar):
    target, mask = masked(target, keys)
    target[mask.copy() if xp is np else mask] = scalar


def total(name, xp, x, axis):
    require(x.ndim)
    x = flat(xp, x) if axis is None and name == "cumulative_sum" else x
    if xp is not np or x.dtype.kind != "f":
        return getattr(xp, name)(x, axis=axis)
    wide = x.astype(float)
    require(is_exact(abs(wide).sum(axis)))
    return getattr(np, name)(wide, axis=axis).astype(x.dtype)


def along(name, xp, x, axis, **options):
    require(x.ndim and x.size)
    return getattr(xp, name)(x, axis=axis, **options)


def concat(xp, a, b, axis):
    require(a.ndim == b.ndim > 0)
    others = [slice(min(sizes)) for sizes in zip(a.shape, b.shape, strict=True)]
    others[axis] = slice(None)
    return xp.concat([a[*others], like(xp, b[*others], a)], axis=axis)


def library_steps(rng):
    """All that can be compiled."""
    axis, axes = rng.choice([0, -1]), rng.choice([0, -1, None])
    dtype = rng.choice([None] * 4 + [d.name for d in INTEGERS])
    reduction = rng.choice(["max", "min", "argmax", "argmin", "any", "all", "count_nonzero"])
    order = rng.choice(["sort", "argsort"])
    function = rng.choice(["maximum", "minimum", "less", "not_equal", "bitwise_xor"])
    indexing = {"axis": axis, "dtype": dtype}
    return [
        *core_steps(rng),
        Step(f"binary: {function}", 3, partial(binary, function), 2),
        Step(f"take: {indexing}", 6, partial(take, **indexing), 2),
        Step(f"take pairs: {dtype}", 3, partial(take_pairs, dtype=dtype), 3),
        Step(f"take_along_axis: {indexing}", 4, partial(take_along_axis, **indexing), 2),
        Step(f"embedding: {dtype}", 3, partial(embedding, dtype=dtype), 2),
        Step(f"put: {indexing}", 6, partial(put, **indexing), 3),
        Step("fill mask", 3, fill_mask, 2, "scalar"),
        Step(f"sum: {axes}", 3, partial(total, "sum", axis=axes), 1),
        Step(f"reduce: {reduction} {axes}", 3, partial(along, reduction, axis=axes), 1),
        Step(f"scan: {axes}", 2, partial(total, "cumulative_sum", axis=axes), 1),
        Step(f"order: {order} {axis}", 2, partial(along, order, axis=axis, stable=True), 1),
        Step(f"concat: {axis}", 2, partial(concat, axis=axis), 2),
        Step("roll", 1, lambda xp, x, offset: xp.roll(x, offset, axis=axis), 1, "offset"),
    ]


def compress(xp, x, keys):
    x, mask = masked(x, keys)
    return x[mask]


def move_masked(xp, target, keys, values):
    target, keys, values = fitted(target, keys, values)
    require(target.ndim and target.shape == keys.shape == values.shape)
    mask = as_mask(keys)
    assign(xp, target, values[mask], mask.copy() if xp is np else mask)


def eager_steps(rng):
    """Also those with a shape that depends on the data."""
    return [
        *library_steps(rng),
        Step("compress", 6, compress, 2),
        Step("move masked", 6, move_masked, 3),
        Step("nonzero", 2, lambda xp, x: xp.nonzero(x)[-1], 1),
    ]
