"""No cache keeps a device's memory from its tensors."""

from dataclasses import replace

import numpy as np
import pytest

import vkcompute as vc
from tests.onnx.support import parse
from tests.support import assert_same
from vkcompute import nn
from vkcompute.onnx import InferenceSession

pytestmark = pytest.mark.no_garbage
MIB = 1 << 20
CAUSAL_MASK = """(float[n] x) => (float[n] y) {
    shape = Shape(x)
    square = Concat<axis = 0>(shape, shape)
    ones = ConstantOfShape<value = float[1] {1}>(square)
    mask = Trilu<upper = 0>(ones)
    y = MatMul(mask, x)
}"""


@pytest.fixture
def small(fresh):
    fresh._runtime.info = replace(fresh._runtime.info, memory_bytes=32 * MIB)
    return fresh


def resampled(length):
    return nn.interpolate(vc.ones((1, 1, length)), scale_factor=3, mode="linear")


@vc.compile
def with_a_table(x):
    return x + np.ones(len(x), np.float32)


def session_with_tables():
    graph = "(float[n] x) => (float[?] y) <float[1] s = {3}> { y = Resize<mode = MODE>(x, , s) }"
    session = InferenceSession(parse(graph.replace("MODE", '"linear"')))
    return lambda length: vc.asarray(session.run(None, {"x": np.ones(length, np.float32)})[0])


@pytest.mark.parametrize(
    "make",
    [lambda: resampled, lambda: lambda n: with_a_table(vc.zeros(12 * n)), session_with_tables],
    ids=["eager", "compiled", "session"],
)
def test_tables_for_ever_new_sizes_stay_within_a_budget(small, make):
    function = make()
    for length in range(20_000, 20_040):  # about 1 MiB of tables each
        assert np.allclose(function(length).numpy(), 1)
        assert small.memory.used <= 4 * MIB
    assert small.memory.used >= MIB
    small.memory.release()
    assert small.memory.used <= 256  # the word for indices out of range


def test_caches_are_emptied_before_an_allocation_is_refused(small):
    resampled(200_000)
    assert small.memory.used > 8 * MIB
    assert vc.empty(28 * MIB, vc.uint8).nbytes == 28 * MIB


def test_a_causal_mask_is_not_kept_for_each_length(small):
    session = InferenceSession(parse(CAUSAL_MASK))
    for length in range(1000, 1012):
        (y,) = session.run(None, {"x": np.ones(length, np.float32)})
        assert_same(vc.asarray(y), np.arange(1, length + 1, dtype=np.float32))
    assert small.memory.used == 0
