"""Telling GPUs and their drivers apart, and the drivers that are known to give wrong results."""

import os
import re
from typing import NamedTuple

from .._base.errors import DeviceError

_AMD, _INTEL = 0x1002, 0x8086
_ARCHITECTURE_OF_VENDOR = {0x10DE: "nvidia", 0x13B5: "mali", 0x5143: "adreno"}
_OLDEST_MOLTENVK = (1, 4)
_ALWAYS_FAST_MATH = "1"


class Identity(NamedTuple):
    """What a driver reports, of all that tells one family of GPUs from another."""

    vendor: int
    name: str
    driver: str = ""
    """Its name and then its version."""
    is_software: bool = False
    smallest_subgroup: int | None = None
    """`None` without `VK_EXT_subgroup_size_control`."""
    has_signed_dot: bool = False
    """Whether packed int8 dot products are accelerated."""
    has_mixed_dot: bool = False

    @property
    def is_metal(self) -> bool:
        return self.driver.startswith("MoltenVK")

    @property
    def architecture(self) -> str:
        """A key of `vendors.FACTS`. Abilities tell generations apart, with no list of chips."""
        if self.is_software:
            return "software"
        if self.name.startswith("Apple"):  # Mesa reports its own vendor ID for these
            return "apple"
        if self.is_metal:  # it has other compilers, and up to 1.4.1 shuffles wrongly on AMD
            return ""
        if self.vendor == _AMD and self.smallest_subgroup == 32:
            return "amd-rdna3" if self.has_mixed_dot else "amd-rdna"
        if self.vendor == _AMD:
            return "amd-gcn"
        if self.vendor == _INTEL and self.smallest_subgroup == 16:
            return "intel-xe2"
        if self.vendor == _INTEL:
            return "intel-xe" if self.has_signed_dot else "intel-gen9"
        return _ARCHITECTURE_OF_VENDOR.get(self.vendor, "")

    def narrowest_subgroup(self, reported: int) -> int:
        """The least width that a kernel may really get, where the driver reports this one."""
        if self.architecture == "apple":  # MoltenVK's least, 4, is the width of its quads
            return reported
        unless_told = 8 if self.vendor == _INTEL else reported  # Intel picks one for each kernel
        return min(self.smallest_subgroup or unless_told, reported)

    def check_trusted(self) -> None:
        if not self.is_metal:
            return
        version = tuple(map(int, re.findall(r"\d+", self.driver)[:2]))
        if version < _OLDEST_MOLTENVK:
            raise DeviceError(
                f"{self.driver} gives wrong results: it forces fast math, and before 1.3 it also "
                "missizes arrays. Version 1.4 or later is needed: `brew upgrade molten-vk`"
            )
        if os.environ.get("MVK_CONFIG_FAST_MATH_ENABLED") == _ALWAYS_FAST_MATH:
            raise DeviceError(
                "MVK_CONFIG_FAST_MATH_ENABLED=1 forces fast math, which gives wrong results for "
                "infinities and NaN: unset it"
            )
