import copy
import gc
import pickle

import numpy as np
import pytest

import vkcompute as vc
from tests.fusion.support import floats, sketch_of, workload_of
from tests.support import assert_same, recorded_dispatches
from vkcompute import ops

X = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def double():
    return workload_of(lambda x: x * 2, floats(3, 4))


@pytest.fixture
def increment():
    def function(x):
        x += 1
        return x * 2

    return workload_of(function, floats(3, 4))


@pytest.mark.host
class TestValidate:
    @pytest.mark.parametrize(
        ("op", "info", "valid"),
        [
            (ops.Clamp(0, 1), floats(2, 3), True),
            (ops.Clamp(1, 0), floats(2, 3), False),
            (ops.Clamp(0, 1), vc.TensorInfo(3, "int32"), False),
            (ops.Softmax(), vc.TensorInfo((2, 3), "float16"), True),
            (ops.Softmax(axis=0), floats(2, 3), False),
            (ops.Softmax(), floats(1, 1, 1, 2, 3), False),
        ],
    )
    def test_gives_the_operators_verdict_and_changes_nothing(self, op, info, valid):
        sketch = vc.Sketch()
        x = sketch.input(info)
        nodes = list(sketch._graph.nodes)
        assert sketch.validate(op, x) == op.validate(info)
        assert bool(sketch.validate(op, x)) is valid
        assert not sketch.validate(op, x, out=floats(99))
        assert sketch._graph.nodes == nodes

    def test_a_placeholder_from_another_sketch_is_refused(self):
        sketch = vc.Sketch()
        own, foreign = sketch.input(floats(3)), vc.Sketch().input(floats(3))
        assert "another sketch" in sketch.validate(ops.Clamp(0, 1), foreign).reason
        assert "another sketch" in sketch.validate(ops.Clamp(0, 1), own, out=foreign).reason
        for use in (lambda: own + foreign, lambda: sketch.output(foreign)):
            with pytest.raises(vc.ValidationError, match="another sketch"):
                use()
        with sketch, pytest.raises(vc.ValidationError, match="another sketch"):
            foreign + 1

    def test_mistakes_are_named(self):
        sketch = vc.Sketch()
        with pytest.raises(TypeError, match="takes a TensorInfo"):
            sketch.input((2, 3))
        with pytest.raises(TypeError, match="float64 is not supported"):
            sketch.input(vc.TensorInfo(3, "float64"))
        with pytest.raises(ValueError, match="at most 64"):
            sketch.input(floats(*[1] * 65))
        with pytest.raises(TypeError, match="takes a placeholder"):
            sketch.output(X)
        with pytest.raises(ValueError, match="no result"):
            sketch.compile()
        with pytest.raises(TypeError, match="has no value"):
            sketch.input(floats(3)).numpy()


def test_results_outlive_later_runs(double):
    results = [double(vc.asarray(X + i)) for i in range(12)]
    for i, (result,) in enumerate(results):
        assert_same(result, (X + i) * 2)


def test_a_long_workload_is_replayed_on_other_tensors():
    def function(xp, x):
        for _ in range(6):
            x = x @ xp.ones((4, 4), dtype="float32") - x
        return x

    workload = workload_of(lambda x: function(vc, x), floats(3, 4))
    assert workload.dispatch_count >= 6
    inputs = [vc.asarray(X + i) for i in range(12)]
    for i in [0, 0, 1, 0, *range(12), 0]:
        assert_same(workload(inputs[i])[0], function(np, X + i))


def test_an_output_is_the_value_at_that_moment():
    sketch = vc.Sketch()
    x = sketch.input(floats(3, 4))
    y = x + 1
    for step in range(2):
        sketch.output(x)
        sketch.output(y)
        x[step] = y[step] = -1
    sketch.output(y)
    written = [
        np.where(np.arange(3)[:, None] < rows, -1, X + n) for rows, n in [(1, 0), (1, 1), (2, 1)]
    ]
    for result, expected in zip(sketch.compile()(vc.asarray(X)), [X, X + 1, *written], strict=True):
        assert_same(result, expected)


def test_outputs_share_no_memory():
    captured, argument = vc.asarray(X), vc.asarray(X)

    def function(x):
        constant, y = vc.asarray(X), x + 0
        return x, x, y, y, x + 0, captured, constant, constant, x[:0], x[:0]

    workload = workload_of(function, floats(3, 4))
    results = [*workload(argument), *workload(argument)]
    assert len({t._storage for t in [argument, captured, *results]}) == 22
    for result in results:
        assert_same(result, X if result.size else X[:0])


