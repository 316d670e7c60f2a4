"""What an earlier release pickled still opens, so these files are never written again.

Commit 0425475 wrote `release_0.1.0.pickle`.
"""

import importlib
import pickle
from pathlib import Path

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute import nn, ops


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(Path(__file__).with_name("release_0.1.0.pickle").read_bytes())


def test_each_public_function_and_class_is_found(stored):
    for name, value in stored["names"].items():
        module, _, member = name.rpartition(".")
        assert getattr(importlib.import_module(module), member) is value


def test_records_keep_their_fields(stored):
    quantization = vc.Quantization(0.5, 3)
    assert stored["info"] == vc.TensorInfo((2, 3), vc.uint8, quantization=quantization, padding=1)
    assert stored["region"] == stored["info"].valid_region
    assert stored["device_info"] == vc.DeviceInfo(0, "GPU", "discrete")
    assert stored["status"] == ops.Status("no")
    assert stored["profile"].records[-1].label == "add"
    assert type(stored["errors"][0]) is vc.ValidationError


def test_operators_keep_their_options(stored):
    assert stored["operators"] == [
        ops.Accumulate(),
        ops.AccumulateSquared(2),
        ops.AccumulateWeighted(0.25),
        ops.Interleave4x4(),
        ops.Transpose1xW(),
        ops.Clamp(-1, 1),
        ops.Gather(0),
        ops.Gemm(2.0, 0.0, transpose_b=True),
        ops.Softmax(2.0, 0, True),
    ]


def test_what_computes_still_runs(stored):
    assert stored["generator"].random(3).tolist() == stored["next_draw"]
    x = stored["compiled"](vc.arange(4.0))
    stored["kernel"](x, groups=1)
    assert_same(x, np.array([0, -2, -4, -6], np.float32))


def test_later_formats_packed_weights_and_integer_operators():
    stored = pickle.loads(Path(__file__).with_name("formats_2_and_3.pickle").read_bytes())
    assert_same(stored["bfloat16"], np.array([1.5, -2], vc.bfloat16))
    assert_same(stored["complex64"], np.complex64([1 + 2j]))
    assert_same(nn.dequantize(stored["channels"]), np.float32([[1, 2], [3, 6]]))
    assert_same(nn.dequantize(stored["packed"]), np.arange(-8, 8, dtype=np.float32)[None])
    assert stored["operators"] == [ops.GemmLowp(), ops.GemmLowpOutputStage(1 << 30, 2)]
    assert stored["legacy"].rand(3).tolist() == stored["next_draw"]
    assert stored["dtype"] == vc.float32
