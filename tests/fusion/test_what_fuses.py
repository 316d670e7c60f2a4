import cProfile
import shutil
import subprocess
from functools import partial

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.fusion.programs import random_program
from tests.fusion.support import floats, plan_of, shaders_of, sketch_of, workload_of
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches
from vkcompute import nn, ops
from vkcompute._planning.grouping import Grouping
from vkcompute._runtime.info import Limits
from vkcompute._tracing import record


def fused(function, *arrays):
    """The results on the host, and the number of dispatches."""
    workload = workload_of(function, *(vc.TensorInfo(a.shape, a.dtype) for a in arrays))
    return [result.numpy() for result in workload(*arrays)], workload.dispatch_count


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_two_clamps_are_one_dispatch(dtype):
    x = np.linspace(-4, 4, 33, dtype=dtype)
    (y,), dispatches = fused(lambda x: ops.Clamp(-1, 3)(ops.Clamp(-2, 2)(x)), x)
    assert dispatches == 1
    np.testing.assert_array_equal(y, np.clip(x, -1, 2), strict=True)


def test_layers_share_a_shader_whichever_of_their_sizes_are_equal():
    def layer(x, w, b):
        x, w = (vc.permute_dims(a, (0, 3, 1, 2)) for a in (x, w))
        return vc.permute_dims(nn.relu(nn.conv2d(x, w, b, padding=1)), (0, 2, 3, 1))

    shaders = set()
    for height, width, inputs, outputs in [(8, 8, 8, 8), (8, 9, 8, 16), (16, 5, 8, 24)]:
        shapes = [(1, height, width, inputs), (outputs, 3, 3, inputs), (outputs,)]
        shaders.update(shaders_of(plan_of(layer, *(floats(*shape) for shape in shapes))))
    assert len(shaders) == 1


def test_shared_values_are_one_dispatch(rng):
    def formula(x, y):
        return vc.square(vc.clip(vc.tanh(x * y + x) * nn.sigmoid(y) + x, -1.5, 1.5))

    x, y = random_array(rng, (2, 2000), "float32")
    (result,), dispatches = fused(formula, x, y)
    assert dispatches == 1
    expected = np.clip(np.tanh(x * y + x) / (1 + np.exp(-y)) + x, -1.5, 1.5) ** 2
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_broadcasts_views_casts_and_several_outputs_are_one_dispatch(rng):
    def formula(xp, x, row, counts):
        shared = xp.maximum(x, x.T[::-1]) + row[::2]
        return shared * 2, xp.astype(shared, "float16"), xp.where(shared > 0, counts, 7)

    arrays = [random_array(rng, *kind) for kind in [((40, 40), "f4"), (80, "f4"), ((40, 1), "i2")]]
    results, dispatches = fused(partial(formula, vc), *arrays)
    assert dispatches == 1
    for result, expected in zip(results, formula(np, *arrays), strict=True):
        np.testing.assert_array_equal(result, expected, strict=True)


def test_in_place_arithmetic_on_an_intermediate_is_one_dispatch():
    def formula(x):
        y = x + 1
        y *= 3
        y.T[...] -= 2
        return y * y

    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    (result,), dispatches = fused(formula, x)
    assert dispatches == 1
    np.testing.assert_array_equal(result, formula(x))


@pytest.mark.tiers
def test_bias_activation_clamp_and_residual_fuse_into_a_product(rng):
    def layer(x, weights, bias, residual):
        return ops.Clamp(-0.1, 2)(nn.gelu(x @ weights + bias)) + residual

    arrays = [random_array(rng, shape, "f4") for shape in [(70, 24), (24, 68), (68,), (70, 68)]]
    (result,), dispatches = fused(layer, *arrays)
    assert dispatches == 1
    x, weights, bias, residual = (torch.tensor(a, dtype=torch.float64) for a in arrays)
    expected = torch.nn.functional.gelu(x @ weights + bias).clamp(-0.1, 2) + residual
    np.testing.assert_allclose(result, expected.numpy(), atol=1e-5)


