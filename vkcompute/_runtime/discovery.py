"""Asking the driver which devices there are and what each can do."""

from functools import cache
from typing import Any, NamedTuple

from .._base.errors import DeviceError
from .api import INSTALL_DRIVER, extension_names, ffi, instance, listed, vk
from .info import DeviceInfo, Limits
from .vendors import FACTS

_KINDS = {
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: "discrete",
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: "integrated",
    vk.VK_PHYSICAL_DEVICE_TYPE_CPU: "software",
}
_AMD, _INTEL, _MESA = 0x1002, 0x8086, 0x10005
_ASAHI = 26  # Mesa's driver for Apple's GPUs, which names no vendor but Mesa
_ARCHITECTURES = {0x106B: "apple", 0x10DE: "nvidia", 0x13B5: "mali", 0x5143: "adreno"}
_SUBGROUP_OPERATIONS = (
    vk.VK_SUBGROUP_FEATURE_BASIC_BIT
    | vk.VK_SUBGROUP_FEATURE_VOTE_BIT
    | vk.VK_SUBGROUP_FEATURE_ARITHMETIC_BIT
    | vk.VK_SUBGROUP_FEATURE_BALLOT_BIT
    | vk.VK_SUBGROUP_FEATURE_SHUFFLE_BIT
    | vk.VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT
)
_FLOAT_CONTROLS = "VK_KHR_shader_float_controls"
_SIZE_CONTROL = "VK_EXT_subgroup_size_control"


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
        (_SIZE_CONTROL,),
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
}


