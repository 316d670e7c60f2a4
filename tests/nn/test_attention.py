import re
from unittest import mock

import numpy as np
import pytest

import vkcompute as vc
from tests.nn.torch_reference import assert_close, check, reference
from tests.support import FLOATS, GUARANTEED, planned_for, random_array, recorded_dispatches
from vkcompute._kernels.attention import attention
from vkcompute._kernels.attention import tiles as attention_tiles

NAME = "scaled_dot_product_attention"
attend = vc.nn.scaled_dot_product_attention
pytestmark = pytest.mark.tiers


def operands(rng, dtype, queries, keys, size=16, value_size=None, outer=(2, 3)):
    shapes = [(queries, size), (keys, size), (keys, value_size or size)]
    return [random_array(rng, (*outer, *shape), dtype) for shape in shapes]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((70, 45, 32), {}),
        ((67, 67, 16), {"is_causal": True, "scale": 0.3}),
        ((5, 33, 7, 5), {"scale": -0.3}),
        pytest.param((17, 31, 264, 136), {}, marks=pytest.mark.slow),
    ],
)
def test_matches_pytorch(rng, dtype, sizes, options):
    check(NAME, *operands(rng, dtype, *sizes), **options)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", ["bool", "additive"])
def test_masks_on_the_smallest_device(rng, dtype, kind):
    arrays, mask = operands(rng, dtype, 20, 37), rng.random((2, 1, 20, 37)) < 0.6
    mask[:, :, 3] = mask[:, :, 4, :32] = False
    if kind == "additive":
        mask = np.where(mask, rng.standard_normal(mask.shape), -np.inf).astype(dtype)
    with planned_for(**GUARANTEED):
        assert not check(NAME, *arrays, mask).numpy()[:, :, 3].any()


@pytest.mark.parametrize("kind", ["bool", "additive"])
def test_one_mask_for_all_queries(rng, kind):
    arrays, mask = operands(rng, "float16", 20, 71), rng.random((2, 1, 1, 71)) < 0.6
    mask[0, ..., :40] = False
    if kind == "additive":
        mask = np.where(mask, rng.standard_normal(mask.shape), np.finfo("f4").min).astype("f4")
    expected = reference(NAME, *arrays, mask)
    assert_close(attend(*arrays, mask), expected, "float16")


@pytest.mark.parametrize("without", [(), ["matrix_conversions"]])
def test_scores_that_keep_rising(rng, without):
    """Each query at its own rate, so that some stay under a kernel's headroom and some pass it."""
    query, key, value = operands(rng, "float16", 40, 200, outer=(2,))
    query[..., 0], key[..., 0] = np.linspace(-0.5, 4, 40), np.arange(200)
    # With one subgroup in a group, even lavapipe can skip its barriers.
    form = attention_tiles._MatrixForm(subgroups=(1,), rows=(16,), keys=16)
    with (
        mock.patch.dict(attention_tiles._MATRIX_FORMS, {256: (form,)}),
        planned_for(kind="discrete", without=without),
    ):
        check(NAME, query, key, value)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("queries", [2, 9])
def test_long_keys_are_split_and_merged(rng, dtype, queries):
    with recorded_dispatches() as dispatches:
        check(NAME, *operands(rng, dtype, queries, 70_000, 8, outer=()))
    assert dispatches[-1].shader.name == "attention_merge"


def grouped(rng, dtype, heads, key_heads, *sizes):
    query = operands(rng, dtype, *sizes, outer=(2, heads))[0]
    return query, *operands(rng, dtype, *sizes, outer=(2, key_heads))[1:]


@pytest.mark.parametrize(
    ("dtype", "sizes", "options", "merges"),
    [
        ("float16", (9, 3, 1, 64, 64), {}, False),
        ("float16", (9, 3, 1, 257, 64), {}, True),
        ("float16", (1, 1, 4, 512, 3), {}, False),
        ("float32", (12, 1, 1, 1, 7, 5), {"scale": -0.3}, False),
        ("float32", (4, 2, 3, 37, 20, 36), {"is_causal": True}, False),
        ("float16", (1, 1, 4, 513, 3), {}, True),
        pytest.param("float32", (8, 1, 1, 270, 256, 130), {}, True, marks=pytest.mark.slow),
    ],
)
def test_a_few_queries(rng, dtype, sizes, options, merges):
    with planned_for(compute_units=32), recorded_dispatches() as dispatches:
        check(NAME, *grouped(rng, dtype, *sizes), enable_gqa=True, **options)
    names = [dispatch.shader.name for dispatch in dispatches]
    assert [name for name in names if "attention" in name] == [
        "attention_few",
        *["attention_merge"] * merges,
    ]


@pytest.mark.parametrize(("kind", "queries"), [("bool", 1), ("additive", 2)])
def test_masks_for_a_few_queries_on_the_smallest_device(rng, kind, queries):
    arrays = grouped(rng, "float32", 4, 2, queries, 1100, 16)
    mask = rng.random((2, 4, queries, 1100)) < 0.6
    mask[0, :, :, 200:900] = mask[1, :, :, 30:] = mask[1, 2] = False
    mask[1, 3, -1, 1099] = True
    if kind == "additive":
        mask = np.where(mask, rng.standard_normal(mask.shape), -np.inf).astype("float32")
    with planned_for(compute_units=4, **GUARANTEED):
        assert not check(NAME, *arrays, mask, enable_gqa=True).numpy()[1, 2].any()


