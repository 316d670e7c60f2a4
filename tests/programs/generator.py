"""Random programs that run on NumPy arrays and on tensors, each at many sizes.

A `Program` is a function of an offset, a scalar and some tensors. An `Instance` is a program with
inputs for one `Setting`. Floats hold whole numbers, so results are compared exactly.
"""

import itertools
import math
import random
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

import vkcompute as vc
from tests.programs.steps import (
    DTYPES,
    MOST_ELEMENTS,
    UNSUITABLE,
    VIEWS,
    is_exact,
    library_steps,
    require,
)

_LONGEST = 50_000
_LONGEST_SIDE = 220
_TRIES = 50
_VECTORS = [("length",)]
_MATRICES = [("rows", "columns")] * 3 + [("columns", "rows"), ("columns",)]


class Setting(NamedTuple):
    """All that changes between two runs of a program."""

    length: int
    rows: int
    columns: int
    offset: int = 0
    """Where slices start or end."""
    scalar: int = 2


# A step that suits both of these suits most settings.
_PROBES = [Setting(20_011, 151, 173, offset=3), Setting(61, 23, 17, offset=1, scalar=3)]


def draw_setting(rng):
    """Sizes of every magnitude, often at or beside a multiple of a vector or a tile."""

    def size(largest):
        drawn = round(math.exp(math.log(largest) * rng.random() ** 0.35))
        multiple = rng.choice([1, 4, 16, 1 << drawn.bit_length() - 1])
        return max(drawn // multiple * multiple + rng.choice([-1, 0, 0, 1]), 1)

    sizes = map(size, (_LONGEST, _LONGEST_SIDE, _LONGEST_SIDE))
    return Setting(*sizes, offset=rng.choice([0, 1, 2, 3, 4, 8]), scalar=rng.randint(0, 5))


def nearby_setting(setting, rng):
    """One that a plan for `setting` may well serve. Now and then a size loses its alignment."""
    step = 16 * rng.randrange(4) + (rng.random() < 0.1)
    sizes = (size + step for size in setting[:3])
    return Setting(*sizes, setting.offset + 16 * (rng.random() < 0.1), rng.randint(1, 9))


@dataclass
class Program:
    seed: int
    buffers: list
    """For each, a dtype and the names of its sizes."""
    arguments: list
    """For each, a buffer and a view of it. Several may share a buffer."""
    steps: list
    """Each with the numbers of its operands among the values: the arguments, then the results."""
    results: list

    def values(self, xp, offset, scalar, *arguments):
        values = list(arguments)
        for step, operands in self.steps:
            values += _apply(xp, step, [values[i] for i in operands], offset, scalar)
        return values

    def run(self, xp, offset, scalar, *arguments):
        values = self.values(xp, offset, scalar, *arguments)
        return [values[i] for i in self.results]

    def eager(self):
        return partial(self.run, vc)

    def compiled(self):
        return vc.compile(self.eager())

    def at(self, setting, fractions=False):
        """With `fractions`, sums round, so results only compare with vkcompute's own."""
        rng, buffers = np.random.default_rng([self.seed, *setting]), []
        for dtype, sizes in self.buffers:
            shape, kind = [getattr(setting, size) for size in sizes], np.dtype(dtype).kind
            values = rng.integers(*{"b": (0, 2), "u": (0, 10)}.get(kind, (-9, 10)), shape)
            if fractions and kind == "f":
                values = values * rng.random(shape)
            buffers.append(values.astype(dtype))
        return Instance(self, setting, buffers)

    def instances(self, count, fractions=False, near=None):
        """At random settings, apart from those that NumPy refuses or would not compute exactly."""
        rng = random.Random(self.seed)
        draw = partial(nearby_setting, near) if near else draw_setting
        drawn = (self.at(draw(rng), fractions) for _ in range(count * _TRIES))
        instances = list(itertools.islice(filter(Instance.is_suitable, drawn), count))
        assert len(instances) == count, f"too few settings suit\n{self}"
        return instances

    def __str__(self):
        lines = [f"seed {self.seed}: {self.buffers} {self.arguments}"]
        lines += [f"{step.name} {operands}" for step, operands in self.steps]
        return "\n".join([*lines, f"return {self.results}"])


@dataclass
class Instance:
    program: Program
    setting: Setting
    buffers: list

    def views(self, buffers):
        offset = self.setting.offset
        return [VIEWS[view](buffers[buffer], offset) for buffer, view in self.program.arguments]

    def call(self, function, *views):
        return function(self.setting.offset, self.setting.scalar, *views)

    def run(self, xp, *views):
        return self.call(partial(self.program.run, xp), *views)

    def numpy_values(self):
        arrays = [buffer.copy() for buffer in self.buffers]
        return self.call(partial(self.program.values, np), *self.views(arrays))

    def is_suitable(self):
        try:
            self.numpy_values()
        except UNSUITABLE:
            return False
        return True

    def outcome(self, function):
        """The results of `function`, which stands for the program, and then the buffers."""
        tensors = [vc.asarray(buffer) for buffer in self.buffers]
        with self.described():
            results = self.call(function, *self.views(tensors))
            return [tensor.numpy() for tensor in (*results, *tensors)]

    def check(self, function):
        """Twice, because a second call may find its plan and its recording made."""
        arrays = [buffer.copy() for buffer in self.buffers]
        expected = [*self.run(np, *self.views(arrays)), *arrays]
        for _ in range(2):
            outcome = self.outcome(function)
            with self.described():
                for actual, array in zip(outcome, expected, strict=True):
                    np.testing.assert_array_equal(actual, array, strict=True)

    @contextmanager
    def described(self):
        try:
            yield
        except Exception as error:
            error.add_note(f"{self.setting}\n{self.program}")
            raise


def _apply(xp, step, operands, offset, scalar):
    keywords = {step.takes: offset if step.takes == "offset" else scalar} if step.takes else {}
    with np.errstate(over="ignore"):
        result = step.function(xp, *operands, **keywords)
    if result is not None and xp is np:
        result = np.asarray(result)
        require(result.size <= MOST_ELEMENTS and is_exact(result))
    return [] if result is None else [result]


def random_program(seed, length, steps=library_steps, probes=_PROBES, shapes=None):
    """`length` of the `steps`, which suit each of the `probes`, on buffers of some of `shapes`."""
    rng = random.Random(seed)
    shapes = shapes or rng.choice([_VECTORS, _MATRICES, _VECTORS * 2 + _MATRICES])
    buffers = [(rng.choice(DTYPES), rng.choice(shapes)) for _ in range(rng.randint(2, 5))]
    arguments = [(buffer, "all") for buffer in range(len(buffers))]
    arguments += [(rng.randrange(len(buffers)), view) for view in rng.sample(list(VIEWS), 2)]
    program = Program(seed, buffers, arguments, [], [])
    instances = [program.at(probe) for probe in probes]
    runs = [instance.numpy_values() for instance in instances]
    while len(program.steps) < length:
        choices, count = steps(rng), len(runs[0])
        (step,) = rng.choices(choices, [choice.weight for choice in choices])
        # Recent values make chains, and old ones make sharing.
        operands = [
            rng.randrange(max(count - 3, 0) if rng.random() < 0.6 else 0, count)
            for _ in range(step.arity)
        ]
        made = []
        try:
            for values, probe in zip(runs, probes, strict=True):
                chosen = [values[i] for i in operands]
                made.append(_apply(np, step, chosen, probe.offset, probe.scalar))
                require(all(x.size for x in made[-1]) or rng.random() < 0.1)
        except UNSUITABLE:
            if [] in made:  # it has written to the values of another probe
                runs = [instance.numpy_values() for instance in instances]
            continue
        runs = [values + new for values, new in zip(runs, made, strict=True)]
        program.steps.append((step, operands))
    count = len(runs[0])
    program.results = [count - 1, *rng.choices(range(count), k=rng.randint(0, 4))]
    return program
