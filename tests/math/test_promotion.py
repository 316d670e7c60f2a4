"""Result dtypes, the kinds of operand, and refusals."""

import inspect
import itertools

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._array import elementwise
from vkcompute._base.dtypes import DTYPES

FUNCTIONS = {
    name: function
    for name, function in vars(elementwise).items()
    if inspect.isfunction(function) and name not in ("clip", "where")
}
SCALARS = [True, 2, 2.5, np.int16(2), np.float64(2.5)]


def dtype_or_refusal(function, operands):
    try:
        with np.errstate(all="ignore"):
            dtype = function(*operands).dtype
    except TypeError:
        return "refused"
    return "float32" if dtype == np.float64 else dtype.name


@pytest.mark.host
@pytest.mark.parametrize("name", FUNCTIONS)
def test_result_dtypes_are_numpys(name):
    function, sketch = FUNCTIONS[name], vc.Sketch()
    tensors = [(sketch.input(vc.TensorInfo((1,), dtype)), np.ones(1, dtype)) for dtype in DTYPES]
    kinds = tensors + [(scalar, scalar) for scalar in SCALARS]
    arity = sum(p.default is p.empty for p in inspect.signature(function).parameters.values())
    for operands in itertools.product(kinds, repeat=arity):
        ours, theirs = zip(*operands, strict=True)
        if any(isinstance(x, vc.Tensor) for x in ours):
            expected = dtype_or_refusal(getattr(np, name), theirs)
            assert dtype_or_refusal(function, ours) == expected, theirs


@pytest.mark.parametrize("dtype", [vc.uint8, vc.int64, vc.uint64], ids=str)
def test_comparisons_with_ints_that_do_not_fit(dtype):
    values = np.array([np.iinfo(dtype).min, 0, np.iinfo(dtype).max], dtype)
    for number in (-1, 256, 2**63, 2**64, -(2**70)):
        for name in ("equal", "not_equal", "less", "greater_equal"):
            assert_same(getattr(vc, name)(values, number), getattr(np, name)(values, number))
            assert_same(getattr(vc, name)(number, values), getattr(np, name)(number, values))


def test_clip_bounds():
    x = np.uint8([0, 7, 255])
    for bounds in [(None, None), (3, None), (None, 9), (-5, 300), (9, 3), (0.5, 7.5)]:
        expected = np.clip(x, *bounds)
        assert_same(vc.clip(x, *bounds), np.float32(expected) if 0.5 in bounds else expected)


def test_operands_of_any_form(rng):
    x = np.float32(rng.standard_normal((6, 40, 10)))
    view = vc.asarray(x)[::-2, :, 1:].T
    assert_same(vc.subtract(view, x[0, :, :1]), x[::-2, :, 1:].T - x[0, :, :1])
    assert_same(vc.maximum([1, 5], (4, 2)), np.int64([4, 5]))
    assert_same(vc.sqrt(4), np.float32(2))
    assert_same(vc.where([True, False], 1, 0.5), np.float32([1, 0.5]))
    assert_same(vc.hypot(x[:0], 1), x[:0])
    assert_same(vc.imag(x[0, 0]), np.zeros(10, np.float32))
    assert_same(vc.round(np.int64([2**62 + 1])), np.int64([2**62 + 1]))


@pytest.mark.parametrize("function", [vc.positive, vc.floor, vc.clip, lambda x: vc.pow(x, 1)])
def test_a_result_that_equals_its_operand_is_a_copy(function):
    x = vc.asarray([1, 2])
    function(x)[...] = 0
    assert_same(x, np.int64([1, 2]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: vc.add(np.uint8([1]), 300), OverflowError, "300"),
        (lambda: vc.add(np.ones(2), np.ones(3)), ValueError, "broadcast"),
        (lambda: vc.add(np.ones(2), "1"), TypeError, "got str"),
        (lambda: vc.exp("1"), TypeError, "str"),
        (lambda: vc.bitwise_and(np.ones(2), 1), TypeError, "bitwise_and"),
        (lambda: vc.negative([True]), TypeError, "boolean negative"),
        (lambda: vc.pow([2], -1), ValueError, "negative integer powers"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
