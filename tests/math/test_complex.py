"""complex64 as a dtype: conversion, promotion, moving, reductions, products and refusals."""

import pickle

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.support import DTYPES, assert_same, random_array


def whole_numbers(rng, *shape):
    """Sums and products of these are exact."""
    return (rng.integers(-3, 4, shape) + 1j * rng.integers(-3, 4, shape)).astype(np.complex64)


def test_conversion(rng):
    z = random_array(rng, (3, 5), np.complex128)
    narrow = z.astype(np.complex64)
    for source in (z, z.tolist(), z.astype(">c8"), torch.from_numpy(z)):
        assert_same(vc.asarray(source), narrow)
    x = vc.from_dlpack(torch.from_numpy(narrow))
    np.testing.assert_array_equal(np.from_dlpack(x, device="cpu"), narrow, strict=True)
    assert x[1, 2].item() == complex(x[1, 2]) == narrow[1, 2]
    assert vc.zeros(2, dtype=complex).dtype == vc.complex64
    with pytest.raises(TypeError, match="complex128 is not supported"):
        vc.zeros(2, dtype=vc.complex128)
    with pytest.raises(TypeError, match="complex"):
        float(x[0, 0])


def test_text_and_pickles():
    x = vc.asarray([1 + 2j, -0.5j])
    assert repr(x) == "Tensor([ 1.+2.j , -0.-0.5j], dtype=complex64)"
    assert x.__reduce_ex__(4)[1][0] == 3  # so that older releases ask to be upgraded
    for protocol in (4, 5):
        assert_same(pickle.loads(pickle.dumps(x, protocol)), x.numpy())


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"], ids=str)
def test_promotion_and_casts(dtype):
    x, z = vc.asarray([0, 1], dtype), vc.asarray([2j, 3])
    assert vc.result_type(x, z) == vc.result_type(x, 1j) == vc.complex64
    assert_same(vc.compile(lambda x, z: (x + z) * x + x * 1j)(x, z), np.complex64([0, 4 + 1j]))


def test_casts_to_real_dtypes():
    z = vc.asarray([0, 2j, -1.5 + 1j])
    assert_same(z.astype(bool), np.array([False, True, True]))
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_same(z.astype(vc.int8), np.int8([0, 0, -1]))


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "cumulative_sum", "trace"])
def test_a_real_dtype_drops_the_imaginary_parts(name):
    z = np.complex64([[2 + 1j, -3j], [0.5, 4 - 2j]])
    options = {"dtype": np.float32} | ({} if name == "trace" else {"axis": 0})
    for _ in range(2):  # the second call finds a plan
        with pytest.warns(np.exceptions.ComplexWarning):
            result = getattr(vc, name)(vc.asarray(z), **options)
    assert_same(result, np.asarray(getattr(np, name)(z.real, **options)))


def test_scalars_are_told_apart_by_the_signs_of_their_zeros():
    roots = [vc.sqrt(complex(-4, zero)).item() for zero in (0.0, -0.0)]
    assert roots == [2j, -2j]


def test_a_compiled_function_sees_a_captured_scalar_change():
    factor = 1j
    scale = vc.compile(lambda x: x * factor)
    assert scale(vc.ones(())).item() == 1j
    factor = 2j
    assert scale(vc.ones(())).item() == 2j


def test_dtype_functions():
    assert vc.finfo(vc.complex64) == vc.finfo(complex) == vc.finfo(vc.float32)
    assert vc.isdtype(vc.complex64, "complex floating")
    assert not vc.can_cast(vc.complex64, vc.float32)
    assert vc.iscomplexobj(vc.zeros(1, complex))
    assert vc.isrealobj(vc.zeros(1))


def assigned(xp, z):
    z = z.copy()
    z[0] = 2j
    z[[1, 3], 2] = [1 - 1j, 5]
    z[z == 1] = -1j
    z *= 1j
    z.imag = z.real + 1
    z.real += 2
    return z


