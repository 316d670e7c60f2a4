"""What NumPy's users write beyond the standard gives what NumPy gives, eagerly and compiled."""

import math
import operator

import numpy as np
import pytest
import torch

import vkcompute as vc
from tests.support import assert_same
from vkcompute import nn

A = np.array([[5, 1, 4, 4], [0, 9, 2, 7], [3, 3, 8, 6]], np.float32)
IDIOMS = {
    "sum": lambda xp, x: xp.sum(x, 0, xp.int32),
    "max": lambda xp, x: xp.max(x, np.int64(-1), keepdims=True),
    "argmin": lambda xp, x: xp.argmin(x, 1),
    "mean": lambda xp, x: xp.mean(xp.astype(x, xp.float16), 1, xp.float32),
    "var": lambda xp, x: x[:2].var(0, ddof=1),
    "std": lambda xp, x: np.std(x[:2], axis=0),
    "sort": lambda xp, x: xp.sort(x.T, None),
    "argsort": lambda xp, x: xp.argsort(x, None, stable=True),
    "diff": lambda xp, x: xp.diff(x, 2, 0),
    "diff widens": lambda xp, x: xp.diff(xp.astype(x, xp.uint8), prepend=0),
    "searchsorted": lambda xp, x: xp.searchsorted(xp.sort(x[0]), 4, "right"),
    "tensordot": lambda xp, x: xp.tensordot(x, x.T, 1),
    "roll": lambda xp, x: xp.roll(x, np.array([1, 2]), np.array([0, 1])),
    "reshape": lambda xp, x: xp.reshape(x, np.array(12)),
    "linspace": lambda xp, x: xp.linspace(0, 49, dtype=xp.float32),
    "rank 64": lambda xp, x: (
        xp.astype(x, xp.int32).reshape(3, *[1] * 61, 2, 2) @ np.int32([[1], [2]])
    ),
    "rank 10 from tensordot": lambda xp, x: xp.tensordot(*[x.reshape(1, 3, 2, 1, 2)] * 2, axes=0),
}


@pytest.mark.parametrize("idiom", IDIOMS.values(), ids=IDIOMS)
def test_idiom(idiom):
    x, expected = vc.asarray(A), idiom(np, A)
    assert_same(idiom(vc, x), expected)
    assert_same(vc.compile(idiom)(vc, x), expected)


def test_a_0d_tensor_stands_in_for_a_number():
    two = vc.asarray(2)
    assert_same(vc.eye(two), np.eye(2, dtype=np.float32))
    assert nn.topk(A[1], two).values.tolist() == [9, 7]
    rng = vc.random.default_rng(0)
    assert rng.random(two).shape == (2,)
    assert rng.integers(9, size=np.array([2, 3])).shape == (2, 3)
    assert round(vc.asarray(2.71875), 2) == 2.72
    assert type(round(vc.asarray(2.5))) is int


@pytest.mark.parametrize("name", ["lt", "le", "gt", "ge", "eq", "ne"])
def test_integers_meet_float_scalars_exactly(name):
    compare, integers = getattr(operator, name), [-3, 0, 2**24, 2**24 + 1, 2**31 - 1]
    x = vc.asarray(integers, vc.int32)
    for number in (2.0**24, 2**24 + 0.5, -2.5, -0.0, 2.0**31, -math.inf, math.nan):
        assert compare(x, number).tolist() == [compare(n, number) for n in integers]
        assert compare(np.float64(number), x).tolist() == [compare(number, n) for n in integers]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("elements", "queries"),
    [
        (np.uint64([0, 2**62, 2**62 + 1, 2**64 - 1]), np.int64([-1, 0, 2**62, 2**62 + 1])),
        (np.int64([-1, 2**62, 2**62 + 1]), np.uint64([0, 2**62 + 1, 2**64 - 1])),
        (np.int32([-1, 0, 2**24 + 1]), np.float32([-np.inf, -0.5, 0, 2**24, 2**31, np.nan])),
    ],
)
def test_searchsorted_rounds_no_integer(elements, queries, side):
    goes_after = operator.lt if side == "left" else operator.le
    numbers = queries.tolist()
    expected = [sum(goes_after(e, q) or q != q for e in elements.tolist()) for q in numbers]
    assert vc.searchsorted(elements, queries, side).tolist() == expected
    assert [int(vc.searchsorted(elements, number, side)) for number in numbers] == expected


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (vc.DeviceError, r"2\*\*31", lambda x: vc.repeat(x, [2**63 - 1, 2**63 - 1, 3], 0)),
        (ValueError, "too big", lambda x: vc.zeros((2**40, 2**40))),
        (ValueError, "a pair", lambda x: vc.tensordot(x, x, ([0], [0], [0]))),
        (TypeError, "axis must be an integer", lambda x: vc.sum(x, vc.asarray(0))),
        (TypeError, "int32", lambda x: vc.mean(x, dtype=vc.int32)),
        (TypeError, "as an integer", lambda x: nn.softmax(x, (0, 1))),
        (TypeError, "needs a tensor", lambda x: nn.leaky_relu([1.0], inplace=True)),
        # A plan that held its values would go stale when it is changed in place.
        (TypeError, "torch|Tensor", lambda x: vc.tril(torch.ones(2, 2))),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(vc.asarray(A))
