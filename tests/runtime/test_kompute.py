"""The Kompute runtime's sequences and caches, and the renewal of its manager."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._runtime.kompute import runtime as kompute_runtime
from vkcompute._runtime.kompute.manager import Manager

from .fakes import interrupt_at, long_chain, long_chain_reference, ramp

pytestmark = pytest.mark.no_garbage

VALUES = np.arange(8, dtype=np.float32)
SPARE_RECORDS = 32


class CountingManager:
    def __init__(self, runtime):
        self.real, runtime._manager._handle = runtime._manager._handle, self
        self.calls = []

    def __getattr__(self, name):
        self.calls.append(name)
        return getattr(self.real, name)


def test_it_batches_independent_dispatches_and_splits_dependent_ones(kompute):
    x = ramp()
    kompute.synchronize()
    manager = CountingManager(kompute._runtime)
    results = [x + x for _ in range(5)]
    kompute.synchronize()
    assert manager.calls.count("sequence") == 1
    total = results[0] + results[1] + results[2] + results[3]
    kompute.synchronize()
    assert manager.calls.count("sequence") == 1 + 3
    assert_same(total, 8 * VALUES)


def test_it_caps_the_work_in_a_sequence(kompute):
    x = ramp()
    kompute.synchronize()
    kompute._runtime._manager._long_work = 2 * (2 * VALUES.nbytes)
    manager = CountingManager(kompute._runtime)
    results = [x + x for _ in range(6)]
    kompute.synchronize()
    assert manager.calls.count("sequence") == len(results) // 2


def test_it_reuses_tensors_and_algorithms(kompute):
    x = ramp()
    assert_same(x * 2.0, VALUES * 2)
    manager = CountingManager(kompute._runtime)
    for factor in (3.0, 4.0, 5.0):
        assert_same(x * factor, VALUES * factor)
    assert set(manager.calls) == {"sequence"}


def test_it_makes_nothing_new_for_work_that_recurs(kompute):
    """Its manager keeps a record of all that it makes, so each would be a small leak."""
    manager = CountingManager(kompute._runtime)
    for turn in range(8):
        manager.calls.clear()
        x = vc.asarray(VALUES + turn)
        assert_same(x * x + x, (VALUES + turn) ** 2 + VALUES + turn)
        del x
    assert not manager.calls


def test_small_tensors_of_nearby_sizes_share_their_algorithms(kompute):
    manager = CountingManager(kompute._runtime)
    for size in range(8192, 4096, -300):
        x = vc.asarray(np.arange(size, dtype=np.float32))
        assert_same(x + x, 2 * np.arange(size, dtype=np.float32))
        del x
    assert manager.calls.count("tensor_t") <= 3 and manager.calls.count("algorithm") <= 6


def test_it_keeps_no_sequence_of_a_forgotten_algorithm(kompute):
    x, manager = ramp(), kompute._runtime._manager
    manager._algorithms.capacity = 3
    results = [x + x for _ in range(4)]
    for result in results:
        assert_same(result, 2 * VALUES)
    kept = {operation[1] for operations in manager._sequences for operation in operations}
    assert len(kept) <= 3 + 1  # and the staging tensor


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

    monkeypatch.setattr(kompute_runtime, "Manager", Watched)
    with vc.Device(runtime="kompute"):
        yield opened


def count_up(total, turns):
    """Each new scalar needs a new sequence."""
    for turn in range(turns):
        total += float(turn)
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
        patch.setattr(Manager, failing, refuse)
        count_up(x, 100)
    assert [manager for manager in managers if manager.is_open] == [managers[0]]
    count_up(x, 10)
    assert not managers[0].is_open
    assert_same(x, VALUES + sum(range(100)) + sum(range(10)))


def test_an_interrupted_renewal_loses_nothing(managers):
    x, runtime = ramp(), vc.default_device()._runtime
    for point in itertools.count(1, 7):  # each turn opens a Vulkan device, so not at every point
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
        return total.numpy()

    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(work, range(0, 400, 100)))
    finally:
        sys.setswitchinterval(interval)
    assert len(managers) > 1
    for start, result in zip(range(0, 400, 100), results, strict=True):
        np.testing.assert_array_equal(result, VALUES + 61 * start + sum(range(60)))


def test_a_result_over_the_binding_limit_is_refused_by_that_name(kompute):
    count = kompute.info.limits.binding_bytes // 4 + 5
    with pytest.raises((vc.DeviceError, vc.OutOfMemoryError), match=r"maxStorageBufferRange|Alloc"):
        vc.ones(count)