@pytest.mark.tiers
def test_scale_and_mask_fuse_into_softmax(rng):
    x, mask = random_array(rng, (3, 12, 12), "f4"), np.tri(12, dtype=bool)
    (result,), dispatches = fused(lambda x, m: nn.softmax(vc.where(m, x * 0.5, -np.inf)), x, mask)
    assert dispatches == 1
    weights = np.exp(x * 0.5) * mask
    np.testing.assert_allclose(result, weights / weights.sum(-1, keepdims=True), atol=1e-6)


def test_too_many_buffers_are_split(rng):
    arrays = list(random_array(rng, (70, 5), "int32"))
    for limits in ({}, GUARANTEED):
        with planned_for(**limits):
            (total,), dispatches = fused(lambda *terms: sum(terms[1:], terms[0]), *arrays)
        assert 1 < dispatches <= 35
        np.testing.assert_array_equal(total, np.sum(arrays, axis=0, dtype="int32"))


def test_too_many_outputs_are_split():
    with planned_for(**GUARANTEED):
        results, dispatches = fused(lambda x: [x + i for i in range(9)], np.zeros(3, "int32"))
    assert dispatches == 3
    np.testing.assert_array_equal(results, np.arange(9)[:, None].repeat(3, axis=1))


def test_too_many_scalars_are_split_and_stay_push_constants():
    def chain(x, first):
        for i in range(40):
            x = x + (first + i)
        return x

    with planned_for(**GUARANTEED):
        one, other = (workload_of(partial(chain, first=first), floats(3)) for first in (1, 100))
        assert_same(other(vc.zeros(3))[0], chain(np.zeros(3, "float32"), 100))
    assert one.dispatch_count == 2
    assert shaders_of(one) == shaders_of(other)
    assert all(len(d.push_constants) <= 128 for d in one._plan.schedule.dispatches)


def test_a_chain_longer_than_one_kernel(rng):
    def chain(x, y):
        for _ in range(200):
            x = x * y + x
        return x

    x, y = random_array(rng, (2, 9), "int32")
    (result,), dispatches = fused(chain, x, y)
    assert dispatches == 4
    np.testing.assert_array_equal(result, chain(x, y))


def test_equal_scalars_of_unequal_shapes_are_not_confused():
    def dots():
        ones = [vc.broadcast_to(record.constant(1, vc.float32), (2, n)) for n in (3, 5)]
        return [x @ x.T for x in ones]

    results, _ = fused(dots)
    np.testing.assert_array_equal(results, [np.full((2, 2), 3), np.full((2, 2), 5)])


def test_new_scalar_values_need_no_new_shader():
    function = vc.compile(lambda x, scale, shift: x * scale + shift)
    x = vc.asarray([1.0, 2.0])
    with recorded_dispatches() as dispatches:
        for scale, shift in [(2.0, 3.0), (5.0, 5.0), (0.0, 1.0), (-1.0, 2.0)]:
            assert_same(function(x, scale, shift), np.float32([1, 2]) * scale + shift)
    assert len({dispatch.shader for dispatch in dispatches}) == 1


def test_the_switch_turns_fusion_off_even_after_a_fused_call(monkeypatch):
    function, x = vc.compile(lambda x: (x + 1) * 2 - x), vc.asarray([1.0, 2.0])
    for setting, count in [("1", 1), ("0", 3), ("1", 1)]:
        monkeypatch.setenv("VKCOMPUTE_FUSION", setting)
        with recorded_dispatches() as dispatches:
            result = function(x)
        assert len(dispatches) == count
        assert_same(result, np.float32([3, 4]))


@pytest.mark.tiers
@pytest.mark.no_wine
def test_linked_modules_are_valid_spirv():
    assert shutil.which("spirv-val"), "spirv-val comes with SPIRV-Tools"
    shaders = set()
    for seed in range(8):
        program = random_program(seed, side=(5, 36)[seed % 2], length=20)
        infos = [vc.TensorInfo(buffer.shape, buffer.dtype) for buffer in program.buffers]
        plan = plan_of(lambda *xs, p=program: p.run(vc, *p.views(xs)), *infos)
        shaders.update(shaders_of(plan))
    assert len(shaders) > 15
    for shader in shaders:
        command = ["spirv-val", "--target-env", "vulkan1.1", "-"]
        done = subprocess.run(command, input=shader.spirv(), capture_output=True, check=False)
        assert done.returncode == 0, done.stderr.decode()


