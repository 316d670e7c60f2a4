"""What work costs on Kompute, that it is ordered, and which device it runs on."""

import itertools
import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import vkcompute as vc
from benchmarks import kompute_costs
from tests.support import assert_same
from vkcompute._runtime.api import vk
from vkcompute._runtime.kompute import copying, manager, opening, tensors

from .fakes import ROOT, interrupt_at, long_chain, long_chain_reference, ramp, run_python

pytestmark = pytest.mark.no_garbage

VALUES = np.arange(8, dtype=np.float32)
MADE = ("sequences", "algorithms", "allocations")


@pytest.fixture
def counts(kompute):
    with kompute_costs.counting() as counts:
        yield counts


def run(step, numbers, counts):
    """The counts for these steps alone."""
    vc.default_device().synchronize()
    counts.clear()
    for number in numbers:
        step(number)
    vc.default_device().synchronize()
    return counts.copy()


def test_an_upload_dependent_calls_and_a_download_are_one_submission(counts):
    x = ramp()
    result = long_chain(x * x + x).numpy()
    np.testing.assert_allclose(result, long_chain_reference(VALUES**2 + VALUES), rtol=1e-5)
    assert counts["submissions"] == 1


def test_a_stack_of_convolutions_is_one_submission_and_is_replayed(counts, rng):
    weight = vc.asarray(np.eye(8, dtype=np.float32)[:, :, None, None] * np.float32(2))
    image = rng.standard_normal((1, 8, 96, 96), np.float32)  # too large to have a mirror

    @vc.compile
    def stack(x):
        for _ in range(12):
            x = vc.nn.conv2d(x, weight)
        return x[..., :8] + 0.0

    def step(number):
        result = stack(vc.asarray(image + number))
        assert_same(result, (image + number)[..., :8] * 4096)

    run(step, range(3), counts)
    later = run(step, range(3, 5), counts)
    assert later["submissions"] == 2 and not any(later[name] for name in MADE)


@pytest.mark.parametrize(("work", "submissions"), [("small_calls", 11), ("chain", 32)])
def test_loops_of_eager_calls_are_batched_and_make_nothing_new(counts, work, submissions):
    step = getattr(kompute_costs, work)()
    assert run(step, range(352), counts)["algorithms"] <= 40 + 3  # each shader is tried first
    run(step, range(352), counts)
    later = run(step, range(352), counts)
    assert later["submissions"] <= submissions and not any(later[name] for name in MADE)


def test_a_long_loop_is_cut_at_the_same_calls_on_each_turn(counts):
    addends, state = [ramp() for _ in range(75)], [ramp()]

    def step(number):
        for addend in addends:
            state.append(state.pop() + addend)

    run(step, range(4), counts)
    assert run(step, range(8), counts)["algorithms"] <= 40
    assert_same(state[0], VALUES * (1 + 12 * 75))


def test_new_shapes_find_their_algorithms(counts):
    x = ramp(16384)

    def step(size):
        assert_same(x[:size] + 1, np.arange(1, size + 1, dtype=np.float32))

    run(step, [size + odd for size in 2 ** np.arange(6, 14) for odd in (4, 5, 6)], counts)
    later = run(step, range(101, 16384, 406), counts)
    assert (later["submissions"], later["algorithms"], later["allocations"]) == (41, 0, 0)


def test_changing_sizes_keep_few_objects(kompute, counts):
    made = run(kompute_costs.changing_sizes(), range(100), counts)
    assert made["submissions"] <= 22 and made["algorithms"] <= 160 and made["allocations"] <= 160
    assert set(kompute._runtime._queue.manager._sequences.values()) == {manager._SEEN_ONCE}


@pytest.mark.parametrize(("extra", "submissions"), [(0, 1), (1, 2)])
def test_a_value_that_costs_too_much_to_copy_ends_the_submission(counts, extra, submissions):
    size = tensors.LARGEST_SPARE // 4 + extra

    def step(number):
        first = vc.ones(size, vc.int32)[:1] + 1
        assert_same(first, np.array([2], np.int32))

    step(0)
    later = run(step, [1], counts)
    assert later["submissions"] == submissions
    assert (later["bytes copied"] < tensors.LARGEST_SPARE) == bool(extra)


def test_long_work_is_cut(kompute, counts):
    x = ramp()
    kompute._runtime._queue._long_work = 2 * (2 * VALUES.nbytes)
    assert run(lambda _: x + x, range(6), counts)["submissions"] == 3
    assert run(lambda _: long_chain(x), range(1), counts)["submissions"] == 3


def test_an_interrupted_batch_runs_once(kompute):
    x, total = ramp(), ramp()
    for point in itertools.count(1):
        for _ in range(5):  # several submissions
            total += x * 1.0
        try:
            with interrupt_at(point * 5):
                kompute.synchronize()
            break
        except KeyboardInterrupt:
            pass
        finally:
            assert_same(total, VALUES * (1 + 5 * point))
    assert point > 5


