"""Products of one vector share a kernel with each other, a norm before them and the work after."""

from functools import partial

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.fusion.support import plan_of, shaders_of
from tests.support import GUARANTEED, planned_for, random_array, recorded_dispatches
from vkcompute import nn

TORCH = torch, torch.nn.functional


def run(function, arrays, dispatches):
    """Compare its results, and all that it writes in place, with PyTorch's in float64."""
    tensors = [vc.asarray(array) for array in arrays]
    with recorded_dispatches() as recorded:
        results = vc.compile(partial(function, vc, nn))(*tensors)
    wide = [torch.tensor(a.astype(np.float64) if a.dtype.kind == "f" else a) for a in arrays]
    for ours, theirs in zip([*results, *tensors], [*function(*TORCH, *wide), *wide], strict=True):
        tolerance = 4e-3 if ours.dtype == vc.float16 else 2e-5
        np.testing.assert_allclose(ours.numpy(), theirs, atol=tolerance * float(theirs.abs().max()))
    assert dispatches in (None, len(recorded))


def gate(xp, nn, x, scale, w, cache, at):
    h = nn.rms_norm(x, x.shape[-1:], scale, eps=1e-5)
    return [nn.silu(nn.linear(h, w[:21])) * nn.linear(h, w[21:42])]


def gate_of_halves(xp, nn, x, scale, w, cache, at):
    y = w @ nn.layer_norm(x[0] + 2, x.shape[-1:], scale, scale)
    return [nn.gelu(y[:24]) * y[24:]]


def three_sizes(xp, nn, x, scale, w, cache, at):
    return [nn.linear(x, w[:5]), nn.linear(x, w[5:6]) + 1, x @ w[6:].T]


def rotation_into_a_cache(xp, nn, x, scale, w, cache, at):
    q, k, v = nn.linear(x, w).reshape(3, 2, 8)
    a, b = k[:, :4], k[:, 4:]
    cache[0][:, at] = xp.concat([a * scale[:4] - b, b * scale[:4] + a], 1)[:, None]
    cache[1][:, at] = v[:, None]
    return [q]


def pairs_and_neighbours(xp, nn, x, scale, w, cache, at):
    y = nn.linear(x[0], w)
    return [xp.stack([-y[1::2], y[::2]], 1), y[1:] - y[:-1]]


def norm_that_is_kept(xp, nn, x, scale, w, cache, at):
    h = nn.rms_norm(x, x.shape[-1:], eps=1e-5)
    return [nn.linear(h, w), h]


def norm_that_is_added(xp, nn, x, scale, w, cache, at):
    h = nn.rms_norm(x[:, :8], (8,), eps=1e-5)
    return [nn.linear(h, w[:8, :8]) + h]


def norm_in_another_order(xp, nn, x, scale, w, cache, at):
    return [nn.linear(nn.rms_norm(x, x.shape[-1:], eps=1e-5)[:, 1:], w[:, 1:])]


def write_to_the_norms_input(xp, nn, x, scale, w, cache, at):
    x[:, :8] = nn.linear(nn.rms_norm(x, x.shape[-1:], eps=1e-5), w[:8])
    return []


def overlapping_writes(xp, nn, x, scale, w, cache, at):
    cache[0, 0, :2] = nn.linear(x, w[:16]).reshape(2, 8)
    cache[0, 0, 1:3] = nn.linear(x, w[16:32]).reshape(2, 8)
    return []


def rows_chosen_by_the_product(xp, nn, x, scale, w, cache, at):
    y = nn.linear(x[0], w)
    return [y[(y[1:] > 0) * 5] * 2]


def too_many_rows(xp, nn, x, scale, w, cache, at):
    return [sum(nn.linear(x[0], w).reshape(6, 8))]


def operands(rng, dtype, depth):
    shapes = [(1, depth), (depth,), (48, depth), (2, 2, 5, 8)]
    return [*(random_array(rng, shape, dtype) for shape in shapes), np.array([3])]


JOINED = [gate, gate_of_halves, three_sizes, rotation_into_a_cache, pairs_and_neighbours]


@pytest.mark.tiers
@pytest.mark.parametrize("function", JOINED)
@pytest.mark.parametrize(
    ("dtype", "depth", "units"), [("float32", 37, 64), ("float32", 1100, 1), ("float16", 200, 1)]
)
def test_one_dispatch(rng, function, dtype, depth, units):
    # The position is checked by a dispatch of its own, which all layers share.
    with planned_for(compute_units=units):
        run(function, operands(rng, dtype, depth), 1 + (function is rotation_into_a_cache))


@pytest.mark.parametrize(
    "function",
    [
        norm_that_is_kept,
        norm_that_is_added,
        norm_in_another_order,
        write_to_the_norms_input,
        overlapping_writes,
        rows_chosen_by_the_product,
        too_many_rows,
    ],
)
def test_what_one_kernel_cannot_do(rng, function):
    run(function, operands(rng, "float32", 40), dispatches=2)


