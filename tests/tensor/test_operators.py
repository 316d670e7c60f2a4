import operator

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, recorded_dispatches

A = np.array([[7, -3], [2, 5]], np.int32)
B = np.array([[1, 2], [2, 3]], np.int32)
UPDATING = ["add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]


@pytest.mark.parametrize("name", [*UPDATING, "eq", "ne", "lt", "le", "gt", "ge"])
def test_binary_from_either_side(name):
    function = getattr(operator, f"__{name}__")
    a, b = vc.asarray(A), vc.asarray(B)
    for left, right in [(a, b), (A, b), (a, B)]:
        assert_same(function(left, right), function(A, B))
    for scalar in (3, np.int32(3)):
        assert_same(function(scalar, b), function(scalar, B))


@pytest.mark.parametrize("name", UPDATING)
def test_in_place_is_one_dispatch_and_reaches_views(name):
    function = getattr(operator, f"__i{name}__")
    a, b = vc.asarray(A), vc.asarray(B)
    view = a.T
    with recorded_dispatches() as dispatches:
        assert function(a, b) is a
    assert len(dispatches) == 1
    assert_same(view, function(A.copy(), B).T)


def test_division_and_products():
    a, b = A.astype(np.float32), np.float32([[1, 2], [4, 8]])
    assert_same(a / vc.asarray(b), a / b)
    assert_same(a @ vc.asarray(b), a @ b)
    x = vc.asarray(a)
    x /= b
    x @= x
    assert_same(x, (a / b) @ (a / b))
    assert [part.tolist() for part in divmod(vc.asarray([-7]), 2)] == [[-4], [1]]
    assert [part.tolist() for part in divmod(-7, vc.asarray([2]))] == [[-4], [1]]


@pytest.mark.parametrize("function", [abs, operator.neg, operator.pos, operator.invert])
def test_unary(function):
    assert_same(function(vc.asarray(A)), function(A))


def test_in_place_follows_the_casting_rule():
    x = vc.asarray([100, 1], "int8")
    x += vc.asarray([100, 1])
    assert_same(x, np.int8([-56, 2]))
    with pytest.raises(TypeError, match="same_kind"):
        x += 0.5
    with pytest.raises(TypeError, match="same_kind"):
        x /= 2
    with pytest.raises(ValueError, match=r"shape \(2, 2\)"):
        x += A
    assert_same(x, np.int8([-56, 2]))


def test_updating_a_slice_is_one_dispatch():
    x = vc.asarray(A)
    with recorded_dispatches() as dispatches:
        x[1:] *= 2
    assert len(dispatches) == 1
    assert x.tolist() == [[7, -3], [4, 10]]


def test_other_types_get_their_turn():
    class Other:
        def __radd__(self, tensor):
            return "other"

    x = vc.asarray(A)
    assert x + Other() == "other"
    assert operator.eq(x, None) is False
    for bad in ("a", None):
        with pytest.raises(TypeError):
            x * bad
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


def test_numpy_functions_stay_on_the_device_or_refuse():
    x, array = vc.asarray(A), A.copy()
    assert_same(np.abs(x), abs(A))
    assert_same(np.maximum(B, x), np.maximum(A, B))
    assert_same(np.sum(x, axis=0), A.sum(axis=0))
    assert_same(np.maximum.reduce(x), A.max(axis=0))
    assert_same(np.fmax(x, B, out=vc.empty_like(x)), np.maximum(A, B))
    for call in (lambda: np.add.at(array, 0, x[0]), lambda: np.isnat(x), lambda: array.__iadd__(x)):
        with pytest.raises(TypeError, match=r"call `numpy\(\)`"):
            call()
    np.testing.assert_array_equal(array, A)


def test_methods():
    x = vc.asarray(A)
    for name in ("all", "any", "argmax", "argmin", "max", "min", "prod", "sum"):
        assert_same(getattr(x, name)(1, keepdims=True), getattr(A, name)(1, keepdims=True))
    assert x.astype("float32").mean().item() == A.mean()
    assert x.reshape(1, 4).shape == x.reshape((1, -1)).shape == (1, 4)
    assert x.astype("int32", copy=False) is x
    assert (x.ndim, x.size, x.nbytes, len(x)) == (2, 4, 16, 2)
