"""The matrix-product kernels against float64."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches
from vkcompute import nn, ops
from vkcompute._kernels.matmul import tiled, tiles

FLOATS = ["float32", "float16"]


def check(result, a, b):
    """Each sum may be off by a few roundings of its terms' magnitudes, then rounded once."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    exact, size = a @ b, np.abs(a) @ np.abs(b)
    assert result.shape == exact.shape
    error = np.abs(result.numpy() - exact)
    assert (error <= 2e-6 * size + np.finfo(result.dtype).eps / 2 * np.abs(exact) + 3e-8).all()


def stored(array, transposed):
    """On the device, with either of its last two axes contiguous."""
    return vc.asarray(array.mT.copy()).mT if transposed else vc.asarray(array)


def multiply(rng, sizes, dtype, transposed=(False, False)):
    """Check one product, and return the names of the kernels that it ran."""
    *batch, m, k, n = sizes
    a, b = random_array(rng, (*batch, m, k), dtype), random_array(rng, (*batch, k, n), dtype)
    operands = stored(a, transposed[0]), stored(b, transposed[1])
    with recorded_dispatches() as dispatches:
        result = vc.matmul(*operands)
    assert result.dtype == dtype
    check(result, a, b)
    return [dispatch.shader.name for dispatch in dispatches]


@contextmanager
def only(candidate):
    """Products of floats have no other tile to choose."""
    chooser = mock.Mock(wraps=partial(tiles._cheapest, [candidate], 1, 0))
    with mock.patch.object(tiles, "_chooser", return_value=chooser), planned_for():
        yield
    assert chooser.called


def tiled_kernel(device, dtype):
    has_units = "cooperative_matrix" in device._runtime.info.features
    return "matmul_matrix" if has_units and dtype == "float16" else "matmul"


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("transposed", [(False, False), (True, True)])
def test_sizes_on_both_sides_of_a_tile(rng, device, dtype, transposed):
    for sizes in [(31, 7, 33), (33, 17, 31), (32, 16, 40), (65, 33, 63)]:
        assert multiply(rng, sizes, dtype, transposed) == [tiled_kernel(device, dtype)]


@pytest.mark.slow
def test_every_register_tile_that_fits_this_device(rng, device):
    as_gpu = replace(device._runtime.info, kind="discrete")
    for number, choice in enumerate(tiles.usable_tiles(as_gpu, False, (True, True))):
        tile = choice[0]
        with only(choice):
            sizes = (tile.rows + 1, 3 * tile.depth - 1, 2 * tile.columns - 4)
            multiply(rng, sizes, "float32", transposed=(False, number % 2))


@pytest.mark.tiers
def test_every_matrix_tile_of_this_device(rng, device):
    """A software driver has one; a GPU has them all, in every operand layout."""
    info = device._runtime.info
    layouts = [(False, False), (False, True), (True, False), (True, True)]
    is_software = info.kind == "software"
    for transposed in layouts[1:3] if is_software else layouts:
        usable = tiles.usable_tiles(info, is_half=True, along_k=(not transposed[0], transposed[1]))
        for choice in usable[: 1 if is_software else None]:
            tile = choice[0]
            with only(choice):
                sizes = (tile.rows + 8, 3 * tile.depth - 8, 2 * tile.columns - 8)
                multiply(rng, sizes, "float16", transposed)
                if not (is_software or any(transposed)):
                    multiply(rng, (tile.rows - 1, 2 * tile.depth, tile.columns + 3), "float16")


@pytest.mark.tiers
def test_the_unrolled_code_that_a_gpu_gets(rng):
    """With edge tiles, a ragged slice, and an epilogue that loads what it overwrites."""
    a, b, c = (random_array(rng, shape, "float16") for shape in [(40, 28), (28, 40), (40, 40)])
    out = vc.asarray(c)
    with mock.patch.object(tiled, "_unrolls", return_value=True), planned_for():
        ops.Gemm()(a, b, out, out=out)
    check(out, np.hstack([a, np.eye(40)]), np.vstack([b, c]))


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_deep_product_is_split_along_k(rng, device, dtype):
    assert multiply(rng, (2, 9, 3001, 12), dtype) == [tiled_kernel(device, dtype), "vecmat"]


