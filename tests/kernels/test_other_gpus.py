"""The cases of `benchmarks.other_gpus`, planned for the recorded devices. Nothing is compiled."""

import functools
from dataclasses import replace

import pytest

from benchmarks.other_gpus import records
from benchmarks.other_gpus.__main__ import shortcomings
from benchmarks.other_gpus.cases import CASES
from benchmarks.other_gpus.chips import AMD, CHIPS, INTEL
from benchmarks.other_gpus.planning import dispatches_of
from tests.recorded_devices import RECORDED
from vkcompute._spirv import catalog
from vkcompute._spirv.foreign import ForeignModule

pytestmark = pytest.mark.host


@functools.cache
def planned(chip):
    return {name: dispatches_of(case, RECORDED[chip]) for name, case in CASES.items()}


@functools.cache
def shared_bytes(variant, constants):
    """Hooks add no shared memory, so there is no need to link them."""
    values = {number: constants[number] for number in variant.constants.values()}
    return ForeignModule((catalog.COMPILED / variant.file).read_bytes(), values).shared_bytes


@pytest.mark.parametrize("chip", CHIPS)
def test_every_case_fits_the_device(chip):
    info, limits = RECORDED[chip], RECORDED[chip].limits
    for name, dispatches in planned(chip).items():
        assert dispatches, name
        for shader, bindings, push_constants, groups, *_ in dispatches:
            assert len(bindings) <= limits.bindings, name
            assert len(push_constants) <= limits.push_constant_bytes, name
            assert all(map(int.__le__, groups, limits.groups)), name
            assert info.features.issuperset(shader.variant.features), name
            threads = shader.constants[0]
            assert threads <= limits.threads, name
            if shader.subgroup_size:
                assert limits.smallest_subgroup <= shader.subgroup_size <= limits.subgroup_size
                assert threads % shader.subgroup_size == 0, name


@pytest.mark.slow
@pytest.mark.parametrize("chip", CHIPS)
def test_every_case_fits_in_shared_memory(chip):
    for name, dispatches in planned(chip).items():
        for shader, *_ in dispatches:
            needed = shared_bytes(shader.variant, shader.constants)
            assert needed <= RECORDED[chip].limits.shared_memory_bytes, name


def test_the_cases_reach_every_kernel():
    kernels = {v.shader for v in catalog.variants() if not v.shader.startswith("library")}
    plans = [plan for chip in ("rdna2", "rdna3") for plan in planned(chip).values()]
    assert {dispatch.shader.name for plan in plans for dispatch in plan} == kernels


def test_every_chip_has_an_architecture():
    assert [chip for chip in CHIPS if not RECORDED[chip].architecture] == []


def test_a_statistic_that_is_not_reported_is_an_error():
    with pytest.raises(LookupError, match=r"reports no \['Spills'\]"):
        INTEL.figures(dict.fromkeys(INTEL.statistics[2:], 0) | {"Spill Count": 7})


@pytest.mark.parametrize(
    ("spills", "waves", "expected"),
    [
        (0, 2, []),
        (3, 2, ["sum: reduce spills 3"]),
        (0, 1, ["sum: reduce has 1 wave for each SIMD"]),
    ],
)
def test_spills_and_lone_waves_are_found(spills, waves, expected):
    statistics = dict.fromkeys(AMD.statistics, 0)
    statistics |= {"Spilled VGPRs": spills, "Subgroups per SIMD": waves}
    assert list(shortcomings(AMD, [("sum", "reduce", 0.1, statistics)])) == expected


def test_a_record_is_stale_only_if_choices_could_differ():
    info = RECORDED["polaris"]
    assert not list(records.differences(info, replace(info, driver="newer", memory_bytes=1)))
    narrower = replace(info, limits=replace(info.limits, smallest_subgroup=32))
    assert list(records.differences(info, narrower)) == [
        "smallest_subgroup is 32, and was recorded as 64"
    ]
