"""No result, write or fault may depend on the bytes around an operand.

Each kernel gets ragged sizes, at which some of its lanes, rows and tiles lie past the end.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.garbage import garbage
from tests.support import assert_same

pytestmark = pytest.mark.tiers

LIBRARY = SimpleNamespace(xp=vc, nn=vc.nn)
REFERENCE = SimpleNamespace(xp=np, nn=torch.nn.functional)


class Case(NamedTuple):
    function: Callable
    shapes: list


def array_case(function, *shapes):
    return Case(lambda library, *operands: function(library.xp, *operands), shapes)


def nn_case(function, *shapes):
    def run(library, *operands):
        if library is LIBRARY:
            return function(library.nn, *operands)
        return function(library.nn, *map(torch.from_numpy, operands)).numpy()

    return Case(run, shapes)


def attention(**options):
    return lambda nn, *operands: nn.scaled_dot_product_attention(*operands, **options)


def whole_image_in_bins(library, x):
    if library.xp is np:
        return x.reshape(1, 3, 5, 2, 7, 2).mean((3, 5))
    return library.nn.roi_align(x, [[0, 0, 0, 14, 10]], (5, 7), aligned=True)


def of_levels(layer):
    """The operands are small whole numbers, which quantize exactly."""

    def run(nn, x, w):
        if nn is vc.nn:
            x, w = nn.quantize(x, 0.5, 100), nn.quantize(w, 1, -3, vc.int8)
        return layer(nn, x, w)

    return run


CASES = {
    "map": array_case(lambda xp, a, b: a * b, (1031,), (1031,)),
    "tiled map": array_case(lambda xp, a, b: a + b.T, (67, 69), (69, 67)),
    "concat": array_case(lambda xp, a, b: xp.concat([a, b]), (1029,), (35,)),
    "concat of whole vectors": array_case(lambda xp, a, b: xp.concat([a, b]), (1028,), (36,)),
    "padding by whole vectors": nn_case(lambda nn, x: nn.pad(x, (4, 8)), (35, 36)),
    "sum of a run": array_case(lambda xp, x: xp.sum(x), (1031,)),
    "max of rows": array_case(lambda xp, x: xp.max(x, axis=1), (35, 37)),
    "min of columns": array_case(lambda xp, x: xp.min(x, axis=0), (35, 37)),
    "argmax in segments": array_case(lambda xp, x: xp.argmax(x), (40_003,)),
    "scan": array_case(lambda xp, x: xp.cumulative_sum(x), (1031,)),
    "sort": array_case(lambda xp, x: xp.sort(x), (1031,)),
    "radix sort": array_case(lambda xp, x: xp.sort(x), (200_003,)),
    "transform of rows": array_case(lambda xp, x: xp.fft.ifft(x).imag, (37, 35)),
    "real transform of columns": array_case(
        lambda xp, x: xp.fft.rfft(x, axis=0, norm="forward").real, (35, 37)
    ),
    "product": array_case(lambda xp, a, b: a @ b, (35, 19), (19, 39)),
    "transposed left": array_case(lambda xp, b, a: a.T @ b, (19, 39), (19, 35)),
    "transposed right": array_case(lambda xp, a, b: a @ b.T, (35, 19), (39, 19)),
    "product with split depth": array_case(lambda xp, a, b: a @ b, (5, 1031), (1031, 7)),
    "matrix times vector": array_case(lambda xp, a, b: a @ b, (35, 37), (37,)),
    "vector times matrix": array_case(lambda xp, a, b: a @ b, (35,), (35, 37)),
    "elimination": array_case(
        lambda xp, a, b: xp.linalg.solve(a + 40 * xp.eye(7), b), (7, 7), (7, 5)
    ),
    "cholesky": array_case(lambda xp, a: xp.linalg.cholesky(a + 40 * xp.eye(7)), (7, 7)),
    "reflections": array_case(lambda xp, a: xp.linalg.qr(a + 9 * xp.eye(7, 3), "r"), (7, 3)),
    "rotations": array_case(lambda xp, a: xp.linalg.eigvalsh(a), (3, 3)),
    "softmax": nn_case(lambda nn, x: nn.softmax(x, -1), (5, 37)),
    "softmax with loose ends": nn_case(lambda nn, x: nn.softmax(x, -1), (1031,)),
    "layer norm": nn_case(lambda nn, x: nn.layer_norm(x, (37,)), (5, 37)),
    "attention": nn_case(attention(), (5, 7), (37, 7), (37, 9), (5, 37)),
    "causal attention in segments": nn_case(attention(is_causal=True), (5, 7), (531, 7), (531, 9)),
    "convolution": nn_case(lambda nn, x, w: nn.conv1d(x, w, padding=1).mT, (1, 5, 37), (19, 5, 3)),
    "depthwise": nn_case(lambda nn, x, w: nn.conv1d(x, w, groups=5).mT, (1, 5, 37), (5, 1, 3)),
    "product of bytes": nn_case(of_levels(lambda nn, x, w: nn.linear(x, w)), (35, 19), (39, 19)),
    "pooling": nn_case(lambda nn, x: nn.max_pool1d(x, 3, padding=1), (1, 5, 37)),
    "regions": Case(whole_image_in_bins, [(1, 3, 10, 14)]),
}
# Matrix units have kernels of their own for float16, and without narrow storage it shares words.
IN_HALF = ["map", "sum of a run", "transposed left", "transposed right", "softmax", "attention"]
each_case = pytest.mark.parametrize(
    ("name", "dtype"), [(name, "float32") for name in CASES] + [(n, "float16") for n in IN_HALF]
)
TOLERANCES = {"float32": 1e-5, "float16": 4e-3}


def surrounded(array):
    """A larger array of garbage with `array` in it, and the key that selects it there.

    Its rows start on whole vectors, so that kernels use wide loads, which reach past their ends.
    """
    shape = [-(-size // 16) * 16 + 16 for size in array.shape[-2:]]
    shape = (*array.shape[:-2], *shape)
    size = np.prod(shape, dtype=int) * array.itemsize
    whole = garbage(size).view(array.dtype).reshape(shape).copy()
    key = (..., *map(slice, array.shape))
    whole[key] = array
    return whole, key


def in_garbage(array):
    whole, key = surrounded(array)
    return vc.asarray(whole)[key]


def draw(rng, name, dtype):
    """The operands, and the result in float64."""
    function, shapes = CASES[name]
    operands = [rng.integers(-2, 3, shape).astype(dtype) for shape in shapes]
    return operands, np.asarray(function(REFERENCE, *(x.astype(float) for x in operands)))


@each_case
def test_kernels_neither_use_nor_change_what_surrounds_their_operands(name, dtype, rng):
    operands, expected = draw(rng, name, dtype)
    before, key = surrounded(np.zeros(expected.shape, "float32" if "arg" in name else dtype))
    whole = vc.asarray(before)

    @vc.compile
    def write(target, *operands):
        target[...] = CASES[name].function(LIBRARY, *operands)

    write(whole[key], *map(in_garbage, operands))
    after = whole.numpy().copy()
    np.testing.assert_allclose(after[key], expected, rtol=0, atol=TOLERANCES[dtype])
    after[key] = 0
    assert after.tobytes() == before.tobytes()


@each_case
def test_lookups_fused_into_a_kernel_check_only_real_indices(name, dtype, rng):
    (first, *others), expected = draw(rng, name, dtype)
    values = np.arange(-2, 3).astype(dtype)

    @vc.compile
    def look_up(values, shifted, shifts, others, expected, only_element):
        # One is read with wide loads and the other lane by lane. Only matching elements cancel.
        result = CASES[name].function(LIBRARY, values[shifted - shifts[..., ::-1]], *others)
        # The index is 0 for a right result, and out of range for whatever else a thread holds.
        is_right = abs(result - expected) <= TOLERANCES[dtype]
        return only_element[vc.where(is_right, 0, 1)]

    shifts = rng.integers(1000, size=first.shape, dtype=np.int32)
    shifted = first.astype(np.int32) + 2 + shifts[..., ::-1]
    shifted, shifts, *others = map(in_garbage, (shifted, shifts, *others))
    found = look_up(values, shifted, shifts, others, expected, vc.asarray([7], vc.int32))
    assert_same(found, np.full(expected.shape, 7, np.int32))


@pytest.mark.parametrize("rows", [1, 5])
def test_packed_weights_are_read_without_what_surrounds_them(rows, rng):
    x, levels = rng.integers(-2, 3, (rows, 96)), rng.integers(-8, 8, (35, 12, 8))
    words = ((levels + 8) << np.arange(0, 32, 4)).sum(axis=-1).astype(np.uint32)
    scales = rng.integers(-2, 3, (35, 3))
    weight = vc.nn.PackedWeight(in_garbage(words), in_garbage(np.float16(scales)), bits=4)
    expected = x @ (levels.reshape(35, 96) * scales.repeat(32, axis=1)).T
    assert_same(vc.nn.linear(in_garbage(np.float16(x)), weight), np.float16(expected))
