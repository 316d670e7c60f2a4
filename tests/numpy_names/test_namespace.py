import copy
import inspect
import math
import operator
import pickle
import re

import numpy as np
import pytest

import vkcompute as vc
from tests.project.processes import python
from tests.support import assert_same, recorded_dispatches
from vkcompute._numpy import aliases

from .cases import INPUTS

ALIASES = {name: x for name, x in vars(aliases).items() if not name.startswith("_")}


@pytest.mark.host
def test_most_of_numpys_functions_are_here():
    functions = [name for name, x in vars(np).items() if callable(x) and not inspect.isclass(x)]
    assert sum(hasattr(vc, name) for name in functions if not name.startswith("_")) >= 340


@pytest.mark.host
@pytest.mark.parametrize("name", [name for name in ALIASES if hasattr(np, name)])
def test_an_alias_is_one_in_numpy_too(name):
    ours, theirs = getattr(vc, name), getattr(np, name)
    if isinstance(ours, np.dtype | type(vc.float32)):
        assert ours == theirs
    elif inspect.isfunction(ours) and ours is not theirs:
        x = np.int8([[1, 2], [3, 1]])
        operands = [x] * getattr(theirs, "nin", 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            np.testing.assert_equal(getattr(np, ours.__name__)(*operands), theirs(*operands))
    else:
        assert ours is (vc.Tensor if name == "ndarray" else theirs)


@pytest.mark.host
def test_names_are_imported_when_first_used():
    program = """
import sys
import vkcompute as vc

print(*(name in sys.modules for name in ("vkcompute._numpy", "vkcompute.random", "numpy.random")))
with vc.Sketch() as sketch:
    vc.median(sketch.input(vc.TensorInfo(3, "f4"))), vc.random.rand
from vkcompute import *
from vkcompute.lib.stride_tricks import sliding_window_view
print(hstack is vc.hstack, "hstack" in dir(vc))
"""
    assert python("-c", program).stdout.split() == ["False"] * 3 + ["True"] * 2


@pytest.mark.host
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("frompyfunc", "NumPy has it, but vkcompute does not.*`where`"),
        ("isnat", "NumPy has it.*nearest name here is `isnan`"),
        ("concatinate", "'concatinate'. The nearest name here is `concatenate`"),
        ("linalg.invert", "`inv`"),
        ("random.zipf", "NumPy has it"),
        ("NaN", "`nan`"),
        ("qqqq", "'qqqq'$"),
    ],
)
def test_a_missing_name_says_what_is_nearest(name, message):
    with pytest.raises(AttributeError, match=message):
        operator.attrgetter(name)(vc)


@pytest.mark.host
def test_a_dtype_that_can_be_called_is_still_a_dtype():
    plain = np.dtype("float32")
    assert vc.float32 == plain == vc.float32 == "float32" != vc.int32
    assert vc.int8 < vc.int16
    assert {vc.float32: 1}[plain] and {plain: 1}[vc.float32]
    assert (vc.float32.itemsize, f"{vc.float32}", repr(vc.float32)) == (4, "float32", repr(plain))
    assert pickle.loads(pickle.dumps(vc.float32)) == copy.deepcopy(vc.float32) == plain
    assert np.zeros(1, vc.float32).dtype is np.result_type(vc.float32, vc.int8) is plain
    assert vc.isdtype(vc.float32, "real floating") and vc.isdtype(plain, (vc.int8, vc.float32))
    assert vc.isdtype(vc.bfloat16, "real floating") and vc.issubdtype(vc.float32, vc.floating)
    assert type(vc.TensorInfo(1, vc.float32).dtype) is type(plain)


@pytest.mark.host
@pytest.mark.xfail(
    np.lib.NumpyVersion(np.__version__) >= "2.6.0", reason="it ignores `__class__`", strict=True
)
def test_numpy_takes_it_for_a_dtype():
    assert isinstance(vc.float32, np.dtype) and np.isdtype(vc.float32, "real floating")


def test_strides_cannot_leave_the_tensor():
    for strides in ((8,), (-4,), (2,)):
        with pytest.raises(ValueError, match="strides"):
            vc.lib.stride_tricks.as_strided(vc.zeros(8)[2:5], (3,), strides)


