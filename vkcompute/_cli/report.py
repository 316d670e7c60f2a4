"""The file of `vkcompute check --report`. It is meant to be posted, so it names no path."""

import os
import platform
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import TextIO

from .._base.errors import DeviceError, OutOfMemoryError
from .._base.version import VERSION
from .._device.device import devices
from .devices import described, the_default

_PACKAGE = Path(__file__).parents[1]
_PACKAGES = ("numpy", "ml-dtypes", "vulkan", "cffi", "kp", "onnx", "torch")
_PREFIXES = ("VKCOMPUTE_", "VK_", "VULKAN_", "MVK_", "MESA_", "RADV_", "ANV_")
_PLAIN_VARIABLES = ("VKCOMPUTE_DEVICE", "VKCOMPUTE_FUSION", "VKCOMPUTE_RUNTIME", "VKCOMPUTE_TIER")
"""Any other's value may be a path."""
_ROOT = r"(?:[A-Za-z]:[\\/]|\\\\|~?/(?=\S))"
_PATH = re.compile(rf"""(['"]){_ROOT}.*?\1(?!\w)|(?<![\w)\]]){_ROOT}.*?(?=: |$)""")


class Report:
    """Each line reaches the file at once, so a driver that crashes leaves the check's name."""

    def __init__(self, file: TextIO | None) -> None:
        self._file = file

    def note(self, text: str, end: str = "\n") -> None:
        """In the file alone."""
        if self._file:
            print(text, end=end, file=self._file, flush=True)

    def say(self, text: str, end: str = "\n") -> None:
        """In the file and on the screen."""
        self.note(text, end)
        print(text, end=end, flush=True)


@contextmanager
def reporting(path: Path | None) -> Iterator[Report]:
    """A report that starts with the system and its devices, and ends with any error that is raised.

    Without a path it is the screen alone.
    """
    if path is None:
        yield Report(None)
        return
    if os.path.lexists(path):
        raise FileExistsError(f"{str(path)!r} exists already: name a new file for the report")
    with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
        print(f"The report goes to {path}", flush=True)
        report = Report(file)
        try:
            for section in _sections():
                report.note(section, end="\n\n")
            yield report
        except BaseException as error:
            report.note(f"\nStopped: {explained(error)}")
            raise


def explained(error: BaseException) -> str:
    """One line. For an error that is our fault, it says where in the package that arose."""
    message = _PATH.sub("<path>", " ".join(str(error).splitlines()))
    if isinstance(error, DeviceError | OutOfMemoryError):
        return message
    places = [
        f"{Path(frame.filename).relative_to(_PACKAGE).as_posix()}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(_PACKAGE)
    ]
    what = ": ".join(filter(None, [type(error).__name__, message]))
    return f"{what} (in {', '.join(places[-3:])})"


def _sections() -> Iterator[str]:
    """One at a time, since asking the driver may fail."""
    settings = [
        f"{name}={value}" if name in _PLAIN_VARIABLES else f"{name} is set"
        for name, value in sorted(os.environ.items())
        if name.startswith(_PREFIXES)
    ]
    system = {
        "vkcompute": VERSION,
        "Python": f"{platform.python_implementation()} {sys.version.split()[0]}",
        "system": f"{platform.platform()}, {platform.machine()}, {os.cpu_count()} processors",
        **{name: _version_of(name) for name in _PACKAGES},
        "environment": ", ".join(settings) or "nothing is set",
    }
    yield "\n".join(f"{name:<13}{value}" for name, value in system.items())

    from .._runtime.versions import identifiers, loader_version

    yield f"The Vulkan loader is version {loader_version()}."
    found = devices()
    for info in found:
        yield described(info, **identifiers(info))
    yield the_default(found)


def _version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