@pytest.mark.parametrize("dtype", FLOATS)
def test_many_tiny_products_are_a_reduction(rng, dtype):
    for sizes in [
        (256, 3, 3, 3),
        (16, 17, 8, 64, 8),
        (300, 1, 4, 4),
        (1, 1, 1, 1, 2, 128, 2, 1, 2),
    ]:
        assert multiply(rng, sizes, dtype, (True, False)) == ["reduce"]
    for sizes in [(255, 3, 3, 3), (256, 5, 3, 13), (256, 2, 65, 2)]:
        assert "reduce" not in multiply(rng, sizes, dtype)
    tiny = vc.ones((256, 3, 3), dtype)
    assert (tiny.mT @ tiny.mT)._layout.is_contiguous


def test_no_thread_meets_lavapipes_loop_cap():
    depth = 70_000
    ones = vc.ones((2, depth))
    with planned_for(compute_units=1), mock.patch.object(tiles, "_SHORTEST_SPLIT", depth):
        assert_same(ones @ ones.T, np.full((2, 2), depth, np.float32))
    long = vc.ones(20_000_000, dtype=vc.float16)
    scaled = vc.compile(lambda x: vc.astype(x, vc.float32) / 4)
    with planned_for(compute_units=1):
        assert float(vc.matmul(scaled(long), scaled(long))) == 20_000_000 / 16


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", FLOATS)
def test_single_rows_and_columns_have_kernels_of_their_own(rng, dtype):
    assert multiply(rng, (300, 100, 1), dtype) == ["matvec"]
    assert multiply(rng, (1, 103, 77), dtype, (False, True)) == ["matvec"]
    assert multiply(rng, (3, 1, 50, 132), dtype) == ["vecmat"]
    assert multiply(rng, (77, 21, 1), dtype, (True, False)) == ["vecmat"]
    assert multiply(rng, (1, 9001, 7), dtype) == ["vecmat", "vecmat"]
    assert multiply(rng, (2, 40_000, 1), dtype) == ["matvec", "vecmat"]


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", FLOATS)
def test_unaligned_operands_of_a_large_product_are_repacked(rng, device, dtype):
    thresholds = {"_REPACK_FROM_FLOPS": 0, "_REPACK_FROM_USES": 0}
    with mock.patch.multiple(tiled, **thresholds), planned_for():
        kernel = tiled_kernel(device, dtype)
        assert multiply(rng, (2, 33, 35, 37), dtype) == ["map", "map", kernel]
        assert multiply(rng, (33, 32, 37), dtype) == ["map", kernel]
        assert multiply(rng, (33, 32, 40), dtype) == [kernel]


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", FLOATS)
def test_what_lies_beside_an_operand_is_never_used(rng, dtype):
    a, b = (np.full((40, 40), np.nan, dtype) for _ in range(2))
    a[:21, :13], b[:13, :19] = (
        random_array(rng, (21, 13), dtype),
        random_array(rng, (13, 19), dtype),
    )
    out = vc.full((24, 24), 7, dtype=dtype)
    ops.Gemm()(vc.asarray(a)[:21, :13], vc.asarray(b)[:13, :19], out=out[:21, :19])
    check(out[:21, :19], a[:21, :13], b[:13, :19])
    assert (out.numpy()[21:] == 7).all() and (out.numpy()[:, 19:] == 7).all()


def test_a_matrix_that_is_read_once_is_scaled_as_it_is_read(rng):
    x, weights = random_array(rng, (1, 40), "float32"), random_array(rng, (40, 24), "int8")
    with recorded_dispatches() as dispatches:
        result = vc.compile(lambda x, w: x @ (vc.astype(w, vc.float32) * 0.25))(x, weights)
    assert len(dispatches) == 1
    check(result, x, weights * 0.25)


def test_infinities_and_nan_stay_in_their_rows(rng):
    a, b = np.ones((5, 13), np.float32), np.ones((13, 6), np.float32)
    a[1, 12], a[3, 0] = np.inf, np.nan
    assert_same(vc.matmul(a, b), a @ b)
    assert_same(vc.matmul(a, b[:, 0]), a @ b[:, 0])
    assert_same(vc.matmul(b[:, 0], a.T.copy()), b[:, 0] @ a.T)


def test_float16_is_summed_in_float32():
    ones = vc.ones((2, 4099), dtype=vc.float16)
    assert_same(ones @ ones.T, np.full((2, 2), 4099, np.float16))


def test_the_guaranteed_limits_suffice(rng):
    with planned_for(**GUARANTEED):
        for sizes in [(70, 40, 70), (9, 3001, 12), (1, 300, 50), (50, 3000, 1)]:
            multiply(rng, sizes, "float32")


