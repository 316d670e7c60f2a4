"""What Vulkan does not tell about each family of GPUs: the one table of vendors' facts.

Only NVIDIA's come from timings. The others' sizes and rates are rough estimates. The rest is what
Mesa's compilers make of our kernels: see `python -m benchmarks.other_gpus`.
"""

from typing import NamedTuple

from .info import DeviceInfo

# A dispatch may be an eighth of a second's work at the peak rate. At a quarter of that rate, it
# still takes only a quarter of the two seconds after which Windows resets the GPU.
_FLOPS_FOR_EACH_GFLOPS = 10**9 // 8
_FLOPS_FOR_EACH_UNIT = 1 << 34  # none that a driver counts peaks under 130 GFLOP/s


class Size(NamedTuple):
    """What is assumed of a GPU whose driver does not count its compute units."""

    usual_units: int
    slowest_gflops: int
    """The peak in float32 of the slowest such GPU."""


class Facts(NamedTuple):
    """The defaults are for a GPU that we know nothing about."""

    integrated: Size = Size(16, 20)
    discrete: Size = Size(32, 350)
    registers: int = 64
    """The 32-bit values that a thread can hold, with no spill and two waves on each SIMD."""
    group_registers: int = 1 << 15
    """What the threads of the largest group can hold together, rounded down to a power of two."""
    shared_bytes_per_thread: int | None = None
    """If a group that takes more leaves a SIMD too few waves to hide its waits."""
    has_matrix_units: bool = False
    """Otherwise the cooperative matrices that a driver offers are emulated, or too slow."""
    matrix_subgroup: int | None = None
    """The width of those units, if it is less than the subgroup size that the driver reports."""
    has_ordered_lanes: bool = True
    """Whether subgroups are runs of neighbouring threads, which Vulkan does not promise."""
    spills_when_unrolled: bool = False
    """Its compiler holds each sum twice in an unrolled loop, and starts all of the loads early."""
    drops_padding: bool = False
    """Its compiler shortens a shared array's rows to what is used, so they meet in one bank."""

    @property
    def has_few_registers(self) -> bool:
        """Too few for the largest form of some kernels."""
        return self.registers < 256


_RDNA = Facts(
    integrated=Size(12, 500),
    discrete=Size(32, 2000),
    registers=256,
    group_registers=1 << 16,
    shared_bytes_per_thread=256,
    drops_padding=True,
)

FACTS = {
    "": Facts(has_ordered_lanes=False),
    "adreno": Facts(integrated=Size(6, 100), registers=128, has_ordered_lanes=False),
    "amd-gcn": Facts(
        integrated=Size(8, 150),
        registers=128,
        group_registers=1 << 16,
        shared_bytes_per_thread=128,
        drops_padding=True,
    ),
    "amd-rdna": _RDNA,
    "amd-rdna3": _RDNA._replace(has_matrix_units=True),
    "apple": Facts(integrated=Size(16, 2000), registers=128),
    "intel-gen9": Facts(integrated=Size(3, 120), registers=128, spills_when_unrolled=True),
    "intel-xe": Facts(
        integrated=Size(6, 330),
        discrete=Size(32, 2000),
        registers=128,
        group_registers=1 << 16,
        spills_when_unrolled=True,
    ),
    "intel-xe2": Facts(
        integrated=Size(8, 1000),
        discrete=Size(20, 8000),
        registers=128,
        group_registers=1 << 17,
        has_matrix_units=True,
        matrix_subgroup=16,
        spills_when_unrolled=True,
    ),
    "mali": Facts(integrated=Size(10, 40), has_ordered_lanes=False),
    "nvidia": Facts(
        integrated=Size(8, 230), registers=256, group_registers=1 << 16, has_matrix_units=True
    ),
    "software": Facts(
        integrated=Size(32, 4000),  # as if it were fast, since it has no watchdog
        registers=256,
        group_registers=1 << 16,
        has_matrix_units=True,
    ),
}


def _size(info: DeviceInfo) -> Size:
    facts = FACTS[info.architecture]
    return facts.discrete if info.kind == "discrete" else facts.integrated


def compute_units(info: DeviceInfo) -> int:
    return info.compute_units or _size(info).usual_units


def most_flops(info: DeviceInfo) -> int:
    """The float32 operations in one dispatch that keep it well clear of a desktop's watchdog."""
    counted = info.compute_units * _FLOPS_FOR_EACH_UNIT
    return counted or _size(info).slowest_gflops * _FLOPS_FOR_EACH_GFLOPS


def matrix_subgroup(info: DeviceInfo) -> int:
    """The subgroup size that kernels for matrix units ask for."""
    reported = info.limits.subgroup_size
    return min(FACTS[info.architecture].matrix_subgroup or reported, reported)
