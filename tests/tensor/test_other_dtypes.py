"""Views in another dtype: `z.real`, `z.imag` and `x.view(dtype)` share memory, as NumPy's do."""

import numpy as np
import pytest

import vkcompute as vc

from ..support import recorded_dispatches

pytestmark = pytest.mark.tiers

PROGRAMS = [
    "z.real[1] = 7; z.imag[:, ::2] += 1; y = z",
    "z.imag[z.real > 3] = 0; z.T.real[[0, 2]] = 5; y = z",
    "y = z.real; z *= 2; y += 1; z.imag = y[::-1]",
    "w = z + 1; y = w.imag; y[0] = w.real[1]; w *= 1j; z[...] = w",
    "z.view(np.float32)[0, 1:4] = 9; y = z[1:].view(np.float32)",
    "y = k[2:].view(np.int32); y += 0x10001; k[:3] += 1",
    "w = k[:5] + 1; w[:4].view(np.int64)[0] = -2; w.view(np.uint8)[9] = 1; y = w",
    "y = k.conj().real; y[0] = 1; k += k.imag",
    "y = k.view(np.uint16); y[1:] = k[:-1]",
]


def run(program, z, k):
    names = {"np": np, "z": z, "k": k}
    exec(program, names)
    return names["y"]


def arrays():
    z = np.arange(6, dtype=np.float32).reshape(2, 3) * (1 - 2j)
    return z, np.arange(-3, 3, dtype=np.int16) * 257


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_write_is_seen_in_every_dtype(program, is_compiled):
    wanted, got = arrays(), tuple(map(vc.asarray, arrays()))
    wanted += (run(program, *wanted),)
    got += ((vc.compile(run) if is_compiled else run)(program, *got),)
    for tensor, array in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
        assert vc.shares_memory(tensor, got[-1]) == np.shares_memory(array, wanted[-1])


@pytest.mark.parametrize("is_captured", [False, True])
def test_one_call_takes_a_tensor_and_its_part(is_captured):
    def step(part, z):
        part[0] += 1
        z *= 2
        return part + z.real

    array = arrays()[0]
    z = vc.asarray(array)
    part = z.imag
    compiled = vc.compile((lambda: step(part, z)) if is_captured else step)
    for _ in range(2):
        result = compiled() if is_captured else compiled(part, z)
        np.testing.assert_array_equal(result.numpy(), step(array.imag, array))
        np.testing.assert_array_equal(z.numpy(), array)


@pytest.mark.no_garbage
def test_the_parts_of_a_computed_tensor_fuse():
    power = vc.compile(lambda z: (z * z).real ** 2 + (z * z).imag ** 2)
    z = vc.asarray(arrays()[0])
    with recorded_dispatches() as dispatches:
        result = power(z)
    assert len(dispatches) == 1
    np.testing.assert_allclose(result.numpy(), abs(arrays()[0]) ** 4, rtol=1e-6)


def test_a_real_result_of_complex_arithmetic_is_no_view_of_it():
    assert vc.fft.irfft(arrays()[0]).strides == (16, 4)


def test_what_cannot_be_written_or_viewed_is_refused():
    k = vc.asarray(arrays()[1])
    with pytest.raises(ValueError, match="read-only"):
        k.imag[1:] = 1
    for rows in (k[1:5], k[::-1]):
        with pytest.raises(ValueError, match="copy the tensor first"):
            rows.view(vc.int32)
