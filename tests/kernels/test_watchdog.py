"""Long work is cut, so that no dispatch or submission comes near a desktop's two seconds."""

from contextlib import contextmanager
from functools import partial
from unittest import mock

import numpy as np
import pytest

import vkcompute as vc
from benchmarks.other_gpus.cases import attend, causal, convolved, on
from benchmarks.other_gpus.planning import _Collector, dispatches_of
from tests.nn import torch_reference
from tests.recorded_devices import RECORDED
from tests.support import assert_same, planned_for, random_array, recorded_dispatches
from vkcompute import nn
from vkcompute._runtime import vendors

from . import test_byte_products
from .test_matmul import multiply

# Published peaks in float32, of the slowest GPU that each record could stand for.
PEAK_FLOPS = {"skylake": 125e9, "renoir": 1400e9}


def packed_product():
    words, scales = vc.empty((8192, 1024), dtype=vc.uint32), vc.empty((8192, 256))
    nn.linear(vc.empty((2048, 8192)), nn.PackedWeight(words, scales, 4))


def lstm(x, *weights):
    nn.lstm(x, None, (*weights, vc.empty(2048), vc.empty(2048)))


@vc.compile
def costly(x):
    for _ in range(8):
        x = vc.tanh(vc.exp(x))
    return x


# With the operations that each takes at least.
LONG = {
    "square": (on(vc.matmul, (8192, 8192), (8192, 8192)), 2 << 39),
    "one row of tiles": (on(vc.matmul, (128, 4096), (4096, 1 << 16)), 2 << 35),
    "one deep tile": (on(vc.matmul, (128, 1 << 20), (1 << 20, 128)), 2 << 34),
    "deep and mostly padding": (on(lambda x: x.T @ x, (1 << 26, 4)), 2 << 36),
    "bytes": (on(vc.matmul, (4096, 4096), (4096, 4096), dtype=vc.int8), 2 << 36),
    "int32": (on(vc.matmul, (2048, 2048), (2048, 2048), dtype=vc.int32), 2 << 33),
    "packed": (packed_product, 2 << 37),
    "convolution": (on(convolved, (8, 256, 128, 128), (256, 256, 3, 3), (256,)), 18 << 33),
    "depthwise": (
        on(partial(convolved, groups=256), (4, 256, 256, 256), (256, 1, 7, 7), (256,)),
        98 << 26,
    ),
    "attention": (on(attend, *[(1, 8, 8192, 128)] * 3), 4 << 36),
    "one causal head": (on(causal, *[(1, 1, 1 << 15, 64)] * 3), 2 << 36),
    "recurrence": (on(lstm, (200, 64, 512), (2048, 512), (2048, 512)), 200 << 28),
    "map": (on(costly, (1 << 27,)), 160 << 27),
}


@pytest.mark.host
@pytest.mark.parametrize("chip", PEAK_FLOPS)
@pytest.mark.parametrize("name", LONG)
def test_no_dispatch_or_submission_is_long(chip, name):
    (case, flops), info, limit = LONG[name], RECORDED[chip], PEAK_FLOPS[chip] / 8
    dispatches = dispatches_of(case, info)
    spent = [max(d.flops, d.spent_flops) for d in dispatches if d.spent_flops]
    assert max(spent) <= limit and sum(spent) >= flops
    assert len(spent) <= 6 + 4 * sum(spent) / limit, "too many parts"
    filled = sum(d.work for d in dispatches) / _Collector(info)._long_work
    assert filled >= flops / limit, "too few submissions"


@contextmanager
def with_most_flops(flops):
    with mock.patch.object(vendors, "most_flops", return_value=flops), planned_for(compute_units=1):
        yield


def test_a_product_is_cut_by_batches_rows_and_columns(rng):
    with with_most_flops(2 * 128 * 128 * 16):
        assert multiply(rng, (2, 256, 16, 128), "float32") == ["matmul"] * 4
        assert multiply(rng, (100, 16, 380), "float32") == ["matmul"] * 3
        assert multiply(rng, (200, 16, 200), "float32") == ["matmul"] * 4


def test_what_cannot_be_short_enough_is_cut_as_far_as_helps(rng):
    with with_most_flops(1000):
        assert multiply(rng, (256, 16, 128), "float32") == ["matmul"] * 2
        assert len(test_byte_products.check(rng, (128, 16, 256))) == 2


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("dtype", "depth", "transposed"),
    [("float32", 70_001, (False, False)), ("float16", 70_016, (True, True))],
)
def test_the_splits_of_a_deep_product_take_turns(rng, dtype, depth, transposed):
    with with_most_flops(1000):
        *products, last = multiply(rng, (9, depth, 12), dtype, transposed)
    assert len(products) >= 2 and last == "vecmat"


def test_attention_is_cut_by_heads_and_queries(rng):
    arrays = [random_array(rng, (1, 2, 67, 16), "float32") for _ in range(3)]
    small_tiles = planned_for(kind="software")
    with small_tiles, with_most_flops(250_000), recorded_dispatches() as dispatches:
        torch_reference.check("scaled_dot_product_attention", *arrays, is_causal=True)
    assert len(dispatches) >= 4


def test_maps_and_reductions_are_cut(rng):
    a, b = random_array(rng, (40, 50), "int32"), random_array(rng, (50, 60), "int32")
    with with_most_flops(40_000), recorded_dispatches() as dispatches:
        assert_same(vc.negative(a), -a)
        assert len(dispatches) == 2
    with with_most_flops(2_000_000), recorded_dispatches() as dispatches:
        assert_same(vc.matmul(a, b), np.matmul(a, b))
        assert len(dispatches) == 4