@pytest.mark.parametrize(("size", "spares"), [(8, 96), (8, 2), (8, 0), (70_000, 96)])
def test_random_hazards_are_ordered(kompute, monkeypatch, rng, size, spares):
    """A software driver keeps order anyway. It is the validation layer that judges the barriers."""
    monkeypatch.setattr(tensors, "_SPARES_OF_A_SIZE", spares)
    arrays = [rng.integers(100, size=size, dtype=np.int32) for _ in range(4)]
    held = [vc.asarray(array) for array in arrays]
    for action, (i, j, k) in zip(
        rng.integers(12, size=200), rng.integers(4, size=(200, 3)), strict=True
    ):
        for values, upload in ((arrays, np.array), (held, vc.asarray)):
            if action < 5:
                values[i] = values[j] + values[k]
            elif action < 7:
                values[i] += values[j]
            elif action < 9:
                values[i][: size // 2] = values[j][size // 2 :]
            elif action < 11:
                values[i] = upload(np.arange(size, dtype=np.int32) + np.int32(j))
        if action == 11:
            assert_same(held[i], arrays[i])
    for tensor, array in zip(held, arrays, strict=True):
        assert_same(tensor, array)


@pytest.mark.parametrize(
    ("target", "source", "copies"), [(2, 0, 0), (2, 1, 1), (0, 2, 1), (1, 2, 1)]
)
def test_each_kind_of_hazard_gets_one_copy(counts, target, source, copies):
    """None, read after write, write after read, and write after write, which the layer misses."""
    held = [ramp() for _ in range(3)]

    def step(number):
        held[1][...] = held[0]
        held[target][...] = held[source]

    made = run(step, [0], counts)
    assert (made["submissions"], made["bytes copied"]) == (1, copies * 256)


@pytest.mark.skipif(
    os.environ.get("VKCOMPUTE_TEST_CONFIGURATION") != "kompute"
    or "VK_LAYER_VALIDATE_SYNC" not in os.environ,
    reason="needs a validation layer that follows shaders' accesses",
)
def test_the_validation_layer_sees_a_missing_barrier():
    program = """
        import numpy as np, vkcompute as vc
        from vkcompute._runtime.kompute.ordering import Ordering
        x, y, z = (vc.asarray(np.ones(8, np.float32)) for _ in range(3))
        Ordering._publish = lambda self, tensors: None
        for second in ((z, y), (x, z)):
            x.device.synchronize()
            y[...] = x
            second[0][...] = second[1]
        x.device.synchronize()
    """
    output = run_python(program).stdout
    for hazard in ("READ-AFTER-WRITE", "WRITE-AFTER-READ"):
        assert f"SYNC-HAZARD-{hazard}" in output


def test_an_upload_that_waits_has_its_own_copy(kompute):
    arrays = [np.ones(size, np.float32) for size in (8, 70_000, tensors.LARGEST_SPARE // 4 + 1)]
    uploaded = [vc.asarray(array) for array in arrays]
    for tensor, array in zip(uploaded, arrays, strict=True):
        array[:] = 0
        assert_same(tensor, array + 1)


def test_a_large_transfer_takes_one_submission_for_each_piece(counts, rng):
    array = rng.integers(255, size=17 << 20, dtype=np.uint8)
    tensor = vc.asarray(array)
    assert_same(tensor, array)
    assert counts["submissions"] == 4
    assert_same(tensor[3:], array[3:])


def test_tensors_past_the_bound_on_mirrors_still_work(kompute, monkeypatch):
    monkeypatch.setattr(tensors, "_MIRRORED_BUFFERS", 0)
    x = ramp()
    assert_same(x * x + x, VALUES**2 + VALUES)
    assert kompute._runtime._buffers.isdisjoint(kompute._runtime._queue.manager.tensors.mirrored)


def test_it_keeps_no_sequence_of_a_forgotten_algorithm(kompute):
    x, opened = ramp(), kompute._runtime._queue.manager
    opened._algorithms.capacity = 3
    for result in [ramp() for _ in range(5)]:
        for _ in range(3):
            result[...] = x
            kompute.synchronize()
    runs = [step for steps in opened._sequences for step in steps if hasattr(step, "algorithm")]
    assert runs and all(step.algorithm in opened._algorithms for step in runs)


def refuse(*arguments):
    raise RuntimeError("the driver says no")


def test_a_refused_shader_fails_its_own_call_and_nothing_is_lost(kompute, monkeypatch):
    x = ramp()
    x += 1
    with monkeypatch.context() as patch:
        patch.setattr("kp.Manager.algorithm", refuse)
        for _ in range(2):
            with pytest.raises(vc.DeviceError, match="pipeline for map: the driver says no"):
                x *= x
    assert_same(x, VALUES + 1)
    assert_same(x * x, (VALUES + 1) ** 2)


def test_work_that_cannot_be_recorded_waits_until_it_can(kompute, monkeypatch):
    total = ramp()
    for _ in range(3):  # several submissions
        total += ramp() + 1
    with monkeypatch.context() as patch:
        patch.setattr("kp.Manager.algorithm", refuse)
        for _ in range(2):
            with pytest.raises(vc.DeviceError, match="the driver says no"):
                total.numpy()
    assert_same(total, 4 * VALUES + 3)


def test_work_that_cannot_be_submitted_is_never_skipped_in_silence(kompute, monkeypatch):
    x = ramp() + 1
    with monkeypatch.context() as patch:
        patch.setattr("kp.Sequence.eval", refuse)
        with pytest.raises(vc.DeviceError, match="the driver says no"):
            x.numpy()
    with pytest.raises(vc.DeviceError, match="the driver says no"):
        x.numpy()


def test_a_signal_handler_that_reads_after_a_submission_does_not_repeat_it(kompute, monkeypatch):
    """Such as one that saves a checkpoint. That is where a busy program handles most signals."""
    kp, x, saved = opening.import_kompute(), ramp(), []
    kompute.synchronize()
    real = kp.Sequence.eval

    def then_handle_a_signal(sequence):
        monkeypatch.setattr(kp.Sequence, "eval", real)
        real(sequence)
        saved.append(x.numpy())

    monkeypatch.setattr(kp.Sequence, "eval", then_handle_a_signal)
    x += 1
    assert_same(x, VALUES + 1)
    np.testing.assert_array_equal(saved, [VALUES + 1])


def test_a_profile_does_not_time_the_making_of_pipelines(kompute, counts, monkeypatch):
    x = ramp()
    clock = SimpleNamespace(perf_counter=lambda: counts["algorithms"])
    monkeypatch.setattr("vkcompute._runtime.interface.time", clock)
    with vc.profile() as profile:
        result = long_chain(x)
    assert counts["algorithms"] > 1 and {record.time for record in profile.records} == {0}
    np.testing.assert_allclose(result.numpy(), long_chain_reference(VALUES), rtol=1e-5)


def test_calls_with_no_work_do_not_pile_up(kompute):
    nothing = vc.empty(0)
    for _ in range(100):
        result = nothing + 1
    assert not kompute._runtime._queue._calls
    assert_same(result, np.empty(0, np.float32))


@pytest.mark.parametrize(("is_cached", "pieces"), [(True, []), (False, [16])])
def test_threads_share_the_reading_of_uncached_memory(monkeypatch, rng, is_cached, pieces):
    cached = copying._MAPPED | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
    flags = [
        vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
        cached if is_cached else copying._MAPPED,
        cached,
    ]
    types = [SimpleNamespace(propertyFlags=each) for each in flags]
    memory = SimpleNamespace(memoryTypes=types, memoryTypeCount=len(types))
    copier, shared = copying.Copier(SimpleNamespace(memory=memory)), []
    crew = SimpleNamespace(run=lambda jobs: shared.append(len([job() for job in jobs])))
    monkeypatch.setattr(copying, "Crew", lambda: crew)
    mirror, target = rng.integers(255, size=1 << 20, dtype=np.uint8), np.empty(1_000_001, np.uint8)
    copier.read(mirror, target)
    np.testing.assert_array_equal(target, mirror[: target.size])
    assert shared == pieces


@pytest.mark.host
@pytest.mark.parametrize("hidden", [0, 1])
def test_a_portability_driver_does_not_change_which_device_opens(tmp_path, hidden):
    manifests = [
        *Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"),
        *(ROOT / ".drivers/swiftshader").glob("*.json"),
    ]
    if len(manifests) != 2:
        pytest.skip("needs lavapipe and SwiftShader")
    manifest = json.loads(manifests[hidden].read_bytes())
    if (library := manifests[hidden].parent / manifest["ICD"]["library_path"]).exists():
        manifest["ICD"]["library_path"] = str(library)
    manifest["ICD"]["is_portability_driver"] = True
    manifest["file_format_version"] = "1.0.1"
    manifests[hidden] = tmp_path / "portability.json"
    manifests[hidden].write_text(json.dumps(manifest))
    program = """
        import vkcompute as vc
        for info in vc.devices():
            try:
                opened = vc.Device(info, runtime="kompute")._runtime._queue.manager._handle
                name = opened.get_device_properties()["device_name"]
                print(info.name.split()[0], name.split()[0])
            except vc.DeviceError as error:
                print(info.name.split()[0], "hidden" if "portability" in str(error) else error)
    """
    drivers = os.pathsep.join(map(str, manifests))
    result = run_python(program, VK_DRIVER_FILES=drivers, VK_ICD_FILENAMES=drivers)
    names = ["llvmpipe", "SwiftShader"]
    expected = {f"{name} {'hidden' if i == hidden else name}" for i, name in enumerate(names)}
    assert set(result.stdout.splitlines()) == expected, result.stderr


def test_another_device_than_was_asked_for_is_refused(private_devices, monkeypatch):
    opening.import_kompute()
    monkeypatch.setattr("kp.Manager.get_device_properties", lambda _: {"device_name": "Other"})
    with pytest.raises(vc.DeviceError, match="opened Other in place of"):
        vc.Device(runtime="kompute")


def test_a_result_over_the_binding_limit_is_refused_by_that_name(kompute):
    count = kompute.info.limits.binding_bytes // 4 + 5
    with pytest.raises((vc.DeviceError, vc.OutOfMemoryError), match=r"maxStorageBufferRange|Alloc"):
        vc.ones(count)
