"""A compiled function gives what eager calls give, or says that it does not.

Each scenario takes `wrap`, which is `vc.compile` or does nothing, and yields what it computes.
"""

import collections
import dataclasses
import functools
import math
import pickle
import random
import sys
import threading
import types
import weakref
from contextvars import ContextVar

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._tracing.reads import Reads

from .compiling import X, counted

pytestmark = pytest.mark.filterwarnings("error")
rate, tally = 1.0, 0


def assert_like_eager(scenario):
    runs = (scenario(wrap) for wrap in (lambda function, **_: function, vc.compile))
    expected, actual = ([np.array(x) for x in run] for run in runs)
    assert any(not np.array_equal(x, expected[0]) for x in expected)
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(vc.asarray(ours), vc.asarray(theirs).numpy())


class Holder:
    inherited = 1.0

    def __init__(self, **attributes):
        vars(self).update(attributes)

    def current_rate(self):
        return rate

    @property
    def doubled(self):
        return 2 * self.value


@dataclasses.dataclass(slots=True)
class Slotted:
    value: float


def imports_its_settings(h):
    import settings_of_a_test

    return settings_of_a_test.value


def setter(name):
    return lambda h, value: setattr(h, name, value)


# What is read from a holder, and how it is changed. Each holder has all of the attributes below.
CHANGES = {
    "attribute": (lambda h: h.value, setter("value")),
    "property": (lambda h: h.doubled, setter("value")),
    "computed name": (lambda h: getattr(h, "".join(["val", "ue"])), setter("value")),
    "named method": (lambda h: getattr(h, h.method)(), lambda h, v: globals().update(rate=v)),
    "vars": (lambda h: vars(h)["value"], setter("value")),
    "new attribute": (lambda h: getattr(h, "late", 0), setter("late")),
    "hidden class attribute": (lambda h: h.inherited, setter("inherited")),
    "slot": (lambda h: h.slotted.value, lambda h, v: setattr(h.slotted, "value", v)),
    "global": (lambda h: rate, lambda h, v: globals().update(rate=v)),
    "module": (lambda h: h.module.value, lambda h, v: setattr(h.module, "value", v)),
    "import": (imports_its_settings, lambda h, v: setattr(h.module, "value", v)),
    "item": (lambda h: h.table["key"], lambda h, v: h.table.update(key=v)),
    "new item": (lambda h: h.table.get("late", 0), lambda h, v: h.table.update(late=v)),
    "grown list": (lambda h: sum(h.items), lambda h, v: h.items.append(v)),
    "long list": (lambda h: h.long[70], lambda h, v: h.long.__setitem__(70, v)),
    "tuple": (lambda h: h.pair[0], lambda h, v: setattr(h, "pair", (v, 0))),
    "None": (lambda h: 0 if h.bias is None else h.bias, setter("bias")),
    "function": (lambda h: h.call(), lambda h, v: setattr(h, "call", lambda: v)),
    "proxy": (lambda h: h.proxy["key"], lambda h, v: h.table.update(key=v)),
    "bound get": (lambda h: h.fetch("key"), lambda h, v: h.table.update(key=v)),
    "weakref": (lambda h: h.weak().value, setter("value")),
    "UserDict": (lambda h: h.wrapped["key"], lambda h, v: h.wrapped.update(key=v)),
    "ChainMap": (lambda h: h.chained["key"], lambda h, v: h.table.update(key=v)),
    "thread local": (lambda h: h.local.value, lambda h, v: setattr(h.local, "value", v)),
    "lru_cache": (
        lambda h: h.cached(),
        lambda h, v: (h.table.update(key=v), h.cached.cache_clear()),
    ),
}


@pytest.mark.parametrize("make", [float, lambda n: vc.full(3, float(n))], ids=["number", "tensor"])
@pytest.mark.parametrize("case", CHANGES)
def test_a_change_between_calls(case, make, monkeypatch):
    read, change = CHANGES[case]

    def scenario(wrap):
        table, one = {"key": make(1)}, make(1)
        h = Holder(value=one, table=table, items=[one], long=[0.0] * 99, pair=(one, 0), bias=None)
        h.slotted, h.module, h.local = Slotted(one), types.ModuleType("m"), threading.local()
        h.module.value = h.local.value = one
        h.method = "current_rate"
        h.call, h.fetch, h.cached = lambda: one, table.get, functools.cache(lambda: table["key"])
        h.proxy, h.weak = types.MappingProxyType(table), weakref.ref(h)
        h.wrapped, h.chained = collections.UserDict(table), collections.ChainMap({}, table)
        monkeypatch.setitem(globals(), "rate", one)
        monkeypatch.setitem(sys.modules, "settings_of_a_test", h.module)
        function = wrap(lambda x: x + read(h))
        for value in [make(2), make(3), one, one]:  # the old values stay alive
            yield from (function(vc.asarray(X)) for _ in range(2))
            change(h, value)

    assert_like_eager(scenario)


