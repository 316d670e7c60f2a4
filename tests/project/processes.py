"""Running programs as a user would."""

import os
import subprocess
import sys
from pathlib import Path

from tests.conftest import VALIDATION_MESSAGE

ROOT = Path(__file__).resolve().parents[2]
PYTHONPATH = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))


def run(*command, cwd=ROOT, status=0, **variables):
    """The finished process. A variable that is `None` is unset."""
    environment = os.environ | {"PYTHONPATH": PYTHONPATH} | variables
    process = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env={name: str(value) for name, value in environment.items() if value is not None},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    output = process.stdout + process.stderr
    assert process.returncode == status, output
    assert not VALIDATION_MESSAGE.search(output), output
    return process


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)


def without_drivers(folder):
    """The variables under which the Vulkan loader finds no driver."""
    return dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], folder / "no such driver.json")