@pytest.mark.host
class TestPlans:
    def test_unused_values_are_dropped(self):
        def function(x):
            nn.softmax(x @ x)
            return x + 1

        assert str(plan_of(function, floats(8, 8))).endswith("0 auxiliary bytes\n   1  map: add")

    def test_repeated_values_are_computed_once(self):
        plan = plan_of(lambda x: vc.tanh(x @ x * 2) + vc.tanh(x @ x * 2), floats(8, 8))
        assert plan.dispatch_count == 1
        assert str(plan).endswith("matmul, multiply, tanh, add")

    def test_intermediates_have_no_memory(self):
        assert plan_of(lambda x: vc.exp(x + 1) * x, floats(1000, 1000)).auxiliary_bytes == 0

    def test_arithmetic_is_not_repeated_for_each_read_of_a_product(self):
        plan = plan_of(lambda x: vc.exp(x) @ x.T, floats(64, 64))
        assert [line.split(": ")[1] for line in str(plan).splitlines()[1:]] == ["exp", "matmul"]

    def test_a_cheap_shared_value_is_recomputed_and_a_large_one_stored(self):
        def centred(x):
            return x - vc.sum(x, axis=-1, keepdims=True)

        row, column, square = floats(512), floats(512, 1), floats(512, 512)
        small = plan_of(lambda a, b: centred(a - b), row, column)
        large = plan_of(lambda a, b, c: centred(a * b + c), square, square, square)
        assert small.auxiliary_bytes < 512 * 512 * 4 <= large.auxiliary_bytes

    def test_splitting_repeats_no_work(self):
        def iterate(a, b, c):
            for _ in range(100):
                a, b, c = a * a - b * b, a * b, c + a * a
            return a, b, c

        sketch = sketch_of(iterate, *[floats(8)] * 3)
        nodes = [node for node in sketch._graph.nodes if node.operands]
        grouping = Grouping(
            sketch._graph.nodes, [n for n, _ in sketch._outputs], {}, Limits(bindings=16), True
        )
        assert sum(len(group.computed) for group in grouping.groups) == len(nodes)

    def test_a_hundred_layers_need_two_intermediates(self):
        def network(x, *weights):
            for w in weights:
                x = nn.relu(x @ w)
            return x

        plan = plan_of(network, *[floats(128, 128)] * 101)
        assert plan.dispatch_count == 100
        assert plan.auxiliary_bytes == 2 * 128 * 128 * 4

    @staticmethod
    def chain(x, nodes):
        for _ in range(nodes // 2):
            x = vc.tanh(x) * x
        return x

    @staticmethod
    def fan(x, nodes):
        terms = [x * i for i in range(nodes // 3)]
        return sum(reversed(terms[1:]), terms[0])

    @staticmethod
    def lattice(x, nodes):
        values = [x + i for i in range(10)]
        for _ in range(nodes // 10):
            values = [values[i - 1] * values[i].T for i in range(10)]
        return values

    @pytest.mark.parametrize(
        ("graph", "size"),
        [
            ("chain", 3000),
            pytest.param("chain", 10_000, marks=pytest.mark.slow),
            pytest.param("fan", 10_000, marks=pytest.mark.slow),
            pytest.param("lattice", 3000, marks=pytest.mark.slow),
        ],
    )
    def test_compiling_takes_work_in_proportion_to_the_graph(self, graph, size):
        def calls(nodes):
            with cProfile.Profile() as profile:
                plan_of(partial(getattr(self, graph), nodes=nodes), floats(4, 4))
            return sum(entry.callcount for entry in profile.getstats())

        assert calls(size) < 11.5 * calls(size // 10)
