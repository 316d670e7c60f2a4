"""What the tests of reductions, scans and sorts share."""

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._base.dtypes import DTYPES

# The quick ones cover every compute type and every width.
EVERY_DTYPE = [
    pytest.param(
        dtype,
        id=dtype.name,
        marks=[pytest.mark.slow] if dtype.name in ("int16", "int32", "uint8", "uint16") else [],
    )
    for dtype in DTYPES
]
# Short rows, teams wider than a subgroup, segments, and the same with rows side by side.
FORMS = [
    ((300, 3), 1),
    ((70, 64), 1),
    ((3, 2049), 1),
    ((70_003,), 0),
    ((2, 40_000), 1),
    ((3, 1028), 0),
    ((500, 132), 0),
    ((9000, 3), 0),
    ((3, 200, 10), 1),
]


def check(name, array, **options):
    """Against NumPy's function of the same name."""
    tensor = getattr(vc, name)(vc.asarray(array), **options)
    assert_same(tensor, getattr(np, name)(array, **options))
