import copy
import pickle
from unittest import mock

import numpy as np
import pytest
from scipy import stats

import vkcompute as vc
from tests.support import GUARANTEED, INTEGERS, assert_same, planned_for
from vkcompute._planning.plan import Plan
from vkcompute.random import default_rng

WORD = 2**32


def philox(counter, key):
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * a, WORD), divmod(0xCD9E8D57 * c, WORD)
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % WORD, (k1 + 0xBB67AE85) % WORD
    return a, b, c, d


def stream(seed, draw, count):
    """The four words behind each value of a draw."""
    key = np.random.SeedSequence(seed).generate_state(2).tolist()
    return [philox((index, 0, draw, 0), key) for index in range(count)]


@pytest.mark.host
def test_the_reference_gives_random123s_known_answers():
    assert philox([0] * 4, [0] * 2) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert philox([WORD - 1] * 4, [WORD - 1] * 2) == (
        0x408F276D,
        0x41C83B0E,
        0xA20BC7C6,
        0x6D5451FD,
    )
    digits_of_pi = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox(*digits_of_pi) == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


@pytest.mark.tiers
def test_the_stream_is_philox_on_every_device():
    rng, count = default_rng(7), 1100
    fractions = np.float32([(words[0] >> 8) / 2**24 for words in stream(7, 0, count)])
    assert_same(rng.random((11, 100)), fractions.reshape(11, 100))
    for draw, (low, high) in enumerate([(-(2**63), 2**63), (-5, 2**40 + 3), (0, 6)], 1):
        numbers = (sum(w << 32 * i for i, w in enumerate(ws)) for ws in stream(7, draw, count))
        expected = [low + (number * (high - low) >> 128) for number in numbers]
        assert_same(rng.integers(low, high, count), np.int64(expected))


@pytest.mark.tiers
def test_distributions():
    rng, count = default_rng(1), 200_000
    samples = [
        (rng.random(count), stats.uniform()),
        (rng.uniform(-3, 5, count), stats.uniform(-3, 8)),
        (rng.standard_normal(count), stats.norm()),
        (rng.normal(10, 0.5, count), stats.norm(10, 0.5)),
    ]
    for sample, distribution in samples:
        assert sample.dtype == vc.float32
        assert stats.kstest(sample.numpy(), distribution.cdf).pvalue > 1e-3
    rows = [sample.numpy() for sample, _ in samples]
    correlations = np.corrcoef([*rows, *(np.roll(row, 1) for row in rows)])
    assert abs(correlations - np.eye(8)).max() < 4.5 / count**0.5
    far_out = np.sum(abs(rows[2]) > 3)
    assert stats.binomtest(far_out, count, 2 * stats.norm.sf(3)).pvalue > 1e-3


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_reach_the_ends_of_each_dtype_evenly(dtype):
    rng, limits = default_rng(2), np.iinfo(dtype)
    for low, high, endpoint in [
        (limits.min, limits.min + 5, False),
        (limits.max - 4, limits.max, True),
    ]:
        values = rng.integers(low, high, 1000, dtype, endpoint).numpy()
        found, counts = np.unique(values, return_counts=True)
        assert values.dtype == dtype
        assert found.tolist() == list(range(low, low + 5))
        assert stats.chisquare(counts).pvalue > 1e-4


def test_the_upper_end_is_left_out_even_after_rounding():
    rng = default_rng(3)
    halves = rng.random(50_000, vc.float16).numpy()
    assert (halves.dtype, halves.min(), halves.max()) == (np.float16, 0, 1 - 2**-11)
    assert rng.uniform(1000, 1002, 50_000, dtype=vc.float16).numpy().max() == 1001.5


def test_shapes_and_parameters_that_broadcast():
    rng = default_rng(4)
    assert rng.random().shape == ()
    assert rng.normal(size=(0, 3)).numpy().shape == (0, 3)
    assert set(rng.integers(2, size=100, dtype=bool).numpy()) == {False, True}
    assert_same(rng.normal(vc.asarray([1.0, 2.0]), 0), np.float32([1, 2]))
    assert_same(rng.integers([3, -8], vc.asarray([4, -7]), (2, 2)), np.int64([[3, -8], [3, -8]]))
    assert_same(vc.floor(rng.uniform([0, 5], [1, 6])), np.float32([0, 5]))


