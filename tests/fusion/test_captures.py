"""What a compiled function takes from outside its arguments."""

import collections
import dataclasses
import functools
import types

import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._tracing import captures

from .compiling import Model, X, counted

offset = None


@pytest.fixture
def x():
    return vc.asarray(X)


def test_rebinding_a_global_or_a_closure_variable_is_seen(x, monkeypatch):
    function, traces = counted(lambda x: x * scale + offset)
    for step in range(3):
        if step != 1:
            scale = vc.asarray(X + step)
        if step != 2:
            monkeypatch.setitem(globals(), "offset", vc.asarray(X - step))
        for _ in range(2):
            assert_same(function(x), X * scale.numpy() + offset.numpy())
    assert len(traces) == 3


@pytest.mark.parametrize(
    "bind",
    [
        lambda model: model.decorated,
        lambda model: vc.compile(model.plain),
        lambda model: vc.compile(functools.partial(Model.plain, model)),
        lambda model: vc.compile(lambda x: model.decorated(x)),
        lambda model: vc.compile(lambda x, model=model: model.plain(x)),
    ],
)
def test_rebinding_an_attribute_or_item_is_seen(x, bind):
    model = Model()
    function = bind(model)
    assert_same(function(x), X * 2)
    model.layers[0]["bias"] = vc.zeros((2, 3))
    assert_same(function(x), X)
    model.layers = [{"bias": vc.asarray(X * 2)}]
    assert_same(function(x), X * 3)


class Base:
    __slots__ = ("slot",)
    shared = None

    def __call__(self, x):
        return x + self.slot + self.shared + self.from_global + self.from_module()

    @property
    def from_global(self):
        return offset

    @staticmethod
    def from_module():
        return settings.recent[0] + settings.bias


class Derived(Base):
    pass


settings = types.ModuleType("settings")


def test_rebinding_is_seen_through_methods_slots_classes_and_modules(x, monkeypatch):
    model, settings.recent = Derived(), collections.deque(maxlen=1)
    binders = [
        functools.partial(setattr, model, "slot"),
        functools.partial(monkeypatch.setattr, Base, "shared"),
        functools.partial(monkeypatch.setitem, globals(), "offset"),
        functools.partial(setattr, settings, "bias"),
        settings.recent.append,
    ]
    for bind in binders:
        bind(vc.asarray(0 * X))
    function = vc.compile(model)
    for count, bind in enumerate(binders, 1):
        assert_same(function(x), count * X)
        bind(vc.asarray(X))
    assert_same(function(x), (1 + len(binders)) * X)


def test_state_that_later_calls_would_not_update_is_refused(x):
    model, state = Model(), x

    def rebind_variable(x):
        nonlocal state
        state = state + x

    def rebind_item(x):
        model.layers[0]["bias"] = model.plain(x)

    for function in (
        rebind_variable,
        rebind_item,
        lambda x: model.layers.append(x + 1),
        lambda x: Model(),
    ):
        with pytest.raises(TypeError, match="stored a placeholder"):
            vc.compile(function)(x)


def test_rebinding_is_seen_through_a_dataclass_arguments_methods(x, monkeypatch):
    @dataclasses.dataclass
    class Shift:
        def apply(self, x):
            return x + offset

    function = vc.compile(lambda shift, x: shift.apply(x))
    for step in range(2):
        monkeypatch.setitem(globals(), "offset", vc.asarray(X + step))
        assert_same(function(Shift(), x), 2 * X + step)


def test_rebinding_is_seen_through_a_closures_module_and_a_functions_attribute(x):
    module = types.ModuleType("weights")

    def add(x):
        return x + module.bias + add.bias

    function, module.bias, add.bias = vc.compile(add), x, x
    assert_same(function(x), 3 * X)
    module.bias = vc.zeros(3)
    assert_same(function(x), 2 * X)
    add.bias = vc.zeros(3)
    assert_same(function(x), X)


def test_a_cache_that_starts_empty_grows(x):
    cache = vc.zeros((0, 3))
    step = vc.compile(lambda row: vc.concat([cache, row]))
    for row in X:
        cache = step(row[None])
    assert_same(cache, X)


@pytest.mark.parametrize(
    "measure", [len, lambda t: t.shape[0], lambda t: t.size, lambda t: vc.sum(vc.ones_like(t))]
)
def test_a_tensor_that_is_only_measured_is_watched_too(x, measure):
    function = vc.compile(lambda x: x + measure(past))
    for length in (1, 4):
        past = vc.zeros(length)
        assert_same(function(x), X + length)


def test_rebinding_an_unused_tensor_costs_no_trace(x):
    model = Model()
    function, traces = counted(model.plain)
    for _ in range(3):
        model.last = function(x)
    assert len(traces) == 1


def test_plain_data_beside_the_weights_does_not_hide_them(x):
    model = Model()
    model.tokens = [list(range(128)) for _ in range(1000)]
    model.words = [{str(i): i for i in range(9000)} for _ in range(12)]
    model.decorated(x)
    model.layers[0]["bias"] = vc.zeros(3)
    assert_same(model.decorated(x), X)


def test_a_search_that_gives_up_says_so(x, monkeypatch):
    monkeypatch.setattr(captures, "_MOST_LINKS", 2)
    with pytest.warns(UserWarning, match="will not notice") as caught:
        assert_same(vc.compile(Model().plain)(x), 2 * X)
    assert caught[0].filename == __file__


def test_a_measured_tensor_may_be_replaced_by_one_of_its_shape(x):
    function, traces = counted(lambda x: x / state.shape[0])
    state = x
    for _ in range(3):
        state = function(state)
    assert_same(state, X / 8)
    assert len(traces) == 1


def test_a_padded_argument_is_no_capture():
    model = Model()
    function, traces = counted(lambda model, x: x + x)
    for _ in range(2):
        model.state = vc.allocate(vc.TensorInfo((2,), vc.float32, padding=4))
        function(model, model.state)
    assert len(traces) == 1


def test_a_function_that_swaps_its_tensors_acts_as_it_does_eagerly():
    front, back = vc.zeros(1), vc.zeros(1)

    @vc.compile
    def step():
        nonlocal front, back
        back[...] = front + 1
        front, back = back, front

    for _ in range(4):
        step()
    assert (float(front[0]), float(back[0])) == (4, 3)


def test_rebinding_that_leads_to_the_same_tensors_costs_no_trace(x):
    def forward(model, x):
        model.layers, model.call = list(model.layers), model.plain
        return model.call(x)

    model, (function, traces) = Model(), counted(forward)
    for _ in range(3):
        assert_same(function(model, x), 2 * X)
    assert len(traces) == 1


def test_a_refused_function_leaves_the_state_as_it_was(x):
    state, model = [x], Model()

    def replace_item(x):
        state[0] = state[0] + x

    def replace_attributes(x):
        model.last, model.lazy, model.new = x + 1, [vc.ones(2)], x + 2

    model.last, model.lazy = x, None
    for function in (replace_item, replace_attributes):
        with pytest.raises(TypeError, match="stored a placeholder"):
            vc.compile(function)(x)
    assert state[0] is x and model.last is x and model.lazy is None and not hasattr(model, "new")