def test_a_tensor_that_no_search_finds_is_noticed_when_it_dies():
    weights = ContextVar("weights")
    function, traces = counted(lambda x: x + weights.get()[0])
    for value in range(3):
        weights.set(vc.asarray(X + value))
        for _ in range(3):
            assert_same(function(X), X + X[0] + value)
    assert len(traces) == 3


@pytest.mark.parametrize("values", [(0.0, -0.0), (1, 1.0), (1, True)])
def test_equal_numbers_that_compute_differently(values):
    function = vc.compile(lambda x: x * value)
    for value in values:
        flags = np.array([True])
        expected = (vc.asarray(flags) * value).numpy()
        assert function(flags).numpy().tobytes() == expected.tobytes()


def test_arrays_and_sets_that_change_in_place():
    def scenario(wrap):
        array, chosen = X.copy(), {0}
        function = wrap(lambda x: x * array + max(chosen))
        for step in range(3):
            yield function(vc.asarray(X))
            array[1, 1] += 1
            yield function(vc.asarray(X))
            chosen.symmetric_difference_update({step, step + 1})

    assert_like_eager(scenario)


def test_what_is_too_large_to_compare_is_named():
    table, words = np.ones(1 << 15, np.float32), list(range(10_001))
    with pytest.warns(UserWarning, match="`table` is too large.*argument") as caught:
        vc.compile(lambda x: x + table[:3])(X)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="`words` is too large"):
        vc.compile(lambda x: x + words[3])(X)
    table.flags.writeable = False
    assert_same(vc.compile(lambda x: x + table[:3])(X), X + 1)


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("module", [random, np.random])
def test_the_hosts_random_numbers_are_drawn_again(module, own):
    def scenario(wrap):
        module.seed(0)
        source = module
        if own:
            source = random.Random(0) if module is random else np.random.default_rng(0)
        function = wrap(lambda x: x + source.random())
        return [function(vc.asarray(X)) for _ in range(3)]

    assert_like_eager(scenario)


class Simulation:
    t = 0.0

    def __init__(self):
        self.u, self.dt = vc.zeros(3), 0.1

    def step(self):
        self.u += self.dt * self.t
        self.t += self.dt


def test_a_function_that_changes_a_number_gives_eagers_result_and_says_that_it_is_slow():
    simulation = Simulation()
    step = vc.compile(simulation.step)
    with pytest.warns(UserWarning, match=r"`Simulation.t`.*state=") as caught:
        for _ in range(10):
            step()
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_allclose(simulation.u.numpy(), 0.45, rtol=1e-6)
    assert simulation.t == pytest.approx(1)


def test_a_change_is_made_again_after_it_was_undone():
    simulation = Simulation()
    step = vc.compile(simulation.step)
    for _ in range(3):
        simulation.t = 0.0
        step()
        assert simulation.t == 0.1


def test_switching_between_modes_reuses_their_traces():
    model = Holder(training=True)
    function, traces = counted(lambda x: x * 2 if model.training else x + 1)
    for step in range(20):
        model.training = step % 2 == 0
        assert_same(function(X), X * 2 if model.training else X + 1)
    assert len(traces) == 2


def test_what_the_function_does_not_read_costs_no_trace():
    model = Holder(value=2.0, steps=0, losses=[], options={"shift": 1.0, "epoch": 0})
    function, traces = counted(lambda x: getattr(vc, name)(x, model.value) + model.options["shift"])
    name = "multiply"
    for step in range(4):
        assert_same(function(X), 2 * X + 1)
        model.steps += 1
        model.losses.append(step)
        model.options.update({"epoch": step, f"loss {step}": 0.0})
        model.value = float("2")
        setattr(model, f"checkpoint_{step}", vc.ones(1))
    assert len(traces) == 1


def test_a_cached_helper_costs_no_trace():
    ramp = functools.lru_cache(lambda n: np.arange(n, dtype=np.float32))
    function, traces = counted(lambda x: x + ramp(len(x)))
    for n in (2, 3) * 3:
        assert_same(function(vc.zeros(n)), ramp(n))
    assert len(traces) == 2


