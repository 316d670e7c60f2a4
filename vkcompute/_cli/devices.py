"""`vkcompute devices`."""

import argparse
import os
from dataclasses import asdict

from .._device.device import devices
from .._runtime.info import TIERS, DeviceInfo, up_to_tier
from .._runtime.selection import choose_device, choose_runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    found = devices()
    print(*map(described, found), the_default(found), sep="\n\n")
    return 0


def described(info: DeviceInfo, **more: str) -> str:
    rows = (f"   {label.replace('_', ' '):<21}{x}" for label, x in (_facts(info) | more).items())
    return "\n".join([f"{info.index}: {info.name}", *rows])


def the_default(found: list[DeviceInfo]) -> str:
    reason = "the order is discrete, integrated, virtual, software"
    if os.environ.get("VKCOMPUTE_DEVICE"):
        reason = "VKCOMPUTE_DEVICE is set"
    return f"The default is device {choose_device(found, None).index}: {reason}."


def _facts(info: DeviceInfo) -> dict[str, str]:
    limits = asdict(info.limits)
    shapes = {
        name.replace("_", " "): ", ".join("x".join(map(str, shape)) for shape in limits.pop(name))
        for name in [name for name in limits if name.endswith("matrix_shapes")]
    }
    runtime, reason = choose_runtime(info, None)
    return {
        "kind": info.kind,
        "architecture": info.architecture or "unknown",
        "driver": info.driver or "unknown",
        "runtime": f"{runtime} ({reason})",
        "tiers": _tiers(info),
        "features": ", ".join(sorted(info.features)) or "none",
        "memory": f"{info.memory_bytes / 2**30:.1f} GiB",
        "compute units": str(info.compute_units or "unknown"),
        **{name: _limit(value) for name, value in limits.items()},
        **{name: listed or "none" for name, listed in shapes.items()},
    }


def _limit(value: int | tuple[int, ...]) -> str:
    return " x ".join(map(_limit, value)) if isinstance(value, tuple) else f"{value:,}"


def _tiers(info: DeviceInfo) -> str:
    """A device has a tier if it has the first of that tier's features."""
    highest = os.environ.get("VKCOMPUTE_TIER")
    features = up_to_tier(info, highest).features if highest else info.features
    names = [name for name, added in TIERS.items() if features.issuperset(added[:1])]
    return ", ".join(names) + (" (VKCOMPUTE_TIER is set)" if highest else "")
