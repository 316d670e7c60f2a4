"""What Vulkan does not tell about each family of GPUs: the one table of vendors' facts."""

from typing import NamedTuple


class Facts(NamedTuple):
    compute_units: int = 32
    """Assumed where the driver gives no count."""
    registers: int = 128
    """The 32-bit values that a thread can hold, with no spill and two waves on each SIMD."""
    has_matrix_units: bool = False
    """Otherwise the cooperative matrices that a driver offers are emulated, or too slow."""
    has_ordered_lanes: bool = True
    """Whether subgroups are runs of neighbouring threads, which Vulkan does not promise."""


FACTS = {
    "": Facts(has_ordered_lanes=False),
    "adreno": Facts(has_ordered_lanes=False),
    "amd-gcn": Facts(),
    "amd-rdna": Facts(registers=256),
    "amd-rdna3": Facts(registers=256, has_matrix_units=True),
    "apple": Facts(),
    "intel-gen9": Facts(),
    "intel-xe": Facts(),
    "intel-xe2": Facts(has_matrix_units=True),
    "mali": Facts(has_ordered_lanes=False),
    "nvidia": Facts(registers=256, has_matrix_units=True),
    "software": Facts(registers=256, has_matrix_units=True),
}