def test_hidden_blocks_of_a_cache_are_not_read(rng):
    query, key, value = operands(rng, "float32", 1, 20_000, 32, outer=(1,))
    expected = reference(NAME, query, key[:, 5000:5100], value[:, 5000:5100])
    value[:, :4096] = value[:, 6144:] = np.nan  # whose weight of zero would not hide them
    mask = (np.arange(20_000) >= 5000) & (np.arange(20_000) < 5100)
    with planned_for(compute_units=1):
        assert_close(attend(*map(vc.asarray, (query, key, value, mask))), expected, "float32")


def test_heads_that_share_keys_stay_together_when_they_take_turns(rng, on_direct):
    with planned_for(binding_bytes=8192), recorded_dispatches() as dispatches:
        check(NAME, *grouped(rng, "float32", 12, 4, 1, 100, 8), enable_gqa=True)
    assert len(dispatches) == 4


@pytest.mark.parametrize("dtype", FLOATS)
def test_grouped_heads_of_a_fused_projection_are_read_in_place(rng, dtype):
    fused = random_array(rng, (2, 19, 64), dtype)
    parts = np.split(fused.reshape(2, 19, 8, 8).swapaxes(1, 2), [4, 6], axis=1)
    expected = reference(NAME, *parts, enable_gqa=True)

    @vc.compile
    def compiled(x):
        heads = vc.moveaxis(vc.reshape(x, (2, 19, 8, 8)), 1, 2)
        result = attend(heads[:, :4], heads[:, 4:6], heads[:, 6:], enable_gqa=True)
        return vc.reshape(vc.moveaxis(result, 1, 2), (2, 19, 32), copy=False) * 2

    x = vc.asarray(fused)
    with recorded_dispatches() as dispatches:
        result = compiled(x)
    assert len(dispatches) == 1
    assert_close(result, 2 * expected.transpose(1, 2).reshape(2, 19, 32), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_tiles_of_large_problems(rng, dtype):
    form = attention_tiles._MatrixForm(rows=(16,), keys=8)
    with (
        mock.patch.multiple(attention_tiles, _GROUPS=((128, 4),), _SOFTWARE_MATRIX_FORM=form),
        planned_for(compute_units=1),
    ):
        check(NAME, *operands(rng, dtype, 140, 140, outer=(2,)), is_causal=True)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("queries", [1, 70])
def test_nan_and_huge_scores(rng, dtype, queries):
    query, key, value = operands(rng, dtype, queries, 45, 32)
    query[0, 0, -1, 1] = np.nan
    # Whole numbers, so that float32 holds the huge scores exactly.
    query[1], key[1] = np.round(query[1]) * 4096, np.round(key[1]) * 4096
    check(NAME, query, key, value, scale=0.25)


def test_queries_take_turns_when_the_mask_is_too_large_to_bind(rng, device):
    mask = rng.standard_normal((64, 64)).astype(np.float32)
    with planned_for(binding_bytes=8192), recorded_dispatches() as dispatches:
        if device.runtime == "kompute":
            with pytest.raises(vc.DeviceError, match="binds tensors whole"):
                vc.asarray(mask)
            return
        check(NAME, *operands(rng, "float32", 64, 64, 8, outer=(2,)), mask)
    assert len(dispatches) > 2


@pytest.mark.parametrize("dtype", FLOATS)
def test_queries_take_turns_to_bound_the_partial_results(rng, dtype):
    with (
        mock.patch.multiple(attention, _MOST_PARTIAL_BYTES=8192, _SHORTEST_SEGMENT=32),
        planned_for(compute_units=64),
        recorded_dispatches() as dispatches,
    ):
        check(NAME, *operands(rng, dtype, 100, 100, 8, outer=(2,)), is_causal=True)
    assert sum(dispatch.shader.name == "attention_merge" for dispatch in dispatches) > 2


@pytest.mark.parametrize("queries", [slice(1), slice(None)], ids=["decoder", "encoder"])
def test_many_lengths_share_a_few_plans(rng, queries):
    arrays = operands(rng, "float32", 600, 600, 8, outer=(2,))
    tensors, function = [vc.asarray(x) for x in arrays], vc.compile(attend)

    def first(length, query, key, value):
        return query[:, :length][:, queries], key[:, :length], value[:, :length]

    for length in [5, 6, 7, 31, 64, 65, 200, 256, 257, 300, 511, 512, 513, 600]:
        result = function(*first(length, *tensors))
        assert_close(result, reference(NAME, *first(length, *arrays)), "float32")
    assert re.search(r": [1-4] plans?$", str(function))


@pytest.mark.parametrize("sizes", [(0, 3, 4), (3, 0, 4), (3, 5, 0, 4)])
def test_empty_axes(rng, sizes):
    check(NAME, *operands(rng, "float32", *sizes), scale=1.0)


def test_bad_arguments(rng):
    query, key, value = map(vc.asarray, operands(rng, "float32", 3, 4))
    with pytest.raises(ValueError, match="dropout_p"):
        attend(query, key, value, dropout_p=0.1)
    with pytest.raises(ValueError, match="takes shapes"):
        attend(query, key, value[:, :, 1:])
    with pytest.raises(ValueError, match="enable_gqa"):
        attend(query, key[:, :2], value[:, :2])
    with pytest.raises(ValueError, match="attn_mask must broadcast"):
        attend(query, key, value, np.ones((4, 3), bool))
