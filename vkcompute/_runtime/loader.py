"""Importing the `vulkan` binding, which opens the loader as it is imported."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from .._base.errors import DeviceError

# Of Homebrew on Apple silicon; of Homebrew on Intel, and of LunarG's SDK; and of MacPorts.
_MAC_PREFIXES = ("/opt/homebrew", "/usr/local", "/opt/local")


def import_binding() -> Any:
    with suppress(OSError):
        return import_module("vulkan")
    reasons = []
    for path in filter(os.path.exists, _mac_libraries()):
        try:
            return _import_over(path)
        except OSError:  # such as one for the other processor
            reasons.append(f" {str(path)!r} is there, but this Python cannot load it.")
    raise DeviceError(
        "the Vulkan loader is not installed. On Debian or Ubuntu run `apt install libvulkan1`; "
        "on macOS `brew install vulkan-loader molten-vk`; on Windows it comes with the GPU's "
        f"driver.{''.join(reasons)}"
    )


def _mac_libraries() -> list[Path]:
    """Each loader there finds MoltenVK by itself. Failing one, MoltenVK serves as its own."""
    chosen = filter(None, map(os.environ.get, ("VULKAN_SDK", "HOMEBREW_PREFIX")))
    installed = [Path(prefix, "lib") for prefix in (*chosen, *_MAC_PREFIXES)]
    # The loader of an SDK that was only unpacked does not know where its driver is.
    unpacked = sorted(Path(os.path.expanduser("~/VulkanSDK")).glob("*/macOS/lib"), reverse=True)
    return [
        *(folder / "libvulkan.1.dylib" for folder in installed),
        *(folder / "libMoltenVK.dylib" for folder in (*installed, *unpacked)),
    ]


class _Redirected:
    """An `FFI` that opens one library, whichever it is asked for."""

    def __init__(self, ffi: Any, path: Path) -> None:
        self._ffi, self._path = ffi, path

    def dlopen(self, name: str) -> Any:
        return self._ffi.dlopen(str(self._path))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ffi, name)


def _import_over(path: Path) -> Any:
    """The binding asks for bare names, which macOS looks up in none of those folders.

    Nor can it be taught to: it reads `DYLD_LIBRARY_PATH` only as a process starts, and knows a
    library that is already open only by its whole path.
    """
    declarations: Any = sys.modules["vulkan._vulkancache"]  # the failed import got this far
    ffi = declarations.ffi
    declarations.ffi = _Redirected(ffi, path)
    try:
        binding: Any = import_module("vulkan")
    finally:
        declarations.ffi = ffi
    binding.ffi = binding._vulkan.ffi = ffi
    return binding
