"""The sizes that kernels are chosen for, where data decides a length."""

import math

import pytest

from vkcompute._base.resolver import resolver
from vkcompute._base.sizes import coarsened, variable
from vkcompute._base.tape import Tape

pytestmark = pytest.mark.host


def sizes_of(length):
    whole = math.ceil(length)
    return [whole, 120 * whole + 1, whole * whole // 7, 1000 - whole]


@pytest.mark.parametrize("kind", [int, float])
@pytest.mark.parametrize("is_coarse", [False, True])
def test_all_sizes_from_one_length_change_together(kind, is_coarse):
    tape = Tape()
    tape.is_coarse = is_coarse
    length = variable(tape, kind(200))
    resolve = resolver(tape, [length], [coarsened(size) for size in sizes_of(length)])
    for value, rounded in [(3, 3), (5, 6), (129, 192), (192, 192), (193, 256), (257, 384)]:
        expected = map(max, sizes_of(value), sizes_of(rounded if is_coarse else value))
        assert resolve([kind(value)]) == list(expected)