def test_seeds():
    def first(seed):
        return default_rng(seed).integers(2**62).numpy()

    assert first(5) == first(5) == first(np.random.SeedSequence(5))
    assert len({int(first(seed)) for seed in np.random.SeedSequence(5).spawn(3)}) == 3
    assert len({int(first(seed)) for seed in (5, 6, [5, 1], 2**100, None, None)}) == 6
    rng = default_rng()
    assert default_rng(rng) is rng


@pytest.mark.parametrize("limits", [{}, GUARANTEED])
def test_compiled_calls_draw_what_eager_calls_would(limits):
    def noisy(rng, x):
        rng.random(3)
        return vc.add(x, rng.standard_normal(x.shape)), vc.multiply(x, rng.random(x.shape))

    captured, passed, eager = (default_rng(8) for _ in range(3))
    with_capture, with_argument = vc.compile(lambda x: noisy(captured, x)), vc.compile(noisy)
    x = vc.asarray(np.ones(2000, np.float32))
    with planned_for(**limits):
        for _ in range(3):
            for a, b, c in zip(
                noisy(eager, x), with_capture(x), with_argument(passed, x), strict=True
            ):
                assert_same(b, a.numpy())
                assert_same(c, a.numpy())


def test_later_draws_and_other_seeds_need_no_new_plan():
    default_rng(0).random(17)
    with mock.patch.object(Plan, "__init__", side_effect=AssertionError("planned again")):
        rng = default_rng(1)
        assert not np.array_equal(rng.random(17).numpy(), rng.random(17).numpy())


def test_a_copy_goes_on_from_the_same_place():
    rng = default_rng(9)
    rng.random(17)
    copies = [copy.copy(rng), copy.deepcopy(copy.deepcopy(rng)), pickle.loads(pickle.dumps(rng))]
    expected = rng.random(17).numpy()
    for duplicate in copies:
        assert_same(duplicate.random(17), expected)


def test_a_second_device_gets_values_of_its_own(device):
    if device.runtime != "kompute":
        pytest.skip("the second device is the same one on the direct runtime")
    rng, other = default_rng(10), vc.Device(device.info.index, runtime="direct")
    here, there = rng.integers(2**62, size=9), rng.integers(2**62, size=9, device=other)
    assert there.device is other
    assert set(here.numpy()).isdisjoint(there.numpy())
    assert_same(default_rng(10).integers(2**62, size=9, device=other), here.numpy())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda rng: rng.random(3, vc.int32), TypeError, "float16 or float32"),
        (lambda rng: rng.random(3, np.float64), TypeError, "float64"),
        (lambda rng: rng.random(-1), ValueError, "negative"),
        (lambda rng: rng.random(2**31 + 1), ValueError, "at most"),
        (lambda rng: rng.uniform(2, 1), ValueError, "low must not exceed high"),
        (lambda rng: rng.uniform(0, np.inf), OverflowError, "overflows float32"),
        (lambda rng: rng.uniform(0, 1e5, dtype=vc.float16), OverflowError, "overflows float16"),
        (lambda rng: rng.normal(0, [1, -1]), ValueError, "scale"),
        (lambda rng: rng.normal(np.zeros((2, 3)), size=3), ValueError, "too small"),
        (lambda rng: rng.integers(0), ValueError, "no value"),
        (lambda rng: rng.integers(-1, 5, dtype=vc.uint8), ValueError, "low is out of bounds"),
        (lambda rng: rng.integers(257, dtype=vc.uint8), ValueError, "high is out of bounds"),
        (lambda rng: rng.integers(2.5), TypeError, "bounds that are integers"),
        (lambda rng: rng.integers(5, dtype=vc.float32), TypeError, "integers or bools"),
        (lambda rng: vc.compile(lambda: default_rng(0).random())(), TypeError, "outside"),
    ],
)
def test_a_refused_call_draws_nothing(call, error, message):
    rng = default_rng(11)
    with pytest.raises(error, match=message):
        call(rng)
    assert_same(rng.random(17), default_rng(11).random(17).numpy())
