"""Shapes and branches that depend on data, against onnxruntime."""

import _thread
import threading

import numpy as np
import pytest

import vkcompute as vc
from vkcompute.onnx import InferenceSession, OrtValue
from vkcompute.onnx._operators import limits

from .support import assert_same, normal, parse, reference

f32 = np.float32
NUMBERS = {"zero": 0, "one": 1, "yes": True, "first": [0], "half": f32(0.5), "nought": f32(0)}


def agreeing(graph, *all_feeds, opset=18, **weights):
    """One session, which has given onnxruntime's outputs for each of the feeds in turn."""
    model = parse(graph, opset, **NUMBERS, **weights)
    session = InferenceSession(model)
    for feeds in all_feeds:
        assert_same(session.run(None, feeds), reference(model, feeds))
    return session


def summary(session):
    return str(session).partition(": ")[2]


STRETCH = """(float[n] lengths, float[n, 4] x) => (float[?, 4] y, int64 total) {
    whole = Ceil(lengths)
    ends = CumSum(whole, zero)
    sum = ReduceMax<keepdims=0>(ends)
    total = Cast<to=7>(sum)
    steps = Range(zero, total, one)
    times = Cast<to=1>(steps)
    column = Unsqueeze(times, second)
    before = Less(column, ends)
    weights = Cast<to=1>(before)
    y = MatMul(weights, x)
}"""


def stretch_feeds(rng, n):
    return {"lengths": rng.uniform(1, 2, n).astype(f32), "x": normal(rng, n, 4)}


def test_a_computed_length_reuses_its_plans(rng):
    session = agreeing(STRETCH, *(stretch_feeds(rng, n) for n in (9, 13, 11, 15)), second=[1])
    assert summary(session) == "2 segments, 2 plans"


def test_values_stay_on_the_device_around_segments(rng):
    model, feeds = parse(STRETCH, second=[1], **NUMBERS), stretch_feeds(rng, 9)
    values = {name: OrtValue(vc.asarray(x)) for name, x in feeds.items()}
    results = InferenceSession(model).run_with_ort_values(None, values)
    assert_same([x.numpy() for x in results], reference(model, feeds))


def test_only_what_an_output_needs_is_run(rng):
    graph = """(float[n] x) => (float[n] y, int64[1, ?] z) { y = Neg(x) z = NonZero(x) }"""
    session = InferenceSession(parse(graph))
    assert session.run(["y"], {"x": f32([1, 0])})[0].tolist() == [-1, 0]
    assert summary(session) == "1 plan"


def test_feeds_are_checked_on_every_run(rng):
    session = agreeing(STRETCH, feeds := stretch_feeds(rng, 9), second=[1])
    with pytest.raises(vc.ValidationError, match=r"'x' .* was fed float32 of shape \[9, 5\]"):
        session.run(None, feeds | {"x": normal(rng, 9, 5)})


def test_a_long_input_is_reduced_on_the_device():
    graph = """(int64[n] x) => (int64[?] y) {
        last = ReduceMax<keepdims=0>(x)
        y = Range(zero, last, one)
    }"""
    session = agreeing(graph, {"x": np.arange(65)}, {"x": np.arange(70)[::-1]})
    assert all(workload.dispatch_count for workload in session._model.last_workloads())


@pytest.mark.no_garbage
def test_sizes_that_are_ready_together_share_a_wait(monkeypatch, device):
    graph = """(float[n] x) => (float[?] y) {
        above = Greater(x, half)
        high = Compress(x, above)
        below = Less(x, nought)
        low = Compress(x, below)
        y = Concat<axis=0>(low, high)
    }"""
    session = agreeing(graph, feeds := {"x": f32([1, -1, 0.2, 3, -2, 4])})
    sizes, download = [], device._faults.download

    def noting(self, requests, sources):
        sizes.append([request[-1].size for request in requests])
        download(requests, sources)

    monkeypatch.setattr(type(device._faults), "download", noting)
    session.run(None, feeds)
    assert sizes == [[4, 4], [20]]


@pytest.mark.parametrize("shape", [(7,), (3, 1, 5), (2, 0)])
def test_nonzero(rng, shape):
    x = np.maximum(normal(rng, *shape), 0)
    graph = "(float[] x) => (int64[?, ?] y) { y = NonZero(x) }"
    agreeing(graph, *({"x": values} for values in (x, x * 0, x + np.nan)))


@pytest.mark.parametrize("axis", ["", "<axis=-1>"])
def test_compress_by_a_shorter_or_longer_condition(rng, axis):
    graph = f"(float[2, 5] x, bool[n] c) => (float[] y) {{ y = Compress{axis}(x, c) }}"
    agreeing(graph, *({"x": normal(rng, 2, 5), "c": rng.random(n) < 0.7} for n in (0, 3, 12)))


