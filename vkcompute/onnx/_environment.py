"""onnxruntime's functions that describe or set up the whole process."""

VERSION = "1.32.0"
"""The release of onnxruntime whose interface this follows. Clients choose their calls by it."""

PROVIDER = "VulkanExecutionProvider"


def get_available_providers() -> list[str]:
    """Vulkan's, and the CPU's, which clients insist on. Both mean the Vulkan device."""
    return [PROVIDER, "CPUExecutionProvider"]


def get_all_providers() -> list[str]:
    """The same as `get_available_providers`."""
    return get_available_providers()


def get_device() -> str:
    """`"GPU"`"""
    return "GPU"


def set_default_logger_severity(level: int, /) -> None:
    """No effect: vkcompute keeps no log."""


def set_default_logger_verbosity(level: int, /) -> None:
    """No effect: vkcompute keeps no log."""


def enable_telemetry_events() -> None:
    """No effect: vkcompute has no telemetry."""


def disable_telemetry_events() -> None:
    """No effect: vkcompute has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """No effect: vkcompute needs none of these libraries."""
