import inspect

import numpy as np
import pytest

import vkcompute as vc

from . import programs

PROGRAMS = dict(inspect.getmembers(programs, inspect.isfunction))
QUICK = ("histogram_equalisation", "k_means")


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=() if x in QUICK else pytest.mark.slow) for x in PROGRAMS]
)
def test_only_the_import_changes(name):
    with vc.transfer_guard():
        results = PROGRAMS[name](vc)
    for ours, theirs in zip(results, PROGRAMS[name](np), strict=True):
        assert (ours.shape, ours.dtype.kind) == (theirs.shape, theirs.dtype.kind)
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-5, atol=1e-4)


def test_a_bootstrap_finds_the_standard_error():
    vc.random.seed(0)
    sample = vc.array(programs.SERIES)
    means = vc.random.choice(sample, size=(2000, len(sample))).mean(axis=1)
    assert float(means.std(ddof=1)) == pytest.approx(programs.SERIES.std() / 200**0.5, rel=0.06)