@pytest.mark.parametrize("options", ["sorted=0", "axis=0", "axis=-1, sorted=0"])
def test_unique(rng, options):
    graph = f"""(int64[?, ?] x) => (int64[] y, int64[] firsts, int64[] inverse, int64[] counts) {{
        y, firsts, inverse, counts = Unique<{options}>(x)
    }}"""
    x = rng.integers(-1, 1, (40, 3)) << 40
    agreeing(graph, {"x": x.T if "-1" in options else x})


@pytest.mark.parametrize(
    ("count", "options", "numbers"),
    [
        (50, "", "most, overlap, half"),
        (50, "<center_point_box=1>", "most"),
        (50, "", '"", overlap'),
        (50, "", "most, overlap, too_high"),
        (400, "", "many, overlap"),  # in several blocks
    ],
)
def test_non_maximum_suppression(rng, count, options, numbers):
    graph = f"""(float[2, n, 4] boxes, float[2, 3, n] scores) => (int64[?, 3] y) {{
        y = NonMaxSuppression{options}(boxes, scores, {numbers})
    }}"""
    feeds = {"boxes": rng.random((2, count, 4), f32), "scores": rng.random((2, 3, count), f32)}
    agreeing(graph, feeds, most=[7], many=[1 << 62], overlap=f32([0.3]), too_high=f32(2))


BRANCHES = """(float[n] x) => (float[?] y) {{
    total = ReduceSum<keepdims=0>(x)
    positive = Greater(total, nought)
    y = If(positive) <
        then_branch = a() => (float[?] r) {{ {} }},
        else_branch = b() => (float[?] r) {{ t = Concat<axis=0>(x, x) r = Neg(t) }}>
}}"""


@pytest.mark.parametrize(
    "body",
    [
        "r = Abs(x)",
        "large = Greater(x, half) r = Compress(x, large)",
        "top = ReduceMax(x) t = Cast<to=7>(top) r = Tile(x, t)",  # whose `t` is not the other's
    ],
)
def test_a_computed_branch(body):
    inputs = ([1, -0.5, 2], [-4, 1], [3, 0, 1, 1], np.full(70_000, -1))
    agreeing(BRANCHES.format(body), *({"x": f32(x)} for x in inputs))


HALVING = """(float[n] x) => (float[n] y, int64 count, float[?] tops) {
    top = ReduceMax<keepdims=0>(x)
    start = Greater(top, half)
    y, count, tops = Loop("", start, x, zero) <body = step(int64 i, bool c, float[n] a, int64 k)
        => (bool more, float[n] b, int64 next, float largest) {
        b = Mul(a, half)
        largest = ReduceMax<keepdims=0>(b)
        more = Greater(largest, half)
        next = Add(k, one)
    }>
}"""


def test_a_loop_that_stops_on_a_computed_value():
    session = agreeing(HALVING, {"x": f32([1, 9, 2])}, {"x": f32([0.1, 0.2])}, {"x": f32([5, 4])})
    plans = summary(session)
    y, count, tops = session.run(None, {"x": f32([2.0**100, 1])})
    assert (y[0], count, tops.tolist()) == (0.5, 101, [2.0**n for n in range(99, -2, -1)])
    assert summary(session) == plans


def test_a_loop_whose_state_grows(rng):
    """As a decoder's cache does. The step's number is both a size and data."""
    graph = """(int64 steps, float[4] x) => (float[?] y) {
        y = Loop(steps, yes, x) <body = step(int64 i, bool c, float[?] a) => (bool d, float[?] b) {
            d = Identity(c)
            start = Unsqueeze(i, first)
            stop = Add(start, one)
            item = Slice(a, start, stop)
            number = Cast<to=1>(i)
            new = Add(item, number)
            b = Concat<axis=0>(a, new)
        }>
    }"""
    session = agreeing(graph, *({"steps": np.array(n), "x": normal(rng, 4)} for n in (0, 1, 60)))
    assert int(summary(session).split()[2]) < 16


def counted(body, name, count):
    return f"""{name} = Loop<body=step(int64 i{name}, bool c{name}, float[2] s{name})
        => (bool d{name}, float[2] t{name}) {{ d{name} = Identity(c{name}) {body} }}
        >({count}, yes, x)"""


@pytest.mark.slow
def test_a_loop_too_long_to_unroll_is_run_by_the_host():
    graph = f"(float[2] x) => (float[2] y) {{ {counted('ty = Add(sy, x)', 'y', 'steps')} }}"
    session = agreeing(graph, {"x": f32([1, 2])}, steps=limits.MOST_UNROLLED + 1)
    assert sum(x.dispatch_count for x in session._model.last_workloads()) == 2


