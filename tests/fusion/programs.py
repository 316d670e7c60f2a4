"""Random programs that run on NumPy arrays and on tensors.

Floats hold only small whole numbers, so every result is exact and is compared exactly.
"""

import random
from dataclasses import dataclass

import numpy as np

import vkcompute as vc
from tests.support import assert_same
from vkcompute._tracing import record
from vkcompute._tracing.calls import traced

DTYPES = ["float32", "float32", "float32", "float16", "int32", "int32", "uint8", "int16", "int64"]
LARGEST_FLOAT = 512

VIEWS = {
    "all": lambda x: x[...],
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1],
    "mirrored": lambda x: x[..., ::-1],
    "head": lambda x: x[:-1],
    "tail": lambda x: x[1:],
    "even": lambda x: x[..., ::2],
    "odd": lambda x: x[..., 1::2],
    "row": lambda x: x[-1, ...],
    "column": lambda x: x[..., :1],
}


class Unsuitable(Exception):
    """The step does not apply to these operands."""


def require(condition):
    if not condition:
        raise Unsuitable


@traced
def gather(source, indices):
    return record.gather(source, [indices], checked=True)


@traced
def scatter(target, indices, values):
    record.scatter(target, [indices], values, checked=True)


def copy(xp, x):
    return np.array(x, order="C") if xp is np else vc.asarray(x, copy=True)


def cast(xp, x, dtype):
    if x.dtype.kind == "f" and np.dtype(dtype).kind != "f":
        x = xp.astype(x, "int32")
    if x.dtype.kind != "f" and np.dtype(dtype).kind == "f":
        x = xp.bitwise_and(x, 7)
    return xp.astype(x, dtype)


def like(xp, x, other):
    return x if x.dtype == other.dtype else cast(xp, x, other.dtype)


def take(xp, x, keys):
    require(x.size)
    indices = xp.bitwise_and(cast(xp, keys, "int32"), (1 << x.size.bit_length() - 1) - 1)
    source = x if x.ndim == 1 else xp.reshape(copy(xp, x), (-1,))
    return source[indices].copy() if xp is np else gather(source, indices)


def put(xp, target, values):
    require(target.ndim == 1 and values.shape in (target.shape, ()) and target.size)
    indices = np.roll(np.arange(target.size, dtype=np.int32), 1)
    if xp is np:
        target[indices] = like(xp, values, target).copy()
    else:
        scatter(target, indices, like(xp, values, target))


def permute_in_place(xp, x):
    """The indices, the values and the target all lie in one tensor."""
    require(x.ndim == 1 and x.dtype == "int32" and x.size)
    assign(xp, x, xp.asarray(np.roll(np.arange(x.size, dtype=np.int32), 1)))
    if xp is np:
        x[x.copy()] = x[::-1].copy()
    else:
        scatter(x, x, x[::-1])


def assign(xp, target, values):
    require(np.broadcast_shapes(target.shape, values.shape) == target.shape)
    values = like(xp, values, target)
    target[...] = values.copy() if xp is np else values


def accumulate(xp, target, values):
    total = xp.add(target, like(xp, values, target))
    require(xp is not np or is_exact(total))
    assign(xp, target, total)


def matmul(xp, a, b):
    require(a.ndim == b.ndim == 2)
    return xp.matmul(*(x if x.dtype == "float32" else cast(xp, x, "float32") for x in (a, b)))


def row_maxima(xp, x):
    require(x.dtype == "float32" and x.ndim and x.size)
    if xp is np:
        return (x == x.max(axis=-1, keepdims=True)).astype(x.dtype)
    return vc.astype(vc.less(1e-5, vc.nn.softmax(x * 64)), x.dtype)


def select(xp, a, b, c):
    return xp.where(xp.less(a, like(xp, b, a)), like(xp, c, a), a)


def binary(name):
    return lambda xp, a, b: getattr(xp, name)(a, like(xp, b, a))


def is_exact(x):
    return x.dtype.kind != "f" or bool(np.all(np.abs(x) <= LARGEST_FLOAT))


def reduce(name, axis):
    def step(xp, x):
        require(x.ndim and x.size)
        wide = x if x.dtype.kind != "f" else xp.astype(x, "float32")
        return xp.astype(getattr(xp, name)(wide, axis=axis), wide.dtype)

    return step


def concat(xp, a, b):
    require(a.size + b.size < 5000)
    return xp.concat([a, like(xp, b, a)])


def index(xp, x, rows, columns):
    require(x.ndim == 2 and min(x.shape) > 1)
    return copy(xp, x[tuple((cast(xp, keys, "int32") & 3) - 2 for keys in (rows, columns))])


def mask(xp, target, keys):
    require(target.shape == keys.shape)
    target[xp.asarray(keys > 0)] = 1


