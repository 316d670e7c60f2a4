import copy
import gc
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import onnxruntime
import pytest

import vkcompute as vc
from vkcompute.onnx import InferenceSession, _segment, _session, backend

from .support import assert_agrees, normal, parse, workload_of

LAYER = """(float[batch, 4] x, int64[?] shift) => (float[batch, 3] y, int64[?] next) {
    product = MatMul(x, w)
    y = Relu(product)
    next = Add(shift, shift)
}"""
W = np.arange(12, dtype=np.float32).reshape(4, 3) - 5
X = np.arange(8, dtype=np.float32).reshape(2, 4) - 3
FEEDS = {"x": X, "shift": np.array([1, 2**40])}


@pytest.fixture
def session():
    return InferenceSession(parse(LAYER, w=W))


def test_describes_its_interface_as_onnxruntime_does(session):
    theirs = onnxruntime.InferenceSession(parse(LAYER, w=W).SerializeToString())
    for method in ("get_inputs", "get_outputs"):
        ours, expected = (
            [(x.name, x.type, x.shape) for x in getattr(s, method)()] for s in (session, theirs)
        )
        assert ours == expected


def test_says_why_it_does_not_pickle(session):
    for duplicate in (pickle.dumps, copy.deepcopy):
        with pytest.raises(TypeError, match="open one in each process"):
            duplicate(session)
    np.testing.assert_array_equal(copy.copy(session).run(["y"], FEEDS)[0], np.maximum(X @ W, 0))


def test_a_described_shape_is_the_callers_to_change(session):
    session.get_inputs()[0].shape[0] = 1
    assert session.run(["y"], FEEDS)[0].shape == (2, 3)


def test_gives_the_outputs_asked_for(session):
    y, doubled = session.run(None, FEEDS)
    np.testing.assert_array_equal(y, np.maximum(X @ W, 0), strict=True)
    np.testing.assert_array_equal(doubled, [2, 2**41])
    assert [x.tolist() for x in session.run(["next", "y", "next"], FEEDS)] == [
        x.tolist() for x in (doubled, y, doubled)
    ]
    assert len(session.run([], FEEDS)) == 2
    with pytest.raises(
        vc.ValidationError, match=r"'product' is not among the outputs, \['y', 'next'\]"
    ):
        session.run(["product"], FEEDS)
    with pytest.raises(TypeError, match="list of names"):
        session.run("y", FEEDS)


@pytest.mark.parametrize(
    "convert",
    [
        vc.asarray,
        lambda x: vc.asarray(x.T.copy()).T,
        np.asfortranarray,
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        lambda x: x.tolist(),
    ],
    ids=["tensor", "strided tensor", "column-major", "big-endian", "read-only", "list"],
)
def test_takes_any_form_of_feed(session, convert):
    (y,) = session.run(["y"], FEEDS | {"x": convert(X)})
    np.testing.assert_array_equal(y, np.maximum(X @ W, 0))


def test_empty_batch(session):
    assert session.run(["y"], FEEDS | {"x": X[:0]})[0].shape == (0, 3)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"x": X}, r"input 'shift' \(int64 of shape \[\?\]\) is missing"),
        (FEEDS | {"z": X}, r"'z' is not an input. The model's inputs are \['x', 'shift'\]"),
        ({"x": X, "shfit": X}, "'shift' .* is missing; 'shfit' is not an input"),
        (
            FEEDS | {"x": X.T},
            r"'x' \(float32 of shape \[batch, 4\]\) was fed float32 of shape \[4, 2\]",
        ),
        (FEEDS | {"x": X[0]}, r"'x' .* was fed float32 of shape \[4\]"),
        (FEEDS | {"x": X.astype(float)}, r"'x' \(float32 .* was fed float64"),
        (FEEDS | {"shift": vc.int32.type([1])}, r"'shift' \(int64 .* was fed int32"),
        (FEEDS | {"shift": [1.5]}, "'shift' .* was fed float64"),
        (FEEDS | {"shift": [2**63]}, "'shift' .* cannot hold"),
        (FEEDS | {"x": [[1], [1, 2]]}, "'x' .* cannot hold"),
        (FEEDS | {"x": None}, "'x' .* was fed object"),
    ],
)
def test_bad_feeds_name_the_input(session, feeds, message):
    session.run(None, FEEDS)
    with pytest.raises(vc.ValidationError, match=message):
        session.run(None, feeds)
    assert session.run(["next"], FEEDS)[0][0] == 2


def test_shapes_that_do_not_fit_together_name_the_node():
    session = InferenceSession(parse("(float[n] a, float[m] b) => (float[n] c) { c = Add(a, b) }"))
    with pytest.raises(
        vc.ValidationError, match=r"Add node 'c', with inputs of shape \(4,\), \(2,\)"
    ):
        session.run(None, {"a": X[0], "b": X[:, 0]})


def test_an_index_out_of_range_is_an_error():
    session = InferenceSession(parse("(int64[n] i) => (float[n, 3] y) { y = Gather(w, i) }", w=W))
    with pytest.raises(IndexError):
        session.run(None, {"i": np.array([4])})
    np.testing.assert_array_equal(session.run(None, {"i": np.array([-1])})[0], W[-1:])


