"""Ctrl-C."""

import contextvars
import itertools
import signal
import sys
import threading
from queue import SimpleQueue

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._runtime.api import vk

from .fakes import TIMEOUT, interrupt_at, long_chain, long_chain_reference, ramp

VALUES = np.arange(8, dtype=np.float32)
LARGE = np.arange(1 << 19, dtype=np.float32)  # copied by several threads, and submitted at once


def eager(device, x):
    return (x * x + x).numpy()


def transfer(device, x):
    return vc.asarray(LARGE).numpy()


def upload(device, x):
    return vc.asarray(VALUES)  # if it is interrupted, the next result gets its buffer


def replay(device, x):
    long_chain(x)  # its buffers come again at once, so the next call is recorded
    return long_chain(x), x + x


def profiled(device, x):
    with vc.profile(device):
        return x + x


@pytest.mark.parametrize("action", [eager, transfer, upload, replay, profiled])
def test_an_interrupt_at_any_point_leaves_the_device_right(fresh, action):
    x, y = ramp(), ramp()
    kept = [long_chain(x), x * x + x]
    for point in itertools.count(1):
        pending = x + y  # queued before the interrupt; its pipeline is used again after it
        try:
            with interrupt_at(point):
                # Keeping the results makes each replay a new recording.
                kept = [*kept[-12:], action(fresh, x)]
        except KeyboardInterrupt:
            was_interrupted = True
        else:
            was_interrupted = False
        with vc.profile(fresh):  # refused, if an interrupted one had not ended
            pass
        assert_same(pending + x, 3 * VALUES)
        if not was_interrupted:
            break
    assert point > 10
    np.testing.assert_allclose(long_chain(x).numpy(), long_chain_reference(VALUES), rtol=1e-5)
    assert_same(vc.asarray(LARGE), LARGE)


def test_an_interrupted_copy_still_gets_its_barrier(direct, driver):
    """A software driver runs commands one by one, so no result would show its lack."""
    barriers = driver.watch("vkCmdPipelineBarrier")

    def copy(real, *arguments):
        real(*arguments)
        barriers.clear()
        raise KeyboardInterrupt

    with driver.replace("vkCmdCopyBuffer", copy), pytest.raises(KeyboardInterrupt):
        ramp()
    assert [source_stage for _, source_stage, *_ in barriers] == [vk.VK_PIPELINE_STAGE_TRANSFER_BIT]


def test_an_interrupt_while_memory_is_taken_or_released(fresh):
    x = ramp()
    for point in itertools.count(1):
        try:
            with interrupt_at(point):
                vc.empty(1000)
                fresh.memory.release()
            break
        except KeyboardInterrupt:
            fresh.memory.release()
            assert_same(x, VALUES)
    assert point > 10


@pytest.mark.parametrize(
    ("maker", "destroyer", "total"),
    [
        ("vkCreateShaderModule", "vkDestroyShaderModule", 1),
        ("vkAllocateMemory", "vkFreeMemory", 2),  # with the staging memory
    ],
)
def test_an_object_made_just_before_an_interrupt_goes_with_the_device(
    direct, driver, maker, destroyer, total
):
    made, destroyed = [], driver.watch(destroyer)

    def make(real, *arguments):
        real(*arguments)
        made.append(arguments[-1][0])
        raise KeyboardInterrupt

    with driver.replace(maker, make), pytest.raises(KeyboardInterrupt):
        ramp() + ramp()
    assert not destroyed
    direct.close()
    assert len(destroyed) == total
    assert [handle for _, handle, _ in destroyed].count(made[0]) == 1


def test_dropping_a_tensor_runs_no_python_that_could_swallow_an_interrupt(device):
    x, used = ramp(), device.memory.used
    with interrupt_at(1):
        del x
    assert device.memory.used < used


def test_a_real_signal_ends_a_wait(direct, driver):
    x, waiting = ramp(), SimpleQueue()  # an `Event` can be left locked by an interrupt
    doubled = x + x

    def never_done(real, *arguments):
        waiting.put(None)
        return TIMEOUT

    sender = threading.Thread(target=lambda: (waiting.get(), signal.raise_signal(signal.SIGINT)))
    sender.start()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with driver.replace("vkWaitForFences", never_done), pytest.raises(KeyboardInterrupt):
            doubled.numpy()
    finally:
        waiting.put(None)
        sender.join()
        signal.signal(signal.SIGINT, handler)
    assert_same(doubled, 2 * VALUES)


def traced_eagerly(x):
    x.device._plans.clear()
    return x + x


def compiled_afresh(x):
    return vc.compile(lambda x: x + x)(x)


def sketched(x):
    vc.Sketch().__enter__()
    raise KeyboardInterrupt("with the block open")


@pytest.mark.parametrize("action", [traced_eagerly, compiled_afresh, sketched])
def test_an_interrupt_never_leaves_a_thread_tracing(fresh, action):
    x, files = ramp(), [f"_tracing/{name}.py" for name in ("calls", "compiled", "sketch", "trace")]

    def attempt(point):
        try:
            with interrupt_at(point, files):
                action(x)
        except KeyboardInterrupt as interrupt:
            if not interrupt.args:
                assert_same(x + x, 2 * VALUES)
                return True
        return False

    point = 1
    while contextvars.copy_context().run(attempt, point):
        point += 1
    assert point > 5


def test_no_interrupt_is_swallowed_where_a_sketch_lets_its_tensors_go(fresh):
    sketch, weight = vc.Sketch(), ramp()
    sketch.output(sketch.input(weight.info) + weight)
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    del weight, sketch
    sys.setprofile(None)
    assert (calls, fresh.memory.used) == ([], 0)
