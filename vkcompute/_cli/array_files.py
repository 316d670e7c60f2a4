"""The .npy and .npz files of `vkcompute run`."""

import os
import secrets
import shutil
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def read_arrays(path: str) -> NDArray[Any] | Arrays:
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            loaded = np.load(file)
            if isinstance(loaded, np.ndarray):
                return loaded
            arrays = dict(loaded)
            if all(isinstance(array, np.ndarray) for array in arrays.values()):
                return arrays
        except MemoryError as error:
            raise MemoryError(f"{path!r} is damaged, or too large: {error}") from None
        except Exception:  # damage raises any error of zipfile, its codecs or Python's parser
            pass
    raise ValueError(f"{path!r} is not a whole .npy or .npz file of numbers")


def check_destination(path: Path, sources: Iterable[Path]) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r} for the outputs")
    if path.is_dir():
        raise IsADirectoryError(f"the outputs need a file, and {str(path)!r} is a folder")
    if not path.exists():
        return
    for source in sources:
        if source.exists() and path.samefile(source):
            raise ValueError(f"the outputs would overwrite {str(source)!r}, which is an input")
    if not os.access(path, os.W_OK):
        raise PermissionError(f"{str(path)!r} is read-only")


def write_archive(path: Path, arrays: Arrays) -> None:
    """An earlier file stays as it is until the new one is whole."""
    if path.exists() and not path.is_file():  # a pipe, or a device such as /dev/null
        with path.open("wb") as file:  # a device may claim to seek, and tell wrong positions
            _write(SimpleNamespace(write=file.write, flush=file.flush), arrays)
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".vkcompute-{secrets.token_hex(8)}.npz")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            _write(file, arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {str(path)!r}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


def _write(file: Any, arrays: Arrays) -> None:
    # `np.savez` takes names as keywords, so it cannot write one called "file".
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