def library_steps(rng):
    """Functions with kernels of their own, which the interpreter does not know."""
    axis = rng.choice([0, -1])
    return {
        **{(f"{name} {axis}", 2): (reduce(name, axis), 1) for name in ("sum", "max")},
        (f"cumulative_sum {axis}", 1): (reduce("cumulative_sum", axis), 1),
        (f"sort {axis}", 1): (reduce("sort", axis), 1),
        ("concat", 2): (concat, 2),
        ("index", 2): (index, 3),
        ("mask", 2): (mask, 2),
    }


def draw_step(rng, whole_library):
    """A name, a function of a namespace and operands, and the number of operands."""
    view, dtype, scalar = rng.choice(list(VIEWS)), rng.choice(DTYPES), rng.randint(1, 3)
    steps = {
        (view, 8): (lambda xp, x: VIEWS[view](x), 1),
        ("add", 5): (binary("add"), 2),
        ("subtract", 3): (binary("subtract"), 2),
        ("multiply", 2): (binary("multiply"), 2),
        (f"plus {scalar}", 3): (lambda xp, x: xp.add(x, scalar), 1),
        (f"full of {scalar}", 1): (lambda xp, x: xp.full(x.shape, scalar, dtype=x.dtype), 1),
        (f"to {dtype}", 2): (lambda xp, x: cast(xp, x, dtype), 1),
        ("select", 1): (select, 3),
        ("copy", 1): (copy, 1),
        ("reshape", 1): (lambda xp, x: xp.reshape(copy(xp, x), x.shape[::-1]), 1),
        ("take", 2): (take, 2),
        ("put", 3): (put, 2),
        ("permute in place", 2): (permute_in_place, 1),
        ("assign", 4): (assign, 2),
        ("accumulate", 3): (accumulate, 2),
        ("matmul", 2): (matmul, 2),
        ("row maxima", 1): (row_maxima, 1),
    }
    if whole_library:
        steps |= library_steps(rng)
    (key,) = rng.choices(list(steps), weights=[weight for _, weight in steps])
    return key[0], *steps[key]


@dataclass
class Program:
    buffers: list
    arguments: list
    """For each, a buffer and a view of it. Several may share a buffer."""
    steps: list
    results: list

    def views(self, buffers):
        return [VIEWS[view](buffers[buffer]) for buffer, view in self.arguments]

    def run(self, xp, *arguments):
        values = list(arguments)
        for _, function, operands in self.steps:
            values += apply_step(xp, function, [values[i] for i in operands])
        return [values[i] for i in self.results]

    def check(self, function):
        """`function` takes the arguments as tensors. Both results and inputs must match NumPy's."""
        arrays = [buffer.copy() for buffer in self.buffers]
        tensors = [vc.asarray(buffer) for buffer in self.buffers]
        try:
            for _ in range(2):
                expected = self.run(np, *self.views(arrays))
                results = function(*self.views(tensors))
                for tensor, array in zip([*results, *tensors], [*expected, *arrays], strict=True):
                    assert_same(tensor, array)
                for tensor, array, buffer in zip(tensors, arrays, self.buffers, strict=True):
                    tensor[...] = array[...] = buffer
        except Exception as error:
            error.add_note(str(self))
            raise

    def __str__(self):
        lines = [f"{[(b.dtype.name, b.shape) for b in self.buffers]} {self.arguments}"]
        lines += [f"{name} {operands}" for name, _, operands in self.steps]
        return "\n".join([*lines, f"return {self.results}"])


def apply_step(xp, function, operands):
    with np.errstate(over="ignore"):
        result = function(xp, *operands)
    return [] if result is None else [np.asarray(result) if xp is np else result]


def random_program(seed, side, length, whole_library=True):
    """Its matrices have `side` rows and columns."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    shapes = [(side, side)] * rng.randint(1, 4) + [(side,)] * rng.randint(0, 2)
    buffers = [numbers.integers(-3, 4, shape).astype(rng.choice(DTYPES)) for shape in shapes]
    arguments = [(buffer, "all") for buffer in range(len(buffers))]
    arguments += [(rng.randrange(len(buffers)), view) for view in rng.sample(list(VIEWS), 2)]
    program = Program(buffers, arguments, [], [])
    values = program.views([buffer.copy() for buffer in buffers])
    while len(program.steps) < length:
        name, function, arity = draw_step(rng, whole_library)
        # Recent values make chains, and old ones make sharing.
        operands = [
            rng.randrange(max(len(values) - 3, 0) if rng.random() < 0.6 else 0, len(values))
            for _ in range(arity)
        ]
        try:
            made = apply_step(np, function, [values[i] for i in operands])
        except (Unsuitable, ValueError, IndexError):
            continue
        if all(is_exact(x) and (x.size or rng.random() < 0.1) for x in made):
            values += made
            program.steps.append((name, function, operands))
    program.results = [len(values) - 1, *rng.choices(range(len(values)), k=rng.randint(0, 4))]
    return program
