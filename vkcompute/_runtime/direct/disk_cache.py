"""Compiled pipelines, kept on disk for later processes.

Each has a file of its own, so processes never merge anything and start-up reads only what it uses.
A driver may crash on damaged data, so every file starts with a hash of its name and contents. The
cache only saves time: whatever goes wrong with it is ignored.
"""

import hashlib
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

_MOST_BYTES = 128 << 20
_MOST_FILES = 4096
_WRITES_BETWEEN_PRUNINGS = 64
_SUFFIX = ".pipeline"
_HASH_BYTES = 32


def cache_folder() -> Path | None:
    """`VKCOMPUTE_CACHE_DIR`, or a folder among the user's caches. An empty value means none."""
    chosen = os.environ.get("VKCOMPUTE_CACHE_DIR")
    if chosen is not None:
        return Path(os.path.abspath(os.path.expanduser(chosen))) if chosen else None
    variable, usual = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    caches = Path(os.environ.get(variable) or os.path.expanduser(usual))
    return caches / "vkcompute" if caches.is_absolute() else None


class DiskCache:
    def __init__(self, folder: Path, driver: bytes) -> None:
        """`driver` tells apart all that cannot share pipelines: devices, versions, features."""
        self._folder = folder
        self._driver = driver
        self._writes = 0

    def path(self, source: bytes) -> Path:
        return self._folder / (hashlib.sha256(self._driver + source).hexdigest() + _SUFFIX)

    def read(self, path: Path) -> bytes:
        """Empty if the file is missing or damaged."""
        try:
            contents = path.read_bytes()
        except OSError:
            return b""
        with suppress(OSError):
            os.utime(path)
        data = contents[_HASH_BYTES:]
        return data if contents[:_HASH_BYTES] == _hash(path, data) else b""

    def write(self, path: Path, data: bytes) -> None:
        unfinished = path.with_stem(f"{path.stem}.{os.getpid()}.{threading.get_ident()}")
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                unfinished.write_bytes(_hash(path, data) + data)
                unfinished.replace(path)
            finally:
                unfinished.unlink(missing_ok=True)
            if self._writes % _WRITES_BETWEEN_PRUNINGS == 0:
                self._prune()
            self._writes += 1

    def _prune(self) -> None:
        """Delete the files that were used longest ago."""
        files = []
        for path in self._folder.glob("*" + _SUFFIX):
            with suppress(OSError):  # another process may be pruning too
                status = path.stat()
                files.append((status.st_mtime_ns, status.st_size, path))
        kept = 0
        for position, (_, size, path) in enumerate(sorted(files, reverse=True)):
            kept += size
            if kept > _MOST_BYTES or position >= _MOST_FILES:
                with suppress(OSError):  # Windows refuses while another process reads it
                    path.unlink()


def _hash(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + data).digest()
