"""Closing, losing, exiting and forking."""

import copy
import os
import pickle
import platform
import re
import threading

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._runtime.direct import runtime as direct_runtime

from .fakes import DEVICE_LOST, OUT_OF_DEVICE_MEMORY, Driver, long_chain, ramp, run_python

VALUES = np.arange(8, dtype=np.float32)


def assert_unusable(device, x, error, message):
    uses = [
        x.numpy,
        lambda: x + x,
        lambda: x * x,
        lambda: long_chain(x),
        lambda: vc.empty(8, device=device),
        lambda: vc.asarray(VALUES, device=device),
        device.synchronize,
        device.memory.release,
        vc.profile(device).__enter__,
    ]
    for use in uses:
        with pytest.raises(error, match=message):
            use()


def test_there_is_one_object_for_a_device_and_runtime(device):
    ways = [device.info, device.info.index, device.info.name]
    assert all(vc.Device(which, runtime=device.runtime) is device for which in ways)
    assert pickle.loads(pickle.dumps(device)) is device and copy.deepcopy(device) is device


@pytest.mark.parametrize(
    "written",
    [
        "cfunctools\npartial\n(cvkcompute._device\nDevice\ntR(cvkcompute._device\nDevice\n"
        "(t(dVruntime\nV{runtime}\nsNtb(I{index}\ntR.",
        "cvkcompute._device\nrestore_device\n(I{index}\nV{runtime}\ntR.",
    ],
    ids=["by its class", "by restore_device"],
)
def test_a_stored_device_opens(device, written):
    stored = written.format(index=device.info.index, runtime=device.runtime)
    assert pickle.loads(stored.encode()) is device


def test_use_after_close_raises(fresh):
    x = ramp()
    dropped_later = long_chain(x + x)
    fresh.close()
    fresh.close()
    del dropped_later
    assert_unusable(fresh, x, vc.DeviceError, "closed")
    assert (fresh.memory.used, fresh.memory.reserved) == (0, 0)
    assert vc.default_device() is not fresh
    assert_same(ramp(), VALUES)
    with pytest.raises(vc.DeviceError, match="closed"):
        x + ramp()


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ("vkQueueSubmit", DEVICE_LOST),
        ("vkQueueSubmit", OUT_OF_DEVICE_MEMORY),
        ("vkEndCommandBuffer", OUT_OF_DEVICE_MEMORY),
        ("vkWaitForFences", DEVICE_LOST),
        ("vkCreateComputePipelines", DEVICE_LOST),
    ],
)
def test_a_lost_device_stays_lost_and_can_be_replaced(direct, driver, call, result):
    x = ramp()
    with driver.returning(call, result), pytest.raises(vc.DeviceLostError, match=call):
        (x + x).numpy()
    assert_unusable(direct, x, vc.DeviceLostError, call)
    replacement = vc.Device(runtime="direct")
    assert replacement is not direct
    assert_same(vc.asarray(VALUES, device=replacement), VALUES)
    assert_unusable(direct, x, vc.DeviceLostError, call)


def test_a_refused_pipeline_leaves_the_device_usable(direct, driver):
    x = ramp()
    with (
        driver.returning("vkCreateComputePipelines", OUT_OF_DEVICE_MEMORY),
        pytest.raises(vc.OutOfMemoryError),
    ):
        x + x
    assert_same(x + x, 2 * VALUES)


@pytest.mark.parametrize("call", ["vkCreateCommandPool", "vkAllocateMemory", "vkMapMemory"])
def test_a_failed_open_leaves_nothing_behind(private_devices, monkeypatch, call):
    open_device, destroyed, threads = direct_runtime.open_device, [], threading.active_count()

    def open_failing(*arguments):
        api = open_device(*arguments)
        destroyed.append(Driver(api).watch("vkDestroyDevice"))
        setattr(api, call, lambda *_: OUT_OF_DEVICE_MEMORY)
        return api

    with monkeypatch.context() as patch, pytest.raises(vc.OutOfMemoryError, match=call):
        patch.setattr(direct_runtime, "open_device", open_failing)
        vc.Device(runtime="direct")
    assert len(destroyed[0]) == 1 and threading.active_count() <= threads
    assert_same(vc.asarray(VALUES, device=vc.Device(runtime="direct")), VALUES)


