"""The process that has a chip's driver: it describes the device, and compiles cases for it."""

import pickle
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from vkcompute._runtime import discovery
from vkcompute._runtime.api import Functions, ffi, listed, vk
from vkcompute._runtime.direct.runtime import DirectRuntime
from vkcompute._runtime.features import REQUIREMENTS, Requirement
from vkcompute._runtime.info import DeviceInfo, up_to_tier
from vkcompute._runtime.interface import Dispatch

from .cases import CASES
from .chips import Chip, run_module
from .planning import dispatches_of

_STATISTICS = Requirement(
    ("VK_KHR_pipeline_executable_properties",),
    (("PipelineExecutablePropertiesFeaturesKHR", "pipelineExecutableInfo"),),
)


class Compiled(NamedTuple):
    case: str
    shader: str
    seconds: float
    """Of CPU time."""
    statistics: dict[str, int]


def compile_for(chip: Chip, cases: Sequence[str], tier: str) -> tuple[DeviceInfo, list[Compiled]]:
    """The device as discovery finds it, and each distinct pipeline of each case."""
    info, rows = pickle.loads(run_module(chip, __name__, pickle.dumps((cases, tier))))
    return info, [Compiled(*row) for row in rows]


class _Compiler:
    """The direct runtime, with the driver's statistics turned on."""

    def __init__(self, physical: discovery.PhysicalDevice, info: DeviceInfo) -> None:
        REQUIREMENTS["statistics"] = _STATISTICS
        features = info.features | {"statistics"}
        self._runtime = DirectRuntime(physical, replace(info, features=features))
        self._runtime._api.create_pipeline = self._create_pipeline
        self._results: dict[Any, tuple[float, dict[str, int]]] = {}
        self._unclaimed: list[tuple[float, dict[str, int]]] = []

    def compile(self, dispatch: Dispatch) -> tuple[float, dict[str, int]]:
        if dispatch.shader not in self._results:
            self._runtime.prepare([dispatch])
            self._results[dispatch.shader] = self._unclaimed.pop()
        return self._results[dispatch.shader]

    def _create_pipeline(self, create_info: Any, cache: Any) -> Any:
        api, start = self._runtime._api, time.process_time()
        create_info.flags |= vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR
        pipeline = Functions.create_pipeline(api, create_info, cache)
        self._unclaimed.append((time.process_time() - start, _statistics(api, pipeline)))
        return pipeline


def _statistics(api: Functions, pipeline: Any) -> dict[str, int]:
    executable = vk.VkPipelineExecutableInfoKHR(pipeline=pipeline, executableIndex=0)
    entries = listed(
        api.vkGetPipelineExecutableStatisticsKHR,
        api.handle,
        ffi.addressof(executable),
        item="VkPipelineExecutableStatisticKHR",
        structure_type=vk.VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR,
    )
    members = ("b32", "i64", "u64", "f64")  # in the order of their formats
    return {ffi.string(x.name).decode(): getattr(x.value, members[x.format]) for x in entries}


def main() -> None:
    cases, tier = pickle.load(sys.stdin.buffer)
    ((info, physical),) = discovery.physical_devices().items()
    allowed = up_to_tier(info, tier)
    compiler, rows = _Compiler(physical, allowed), []
    for case in cases:
        distinct = {d.shader: d for d in dispatches_of(CASES[case], allowed)}
        rows += [(case, shader.name, *compiler.compile(d)) for shader, d in distinct.items()]
    pickle.dump((info, rows), sys.stdout.buffer)


if __name__ == "__main__":
    main()
