"""What a device is and what it can do, as plain records."""

from dataclasses import dataclass, field, replace

# Each tier adds features to the one before. `float_controls` makes results more exact, not
# faster, so no tier takes it away, nor those that only say what kind of driver this is.
TIERS = {
    "portable": (),
    "subgroup": ("subgroups",),
    "narrow": (
        "narrow_storage",  # first, as `vkcompute devices` knows a tier by its first feature
        "half_subnormals",
        "native_half",
        "native_int8",
        "packed_dot",
        "push_descriptors",
        "subgroup_half",
        "subgroup_size_control",
        "tied_rounding",
    ),
    "matrix": ("cooperative_matrix", "matrix_conversions"),
}


@dataclass(frozen=True)
class Limits:
    """A device's limits. The defaults are the values that Vulkan guarantees."""

    binding_bytes: int = 1 << 27
    """`maxStorageBufferRange`"""
    allocation_bytes: int = 1 << 30
    """`maxMemoryAllocationSize`"""
    bindings: int = 4
    """`maxPerStageDescriptorStorageBuffers`"""
    push_constant_bytes: int = 128
    shared_memory_bytes: int = 16384
    threads: int = 128
    """In one workgroup."""
    group_shape: tuple[int, int, int] = (128, 128, 64)
    """`maxComputeWorkGroupSize`"""
    groups: tuple[int, int, int] = (65535, 65535, 65535)
    """`maxComputeWorkGroupCount`"""
    subgroup_size: int = 1
    """The width that the driver reports."""
    smallest_subgroup: int = 1
    """The narrowest width that the driver may pick for any other kernel."""
    matrix_shapes: tuple[tuple[int, int, int], ...] = ()
    """(M, N, K) of the float16 cooperative matrices that accumulate in float32."""
    int8_matrix_shapes: tuple[tuple[int, int, int], ...] = ()
    """The same for int8 ones that accumulate in int32."""


@dataclass(frozen=True)
class DeviceInfo:
    """One Vulkan device, as `vkcompute.devices()` lists it."""

    index: int
    name: str
    kind: str
    """`"discrete"`, `"integrated"`, `"virtual"` or `"software"`."""
    driver: str = ""
    memory_bytes: int = 1 << 30
    compute_units: int = 0
    """0 where the driver does not say."""
    limits: Limits = field(default_factory=Limits)
    features: frozenset[str] = frozenset()
    architecture: str = ""
    """The family of GPUs that kernels are chosen for, such as `"amd-rdna3"`. Empty if unknown."""


def up_to_tier(info: DeviceInfo, tier: str) -> DeviceInfo:
    """The device without the features of the tiers above `tier`."""
    if tier not in TIERS:
        raise ValueError(f"unknown shader tier {tier!r}: choose from {', '.join(TIERS)}")
    higher = list(TIERS.values())[list(TIERS).index(tier) + 1 :]
    return replace(info, features=info.features.difference(*higher))
