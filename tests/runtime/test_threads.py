import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same

from .fakes import ramp, run_python


@pytest.mark.tiers
def test_eight_threads_share_a_device_from_a_cold_start():
    process = run_python("""
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        import vkcompute as vc
        from tests.runtime.fakes import long_chain, long_chain_reference

        start = threading.Barrier(8)

        def work(seed):
            rng = np.random.default_rng(seed)
            start.wait()
            for turn in range(15):
                values = rng.standard_normal(8).astype(np.float32)
                x = vc.asarray(values)
                result = (long_chain(x * x) + x).numpy()
                np.testing.assert_allclose(
                    result, long_chain_reference(values**2) + values, atol=1e-6
                )
                if turn == seed:
                    x.device.memory.release()
            return x.device

        sys.setswitchinterval(1e-5)
        print(len(set(ThreadPoolExecutor(8).map(work, range(8)))))
    """)
    assert (process.returncode, process.stderr, process.stdout) == (0, "", "1\n")


def test_a_wait_lets_other_threads_run(direct, driver):
    """It first waits for a fence that never comes, until a thread makes progress meanwhile."""
    fence, x = direct._runtime._queue._new_fence(), ramp()
    ticks, progress, done = [], [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(None)

    def wait(real, device, count, fences, *rest):
        while max(progress, default=0) < 5 and len(progress) < 100:
            before = len(ticks)
            real(device, 1, fence, True, 10**8)
            progress.append(len(ticks) - before)  # with the GIL held, 0 or 1
        return real(device, count, fences, *rest)

    with ThreadPoolExecutor(1) as pool, driver.replace("vkWaitForFences", wait):
        pool.submit(tick)
        try:
            assert_same(x, np.arange(8, dtype=np.float32))
        finally:
            done.set()
    assert max(progress) >= 5


@pytest.mark.no_wine
def test_a_with_block_changes_only_its_own_thread(private_devices):
    usual = vc.default_device()
    other = vc.Device(runtime="direct" if usual.runtime == "kompute" else "kompute")
    with other, ThreadPoolExecutor(1) as pool:
        assert pool.submit(vc.default_device).result() is usual
        with usual:
            assert vc.default_device() is usual
        assert vc.default_device() is other
    assert vc.default_device() is usual


def test_a_bad_index_reaches_the_thread_that_caused_it(fresh):
    x, bad = ramp(), vc.asarray([99])
    stop, reports = threading.Event(), []

    def read():
        try:
            x.numpy()
        except IndexError:
            reports.append(threading.current_thread())

    def keep_reading():
        while not stop.is_set():
            read()

    reader = threading.Thread(target=keep_reading)
    reader.start()
    try:
        for _ in range(30):
            vc.take(x, bad, axis=0)
            read()
    finally:
        stop.set()
        reader.join()
    assert reports == [threading.current_thread()] * 30
    assert_same(x, np.arange(8, dtype=np.float32))


def test_what_another_thread_computed_with_a_bad_index_is_not_read_silently(fresh):
    x, bad = ramp(), vc.asarray([99])
    with ThreadPoolExecutor(1) as pool:
        shared = pool.submit(vc.take, x, vc.asarray([3]), axis=0).result()
        assert shared.item() == 3
        spoilt = pool.submit(vc.take, x, bad, axis=0).result()
        fresh.synchronize()
        assert (shared + 1).item() == 4
        with pytest.raises(IndexError):
            (spoilt + 1).numpy()
        pool.submit(fresh.synchronize).result()
