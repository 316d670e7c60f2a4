"""Our features: what each needs of Vulkan, and which of them a driver offers."""

from collections.abc import Callable, Set
from typing import Any, NamedTuple

from .api import vk
from .info import Limits
from .vendors import FACTS

Query = Callable[[str, str], Any]
"""Fills a `VkPhysicalDevice...` structure, given the names of its chain's root and of itself."""

SIZE_CONTROL = "VK_EXT_subgroup_size_control"
_FLOAT_CONTROLS = "VK_KHR_shader_float_controls"
_TIED = vk.VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE
_SUBGROUP_OPERATIONS = (
    vk.VK_SUBGROUP_FEATURE_BASIC_BIT
    | vk.VK_SUBGROUP_FEATURE_VOTE_BIT
    | vk.VK_SUBGROUP_FEATURE_ARITHMETIC_BIT
    | vk.VK_SUBGROUP_FEATURE_BALLOT_BIT
    | vk.VK_SUBGROUP_FEATURE_SHUFFLE_BIT
    | vk.VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT
)
# Without size control, a pipeline cannot ask for the full subgroups that matrices need.
_MATRICES_NEED = {"subgroups", "subgroup_size_control", "narrow_storage", "native_half"}


class Requirement(NamedTuple):
    """What must be present, and then enabled, for one of our features."""

    extensions: tuple[str, ...]
    flags: tuple[tuple[str, str], ...] = ()
    """Each is a member of a `VkPhysicalDevice...` feature structure."""


REQUIREMENTS = {
    "subgroups": Requirement(()),
    "float_controls": Requirement((_FLOAT_CONTROLS,)),
    "push_descriptors": Requirement(("VK_KHR_push_descriptor",)),
    "portability_subset": Requirement(("VK_KHR_portability_subset",)),
    "narrow_storage": Requirement(
        ("VK_KHR_8bit_storage",),
        (
            ("8BitStorageFeatures", "storageBuffer8BitAccess"),
            ("16BitStorageFeatures", "storageBuffer16BitAccess"),
        ),
    ),
    "native_half": Requirement(
        ("VK_KHR_shader_float16_int8", _FLOAT_CONTROLS),
        (("ShaderFloat16Int8Features", "shaderFloat16"),),
    ),
    "native_int8": Requirement(
        ("VK_KHR_shader_float16_int8",), (("ShaderFloat16Int8Features", "shaderInt8"),)
    ),
    "packed_dot": Requirement(
        ("VK_KHR_shader_integer_dot_product",),
        (("ShaderIntegerDotProductFeatures", "shaderIntegerDotProduct"),),
    ),
    "subgroup_half": Requirement(
        ("VK_KHR_shader_subgroup_extended_types",),
        (("ShaderSubgroupExtendedTypesFeatures", "shaderSubgroupExtendedTypes"),),
    ),
    "subgroup_size_control": Requirement(
        (SIZE_CONTROL,),
        (
            ("SubgroupSizeControlFeatures", "subgroupSizeControl"),
            ("SubgroupSizeControlFeatures", "computeFullSubgroups"),
        ),
    ),
    "cooperative_matrix": Requirement(
        ("VK_KHR_cooperative_matrix", "VK_KHR_vulkan_memory_model"),
        (
            ("CooperativeMatrixFeaturesKHR", "cooperativeMatrix"),
            ("VulkanMemoryModelFeatures", "vulkanMemoryModel"),
            ("VulkanMemoryModelFeatures", "vulkanMemoryModelDeviceScope"),
        ),
    ),
    "matrix_conversions": Requirement(
        ("VK_NV_cooperative_matrix2",),
        (("CooperativeMatrix2FeaturesNV", "cooperativeMatrixConversions"),),
    ),
}


def offered_features(
    query: Query, extensions: Set[str], limits: Limits, architecture: str
) -> frozenset[str]:
    """Those of `REQUIREMENTS` that are there and work, and the float modes to link with."""
    found = {
        feature
        for feature, (needed, flags) in REQUIREMENTS.items()
        if extensions >= set(needed)
        and all(getattr(query("Features2", structure), flag) for structure, flag in flags)
    }
    subgroups = query("Properties2", "SubgroupProperties")
    if (
        not subgroups.supportedStages & vk.VK_SHADER_STAGE_COMPUTE_BIT
        or ~subgroups.supportedOperations & _SUBGROUP_OPERATIONS
    ):
        found.discard("subgroups")
    if "float_controls" in found:
        controls = query("Properties2", "FloatControlsProperties")
        if not controls.shaderSignedZeroInfNanPreserveFloat32:
            found.discard("float_controls")
        if "native_half" in found:
            found = found - {"native_half"} | _half_features(controls, architecture)
    if "subgroup_size_control" in found:
        sizes = query("Properties2", "SubgroupSizeControlProperties")
        if not sizes.requiredSubgroupSizeStages & vk.VK_SHADER_STAGE_COMPUTE_BIT:
            found.discard("subgroup_size_control")
    has_matrices = FACTS[architecture].has_matrix_units and limits.matrix_shapes
    if not (has_matrices and found >= _MATRICES_NEED):
        found -= {"cooperative_matrix", "matrix_conversions"}
    return frozenset(found)


def _half_features(controls: Any, architecture: str) -> set[str]:
    """Empty unless the hardware's conversions can be made to give NumPy's float16."""
    rounding_is_tied = controls.roundingModeIndependence == _TIED
    rounds_to_even = controls.shaderRoundingModeRTEFloat16 and (
        controls.shaderRoundingModeRTEFloat32 or not rounding_is_tied
    )
    can_ask_for_subnormals = (
        controls.shaderDenormPreserveFloat16 and controls.denormBehaviorIndependence != _TIED
    )
    # Adreno can only flush them. Metal and lavapipe offer neither mode, and keep them.
    loses_subnormals = controls.shaderDenormFlushToZeroFloat16 and not can_ask_for_subnormals
    if loses_subnormals or not (rounds_to_even and controls.shaderSignedZeroInfNanPreserveFloat16):
        return set()
    wanted = {
        "native_half": True,
        "tied_rounding": rounding_is_tied,
        "half_subnormals": can_ask_for_subnormals and architecture != "nvidia",  # it keeps them
    }
    return {feature for feature, is_wanted in wanted.items() if is_wanted}
