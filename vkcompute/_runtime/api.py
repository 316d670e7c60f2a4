"""The Vulkan loader and instance. Importing this module needs the loader."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NoReturn

import cffi

from .._base.errors import DeviceError, DeviceLostError, OutOfMemoryError
from .loader import import_binding

INSTALL_DRIVER = (
    "Install your GPU's Vulkan driver. On Debian or Ubuntu, `apt install mesa-vulkan-drivers` "
    "covers AMD, Intel and a software device; on macOS, `brew install molten-vk`. On Windows, "
    "take the driver from the GPU's maker."
)
_MATRIX_2_STRUCTURE_TYPE = 1000593000  # the `vulkan` package has no name for it

__all__ = [
    "INSTALL_DRIVER",
    "Functions",
    "check",
    "device_structure",
    "extension_names",
    "ffi",
    "instance",
    "listed",
    "vk",
]

vk = import_binding()
ffi = vk.ffi
API_VERSION = vk.VK_MAKE_VERSION(1, 3, 0)
_PORTABILITY_ENUMERATION = "VK_KHR_portability_enumeration"
_OUT_OF_MEMORY = (vk.VK_ERROR_OUT_OF_HOST_MEMORY, vk.VK_ERROR_OUT_OF_DEVICE_MEMORY)


def _describe(result: int, call: str) -> str:
    return f"{call} failed with {ffi.string(ffi.cast('VkResult', result))}"


def check(result: int, call: str) -> None:
    if result >= 0:
        return
    message = _describe(result, call)
    if result in _OUT_OF_MEMORY:
        raise OutOfMemoryError(message)
    if result == vk.VK_ERROR_DEVICE_LOST:
        raise DeviceLostError(message)
    raise DeviceError(message)


class Functions:
    """The entry points of an instance or a device, as attributes that are looked up once."""

    def __init__(self, handle: Any, look_up: Callable[[Any, bytes], Any]) -> None:
        self.handle = handle
        self._look_up = look_up
        self._unfinished: dict[Any, str] = {}
        self._alive: dict[tuple[str, Any], None] = {}
        self.on_lost: Callable[[Callable[[], DeviceLostError]], None] = lambda failure: None

    def __getattr__(self, name: str) -> Any:
        address = self._look_up(self.handle, name.encode())
        if address == ffi.NULL:
            raise DeviceError(f"the Vulkan driver lacks {name}")
        function = ffi.cast(f"PFN_{name}", address)
        setattr(self, name, function)
        return function

    def call(self, name: str, *arguments: Any) -> None:
        """Call a function that takes the handle first and returns a `VkResult`."""
        result = getattr(self, name)(self.handle, *arguments)
        if result == vk.VK_ERROR_DEVICE_LOST:
            self.lose(result, name)
        check(result, name)

    def lose(self, result: int, call: str) -> NoReturn:
        failure = partial(
            DeviceLostError,
            f"{_describe(result, call)}: the device is lost, and its tensors with it. "
            "Open a new Device to go on",
        )
        self.on_lost(failure)
        raise failure()

    def create(self, kind: str, create_info: Any) -> Any:
        """Call `vkCreate<kind>` and return the new handle."""
        return self._create(kind, f"vkCreate{kind}", ffi.addressof(create_info))

    def create_pipeline(self, create_info: Any, cache: Any) -> Any:
        arguments = (cache, 1, ffi.addressof(create_info))
        return self._create("Pipeline", "vkCreateComputePipelines", *arguments)

    def allocate_memory(self, request: Any) -> Any:
        return self._create("DeviceMemory", "vkAllocateMemory", ffi.addressof(request))

    def _create(self, kind: str, function: str, *arguments: Any) -> Any:
        # Noted before the call, because Ctrl-C may strike the moment that it returns.
        created = ffi.new(f"Vk{kind}*")
        self._unfinished[created] = kind
        try:
            self.call(function, *arguments, ffi.NULL, created)
        except (DeviceError, OutOfMemoryError):
            del self._unfinished[created]  # a failed call leaves its output undefined
            raise
        self._alive[kind, created[0]] = None
        del self._unfinished[created]
        return created[0]

    def destroy(self, kind: str, handle: Any) -> None:
        function = getattr(self, "vkFreeMemory" if kind == "DeviceMemory" else f"vkDestroy{kind}")
        del self._alive[kind, handle]
        function(self.handle, handle, ffi.NULL)

    def destroy_orphans(self) -> None:
        """Destroy what was created and, because of an interrupt, never reached its owner."""
        made = [(kind, created[0]) for created, kind in self._unfinished.items() if created[0]]
        self._alive |= dict.fromkeys(made)
        self._unfinished.clear()
        for kind, handle in reversed(list(self._alive)):
            self.destroy(kind, handle)


def device_structure(name: str, following: Any = None, **members: int) -> Any:
    """A `VkPhysicalDevice<name>`. Keep `following`, the next of its chain, alive beside it."""
    if name != "CooperativeMatrix2FeaturesNV":
        return getattr(vk, f"VkPhysicalDevice{name}")(pNext=following, **members)
    link = ffi.NULL if following is None else ffi.addressof(following)
    fields = {"sType": _MATRIX_2_STRUCTURE_TYPE, "pNext": link, **members}
    return _newer_types().new("Matrix2Features*", fields)[0]


@cache
def _newer_types() -> Any:
    """What came after the headers of the `vulkan` package."""
    types = cffi.FFI()
    types.cdef("""
        typedef struct {
            int32_t sType;
            void* pNext;
            uint32_t earlier[3], cooperativeMatrixConversions, later[3];
        } Matrix2Features;
    """)
    return types


def listed(function: Any, *arguments: Any, item: str, structure_type: int | None = None) -> Any:
    """The array from one of Vulkan's functions that are called once to count and once to fill."""
    count = ffi.new("uint32_t*")
    check(function(*arguments, count, ffi.NULL) or 0, f"counting {item}")
    items = ffi.new(f"{item}[]", count[0])
    if structure_type is not None:
        for entry in items:
            entry.sType = structure_type
    check(function(*arguments, count, items) or 0, f"listing {item}")
    if count[0] < len(items):  # a device was unplugged in between
        return listed(function, *arguments, item=item, structure_type=structure_type)
    return items


def extension_names(function: Any, *arguments: Any) -> set[str]:
    extensions = listed(function, *arguments, ffi.NULL, item="VkExtensionProperties")
    return {ffi.string(extension.extensionName).decode() for extension in extensions}


@cache
def instance() -> Functions:
    """The process's one instance."""
    # Without this extension and its flag, the loader hides MoltenVK.
    portability = _PORTABILITY_ENUMERATION in extension_names(
        vk.lib.vkEnumerateInstanceExtensionProperties
    )
    application = vk.VkApplicationInfo(pEngineName="vkcompute", apiVersion=API_VERSION)
    create_info = vk.VkInstanceCreateInfo(
        flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if portability else 0,
        pApplicationInfo=application,
        ppEnabledExtensionNames=[_PORTABILITY_ENUMERATION] if portability else None,
    )
    handle = ffi.new("VkInstance*")
    result = vk.lib.vkCreateInstance(ffi.addressof(create_info), ffi.NULL, handle)
    if result == vk.VK_ERROR_INCOMPATIBLE_DRIVER:
        raise DeviceError(f"no Vulkan driver was found. {INSTALL_DRIVER}")
    check(result, "vkCreateInstance")
    return Functions(handle[0], vk.lib.vkGetInstanceProcAddr)
