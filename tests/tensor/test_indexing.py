import numpy as np
import pytest

import vkcompute as vc
from tests.support import (
    GUARANTEED,
    INTEGERS,
    assert_same,
    planned_for,
    random_array,
    recorded_dispatches,
)

SHAPE = (4, 5, 6)
ROWS = np.array([True, False, True, True])
PLANE = np.arange(30).reshape(5, 6) % 3 == 0
KEYS = [
    (),
    -1,
    (np.int8(1), ..., None),
    np.s_[::-2, None, 100:-100:-1, 3],
    np.s_[3:1],
    [],
    [3, -4, 3],
    np.array(2),
    np.s_[:, np.array([[0, -1], [2, 2]])],
    np.s_[np.array([0, 3, 0]), :, np.array([5, -1, 5])],
    np.s_[::-1, np.array([[1], [4]]), np.array([0, 2, 2])],
    np.s_[1, :, np.array([0, 2])],
    np.s_[:, 1, np.array([0, 2])],
    np.s_[:, np.array([1, 0]), ..., np.array([0, 2])],
    np.s_[:, np.array([1, 0]), None, np.array([0, 2])],
    np.ix_([0, 3], [1, 1, 2], [-1, 0]),
    ROWS,
    ROWS & False,
    np.s_[1:, PLANE],
    np.s_[ROWS, :, 2],
    np.s_[ROWS, np.array([0, 1, 1])],
    np.arange(120).reshape(SHAPE) % 7 == 0,
    True,
    np.s_[:, np.array(False)],
    ROWS[:0],
    np.s_[1:, PLANE[:, :0]],
]


def on_device(key):
    if isinstance(key, tuple):
        return tuple(map(on_device, key))
    return vc.asarray(key) if isinstance(key, np.ndarray) else key


def check_reading_and_writing(rng, array, key, view=...):
    expected = np.asarray(array[view][key])
    values = random_array(rng, expected.shape, array.dtype)
    for given in (key, on_device(key)):
        x, written = vc.asarray(array), array.copy()
        assert_same(x[view][given], expected)
        for value in (array.dtype.type(1), values):
            x[view][given] = written[view][key] = value
            assert_same(x, written)


@pytest.mark.parametrize("number", range(len(KEYS)))
def test_keys(rng, number):
    check_reading_and_writing(rng, random_array(rng, SHAPE, "float32"), KEYS[number])


def random_key(rng, shape):
    count, items = rng.integers(1, 4), []
    for size in shape[: rng.integers(1, len(shape) + 1)]:
        start, stop = (rng.choice([None, *range(-size - 1, size + 2)]) for _ in range(2))
        choices = [
            int(rng.integers(-size, size)),
            slice(start, stop, int(rng.choice([-2, -1, 1, 3]))),
            slice(None),
            rng.integers(-size, size, count),
            rng.integers(-size, size, (2, 1)),
        ]
        items += [None] * (rng.random() < 0.15) + [choices[rng.integers(len(choices))]]
    return tuple(items)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 50))]
)
def test_random_keys_on_strided_views_with_four_bindings(seed):
    rng = np.random.default_rng(seed)
    array, view = random_array(rng, (3, 8, 4, 5), "int32"), np.s_[::-1, 1::2, :, ::-2]
    with planned_for(**GUARANTEED):
        check_reading_and_writing(rng, array, random_key(rng, array[view].shape), view)


def test_an_array_for_each_of_many_axes_with_four_bindings(rng):
    array = random_array(rng, (3,) * 6, "float32")
    with planned_for(**GUARANTEED):
        check_reading_and_writing(rng, array, tuple(rng.integers(-3, 3, (6, 400))))


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["bool", "float16", "int64"])
@pytest.mark.parametrize("row", [(), (16,)])
def test_many_duplicates_keep_the_last(rng, dtype, row):
    array = random_array(rng, (301, *row), dtype)
    check_reading_and_writing(rng, array, rng.integers(-301, 301, 2000))


