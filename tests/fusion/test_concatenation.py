"""The pieces of a concatenation are stored in their places by the kernels that make them."""

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.fusion.support import floats, plan_of, shaders_of, sketch_of
from tests.onnx import support as onnx_support
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches
from tests.user_kernels.shaders import AXPY, spirv
from vkcompute import nn


def channels_of(xp, images):
    return xp.moveaxis(xp.concat([xp.moveaxis(x, 1, -1) for x in images], axis=-1), -1, 1)


def dense_blocks(xp, layers, x, weights):
    x = layers.conv2d(x, weights[0], padding=1)
    for _ in range(2):
        features = [x]
        for weight in weights[1:3]:
            joined = channels_of(xp, features)
            features.append(layers.relu(layers.conv2d(joined, weight, padding=1)))
        x = x + layers.conv2d(channels_of(xp, features), weights[3])
    return x


def dense_weights(rng, dtype):
    shapes = [(8, 3, 3, 8), (8, 3, 3, 8), (8, 3, 3, 16), (8, 1, 1, 24)]
    return [random_array(rng, shape, dtype).transpose(0, 3, 1, 2) / 8 for shape in shapes]


def channels_last(array):
    return vc.permute_dims(vc.asarray(array.transpose(0, 2, 3, 1)), (0, 3, 1, 2))


def check_dense_blocks(rng, dtype, sizes):
    weights = dense_weights(rng, dtype)
    on_device = list(map(channels_last, weights))
    compiled = vc.compile(lambda x: dense_blocks(vc, nn, x, on_device))
    for size in sizes:
        x = random_array(rng, (2, 8, *size), dtype)
        with recorded_dispatches() as dispatches:
            result = compiled(channels_last(x))
        assert [d.shader.name.partition("_")[0] for d in dispatches] == ["matmul"] * 7
        wide, *others = (torch.from_numpy(a).double() for a in (x, *weights))
        expected = dense_blocks(torch, torch.nn.functional, wide, others)
        np.testing.assert_allclose(
            result.numpy(), expected, atol=2e-2 if dtype == "float16" else 2e-5
        )
    return compiled


@pytest.mark.tiers
def test_dense_blocks_copy_nothing(rng):
    check_dense_blocks(rng, "float16", [(5, 7)])


@pytest.mark.no_garbage
def test_dense_blocks_of_changing_sizes_share_a_plan(rng):
    compiled = check_dense_blocks(rng, "float32", [(9, 13), (10, 14), (11, 13), (9, 15)])
    assert str(compiled).endswith(": 2 plans")


def test_growing_concatenations_share_one_buffer():
    def grown(x, w):
        pieces = [x @ w[:8]]
        while len(pieces) < 12:
            pieces.append(vc.concat(pieces, axis=1) @ w[: 8 * len(pieces)])
        return vc.concat(pieces, axis=1)

    workload = plan_of(grown, floats(64, 8), floats(96, 8))
    assert (workload.dispatch_count, workload.auxiliary_bytes) == (12, 0)


def test_hundreds_of_pieces_need_few_pipelines():
    workload = plan_of(lambda x: vc.stack(list(x), axis=1), floats(200, 40))
    assert workload.dispatch_count == 25
    assert len(set(shaders_of(workload))) <= 3


def sums(xp, x):
    """A kernel of its own, with exact results."""
    return xp.cumsum(x, axis=1, dtype=x.dtype)


def nested(xp, x):
    inner = xp.concat([a := sums(xp, x), sums(xp, a)], axis=1)
    return [xp.concat([inner, inner @ xp.ones((16, 8), dtype=x.dtype)], axis=1)]


def split_and_joined(xp, x):
    y = sums(xp, x)
    return [xp.concat([y[:, :4], y[:, 4:], sums(xp, y[:, 4:])], axis=1)]


def written_to(xp, x):
    a, b = sums(xp, x), sums(xp, x + 1)
    joined = xp.concat([a, b], axis=1)
    a[1] = -1
    joined[2] = -2
    return [joined, sums(xp, a), sums(xp, b)]


def overwritten_input(xp, x):
    joined = xp.concat([x, *(sums(xp, x + i) for i in range(9))])
    x += 1
    return [joined, x]


