import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, random_array, recorded_dispatches
from vkcompute._base.dtypes import DTYPES


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "uint64"])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5), (1027,)])
def test_filled(shape, dtype):
    assert_same(vc.zeros(shape, dtype), np.zeros(shape, dtype))
    assert_same(vc.ones(shape, dtype=dtype), np.ones(shape, dtype))
    like = vc.empty(shape, dtype)
    assert_same(vc.full_like(like, 7), np.full(shape, 7, dtype))
    assert_same(vc.zeros_like(like), np.zeros(shape, dtype))
    assert_same(vc.ones_like(like, dtype=vc.float32), np.ones(shape, np.float32))
    assert vc.empty_like(like).info == like.info


def test_default_dtypes():
    assert [vc.full(1, value).dtype for value in (True, 1, 1.0)] == [vc.bool, vc.int64, vc.float32]
    assert vc.zeros(1).dtype == vc.ones(1).dtype == vc.empty(1).dtype == vc.eye(1).dtype == "f4"
    assert (vc.arange(2).dtype, vc.arange(2.0).dtype) == (vc.int64, vc.float32)


def test_full_keeps_every_bit():
    assert vc.full(1, 2**63 - 1).item() == 2**63 - 1
    assert np.signbit(vc.full(1, -0.0).item())
    assert np.isnan(vc.full(1, vc.nan).item())


@pytest.mark.parametrize(
    ("arguments", "dtype"),
    [
        ((5,), None),
        ((0,), None),
        ((5, 2), None),
        ((10, -2000, -1), None),
        ((2**62, 2**62 + 10**11, 10**10 + 1), None),
        ((np.int8(-100), np.int8(100), np.int8(50)), "int8"),
        ((255, -1, -5), "uint8"),
        ((2**64 - 4, 2**64 - 1), "uint64"),
        ((0, 1, 10**30), "int32"),
        ((3,), "float16"),
    ],
)
def test_arange_of_integers(arguments, dtype):
    expected = np.array(list(range(*arguments)), dtype or np.int64)
    assert_same(vc.arange(*arguments, dtype=dtype), expected)


@pytest.mark.parametrize("arguments", [(0.5, 3.2, 0.1), (1, -1, -0.001), (4.0,), (0, 1, 0.1)])
def test_arange_of_floats(arguments):
    np.testing.assert_allclose(vc.arange(*arguments).numpy(), np.arange(*arguments), atol=5e-7)


@pytest.mark.parametrize("endpoint", [True, False])
@pytest.mark.parametrize("count", [0, 1, 2, 7, 1500])
@pytest.mark.parametrize(("start", "stop"), [(0.1, 9.7), (5, -1e-3), (-3e38, 3e38)])
def test_linspace(start, stop, count, endpoint):
    values = vc.linspace(start, stop, count, endpoint=endpoint).numpy()
    expected = np.linspace(start, stop, count, endpoint=endpoint)
    np.testing.assert_allclose(values, expected, rtol=0, atol=2e-7 * max(abs(start), abs(stop)))
    if count:
        assert (values[0], values[-1]) == tuple(np.float32(expected[[0, -1]]))
    if not endpoint:
        assert_same(vc.linspace(start, stop, count + 1)[:-1], values)


@pytest.mark.parametrize("k", [0, 2, -1, 50, -(2**40)])
@pytest.mark.parametrize("shape", [(3, 5), (40, 36), (0, 2)])
def test_diagonals(rng, shape, k):
    near = max(k, -100)
    assert_same(vc.eye(*shape, k=k), np.eye(*shape, k=near, dtype=np.float32))
    x = random_array(rng, (2, *shape), "float32")
    x[..., ::2] = np.nan
    assert_same(vc.tril(vc.asarray(x), k=k), np.tril(x, near))
    assert_same(vc.triu(vc.asarray(x).mT, k=k), np.triu(x.mT, near))


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("sizes", [(), (3,), (2, 3), (2, 3, 4)])
def test_meshgrid(sizes, indexing):
    vectors = [np.arange(size, dtype=np.int32) for size in sizes]
    grids = vc.meshgrid(*map(vc.asarray, vectors), indexing=indexing)
    for grid, expected in zip(grids, np.meshgrid(*vectors, indexing=indexing), strict=True):
        assert_same(grid, expected)


