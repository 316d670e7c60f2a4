import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, random_array, recorded_dispatches

VIEWS = {
    "broadcast_arrays": lambda xp, x: xp.broadcast_arrays(x[0], x[:, :1])[0],
    "expand_dims": lambda xp, x: xp.expand_dims(x, axis=-2),
    "expand_dims twice": lambda xp, x: xp.expand_dims(x.mT, axis=(0, -1)),
    "flip": lambda xp, x: xp.flip(x),
    "flip some": lambda xp, x: xp.flip(x, axis=(0, -1)),
    "moveaxis": lambda xp, x: xp.moveaxis(x, (0, 1), (-1, 0)),
    "permute_dims": lambda xp, x: xp.permute_dims(x, (2, 0, 1)),
    "reshape": lambda xp, x: xp.reshape(x[:, :, ::2], (-1, 2), copy=False),
    "squeeze": lambda xp, x: xp.squeeze(x[:1, :, 2:3], axis=-1),
    "squeeze all": lambda xp, x: xp.squeeze(x[:1, :, 2:3]),
    "unstack": lambda xp, x: xp.unstack(x, axis=1)[2],
    "T": lambda xp, x: x.T,
}
COPIES = {
    "concat": lambda xp, x: xp.concat([x, x[:, :1], x[:, :0], x[::-1]], axis=1),
    "concat last": lambda xp, x: xp.concat((x[..., 1:], x), axis=-1),
    "concat flat": lambda xp, x: xp.concat([x.mT, x[0]], axis=None),
    "concat one": lambda xp, x: xp.concat([x]),
    "concat empty": lambda xp, x: xp.concat([x[:0], x[:0]]),
    "stack": lambda xp, x: xp.stack([x, x[::-1]], axis=-1),
    "stack 0-d": lambda xp, x: xp.stack([x[0, 0, 0], x[1, 1, 1]]),
    "roll": lambda xp, x: xp.roll(x, 5),
    "roll axes": lambda xp, x: xp.roll(x, np.array([1, -7, 2]), axis=(1, 2, 2)),
    "roll nowhere": lambda xp, x: xp.roll(x, 0, axis=0),
    "roll empty": lambda xp, x: xp.roll(x[:0], 1, axis=0),
    "tile": lambda xp, x: xp.tile(x.mT, (2, 1, 1, 3)),
    "tile short": lambda xp, x: xp.tile(x, (2,)),
    "tile once": lambda xp, x: xp.tile(x, ()),
    "tile rank 8": lambda xp, x: xp.tile(x[0, 0], (2, 1, 1, 1, 1, 1, 1, 2)),
    "repeat": lambda xp, x: xp.repeat(x, 3, axis=1),
    "repeat flat": lambda xp, x: xp.repeat(x.T, 2),
    "repeat never": lambda xp, x: xp.repeat(x, 0, axis=0),
    "repeat unevenly": lambda xp, x: xp.repeat(x, [2, 0, 3], axis=1),
    "reshape": lambda xp, x: xp.reshape(x.T, (-1,)),
}


@pytest.mark.parametrize("name", VIEWS)
def test_views_share_memory(rng, name):
    array = random_array(rng, (2, 3, 4), "int32")
    x = vc.asarray(array)
    view = VIEWS[name](vc, x)
    x += 1
    assert_same(view, VIEWS[name](np, array + 1))


@pytest.mark.parametrize("name", COPIES)
@pytest.mark.parametrize(
    ("dtype", "width"), [("float32", 4), pytest.param("uint8", 352, marks=pytest.mark.tiers)]
)
def test_copies_do_not(rng, name, dtype, width):
    array = random_array(rng, (2, 3, width), dtype)
    x = vc.asarray(array)
    result = COPIES[name](vc, x)
    x[...] = 0
    assert_same(result, COPIES[name](np, array))


