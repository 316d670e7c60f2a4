"""The element-wise kernel's ways of reaching memory."""

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, planned_for, random_array, recorded_dispatches

pytestmark = pytest.mark.tiers
WIDTHS = ["uint8", "float16", "float32", "int64"]


def calls(dispatch):
    steps = [step for _, hook in dispatch.shader.program.hooks for step in hook]
    return {step.detail[0] for step in steps if step.kind == "call"}


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("size", [1023, 1024, 4099])
def test_a_store_leaves_its_neighbours_alone(rng, dtype, size):
    old, new = random_array(rng, 4200, dtype), random_array(rng, size, dtype)
    for start in (16, 17):
        x, expected = vc.asarray(old), old.copy()
        x[start : start + size] = expected[start : start + size] = new
        assert_same(x, expected)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_aligned_data_moves_16_bytes_at_a_time(rng, dtype):
    array = random_array(rng, (33, 96), dtype)
    x = vc.asarray(array)
    with recorded_dispatches() as dispatches:
        assert_same(x[::-1, 16:80], array[::-1, 16:80])
    assert calls(dispatches[0]) == {"divide", "load_128", "store_128"}


@pytest.mark.parametrize("dtype", WIDTHS)
def test_transposes_go_in_tiles(rng, dtype):
    array = random_array(rng, (2, 67, 131), dtype)
    x = vc.asarray(array)
    with recorded_dispatches() as dispatches:
        assert_same(x.mT, array.mT)
    shader = dispatches[0].shader
    assert shader.constants[shader.variant.constants["TILE_ROWS"]] > 1


@pytest.mark.parametrize("shape", [(3,) * 8, (2,) * 16])
def test_more_strides_than_push_constants(rng, shape):
    arrays = [random_array(rng, shape, "int32") for _ in range(3)]
    orders = [rng.permutation(len(shape)) for _ in arrays]
    views = [vc.permute_dims(vc.asarray(a), order) for a, order in zip(arrays, orders, strict=True)]
    with planned_for(push_constant_bytes=64):
        result = vc.compile(lambda a, b, c: a + b + c)(*views)
    assert_same(result, sum(a.transpose(order) for a, order in zip(arrays, orders, strict=True)))


def test_more_than_65535_groups():
    size = 70_000 * 16 + 3
    with planned_for(threads=4):
        assert_same(vc.arange(size, dtype=vc.int32), np.arange(size, dtype=np.int32))


def test_a_few_elements_far_apart_are_bound_in_parts(device):
    x = vc.zeros((33, 1024))
    with planned_for(binding_bytes=16384):
        if device.runtime == "kompute":
            with pytest.raises(vc.DeviceError, match="binds tensors whole"):
                x[:, 0] = 1
            return
        x[:, 0] = 1
    assert_same(x, np.broadcast_to(np.arange(1024) == 0, x.shape).astype(np.float32))


@pytest.mark.usefixtures("on_direct")
def test_a_transposed_view_over_the_binding_limit_can_be_read(rng):
    array = random_array(rng, (40, 30, 20), "float32")
    x = vc.asarray(array)
    with planned_for(binding_bytes=16384):
        result = vc.permute_dims(x, (2, 0, 1)).numpy()
    np.testing.assert_array_equal(result, array.transpose(2, 0, 1), strict=True)
    assert result.flags.c_contiguous


def test_rows_are_scattered_16_bytes_at_a_time(rng):
    rows, x = random_array(rng, (20, 64), "float32"), vc.zeros((30, 64))
    places, expected = rng.permutation(30)[:20], np.zeros((30, 64), np.float32)
    with recorded_dispatches() as dispatches:
        x[vc.asarray(places)] = expected[places] = rows
    assert_same(x, expected)
    assert "store_128" in calls(dispatches[-1])
