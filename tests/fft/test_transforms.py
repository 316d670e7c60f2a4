"""`vc.fft` against NumPy in complex128, at the error bound of docs/fft.md."""

import math

import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches
from vkcompute._kernels.fourier.factors import is_smooth


def bound(*lengths):
    smooth = 2**-23 * (1 + math.log2(math.prod(lengths)) / 8)
    return smooth if all(map(is_smooth, lengths)) else 2 * smooth


def assert_close(result, exact, tolerance):
    assert result.dtype == (vc.complex64 if np.iscomplexobj(exact) else vc.float32)
    assert result.shape == exact.shape
    assert np.linalg.norm(result.numpy() - exact) <= tolerance * np.linalg.norm(exact)


def check(name, x, lengths, **options):
    exact = getattr(np.fft, name)(x.astype(np.result_type(x, float)), **options)
    assert_close(getattr(vc.fft, name)(x, **options), exact, bound(*lengths))


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


@pytest.mark.tiers
@pytest.mark.parametrize(
    "n",
    [
        *[1, 2, 13, 16, 17, 360, 1024, 3**8],
        *slow(1001, 2048, 3750, 4096, 4099, 2 * 3 * 5 * 7 * 11 * 13, 1 << 20, 100_003),
    ],
)
def test_lengths(n, rng):
    x = random_array(rng, (max(3000 // n, 1), n), np.complex64)
    check("fft", x, [n])
    check("ifft", x, [n])


@pytest.mark.parametrize("norm", [None, "backward", "ortho", "forward"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_transforms_of_one_axis(name, norm, rng):
    x = random_array(rng, (40, 6), np.float32 if name in ("rfft", "ihfft") else np.complex64)
    for n in (None, 3, 14):
        check(name, x, [n or 10], n=n, norm=norm)


@pytest.mark.parametrize("name", ["fft", "irfft", *slow("ifft", "rfft")])
def test_transforms_of_several_axes(name, rng):
    x = random_array(rng, (5, 4, 3), np.float32 if name == "rfft" else np.complex64)
    check(f"{name}n", x, x.shape, norm="ortho")
    check(f"{name}2", x.T, x.shape)
    check(f"{name}n", x, x.shape, s=np.array([7, -1]), axes=(2, 0))


@pytest.mark.parametrize("name", ["rfft", *slow("irfft")])
def test_real_transforms_of_a_prime_length(name, rng):
    x = random_array(rng, (19, 30), np.float32 if name == "rfft" else np.complex64)
    check(name, x, [19], n=19, axis=0)


@pytest.mark.slow
def test_the_ends_of_a_real_signals_spectrum_are_real(rng):
    assert not vc.fft.rfft(random_array(rng, (3, 34), np.float32)).numpy().imag[:, [0, -1]].any()


def test_an_axis_may_be_named_twice_or_none_at_all(rng):
    x = random_array(rng, (40, 6), np.complex64)
    check("fftn", x, [6, 6], axes=(1, 1))
    assert_same(vc.fft.fftn(x, axes=()), x)
    assert vc.fft.rfft(vc.zeros((0, 6))).shape == (0, 4)
    assert_same(vc.fft.fft(vc.zeros((2, 0)), n=3), np.zeros((2, 3), np.complex64))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16])
def test_any_dtype_is_transformed_in_complex64(dtype):
    assert_same(vc.fft.fft(np.array([1, 1, 0, 0], dtype)), np.complex64([2, 1 - 1j, 0, 1 + 1j]))


@pytest.mark.tiers
def test_three_passes_within_the_guaranteed_limits(rng):
    with planned_for(**GUARANTEED), recorded_dispatches() as dispatches:
        check("rfft", random_array(rng, (2, 7**5, 5), np.float32), [7**5], axis=1)
    assert len(dispatches) == 3


@pytest.mark.parametrize("n", [16, *slow(240, 4096)])
def test_smaller_butterflies_where_waves_are_wide(n, rng):
    with planned_for(smallest_subgroup=64), recorded_dispatches() as dispatches:
        check("fft", random_array(rng, (3, n), np.complex64), [n])
    first_radix = dispatches[0].shader.variant.constants["RADIX_0"]
    assert dispatches[0].shader.constants[first_radix] in (4, 8)


@pytest.mark.usefixtures("on_direct")
def test_a_batch_is_split_and_one_transform_is_refused(rng):
    x = random_array(rng, (6, 3**8), np.complex64)
    with planned_for(binding_bytes=1 << 17), recorded_dispatches() as dispatches:
        check("fft", x, [3**8])
        assert len(dispatches) == 6
        with pytest.raises(vc.DeviceError, match="maxStorageBufferRange"):
            vc.fft.fft(x.reshape(-1))


def test_nan_stays_in_its_own_transform(rng):
    x = random_array(rng, (40, 6), np.complex64)
    x[3, 2] = np.nan
    np.testing.assert_array_equal(np.isnan(vc.fft.fft(x).numpy()).any(axis=1), np.arange(40) == 3)
    x[3, 2] = 1
    x.imag[:, [0, -1]] = np.nan  # a real signal has no such parts, so they are not read
    check("irfft", x, [10])


def test_neighbours_fuse_and_one_plan_serves_many_batches(rng):
    power = vc.compile(lambda x, window: abs(vc.fft.rfft(x * window)) ** 2)
    for batch in (35, 41, 37):
        x, window = (random_array(rng, shape, np.float32) for shape in ((batch, 12), 12))
        with recorded_dispatches() as dispatches:
            result = power(vc.asarray(x), vc.asarray(window))
        assert len(dispatches) == 1
        assert_close(result, abs(np.fft.rfft(x.astype(float) * window)) ** 2, 1e-6)
    assert str(power).partition("\n")[0].endswith("2 plans")  # the first sizes, then any batch


def test_a_transform_can_overwrite_its_input(rng):
    @vc.compile
    def in_place(x):
        x[...] = vc.fft.fft(x, axis=0)

    x = random_array(rng, (12, 300), np.complex64)
    in_place(result := vc.asarray(x))
    assert_close(result, np.fft.fft(x.astype(complex), axis=0), bound(12))


@pytest.mark.parametrize("n", [1, 8, 9])
def test_frequencies_and_shifts(n, rng):
    for name in ("fftfreq", "rfftfreq"):
        exact = getattr(np.fft, name)(n, d=0.1)
        np.testing.assert_allclose(getattr(vc.fft, name)(n, d=0.1).numpy(), exact, rtol=2e-7)
    x = random_array(rng, (n, 5), np.complex64)
    for name in ("fftshift", "ifftshift"):
        for axes in (None, -1):
            assert_same(getattr(vc.fft, name)(x, axes), getattr(np.fft, name)(x, axes))


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (ValueError, "got 0", lambda x: vc.fft.fft(x, n=0)),
        (ValueError, "got -1", lambda x: vc.fft.fft(x, n=-1)),
        (ValueError, "got 0", lambda x: vc.fft.irfft(x[:, :1])),
        (ValueError, r"2\*\*29", lambda x: vc.fft.fft(x, n=(1 << 40) + 1)),
        (vc.DeviceError, "maxStorageBufferRange", lambda x: vc.fft.fft(x, n=(1 << 29) - 3)),
        (ValueError, "norm", lambda x: vc.fft.fft(x, norm="unit")),
        (ValueError, "equally long", lambda x: vc.fft.fftn(x, s=(2,), axes=(0, 1))),
        (ValueError, "needs an axis", lambda x: vc.fft.rfftn(x[0, 0])),
        (ValueError, "at least 1", lambda x: vc.fft.fftfreq(0)),
        (np.exceptions.AxisError, "axis", lambda x: vc.fft.fft2(x[0])),
        (TypeError, "rfft takes real", lambda x: vc.fft.rfft(x * 1j)),
        (TypeError, "integer", lambda x: vc.fft.fft(x, n=2.0)),
        (TypeError, "int32", lambda x: vc.fft.fftfreq(4, dtype=vc.int32)),
    ],
)
def test_refusals(error, match, call):
    with pytest.raises(error, match=match):
        call(vc.ones((2, 3)))