def test_all_inside_compile(rng):
    array = random_array(rng, (2, 3, 4), "float32")
    functions = [*VIEWS.values(), *COPIES.values()]
    results = vc.compile(lambda x: [f(vc, -x) for f in functions])(vc.asarray(array))
    for function, result in zip(functions, results, strict=True):
        assert_same(result, function(np, -array))


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "int64"])
@pytest.mark.parametrize("widths", [(512, 1024, 16), (515, 1, 700)])
def test_concat_keeps_every_bit(rng, dtype, widths):
    bits = "bool" if dtype == "bool" else f"u{np.dtype(dtype).itemsize}"
    pieces = [random_array(rng, (2, width), bits).view(dtype) for width in widths]
    joined = vc.concat(list(map(vc.asarray, pieces)), axis=1).numpy()
    np.testing.assert_array_equal(joined.view(bits), np.concat(pieces, axis=1).view(bits))


def test_concat_fuses(rng):
    a, b = (random_array(rng, (40, 32), "float32") for _ in range(2))
    with recorded_dispatches() as dispatches:
        result = vc.compile(lambda a, b: abs(vc.concat([-b, a], axis=1)))(a, b)
    assert len(dispatches) == 1
    assert_same(result, abs(np.concat([b, a], axis=1)))


@pytest.mark.parametrize("count", [8, 9, 300])
def test_many_pieces_with_four_bindings(rng, count):
    pieces = [random_array(rng, (2, 3), "int32") for _ in range(count)]
    with planned_for(**GUARANTEED), recorded_dispatches() as dispatches:
        assert_same(vc.stack(list(map(vc.asarray, pieces)), axis=1), np.stack(pieces, axis=1))
    assert len(dispatches) <= count


def test_concat_promotes():
    joined = vc.concat([vc.asarray([-1], "int8"), np.array([200], np.uint8)])
    assert_same(joined, np.array([-1, 200], np.int16))


def test_repeat_by_counts_on_the_device(rng):
    array, counts = random_array(rng, (50, 2), "float32"), rng.integers(0, 5, 50)
    x = vc.asarray(array)
    assert_same(vc.repeat(x, vc.asarray(counts), axis=0), np.repeat(array, counts, axis=0))
    assert_same(vc.repeat(x, vc.asarray([2]), axis=1), np.repeat(array, 2, axis=1))
    with pytest.raises(TypeError, match="eager-only"):
        vc.compile(lambda x, counts: vc.repeat(x, counts, axis=0))(x, counts)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "at least one", lambda x: vc.concat([])),
        (ValueError, "at least one", lambda x: vc.stack([])),
        (ValueError, "differ outside axis 0", lambda x: vc.concat([x, x.T])),
        (ValueError, "0-d", lambda x: vc.concat([x[0, 0]])),
        (np.exceptions.AxisError, "axis 2", lambda x: vc.concat([x], axis=2)),
        (ValueError, "same shape", lambda x: vc.stack([x, x.T])),
        (IndexError, "axis 3", lambda x: vc.expand_dims(x, axis=3)),
        (ValueError, "size 1", lambda x: vc.squeeze(x, axis=0)),
        (ValueError, "repeated", lambda x: vc.flip(x, axis=(0, -2))),
        (ValueError, "negative", lambda x: vc.repeat(x, -1)),
        (ValueError, "negative", lambda x: vc.repeat(x, vc.asarray([1, -1]), axis=0)),
        (ValueError, "do not match", lambda x: vc.repeat(x, [1, 2], axis=1)),
        (TypeError, "integers", lambda x: vc.repeat(x, 1.5)),
        (ValueError, "negative", lambda x: vc.tile(x, (-1,))),
        (ValueError, "cannot reshape", lambda x: vc.reshape(x, (4, -1))),
        (ValueError, "no view", lambda x: vc.reshape(x.T, (6,), copy=False)),
        (ValueError, "broadcast", lambda x: vc.broadcast_arrays(x, x.T)),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(vc.empty((2, 3)))


def test_joining_pieces_that_reach_past_one_binding(device):
    if device.runtime == "kompute":
        pytest.skip("Kompute binds whole buffers")
    column = vc.empty((1025, 1 << 15))[:, 0]
    column[...] = np.arange(1025)
    assert vc.roll(column, 1).tolist() == [1024, *range(1024)]
    assert vc.concat([column, vc.ones(1)]).tolist() == [*range(1025), 1]
