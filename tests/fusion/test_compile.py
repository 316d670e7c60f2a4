import collections
import copy
import dataclasses
import functools
import gc
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, recorded_dispatches
from vkcompute._tracing import compiled

from .compiling import Model, X, counted

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Scaled:
    tensor: vc.Tensor
    scale: float


@vc.compile
def decorated(x):
    """Adds one."""
    return x + 1


def undecorated(x):
    return x + 1


@pytest.fixture
def x():
    return vc.asarray(X)


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_at_most_one_trace_for_each_signature(x):
    function, traces = counted(lambda a, b=None: None)
    calls = [
        *[(t,) for t in (x, x.T, x[::-1], x[:1], vc.astype(x, "int32"), (x,), [x], {"a": x})],
        *[(x, b) for b in (x, vc.asarray(X), 1, 1.0, True, "1", 0.0, -0.0, np.nan, np.float32(1))],
        *[(x, b) for b in (((1,), 2), ((1, 2),), slice(1, 2), vc.float32, np.float32, {"b": 1})],
    ]
    for arguments in calls * 2:
        function(*arguments)
    shared = 2  # the trace for 0.0 takes any float
    assert len(traces) == len(calls) - shared
    function(X + 1)
    assert len(traces) == len(calls) - shared
    function(x, b=1)
    assert len(traces) == len(calls) - shared + 1


def test_nested_arguments_and_results(x):
    @vc.compile
    def function(inputs, *, scaled):
        total = inputs["pair"].first + inputs["pair"].second[0] * scaled.scale
        return {"all": [Pair(total, None), Scaled(scaled.tensor + 1, 2.0)], "name": "text"}

    for shift in (0, 10):
        result = function({"pair": Pair(x, [X + shift])}, scaled=Scaled(x, 3.0))
        pair, scaled = result.pop("all")
        assert (result, pair.second, scaled.scale) == ({"name": "text"}, None, 2.0)
        assert_same(pair.first, X + (X + shift) * 3)
        assert_same(scaled.tensor, X + 1)


@dataclasses.dataclass
class Layer:
    size: int

    def __post_init__(self):
        self.weight = vc.full(self.size, 2.0)

    @vc.compile
    def __call__(self, x):
        return x * self.weight


