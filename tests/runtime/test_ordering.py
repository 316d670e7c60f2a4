"""Batching, barriers, replay and the caches that make later calls cheap."""

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._runtime.direct import pipelines

from .fakes import NOT_READY, TIMEOUT, long_chain, long_chain_reference, ramp

pytestmark = pytest.mark.no_garbage

VALUES = np.arange(8, dtype=np.float32)


def test_independent_dispatches_share_a_submission_without_barriers(direct, driver):
    x = ramp()
    direct.synchronize()
    barriers, submissions = driver.watch("vkCmdPipelineBarrier"), driver.watch("vkQueueSubmit")
    results = [x + x for _ in range(10)]
    assert not submissions
    direct.synchronize()
    assert (len(barriers), len(submissions)) == (0, 1)
    assert_same(results[-1], 2 * VALUES)


@pytest.mark.parametrize(("call", "dispatches"), [(lambda x: x + x, 1), (long_chain, 5)])
def test_batches_grow_until_the_host_waits(direct, driver, call, dispatches):
    x, submissions = ramp(), driver.watch("vkQueueSubmit")
    for _ in range(2):
        direct.synchronize()
        for batch in (64, 128, 256, 512, 512):
            submissions.clear()
            for _ in range(-(-batch // dispatches)):
                assert not submissions
                call(x)
            assert len(submissions) == 1


def test_each_kind_of_hazard_gets_one_barrier(direct, driver):
    x, y, z = ramp(), ramp(), ramp()
    barriers = driver.watch("vkCmdPipelineBarrier")
    for count, (target, source) in enumerate([(y, x), (z, y), (y, x), (y, x)]):
        target[...] = source  # then: read after write, write after read, write after write
        assert len(barriers) == count


def test_a_long_plan_is_recorded_once_and_replayed(direct, driver):
    x = ramp()
    dispatches, created = driver.watch("vkCmdDispatch"), driver.watch("vkCreateComputePipelines")
    for turn in range(5):
        before = len(dispatches), len(created)
        long_chain(x)
        assert turn < 2 or (len(dispatches), len(created)) == before
    assert len(dispatches) == 2 * 5  # queued as they are, and then recorded


def test_buffers_that_never_come_again_get_no_recording(direct, driver):
    x, replays = ramp(), driver.watch("vkCmdExecuteCommands")
    results = [long_chain(x) for _ in range(4)]
    assert not replays
    np.testing.assert_allclose(results[-1].numpy(), long_chain_reference(VALUES), rtol=1e-5)


def test_the_barriers_around_a_replay_are_outside_its_recording(direct, driver):
    """No software driver shows it, but NVIDIA's lets a recording start early otherwise."""
    x, calls = ramp(), []
    for _ in range(3):
        long_chain(x)

    def noting(name):
        return driver.replace(name, lambda real, *rest: (calls.append(name), real(*rest)))

    with noting("vkCmdPipelineBarrier"), noting("vkCmdExecuteCommands"):
        long_chain(x)
    assert calls == ["vkCmdPipelineBarrier", "vkCmdExecuteCommands", "vkCmdPipelineBarrier"]


@pytest.mark.tiers
def test_replays_are_ordered_among_eager_calls(device):
    x, expected = ramp(), VALUES
    for _ in range(20):
        x[...] = long_chain(x + x) + x
        expected = long_chain_reference(2 * expected) + expected
    np.testing.assert_allclose(x.numpy(), expected, rtol=1e-5)


def test_a_long_recording_is_submitted_in_parts(direct, driver):
    direct._runtime._long_work = 2 * (2 * VALUES.nbytes)
    direct._runtime._queue._most_work = 0
    x = ramp()
    long_chain(x)
    direct._runtime._queue.batch_work = 1
    submissions = driver.watch("vkQueueSubmit")
    result = long_chain(x)
    assert len(submissions) == 3
    np.testing.assert_allclose(result.numpy(), long_chain_reference(VALUES), rtol=1e-5)


@pytest.mark.parametrize(("most_work", "most_queued"), [(1 << 60, 16), (0, 3)])
def test_a_loop_that_never_reads_does_not_queue_without_limit(
    direct, driver, most_work, most_queued
):
    direct._runtime._queue._most_work = most_work
    x = ramp()
    submitted, retired = driver.watch("vkQueueSubmit"), driver.watch("vkResetFences")
    queued = []
    for _ in range(512 * (most_queued + 4)):
        x + x
        queued.append(len(submitted) - len(retired))
    assert max(queued) == most_queued


def test_a_wait_outlasts_its_timeouts(direct, driver):
    answers = [TIMEOUT] * 3
    with driver.replace("vkWaitForFences", lambda real, *a: answers.pop() if answers else real(*a)):
        assert_same(ramp(), VALUES)
    assert not answers


@pytest.mark.parametrize(("seconds", "polls"), [(0, 0), (1e-12, 1), (3600, 4)])
def test_a_wait_polls_until_the_work_is_done_or_its_time_is_up(direct, driver, seconds, polls):
    direct._runtime._queue._poll_seconds = seconds
    x, answers = ramp(), [0, NOT_READY, NOT_READY, NOT_READY]
    with driver.replace("vkGetFenceStatus", lambda real, *arguments: answers.pop()):
        assert_same(x, VALUES)
    assert len(answers) == 4 - polls


def test_forgotten_pipelines_are_destroyed_but_not_while_in_use(private_devices, monkeypatch):
    monkeypatch.setattr(pipelines, "_CACHED_PIPELINES", 1)
    with vc.Device(runtime="direct") as device:
        x, owner = ramp(), device._runtime._owner
        results = []
        for function in (vc.add, vc.multiply, vc.subtract):
            results.append(function(x, x))
            device._plans.clear()
        owned = len(owner._destructors)
        for result, expected in zip(results, [2 * VALUES, VALUES**2, 0 * VALUES], strict=True):
            assert_same(result, expected)
        device.memory.release()
        assert len(owner._destructors) <= owned - 2