def test_few_indices_into_a_large_tensor_need_little_memory():
    x = vc.zeros(1 << 22, "uint8")
    indices, values = vc.asarray([7, -1, 7, 0, -1, 7]), vc.arange(1, 7, dtype="uint8")
    x.device.memory.release()
    before = x.device.memory.reserved
    x[indices] = values
    assert x.device.memory.reserved - before < 1 << 20
    expected = np.zeros(x.shape, np.uint8)
    expected[[0, 7, -1]] = 4, 6, 5
    assert_same(x, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_every_index_dtype(dtype):
    indices = np.array([0, 127, -128 if dtype.kind == "i" else 5], dtype)
    assert_same(vc.arange(1000)[vc.asarray(indices)], np.arange(1000)[indices.astype(int)])


@pytest.mark.parametrize(
    ("index", "dtype"),
    [
        (5, "int32"),
        (-6, "int32"),
        (-(2**31), "int32"),
        (2**32 - 1, "uint32"),
        (2**32 + 1, "int64"),
        (-(2**32) - 1, "int64"),
        (-(2**32) + 1, "int64"),
        (2**64 - 1, "uint64"),
    ],
)
def test_out_of_range_is_never_truncated(device, index, dtype):
    x, indices = vc.zeros((5, 5)), np.array([index, index], dtype)
    for key in (index, indices, (0, indices)):
        with pytest.raises(IndexError, match=f"index {index} is out of bounds"):
            x[key]
        with pytest.raises(IndexError, match=f"index {index} is out of bounds"):
            x[key] = 1
    for key in (vc.asarray(indices), ([0, 0], vc.asarray(indices))):
        with pytest.raises(IndexError, match="out of range"):
            x[key].numpy()
        for values in (1, vc.ones((2, 5) if isinstance(key, vc.Tensor) else 2)):
            x[key] = values
            with pytest.raises(IndexError, match="out of range"):
                device.synchronize()
    assert not x.numpy().any()


def test_out_of_range_among_sorted_duplicates(device):
    x = vc.zeros(1 << 19, "int32")
    x[vc.asarray([0, 1 << 19, 3])] = [1, 2, 3]
    with pytest.raises(IndexError, match="out of range"):
        device.synchronize()
    assert x[:4].tolist() == [1, 0, 0, 3]


def test_assignments_that_overlap(rng):
    array, order = rng.integers(0, 99, 1500, np.int32), rng.permutation(1500)
    expected, expected_order = array.copy(), order.copy()
    expected[1:] = array[:-1]
    expected[order] = expected.copy()
    expected = expected + expected[::-1]
    expected[order[:50]] += 1
    expected[expected % 3 == 0] = 5
    expected_order[order] = order[::-1]
    x, indices = vc.asarray(array), vc.asarray(order)
    x[1:] = x[:-1]
    x[indices] = x
    x[::-1] += x
    x[indices[:50]] += 1
    x[x % 3 == 0] = 5
    indices[indices] = indices[::-1]
    assert_same(x, expected)
    assert_same(indices, expected_order)


def test_assigned_values_convert_as_in_numpy():
    x = vc.zeros(3, "int64")
    x[0], x[1:] = 2.9, np.array([[[2.0**40 + 1, -1.5]]])
    assert x.tolist() == [2, 2**40 + 1, -1]
    x[:2] = [x[2], 7]
    assert x.tolist() == [-1, 7, -1]


def test_indexing_inside_compile(rng):
    def function(x, rows):
        y = x * 2
        y[y < 0] = 0
        y[rows, 1] = x[0, :3]
        y[:, [True, False, False, True]] = x[:, :2]
        return y[rows, ::-1] + x[[0, -1, 2]]

    x, rows = random_array(rng, (5, 4), "float32"), np.array([4, -1, 0])
    assert_same(vc.compile(function)(x, rows), function(x, rows))
    with pytest.raises(TypeError, match="eager-only"):
        vc.compile(lambda x: x[x > 0])(x)
    with pytest.raises(TypeError, match="eager-only"):
        vc.Sketch().input(vc.TensorInfo(4, "float32"))[vc.asarray(ROWS)]


def test_masked_fill_and_gather_are_one_dispatch_each():
    x, mask, rows = vc.zeros((4, 3)), vc.asarray(ROWS), vc.asarray([1, 0])
    row = vc.asarray([1.0, 2.0, 3.0])
    with recorded_dispatches() as dispatches:
        x[mask] = row
        result = x[rows]
    assert len(dispatches) == 2
    assert result.tolist() == [[0, 0, 0], [1, 2, 3]]


@pytest.mark.parametrize("axis", [0, -1, None])
def test_take(rng, axis):
    array = random_array(rng, (7, 200), "float32")
    x = vc.asarray(array)
    for indices in (np.array(3), rng.integers(-7, 7, (2, 4)), np.zeros(0, int)):
        assert_same(vc.take(x, vc.asarray(indices), axis=axis), np.take(array, indices, axis))
    indices = rng.integers(-7, 7, {0: (9, 200), -1: (1, 300), None: 5}[axis])
    expected = np.take_along_axis(array, indices, axis)
    assert_same(vc.take_along_axis(x, vc.asarray(indices), axis=axis), expected)


@pytest.mark.parametrize(
    ("message", "key"),
    [
        ("too many", (0, 0, 0)),
        ("single ellipsis", (..., ...)),
        ("only integers", 1.0),
        ("only integers", np.zeros(2)),
        ("no valid index", "a"),
        ("no valid index", [2**70]),
        ("does not match", np.ones(3, bool)),
        ("cannot be broadcast", ([0, 1], [0, 1, 2])),
    ],
)
def test_bad_keys(message, key):
    with pytest.raises(IndexError, match=message):
        vc.empty((2, 3))[key]


def test_other_refusals():
    x = vc.zeros((2, 3))
    with pytest.raises(IndexError, match="empty"):
        x[:0][vc.asarray([0])]
    with pytest.raises(IndexError, match="integers"):
        vc.take(x, [True], axis=0)
    with pytest.raises(ValueError, match="rank"):
        vc.take_along_axis(x, [0])
    for key in (0, [0, 1], x > 0):
        with pytest.raises(ValueError, match="broadcast"):
            x[key] = [1, 2, 3, 4]
    for key in (..., ([0], [0], [0]), [True, False]):
        with pytest.raises(ValueError, match="read-only"):
            vc.broadcast_to(x, (2, 2, 3))[key] = 1
    assert not x.numpy().any()


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 30))]
)
def test_random_reads_and_writes_in_one_compiled_call(seed):
    rng = np.random.default_rng(seed)
    array = rng.integers(0, 99, (4, 5, 6), np.int32)
    keys = [random_key(rng, array.shape) for _ in range(3)]

    def function(x, keys):
        y = x + 1
        for key in keys:
            y[key] = y[key] * 3 - x[key]
            x[key] += y[::-1][key]
        return y

    x = vc.asarray(array)
    assert_same(vc.compile(function)(x, keys), function(array, keys))
    assert_same(x, array)


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.int8])
@pytest.mark.parametrize("count", [4097, 4098, 4099])
def test_bytes_after_the_last_index_are_not_checked(dtype, count):
    indices = vc.asarray(np.array([3] * count + [100] * 15, dtype))[:count]
    x = vc.arange(10.0)
    assert_same(x[indices], np.full(count, 3, np.float32))
    x[indices] = -1
    assert x.numpy()[3] == -1