@pytest.mark.tiers
def test_exit_with_live_tensors_cycles_and_unfinished_work():
    process = run_python("""
        import atexit, logging
        import numpy as np
        import vkcompute as vc

        x = vc.asarray(np.ones(1 << 20, np.float32))
        atexit.register(lambda: print(float(x.numpy().sum()), logging.root.handlers))
        atexit.register(lambda: cycle.append(x + x))
        cycle = [x]
        cycle.append(cycle)
        for _ in range(20):
            cycle.append(x + x)
    """)
    assert (process.returncode, process.stderr, process.stdout) == (0, "", "1048576.0 []\n")


def test_a_handler_that_runs_after_the_devices_close_gets_an_ordinary_error():
    process = run_python("""
        import atexit

        @atexit.register
        def save():
            for use in (x.numpy, vc.Device):
                try:
                    use()
                except vc.DeviceError as error:
                    print("after vkcompute is imported" in str(error))

        import vkcompute as vc

        x = vc.empty(3)
    """)
    assert (process.returncode, process.stderr, process.stdout) == (0, "", "True\nTrue\n")


def test_exit_while_a_daemon_thread_uses_the_device():
    process = run_python("""
        import atexit, threading

        atexit.register(lambda: loader.join())  # runs after vkcompute's own handler
        import vkcompute as vc

        def load():
            while True:
                x = vc.asarray([1.0, 2.0])
                (x + x).numpy()
                started.set()

        started = threading.Event()
        loader = threading.Thread(target=load, daemon=True)
        loader.start()
        started.wait()
    """)
    assert (process.returncode, process.stderr, process.stdout) == (0, "", "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_forked_child_is_told_to_spawn():
    process = run_python("""
        import gc, os, sys, warnings
        import vkcompute as vc

        warnings.simplefilter("ignore", DeprecationWarning)
        x = vc.asarray([1.0, 2.0])
        y = x + x
        if os.fork() == 0:
            for use in (y.numpy, lambda: x + x, lambda: vc.zeros(3), vc.Device):
                try:
                    use()
                except vc.DeviceError as error:
                    print("spawn" in str(error), flush=True)
            x.device.close()
            del x, y, use
            gc.collect()
            sys.exit(0)
        print(os.wait()[1], y.numpy(), (y + y).numpy())
    """)
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout == "True\n" * 4 + "0 [2. 4.] [4. 8.]\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_forked_pool_raises_and_does_not_hang():
    process = run_python("""
        import multiprocessing, operator, warnings
        import vkcompute as vc

        warnings.simplefilter("ignore", DeprecationWarning)
        vc.devices()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            x = vc.asarray([1.0, 2.0])
            jobs = [
                (vc.sum, x),
                (operator.add, x, x + 1),
                (vc.Tensor.numpy, x),
                (vc.compile(vc.exp), x),
                (vc.asarray, [1.0], None, x.device),
                (vc.Device.synchronize, x.device),
                (operator.getitem, [x.device], 0),
                (vc.flip, x),
            ]
            for function, *arguments in jobs:
                try:
                    pool.apply_async(function, arguments).get(timeout=20)
                except Exception as error:
                    print("spawn" in str(error))
            print(pool.apply(abs, [-1]), x.numpy())
    """)
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout == "True\n" * 8 + "1 [1. 2.]\n"


@pytest.mark.host
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's on_exit")
def test_a_forked_child_runs_no_exit_handler_of_the_drivers():
    process = run_python("""
        import ctypes, os, sys, warnings
        import vkcompute as vc

        warnings.simplefilter("ignore", DeprecationWarning)
        libc = ctypes.CDLL(None)
        libc.strdup.restype = ctypes.c_void_p
        libc.__cxa_atexit(libc.puts, ctypes.c_void_p(libc.strdup(b"handler")), None)
        vc.default_device()
        if os.fork() == 0:
            libc.puts(b"child")
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    """)
    assert (process.returncode, process.stderr, process.stdout) == (0, "", "child\n7\nhandler\n")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's LD_DEBUG")
def test_a_forked_child_unloads_no_library():
    program = """
        import os, sys, warnings
        import vkcompute as vc

        warnings.simplefilter("ignore", DeprecationWarning)
        vc.default_device()
        if os.fork() == 0:
            sys.exit(0)
        print(os.getpid(), os.wait()[0])
    """
    process = run_python(program, LD_DEBUG="files")
    parent, child = process.stdout.split()
    unloading = set(re.findall(r"(\d+):\s+calling fini", process.stderr))
    assert parent in unloading and child not in unloading
