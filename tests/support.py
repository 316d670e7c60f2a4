"""What tests of every area share."""

from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import numpy as np

import vkcompute as vc
from vkcompute._base.dtypes import DTYPES
from vkcompute._planning.plan import Plan
from vkcompute._runtime.info import Limits

FLOATS = [dtype for dtype in DTYPES if dtype.kind == "f"]
INTEGERS = [dtype for dtype in DTYPES if dtype.kind in "iu"]
GUARANTEED = {
    name: getattr(Limits(), name)
    for name in ("bindings", "push_constant_bytes", "shared_memory_bytes", "threads")
}


def random_array(rng, shape, dtype):
    """Normal floats, or integers from the dtype's whole range."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(rng.standard_normal(shape), dtype)
    if dtype.kind == "c":
        return np.asarray(rng.standard_normal(shape) + 1j * rng.standard_normal(shape), dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_same(tensor, expected):
    """The same shape, dtype and values."""
    assert isinstance(tensor, vc.Tensor)
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


@contextmanager
def recorded_dispatches():
    """A list that gathers the dispatches that run inside the block."""
    dispatches, run = [], Plan.run

    def spy(plan, *arguments):
        run(plan, *arguments)
        dispatches.extend(plan.schedule.dispatches)

    with mock.patch.object(Plan, "run", spy):
        yield dispatches


@contextmanager
def planned_for(*, without=(), compute_units=None, kind=None, architecture=None, **limits):
    """Plan as if the default device had lower limits, or lacked some features."""
    device = vc.default_device()
    real = device._runtime.info
    if "binding_bytes" in limits:
        device.memory.release()  # a pooled buffer's size was checked against the real limit
    usual_architecture = {None: real.architecture, "software": "software"}.get(kind, "nvidia")
    device._runtime.info = replace(
        real,
        kind=kind or real.kind,
        architecture=usual_architecture if architecture is None else architecture,
        features=real.features.difference(without),
        compute_units=real.compute_units if compute_units is None else compute_units,
        limits=replace(real.limits, **limits),
    )
    device._plans.clear()
    try:
        yield
    finally:
        device._runtime.info = real
        device._plans.clear()