def test_a_sketch_can_grow_and_be_compiled_again(device):
    sketch = vc.Sketch()
    x = sketch.input(floats(3, 4))
    sketch.output(x)
    sketch.output(x)
    first = sketch.compile()
    assert str(sketch.compile(device)) == str(first)
    sketch.output(x + sketch.input(floats(4)))
    assert len(first(X)) == 2
    assert_same(sketch.compile()(X, X[0])[2], X + X[0])


def test_a_sketch_compiles_for_each_runtime(device):
    pytest.importorskip("kp")
    sketch = sketch_of(lambda x: x + X, floats(3, 4))
    devices = [vc.Device(device.info, runtime=name) for name in ("direct", "kompute")]
    for own, other in (devices, devices[::-1]):
        (result,) = sketch.compile(own)(X)
        assert result.device is own
        assert_same(result, X * 2)
        with pytest.raises(ValueError, match="two devices"):
            sketch.compile(other)(result)
        capturing = sketch_of(lambda result=result: result + 1)
        assert capturing.compile()()[0].device is own
        with pytest.raises(ValueError, match="two devices"):
            capturing.compile(other)


def test_with_sketch_records_calls_on_real_tensors():
    weights, sketch = vc.asarray(X), vc.Sketch()
    with recorded_dispatches() as dispatches, sketch:
        sketch.output(weights * 2 + vc.ones(4))
    assert not dispatches
    workload = sketch.compile()
    weights[...] = X + 1
    assert_same(workload()[0], (X + 1) * 2 + 1)


def test_a_real_tensor_is_written_only_inside_with_sketch():
    total, sketch = vc.zeros((3, 4)), vc.Sketch()
    x = sketch.input(floats(3, 4))
    with pytest.raises(TypeError, match="with sketch"):
        total += x
    with sketch:
        total += x
    workload = sketch.compile()
    assert workload(X) == workload(X) == ()
    assert_same(total, X * 2)
    with pytest.raises(ValueError, match="shares its memory"):
        workload(total)


def test_captured_tensors_live_as_long_as_they_are_needed(device):
    gc.collect()
    before = device.memory.used
    sketch = vc.Sketch()
    x = sketch.input(floats(1024))
    x + vc.zeros(1024)
    sketch.output(x + vc.ones(1024))
    workload = sketch.compile()
    del sketch
    assert device.memory.used == before + 4096
    del workload
    assert device.memory.used == before


@pytest.mark.parametrize(
    "make",
    [
        lambda: X.astype(">f8"),
        lambda: np.asfortranarray(X),
        lambda: vc.asarray(X.T.copy()).T,
        lambda: vc.asarray(np.vstack([X, X]))[:3],
        lambda: vc.asarray(np.vstack([X, X]))[3:],
        lambda: vc.asarray(X[::-1].copy())[::-1],
    ],
)
def test_arguments_of_any_layout(double, make):
    assert_same(double(make())[0], X * 2)


def test_padded_empty_and_scalar_inputs():
    infos = vc.TensorInfo((3, 4), "float32", padding=3), floats(0, 4), floats()
    workload = workload_of(lambda x, empty, s: (x * s, empty + s), *infos)
    padded = vc.allocate(infos[0])
    padded[...] = X
    for x, copies in [(padded, 0), (vc.asarray(X), 1)]:
        with recorded_dispatches() as dispatches:
            scaled, empty = workload(x, X[:0], np.float32(2))
        assert len(dispatches) == 1 + copies
        assert_same(scaled, X * 2)
        assert_same(empty, X[:0])


def test_an_update_of_padding_spares_an_unpadded_argument():
    info = vc.TensorInfo(5, "int16", padding=11)
    workload = workload_of(
        lambda x, total: ops.Accumulate()(x, out=total), vc.TensorInfo(5, "uint8", padding=11), info
    )
    whole = vc.zeros(16, "int16")
    workload(vc.ones(16, "uint8")[:5], whole[:5])
    assert_same(whole, np.int16([1] * 5 + [0] * 11))


@pytest.mark.parametrize("view", [lambda x: x[:3, :4], lambda x: x[:4, 2:].T])
def test_updates_reach_arguments_of_any_layout(increment, view):
    expected, tensor = np.zeros((5, 5), np.float32), vc.zeros((5, 5))
    view(expected)[...] += 1
    assert_same(increment(view(tensor))[0], np.full((3, 4), 2, np.float32))
    assert_same(tensor, expected)


def test_out_is_bound_without_a_copy(double):
    x, whole = vc.asarray(X), vc.zeros((4, 4))
    out = whole[:3]
    with recorded_dispatches() as dispatches:
        assert double(x, out=out)[0] is out
    assert len(dispatches) == 1
    assert_same(whole, np.vstack([X * 2, np.zeros(4, np.float32)]))


