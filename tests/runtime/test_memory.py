import gc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, recorded_dispatches
from vkcompute._runtime.direct import memory
from vkcompute._runtime.discovery import PhysicalDevice, physical_devices
from vkcompute._runtime.info import Limits
from vkcompute._runtime.interface import ALIGNMENT, size_class

from .fakes import OUT_OF_DEVICE_MEMORY, long_chain, long_chain_reference, ramp

MIB = 1 << 20


def test_size_classes_waste_little_and_are_few():
    sizes = [0, 1, 255, 256, 257, *np.geomspace(300, 2**40, 3000).astype(int).tolist()]
    for size in sizes:
        rounded = size_class(size, Limits())
        assert rounded % ALIGNMENT == 0 and rounded == size_class(rounded, Limits())
        assert size <= rounded <= max(size * 17 / 16, size + ALIGNMENT)
    assert len({size_class(size, Limits()) for size in sizes}) < 500


@pytest.mark.parametrize("name", ["binding_bytes", "allocation_bytes"])
def test_rounding_does_not_carry_a_tensor_past_a_limit(fresh, name):
    size, info = MIB - 2 * ALIGNMENT, fresh._runtime.info
    fresh._runtime.info = replace(info, limits=replace(info.limits, **{name: MIB - 1}))
    values = np.arange(size // 4, dtype=np.float32)
    x = vc.asarray(values)
    assert_same(x + x, 2 * values)


def test_a_freed_buffer_is_reused_and_counted(fresh):
    x = vc.empty(MIB, vc.uint8)
    buffer, view = x._storage.buffer, x[1:]
    del x
    assert fresh.memory.used == MIB
    del view
    assert fresh.memory.used == 0 and fresh.memory.reserved >= MIB
    assert vc.empty(MIB - 100, vc.uint8)._storage.buffer is buffer
    fresh.memory.release()
    assert fresh.memory.reserved == 0


def test_the_pool_does_not_grow_with_the_number_of_sizes(fresh):
    for size in range(4, 40):
        vc.empty(size * MIB, vc.uint8)
        assert fresh.memory.reserved <= 4 * size * MIB + 128 * MIB
    assert fresh.memory.used == 0


def test_an_impossible_allocation_is_refused(device):
    x = ramp()
    with pytest.raises(vc.OutOfMemoryError, match="4,398,046,511,104 bytes"):
        vc.empty(2**40)
    with pytest.raises(vc.OutOfMemoryError, match="4,398,046,511,104 bytes"):
        vc.broadcast_to(x[0], (2**20, 2**20)) + 1
    assert_same(x + x, 2 * np.arange(8, dtype=np.float32))


def test_a_full_heap_releases_the_pool_and_then_refuses(fresh):
    fresh._runtime.info = replace(fresh._runtime.info, memory_bytes=10 * MIB)
    x = ramp()
    vc.empty(6 * MIB, vc.uint8)
    kept = vc.empty(7 * MIB, vc.uint8)
    with pytest.raises(vc.OutOfMemoryError, match="are free"):
        vc.empty(6 * MIB, vc.uint8)
    del kept
    assert vc.empty(6 * MIB, vc.uint8).size == 6 * MIB
    assert_same(x, np.arange(8, dtype=np.float32))


def test_a_refusing_driver_is_asked_again_after_the_pool_is_released(direct, driver):
    x = ramp()
    vc.empty(72 * MIB, vc.uint8)
    reserved = direct.memory.reserved

    def allocate(real, *arguments):
        return real(*arguments) if direct.memory.reserved < reserved else OUT_OF_DEVICE_MEMORY

    with driver.replace("vkAllocateMemory", allocate):
        kept = vc.empty(80 * MIB, vc.uint8)
    with (
        driver.returning("vkAllocateMemory", OUT_OF_DEVICE_MEMORY),
        pytest.raises(vc.OutOfMemoryError, match="VK_ERROR_OUT_OF_DEVICE_MEMORY"),
    ):
        vc.empty(80 * MIB, vc.uint8)
    assert direct.memory.used == kept.size + ALIGNMENT
    assert_same(x, np.arange(8, dtype=np.float32))


def test_a_small_buffer_fits_where_a_whole_block_does_not(direct, driver):
    def allocate(real, device, request, *rest):
        too_large = request.allocationSize > MIB
        return OUT_OF_DEVICE_MEMORY if too_large else real(device, request, *rest)

    with driver.replace("vkAllocateMemory", allocate):
        assert_same(ramp(), np.arange(8, dtype=np.float32))


def test_kompute_asks_for_the_budget_first(kompute, monkeypatch):
    monkeypatch.setattr(
        kompute._runtime._queue.manager.tensors._physical, "available_bytes", lambda: MIB
    )
    with pytest.raises(vc.OutOfMemoryError, match="1,048,576 are free"):
        vc.empty(2 * MIB, vc.uint8)
    assert_same(ramp(), np.arange(8, dtype=np.float32))


def test_kompute_stays_under_the_number_of_allocations(kompute, monkeypatch):
    limits = SimpleNamespace(maxMemoryAllocationCount=20)
    monkeypatch.setattr(
        kompute._runtime._queue.manager.tensors._physical,
        "properties",
        SimpleNamespace(limits=limits),
    )
    large, held = ramp(70_000), []  # it is read through staging tensors
    with pytest.raises(vc.OutOfMemoryError, match="maxMemoryAllocationCount"):
        held.extend(vc.empty(1) for _ in range(20))
    for size in (8, 10_000, 70_000):
        assert_same(large[:size], np.arange(size, dtype=np.float32))


def test_small_buffers_share_an_allocation_and_never_overlap(direct, driver, rng):
    allocations = driver.watch("vkAllocateMemory")
    live = []
    for turn in range(600):
        live.append(vc.empty(int(rng.integers(1, 20000)), vc.uint8))
        if turn % 3 == 0:
            live.pop(rng.integers(len(live)))
        if turn % 50 == 49:
            direct.memory.release()
    assert len(allocations) == 1
    spans = sorted((t._storage.buffer.offset, t._storage.buffer.size) for t in live)
    starts, sizes = np.array(spans).T
    assert (starts % ALIGNMENT == 0).all() and (starts[1:] >= (starts + sizes)[:-1]).all()
    live.clear()
    direct.memory.release()
    assert direct.memory.reserved == 0


LOCAL, VISIBLE, COHERENT, CACHED = 1, 2, 4, 8


def described_memory(heaps, types):
    return SimpleNamespace(
        memoryHeaps=[SimpleNamespace(size=size, flags=flags) for size, flags in heaps],
        memoryHeapCount=len(heaps),
        memoryTypes=[SimpleNamespace(propertyFlags=flags, heapIndex=heap) for flags, heap in types],
        memoryTypeCount=len(types),
    )


@pytest.mark.host
def test_memory_types_on_a_described_gpu():
    offered = [(0, 1), (LOCAL, 2), (LOCAL, 0), (VISIBLE | CACHED, 1), (VISIBLE | COHERENT, 1)]
    offered.append((VISIBLE | COHERENT | CACHED, 1))
    gpu = SimpleNamespace(memory=described_memory([], offered))
    assert memory.choose_memory_type(gpu, 0b111111, heap=0) == 2
    assert memory.choose_memory_type(gpu, 0b111011, heap=0) == 1
    assert memory.choose_memory_type(gpu, 0b111110, heap=1) == 3
    assert memory.choose_memory_type(gpu, 0b111111, heap=None) == 5
    assert memory.choose_memory_type(gpu, 0b011111, heap=None) == 4


def described_gpu(monkeypatch, kind, own_bytes):
    """The default device, with the heaps that AMD's driver for Windows lists."""
    physical = physical_devices()[vc.default_device().info]
    heaps = [(own_bytes, LOCAL), (8192 * MIB, 0), (256 * MIB, LOCAL)]
    types = [(LOCAL, 0), (VISIBLE | COHERENT, 1), (LOCAL | VISIBLE | COHERENT, 2)]
    monkeypatch.setattr(physical, "memory", described_memory(heaps, types))
    monkeypatch.setattr(PhysicalDevice, "_kind", kind)
    return physical


@pytest.mark.parametrize(
    ("kind", "own_mib", "usable_mib"),
    [("integrated", 512, 8704), ("integrated", 16384, 16384), ("discrete", 2048, 2048)],
)
def test_only_a_carve_out_is_added_to(monkeypatch, kind, own_mib, usable_mib):
    info = described_gpu(monkeypatch, kind, own_mib * MIB).describe()
    assert info.memory_bytes == usable_mib * MIB
    assert ("host_heap" in info.features) == (usable_mib > own_mib)


@pytest.mark.no_garbage
@pytest.mark.parametrize(("carve_out_fails", "heaps"), [(False, [0, 0, 1, 1]), (True, [1] * 4)])
def test_tensors_go_on_past_a_carve_out(direct, driver, monkeypatch, carve_out_fails, heaps):
    used, real_type = [], None

    def allow_all_types(real, device, buffer, needs):
        nonlocal real_type
        real(device, buffer, needs)
        allowed, needs.memoryTypeBits = needs.memoryTypeBits, 0b111
        real_type = (allowed & -allowed).bit_length() - 1

    def allocate(real, device, request, *rest):
        heap = physical.memory.memoryTypes[request.memoryTypeIndex].heapIndex
        if heap == 0 and carve_out_fails:
            return OUT_OF_DEVICE_MEMORY
        used.append(heap)
        request.memoryTypeIndex = real_type
        return real(device, request, *rest)

    with (
        monkeypatch.context() as patch,
        driver.replace("vkAllocateMemory", allocate),
        driver.replace("vkGetBufferMemoryRequirements", allow_all_types),
    ):
        physical = described_gpu(patch, "integrated", 256 * MIB)
        tensors = [vc.empty(60 * MIB, vc.uint8) for _ in heaps]
    assert used == heaps
    for number, tensor in enumerate(tensors):
        tensor[-4:] = number
    assert [int(tensor[-1]) for tensor in tensors] == [0, 1, 2, 3]


def test_a_device_without_memory_is_not_listed(monkeypatch):
    physical = physical_devices()[vc.default_device().info]
    monkeypatch.setattr(physical, "memory", described_memory([], []))
    assert not physical.is_usable


def test_recordings_are_not_replayed_on_released_memory(fresh):
    for turn in range(3):
        values = np.arange(8, dtype=np.float32) * turn
        x = vc.asarray(values)
        for _ in range(3):
            result = long_chain(x).numpy()
            np.testing.assert_allclose(result, long_chain_reference(values), rtol=1e-5)
        del x
        fresh.memory.release()


def test_the_collector_may_drop_tensors_in_the_middle_of_a_call(device):
    thresholds, total = gc.get_threshold(), ramp()
    gc.set_threshold(1, 1, 10**9)
    try:
        for turn in range(100):
            cycle = [vc.asarray(np.full(8, turn, np.float32))]
            cycle.append(cycle)
            total = total + cycle[0]
    finally:
        gc.set_threshold(*thresholds)
    assert_same(total, np.arange(8, dtype=np.float32) + sum(range(100)))


@pytest.mark.parametrize("size", [0, 1, 4093, 4096, 65537, 2 * MIB + 3, 41 * MIB + 5])
def test_transfers_of_any_size(device, rng, size):
    data = np.frombuffer(rng.bytes(size), np.uint8)
    assert np.array_equal(vc.asarray(data)[3:].numpy(), data[3:])


def test_many_transfers_go_round_the_staging_ring(device, rng):
    arrays = [np.full(int(rng.integers(1, 3 * MIB)), i, np.uint8) for i in range(48)]
    copies = vc._array.download.download([vc.asarray(array) for array in arrays])
    assert all(map(np.array_equal, copies, arrays))


@pytest.mark.host
def test_a_tensor_over_the_binding_limit_is_processed_in_parts(direct):
    limit = direct.info.limits.binding_bytes
    if limit > 256 * MIB:
        limit = 128 * MIB
        info = direct._runtime.info
        direct._runtime.info = replace(info, limits=replace(info.limits, binding_bytes=limit))
    values = np.arange(limit // 4 + 4099, dtype=np.int32)
    x = vc.asarray(values)
    with recorded_dispatches() as dispatches:
        doubled = x + x
    assert len(dispatches) > 1
    assert np.array_equal(doubled.numpy(), 2 * values)
    with pytest.raises(vc.DeviceError, match="maxStorageBufferRange"):
        vc.take(x, vc.asarray([0, values.size - 1]), axis=0)


def test_kompute_refuses_a_tensor_over_the_binding_limit(kompute):
    info = kompute._runtime.info
    kompute._runtime.info = replace(info, limits=replace(info.limits, binding_bytes=MIB))
    assert vc.empty(MIB, vc.uint8).size == MIB
    with pytest.raises(vc.DeviceError, match=r"maxStorageBufferRange.*direct"):
        vc.empty(MIB + 1, vc.uint8)