@pytest.mark.parametrize(("inner", "is_unrolled"), [(3, True), (4, False), (17, False)])
def test_nested_loops_are_unrolled_together(monkeypatch, inner, is_unrolled):
    monkeypatch.setattr(limits, "MOST_UNROLLED", 16)
    body = counted(counted("tq = Add(sq, x)", "q", "inner") + " ty = Add(sy, q)", "y", "outer")
    graph = f"(float[2] x) => (float[2] y) {{ {body} }}"
    session = agreeing(graph, {"x": f32([1, 2])}, outer=4, inner=inner)
    assert (summary(session) == "1 plan") == is_unrolled


def test_a_scan_too_long_to_unroll(monkeypatch, rng):
    monkeypatch.setattr(limits, "MOST_UNROLLED", 4)
    graph = """(float[3] s, float[3, n] x) => (float[3] y, float[3, n] z) {
        y, z = Scan(s, x) <num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1],
            scan_output_directions=[1], body=step(float[3] a, float[3] column)
            => (float[3] b, float[3] c) { b = Add(a, column) c = Neg(b) }>
    }"""
    agreeing(graph, *({"s": normal(rng, 3), "x": normal(rng, 3, n)} for n in (2, 9, 1)))


def test_ctrl_c_stops_an_endless_loop():
    graph = f"(float[2] x, int64 n) => (float[2] y) {{ {counted('ty = Add(sy, x)', 'y', 'n')} }}"
    session = agreeing(graph, feeds := {"x": f32([1, 2]), "n": np.array(2)})
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        session.run(None, feeds | {"n": np.array(1 << 60)})
    assert session.run(None, feeds)[0].tolist() == [3, 6]


def test_a_loop_collects_a_sequence(rng):
    graph = """(float[n, 3] x) => (float[3, ?] y, seq(float[?]) rest, int64 count) {
        rows = SplitToSequence<keepdims=0>(x)
        steps = SequenceLength(rows)
        none = SequenceEmpty()
        all = Loop(steps, yes, none) <body = step(int64 i, bool c, seq(float[?]) before)
            => (bool d, seq(float[?]) after) {
            d = Identity(c)
            row = SequenceAt(rows, i)
            negated = Neg(row)
            after = SequenceInsert(before, negated, zero)
        }>
        y = ConcatFromSequence<axis=-1, new_axis=1>(all)
        rest = SequenceErase(all)
        count = SequenceLength(rest)
    }"""
    session = agreeing(graph, {"x": normal(rng, 1, 3)}, {"x": normal(rng, 5, 3)})
    with pytest.raises(NotImplementedError, match=r"only `run` .* seq\(tensor\(float\)\)"):
        session.run_with_ort_values(["rest"], {"x": normal(rng, 1, 3)})


def test_a_sequence_as_a_feed(rng):
    graph = "(seq(float[?]) items, int64 i) => (float[?] y) { y = SequenceAt(items, i) }"
    items = [normal(rng, 2), normal(rng, 5)]
    session = agreeing(graph, {"items": items, "i": np.array(-1)})
    with pytest.raises(IndexError, match="a sequence of 2 has no position 2"):
        session.run(None, {"items": items, "i": 2})
    with pytest.raises(vc.ValidationError, match="'items' is a list of arrays"):
        session.run(None, {"items": items[0], "i": 0})
    with pytest.raises(vc.ValidationError, match=r"'items' .* was fed float64"):
        session.run(None, {"items": [np.ones(2)], "i": 0})


def test_an_optional_feed_may_be_left_out():
    graph = """(float[2] x, optional(float[2]) shift) => (float[2] y) {
        given = OptionalHasElement(shift)
        y = If(given) <
            then_branch = a() => (float[2] r) { s = OptionalGetElement(shift) r = Add(x, s) },
            else_branch = b() => (float[2] r) { r = Neg(x) }>
    }"""
    x = f32([1, 2])
    session = agreeing(graph, {"x": x, "shift": x}, {"x": x, "shift": None})
    assert session.run(None, {"x": x})[0].tolist() == [-1, -2]
    assert session.get_inputs()[1].type == "optional(tensor(float))"


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (BRANCHES.format("r = Add(x, one)"), "Add.*inconsistent type"),
        (BRANCHES.format(counted("tr = Mul(sr, one)", "r", "one")), "Mul.*inconsistent type"),
        (
            BRANCHES.format("r = Shape(x)").replace("a() => (float", "a() => (int64"),
            r"one type .* tensor\(int64\) and tensor\(float\)",
        ),
        (HALVING.replace("x, zero)", "x, half)"), "one type for 'half' and 'k'"),
        (HALVING.replace(", int64 k)", ", int64 k, int64 j)"), "a subgraph with 5 and 4"),
    ],
    ids=["branch", "nested", "results", "state", "count"],
)
def test_subgraphs_are_checked_at_load(graph, message):
    with pytest.raises(vc.ValidationError, match=message):
        InferenceSession(parse(graph, **NUMBERS))
