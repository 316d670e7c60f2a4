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
    group_registers: int = 1 << 15
    """What the threads of the largest group can hold together, rounded down to a power of two."""

    @property
    def has_few_registers(self) -> bool:
        """Too few for the largest form of some kernels."""
        return self.registers < 256


FACTS = {
    "": Facts(has_ordered_lanes=False),
    "adreno": Facts(has_ordered_lanes=False),
    "amd-gcn": Facts(group_registers=1 << 16),
    "amd-rdna": Facts(registers=256, group_registers=1 << 17),
    "amd-rdna3": Facts(registers=256, has_matrix_units=True, group_registers=1 << 17),
    "apple": Facts(),
    "intel-gen9": Facts(),
    "intel-xe": Facts(group_registers=1 << 16),
    "intel-xe2": Facts(has_matrix_units=True, group_registers=1 << 17),
    "mali": Facts(has_ordered_lanes=False),
    "nvidia": Facts(registers=256, has_matrix_units=True, group_registers=1 << 16),
    "software": Facts(registers=256, has_matrix_units=True, group_registers=1 << 16),
}
