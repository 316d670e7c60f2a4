"""A tape gives what Python gives for the same numbers, or else refuses them."""

import math
import operator
import random

import pytest

from vkcompute._base import sizes
from vkcompute._base.layout import sliced
from vkcompute._base.resolver import resolver
from vkcompute._base.tape import Bounds, Tape

pytestmark = pytest.mark.host

OPERATIONS = [
    *[operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod] * 3,
    *(operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge),
    *(operator.truediv, operator.and_, min, max, sizes.smaller, sizes.larger),
    lambda a, b: abs(a) - b,
    lambda a, b: -a if b else math.ceil(a / 4),
    lambda a, b: (a * b + a) // a,
    lambda a, b: (4 * a + 2) // 6,
    lambda a, b: 2 ** (a % 3 - 1),
    lambda a, b: int(a) + b,
    lambda a, b: a.bit_length(),
    lambda a, b: sliced(9, slice(a, b, 2))[1],
    lambda a, b: sliced(abs(a), slice(b, None, -3))[1],
]


def program(seed, inputs):
    rng, values = random.Random(seed), [*inputs, 1, 2, 4, -3]
    for _ in range(8):
        operation, picks = rng.choice(OPERATIONS), [rng.randrange(len(values)) for _ in range(2)]
        values.append(operation(*(values[pick] for pick in picks)))
    return values


def outcome(seed, inputs):
    try:
        return program(seed, inputs)
    except (ArithmeticError, TypeError, AttributeError):
        return None


def test_random_programs():
    rng, served = random.Random(0), 0
    for seed in range(600):
        first, *others = ([rng.randint(-6, 12) for _ in range(3)] for _ in range(40))
        if outcome(seed, first) is None:
            continue
        tape = Tape()
        variables = [sizes.variable(tape, value) for value in first]
        resolve = resolver(tape, variables, program(seed, variables))
        assert resolve(first) == outcome(seed, first)
        for inputs in others:
            if (resolved := resolve(inputs)) is not None and (plain := outcome(seed, inputs)):
                assert resolved == plain, (seed, first, inputs)
                served += 1
    assert served > 3000


def test_what_divides_every_value_is_found_without_a_guard():
    tape = Tape()
    h, w = (sizes.variable(tape, value) for value in (12, 8))
    assert sizes.surely_divides(w + 2, 3 * h * w + 6 * h) and not sizes.surely_divides(4, w)
    assert not tape.bounds
    assert type(64 * h * w // (h * w)) is int
    assert list(tape.bounds.values()) == [Bounds(excluded={0})]  # which would raise
    assert sizes.sure_common_divisor(6 * h * w, 4 * w) is 2 * w