class Options(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Weighted(list):
    def __init__(self, items, weight=None):
        super().__init__(items)
        self.weight = weight


def test_a_containers_other_attributes_are_arguments_too(x):
    first, second = Layer(3), Layer(3)
    second.weight = vc.full(3, 5.0)
    assert_same(first(x), 2 * X)
    assert_same(second(x), 5 * X)
    scale = vc.compile(lambda holder, x: x * holder.weight)
    for weight in (3, 4):
        assert_same(scale(Options(weight=vc.full(3, float(weight))), x), weight * X)
        assert_same(scale(Weighted([x], weight), x), weight * X)
    assert_same(vc.compile(lambda: Layer(3))().weight, np.float32([2, 2, 2]))
    with pytest.raises(TypeError, match="changed the Layer"):
        vc.compile(lambda layer, x: setattr(layer, "last", x * 2))(first, x)


@dataclasses.dataclass
class Network:
    size: int

    def __post_init__(self):
        self.layers = [Layer(self.size)]
        self.layers[0].parent = self
        self.table = np.array([1e9 + 1, 1e9 + 3])
        self.labels = {"cat", "dog"}

    @functools.cached_property
    def scale(self):
        return float(self.table[1] - self.table[0])

    def forward(self, x):
        return x * self.layers[0].weight * self.scale


@pytest.mark.parametrize("upload", [vc.asarray, np.asarray])
def test_the_rest_of_a_dataclass_counts_as_captured(upload):
    function, traces = counted(Network.forward)
    first, second = Network(3), Network(3)
    second.layers[0].weight = vc.ones(3)
    for _ in range(2):
        assert_same(function(first, upload(X)), 4 * X)
        assert_same(function(second, upload(X)), 2 * X)
    assert len(traces) == 2
    first.layers[0].weight = vc.zeros(3)
    assert_same(function(first, upload(X)), 0 * X)


class Slotted:
    __slots__ = ("more", "scale")


@pytest.mark.parametrize("slots", [False, True])
def test_a_slot_that_is_no_field_is_an_attribute_like_any_other(x, slots):
    @dataclasses.dataclass(slots=slots)
    class Settings(Slotted):
        shift: float

    def settings(scale, more):
        made = Settings(1.0)
        made.scale, made.more = scale, [vc.full(3, more)]
        return made

    function, traces = counted(lambda s, x: x * s.scale + s.more[0] + s.shift)
    first, second = settings(2.0, 10.0), settings(2.0, 20.0)
    for _ in range(2):
        assert_same(function(first, x), 2 * X + 11)
        assert_same(function(second, x), 2 * X + 21)
    assert len(traces) == 2
    first.scale = 3.0
    assert_same(function(first, x), 3 * X + 11)
    first.more = [vc.zeros(3)]
    assert_same(function(first, x), 3 * X + 1)


def test_a_defaultdicts_factory_is_part_of_it(x):
    @vc.compile
    def function(table, x):
        return x + table.copy()["missing"]

    bias = x
    for factory, value in [(float, 0), (lambda: 2.0, 2), (lambda: 3.0, 3), (lambda: bias, X)]:
        table = collections.defaultdict(factory)
        assert_same(function(table, x), X + value)
    bias = vc.ones(3)
    assert_same(function(table, x), X + 1)


@pytest.mark.usefixtures("no_collector")
def test_a_cache_does_not_keep_a_dataclasss_captures_alive(device, x):
    function, before, layer = vc.compile(lambda m, x: x + m.more[0]), device.memory.used, Layer(3)
    layer.more = [vc.ones(3)]
    function(layer, x)
    del layer
    assert device.memory.used == before


def test_results_share_memory_just_as_they_do_eagerly(x):
    captured = vc.asarray(X)

    def function(x):
        y = x + 1
        return x.T, captured[0], y, y[1], x + 1, vc.asarray(X), vc.zeros(3), vc.zeros(3)

    def sharing(results):
        storages = [t._storage for t in (x, captured, *results)]
        return [storages.index(storage) for storage in storages]

    fused = vc.compile(function)
    assert sharing([*fused(x), *fused(x)]) == sharing([*function(x), *function(x)])


def test_a_write_to_one_of_two_equal_values_spares_the_other(x):
    @vc.compile
    def function(x):
        a, b, c = x + 1, x + 1, vc.asarray(X)
        a[0] = 0
        c[0] += 1
        return a, b, c

    for _ in range(2):
        a, b, c = function(x)
        assert_same(a, np.float32([[0, 0, 0], [4, 5, 6]]))
        assert_same(b, X + 1)
        assert_same(c, np.float32([[1, 2, 3], [3, 4, 5]]))


def test_a_range_can_be_written_to():
    @vc.compile
    def function():
        numbers = vc.arange(4, dtype=vc.int32)
        numbers[1] = 9
        return numbers

    assert_same(function(), np.int32([0, 9, 2, 3]))


def test_captured_tensors_are_read_afresh_and_can_be_updated(x):
    total = vc.zeros((2, 3))
    function, traces = counted(lambda x: total.__iadd__(x) * 2)
    function(x)
    total += 1
    assert_same(function(x), (2 * X + 1) * 2)
    assert_same(total, 2 * X + 1)
    assert len(traces) == 1
    with pytest.raises(ValueError, match="shares its memory"):
        function(total)


def test_another_librarys_array_is_refused_and_not_replayed():
    class Foreign:  # hashable by identity, like PyTorch's tensors
        def __array__(self, dtype=None, copy=None):
            return X

    with pytest.raises(TypeError, match=r"Foreign is another library.*asarray"):
        vc.compile(lambda t: vc.asarray(t) + 1)(Foreign())


def test_nested_compiled_functions_fuse(x):
    with recorded_dispatches() as dispatches:
        result = vc.compile(lambda x: decorated(decorated(x) * 2))(x)
    assert len(dispatches) == 1
    assert_same(result, (X + 1) * 2 + 1)


@pytest.mark.parametrize("read", [bool, float, int, np.asarray, vc.Tensor.numpy])
def test_reading_a_value_says_why_it_cannot_work(x, read):
    with pytest.raises(TypeError, match="placeholder has no value"):
        vc.compile(lambda t: read(t[0, 0]))(x)
    with pytest.raises(TypeError, match="replay its old value"):
        vc.compile(lambda t: read(x[0, 0]))(x)


def test_a_failed_trace_changes_nothing(x):
    def function(x):
        x += 1
        raise KeyError("the user's own")

    fused = vc.compile(function)
    for _ in range(2):
        with pytest.raises(KeyError, match="user's own"):
            fused(x)
    assert_same(x + 0, X)


def test_a_placeholder_that_escapes_is_refused(x):
    kept = []
    vc.compile(lambda x: kept.append(x + 1))(x)
    with pytest.raises(ValueError, match="kept after"):
        kept[0] + 1
    with pytest.raises(vc.ValidationError, match="another sketch or compiled call"):
        vc.compile(lambda x: x + kept[0])(x)


def test_changes_that_the_caller_would_miss_are_refused(x):
    def replace(state):
        state["w"] = state["w"] + 1

    def update(state):
        state["w"] += 1

    with pytest.raises(TypeError, match="changed the dict"):
        vc.compile(replace)({"w": x})
    with pytest.raises(TypeError, match="cannot write to a NumPy array"):
        vc.compile(update)({"w": X})
    assert_same(vc.compile(lambda state: replace(state) or state)({"w": x})["w"], X + 1)
    vc.compile(update)({"w": x})
    assert_same(x, X + 1)


def test_what_cannot_be_traced_is_named(x):
    with pytest.raises(TypeError, match="type set is not supported"):
        vc.compile(lambda x, options: x)(x, {1})
    with pytest.raises(TypeError, match="takes a function"):
        vc.compile(x)


def test_caches_are_bounded(x, device, monkeypatch):
    monkeypatch.setattr(compiled, "_TRACES_PER_FUNCTION", 4)
    monkeypatch.setattr(device._plans, "capacity", 4)
    device._plans.clear()
    function = vc.compile(vc.add)
    for i in range(10):
        assert_same(function(x, i) + i, X + 2 * i)
    assert len(function._entries) == len(device._plans) == 4


@pytest.mark.usefixtures("no_collector")
def test_a_cache_keeps_neither_its_function_nor_its_arguments_alive(device):
    before = device.memory.used
    model = Model()
    function = vc.compile(model.plain)
    function(model.decorated(vc.asarray(X)))
    references = [weakref.ref(model), weakref.ref(function)]
    del model, function
    assert [reference() for reference in references] == [None, None]
    assert device.memory.used == before


def test_a_model_that_holds_its_compiled_method_is_collected(x):
    model = Model()
    model.forward = vc.compile(model.plain)
    model.forward(x)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_threads_trace_and_run_at_once(device):
    function = vc.compile(lambda x, n: x * n + 1)

    def work(n):
        return function(vc.asarray(X + n, device=device), n % 5).numpy()

    with ThreadPoolExecutor(4) as pool:
        for n, result in enumerate(pool.map(work, range(40))):
            np.testing.assert_array_equal(result, (X + n) * (n % 5) + 1)


def test_it_looks_like_the_function():
    assert (decorated.__name__, decorated.__doc__) == ("decorated", "Adds one.")


@pytest.mark.parametrize("function", [decorated, vc.compile(undecorated), vc.compile(decorated)])
def test_pickling_and_copying(x, function):
    function(x)
    for clone in (pickle.loads(pickle.dumps(function)), copy.deepcopy(function)):
        assert_same(clone(x), X + 1)


@pytest.mark.host
def test_a_scripts_function_reaches_another_process(x):
    script = """if True:
        import pickle, sys, cloudpickle, vkcompute as vc
        @vc.compile
        def triple(x):
            return x * 3
        for _ in range(2):
            assert pickle.loads(pickle.dumps(triple)).__wrapped__ is triple.__wrapped__
        sys.stdout.buffer.write(cloudpickle.dumps(triple))
    """
    done = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True)
    function = pickle.loads(done.stdout)
    assert_same(function(x), X * 3)
    assert function.__name__ == "triple"


def test_an_eager_call_names_another_librarys_array_for_what_it_is(x):
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match=r"torch.Tensor is another library's array.*asarray"):
        vc.add(x, torch.ones(3))


def test_no_multiplication_and_addition_are_contracted(rng):
    a, b = np.float32(rng.standard_normal((2, 1000)))
    assert (np.float64(a) * b - a * b).any()
    assert_same(vc.compile(lambda a, b, c: a * b - c)(a, b, a * b), np.zeros(1000, np.float32))