def test_a_function_may_count_its_traces(monkeypatch):
    monkeypatch.setitem(globals(), "tally", 0)
    n, m, calls, box, counts, shapes = 0, 0, [], [0], collections.Counter(), set()

    @vc.compile
    def function(x, name="f"):
        nonlocal n, m
        global tally
        n += 1
        m = m + 1
        tally += 1
        calls.append(x.shape)
        box[0] += 1
        counts[name] += 1
        shapes.add(x.shape)
        return x + 1

    for _ in range(10):
        assert_same(function(X), X + 1)
    assert [n, m, tally, len(calls), box[0], counts["f"], len(shapes)] == [1] * 7


def test_an_attribute_that_counts_may_be_meant_to_count_calls():
    model = Holder(steps=0)

    def step(x):
        model.steps += 1
        return x + 1

    function = vc.compile(step)
    with pytest.warns(UserWarning, match=r"`Holder.steps` counts traces.*state="):
        function(X)
    function(X)
    assert model.steps == 1
    function = vc.compile(step, state=vars(model))
    for _ in range(3):
        function(X)
    assert model.steps == 4


class Adam:
    def __init__(self):
        self.weights = {"w": vc.asarray(X), "b": vc.ones(3)}
        self.moments = None
        self.t, self.lr, self.betas = 0, 0.1, (0.9, 0.999)

    def step(self, x):
        error = x * self.weights["w"] + self.weights["b"]
        gradients = {"w": error * x, "b": vc.sum(error, axis=0)}
        if self.moments is None:
            self.moments = {k: (vc.zeros_like(g), vc.zeros_like(g)) for k, g in gradients.items()}
        self.t += 1
        b1, b2 = self.betas
        size = self.lr * math.sqrt(1 - b2**self.t) / (1 - b1**self.t)
        for name, g in gradients.items():
            m, v = self.moments[name]
            m, v = self.moments[name] = b1 * m + (1 - b1) * g, b2 * v + (1 - b2) * g * g
            self.weights[name] = self.weights[name] - size * m / (vc.sqrt(v) + 1e-8)
        return error


def test_state_holds_an_optimizer():
    def scenario(wrap):
        adam = Adam()
        weights = adam.weights
        adam.step = wrap(adam.step, state=vars(adam))
        for step in range(12):
            adam.lr = 0.1 if step < 6 else 0.01
            yield from (adam.step(vc.asarray(X)), weights["w"], adam.moments["b"][1], adam.t)
        assert type(adam.t) is int

    assert_like_eager(scenario)


def test_replacing_the_tensors_of_a_state_costs_no_trace():
    kept = vc.zeros(3)
    inner = [vc.zeros(3), vc.ones(3)]
    state, traces = {"pair": inner, "again": inner, "kept": kept, "name": "text"}, []

    def step(x):
        traces.append(None)
        inner[:] = inner[1], inner[0] + inner[1] * x
        state["kept"] += 1
        return inner

    function = vc.compile(step, state=state)
    for _ in range(6):
        assert function(np.ones(3, np.float32)) is state["pair"] is state["again"] is inner
    assert_same(inner[0], np.float32([8] * 3))
    assert_same(kept, np.float32([6] * 3))
    state["pair"][1] = vc.zeros(3)
    assert_same(function(vc.ones(3))[1], np.float32([8] * 3))
    assert state["kept"] is kept
    assert len(traces) == 1


def test_a_state_may_change_its_form():
    def scenario(wrap):
        state = {"past": [], "array": np.zeros(3, np.float32), "options": Holder(value=1.0)}

        def step(x):
            state["past"].append(x * state["options"].value + state["array"])
            state["past"] = state["past"][-2:]
            if state.pop("odd", None) is None:
                state["odd"] = x
            return sum(state["past"])

        function = wrap(step, state=state)
        for n in range(9):
            state["array"][0], state["options"].value = n // 4, n // 6
            yield from (function(vc.asarray(X + n)), len(state), len(state["past"]))

    assert_like_eager(scenario)


def test_a_failed_call_leaves_the_state_as_it_was():
    state = {"w": vc.ones(3), "log": [1]}
    w, log = state.values()

    def step():
        state["w"] = state["w"] + 1
        state.pop("log").append(2)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vc.compile(step, state=state)()
    assert state["w"] is w and state["log"] is log and log == [1]