def made_from_nothing(xp, x):
    rows = xp.arange(4, dtype=xp.float32, device=x.device)[:, None] + xp.linspace(0, 3, 4)
    return xp.tril(x) + rows * xp.eye(4) + xp.ones_like(x) + xp.full((4,), 2.0) + xp.zeros(4)


def test_creation_fuses_into_one_dispatch(rng):
    x = rng.integers(0, 9, (4, 4)).astype(np.float32)
    with recorded_dispatches() as dispatches:
        result = vc.compile(lambda x: made_from_nothing(vc, x))(vc.asarray(x))
    assert len(dispatches) == 1
    assert_same(result, made_from_nothing(np, x).astype(np.float32))


def test_creation_in_a_sketch():
    x, sketch = np.ones((4, 4), np.float32), vc.Sketch()
    with sketch:
        sketch.output(made_from_nothing(vc, sketch.input(vc.TensorInfo((4, 4), "float32"))))
    assert_same(sketch.compile()(vc.asarray(x))[0], made_from_nothing(np, x).astype(np.float32))


def test_equal_tensors_made_in_one_call_are_separate():
    @vc.compile
    def made():
        a, b, c, d = vc.zeros(3), vc.zeros(3), vc.arange(3, dtype="i4"), vc.arange(3, dtype="i4")
        a[0], c[1] = 5, 9
        return a, b, c, d

    assert [x.tolist() for x in made()] == [[5, 0, 0], [0, 0, 0], [0, 9, 2], [0, 1, 2]]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ZeroDivisionError, "step", lambda: vc.arange(0, 1, 0)),
        (ValueError, "cannot count", lambda: vc.arange(vc.inf)),
        (ValueError, r"2\*\*31", lambda: vc.arange(2**40)),
        (OverflowError, "do not fit int8", lambda: vc.arange(300, dtype="int8")),
        (TypeError, "real number", lambda: vc.arange("3")),
        (OverflowError, "300", lambda: vc.full(2, 300, "uint8")),
        (ValueError, "negative", lambda: vc.zeros((2, -1))),
        (ValueError, "at most 64", lambda: vc.ones((1,) * 65)),
        (TypeError, "float64 is not supported", lambda: vc.zeros(2, vc.float64)),
        (TypeError, "complex", lambda: vc.full(2, 1j, vc.float32)),
        (ValueError, "negative", lambda: vc.linspace(0, 1, -1)),
        (ValueError, "finite", lambda: vc.linspace(0, 1e39, 3)),
        (OverflowError, "too long", lambda: vc.arange(-3e38, 3e38, 1e38)),
        (ValueError, "2 dimensions", lambda: vc.tril(vc.zeros(3))),
        (ValueError, "'xy' or 'ij'", lambda: vc.meshgrid(vc.zeros(3), indexing="yx")),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.host
def test_dtype_functions():
    for a in DTYPES:
        for b in DTYPES:
            expected = np.result_type(a, b)
            assert vc.result_type(a, b) == (vc.float32 if expected == np.float64 else expected)
            assert vc.can_cast(a, b) == np.can_cast(a, b)
    assert (vc.result_type(vc.int8, 1), vc.result_type(vc.float16, 1.0)) == (vc.int8, vc.float16)
    assert vc.isdtype(vc.uint8, ("real floating", "integral"))
    assert not vc.isdtype(vc.bool, "numeric")
    limits = vc.finfo(vc.float16)
    assert (limits.bits, limits.eps, limits.max, limits.dtype) == (16, 2**-10, 65504, vc.float16)
    assert type(limits.max) is float
    assert (vc.iinfo(vc.int8).min, vc.iinfo(vc.uint64).max) == (-128, 2**64 - 1)