def test_strings_stay_on_the_host_and_can_be_picked():
    names = vc.array(["cat", "dog", "owl"])
    assert names[vc.asarray([2, 0])].tolist() == ["owl", "cat"]
    assert_same(vc.array(["1.5"], float), np.float32([1.5]))
    for draw in (lambda rng, pool: rng.choice(pool, 9), lambda rng, pool: rng.permutation(pool)):
        words, places = (draw(vc.random.default_rng(1), pool) for pool in (names.tolist(), 3))
        assert words.tolist() == names[places].tolist()
    assert vc.random.choice(names, p=[0, 1, 0]) == "dog"


def test_rounding_to_an_int_is_exact():
    for rounded in (math.floor, math.ceil, math.trunc):
        assert [rounded(vc.asarray(x)) for x in (2**62 + 1, -2.5)] == [2**62 + 1, rounded(-2.5)]


def test_a_vectorized_function_cannot_change_its_argument():
    x = vc.arange(2)
    assert vc.vectorize(lambda v: operator.iadd(v, 1))(x).tolist() == [1, 2]
    assert x.tolist() == [0, 1]


def test_compositions_fuse():
    def edges(x):
        padded = vc.pad(vc.nan_to_num(x), 1, "symmetric")
        return vc.select([vc.isclose(x, 0)], [1], vc.fmax(padded[2:, 2:], vc.fliplr(x)))

    with recorded_dispatches() as dispatches:
        vc.compile(edges)(INPUTS["n"])
    assert len(dispatches) == 1


@pytest.mark.slow
def test_every_method_of_quantile():
    with pytest.raises(ValueError, match="one of") as refusal:
        vc.quantile([1], 0.5, method="")
    methods = re.search("one of (.*): got", str(refusal.value))[1].split(", ")
    assert len(methods) == 13
    shares = np.linspace(0, 1, 17)
    for method in methods:
        for name, x in (("quantile", INPUTS["m"]), ("nanquantile", INPUTS["n"][[0, 1, 3]])):
            ours, theirs = (getattr(xp, name)(x, shares, 1, method=method) for xp in (vc, np))
            np.testing.assert_allclose(ours.numpy(), theirs, atol=1e-6, err_msg=method)


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_roots_of_any_size(unit):
    expected = np.array([-5, -1, 2, 7]) * unit
    np.testing.assert_allclose(vc.sort(vc.roots(np.poly(expected))).numpy(), expected, 1e-5)


def test_files(tmp_path):
    x, labels = vc.asarray(INPUTS["m"]).T, INPUTS["i"]
    vc.save(tmp_path / "x", x)
    assert_same(vc.load(tmp_path / "x.npy"), np.load(tmp_path / "x.npy"))
    assert_same(x, np.load(tmp_path / "x.npy"))
    for save in (vc.savez, vc.savez_compressed):
        save(tmp_path / "all.npz", x, labels=vc.asarray(labels), names=["a", "b"])
        with vc.load(tmp_path / "all.npz") as archive:
            assert sorted(archive) == sorted(archive.files) == ["arr_0", "labels", "names"]
            assert_same(archive["labels"], labels)
            assert archive["names"].tolist() == ["a", "b"]
    vc.savetxt(tmp_path / "x.csv", x, delimiter=",")
    for read in (vc.loadtxt, vc.genfromtxt):
        assert_same(read(tmp_path / "x.csv", delimiter=","), INPUTS["m"].T)
    labels.tofile(tmp_path / "raw")
    assert_same(vc.fromfile(tmp_path / "raw", vc.int64), labels)
    with pytest.raises(TypeError, match="bfloat16"):
        vc.save(tmp_path / "x", vc.bfloat16(1))


@pytest.mark.parametrize("modules", ["einops, vkcompute", "vkcompute, einops"])
def test_einops_knows_tensors_whichever_is_imported_first(modules):
    program = f"""
import {modules}
x = vkcompute.arange(6.0)
y = einops.repeat(einops.rearrange(x, "(a b) -> b a", a=2), "b a -> b (a r)", r=2)
print(type(y).__name__, einops.reduce([y, y], "n b a -> b", "mean").tolist())
"""
    assert python("-c", program).stdout == "Tensor [1.5, 2.5, 3.5]\n"