def test_onnxruntimes_arguments_are_reported_once(monkeypatch):
    monkeypatch.setattr(_session, "_reported", set())
    model = parse(LAYER, w=W)
    with pytest.warns(UserWarning, match="ignores .* sess_options, providers") as caught:
        session = InferenceSession(model, onnxruntime.SessionOptions(), ["CUDAExecutionProvider"])
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="run_options"):
        session.run(None, FEEDS, onnxruntime.RunOptions())
    with warnings.catch_warnings(action="error"):
        InferenceSession(model, providers=["CPUExecutionProvider"])
        session.run(None, FEEDS, onnxruntime.RunOptions())
    with pytest.raises(TypeError, match="precison"):
        InferenceSession(model, precison="float16")
    with pytest.raises(ValueError, match="'int8'"):
        InferenceSession(model, precision="int8")


def test_workloads_are_cached_up_to_a_bound(monkeypatch):
    monkeypatch.setattr(_segment, "CACHED_WORKLOADS", 3)  # one is for the plans that they share
    session = InferenceSession(parse(LAYER, w=W))
    one, two, three = (FEEDS | {"x": np.ones((n, 4), np.float32)} for n in (1, 2, 3))
    first, second = workload_of(session, one), workload_of(session, two)
    assert workload_of(session, one) is first is not second
    workload_of(session, three)
    assert workload_of(session, one) is first
    assert [len(segment.workloads) for segment in session._model._segments()] == [3]
    assert workload_of(session, two) is not second


def test_weights_are_uploaded_once_and_freed(device, rng):
    tied = (
        "(int64[n] i) => (float[n, 512] y) { e = Gather(w, i) t = Transpose(w) y = MatMul(e, t) }"
    )
    w = normal(rng, 512, 128)
    gc.collect()
    before = device.memory.used
    session = InferenceSession(parse(tied, w=w))
    for count in (1, 2, 3):
        (y,) = session.run(None, {"i": np.arange(count)})
        np.testing.assert_allclose(y, w[:count] @ w.T, atol=1e-4)
    assert w.nbytes <= device.memory.used - before < 1.1 * w.nbytes
    del session
    gc.collect()
    assert device.memory.used - before < 0.1 * w.nbytes


def test_an_input_that_is_a_shape_selects_the_workload():
    session = InferenceSession(
        parse("(float[2, 4] x, int64[2] s) => (float[?, ?] y) { y = Reshape(x, s) }")
    )
    for shape in ([4, 2], [1, 8], [4, 2]):
        for feed in (np.array(shape), vc.asarray(shape)):
            np.testing.assert_array_equal(
                session.run(None, {"x": X, "s": feed})[0], X.reshape(shape)
            )
    assert str(session).endswith(": 2 plans")


def test_shape_arithmetic_takes_no_dispatch():
    graph = """(float[n, m] x) => (float[?] y) {
        shape = Shape(x)
        wide = Cast<to=11>(shape)
        count = ReduceProd(wide)
        flat = Cast<to=7>(count)
        row = Reshape(x, flat)
        y = Neg(row)
    }"""
    assert assert_agrees(parse(graph), {"x": X}).dispatch_count == 1


def test_outputs_that_are_inputs_or_constants():
    graph = "(float[2, 4] x) => (float[2, 4] x, float[4, 3] w, int64[2] s) { s = Shape(x) }"
    session = InferenceSession(parse(graph, w=W))
    for _ in range(2):
        for result, expected in zip(session.run(None, {"x": X}), (X, W, [2, 4]), strict=True):
            np.testing.assert_array_equal(result, expected)
            result[...] = 0


def test_threads_share_a_session(session):
    results = {}

    def work(rows):
        results[rows] = session.run(["y"], FEEDS | {"x": np.tile(X, (rows, 1))})[0]

    threads = [threading.Thread(target=work, args=(rows,)) for rows in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for rows in range(1, 5):
        np.testing.assert_array_equal(results[rows], np.tile(np.maximum(X @ W, 0), (rows, 1)))


def test_an_index_error_reaches_the_thread_that_caused_it():
    session = InferenceSession(parse("(int64[n] i) => (float[n, 3] y) { y = Gather(w, i) }", w=W))
    indices = [0, 1, 9] * 100
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(session.run, None, {"i": np.array([i])}) for i in indices]
    assert [isinstance(run.exception(), IndexError) for run in runs] == [i == 9 for i in indices]


def test_a_cached_run_waits_once(session, device):
    session.run(None, FEEDS)
    with mock.patch.object(device._runtime, "download", wraps=device._runtime.download) as spy:
        session.run(None, FEEDS)
    assert spy.call_count == 1


def test_backend():
    model = parse(LAYER, w=W)
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")
    for inputs in (FEEDS, list(FEEDS.values())):
        np.testing.assert_array_equal(backend.run_model(model, inputs)[0], np.maximum(X @ W, 0))
    with pytest.raises(ValueError, match="got 1 values"):
        backend.run_model(model, X)
