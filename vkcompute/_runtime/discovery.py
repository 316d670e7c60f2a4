"""Asking the driver which devices there are and what each can do."""

from functools import cache, cached_property
from typing import Any

from .._base.errors import DeviceError
from .api import INSTALL_DRIVER, device_structure, extension_names, ffi, instance, listed, vk
from .drivers import Identity
from .features import SIZE_CONTROL, offered_features
from .info import DeviceInfo, Limits

_KINDS = {
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: "discrete",
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: "integrated",
    vk.VK_PHYSICAL_DEVICE_TYPE_CPU: "software",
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
        return new_enough and self.compute_family is not None and self.memory.memoryHeapCount > 0

    @property
    def main_heap(self) -> int:
        heaps = self.memory.memoryHeaps
        return max(
            range(self.memory.memoryHeapCount),
            key=lambda i: (heaps[i].flags & vk.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT, heaps[i].size),
        )

    @property
    def heaps(self) -> tuple[int, ...]:
        """Where tensors may lie, best first.

        An integrated GPU's own heap can be a small carve-out, of memory that is all alike.
        """
        heaps = self.memory.memoryHeaps
        largest = max(range(self.memory.memoryHeapCount), key=lambda i: heaps[i].size)
        is_carve_out = heaps[largest].size > heaps[self.main_heap].size
        if self._kind == "integrated" and is_carve_out:
            return self.main_heap, largest
        return (self.main_heap,)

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
        limits, identity = self._limits(), self.identity
        features = offered_features(self._query, self.extensions, limits, identity.architecture)
        traits = {"metal": identity.is_metal, "host_heap": len(self.heaps) > 1}
        return DeviceInfo(
            index=self.index,
            name=identity.name,
            kind=self._kind,
            driver=identity.driver,
            memory_bytes=sum(self.memory.memoryHeaps[heap].size for heap in self.heaps),
            compute_units=self._compute_units(),
            limits=limits,
            features=features.union(trait for trait, holds in traits.items() if holds),
            architecture=identity.architecture,
        )

    @property
    def _kind(self) -> str:
        return _KINDS.get(self.properties.deviceType, "virtual")

    @cached_property
    def identity(self) -> Identity:
        name, vendor = _text(self.properties.deviceName), self.properties.vendorID
        identity = Identity(vendor, name, is_software=self._kind == "software")
        if "VK_KHR_driver_properties" in self.extensions:
            found = self._query("Properties2", "DriverProperties")
            driver = f"{_text(found.driverName)} {_text(found.driverInfo)}".strip()
            identity = identity._replace(driver=driver)
        if SIZE_CONTROL in self.extensions:
            found = self._query("Properties2", "SubgroupSizeControlProperties")
            identity = identity._replace(smallest_subgroup=found.minSubgroupSize)
        if "VK_KHR_shader_integer_dot_product" in self.extensions:
            found = self._query("Properties2", "ShaderIntegerDotProductProperties")
            identity = identity._replace(
                has_signed_dot=bool(found.integerDotProduct4x8BitPackedSignedAccelerated),
                has_mixed_dot=bool(found.integerDotProduct4x8BitPackedMixedSignednessAccelerated),
            )
        return identity

    def _query(self, root: str, structure: str) -> Any:
        answer = device_structure(structure)
        chain = getattr(vk, f"VkPhysicalDevice{root}")(pNext=answer)
        getattr(self._api, f"vkGetPhysicalDevice{root}")(self.handle, ffi.addressof(chain))
        return answer

    def _limits(self) -> Limits:
        limits = self.properties.limits
        subgroup_size = self._query("Properties2", "SubgroupProperties").subgroupSize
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
            smallest_subgroup=self.identity.narrowest_subgroup(subgroup_size),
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


def _text(characters: Any) -> str:
    return str(ffi.string(characters), "utf-8", "replace")


@cache
def physical_devices() -> dict[DeviceInfo, PhysicalDevice]:
    """The devices with Vulkan 1.1, a compute queue and memory, in the loader's order."""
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
