"""Moving the tensors to a new `kp.Manager`, as one keeps a record of all that it has made."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._runtime.kompute import queue
from vkcompute._runtime.kompute import runtime as kompute_runtime
from vkcompute._runtime.kompute.manager import Manager
from vkcompute._runtime.kompute.tensors import Tensors

from .fakes import interrupt_at, long_chain, long_chain_reference, ramp

pytestmark = pytest.mark.no_garbage

VALUES = np.arange(8, dtype=np.float32)
SPARE_RECORDS = 32


@pytest.fixture
def managers(monkeypatch, private_devices):
    """Every manager of a default device that renews them soon."""
    monkeypatch.setattr(kompute_runtime, "_SPARE_RECORDS", SPARE_RECORDS)
    monkeypatch.setattr(kompute_runtime, "_SPARE_RECORDS_PER_BUFFER", 4)
    monkeypatch.setattr(kompute_runtime, "_BYTES_FOR_A_MANAGER", 0)
    opened = []

    class Watched(Manager):
        is_open = True

        def __init__(self, *arguments):
            super().__init__(*arguments)
            opened.append(self)

        def close(self):
            self.is_open = False
            super().close()

    monkeypatch.setattr(queue, "Manager", Watched)
    with vc.Device(runtime="kompute"):
        yield opened


def count_up(total, turns):
    """Each new scalar needs a new sequence."""
    for turn in range(turns):
        total += float(turn)
        total.device._runtime.synchronize()
    return total


def test_changing_work_keeps_a_bounded_number_of_records(managers, rng):
    kept = {size: rng.integers(0, 255, size, dtype=np.uint8) for size in (1, 255, 5001)}
    tensors = {size: vc.asarray(values) for size, values in kept.items()}
    view, x = tensors[5001][::-3], ramp()
    long_chain(x)
    total = count_up(ramp(), 400)
    assert len(managers) > 3 and max(manager.objects_made for manager in managers) < 150
    assert [manager.is_open for manager in managers] == [False] * (len(managers) - 1) + [True]
    assert_same(total, VALUES + sum(range(400)))
    assert_same(view, kept[5001][::-3])
    for size, values in kept.items():
        assert_same(tensors[size], values)
    np.testing.assert_allclose(long_chain(x).numpy(), long_chain_reference(VALUES), rtol=1e-5)


def test_large_tensors_are_not_moved_for_the_sake_of_a_few_records(managers):
    large = vc.ones(1 << 18)
    count_up(ramp(), 5 * SPARE_RECORDS)
    assert len(managers) == 1
    del large
    count_up(ramp(), SPARE_RECORDS)
    assert len(managers) == 2


def test_an_index_error_outlives_a_renewal(managers):
    x = ramp()
    vc.take(x, vc.asarray([8]))
    count_up(x, 5 * SPARE_RECORDS)
    assert len(managers) > 1
    with pytest.raises(IndexError):
        x.numpy()


@pytest.mark.parametrize("failing", ["check_budget", "create"])
def test_a_renewal_waits_until_there_is_room(managers, monkeypatch, failing):
    def refuse(*arguments):
        raise vc.OutOfMemoryError("no room")

    x = count_up(ramp(), 1)
    x.numpy()
    with monkeypatch.context() as patch:
        patch.setattr(kompute_runtime.KomputeRuntime, "release_pool", lambda self: None)
        patch.setattr(Tensors, failing, refuse)
        count_up(x, 100)
    assert [manager for manager in managers if manager.is_open] == [managers[0]]
    count_up(x, 10)
    assert not managers[0].is_open
    assert_same(x, VALUES + sum(range(100)) + sum(range(10)))


def test_an_interrupted_renewal_loses_nothing(managers):
    x, runtime = ramp(), vc.default_device()._runtime
    for point in itertools.count(1, 29):  # each turn opens a Vulkan device, so not at every point
        pending = x + x
        try:
            with interrupt_at(point):
                runtime._renew_manager()
            break
        except KeyboardInterrupt:
            pass
        finally:
            assert_same(pending + x, 3 * VALUES)
    assert point > 50


def test_threads_work_through_renewals(managers):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    device = vc.default_device()

    def work(start):
        total = vc.asarray(VALUES + start, device=device)
        for turn in range(60):
            total = total + float(turn + start)
            if turn % 3 == 0:
                device.synchronize()
        return total.numpy()

    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(work, range(0, 400, 100)))
    finally:
        sys.setswitchinterval(interval)
    assert len(managers) > 1
    for start, result in zip(range(0, 400, 100), results, strict=True):
        np.testing.assert_array_equal(result, VALUES + 61 * start + sum(range(60)))