@pytest.mark.parametrize("function", [gate, rotation_into_a_cache])
@pytest.mark.parametrize("limits", [GUARANTEED, {"binding_bytes": 4096}])
def test_small_devices(rng, on_direct, function, limits):
    with planned_for(**limits):
        run(function, operands(rng, "float32", 40), dispatches=None)


@pytest.mark.parametrize(("depth", "dispatches"), [(8192, 1), (8196, 3)])
def test_the_longest_vector(rng, depth, dispatches):
    with planned_for(compute_units=1):
        run(gate, operands(rng, "float32", depth), dispatches)


@pytest.mark.parametrize("function", [three_sizes, rotation_into_a_cache])
def test_joining_products_changes_no_bit(rng, function):
    arrays = operands(rng, "float16", 200)
    eager, fused = ([vc.asarray(array) for array in arrays] for _ in range(2))
    eager += function(vc, nn, *eager)
    fused += vc.compile(partial(function, vc, nn))(*fused)
    for one, other in zip(eager, fused, strict=True):
        np.testing.assert_array_equal(one.numpy(), other.numpy())


def test_a_write_out_of_range_is_dropped_and_reported(rng):
    *arrays, _ = operands(rng, "float32", 40)
    tensors = [vc.asarray(array) for array in (*arrays, np.array([5]))]
    with pytest.raises(IndexError):
        vc.compile(partial(rotation_into_a_cache, vc, nn))(*tensors)[0].numpy()
    np.testing.assert_array_equal(tensors[3].numpy(), arrays[3])


def turn_halves(x, cos, sin):
    return x * cos + vc.concat([-x[..., 32:], x[..., :32]], axis=-1) * sin


def join_halves(x, cos, sin):
    a, b, cos, sin = x[..., :32], x[..., 32:], cos[..., :32], sin[..., :32]
    return vc.concat([a * cos - b * sin, b * cos + a * sin], axis=-1)


def turn_pairs(x, cos, sin):
    a, b, cos, sin = x[..., ::2], x[..., 1::2], cos[..., :32], sin[..., :32]
    return vc.reshape(vc.stack([a * cos - b * sin, b * cos + a * sin], axis=-1), x.shape)


@pytest.mark.host
@pytest.mark.parametrize("rotated", [turn_halves, join_halves, turn_pairs])
@pytest.mark.parametrize("joins_weights", [False, True])
@pytest.mark.parametrize(("capacity", "expected"), [(64, 5), (4096, 6)])
@pytest.mark.parametrize("sizes", [(576, 1536, 192), (2048, 8192, 512)])
def test_dispatches_in_a_layer_of_a_decoder(rotated, joins_weights, capacity, expected, sizes):
    width, hidden, key_width = sizes

    def projections(x, weights, *widths):
        parts = [slice(sum(widths[:i]), sum(widths[: i + 1])) for i in range(len(widths))]
        if joins_weights:
            return [nn.linear(x, weights)[..., part] for part in parts]
        return [nn.linear(x, weights[part]) for part in parts]

    def step(layers, x, position, table, scale, qkv, out, gate_up, down, caches):
        cos, sin = table[:, position]
        mask = vc.arange(capacity) <= position
        for keys, values in caches[:layers]:
            parts = projections(nn.rms_norm(x, width, scale), qkv, width, key_width, key_width)
            q, k, v = (vc.moveaxis(vc.reshape(p, (1, 1, -1, 64)), 1, 2) for p in parts)
            q, k = rotated(q, cos, sin), rotated(k, cos, sin)
            keys[:, :, position] = k[:, :, 0]
            values[:, :, position] = v[:, :, 0]
            h = nn.scaled_dot_product_attention(q, keys, values, mask, enable_gqa=True)
            x = x + nn.linear(vc.reshape(vc.moveaxis(h, 1, 2), x.shape), out)
            g, u = projections(nn.rms_norm(x, width, scale), gate_up, hidden, hidden)
            x = x + nn.linear(nn.silu(g) * u, down)
        return x

    shapes = [(2, capacity, 64), (width,), (width + 2 * key_width, width), (width, width)]
    shapes += [(2 * hidden, width), (width, hidden), (3, 2, 1, key_width // 64, capacity, 64)]
    infos = [vc.TensorInfo((1, 1, width), vc.float16), vc.TensorInfo((), vc.int64)]
    infos += [vc.TensorInfo(shape, vc.float16) for shape in shapes]
    with planned_for(compute_units=132):
        two, three = (shaders_of(plan_of(partial(step, n), *infos)) for n in (2, 3))
    assert len(three) - len(two) == expected
