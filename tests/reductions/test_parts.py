"""Tensors that no single binding reaches."""

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, planned_for, random_array, recorded_dispatches
from vkcompute import nn

BINDING_BYTES = 1 << 16


def check_in_parts(device, compute, check):
    """Kompute binds only whole buffers, so it must refuse."""
    with planned_for(binding_bytes=BINDING_BYTES), recorded_dispatches() as dispatches:
        if device.runtime == "kompute":
            with pytest.raises(vc.DeviceError):
                compute()
            return
        result = compute()
    assert any(binding.offset for dispatch in dispatches for binding in dispatch.bindings)
    check(result)


@pytest.mark.parametrize(
    "name", ["argmax", "cumulative_sum", pytest.param("sum", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("shape", "axis"), [((30_001,), 0), ((300, 100), 1), ((300, 100), 0), ((2, 17_000), 0)]
)
def test_reductions_and_scans(device, rng, name, shape, axis):
    array = random_array(rng, shape, np.int32)
    tensor, expected = vc.asarray(array), getattr(np, name)(array, axis=axis)
    check_in_parts(
        device, lambda: getattr(vc, name)(tensor, axis=axis), lambda r: assert_same(r, expected)
    )


@pytest.mark.parametrize("shape", [(300, 100), (7, 3000)])
def test_sort(device, rng, shape):
    array = random_array(rng, shape, np.float32)
    tensor = vc.asarray(array)
    check_in_parts(device, lambda: vc.sort(tensor), lambda r: assert_same(r, np.sort(array)))


def test_a_row_too_long_to_sort_is_refused():
    tensor = vc.zeros(BINDING_BYTES // 4)
    with (
        planned_for(binding_bytes=BINDING_BYTES),
        pytest.raises(vc.DeviceError, match="maxStorageBufferRange"),
    ):
        vc.sort(tensor)


def test_rms_norm(device, rng):
    array = random_array(rng, (300, 100), np.float32)
    tensor = vc.asarray(array)
    expected = array / np.sqrt(np.mean(np.float64(array) ** 2, axis=1, keepdims=True))
    check_in_parts(
        device,
        lambda: nn.rms_norm(tensor, 100, eps=0),
        lambda result: np.testing.assert_allclose(result.numpy(), expected, rtol=2e-6),
    )


def test_positions_past_one_word_are_refused():
    with pytest.raises(vc.DeviceError, match=r"2\*\*31"):
        vc.argmax(vc.broadcast_to(vc.zeros(()), (1 << 20, 1 << 20)))