class PhysicalDevice:
    """A device's handle, and the queries that can be made before it is opened."""

    def __init__(self, index: int, handle: Any) -> None:
        self.index = index
        self.handle = handle
        self._api = instance()
        self._properties = ffi.new("VkPhysicalDeviceProperties*")
        self._api.vkGetPhysicalDeviceProperties(handle, self._properties)
        self.properties = self._properties[0]
        self.memory = ffi.new("VkPhysicalDeviceMemoryProperties*")
        self._api.vkGetPhysicalDeviceMemoryProperties(handle, self.memory)
        self.extensions = extension_names(self._api.vkEnumerateDeviceExtensionProperties, handle)
        self.queue_families = listed(
            self._api.vkGetPhysicalDeviceQueueFamilyProperties,
            handle,
            item="VkQueueFamilyProperties",
        )

    @property
    def compute_family(self) -> int | None:
        """One without graphics, if there is one: NVIDIA gives it more shared memory."""
        offers = [
            (family.queueFlags & vk.VK_QUEUE_GRAPHICS_BIT, not family.timestampValidBits, index)
            for index, family in enumerate(self.queue_families)
            if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT
        ]
        return min(offers)[-1] if offers else None

    @property
    def is_usable(self) -> bool:
        new_enough: bool = self.properties.apiVersion >= vk.VK_MAKE_VERSION(1, 1, 0)
        return new_enough and self.compute_family is not None

    @property
    def main_heap(self) -> int:
        heaps = self.memory.memoryHeaps
        return max(
            range(self.memory.memoryHeapCount),
            key=lambda i: (heaps[i].flags & vk.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT, heaps[i].size),
        )

    @property
    def driver_identity(self) -> bytes:
        """Equal only where compiled pipelines can be shared."""
        found = self.properties
        numbers = (found.vendorID, found.deviceID, found.driverVersion, ffi.sizeof("void*"))
        return repr(numbers).encode() + bytes(found.pipelineCacheUUID)

    def available_bytes(self) -> int | None:
        """How much more of the main heap this process may take, if the driver says."""
        if "VK_EXT_memory_budget" not in self.extensions:
            return None
        budget = self._query("MemoryProperties2", "MemoryBudgetPropertiesEXT")
        return int(budget.heapBudget[self.main_heap] - budget.heapUsage[self.main_heap])

    def describe(self) -> DeviceInfo:
        limits = self._limits()
        architecture = self._architecture(limits)
        driver = ""
        if "VK_KHR_driver_properties" in self.extensions:
            found = self._query("Properties2", "DriverProperties")
            driver = f"{_text(found.driverName)} {_text(found.driverInfo)}".strip()
        return DeviceInfo(
            index=self.index,
            name=_text(self.properties.deviceName),
            kind=_KINDS.get(self.properties.deviceType, "virtual"),
            driver=driver,
            memory_bytes=self.memory.memoryHeaps[self.main_heap].size,
            compute_units=self._compute_units(),
            limits=limits,
            features=self._features(limits, architecture),
            architecture=architecture,
        )

    def _architecture(self, limits: Limits) -> str:
        """Generations are told apart by what they can do, which needs no list of device IDs."""
        vendor = self.properties.vendorID
        if self.properties.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_CPU:
            return "software"
        if vendor == _AMD and limits.smallest_subgroup == 64:
            return "amd-gcn"
        if vendor == _AMD:
            return "amd-rdna3" if self._accelerates_dot("MixedSignedness") else "amd-rdna"
        if vendor == _INTEL and limits.smallest_subgroup == 16:
            return "intel-xe2"
        if vendor == _INTEL:
            return "intel-xe" if self._accelerates_dot("Signed") else "intel-gen9"
        if vendor == _MESA and self._query("Properties2", "DriverProperties").driverID == _ASAHI:
            return "apple"
        return _ARCHITECTURES.get(vendor, "")

    def _accelerates_dot(self, signs: str) -> bool:
        if "VK_KHR_shader_integer_dot_product" not in self.extensions:
            return False
        found = self._query("Properties2", "ShaderIntegerDotProductProperties")
        return bool(getattr(found, f"integerDotProduct4x8BitPacked{signs}Accelerated"))

    def _query(self, root: str, structure: str) -> Any:
        answer = getattr(vk, f"VkPhysicalDevice{structure}")()
        chain = getattr(vk, f"VkPhysicalDevice{root}")(pNext=answer)
        getattr(self._api, f"vkGetPhysicalDevice{root}")(self.handle, ffi.addressof(chain))
        return answer

    def _limits(self) -> Limits:
        limits = self.properties.limits
        subgroup_size = smallest = self._query("Properties2", "SubgroupProperties").subgroupSize
        if _SIZE_CONTROL in self.extensions:
            smallest = self._query("Properties2", "SubgroupSizeControlProperties").minSubgroupSize
        maintenance = self._query("Properties2", "Maintenance3Properties")
        return Limits(
            binding_bytes=limits.maxStorageBufferRange,
            allocation_bytes=maintenance.maxMemoryAllocationSize,
            bindings=min(
                limits.maxPerStageDescriptorStorageBuffers,
                limits.maxDescriptorSetStorageBuffers,
                limits.maxPerStageResources,
            ),
            push_constant_bytes=limits.maxPushConstantsSize,
            shared_memory_bytes=limits.maxComputeSharedMemorySize,
            threads=min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
            group_shape=tuple(limits.maxComputeWorkGroupSize),
            groups=tuple(limits.maxComputeWorkGroupCount),
            subgroup_size=subgroup_size,
            smallest_subgroup=min(smallest, subgroup_size),
            matrix_shapes=self._matrix_shapes(
                vk.VK_COMPONENT_TYPE_FLOAT16_KHR, vk.VK_COMPONENT_TYPE_FLOAT32_KHR
            ),
            int8_matrix_shapes=self._matrix_shapes(
                vk.VK_COMPONENT_TYPE_SINT8_KHR, vk.VK_COMPONENT_TYPE_SINT32_KHR
            ),
        )

    def _matrix_shapes(self, factors: int, sums: int) -> tuple[tuple[int, int, int], ...]:
        if "VK_KHR_cooperative_matrix" not in self.extensions:
            return ()
        offers = listed(
            self._api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR,
            self.handle,
            item="VkCooperativeMatrixPropertiesKHR",
            structure_type=vk.VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR,
        )
        return tuple(
            (offer.MSize, offer.NSize, offer.KSize)
            for offer in offers
            if offer.AType == offer.BType == factors
            and offer.CType == offer.ResultType == sums
            and not offer.saturatingAccumulation
            and offer.scope == vk.VK_SCOPE_SUBGROUP_KHR
        )

    def _compute_units(self) -> int:
        if "VK_NV_shader_sm_builtins" in self.extensions:
            return int(self._query("Properties2", "ShaderSMBuiltinsPropertiesNV").shaderSMCount)
        if "VK_AMD_shader_core_properties2" in self.extensions:
            cores = self._query("Properties2", "ShaderCoreProperties2AMD")
            return int(cores.activeComputeUnitCount)
        return 0

    def _features(self, limits: Limits, architecture: str) -> frozenset[str]:
        found = {
            feature
            for feature, (extensions, flags) in REQUIREMENTS.items()
            if self.extensions.issuperset(extensions)
            and all(getattr(self._query("Features2", structure), flag) for structure, flag in flags)
        }
        subgroups = self._query("Properties2", "SubgroupProperties")
        if (
            not subgroups.supportedStages & vk.VK_SHADER_STAGE_COMPUTE_BIT
            or ~subgroups.supportedOperations & _SUBGROUP_OPERATIONS
        ):
            found.discard("subgroups")
        if "float_controls" in found:
            controls = self._query("Properties2", "FloatControlsProperties")
            if not controls.shaderSignedZeroInfNanPreserveFloat32:
                found.discard("float_controls")
            if not (
                controls.shaderRoundingModeRTEFloat16
                and controls.shaderSignedZeroInfNanPreserveFloat16
                and controls.roundingModeIndependence
                != vk.VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE
            ):
                found.discard("native_half")
        if "subgroup_size_control" in found:
            sizes = self._query("Properties2", "SubgroupSizeControlProperties")
            if not sizes.requiredSubgroupSizeStages & vk.VK_SHADER_STAGE_COMPUTE_BIT:
                found.discard("subgroup_size_control")
        if not (
            FACTS[architecture].has_matrix_units
            and limits.matrix_shapes
            and found >= {"subgroups", "subgroup_size_control", "narrow_storage", "native_half"}
        ):
            found.discard("cooperative_matrix")
        return frozenset(found)


def _text(characters: Any) -> str:
    return str(ffi.string(characters), "utf-8", "replace")


@cache
def physical_devices() -> dict[DeviceInfo, PhysicalDevice]:
    """The devices with Vulkan 1.1 and a compute queue, in the loader's order."""
    api = instance()
    try:
        handles = listed(api.vkEnumeratePhysicalDevices, api.handle, item="VkPhysicalDevice")
    except DeviceError as error:  # how some loaders say that no driver found its hardware
        raise DeviceError(f"no Vulkan device was found ({error}). {INSTALL_DRIVER}") from error
    devices = [PhysicalDevice(index, handle) for index, handle in enumerate(handles)]
    found = {device.describe(): device for device in devices if device.is_usable}
    if not found:
        raise DeviceError(f"no device with Vulkan 1.1 was found. {INSTALL_DRIVER}")
    return found
