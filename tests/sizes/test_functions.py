"""One plan serves many sizes, offsets and scalars, and a function cannot tell."""

import copy
import json
import math
import operator
import pickle
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.support import assert_same, planned_for, random_array
from vkcompute import nn, ops
from vkcompute._planning import plan
from vkcompute._tracing.variables import Changes

LENGTHS = [35, 41, 37, 43, 39]  # for which the kernels make the same choices


def plans_of(function):
    return int(str(function).partition("\n")[0].split()[-2])


@pytest.fixture
def planned():
    """Counts the plans that are made."""
    with planned_for(), mock.patch.object(plan, "schedule", wraps=plan.schedule) as schedule:
        yield schedule


def torch_function(name, *args, **options):
    return lambda x: getattr(torch.nn.functional, name)(torch.from_numpy(x), *args, **options)


def same_in_torch(name, *args, **options):
    function = getattr(nn, name)
    return lambda x: function(x, *args, **options), torch_function(name, *args, **options)


def same_in_numpy(function):
    return lambda x: function(vc, x), lambda x: function(np, x)


TRACKED = {
    "arange": same_in_numpy(lambda xp, x: x + xp.arange(x.shape[-1], dtype=x.dtype)),
    "times n": same_in_numpy(lambda xp, x: x * x.shape[-1] / x.size**0.5),
    "last": same_in_numpy(lambda xp, x: x[..., x.shape[-1] - 1]),
    "halves": same_in_numpy(lambda xp, x: x[..., : x.shape[-1] // 2] + x[..., 1::2]),
    "stack": same_in_numpy(lambda xp, x: xp.stack([x, xp.flip(x, axis=-1)], axis=1)),
    "concat": same_in_numpy(lambda xp, x: xp.concat([x, x[..., 2:]], axis=-1)),
    "statistics": same_in_numpy(lambda xp, x: x.mean(-1) + x.std(-1)),
    "scan": same_in_numpy(lambda xp, x: xp.cumulative_sum(x, axis=-1)),
    "sort": same_in_numpy(lambda xp, x: xp.sort(x, axis=-1)),
    "reshape": same_in_numpy(lambda xp, x: x.reshape(-1, x.shape[-1]).T.reshape(x.shape[-1], -1)),
    "product": same_in_numpy(lambda xp, x: xp.tril(x.mT @ x)),
    "zeros": same_in_numpy(lambda xp, x: xp.zeros(x.shape, dtype=x.dtype) + x),
    "softmax": (nn.softmax, torch_function("softmax", -1)),
    "operator": (ops.Softmax(), torch_function("softmax", -1)),
    "reflect": same_in_torch("pad", (2, 3), "reflect"),
    "interpolate": same_in_torch("interpolate", scale_factor=1.5, mode="linear"),
    "avg_pool": same_in_torch("avg_pool1d", 3, 2, 1, count_include_pad=False),
    "max_pool": same_in_torch("max_pool1d", 3, 2),
    "adaptive": same_in_torch("adaptive_avg_pool1d", 16),
    "response norm": same_in_torch("local_response_norm", 2),
    "lp_pool": same_in_torch("lp_pool1d", 2, 3),
    "group_norm": same_in_torch("group_norm", 1),
}


@pytest.mark.parametrize("name", TRACKED)
def test_a_function_of_sizes_pins_none(rng, name):
    function, reference = TRACKED[name]
    compiled = vc.compile(function)
    for length in LENGTHS:
        x = random_array(rng, (2, 3, length), np.float32)
        np.testing.assert_allclose(compiled(x).numpy(), reference(x), 1e-4, 1e-4, strict=True)
    assert "\n" not in str(compiled) and plans_of(compiled) <= 3, str(compiled)


@pytest.fixture
def coarse():
    """As in a model whose data decides its sizes."""
    tracked = Changes.tracked

    def coarsely(changes, tape, numbers):
        numbers = list(tracked(changes, tape, numbers))
        tape.is_coarse = True
        return numbers

    with mock.patch.object(Changes, "tracked", coarsely):
        yield


@pytest.mark.parametrize("name", ["statistics", "scan", "product", "softmax", "group_norm"])
def test_coarse_sizes_share_a_plan_whatever_divides_them(rng, coarse, name):
    function, reference = TRACKED[name]
    compiled = vc.compile(function)
    for length in (300, 271, 272, 286, 321):
        x = random_array(rng, (2, 3, length), np.float32) + 1
        np.testing.assert_allclose(compiled(x).numpy(), reference(x), 1e-4, 1e-3, strict=True)
    assert plans_of(compiled) == 2, str(compiled)


USES = {
    "isinstance": lambda n: isinstance(n, int) + isinstance(n / 2, float) + np.isscalar(n),
    "type": lambda n: n if type(n) is int else -1,
    "range": lambda n: sum(range(n)),
    "list": lambda n: len([0] * n),
    "set": lambda n: n in {37, 39},
    "dict": lambda n: {37: 1, 43: 2}.get(n, 0),
    "text": lambda n: f"{n}".count("3") + str((n,)).count("4") + int("%d" % n),  # noqa: UP031
    "json": lambda n: len(json.dumps([n] * 3).split("3")),
    "math": lambda n: math.sqrt(n) + math.gcd(n, 21) + round(n / 7, 1),
    "numpy": lambda n: float(np.prod((n, 2)) + np.sqrt(n) + np.ones(n).sum()),
    "numpy's scalars": lambda n: (np.float16(0.1) * n).itemsize + (n * np.int8(1)).itemsize,
    "fraction": lambda n: float(Fraction(n, 3) + n * Fraction(1, 2)),
    "copies": lambda n: copy.deepcopy(n) + pickle.loads(pickle.dumps(n)),
    "methods": lambda n: n.to_bytes(1, "little")[0] + n.bit_count() + (n / 2).is_integer(),
    "branch": lambda n: 1 if n > 40 else divmod(n, 5)[1] ** 2,
    "powers": lambda n: 2 ** (n - 40) + pow(n, 2, 7) + operator.index(~n >> 1),
}


@pytest.mark.parametrize("name", USES)
def test_whatever_is_done_with_a_size_gives_what_an_int_gives(name):
    use = USES[name]
    compiled = vc.compile(lambda x: (x + use(x.shape[0]), use(x.shape[0])))
    for length in LENGTHS * 2:
        tensor, number = compiled(vc.zeros(length))
        assert (number, type(number)) == (use(length), type(use(length)))
        assert_same(tensor, np.full(length, use(length), np.float32))


def reciprocal_or_zero(n):
    try:
        return 1 / n
    except ZeroDivisionError:
        return 0.0


def is_divisor(n):
    try:
        3 * n // n
    except ZeroDivisionError:
        return False
    return True


def has_floor(n):
    try:
        math.floor(1e308 * (2.0 - n))
    except OverflowError:
        return False
    return True


@pytest.mark.parametrize("use", [reciprocal_or_zero, is_divisor, has_floor])
@pytest.mark.parametrize("numbers", [(1, 0, 2, 3, 0), (1, 2, 0, 3)])
def test_an_error_that_is_caught_counts_as_a_branch(use, numbers):
    compiled = vc.compile(lambda x, n: x + use(n))
    for n in numbers:
        assert_same(compiled(vc.zeros(1), n), np.float32([use(n)]))


@pytest.mark.parametrize("kind", [np.int64, np.uint8, np.float16, np.float32, np.float64])
def test_numpys_scalars_are_tracked_with_their_own_arithmetic(kind):
    def function(x, start, rate):
        with np.errstate(over="ignore"):
            return x[start : start + 2] * (rate * kind(100)) + np.sqrt(rate), -rate

    data, compiled = np.arange(12, dtype=np.float32), vc.compile(function)
    table = vc.asarray(data)
    for i in np.arange(1, 9):
        with np.errstate(over="ignore"):
            (tensor, number), expected = compiled(table, i, kind(i)), function(data, i, kind(i))
        np.testing.assert_allclose(tensor.numpy(), expected[0], 1e-6)
        assert (number, type(number)) == (expected[1], kind)
    assert str(compiled).endswith(": 2 plans")


@pytest.mark.tiers
def test_halves_are_rounded_at_each_step_when_sizes_fill_the_push_constants(rng):
    orders = [(0, 1, 2, 3), (1, 0, 3, 2), (2, 3, 1, 0), (3, 2, 0, 1), (0, 2, 1, 3), (3, 1, 2, 0)]

    def formula(*arrays):
        a, b, c, d, e, f = (x.transpose(order) for x, order in zip(arrays, orders, strict=True))
        return (a * b + c) * d + e * f

    compiled = vc.compile(formula)
    with planned_for(push_constant_bytes=64):
        for shape in [(3, 5, 7, 9), (5, 7, 9, 11)]:
            arrays = [random_array(rng, np.take(shape, np.argsort(o)), "float16") for o in orders]
            assert_same(compiled(*map(vc.asarray, arrays)), formula(*arrays))


def test_print_says_when_other_arguments_make_the_plans():
    compiled = vc.compile(lambda x, text: x + len(text))
    for length in range(5):
        compiled(vc.ones(1), "a" * length)
    assert "5 calls differ" in str(compiled)


def test_print_names_the_line_that_pinned_a_size():
    compiled = vc.compile(lambda x: x / len(x))
    for length in LENGTHS:
        compiled(vc.ones(length))
    line = compiled.__wrapped__.__code__.co_firstlineno
    assert plans_of(compiled) == len(LENGTHS) and f"{__file__}:{line}" in str(compiled)


def test_a_size_that_is_stored_follows_each_call():
    class Layer:
        length = 0

        @vc.compile
        def __call__(self, x):
            self.length = x.shape[0]
            return x + 1

    layer = Layer()
    for length in LENGTHS * 2:
        layer(vc.ones(length))
        assert (layer.length, type(layer.length)) == (length, int)


def test_an_error_names_the_plain_sizes():
    compiled = vc.compile(lambda a, b: a @ b)
    for length in LENGTHS:
        compiled(vc.ones((2, length)), vc.ones((length, 2)))
    with pytest.raises(ValueError, match=r"x1 is \(2, 36\), x2 is \(38, 2\)"):
        compiled(vc.ones((2, 36)), vc.ones((38, 2)))
    assert "\n" not in str(compiled)


def test_minibatches_share_a_plan(rng):
    data = random_array(rng, (200, 8), np.float32)
    table = vc.asarray(data)
    passed = vc.compile(lambda batch: (batch * batch).sum(0))
    captured = vc.compile(lambda i: (table[i : i + 32] ** 2).sum(0))
    for i in range(0, 160, 7):
        for result in (passed(table[i : i + 32]), captured(i)):
            np.testing.assert_allclose(result.numpy(), (data[i : i + 32] ** 2).sum(0), 1e-5)
    assert plans_of(passed) == plans_of(captured) == 2


def test_eager_rows_share_a_plan(planned):
    data = np.arange(400, dtype=np.float32).reshape(50, 8)
    table = vc.asarray(data)
    for i in range(50):
        assert_same(table[i] + i, data[i] + i)
    assert planned.call_count == 2


def test_a_counter_in_the_state_costs_no_trace():
    state = {"step": 0, "total": vc.zeros(3)}

    def advance():
        state["step"] += 1
        state["total"] = state["total"] + (1 - 0.9 ** state["step"]) ** 0.5

    compiled = vc.compile(advance, state=state)
    for _ in range(20):
        compiled()
    expected = sum((1 - 0.9**step) ** 0.5 for step in range(1, 21))
    np.testing.assert_allclose(state["total"].numpy(), expected, 1e-6)
    assert state["step"] == 20 and plans_of(compiled) == 2


def test_the_stretches_that_keep_their_sizes_are_replayed_rightly(rng):
    weights, keys = (random_array(rng, shape, np.float32) / 4 for shape in ((8, 8), (60, 8)))

    def decode(xp, x, weights, past):
        for _ in range(3):
            for _ in range(4):
                x = xp.tanh(x @ weights)
            x = x + xp.sum(past * x, axis=0)
        return x

    compiled = vc.compile(decode)
    on_device = vc.asarray(weights), vc.asarray(keys)
    for length in range(33, 60):
        x = random_array(rng, (1, 8), np.float32)
        result = compiled(vc, x, on_device[0], on_device[1][:length])
        np.testing.assert_allclose(result.numpy(), decode(np, x, weights, keys[:length]), 0, 1e-4)
    assert plans_of(compiled) == 2
