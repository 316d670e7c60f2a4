"""The chips, and how to start a process that has one of them for its only Vulkan device."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
MESA = ROOT / ".drivers" / "mesa"


class Figures(NamedTuple):
    spills: int
    """Stores of values for which there was no register."""
    scratch: int | None
    """Bytes of memory that stand in for registers."""
    registers: int
    occupancy: int | None
    instructions: int


class Driver(NamedTuple):
    name: str
    shim: str
    """It answers for the kernel's driver, and drops all work."""
    chip_variable: str | None
    statistics: tuple[str, str | None, str, str | None, str]
    """What the driver calls each of the `Figures`, if it has it."""
    fewest_waves: int = 0
    """With a lower occupancy, nothing runs while a wave waits for memory."""

    def figures(self, reported: Mapping[str, int]) -> Figures:
        if missing := [name for name in self.statistics if name and name not in reported]:
            raise LookupError(
                f"Mesa's {self.name} driver reports no {missing}, only {sorted(reported)}"
            )
        return Figures(*(reported[name] if name else None for name in self.statistics))


INTEL = Driver(
    "intel",
    "intel",
    "INTEL_STUB_GPU_PLATFORM",
    ("Spills", None, "Max live registers", "Max dispatch width", "Instructions"),
)
AMD = Driver(
    "radeon",
    "amdgpu",
    "AMDGPU_GPU_ID",
    ("Spilled VGPRs", "Scratch size", "VGPRs", "Subgroups per SIMD", "Instructions"),
    fewest_waves=2,
)
APPLE = Driver("asahi", "asahi", None, ("Spills", "Scratch", "GPRs", "Threads", "Instructions"))
ADRENO = Driver(
    "freedreno",
    "freedreno",
    "FD_GPU_ID",
    ("STP Count", None, "Registers used", "Max Waves Per Core", "Instruction Count"),
)


class Chip(NamedTuple):
    driver: Driver
    model: str = ""
    """As the shim knows it."""


CHIPS = {
    "skylake": Chip(INTEL, "skl"),
    "iris-xe": Chip(INTEL, "tgl"),
    "arc-a": Chip(INTEL, "dg2"),
    "battlemage": Chip(INTEL, "bmg"),
    "polaris": Chip(AMD, "polaris10"),
    "renoir": Chip(AMD, "renoir"),
    "rdna2": Chip(AMD, "navi21"),
    "rdna3": Chip(AMD, "navi31"),
    "rdna4": Chip(AMD, "gfx1201"),
    "m1": Chip(APPLE),
    "adreno-740": Chip(ADRENO, "740"),
}


def run_module(chip: Chip, module: str, request: bytes) -> bytes:
    """What the module writes to its standard output, given `request` on its input."""
    driver, libraries = chip.driver, MESA / "lib"
    ours = ("VK_", "VKCOMPUTE_")  # they would add layers, or choose another device
    environment = {name: x for name, x in os.environ.items() if not name.startswith(ours)} | {
        "VK_DRIVER_FILES": str(MESA / "icd.d" / f"{driver.name}_icd.json"),
        "VK_LOADER_LAYERS_DISABLE": "~all~",
        "VKCOMPUTE_CACHE_DIR": "",
        "MESA_SHADER_CACHE_DISABLE": "true",
    }
    if driver.chip_variable:
        environment[driver.chip_variable] = chip.model
    # The drivers need a newer C library than the system may have, and so its loader too.
    loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
    loader += ["--preload", f"lib{driver.shim}_noop_drm_shim.so"]  # a path could have no space
    process = subprocess.run(
        [*loader, sys.executable, "-m", module],
        input=request,
        capture_output=True,
        cwd=ROOT,
        env=environment,
    )
    if process.returncode:
        raise RuntimeError(
            f"{module} ended with status {process.returncode} on Mesa's {driver.name} driver:\n"
            + process.stderr.decode(errors="replace")
        )
    return process.stdout