def test_out_may_be_strided_or_overlap_anything():
    captured = vc.asarray(X)
    workload = workload_of(lambda x: (x[::-1] + 1, captured[::-1] + x), floats(3, 4))
    x, pair, strided = vc.asarray(X), vc.zeros((2, 3, 4)), vc.zeros((4, 3)).T
    for out in [(None, strided), (pair[0], pair[1]), (x, captured)]:
        results = workload(x, out=out)
        assert results[1] is out[1]
        assert_same(results[0], X[::-1] + 1)
        assert_same(results[1], X[::-1] + X)


def test_one_tensor_may_be_two_arguments_unless_it_is_updated():
    x = vc.asarray(X)
    assert_same(workload_of(vc.add, floats(3, 4), floats(3, 4))(x, x)[0], X * 2)
    workload = workload_of(lambda a, b: a.__iadd__(b), floats(3, 4), floats(3, 4))
    with pytest.raises(ValueError, match="shares its memory"):
        workload(x, x[::-1])
    assert_same(x, X)


def test_a_refused_run_queues_nothing(increment):
    x, row = vc.asarray(X), vc.broadcast_to(vc.zeros(4), (3, 4))
    integers, placeholder = vc.zeros((3, 4), "int32"), vc.Sketch().input(floats(3, 4))
    with recorded_dispatches() as dispatches:
        for error, message, arguments, out in [
            (TypeError, "number of inputs must be 1: got 2", (x, x), None),
            (TypeError, "input 0 must be a tensor, as it is written", (X,), None),
            (TypeError, "already compiled", (placeholder,), None),
            (vc.ValidationError, r"shape \(3, 4\): got float32 of shape \(4, 3\)", (x.T,), None),
            (vc.ValidationError, "input 0 must be float32.*got int32", (integers,), None),
            (vc.ValidationError, "broadcast view", (row,), None),
            (vc.ValidationError, r"out\[0\] must be float32", (x,), integers),
            (vc.ValidationError, "broadcast view", (x,), row),
            (vc.ValidationError, "an entry for each output", (x,), (x, x)),
            (TypeError, r"out\[0\] must be a tensor", (x,), X),
        ]:
            with pytest.raises(error, match=message):
                increment(*arguments, out=out)
    assert not dispatches


def test_quantization_is_checked_and_kept():
    info, other = (vc.TensorInfo(4, "uint8", quantization=vc.Quantization(s, 3)) for s in (1, 2))
    workload = workload_of(lambda x: x[::-1], info)
    assert workload(vc.allocate(info))[0].info == info
    with pytest.raises(vc.ValidationError, match="quantization"):
        workload(vc.allocate(other))


def test_a_workload_cannot_be_traced(double):
    with pytest.raises(TypeError, match="already compiled"):
        vc.compile(double)(X)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copied_workload_works_and_leaves_the_pool_sound(duplicate):
    workload = workload_of(lambda x: x + X, floats(3, 4))
    assert_same(duplicate(workload)(X)[0], X + X)
    gc.collect()
    for value, tensor in enumerate([vc.full(12, float(value)) for value in range(8)]):
        assert_same(tensor, np.full(12, value, np.float32))
    assert_same(workload(X)[0], X + X)


def test_a_shallow_copy_of_a_sketch_keeps_its_captured_tensors():
    weight = vc.asarray(X)
    sketch = copy.copy(sketch_of(lambda x: x + weight, floats(3, 4)))
    gc.collect()
    assert_same(sketch.compile()(X)[0], X + X)


def test_a_captured_tensor_is_not_copied_with_its_sketch():
    weight = vc.asarray(X)
    sketch = sketch_of(lambda x: x + weight, floats(3, 4))
    workload = sketch.compile()
    attempts = [(pickle.dumps, sketch), (copy.deepcopy, sketch), (copy.deepcopy, workload)]
    for duplicate, original in attempts:
        with pytest.raises(TypeError, match="has captured a tensor"):
            duplicate(original)
    assert_same(copy.copy(workload)(X)[0], X + X)


def test_a_workload_says_why_it_does_not_pickle(double):
    with pytest.raises(TypeError, match="belongs to its device"):
        pickle.dumps(double)


def test_a_function_is_not_taken_for_an_operator():
    sketch = vc.Sketch()
    with pytest.raises(TypeError, match=r"operator of vkcompute\.ops: got <function conv2d"):
        sketch.validate(vc.nn.conv2d, sketch.input(floats(3, 4)))