def test_what_is_missing_from_the_state_is_named():
    adam = Adam()
    with pytest.raises(TypeError, match=r"`Adam.moments`.*state="):
        vc.compile(adam.step, state=adam.weights)(X)
    assert (adam.t, adam.moments) == (0, None)
    assert_same(adam.weights["w"], X)
    with pytest.raises(TypeError, match=r"list or dict.*vars"):
        vc.compile(adam.step, state=adam)


def test_a_function_with_state_can_be_nested_and_pickled():
    adam, eager = Adam(), Adam()
    inner = vc.compile(adam.step, state=vars(adam))
    vc.compile(lambda x: [inner(x), inner(x)], state=vars(adam))(X)
    inner = pickle.loads(pickle.dumps(vc.compile(adam.step, state=[adam.weights, adam.moments])))
    for _ in range(2):
        eager.step(vc.asarray(X))
    for _ in range(2):
        assert_same(inner(X), eager.step(vc.asarray(X)).numpy())


def test_a_flag_that_the_function_only_sets_is_set_again():
    model, marks = Holder(), {}

    def step():
        model.is_dirty = True

    def mark():
        marks["is_dirty"] = True

    for function, holder in (
        (step, vars(model)),
        (mark, marks),
    ):
        compiled = vc.compile(function)
        for _ in range(3):
            holder["is_dirty"] = False
            compiled()
            assert holder["is_dirty"]


@pytest.mark.parametrize("depth", [2, 30], ids=["looked up", "surveyed"])
def test_every_layer_of_a_model_is_watched(depth):
    layers = [Holder(scale=1, bias=vc.ones(3), unread=0) for _ in range(depth)]

    def forward(x):
        for layer in layers:
            x = x * layer.scale + layer.bias + layer.inherited
        return x

    function, traces = counted(forward)
    changes = [
        (1, lambda: setattr(layers[0], "unread", len(traces))),
        (0, lambda: setattr(layers[0], "unread", vc.ones(1))),
        (1, lambda: setattr(layers[0], "scale", 3)),
        (1, lambda: setattr(layers[-1], "scale", 2)),
        (1, lambda: setattr(layers[-1], "bias", vc.zeros(3))),
        (1, lambda: setattr(layers[-1], "inherited", 5)),
        (1, layers.reverse),
        (1, layers.pop),
    ]
    for new_traces, change in changes:
        traces.clear()
        change()
        for _ in range(2):
            assert_same(function(X), forward(vc.asarray(X)).numpy())
        assert len(traces) == new_traces


def test_arguments_are_not_watched_as_well():
    @dataclasses.dataclass
    class Model:
        weights: list

        def __post_init__(self):
            self.losses = []

    function, traces = counted(lambda model, x: x[:3] * model.weights[0])
    model, batch = Model([]), np.zeros(1 << 15, np.float32)
    for step in range(3):
        model.weights, batch[:] = [vc.full(3, float(step))], step
        model.losses.append(step)
        assert_same(function(model, batch), batch[:3] * step)
    assert len(traces) == 1


@pytest.mark.no_wine
def test_a_rebound_kernel_is_noticed():
    source = """#version 450
        layout(local_size_x = 6) in;
        layout(binding = 0) buffer Values { float values[]; };
        layout(constant_id = 0) const float shift = 0;
        void main() { values[gl_LocalInvocationID.x] += shift; }"""
    function, total = vc.compile(lambda x: kernel(x, groups=1)), vc.asarray(X)
    for shift in (1.0, 10.0):
        kernel = vc.Kernel(source, constants={"shift": shift})
        function(total)
    assert_same(total, X + 11)


def test_an_installed_helper_that_knows_no_vkcompute_is_watched(tmp_path):
    source = """
shift = 0.0
def _rate(settings): return settings.rate
def scaled(x, settings): return x * _rate(settings) + shift
"""

    def scenario(wrap):
        helper, settings = types.ModuleType("helper"), Holder()
        helper.__file__ = str(tmp_path / "site-packages" / "helper.py")
        exec(source, vars(helper))
        scaled = helper.scaled
        function = wrap(lambda x: scaled(x, settings))
        for settings.rate, helper.shift in ((1.0, 0.0), (2.0, 0.0), (2.0, 5.0)):
            yield function(vc.asarray(X))

    assert_like_eager(scenario)


def test_naming_a_large_library_does_not_make_all_of_it_watched():
    import torch

    def relu(x):
        return vc.nn.relu(x) if type(x) is vc.Tensor else torch.nn.functional.relu(torch.tensor(x))

    assert len(Reads([relu], (), 100_000).links) < 1000
    assert_same(vc.compile(relu)(vc.ones(2)), np.ones(2, np.float32))
