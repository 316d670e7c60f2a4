import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, recorded_dispatches

CASES = [
    ("ij,jk", (5, 3), (3, 4)),
    ("ba", (5, 3)),
    ("Bb,aB", (5, 3), (4, 5)),
    ("ii", (3, 3)),
    ("iji->ji", (3, 2, 3)),
    ("iii->i", (3, 3, 3)),
    ("ij->", (5, 3)),
    ("i,j->ji", (5,), (3,)),
    (",ij", (), (5, 3)),
    ("ij,ij->i", (5, 3), (5, 3)),
    ("ij, jk -> k", (5, 3), (3, 4)),
    ("ij,jk", (5, 1), (3, 4)),
    ("ij,jk", (5, 0), (0, 4)),
    ("...ij,...jk->k...i", (2, 1, 5, 3), (4, 3, 2)),
    ("i...i", (3, 2, 3)),
    ("ij,kl,jk,l->i", (5, 3), (4, 2), (3, 4), (2,)),
    ("...i,...i", *[(2, 1) * 6 + (3,)] * 2),
]


@pytest.mark.parametrize(("equation", "shapes"), [(case[0], case[1:]) for case in CASES])
def test_values(equation, shapes, rng):
    operands = [np.asarray(rng.integers(-3, 4, shape), "float32") for shape in shapes]
    assert_same(vc.einsum(equation, *operands), np.einsum(equation, *operands))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "complex64"])
def test_other_dtypes(dtype, rng):
    a, b = (rng.integers(0, 3, (2, 3, 3)) * (1 + 2j if dtype == "complex64" else 9)).astype(dtype)
    assert_same(vc.einsum("ij,ik->i", a, b), np.einsum("ij,ik->i", a, b))
    assert_same(vc.einsum("ij,ij->i", a, b), np.einsum("ij,ij->i", a, b))


def test_lists_of_numbers_out_and_dtype():
    a, out = np.arange(6, dtype="int8").reshape(2, 3) * 20, vc.zeros((2, 2), vc.int32)
    arguments = (a, [30, 1], a, [..., 1], [..., 30])
    assert vc.einsum(*arguments, out=out, dtype=vc.int32, optimize=True) is out
    assert_same(out, np.einsum(*arguments, dtype="int32"))


def test_a_diagonal_is_a_view():
    x = vc.zeros((3, 3))
    vc.einsum("ii->i", x)[...] = 1
    assert_same(x, np.eye(3, dtype="float32"))


def test_it_runs_the_very_product_that_it_spells():
    q = vc.ones((2, 5, 3, 4))
    with recorded_dispatches() as spelled:
        vc.einsum("bqhd,bkhd->bhqk", q, q)
    with recorded_dispatches() as plain:
        vc.permute_dims(q, (0, 2, 1, 3)) @ vc.permute_dims(q, (0, 2, 3, 1))
    assert spelled == plain


def test_a_chain_makes_no_large_matrix_on_its_way():
    sketch = vc.Sketch()
    tall, vector = (
        sketch.input(vc.TensorInfo(shape, vc.float32)) for shape in [(4096, 4), (4096,)]
    )
    sketch.output(vc.einsum("ik,jk,j->i", tall, tall, vector))
    assert sketch.compile().auxiliary_bytes < 1 << 16


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "names 1 operands"),
        ("ij,j", "does not describe"),
        ("ij,j1", "takes letters"),
        ("ij,.jk", "takes letters"),
        ("ij,jk", "'j' has the sizes 3 and 2"),
        ("ii,jk", "differ in size"),
        ("ij,kl->ii", "repeats a label"),
        ("ij,kl->m", "has a new one"),
    ],
)
def test_bad_equations(equation, message):
    with pytest.raises(ValueError, match=message):
        vc.einsum(equation, np.ones((2, 3)), np.ones((2, 3)))
