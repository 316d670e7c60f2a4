"""What Vulkan does not tell about each family of GPUs: the one table of vendors' facts."""

from typing import NamedTuple


class Facts(NamedTuple):
    """The defaults are for a GPU that we know nothing about."""

    compute_units: int = 32
    """Assumed where the driver gives no count."""
    registers: int = 128
    """The 32-bit values that a thread can hold, with no spill and two waves on each SIMD."""
    has_matrix_units: bool = False
    """Otherwise the cooperative matrices that a driver offers are emulated, or too slow."""


FACTS = {
    "": Facts(),
    "adreno": Facts(),
    "amd-gcn": Facts(),
    "amd-rdna": Facts(registers=256),
    "amd-rdna3": Facts(registers=256, has_matrix_units=True),
    "apple": Facts(),
    "intel-gen9": Facts(),
    "intel-xe": Facts(),
    "intel-xe2": Facts(has_matrix_units=True),
    "mali": Facts(),
    "nvidia": Facts(registers=256, has_matrix_units=True),
    "software": Facts(registers=256, has_matrix_units=True),
}
