"""Opening a Vulkan device with our features enabled."""

from collections import defaultdict

from ..api import Functions, check, device_structure, ffi, instance, vk
from ..discovery import PhysicalDevice
from ..features import REQUIREMENTS


def open_device(physical: PhysicalDevice, features: frozenset[str]) -> Functions:
    extensions: set[str] = set()
    structures: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for feature in features & REQUIREMENTS.keys():
        extensions.update(REQUIREMENTS[feature].extensions)
        for structure, flag in REQUIREMENTS[feature].flags:
            structures[structure][flag] = vk.VK_TRUE
    chain = [None]
    for structure, flags in structures.items():
        chain.append(device_structure(structure, chain[-1], **flags))
    queue = vk.VkDeviceQueueCreateInfo(
        queueFamilyIndex=physical.compute_family, pQueuePriorities=[1.0]
    )
    create_info = vk.VkDeviceCreateInfo(
        pNext=chain[-1],
        pQueueCreateInfos=[queue],
        ppEnabledExtensionNames=sorted(extensions) or None,
    )
    handle = ffi.new("VkDevice*")
    result = instance().vkCreateDevice(
        physical.handle, ffi.addressof(create_info), ffi.NULL, handle
    )
    check(result, "vkCreateDevice")
    return Functions(handle[0], vk.lib.vkGetDeviceProcAddr)
