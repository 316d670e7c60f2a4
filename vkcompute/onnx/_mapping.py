"""Reading parts of files in place."""

import mmap
import os
import sys
import tempfile
import weakref
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import NDArray

from .._base.errors import ValidationError
from ._deferred import pieces

_GENERIC_READ, _SHARE_ALL = 0x80000000, 7


class MappedFile:
    """A file whose ranges are mapped when they are needed. One that is held open may be deleted."""

    def __init__(self, path: Path, hold: bool = True) -> None:
        self.path = path.absolute()
        self.held = _open_shared(path) if hold else None
        if self.held:
            weakref.finalize(self, self.held.close)
        self._status = os.stat(self.held.fileno() if self.held else path)
        self.size = self._status.st_size

    def view(self, offset: int, size: int) -> memoryview:
        with nullcontext(self.held) if self.held else self.path.open("rb") as file:
            status = os.fstat(file.fileno())
            if (status.st_size, status.st_mtime_ns) != (self.size, self._status.st_mtime_ns):
                raise ValidationError(
                    f"{str(self.path)!r} has changed since the session was made: make a new one"
                )
            return _mapped(file, offset, size)


class ScratchFile:
    """Keeps arrays out of memory, in a file that has no name and goes with this object."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed below
        weakref.finalize(self, self._file.close)

    def append(self, array: NDArray[Any]) -> int:
        """Returns the offset."""
        offset = self._file.tell()
        self._file.writelines(piece.data for piece in pieces(array))
        self._file.flush()
        return offset

    def view(self, offset: int, size: int) -> memoryview:
        return _mapped(self._file, offset, size)


def _open_shared(path: Path) -> BinaryIO:
    """Opened so that it can be deleted meanwhile, which on Windows Python's `open` forbids."""
    if sys.platform != "win32":
        return path.open("rb")
    import ctypes
    import msvcrt
    from ctypes.wintypes import DWORD, HANDLE

    reopen = ctypes.WinDLL("kernel32", use_last_error=True).ReOpenFile
    reopen.argtypes, reopen.restype = (HANDLE, DWORD, DWORD, DWORD), HANDLE
    with path.open("rb") as file:
        handle = reopen(msvcrt.get_osfhandle(file.fileno()), _GENERIC_READ, _SHARE_ALL, 0)
        if handle == HANDLE(-1).value:  # a file system that cannot share it
            return path.open("rb")
    return open(msvcrt.open_osfhandle(handle, os.O_RDONLY), "rb")


def _mapped(file: BinaryIO, offset: int, size: int) -> memoryview:
    if not size:
        return memoryview(b"")
    skipped = offset % mmap.ALLOCATIONGRANULARITY
    mapping = mmap.mmap(
        file.fileno(), skipped + size, offset=offset - skipped, access=mmap.ACCESS_READ
    )
    return memoryview(mapping)[skipped:]