@pytest.mark.parametrize(
    "sizes", [(600, 16, 16), (40, 16, 16, 16), (2, 16, 600), (600, 16, 1), (2, 600, 16, 16)]
)
def test_operands_over_the_binding_limit_are_cut(rng, device, sizes):
    with planned_for(binding_bytes=16384):
        if device.runtime == "kompute":
            with pytest.raises(vc.DeviceError, match="binds tensors whole"):
                multiply(rng, sizes, "float32", (False, True))
        else:
            assert len(multiply(rng, sizes, "float32", (False, True))) > 1


@pytest.mark.tiers
def test_high_precision_keeps_float32s_range(rng, device):
    a, b = random_array(rng, (24, 40), "float32"), random_array(rng, (40, 16), "float32")
    a *= np.float32(10.0) ** rng.integers(-15, 16, (24, 1))
    b *= np.float32(10.0) ** rng.integers(-15, 16, (1, 16))
    a[0], a[1, 3], b[5, 2] = 0, np.inf, np.nan
    with recorded_dispatches() as dispatches:
        result = ops.Gemm(precision="high")(a, b).numpy()
    assert tiled_kernel(device, "float16") in [dispatch.shader.name for dispatch in dispatches]
    exact = a.astype(np.float64) @ b
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(result[~finite], exact[~finite])
    size = np.abs(a.astype(np.float64)) @ np.abs(b)
    assert (np.abs(result[finite] - exact[finite]) <= 2e-6 * size[finite]).all()


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 3, 7), (7,)),
        ((2, 1, 3, 7), (4, 7, 5)),
        ((2, 3, 7), (7, 5)),
        ((3, 1), (1, 5)),
        ((3, 0), (0, 5)),
        ((0, 7), (7, 5)),
    ],
)
def test_matmul_follows_numpys_shapes(rng, left, right):
    a, b = random_array(rng, left, "float32"), random_array(rng, right, "float32")
    check(vc.matmul(a, b), a, b)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64"])
def test_integer_products_wrap_as_numpys(rng, dtype):
    a, b = random_array(rng, (2, 5, 9), dtype), random_array(rng, (9, 4), dtype)
    assert_same(vc.matmul(a, b), a @ b)
    assert_same(vc.vecdot(a, b.T[0]), np.vecdot(a, b.T[0]))


def test_tensordot_and_vecdot(rng):
    a, b = random_array(rng, (3, 4, 5), "float32"), random_array(rng, (4, 5, 3), "float32")
    for axes in [0, 2, ([0, -1], [2, 1]), ([1], [0])]:
        expected = np.tensordot(a.astype(np.float64), b, axes)
        np.testing.assert_allclose(vc.tensordot(a, b, axes=axes).numpy(), expected, atol=1e-5)
    expected = np.vecdot(a.astype(np.float64), a[0], axis=-2)
    np.testing.assert_allclose(vc.vecdot(a, a[0], axis=-2).numpy(), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", FLOATS)
def test_linear_is_one_dispatch_that_rounds_once(rng, dtype):
    x, weight, bias = (random_array(rng, shape, dtype) for shape in [(2, 5, 24), (12, 24), (12,)])
    with recorded_dispatches() as dispatches:
        result = nn.linear(x, weight, bias)
    assert len(dispatches) == 1
    with_ones = np.concatenate([x, np.ones((2, 5, 1), dtype)], -1)
    check(result, with_ones, np.vstack([weight.T, bias]))
    check(nn.linear(x, weight, bias[None]), with_ones, np.vstack([weight.T, bias]))
    check(nn.linear(x[0, 0], weight), x[0, 0], weight.T)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda z: vc.matmul(z((4, 3)), z((5, 2))), r"inner sizes differ.*\(4, 3\).*\(5, 2\)"),
        (lambda z: vc.matmul(z((2, 4, 3)), z((3, 3, 2))), "batch sizes do not broadcast"),
        (lambda z: vc.matmul(z(()), z(3)), "no dimensions"),
        (lambda z: vc.tensordot(z((2, 3)), z((2, 3)), axes=1), "differ in size"),
        (lambda z: vc.tensordot(z(2), z(2), axes=2), "cannot sum 2 axes"),
        (lambda z: vc.vecdot(z(3), z(1)), "sizes 3 and 1 differ"),
        (lambda z: nn.linear(z((2, 3)), z((4, 5))), "does not fit a weight"),
        (lambda z: nn.linear(z((2, 3)), z((4, 3)), z(3)), r"a bias of \(3,\)"),
    ],
)
def test_shapes_that_do_not_fit_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(vc.empty)