EXACT = {
    "creation": lambda xp, z: (
        xp.full((5, 5), 1j) + xp.eye(5, dtype=z.dtype) * xp.ones_like(z[:5, :5])
    ),
    "ranges": lambda xp, z: xp.linspace(1, 5 - 8j, 5) + xp.arange(5, dtype=z.dtype),
    "joining": lambda xp, z: xp.concat(
        [xp.tril(z), z.real, xp.roll(z, 3), xp.repeat(z, 2, axis=0)]
    ),
    "indexing": lambda xp, z: z[z != 0][[4, -1, 0]],
    "assignment": assigned,
    "where": lambda xp, z: xp.where(z, z.T.T.conj(), 5j),
    "sum": lambda xp, z: xp.sum(z),
    "sum of columns": lambda xp, z: xp.sum(z, axis=0),
    "sum of nothing": lambda xp, z: xp.sum(z[:0], axis=0) + xp.prod(z[:0], axis=0),
    "sum as complex": lambda xp, z: xp.sum(z.real, axis=1, dtype=z.dtype),
    "prod": lambda xp, z: xp.prod(z[:, :7], axis=1),
    "cumulative_sum": lambda xp, z: xp.cumulative_sum(z.reshape(-1), include_initial=True),
    "cumulative_prod": lambda xp, z: xp.cumulative_prod(z[:7], axis=0),
    "diff": lambda xp, z: xp.diff(z, n=2),
    "truth": lambda xp, z: xp.all(z, axis=0) * 1000 + xp.count_nonzero(z, axis=0),
    "matmul": lambda xp, z: z @ z.T,
    "matmul by a real vector": lambda xp, z: z @ z[0].real,
    "tensordot": lambda xp, z: xp.tensordot(z, z, 2),
    "vecdot": lambda xp, z: xp.vecdot(z, z[0]),
    "unique": lambda xp, z: xp.unique_counts(z).counts * xp.sort_complex(xp.unique_values(z)),
    "real_if_close": lambda xp, z: xp.real_if_close(z * z.conj()),
}


@pytest.mark.parametrize("name", EXACT)
def test_exact_results(name, rng):
    z = whole_numbers(rng, 35, 38)
    expected = np.asarray(EXACT[name](np, z))
    expected = expected.astype(np.complex64) if expected.dtype == complex else expected
    assert_same(EXACT[name](vc, vc.asarray(z)), expected)


def test_statistics(rng):
    z = random_array(rng, (35, 38), np.complex64) + np.complex64(100 - 50j)
    for name in ("mean", "var", "std"):
        result, exact = getattr(vc, name)(z, axis=1).numpy(), getattr(np, name)(z, axis=1)
        assert result.dtype == exact.dtype
        np.testing.assert_allclose(result, getattr(np, name)(z.astype(complex), axis=1), rtol=1e-6)


def test_sorting_puts_nan_where_numpy_does():
    nan = np.nan
    z = np.complex64(
        [
            complex(*p)
            for p in [(nan, nan), (nan, 1), (2, nan), (1, nan), (np.inf, 0), (1, 2), (1, -2)]
        ]
    )
    assert_same(vc.argsort(z), np.argsort(z, stable=True))
    assert_same(vc.searchsorted(vc.arange(3), vc.asarray([1 - 1j, 1 + 1j])), np.array([1, 2]))


REFUSED = {
    "less": lambda z: z < 1,
    "greater": lambda z: vc.ones(2, vc.int32) > 1j,
    "maximum": lambda z: vc.maximum(z, 0),
    "clip": lambda z: vc.clip(z, 0, 1),
    "max": vc.max,
    "minimum": vc.minimum.accumulate,
    "argmin": vc.argmin,
    "floor": vc.floor,
    "remainder": lambda z: z % 2,
    "hypot": lambda z: vc.hypot(z, z),
    "a cast to float32": lambda z: vc.ones(2).__setitem__(..., z),
    "a cast to int8": lambda z: vc.full(2, np.complex64(1j), vc.int8),
    "add": lambda z: vc.ones(2).__iadd__(z),
    "softmax": vc.nn.softmax,
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_takes_only_real_numbers_says_so(name):
    with pytest.raises(TypeError, match=name):
        REFUSED[name](vc.asarray([1j, 2]))