PROGRAMS = {
    "rows": (lambda xp, x: [xp.concat([a := sums(xp, x), sums(xp, a)])], 2),
    "nested": (nested, 3),
    "split and joined": (split_and_joined, 2),
    "an input among them": (lambda xp, x: [xp.concat([x, sums(xp, x)], axis=1)], 2),
    "a piece twice": (lambda xp, x: [xp.concat([sums(xp, x)] * 2, axis=1)], 1),
    "a piece is returned": (lambda xp, x: [a := sums(xp, x), xp.concat([a, sums(xp, a)])], 2),
    "many": (lambda xp, x: [xp.stack([x := sums(xp, x) % 5 for _ in range(10)], axis=1)], 10),
    "written to": (written_to, None),
    "overwritten input": (overwritten_input, None),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_match_numpy(rng, name):
    program, count = PROGRAMS[name]
    x = rng.integers(4, size=(5, 8)).astype(np.float32)
    with recorded_dispatches() as dispatches:
        results = vc.compile(lambda x: program(vc, x))(vc.asarray(x))
    assert count in (None, len(dispatches))
    for result, expected in zip(results, program(np, x), strict=True):
        assert_same(result, expected)


def random_program(xp, x, seed):
    rng, values = np.random.default_rng(seed), [x]
    for _ in range(8):
        step, last = rng.integers(4), values[-1]
        if step == 0:
            values.append(sums(xp, last[:, : rng.choice([3, 16, 16, 32])]))
        elif step == 1:
            values.append(sums(xp, values[rng.integers(len(values))][:, :16]) + 1)
        else:
            chosen = values[-3:] if step == 2 else [values[i] for i in rng.choice(len(values), 9)]
            values.append(sums(xp, xp.concat(chosen, axis=1)[::-1])[:, -16:] * 3)
    return xp.concat(values[rng.integers(3) :], axis=1), xp.concat(values[2:5], axis=1)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 4))]
)
def test_random_programs_match_numpy(rng, seed):
    x = random_array(rng, (3, 16), ["int32", "uint8"][seed // 2 % 2])
    with planned_for(**GUARANTEED if seed % 2 else {}):
        results = vc.compile(lambda x: random_program(vc, x, seed))(vc.asarray(x))
    for result, expected in zip(results, random_program(np, x, seed), strict=True):
        assert_same(result, expected)


@pytest.mark.no_wine
def test_a_piece_that_a_kernel_of_the_user_reads_keeps_its_buffer():
    axpy, x = vc.Kernel(spirv(AXPY)), np.arange(64, dtype=np.float32).reshape(8, 8)

    @vc.compile
    def program(x):
        piece, total = sums(vc, x), vc.zeros_like(x)
        axpy(piece, total, groups=1, a=2)
        return vc.concat([sums(vc, piece), piece], axis=1), total

    joined, total = program(vc.asarray(x))
    assert_same(joined, np.concat([sums(np, sums(np, x)), sums(np, x)], axis=1))
    assert_same(total, 2 * sums(np, x))


def test_a_sketch_can_be_compiled_again():
    sketch = sketch_of(lambda x: nested(vc, x), floats(5, 8))
    x = np.arange(40, dtype=np.float32).reshape(5, 8)
    for _ in range(2):
        assert_same(sketch.compile()(x)[0], nested(np, x)[0])


@pytest.mark.parametrize("count", [1, 2, 9])
@pytest.mark.parametrize("join", ["concat", "stack"])
def test_the_result_is_row_major_however_the_pieces_lie(rng, join, count):
    def zeroed_through_a_view(xp, piece):
        joined = getattr(xp, join)([piece] * count, axis=1)
        xp.reshape(joined, -1, copy=False)[::3] = 0
        return joined

    x = random_array(rng, (2, 3, 4, 5), "float32")
    for function in (zeroed_through_a_view, vc.compile(zeroed_through_a_view)):
        assert_same(function(vc, channels_last(x)), zeroed_through_a_view(np, x))


def test_a_model_joins_convolutions_without_a_copy(rng):
    model = onnx_support.parse(
        """(float[1, 8, 5, 7] x) => (float[1, 8, 5, 7] y) {
            a = Conv(x, first)
            b = Conv(a, first)
            joined = Concat<axis=-3>(a, b)
            y = Conv(joined, last)
        }""",
        first=random_array(rng, (8, 8, 1, 1), "float32"),
        last=random_array(rng, (8, 16, 1, 1), "float32"),
    )
    feeds = {"x": random_array(rng, (1, 8, 5, 7), "float32")}
    workload = onnx_support.assert_agrees(model, feeds, tolerance=1e-4)
    steps = [line.split(": ")[1] for line in str(workload).splitlines()[1:]]
    assert steps == ["pack", "matmul", "matmul", "matmul", "copy"]
