import itertools
import json

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._runtime.direct import timestamps

from .fakes import long_chain, long_chain_reference, ramp

VALUES = np.arange(8, dtype=np.float32)


def assert_one_after_another(records):
    assert records[0].start == 0 and all(record.time >= 0 for record in records)
    assert all(a.start + a.time <= b.start + 1e-9 for a, b in itertools.pairwise(records))


@pytest.mark.tiers
def test_each_dispatch_in_the_block_has_a_record(device):
    x, square = ramp(), vc.asarray(np.ones((64, 64), np.float32))
    long_chain(x)
    with vc.profile() as profile:
        result = long_chain(x + x)
        vc.matmul(square, square)
    x * x
    added, *chain, product = profile.records
    assert (added.kernel, added.label, added.bytes) == ("map", "add", 2 * VALUES.nbytes)
    assert [record.kernel for record in chain] == ["softmax"] * 5
    assert product.flops == 2 * 64**3 and product.time > 0
    assert product.flop_rate == product.flops / product.time
    assert product.bandwidth == product.bytes / product.time
    assert profile.clock == ("host" if device.runtime == "kompute" else "device")
    assert_one_after_another(profile.records)
    np.testing.assert_allclose(result.numpy(), long_chain_reference(2 * VALUES), rtol=1e-5)


def test_the_table_and_the_trace(device, tmp_path):
    x = ramp()
    with vc.profile(device) as profile:
        for _ in range(3):
            x + x
    header, row, summary = str(profile).splitlines()
    assert "GB/s" in header and row.split()[:3] == ["map", "add", "3"] and "3 dispatches" in summary
    profile.save(tmp_path / "une trace é.json")
    events = json.loads((tmp_path / "une trace é.json").read_text())["traceEvents"]
    slices = [(event["name"], event["dur"]) for event in events if event["ph"] == "X"]
    assert slices == [("map", record.time * 1e6) for record in profile.records]


def test_an_empty_block_an_error_and_nesting(device):
    with vc.profile() as empty:
        pass
    assert (empty.records, empty.time) == ([], 0) and "0 dispatches" in str(empty)
    x = ramp()
    with pytest.raises(RuntimeError, match="already"), vc.profile() as outer:
        x + x
        with vc.profile():
            pass
    assert len(outer.records) == 1
    assert_same(x + x, 2 * VALUES)


def test_ticks_are_masked_scaled_and_may_wrap(direct, driver, monkeypatch):
    monkeypatch.setattr(timestamps, "_QUERIES", 4)
    direct._runtime._counter = (36, 2.5)
    clock = itertools.count((1 << 36) - 2500, 1000)

    def results(real, device, pool, first, count, size, ticks, *rest):
        ticks[0:count] = [next(clock) % (1 << 36) for _ in range(count)]
        return 0

    x = ramp()
    with driver.replace("vkGetQueryPoolResults", results), vc.profile() as profile:
        for _ in range(5):
            x + x
    assert [record.time for record in profile.records] == pytest.approx([2.5e-6] * 5)
    assert profile.records[-1].start == pytest.approx(20e-6)


def test_a_queue_without_timestamps_is_timed_on_the_host(direct, driver):
    direct._runtime.clock = "host"
    written, x = driver.watch("vkCmdWriteTimestamp"), ramp()
    with vc.profile() as profile:
        long_chain(x)
    assert profile.clock == "host" and len(profile.records) == 5 and not written
    assert_one_after_another(profile.records)
